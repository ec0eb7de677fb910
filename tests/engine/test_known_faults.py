"""Faults that other fog simulators have."""

import math

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small import make_small_scenario

import fogsim

BUSY_SCENARIO = make_small_scenario(
    fogs={"count": 3}, devices={"count": 5}, app={"arrivals": {"poisson": 0.5}, "runtime": {"exponential": 1}}
) | {"policy": "hfco"}


def test_byte_is_eight_bits():
    config = make_small_scenario(app={"input": "1 MB"}, links={"access": {"bandwidth": "1 Mbps", "latency": 0}})
    assert fogsim.run(config).tasks["arrived"][0] == 8


def test_latency_does_not_occupy_link():
    config = make_small_scenario([0, 0, 0], app={"input": 1e5}, links={"access": {"bandwidth": 1e6, "latency": 10}})
    assert_allclose(fogsim.run(config).tasks["arrived"], [10.1, 10.2, 10.3])


def test_transfer_time_is_counted_once():
    metrics = fogsim.run(make_small_scenario(app={"input": 2e6, "output": 5e5})).metrics
    assert (metrics["delay_mean"], metrics["response_mean"]) == (2, 3.5)


def test_completion_starts_next_task_immediately():
    tasks = fogsim.run(make_small_scenario([0, 0], app={"runtime": 0.000123456789})).tasks
    assert tasks["started"][1] == tasks["finished"][0] == 0.000123456789


def test_subsecond_samples_are_not_rounded():
    app = {"arrivals": {"poisson": 1000}, "runtime": {"uniform": ["1 us", "3 us"]}}
    tasks = fogsim.run(make_small_scenario(app=app, duration=2)).tasks
    assert tasks["runtime"].is_unique and tasks["created"].is_unique
    assert tasks["runtime"].mean() == pytest.approx(2e-6, rel=0.03)


def test_different_seeds_share_no_samples():
    samples = [set(fogsim.run(BUSY_SCENARIO, seed=seed).tasks["runtime"]) for seed in (0, 1, 2, 2**32, 2**32 + 1)]
    assert len(set.union(*samples)) == sum(map(len, samples)) > 1000


def test_memory_limit_is_enforced():
    config = make_small_scenario([0] * 3, fogs={"cpus": 8, "memory": "8 GB"}, app={"memory": "3 GB"})
    assert fogsim.run(config).tasks["started"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("speed", [3.8e9, 1e9 / 3, 0.1 + 2.7e9])
def test_every_core_is_used(speed):
    tasks = fogsim.run(make_small_scenario([0] * 26, fogs={"cpus": 25, "cpu_speed": speed})).tasks
    assert tasks["started"].tolist() == [0] * 25 + [1]


def test_tasks_unfinished_at_duration_are_counted():
    run = fogsim.run(make_small_scenario([0, 1, 1.99, 2], app={"runtime": 50}, duration=2))
    assert (run.metrics["tasks"], run.metrics["done"], run.tasks["completed"].max()) == (3, 3, 150)


def test_means_are_nan_if_all_tasks_are_dropped():
    metrics = fogsim.run(make_small_scenario(app={"cpu": 9e9})).metrics
    assert metrics["blocking"] == 1
    assert all(math.isnan(metrics[key]) for key in ("delay_mean", "delay_p99", "response_mean", "wait_mean"))


def test_interleaved_simulations_are_independent():
    expected_tables = [fogsim.run(BUSY_SCENARIO, seed=seed).tasks for seed in (1, 2)]
    simulations = [fogsim.Simulation(BUSY_SCENARIO, seed=seed) for seed in (1, 2)]
    for time in range(1, 90):
        for simulation in simulations:
            simulation.env.run(until=time)
    for simulation, expected in zip(simulations, expected_tables, strict=True):
        pd.testing.assert_frame_equal(simulation.run().tasks, expected)
