"""Hand-worked timelines in slotted time."""

import pytest
from timelines import NAN, assert_columns, list_segments, run_tasks


def test_arrivals_round_up_and_executions_hold_the_cpu_to_a_boundary():
    run = run_tasks([(0.2, 1.5), (1, 1), (99.5, 1)], time_slot=1, fogs={"power": {"busy": 10}})
    assert_columns(run.tasks, created=[1, 1], started=[1, 3], finished=[3, 4], energy_fog=[15, 10])


@pytest.mark.parametrize("sharing", ["fair", "per-device"])
def test_cpu_share_is_held_to_the_boundary(sharing):
    groups = [{"name": name, "count": 1, "apps": [name]} for name in ("a0", "a1")]
    run = run_tasks([(0, 0.1), (0, 1.6)], time_slot=1, fogs={"sharing": sharing}, overrides={"devices": groups})
    assert_columns(run.tasks, finished=[1, 3])  # The second task has 1.1 s left at 1 s.


@pytest.mark.parametrize(
    ("access", "cleared", "arrived"),
    [
        ({}, [0.1, 2.6], [1, 4]),
        ({"sharing": "fair"}, [0.2, 2.1], [1, 3]),
        ({"sharing": "unlimited"}, [0.1, 1.6], [1, 3]),
        ({"model": "wifi", "goodput": [1e6, 1e6]}, [0.1, 2.6], [1, 4]),
    ],
)
def test_transfer_holds_its_link_and_latency_follows_the_unrounded_last_bit(access, cleared, arrived):
    run = run_tasks([(0, 0, {"input": 1e5}), (0, 0, {"input": 1.6e6})], time_slot=1, access=access | {"latency": 0.8})
    assert_columns(run.hops.sort_values("task"), cleared=cleared, received=arrived)


def test_boundary_orders_completions_drops_new_tasks_and_starts():
    tasks = [(0, 1, {"deadline": 1}), (0, 1, {"deadline": 1, "priority": 1}), (0, 1, {"priority": 3})]
    seen = []

    def choose_answer(decision):
        seen.append((decision.fogs[0].running, decision.fogs[0].queued))
        return decision.fogs[0]

    app, fogs = {"on_deadline": "drop", "deadline": 9}, {"queue": {"discipline": "priority"}}
    run = run_tasks([*tasks, (1, 1, {"priority": 2})], choose_answer, app=app, fogs=fogs, time_slot=1)
    assert_columns(run.tasks, status=["done", "dropped", "done", "done"], started=[0, NAN, 2, 1])
    assert seen[-1] == (0, 1)


def test_queue_limit_applies_after_the_starts():
    run = run_tasks([(0, 1)] * 3 + [(1, 1)] * 2, time_slot=1, fogs={"queue": {"limit": 1}})
    assert_columns(run.tasks, started=[0, 1, NAN, 2, NAN], reason=[None, None, "queue-full", None, "queue-full"])


def test_drop_within_a_slot_frees_resources_for_the_next_boundary():
    app = {"on_deadline": "drop", "deadline": 9}
    run = run_tasks([(0, 5, {"deadline": 1.5}), (0, 1)], app=app, time_slot=1)
    assert_columns(run.tasks, ended=[1.5, 3], started=[0, 2])
    run = run_tasks([(0, 0, {"input": 5e6, "deadline": 1.5}), (0, 0, {"input": 1e6})], app=app, time_slot=1)
    assert_columns(run.tasks, arrived=[NAN, 3])


def test_preemption_occurs_at_boundaries():
    fogs = {"queue": {"discipline": "shortest-first", "preemptive": True}}
    assert list_segments(run_tasks([(0, 2.5), (0.5, 0.5)], fogs=fogs, time_slot=1)) == [(0, 0, 1), (0, 2, 4), (1, 1, 2)]


@pytest.mark.parametrize("sharing", ["none", "fair"])
def test_boundaries_do_not_drift_after_a_million_slots(sharing):
    keys = {"arrivals": {"times": [100_000 + 0.7 * index for index in range(200)]}, "input": 1e5, "output": 2e5}
    app = {"on_deadline": "drop", "deadline": 0.6}
    options = {"fogs": {"sharing": sharing}, "access": {"sharing": "fifo" if sharing == "none" else "fair"}}
    tasks = run_tasks([(0, 0.3, keys)], app=app, time_slot=0.1, duration=101_000, **options).tasks
    assert tasks["completed"].tolist() == [(1_000_006 + 7 * index) / 10 for index in range(200)]
    assert (tasks["status"] == "done").all()
