"""Workloads that would exhaust memory are rejected by validation."""

import numpy as np
import pytest
from builders import make_scenario
from scipy import integrate, stats

import fogsim
from fogsim.experiment.scenarios import load_scenario
from fogsim.scenario.sections.arrivals import Arrivals


def load_workload(arrivals, device_count=1, app_count=1, group_count=1, duration=60):
    apps = [{"name": f"app{index}", "arrivals": arrivals, "runtime": 1} for index in range(app_count)]
    devices = [{"name": f"group{index}", "count": device_count} for index in range(group_count)]
    return load_scenario(make_scenario(apps=apps, devices=devices, duration=duration))


@pytest.mark.parametrize(
    ("arrivals", "counts", "message"),
    [
        (
            {"bursty": {"rate": 1e12, "busy": 1e-3, "idle": 1e9}},
            (1, 1),
            r"bursty: .* 1e\+09 tasks.* 500,000; lower rate",
        ),
        ({"bursty": {"rate": 1e9, "busy": 100, "idle": 1e15}}, (100, 1), "one device's burst"),
        ({"bursty": {"rate": 1e9, "busy": 4e-4, "idle": 1e6}}, (1, 20), "all devices and apps .* 5,000,000"),
        ({"gaps": {"lognormal": {"mean": 1, "std": 1e14}}}, (1, 1), "gaps: one device's burst .* variance"),
        ({"gaps": {"lognormal": {"mean": 1, "std": 1e6}}}, (100_000, 1), "all devices and apps"),
        ({"gaps": {"lognormal": {"mean": 1e-300, "std": 1}}}, (1, 1), r"lognormal: std .* 1e\+15 times the mean"),
        ({"gaps": {"pareto": {"min": 1e-9, "shape": 1 + 1e-9}}}, (1, 1), "one device's burst"),
        ({"gaps": {"choice": [0, 1e9], "weights": [1e9, 1]}}, (1, 1), "one device's burst"),
        ({"times": [0] * 100}, (500_000, 1), "times: .* fewer equal times"),
        ({"poisson": 1e-9}, (1_000_000, 1000), "devices x apps is 1,000,000,000, above the limit of 20,000,000"),
        ({"poisson": 1e-9}, (1, 300, 300), "device groups x apps is above the limit of 50,000"),
    ],
)
def test_extreme_workload_is_rejected(arrivals, counts, message):
    with pytest.raises(fogsim.ScenarioError, match=message):
        load_workload(arrivals, *counts)


@pytest.mark.parametrize(
    ("arrivals", "counts"),
    [
        ({"bursty": {"rate": 1000, "busy": 3600, "idle": 3600}}, (100, 1)),
        ({"bursty": {"rate": 60, "busy": 600, "idle": 86_400}}, (100_000, 5)),
        ({"bursty": {"rate": 5, "busy": 2, "idle": 0}}, (10, 1)),
        ({"gaps": {"lognormal": {"mean": 60, "std": 600}}}, (1_000_000, 1)),
        ({"gaps": {"lognormal": {"mean": 1, "std": 0}}}, (1, 1)),
        ({"gaps": {"pareto": {"min": 0.01, "shape": 1.1}}}, (10_000, 1)),
        ({"poisson": 1e-3}, (2_000_000, 10)),
    ],
)
def test_realistic_workload_is_accepted(arrivals, counts):
    assert load_workload(arrivals, *counts).expected_task_count > 0


@pytest.mark.parametrize("limit", [0.5, 3, 40])
@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"lognormal": {"mean": 2, "std": 1}}, stats.lognorm(np.log(1.25) ** 0.5, scale=2 / 1.25**0.5)),
        ({"pareto": {"min": 2, "shape": 1.5}}, stats.pareto(1.5, scale=2)),
        ({"pareto": {"min": 2, "shape": 1}}, stats.pareto(1, scale=2)),
    ],
)
def test_limited_mean_matches_survival_integral(spec, expected, limit):
    gaps = Arrivals.model_validate({"gaps": spec}).gaps
    assert gaps.compute_limited_mean(limit) == pytest.approx(integrate.quad(expected.sf, 0, limit)[0], rel=1e-5)


def test_bursty_excess_matches_samples():
    arrivals, interval = Arrivals.model_validate({"bursty": {"rate": 10, "busy": 2, "idle": 6}}), 3
    times = arrivals.sample_gaps(np.random.default_rng(1), (20_000, 80)).cumsum(axis=1)
    expected = (times < interval).sum(axis=1).mean() - 10 * 2 / 8 * interval
    assert arrivals.estimate_excess(interval) == pytest.approx(expected, rel=0.03)
