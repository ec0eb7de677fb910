import numpy as np
import pytest
from builders import make_scenario
from scipy import integrate, stats

import fogsim


def run_tracks(mobility, count, duration=1):
    devices = {"count": count, "mobility": mobility}
    apps = {"arrivals": {"poisson": 1e-4 / duration}, "runtime": 0.01}
    return fogsim.run(make_scenario(devices=devices, apps=apps, duration=duration)).table("tracks")


def get_speeds_at(tracks, time):
    steps = tracks.groupby("device", observed=True)[["time", "x", "y"]].diff()
    current = steps[(tracks.time > time) & (tracks.time.shift() <= time)].dropna()
    return (np.hypot(current.x, current.y) / current.time).to_numpy()


@pytest.mark.parametrize(
    "speed",
    [
        {"uniform": [0, 20]},
        {"exponential": 10},
        {"normal": {"mean": 10, "std": 3}},
        {"choice": [0, 10]},
        {"choice": [0, 10], "weights": [0.01, 1]},
    ],
    ids=str,
)
def test_speeds_without_steady_state_are_rejected(speed):
    with pytest.raises(fogsim.ScenarioError, match=r"mobility\.speed: .*no steady state"):
        run_tracks({"speed": speed}, 1)


def test_pause_with_infinite_mean_is_rejected():
    with pytest.raises(fogsim.ScenarioError, match=r"mobility\.pause: .*no steady state"):
        run_tracks({"speed": 1, "pause": {"pareto": {"min": 1, "shape": 1}}}, 1)


@pytest.mark.parametrize(
    ("speed", "reference"),
    [
        ({"uniform": [1, 20]}, stats.uniform(1, 19)),
        ({"lognormal": {"mean": 10, "std": 10}}, stats.lognorm(np.log(2) ** 0.5, scale=10 / 2**0.5)),
        ({"pareto": {"min": 2, "shape": 1.5}}, stats.pareto(1.5, scale=2)),
    ],
    ids=["uniform", "lognormal", "pareto"],
)
def test_first_speed_has_density_proportional_to_f_over_v(speed, reference):
    grid = np.geomspace(*reference.ppf([1e-9, 1 - 1e-9]), 20_000)
    cumulative = integrate.cumulative_trapezoid(reference.pdf(grid) / grid, grid, initial=0)
    speeds = get_speeds_at(run_tracks({"speed": speed}, 3000), 0)
    assert len(speeds) == 3000
    assert stats.kstest(speeds, lambda value: np.interp(value, grid, cumulative / cumulative[-1])).pvalue > 0.001


@pytest.mark.parametrize(
    ("speed", "harmonic_mean"),
    [
        ({"choice": [0, 2, 12], "weights": [0, 1, 3]}, 1 / (0.25 / 2 + 0.75 / 12)),
        ({"choice": [2, 6]}, 3),
        ({"normal": {"mean": 7, "std": 0}}, 7),
        ({"uniform": [7, 7]}, 7),
    ],
    ids=str,
)
def test_mean_first_speed_is_harmonic_mean(speed, harmonic_mean):
    assert get_speeds_at(run_tracks({"speed": speed}, 3000), 0).mean() == pytest.approx(harmonic_mean, rel=0.05)


def test_mean_speed_is_stationary():
    tracks = run_tracks({"speed": {"uniform": [1, 20]}}, 3000, duration=1500)
    means = [get_speeds_at(tracks, time).mean() for time in (0, 1499)]
    assert means == pytest.approx([19 / np.log(20)] * 2, rel=0.05)


def test_very_long_drain_is_rejected():
    apps = {"arrivals": {"times": [0]}, "runtime": 1e9, "output": 1000}
    with pytest.raises(fogsim.ScenarioError, match=r"mobility: .*1e\+09 s.*waypoints"):
        fogsim.run(make_scenario(devices={"count": 5, "mobility": {"speed": 10}}, apps=apps))
