"""Bernoulli arrivals, rate profiles, and the rounding of arrivals to slot boundaries."""

from pathlib import Path

import numpy as np
import pytest
from builders import has_notice, make_scenario
from scipy import stats

import fogsim
from fogsim.processes.workload.generation import Workload
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.sections.arrivals import BLOCK_SIZE


def load_arrivals(arrivals, device_count=1, app=None, **sections):
    apps = {"arrivals": arrivals, "runtime": 1} | (app or {})
    return fogsim.load_scenario(make_scenario(apps=apps, devices={"count": device_count}, **sections))


def list_blocks(scenario):
    return list(Workload(scenario, {"device": range(scenario.devices[0].size)}))


def generate_tasks(scenario):
    blocks = list_blocks(scenario)
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}


def test_certain_bernoulli_trial_fills_every_slot_from_time_zero():
    scenario = load_arrivals({"bernoulli": "100%"}, 2, duration="0.7 s", time_slot="100 ms")
    tasks = generate_tasks(scenario)
    assert tasks["created"].tolist() == [slot / 10 for slot in range(7) for _ in range(2)]
    assert tasks["device"].tolist() == [0, 1] * 7
    assert scenario.expected_task_count == 14


def test_bernoulli_trials_are_independent():
    tasks = generate_tasks(load_arrivals({"bernoulli": "30%"}, 8, duration=1000, time_slot=0.1))
    successes = np.zeros((10_000, 8), int)
    np.add.at(successes, (np.rint(tasks["created"] * 10).astype(int), tasks["device"]), 1)
    assert successes.max() == 1
    assert successes.mean(axis=0) == pytest.approx([0.3] * 8, abs=0.02)
    for counts in (successes.sum(axis=1), successes.reshape(-1, 8, 8).sum(axis=1).ravel()):  # Across devices; slots.
        expected = np.diff(stats.binom.cdf([-1, 0, 1, 2, 3, 4, 5, 8], 8, 0.3)) * len(counts)
        assert stats.chisquare(np.bincount(np.minimum(counts, 6)), expected).pvalue > 0.001


def test_sparse_bernoulli_trials_skip_empty_slots():
    tasks = generate_tasks(load_arrivals({"bernoulli": 1e-10}, 1000, duration=1e7, time_slot=1e-3))
    assert len(tasks["created"]) == pytest.approx(1000, abs=130)
    assert stats.kstest(tasks["device"] / 1000, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    "arrivals", [{"bernoulli": 0}, {"bernoulli": 1e-320}, {"poisson": 1, "profile": [[0, 0], [60, 5]]}]
)
def test_zero_rate_creates_no_task(arrivals):
    assert list_blocks(load_arrivals(arrivals, time_slot=1)) == []


@pytest.mark.parametrize("arrivals", [{"bernoulli": 0.4}, {"poisson": 2, "profile": [[0, 3], [1, 0]], "repeat": 2.5}])
def test_draws_do_not_depend_on_duration(arrivals):
    app = {"runtime": {"normal": {"mean": 1, "std": 2}}}
    short, long = (generate_tasks(load_arrivals(arrivals, 5, app, duration=end, time_slot=0.1)) for end in (20, 2000))
    count = np.searchsorted(long["created"], 20)
    for key in ("created", "device", "runtime"):
        assert short[key].tolist() == long[key][:count].tolist()


@pytest.mark.parametrize(
    ("repeat", "factors"), [(None, [0, 2, 2, 0, 0.5, 0.5, 0.5, 0.5, 0.5]), (6, [0, 2, 2, 0, 0.5, 0.5, 0, 2, 2])]
)
def test_profile_gives_poisson_process_with_piecewise_rate(repeat, factors):
    arrivals = {"poisson": 100, "profile": [[0, 0], [1, 2], [3, 0], [4, 0.5]], "repeat": repeat}
    scenario = load_arrivals(arrivals, 50, duration=9)
    created, expected = generate_tasks(scenario)["created"], 5000 * np.array(factors)
    assert scenario.expected_task_count == pytest.approx(expected.sum())
    assert (np.diff(created) >= 0).all()
    assert (abs(np.histogram(created, range(10))[0] - expected) <= 4 * np.sqrt(expected)).all()
    assert stats.kstest(np.diff(created[created < 3]) * 10_000, "expon").pvalue > 0.001


def test_unit_profile_keeps_draws():
    plain, profiled = (generate_tasks(load_arrivals({"poisson": 2} | keys, 3)) for keys in ({}, {"profile": [[0, 1]]}))
    assert profiled["created"].tolist() == plain["created"].tolist()


