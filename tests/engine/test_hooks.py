"""Ticks, held decisions and moves from a queue, on two fogs of one core each."""

import math

import pytest

import fogsim


def run_policy(policy, times, **overrides):
    """Tasks take 4 s. A device reaches a fog in 0.25 s, a fog its neighbour in 0.5 s and the cloud in 1 s."""
    scenario = {
        "duration": 3,
        "fogs": {"cpu_speed": 1e9, "placement": [[0, 0], [100, 0]]},
        "devices": {"placement": [[1, 0]]},
        "links": {"access": {"latency": 0.25}, "backbone": {"latency": 0.5}, "cloud": {"latency": 1}},
        "apps": {"arrivals": {"times": times}, "runtime": 4},
    }
    return fogsim.Simulation(scenario, policy=policy, overrides=overrides).run()


def get_timeline(result):
    return list(result.tasks[["node", "arrived", "started", "forwards"]].itertuples(index=False, name=None))


class TickPolicy(fogsim.Policy):
    """Sends tasks to the nearest fog, and calls `callback(world)` every `tick`."""

    def __init__(self, callback, tick=1):
        self.callback, self.tick = callback, tick

    def at_device(self, decision):
        return decision.fogs[0]

    def on_tick(self, world):
        self.callback(world)


class BatchPolicy(fogsim.Policy):
    """Holds the decisions at devices, and passes them to `callback` every `tick`."""

    def __init__(self, callback, tick=2):
        self.callback, self.tick, self.decisions = callback, tick, []

    def at_device(self, decision):
        self.decisions.append(decision)
        return fogsim.HOLD

    def on_tick(self, world):
        decisions, self.decisions = self.decisions, []
        self.callback(decisions)


def make_timed_policy(time, callback):
    return TickPolicy(lambda world: world.now == time and callback(world, *world.fogs))


def test_ticks_continue_until_last_task_ends():
    observed = []
    run_policy(
        TickPolicy(lambda world: observed.append((world.now, world.fogs[0].running, world.fogs[0].queued)), 2), [0, 1]
    )
    assert observed == [(2, 1, 1), (4, 1, 1), (6, 1, 0), (8, 1, 0)]


@pytest.mark.parametrize("tick", [0, -1, math.nan, math.inf])
def test_invalid_tick_raises_policy_error(tick):
    with pytest.raises(fogsim.PolicyError, match="above zero"):
        run_policy(TickPolicy(print, tick), [0])


def test_on_tick_exception_raises_policy_error():
    with pytest.raises(fogsim.PolicyError, match="in on_tick, at 1 s: ZeroDivisionError"):
        run_policy(TickPolicy(lambda world: 1 / 0), [0])


def test_batch_is_settled_after_duration():
    def assign_in_reverse(decisions):
        for index, decision in enumerate(reversed(decisions)):
            decision.settle(decision.fogs[index])

    result = run_policy(BatchPolicy(assign_in_reverse), [0, 1, 2.5])
    assert get_timeline(result) == [("fog-1", 2.25, 2.25, 0), ("fog-0", 2.25, 2.25, 0), ("fog-0", 4.25, 6.25, 0)]
    assert result.metrics["delay_mean"] == (2.25 + 1.25 + 3.75) / 3


def test_held_decision_reflects_earlier_settlements():
    observed = []

    def record_predictions(decisions):
        for decision in decisions:
            fog = decision.fogs[0]
            observed.append((decision.predicted_arrival(fog), fog.inbound_cpu))
            decision.settle(fog)

    run_policy(BatchPolicy(record_predictions), [0, 1])
    assert observed == [(2.25, 0), (2.25, 1e9)]


def test_held_fog_decision_is_not_queued():
    class FogBatchPolicy(BatchPolicy):
        at_fog, at_device = BatchPolicy.at_device, TickPolicy.at_device

    def accept_last_task(decisions):
        for decision in decisions:
            assert decision.here.queued == decision.here.running == 0
            decision.settle(decision.here if decision is decisions[-1] else fogsim.DROP)

    result = run_policy(FogBatchPolicy(accept_last_task), [0, 1])
    assert get_timeline(result)[1] == ("fog-0", 2, 2, 0)
    assert result.tasks["status"].tolist() == ["dropped", "done"]


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda decisions: [decision.settle(decision.cloud) for decision in decisions * 2], "settle it once"),
        (
            lambda decisions: [decision.settle(decision.here) for decision in decisions],
            "decision.choices: fog-0, fog-1, cloud",
        ),
        (lambda decisions: None, "never settled 1"),
    ],
)
def test_invalid_settle_raises_policy_error(callback, message):
    with pytest.raises(fogsim.PolicyError, match=message):
        run_policy(BatchPolicy(callback), [0])


