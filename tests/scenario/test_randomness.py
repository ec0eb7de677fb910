"""Distributions and arrival processes against their theory."""

import math

import numpy as np
import pytest
from scipy import stats
from small import make_small_scenario

import fogsim
from fogsim.importers.quantities import Seconds
from fogsim.scenario.sections.distributions import Distribution


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"uniform": ["1 s", "3 s"]}, stats.uniform(1, 2)),
        ({"exponential": "200 ms"}, stats.expon(scale=0.2)),
        ({"normal": {"mean": 1, "std": 2}}, stats.truncnorm(-0.5, math.inf, 1, 2)),
        ({"lognormal": {"mean": 2, "std": 1}}, stats.lognorm(math.log(1.25) ** 0.5, scale=2 / 1.25**0.5)),
        ({"pareto": {"min": 2, "shape": 2.5}}, stats.pareto(2.5, scale=2)),
    ],
)
def test_distribution_matches_scipy(spec, expected):
    distribution = Distribution[Seconds].model_validate(spec)
    assert stats.kstest(distribution.sample(np.random.default_rng(1), 20_000), expected.cdf).pvalue > 0.01
    assert distribution.mean == pytest.approx(expected.mean())
    assert distribution.bounds == pytest.approx(expected.support())


def test_weighted_choice_matches_weights():
    distribution = Distribution[Seconds].model_validate({"choice": [1, 5, 9], "weights": [3, 1, 0]})
    assert (distribution.mean, distribution.bounds) == (2, (1, 5))
    assert np.mean(distribution.sample(np.random.default_rng(1), 20_000) == 1) == pytest.approx(0.75, abs=0.01)


def run_creation_times(arrivals, devices, duration):
    source = make_small_scenario(
        devices={"count": devices}, app={"arrivals": arrivals, "runtime": 0}, duration=duration
    )
    return fogsim.run(source).tasks.groupby("device", observed=True)["created"]


@pytest.mark.parametrize(
    ("arrivals", "gaps"),
    [({"poisson": 2}, stats.expon(scale=0.5)), ({"gaps": {"uniform": [1, 2]}}, stats.uniform(1, 1))],
)
def test_device_gaps_match_distribution(arrivals, gaps):
    assert stats.kstest(run_creation_times(arrivals, 7, 3000).diff().dropna(), gaps.cdf).pvalue > 0.01


def test_periodic_phase_is_uniform():
    times = run_creation_times({"periodic": 4}, 500, 40)
    assert (times.size() == 10).all()
    assert np.allclose(times.diff().dropna(), 4)
    assert stats.kstest(times.first(), stats.uniform(0, 4).cdf).pvalue > 0.01


def test_bursty_moments_match_interrupted_poisson_process():
    rate, busy, idle, time = 5, 2, 6, 10
    counts = run_creation_times({"bursty": {"rate": rate, "busy": busy, "idle": idle}}, 3000, time).size()
    counts = np.append(counts, np.zeros(3000 - len(counts)))
    busy_share, switch_rate = busy / (busy + idle), 1 / busy + 1 / idle
    # A Cox process: the Poisson variance, plus that of the time spent busy.
    busy_variance = (
        2 * busy_share * (1 - busy_share) / switch_rate * (time - (1 - math.exp(-switch_rate * time)) / switch_rate)
    )
    assert counts.mean() == pytest.approx(rate * busy_share * time, rel=0.04)
    assert counts.var() == pytest.approx(rate * busy_share * time + rate**2 * busy_variance, rel=0.08)


def test_attribute_and_group_streams_are_independent():
    unit_uniform = {"uniform": [0, 1]}
    source = make_small_scenario(
        app={"arrivals": {"poisson": 20}, "runtime": unit_uniform, "priority": unit_uniform}, fogs={"cpus": 99}
    )
    tasks = fogsim.run(source | {"devices": [{"name": "p", "count": 1}, {"name": "q", "count": 1}]}).tasks
    assert tasks["created"].is_unique and tasks["runtime"].is_unique
    assert abs(tasks["runtime"].corr(tasks["priority"])) < 0.05
