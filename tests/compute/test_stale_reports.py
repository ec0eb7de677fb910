"""What a policy sees under `monitoring`."""

import pandas as pd
import pytest
from timelines import make_simulation, run_tasks

import fogsim


def observe_fog(tasks, read, **options):
    """Return `read(decision, fog)` at each device's decision."""
    seen = []
    run_tasks(tasks, lambda decision: seen.append(read(decision, decision.fogs[0])) or decision.fogs[0], **options)
    return seen


def test_policy_sees_the_last_report_that_has_arrived():
    tasks = [(time, 20) for time in (0.25, 0.375, 2.25, 2.5, 4.75)]
    seen = observe_fog(
        tasks,
        lambda decision, fog: (fog.report_age, fog.running, fog.queued, len(fog.waiting), fog.load),
        monitoring={"period": 2, "latency": 0.5},
    )
    assert seen == [(0.25, 0, 0, 0, 0), (0.375, 0, 0, 0, 0), (2.25, 0, 0, 0, 0), (0.5, 1, 1, 1, 1), (0.75, 1, 3, 3, 1)]


def test_here_is_live():
    seen = []

    def choose_at_fog(decision):
        here = decision.here
        seen.append((here.report_age, here.running, decision.predicted_start(here)))
        return here

    run_tasks([(1, 5), (2, 5)], None, choose_at_fog, monitoring={"period": 10})
    assert seen == [(0, 0, 1), (0, 1, 6)]


def test_prediction_replays_reported_tasks_and_misses_later_ones():
    # The report at 10 s has task 0 until 11 s, and task 1, which starts then although task 2 sorts ahead of it.
    tasks = [(9, 2), (9, 4, {"priority": 1}), (12, 1), (13, 1), (19, 1)]
    options = {"monitoring": {"period": 10}, "fogs": {"queue": {"discipline": "priority"}}}
    assert observe_fog(tasks, lambda decision, fog: decision.predicted_start(fog), **options) == [9, 9, 15, 15, 19]


@pytest.mark.parametrize(("sharing", "finishes"), [("none", [2400.5, 2400.5]), ("fair", [2402, 3301])])
def test_report_of_more_than_a_thousand_tasks(sharing, finishes):
    # The report at 1,200 s omits 199 waiting tasks, or all 1,200 running ones.
    burst = 1199.5, 1, {"arrivals": {"times": [1199.5] * 1200}}
    options = {"monitoring": {"period": 1200}, "fogs": {"sharing": sharing}, "duration": 2400}
    tasks = [burst, (1201, 1), (2100, 1)]
    seen = observe_fog(tasks, lambda decision, fog: decision.now > 1200 and decision.predicted_finish(fog), **options)
    assert seen[-2:] == pytest.approx(finishes)


def test_up_is_live_and_reports_count_as_control_messages():
    fogs = {"count": 2, "failures": {"outages": [{"at": 45, "lasts": 20, "of": "fog-0"}]}}
    seen = []

    def choose_answer(decision):
        seen.append([fog.name for fog in decision.fogs])
        return decision.fogs[0]

    run = run_tasks([(46, 1)], choose_answer, fogs=fogs, monitoring={"period": 10}, warmup=20)
    assert seen == [["fog-1"]]
    assert run.metrics["control_messages"] == 2 * 8 - 2


def test_never_settled_decision_is_detected():
    with pytest.raises(fogsim.PolicyError, match="never settled 1"):
        run_tasks([(0, 1)], lambda decision: fogsim.HOLD, monitoring={"period": 10})


def test_reports_stop_when_the_run_has_ended():
    simulation = make_simulation([(0, 1)], monitoring={"period": 10})
    simulation.run()
    simulation.env.run(until=205)
    assert simulation.world.fogs[0].report_age >= 105


@pytest.mark.parametrize(
    "fogs", [{}, {"sharing": "fair"}, {"queue": {"discipline": "shortest-first", "preemptive": True}}], ids=str
)
def test_tiny_period_equals_live_state(fogs):
    def choose_answer(decision):
        return min(decision.fogs, key=lambda fog: (round(decision.predicted_finish(fog), 9), fog.queued))

    tasks = [(0, {"exponential": 3}, {"arrivals": {"gaps": {"uniform": [0.2, 2]}}})]
    live, reported, stale = (
        run_tasks(tasks, choose_answer, fogs=fogs | {"count": 3}, duration=40, monitoring=monitoring).tasks
        for monitoring in (None, {"period": 0.05}, {"period": 10})
    )
    pd.testing.assert_frame_equal(live, reported)
    assert not live["node"].equals(stale["node"])
