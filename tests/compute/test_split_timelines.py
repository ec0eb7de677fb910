"""Hand-worked timelines of tasks that a `Split` divides."""

import math

import invariants
import pytest
from timelines import NAN, assert_columns, list_segments, make_simulation, run_tasks

import fogsim

DIVISIBLE = {"divisible": True}
DEVICE = {"cpu_speed": 1e9}
OUTAGE = {"failures": {"outages": [{"at": 1, "lasts": 1}]}}


def split_in_halves(decision):
    return fogsim.Split({decision.here: 0.5, decision.fogs[0]: 0.5}) if decision.task.divisible else decision.fogs[0]


def run_split(tasks, choose_answer=split_in_halves, choose_at_fog=None, devices=DEVICE, **options):
    simulation = make_simulation(tasks, choose_answer, choose_at_fog, app=DIVISIBLE, devices=devices, **options)
    run = simulation.run()
    invariants.check_resources_are_released(simulation.world)
    return run


def test_input_work_and_output_divide_by_share():
    def choose_answer(decision):
        assert decision.predicted_completion(decision.fogs[0], 0.75) == pytest.approx(6.75)
        return fogsim.Split({decision.here: 0.25, decision.fogs[0]: 0.75, decision.cloud: 0})

    run = run_split([(0, 4, {"input": 4e6, "output": 1e6})], choose_answer)
    assert_columns(run.subtasks, node=["device-0", "fog-0"], started=[0, 3], finished=[1, 6])
    assert_columns(run.tasks, started=[0], finished=[6], completed=[6.75], node=["fog-0"], status=["done"])


def test_delay_and_wait_follow_the_critical_part():
    run = run_split([(0, 3, {"divisible": False}), (0, 2, {"input": 2e6})])
    assert (run.metrics["delay_mean"], run.metrics["wait_mean"]) == pytest.approx((3 / 2, 2 / 2))


def test_split_at_fog_returns_each_result_and_retains_chosen_cpu():
    run = run_split(
        [(0, None, {"cycles": 2e9, "input": 2e6, "output": 2e6})],
        lambda decision: fogsim.Choice(decision.fogs[0], cpu=2.5e8),
        lambda decision: fogsim.Split({decision.here: 0.5, decision.cloud: 0.5}),
    )
    assert_columns(run.subtasks, node=["fog-0", "cloud"], ready=[2, 2], started=[2, 3], finished=[6, 4])
    assert_columns(run.tasks, completed=[7])


def test_dropped_part_cancels_the_others():
    tasks = [(0, 9, {"divisible": False}), (0, 8, {"input": 2e6})]
    run = run_split(tasks, fogs={"queue": {"limit": 0}})
    assert_columns(run.tasks, reason=[None, "queue-full"], ended=[9, 1], finished=[9, NAN])
    assert list_segments(run) == [(0, 0, 9), (1, 0, 1)]


def test_part_dropped_at_once_stops_later_parts():
    run = run_split([(0, 2, {"cpu": 2e9})], fogs={"cpus": 2})
    assert_columns(run.tasks, reason=["never-fits"])
    assert run.hops.empty


@pytest.mark.parametrize(("runtime", "reason"), [(0.4, None), (0.5, "deadline")])
def test_deadline_applies_to_the_last_part(runtime, reason):
    run = run_split([(0, runtime, {"input": 2e5, "deadline": 0.3, "on_deadline": "drop"})])
    assert_columns(run.tasks, reason=[reason], ended=[0.3])


def test_failed_part_fails_the_task():
    run = run_split([(0, 8)], fogs=OUTAGE)
    assert_columns(run.tasks, reason=["node-down"], ended=[1])
    assert list_segments(run) == [(0, 0, 1), (0, 0, 1)]


def test_retry_repeats_only_the_lost_part():
    asked = []

    def choose_answer(decision):
        task = decision.task
        asked.append((task.runtime, task.divisible, task.root.runtime))
        return split_in_halves(decision)

    run = run_split([(0, 8)], choose_answer, fogs=OUTAGE, retries={"limit": 1, "delay": 2})
    assert asked == [(8, True, 8), (4, False, 8)]
    assert list_segments(run) == [(0, 0, 1), (0, 0, 4), (0, 3, 7)]
    assert_columns(run.tasks, completed=[7], retries=[1])


def test_empty_battery_cancels_all_parts():
    run = run_split([(0, 8)], devices=DEVICE | {"battery": 3, "power": {"busy": 1}}, fogs={"power": {"busy": 10}})
    assert_columns(run.tasks, reason=["battery"], ended=[3], energy_device=[3], energy_fog=[30])


@pytest.mark.parametrize(
    ("make_shares", "message"),
    [
        (lambda fog, device: {fog: 0.5}, "sum to 1"),
        (lambda fog, device: {}, "sum to 1"),
        (lambda fog, device: {fog: 1.5, device: -0.5}, "at least 0"),
        (lambda fog, device: {fog: math.nan}, "sum to 1"),
        (lambda fog, device: {fog: 0.5, device: 0.5}, "each key of the Split"),  # The device has no CPU.
        (lambda fog, device: {"fog-0": 1}, "keys must be nodes"),
        (lambda fog, device: {fogsim.Choice(fog, not_before=math.inf): 1}, "each key of the Split"),
    ],
)
def test_invalid_split_raises_policy_error(make_shares, message):
    with pytest.raises(fogsim.PolicyError, match=message):
        run_tasks([(0, 1)], lambda decision: fogsim.Split(make_shares(decision.fogs[0], decision.here)), app=DIVISIBLE)


def test_split_of_indivisible_task_or_of_part_raises_policy_error():
    def choose_answer(decision):
        return fogsim.Split({decision.fogs[0]: 1})

    with pytest.raises(fogsim.PolicyError, match="add 'divisible: true' to app a0"):
        run_tasks([(0, 1)], choose_answer)
    with pytest.raises(fogsim.PolicyError, match="it is a part already"):
        run_split([(0, 8)], choose_answer, fogs=OUTAGE, retries={"limit": 1, "delay": 2})
