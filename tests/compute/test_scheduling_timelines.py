"""Hand-worked timelines of shared and preemptive CPUs, and of unlimited links."""

import pytest
from timelines import NAN, assert_columns, list_segments, make_simulation, run_tasks, sample_world

import fogsim


def make_preemptive(discipline, limit=None, **keys):
    return {"queue": {"discipline": discipline, "preemptive": True, "limit": limit}, **keys}


def test_fair_sharing_slows_tasks_equally():
    run = run_tasks([(0, 3), (1, 1), (2, 2)], fogs={"sharing": "fair"})
    assert_columns(run.tasks, started=[0, 1, 2], finished=[5.5, 3.5, 6], cpu_granted=[3e9 / 5.5, 4e8, 5e8])
    assert_columns(run.executions.sort_values("task"), cycles=[3e9, 1e9, 2e9])
    assert run.metrics["utilization"] == pytest.approx(0.06)


def test_fair_sharing_scales_demands_only_above_capacity():
    tasks = [(0, 4, {"cpu": 1e9}), (1, 1, {"cpu": 3e9}), (10, 1, {"cpu": 4e9})]
    assert_columns(run_tasks(tasks, fogs={"sharing": "fair", "cpus": 2}).tasks, finished=[5, 3, 12])


def test_fair_sharing_waits_for_memory_in_order():
    tasks = [(0, 1, {"memory": 60}), (0, 1, {"memory": 60}), (0, 1, {"memory": 10}), (0, 1, {"memory": 101})]
    run = run_tasks(tasks, fogs={"sharing": "fair", "memory": 100})
    assert_columns(run.tasks, started=[0, 1, 1, NAN], finished=[1, 3, 3, NAN], reason=[None] * 3 + ["never-fits"])


@pytest.mark.parametrize(("fogs", "finished"), [({"sharing": "fair"}, [2, 4, 4, NAN]), ({"cpus": 4}, [1, 2, 2, NAN])])
def test_max_running_queues_the_other_tasks(fogs, finished):
    run = run_tasks([(0, 1), (0, 2), (0, 1), (0, 1)], fogs=fogs | {"max_running": 2, "queue": {"limit": 1}})
    assert_columns(run.tasks, finished=finished, reason=[None] * 3 + ["queue-full"])


def test_per_device_sharing_runs_one_task_of_each_device():
    groups = [{"name": "a", "count": 1, "apps": ["a0", "a1", "a2"]}, {"name": "b", "count": 1, "apps": ["a3"]}]
    tasks = [(0, 2), (0, 1), (0, 0.5), (1, 1.5)]
    run = run_tasks(tasks, fogs={"sharing": "per-device"}, overrides={"devices": groups})
    assert_columns(run.tasks, started=[0, 3, 4.5, 1], finished=[3, 4.5, 5, 4])


def test_preemptive_priority_resumes_remaining_work():
    tasks = [(0, 3, {"priority": 2}), (1, 2, {"priority": 1}), (2, 1, {"priority": 0})]
    run = run_tasks(tasks, fogs=make_preemptive("priority", power={"busy": 10}))
    assert list_segments(run) == [(0, 0, 1), (0, 4, 6), (1, 1, 2), (1, 3, 4), (2, 2, 3)]
    assert_columns(run.tasks, started=[0, 1, 2], finished=[6, 4, 3], energy_fog=[30, 20, 10])
    assert_columns(run.breakdown, total=[6, 3, 1], execution=[3, 2, 1])
    assert run.metrics["utilization"] == pytest.approx(0.06)


def test_equal_priority_does_not_preempt_and_suspended_task_resumes_first():
    tasks = [(0, 2, {"priority": 1}), (0.5, 1, {"priority": 1}), (1, 1, {"priority": 0})]
    assert_columns(run_tasks(tasks, fogs=make_preemptive("priority")).tasks, finished=[3, 4, 2])


def test_task_preempted_at_its_start_has_not_started():
    run = run_tasks([(0, 2, {"priority": 1}), (0, 1, {"priority": 0})], fogs=make_preemptive("priority"))
    assert_columns(run.tasks, started=[1, 0])
    assert list_segments(run) == [(0, 1, 3), (1, 0, 1)]


def test_earliest_deadline_preempts_by_due_time():
    tasks = [(0, 4, {"deadline": 10}), (1, 1, {"deadline": 9}), (2, 1, {"deadline": 3})]
    assert_columns(run_tasks(tasks, fogs=make_preemptive("earliest-deadline")).tasks, finished=[5, 6, 3])


