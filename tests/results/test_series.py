"""Time series and grouped metrics."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from small import make_single_task_apps, make_small_scenario

import fogsim
from fogsim.results.trace.series import compute_time_averages


@pytest.fixture(scope="module")
def two_task_run():
    return fogsim.run(Path(__file__).parents[1] / "engine" / "timeline.yaml")


def test_fog_series_matches_hand_calculation(two_task_run):
    # The core is busy from 1.1 to 9.1, and the second task waits from 2.1 to 5.1.
    series = two_task_run.fog_series("4 s")
    assert_allclose(series[["time", "load", "queued"]], [[0, 0.725, 0.475], [4, 1, 0.275], [8, 0.55, 0]])


def test_link_series_matches_hand_calculation(two_task_run):
    series = two_task_run.link_series(1, end=2).set_index(["link", "time"])
    assert_allclose(series.loc["device-0 uplink", ["utilization", "queued"]], [[1, 0.5], [1, 0]])
    assert two_task_run.link_series(10).set_index("link")["utilization"]["device-0 downlink"] == pytest.approx(0.1)


def test_task_series_matches_hand_calculation():
    run = fogsim.run(make_small_scenario([0, 0, 0, 2.5], app={"deadline": 1.5}))  # They complete at 1, 2, 3 and 4.
    series = run.task_series(2.5, end=7.5)
    assert_allclose(series[["arrival_rate", "throughput"]], [[1.2, 0.8], [0.4, 0.8], [0, 0]])
    assert_allclose(series["blocking"], [2 / 3, 0, np.nan])


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 12), st.integers(0, 12), st.integers(1, 3)), min_size=1))
def test_time_averages_equal_overlap_sums(intervals):
    edges = np.array([2.0, 4, 5, 9])
    expected = np.zeros((3, 4))
    for group, start, length, weight in intervals:
        for step in range(3):
            overlap = min(start + length, edges[step + 1]) - max(start, edges[step])
            expected[step, group] += weight * max(overlap, 0) / (edges[step + 1] - edges[step])
    group, start, length, weight = np.array(intervals).T
    assert_allclose(
        compute_time_averages(group, 3, start * 1.0, start + 1.0 * length, edges, weight), expected[:, :3], atol=1e-12
    )


def test_series_and_groups_match_metrics_and_littles_law(working_directory):
    fogsim.run("factory", overrides={"duration": 14}).save("run")
    run = fogsim.load("run")
    assert run.fog_series(0.5, 10, 14)["load"].mean() == pytest.approx(run.metrics["utilization"])
    assert run.metrics_by("node")["utilization"].mean() == pytest.approx(run.metrics["utilization"])
    fog_tasks = run.tasks[run.tasks["tier"] == "fog"]
    total_wait = (fog_tasks["started"] - fog_tasks["arrived"]).sum()
    assert run.fog_series(20, end=20)["queued"].sum() * 20 == pytest.approx(total_wait)
    for key in ("app", "group", "node", "tier", "status", "cause"):
        table = run.metrics_by(key)
        assert table["tasks"].sum() == run.metrics["tasks"] < len(run.tasks)
        assert (table["blocking"] * table["share"]).sum() == pytest.approx(run.metrics["blocking"])
    assert run.metrics_by("group").index.tolist() == ["sensor", "robot", "camera"]


def test_group_metrics_match_hand_calculation():
    apps = make_single_task_apps((0, {"runtime": 2}), (1, {"runtime": 3, "deadline": 1}))
    table = fogsim.run(make_small_scenario(apps=apps)).metrics_by("app")
    assert table[["blocking", "response_mean", "node_queueing"]].values.tolist() == [[0, 2, 0], [1, 4, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": "1 ns"}, "longer step"),
        ({"step": 0}, "longer step"),
        ({"step": "5"}, "no unit"),
        ({"start": 50}, "window from 50 s"),
    ],
)
def test_invalid_step_or_window_raises_error(two_task_run, arguments, message):
    with pytest.raises(fogsim.FogsimError, match=message):
        two_task_run.fog_series(**arguments)
