"""The pending events of a simulation, in time order."""

import math
from typing import Final, final

from mypy_extensions import i64

from fogsim.kernel.heap import UNSCHEDULED, Event, EventHeap
from fogsim.kernel.time_slots import TimeSlots

INFINITY: Final = math.inf
NAN: Final = math.nan
# Two times whose ratio is within this factor differ only by the rounding of a few additions.
ROUNDING_FACTOR: Final = 1 + 4e-15
MAX_PRIORITY: Final = 1 << 18
_SEQUENCE_BITS: Final = 44
# The order at equal times. Completions, which come after reports and before deadline drops, have priority 0.
REPORT_PRIORITY: Final = -2
DROP_PRIORITY: Final = 1
ARRIVAL_PRIORITY: Final = 2
START_PRIORITY: Final = 3


def _make_past_time_error(time: float, now: float) -> ValueError:
    return ValueError(f"cannot schedule an event at {time} s, since the time is {now} s")


@final
class EventQueue:
    """Events at equal times run by priority, then in their order of scheduling. Scheduling an event again moves it.

    Which heap holds an event never affects the order. Short events, such as transfers, have their own so that they do
    not sift through all levels of the large heap of running tasks.
    """

    def __init__(self) -> None:
        self.now = 0.0
        self.short_events: Final = EventHeap()
        self.long_events: Final = EventHeap()
        self.sequence: i64 = 0
        self.is_paused = False
        self.time_slots: TimeSlots | None = None

    def round_up_time(self, time: float) -> float:
        """Return `time` or, in slotted time, the first boundary at or after it."""
        return time if self.time_slots is None else max(self.now, self.time_slots.round_up(time))

    def schedule_event(self, time: float, event: Event) -> None:
        """Schedule `event` at `time`. Raise ValueError if `time` is in the past or NaN."""
        self.long_events.push_event(time, self.allocate_key(time), event)

    def schedule_short_event(self, time: float, event: Event) -> None:
        """As `schedule_event`, for an event that is due before most others."""
        self.short_events.push_event(time, self.allocate_key(time), event)

    def schedule_priority_event(self, time: float, event: Event, priority: i64) -> None:
        """As `schedule_event`, which has priority 0. At equal times, the lower priority runs first."""
        if not -MAX_PRIORITY < priority < MAX_PRIORITY:
            raise ValueError(f"an event's priority must be between -{MAX_PRIORITY} and {MAX_PRIORITY}")
        self.long_events.push_event(time, self.allocate_key(time) + priority * (1 << _SEQUENCE_BITS), event)

    def allocate_key(self, time: float) -> i64:
        if not time >= self.now:
            raise _make_past_time_error(time, self.now)
        self.sequence += 1
        return self.sequence

    def cancel_event(self, event: Event) -> None:
        event.key = UNSCHEDULED

    def clear_events(self) -> None:
        self.short_events.clear_entries()
        self.long_events.clear_entries()

    def _select_heap(self) -> EventHeap:
        if self.short_events.first_time < self.long_events.first_time:
            return self.short_events
        if self.short_events.first_time > self.long_events.first_time:
            return self.long_events
        return self._break_tie(self.short_events, self.long_events)

    def _break_tie(self, short: EventHeap, long: EventHeap) -> EventHeap:
        if not short.size or not long.size:
            return short if short.size else long
        return short if short.keys[short.handles[0]] < long.keys[long.handles[0]] else long

    def is_empty(self) -> bool:
        self.short_events.discard_stale_entries()
        self.long_events.discard_stale_entries()
        return not self._select_heap().size

    def get_next_time(self) -> float:
        """Return the time of the next event, or infinity if there is none."""
        return INFINITY if self.is_empty() else self._select_heap().times[0]

    def run_events(self, single_step: bool) -> None:
        """Run events until none is left or one sets `is_paused`. With `single_step`, run at most one."""
        self.is_paused = False
        while (heap := self._select_heap()).size:
            time = heap.first_time
            event = heap.pop_event()
            if event is not None:
                self.now = time
                event.process_event()
                if single_step or self.is_paused:
                    return
