"""The breakdown of a task's total time, against hand-calculated timelines."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy import nan
from pandas.testing import assert_frame_equal
from random_scenarios import SCENARIOS, sample_values
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim
from fogsim.results.trace import breakdown
from fogsim.results.trace.breakdown import Journeys
from fogsim.results.trace.segments import BASE_PARTS, Timing

LINKS = {
    "access": {"bandwidth": 1e6, "latency": 0.01},
    "backbone": {"bandwidth": 1e7, "latency": 0.02},
    "cloud": {"bandwidth": 2e6, "latency": 0.1},
}


def get_nonzero_parts(run, task=0):
    row = run.breakdown.loc[task] if isinstance(run, fogsim.Run) else run.compute_breakdown().loc[task]
    return pytest.approx(row[row != 0].to_dict())


def test_breakdown_of_link_and_node_queueing():
    run = fogsim.run(Path(__file__).parents[1] / "engine" / "timeline.yaml")
    link = {"link_queueing": 0.5, "transmission": 1, "propagation": 0.1}
    assert get_nonzero_parts(run, 1) == link | {"node_queueing": 3, "execution": 4, "return": 0.6, "total": 9.2}


def test_cloud_wait_counts_as_startup():
    config = make_small_scenario(app={"input": 1e6, "output": 2e5}, links=LINKS, cloud={"startup": 2})
    expected = {"transmission": 1.5, "propagation": 0.11, "startup": 2, "execution": 1, "return": 0.41, "total": 5.02}
    assert get_nonzero_parts(fogsim.run(config, policy="cloud-only")) == expected


def test_deferred_decision_and_not_before_count_as_held():
    class DeferringPolicy(fogsim.Policy):
        tick = 3

        def at_device(self, decision):
            self.pending = [decision]
            return fogsim.HOLD

        def on_tick(self, world):
            if self.pending:
                self.pending.pop().settle(fogsim.Choice(world.cloud, not_before=10))

    run = fogsim.run(make_small_scenario([1], cloud={"startup": 2}), policy=DeferringPolicy())
    assert get_nonzero_parts(run) == {"held": 9, "startup": 2, "execution": 1, "total": 12}
    steps = run.explain(0).steps
    assert steps[["node", "start", "end"]].values.tolist()[:2] == [["device-0", 1, 3], ["cloud", 3, 10]]


def test_wait_before_migration_counts_as_held():
    class MigratingPolicy(fogsim.Policy):
        tick = 2

        def at_device(self, decision):
            return decision.fogs[0]

        def on_tick(self, world):
            for task in world.fogs[0].waiting:
                world.reconsider(task).settle(world.fogs[1])

    run = fogsim.run(
        make_small_scenario([0, 0.5], **make_linear_placement(2), app={"runtime": 5}), policy=MigratingPolicy()
    )
    assert get_nonzero_parts(run, 1) == {"held": 1.5, "execution": 5, "total": 6.5}
    assert run.fog_series(2, end=2)["queued"].tolist() == [0.75, 0]


def make_journeys(task, hops):
    """Return the journey of one task from device d, in a network with fogs a and b."""
    nodes = pd.DataFrame({"name": ["a", "b", "cloud", "d"], "kind": ["fog", "fog", "cloud", "device"]})
    times = dict.fromkeys(("arrived", "started", "finished"), nan)
    tasks = pd.DataFrame([{"task": 7, "device": "d", "created": 0.0, "tier": "fog", "status": "done", **times, **task}])
    names = ["source", "target", "destination"]
    hops = pd.DataFrame(hops, columns=[*names, "queued", "sent", "cleared", "received"]).assign(task=7)
    hops = hops.astype({key: "category" if key in names else float for key in hops})
    return Journeys(tasks.astype({"device": "category", "node": "category"}), hops, nodes, Timing(), {})


def test_failed_attempt_counts_as_lost():
    # The first message would have arrived at 5, but the device tried again at 4.
    hops = [("d", "a", "a", 0, 1, 2, 5), ("d", "b", "b", 4, 4, 6, 7), ("b", "d", "d", 10, 10, 11, 12)]
    journeys = make_journeys({"node": "b", "arrived": 7.0, "started": 8.0, "finished": 10.0, "ended": 12.0}, hops)
    second = {"transmission": 2, "propagation": 1, "node_queueing": 1, "execution": 2, "return": 2}
    assert get_nonzero_parts(journeys, 7) == second | {"lost": 4, "total": 12}


def test_breakdown_of_task_failed_in_queue():
    journeys = make_journeys(
        {"node": "a", "arrived": 3.0, "ended": 9.0, "status": "failed"}, [("d", "a", "a", 0, 0, 2, 3)]
    )
    assert get_nonzero_parts(journeys, 7) == {"transmission": 2, "propagation": 1, "node_queueing": 6, "total": 9}


def test_arrival_without_hop_counts_as_transmission():
    task = {"node": "b", "arrived": 4.0, "started": 4.0, "finished": 6.0, "ended": 6.0}
    journeys = make_journeys(task, [("a", "b", "b", 3, 3, 3.5, 4)])
    assert get_nonzero_parts(journeys, 7) == {"transmission": 3.5, "propagation": 0.5, "execution": 2, "total": 6}


@settings(max_examples=15)
@given(SCENARIOS, sample_values("hfco", "random", "fran"))
def test_parts_sum_exactly_and_match_task_table(config, policy):
    run = fogsim.run(config, policy=policy)
    table, tasks = run.breakdown, run.tasks
    assert (table >= 0).all(axis=None)
    assert (table["total"] == tasks["ended"] - tasks["created"]).all()
    for order in (list(BASE_PARTS), list(BASE_PARTS)[::-1]):
        assert (sum(table[part] for part in order) == table["total"]).all()
    assert not table[["held", "lost"]].any(axis=None)
    for names, first, last in (
        (["execution"], "started", "finished"),
        (["node_queueing", "startup"], "arrived", "started"),
        (["return"], "finished", "completed"),
    ):
        np.testing.assert_allclose(table[names].sum(axis=1), (tasks[last] - tasks[first]).fillna(0), atol=1e-12)


def test_breakdown_is_independent_of_chunk_size(monkeypatch):
    journeys = fogsim.run("hfco", overrides={"duration": 10}).journeys()
    expected, spans = journeys.compute_breakdown(), journeys.spans()
    monkeypatch.setattr(breakdown, "_CHUNK_SIZE", 37)
    assert_frame_equal(journeys.compute_breakdown(), expected, check_exact=True)
    assert_frame_equal(journeys.spans(), spans, check_exact=True)


def test_causes_of_blocked_tasks():
    apps = make_single_task_apps(
        (0, {"runtime": 4, "cpu": 4e8, "deadline": 9}),
        (1, {"runtime": 3, "deadline": 4}),  # It gets 60% of a core, and takes 5 s.
        (2, {"runtime": 1, "deadline": 2}),  # It waits until 6.
        (3, {"runtime": 1}),
        (20, {"runtime": 3, "deadline": 2, "input": 1e6}),
        (30, {"runtime": 1, "deadline": 2, "input": 3e6}),
    )
    run = fogsim.run(make_small_scenario(fogs={"min_share": 0.5, "queue": {"limit": 1}}, apps=apps))
    assert run.causes.tolist() == [
        *("done in time", "late: partial grant", "late: node queueing", "dropped: queue-full"),
        *("late: execution", "late: transmission"),
    ]
    assert "60.0% of its demand" in repr(run.explain(1))
    assert "was dropped after 0 s: the queue was full" in repr(run.explain(3))