def test_short_peak_is_divided_into_blocks():
    blocks = list_blocks(load_arrivals({"poisson": 1e5, "profile": [[0, 0], [500, 1], [501, 0]]}, duration=1e6))
    sizes = [len(block["created"]) for block in blocks]
    assert sum(sizes) == pytest.approx(1e5, rel=0.02)
    assert max(sizes) < 1.1 * BLOCK_SIZE
    assert 500 <= blocks[0]["created"][0] < blocks[-1]["created"][-1] <= 501


@pytest.mark.parametrize(
    "arrivals", [{"bernoulli": "30%"}, {"poisson": "1/s", "profile": [["0 s", 0.2], ["1 h", 3]], "repeat": "1 d"}]
)
def test_arrivals_survive_serialization(arrivals):
    scenario = load_arrivals(arrivals, time_slot=0.1)
    assert fogsim.load_scenario(serialize_scenario(scenario)).apps == scenario.apps


@pytest.mark.parametrize(
    ("arrivals", "message"),
    [
        ({"bernoulli": 0.3}, "arrivals.bernoulli: .*requires time_slot"),
        ({"bernoulli": "130%"}, "at most 1"),
        ({"periodic": 1, "profile": [[0, 1]]}, "profile: .*does not apply to periodic"),
        ({"poisson": 1, "repeat": 5}, "repeat: .*add profile"),
        ({"poisson": 1, "profile": []}, "factor at time 0"),
        ({"poisson": 1, "profile": [[5, 1]]}, "factor at time 0"),
        ({"poisson": 1, "profile": [[0, 1], [5, 2], [5, 3]]}, "profile.2: the times must increase"),
        ({"poisson": 1, "profile": [[0, -1]]}, "at least 0"),
        ({"poisson": 1, "profile": [[0, 1], [5, 2]], "repeat": 5}, "repeat: must be longer"),
        ({"poisson": 1, "profile": [[0, 1], [59, 1e9]]}, r"1e\+09 tasks, above the limit"),
    ],
)
def test_invalid_arrivals_are_rejected(arrivals, message):
    with pytest.raises(fogsim.ScenarioError, match=message):
        load_arrivals(arrivals)


def test_bernoulli_tasks_count_towards_limit():
    with pytest.raises(fogsim.ScenarioError, match=r"3e\+08 tasks, above the limit"):
        load_arrivals({"bernoulli": 0.5}, 10_000, time_slot=1e-3)


def test_arrivals_round_up_and_deadlines_count_from_boundary():
    arrivals = {"times": [0, 0.01, 0.1 + 0.2, 0.7, 0.85, 0.91]}
    scenario = load_arrivals(arrivals, app={"deadline": 0.1}, duration=1, time_slot=0.1)
    run = fogsim.run(scenario)
    assert run.tasks.created.tolist() == [0, 0.1, 0.3, 0.7, 0.9]
    assert run.tasks.due.tolist() == [0.1, 0.2, 0.4, 0.8, 1]
    assert scenario.expected_task_count == pytest.approx(5)
    assert has_notice(run, "1 arrival times after the last slot boundary")


def test_boundary_with_several_blocks_keeps_arrival_order():
    app = {"runtime": {"uniform": [1, 2]}}
    continuous = generate_tasks(load_arrivals({"poisson": 1000}, 40, app, duration=1))
    slotted = generate_tasks(load_arrivals({"poisson": 1000}, 40, app, duration=2, time_slot=1))
    assert set(slotted["created"]) == {1}
    assert slotted["runtime"].tolist() == continuous["runtime"].tolist()


@pytest.mark.parametrize(("column", "expected"), [("due", [0.5, 0.55, 0.6]), ("deadline", [0.6, 0.85, 1.12])])
def test_replayed_due_is_absolute_in_slotted_time(working_directory, column, expected):
    Path("tasks.csv").write_text(f"created_s,{column}_s\n0.01,0.5\n0.3,0.55\n0.51,0.52\n0.95,2\n")
    run = fogsim.run(make_scenario(apps={"replay": {"file": "tasks.csv"}, "runtime": 1}, duration=1, time_slot=0.1))
    assert run.tasks.created.tolist() == [0.1, 0.3, 0.6]
    assert run.tasks.due.tolist() == pytest.approx(expected)
    assert has_notice(run, "1 rows after the last slot boundary")