@pytest.mark.parametrize(
    ("tasks", "finished"),
    [
        ([(0, 5), (1, 2), (2, 3)], [10, 3, 6]),
        ([(0, 5), (3, 3)], [5, 8]),  # The remaining runtime counts, not the whole one.
        ([(0, 10.3), (0.1, 10.2)], [10.3, 20.5]),  # A tie but for rounding.
        ([(0.1, 0.2), (0.3, 0)], [0.3, 0.3]),  # The first task finishes at 0.3 but for rounding.
    ],
)
def test_srpt_compares_remaining_runtimes(tasks, finished):
    assert_columns(run_tasks(tasks, fogs=make_preemptive("shortest-first")).tasks, finished=finished)


def test_preemption_suspends_last_sorted_tasks_until_it_fits():
    tasks = [(0, 2, {"priority": priority}) for priority in (3, 1, 2)] + [(1, 2, {"cpu": 2e9})]
    assert_columns(run_tasks(tasks, fogs=make_preemptive("priority", cpus=3)).tasks, finished=[4, 2, 3, 3])


def test_preemption_frees_memory():
    tasks = [(0, 2, {"priority": 1, "memory": 80}), (1, 2, {"memory": 50})]
    simulation = make_simulation(tasks, fogs=make_preemptive("priority", cpus=2, memory=100))
    samples = sample_world(simulation, [2, 3.5], lambda world: (world.fogs[0].free_memory, world.fogs[0].queued))
    assert samples == [(50, 1), (20, 0)]


def test_task_that_would_not_fit_in_full_does_not_preempt():
    tasks = [(0, 4, {"priority": 0}), (0, 3, {"priority": 2}), (1, 1, {"priority": 1, "cpu": 2e9})]
    run = run_tasks(tasks, fogs=make_preemptive("priority", cpus=2, min_share=0.5))
    assert list_segments(run) == [(0, 0, 4), (1, 0, 3), (2, 3, 5)]


def test_suspended_task_resumes_with_partial_grant():
    tasks = [(0, 2, {"priority": 1, "cpu": 2e9}), (1, 5)]
    run = run_tasks(tasks, fogs=make_preemptive("priority", cpus=2, min_share=0.5))
    assert list_segments(run) == [(0, 0, 1), (0, 1, 3), (1, 1, 6)]


def test_preemption_applies_to_max_running_and_passes_full_queue():
    tasks = [(0, 2, {"priority": 1}), (1, 1), (1.5, 1, {"priority": 2})]
    run = run_tasks(tasks, fogs=make_preemptive("priority", limit=0, cpus=4, max_running=1))
    assert_columns(run.tasks, finished=[3, 2, NAN], reason=[None, None, "queue-full"])


def test_outage_loses_suspended_task():
    fogs = make_preemptive("priority", failures={"outages": [{"at": 2, "lasts": 1}]}, power={"busy": 10})
    run = run_tasks([(0, 2, {"priority": 1}), (1, 5)], fogs=fogs, retries=1)
    assert list_segments(run) == [(0, 0, 1), (0, 8, 10), (1, 1, 2), (1, 3, 8)]
    assert_columns(run.tasks, energy_fog=[30, 60])


def test_suspended_task_cannot_be_reconsidered():
    simulation = make_simulation([(0, 2, {"priority": 1}), (1, 5)], fogs=make_preemptive("priority"))
    with pytest.raises(fogsim.PolicyError, match="task 0 is suspended at fog-0"):
        sample_world(simulation, [2], lambda world: world.reconsider(world.fogs[0].waiting[0]))


def test_unlimited_link_gives_each_message_the_whole_bandwidth():
    tasks = [(0, 0, {"input": 2e6}), (0, 0, {"input": 1e6}), (0.5, 0, {"input": 1e6})]
    run = run_tasks(tasks, access={"sharing": "unlimited", "latency": 0.25}, devices={"power": {"transmit": 2}})
    assert_columns(run.tasks, arrived=[2.25, 1.25, 1.75], energy_device=[4, 2, 2])


@pytest.mark.parametrize(
    ("fogs", "count", "start", "finish"),
    [
        ({"sharing": "fair"}, 300, 1, 302),  # Beyond 256 running tasks, their number is assumed to stay.
        ({"sharing": "per-device"}, 150, 1500, 1501),
        ({"queue": {"discipline": "priority", "preemptive": True}}, 150, 1500, 1501),
    ],
)
def test_prediction_beyond_replay_limit(fogs, count, start, finish):
    predictions = []

    def choose_answer(decision):
        if decision.now:
            predictions.extend([decision.predicted_start(fog := decision.fogs[0]), decision.predicted_finish(fog)])
        return decision.fogs[0]

    run_tasks([(0, 10, {"arrivals": {"times": [0] * count}}), (1, 1)], choose_answer, fogs=fogs)
    assert predictions == pytest.approx([start, finish])