@pytest.mark.parametrize("discipline", ["fifo", "shortest-first"])
def test_moved_task_advances_queue(discipline):
    def move_task(world, near_fog, far_fog):
        decision = world.reconsider(near_fog.waiting[0])
        assert [decision.predicted_start(node) for node in decision.choices] == [4.25, 2.5, 3]
        decision.settle(far_fog)
        assert (near_fog.queued, near_fog.queued_cpu, far_fog.inbound_cpu) == (1, 1e9, 1e9)

    result = run_policy(make_timed_policy(2, move_task), [0, 0.5, 1], **{"fogs.queue.discipline": discipline})
    assert get_timeline(result) == [("fog-0", 0.25, 0.25, 0), ("fog-1", 2.5, 2.5, 1), ("fog-0", 1.25, 4.25, 0)]


def test_moving_queue_head_unblocks_next_task():
    apps = [
        {"name": name, "arrivals": {"times": [time]}, "runtime": 4, "cpu": cpu}
        for name, time, cpu in (("first", 0, 1e9), ("wide", 0.5, 2e9), ("narrow", 1, 1e9))
    ]
    policy = make_timed_policy(
        2, lambda world, near_fog, far_fog: world.reconsider(near_fog.waiting[0]).settle(world.cloud)
    )
    result = run_policy(policy, [], **{"apps": apps, "fogs.cpus": 2})
    assert get_timeline(result)[1:] == [("cloud", 3, 3, 0), ("fog-0", 1.25, 2, 0)]


@pytest.mark.parametrize(
    "answer", [None, lambda near_fog: near_fog, fogsim.Choice], ids=["unsettled", "here", "choice"]
)
def test_reconsidered_task_keeps_queue_position(answer):
    def keep_task(world, near_fog, far_fog):
        decision = world.reconsider(near_fog.waiting[0])
        if answer:
            decision.settle(answer(near_fog))

    assert get_timeline(run_policy(make_timed_policy(2, keep_task), [0, 0.5, 1]))[1:] == [
        ("fog-0", 0.75, 4.25, 0),
        ("fog-0", 1.25, 8.25, 0),
    ]


def test_waiting_task_can_be_dropped():
    result = run_policy(
        make_timed_policy(
            2, lambda world, near_fog, far_fog: world.reconsider(near_fog.waiting[0]).settle(fogsim.DROP)
        ),
        [0, 0.5, 1],
    )
    assert result.tasks["status"].tolist() == ["done", "dropped", "done"]
    assert result.tasks["started"][2] == 4.25


def test_move_counts_as_forward():
    with pytest.raises(fogsim.PolicyError, match=r"decision\.choices: fog-0, cloud"):
        run_policy(
            make_timed_policy(
                2, lambda world, near_fog, far_fog: world.reconsider(near_fog.waiting[0]).settle(far_fog)
            ),
            [0, 1],
            max_forwards=0,
        )


def test_moving_started_task_raises_policy_error():
    decisions = []

    def make_stale_decision_policy(use_decision):
        def handle_tick(world):
            if world.now == 2:
                decisions.append(world.reconsider(world.fogs[0].waiting[0]))
            if world.now == 5:
                use_decision(world, decisions.pop())

        return TickPolicy(handle_tick)

    with pytest.raises(fogsim.PolicyError, match="no longer waits"):
        run_policy(make_stale_decision_policy(lambda world, decision: decision.settle(world.cloud)), [0, 1])
    with pytest.raises(fogsim.PolicyError, match="cannot be moved"):
        run_policy(make_stale_decision_policy(lambda world, decision: world.reconsider(decision.task)), [0, 1])


def test_policy_notices_and_metrics_are_added_to_run():
    class ReportingPolicy(TickPolicy):
        def notices(self):
            return ["hello"]

        def metrics(self):
            return {"answer": 42}

    result = run_policy(ReportingPolicy(None, None), [0])
    assert "hello" in result.notices and result.metrics["answer"] == 42
