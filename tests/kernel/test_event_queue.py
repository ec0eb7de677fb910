import gc
import math

import pytest
from builders import make_scenario
from hypothesis import given, settings
from hypothesis import strategies as st

import fogsim
from fogsim.kernel.event_queue import EventQueue
from fogsim.kernel.heap import CallbackEvent

DELAYS = st.sampled_from([0.0, 0.5, 1.0, math.inf]) | st.floats(0, 10)
OPERATIONS = st.sampled_from(["long", "short", "priority", "cancel", "step"])


@settings(max_examples=200)
@given(st.lists(st.tuples(OPERATIONS, st.integers(0, 15), DELAYS, st.integers(-2, 2)), max_size=200))
def test_order_matches_sorted_list(operations):
    queue, processed, expected, pending = EventQueue(), [], [], {}
    events = [CallbackEvent(processed.append, index) for index in range(16)]
    for sequence, (operation, index, delay, priority) in enumerate(operations):
        time = queue.now + delay
        if operation == "step":
            queue.run_events(True)
            if pending:
                expected.append(min(pending, key=pending.get))
                assert queue.now == pending.pop(expected[-1])[0]
        elif operation == "cancel":
            queue.cancel_event(events[index])
            pending.pop(index, None)
        elif operation == "priority":
            queue.schedule_priority_event(time, events[index], priority)
            pending[index] = time, priority, sequence
        else:
            (queue.schedule_event if operation == "long" else queue.schedule_short_event)(time, events[index])
            pending[index] = time, 0, sequence
        if sequence % 3 == 0:  # Otherwise stale entries stay in the heaps.
            assert queue.get_next_time() == min(pending.values(), default=[math.inf])[0]
    queue.run_events(False)
    assert processed == expected + sorted(pending, key=pending.get)


@pytest.mark.parametrize("time", [0.5, math.nan])
def test_past_time_is_refused(time):
    queue = EventQueue()
    queue.schedule_event(1.0, CallbackEvent(print, None))
    queue.run_events(False)
    with pytest.raises(ValueError, match="cannot schedule"):
        queue.schedule_event(time, CallbackEvent(print, None))


def test_simpy_priorities_keep_their_order():
    env, order = fogsim.Simulation(make_scenario()).env, []
    for priority in (2, 1, 0, -1):
        event = env.event()
        event._ok, event._value = True, priority
        event.callbacks.append(lambda event: order.append(event.value))
        env.schedule(event, priority, 1)
    env.run(until=2)
    assert order == [-1, 0, 1, 2]


@pytest.mark.parametrize("raises", [False, True])
def test_gc_thresholds_are_overridden_and_restored(raises):
    class ThresholdReader(fogsim.Policy):
        def at_device(self, decision):
            observed.append(gc.get_threshold())
            return None if raises else decision.cloud

    observed, original = [], gc.get_threshold()
    gc.set_threshold(701, 11, 12)
    try:
        try:
            fogsim.run(make_scenario(), policy=ThresholdReader)
        except fogsim.PolicyError:
            assert raises
        assert gc.get_threshold() == (701, 11, 12)
    finally:
        gc.set_threshold(*original)
    assert observed[0][0] > 10_000
