"""Hand-worked timelines of `on_deadline: drop`, in each state of a task."""

import invariants
import pytest
from timelines import NAN, assert_columns, list_segments, make_simulation, run_tasks, sample_world

import fogsim

DROP = {"on_deadline": "drop", "deadline": 50}
LINKS = {
    "fifo": {},
    "fair": {"sharing": "fair"},
    "unlimited": {"sharing": "unlimited"},
    "wifi": {"model": "wifi", "goodput": [1e6, 1e6]},
}


def run_with_drops(*arguments, **options):
    simulation = make_simulation(*arguments, app=DROP, **options)
    run = simulation.run()
    invariants.check_resources_are_released(simulation.world)
    return run


def test_held_decision_is_dropped_and_late_settle_is_ignored():
    decisions = []
    run = run_with_drops([(0, 1, {"deadline": 2})], lambda decision: decisions.append(decision) or fogsim.HOLD)
    decisions[0].settle(decisions[0].fogs[0])
    assert_columns(run.tasks, status=["dropped"], reason=["deadline"], ended=[2])
    assert decisions[0].fogs[0].inbound_cpu == 0


def test_deferred_task_is_dropped():
    run = run_with_drops([(0, 1, {"deadline": 2})], None, lambda decision: fogsim.Choice(decision.here, not_before=3))
    assert_columns(run.tasks, reason=["deadline"], ended=[2], started=[NAN])


@pytest.mark.parametrize(("link", "arrival"), [("fifo", 2), ("fair", 1.5), ("unlimited", 1), ("wifi", 2)])
def test_dropped_transfer_frees_its_link(link, arrival):
    run = run_with_drops([(0, 1, {"input": 5e6, "deadline": 1}), (0, 1, {"input": 1e6})], access=LINKS[link])
    assert_columns(run.tasks, reason=["deadline", None], arrived=[NAN, arrival], ended=[1, arrival + 1])


@pytest.mark.parametrize("link", ["fifo", "wifi"])
def test_transfer_dropped_while_waiting_uses_no_energy(link):
    tasks = [(0, 0, {"input": 2e6, "deadline": deadline}) for deadline in (9, 1, 2, 9)]
    run = run_with_drops(tasks, access=LINKS[link], devices={"power": {"transmit": 1}})
    assert_columns(run.tasks, ended=[2, 1, 2, 4], energy_device=[2, 0, 0, 2])


def test_queued_and_running_tasks_are_dropped():
    tasks = [(0, 5, {"deadline": 2}), (0, 1, {"deadline": 1}), (0, 1, {"deadline": 2}), (0, 1)]
    run = run_with_drops(tasks, fogs={"power": {"busy": 10}})
    assert run.tasks["ended"].tolist() == [2, 1, 2, 3]
    assert_columns(run.tasks, started=[0, NAN, NAN, 2], finished=[NAN] * 3 + [3], energy_fog=[20, 0, 0, 10])
    assert (run.metrics["dropped"], run.metrics["utilization"]) == (3, pytest.approx(0.03))


@pytest.mark.parametrize(("sharing", "finish"), [("fair", 3), ("per-device", 4)])
def test_drop_frees_its_share_of_the_cpu(sharing, finish):
    run = run_with_drops([(0, 5, {"deadline": 2}), (0, 2)], fogs={"sharing": sharing})
    assert_columns(run.tasks, finished=[NAN, finish])


def test_suspended_task_is_dropped():
    fogs = {"queue": {"discipline": "shortest-first", "preemptive": True}}
    run = run_with_drops([(0, 5, {"deadline": 2}), (1, 2)], fogs=fogs)
    assert_columns(run.tasks, started=[0, 1], finished=[NAN, 3], ended=[2, 3])
    assert list_segments(run) == [(0, 0, 1), (1, 1, 3)]


def test_task_is_dropped_during_cloud_startup():
    run = run_with_drops([(0, 1, {"deadline": 2})], lambda decision: decision.cloud, cloud={"startup": 3})
    assert_columns(run.tasks, reason=["deadline"], started=[NAN])


def test_returning_result_is_dropped():
    run = run_with_drops([(0, 1, {"output": 5e6, "deadline": 2.5}), (0, 1, {"output": 1e6})])
    assert_columns(run.tasks, finished=[1, 2], completed=[NAN, 3.5], reason=["deadline", None])


def test_reconsidered_task_that_is_dropped_while_returning_keeps_its_finish():
    simulation = make_simulation([(0, 9), (0, 1, {"output": 5e6, "deadline": 4})], app=DROP)
    sample_world(simulation, [1], lambda world: world.reconsider(world.fogs[0].waiting[0]).settle(world.cloud))
    assert_columns(simulation.run().tasks, finished=[9, 2], reason=[None, "deadline"])


@pytest.mark.parametrize("retries", [{"limit": 1, "delay": 5}, {"limit": 1}], ids=["delayed", "blocked"])
def test_retry_is_dropped(retries):
    fogs = {"failures": {"outages": [{"at": 1, "lasts": 4}]}}
    run = run_with_drops([(0, 2, {"deadline": 3})], fogs=fogs, retries=retries)
    assert_columns(run.tasks, reason=["deadline"], ended=[3], retries=[1])


@pytest.mark.parametrize("sharing", ["none", "fair"])
@pytest.mark.parametrize("runtime", [0.5, 0.2])
def test_execution_that_finishes_at_due_is_in_time(sharing, runtime):
    task = 0, runtime, {"input": 1e5, "deadline": round(0.1 + runtime, 1)}  # 0.1 + 0.2 exceeds 0.3 by rounding.
    assert_columns(run_with_drops([task], fogs={"sharing": sharing}).tasks, status=["done"])


@pytest.mark.parametrize("link", LINKS)
def test_result_that_arrives_at_due_but_for_rounding_is_in_time(link):
    tasks = [(0, 0.1, {"output": 2e5, "deadline": 0.3}), (1, 0.1, {"output": 2e5, "deadline": 0.3 - 1e-12})]
    assert_columns(run_with_drops(tasks, access=LINKS[link]).tasks, status=["done", "dropped"])


def test_drop_precedes_simultaneous_new_task():
    run = run_with_drops([(0, 5, {"deadline": 1}), (1, 1)], fogs={"queue": {"limit": 0}})
    assert_columns(run.tasks, reason=["deadline", None])
    assert run.tasks["started"].tolist() == [0, 1]


def test_continue_is_the_default():
    assert_columns(run_tasks([(0, 2, {"deadline": 1})]).tasks, status=["late"], completed=[2])


@pytest.mark.parametrize("time_slot", [None, 0.25])
@pytest.mark.parametrize("min_share", [1, 0.4])
def test_every_fifo_prediction_holds_while_tasks_are_dropped(time_slot, min_share):
    starts = []

    def choose_answer(decision):
        starts.append(decision.predicted_start(decision.fogs[0]))
        return decision.fogs[0]

    keys = {"arrivals": {"poisson": 3}, "cpu": {"uniform": [5e8, 3e9]}, "deadline": {"uniform": [0.1, 8]}}
    fogs = {"cpus": 3, "min_share": min_share}
    tasks = run_with_drops([(0, {"exponential": 1.5}, keys)], choose_answer, fogs=fogs, time_slot=time_slot).tasks
    expected = [start if start < due else NAN for start, due in zip(starts, tasks["due"], strict=True)]
    assert_columns(tasks, started=expected)
    assert 0.1 < tasks["started"].isna().mean() < 0.9
