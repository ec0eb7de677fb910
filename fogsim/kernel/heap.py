"""Events, and a binary heap of them in unboxed arrays."""

import math
from collections.abc import Callable
from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

UNSCHEDULED: Final = 0


class Event:
    """Something that happens at one time. It has at most one live entry in all heaps: the one with its `key`."""

    def __init__(self) -> None:
        self.key: i64 = UNSCHEDULED

    def process_event(self) -> None:
        raise NotImplementedError


@final
class CallbackEvent(Event):
    def __init__(self, callback: Callable[[Any], object], argument: object) -> None:
        self.key = UNSCHEDULED
        self.callback, self.argument = callback, argument

    def process_event(self) -> None:
        self.callback(self.argument)


_NO_EVENT: Final = Event()


@final
class EventHeap:
    """Orders entries by time, then by key. An entry is stale once its event's `key` differs from its own.

    Sifting moves only `times` and `handles`; a handle indexes `keys` and `events`. The handles from `size` on are free.
    """

    def __init__(self) -> None:
        self.times, self.handles = vec[float](), vec[i64]()
        self.keys, self.events = vec[i64](), vec[Event]()
        self.size: i64 = 0
        self.first_time = math.inf  # Of the first entry, if there is one.

    def _add_handle(self) -> None:
        self.times, self.handles = append(self.times, 0.0), append(self.handles, self.size)
        self.keys, self.events = append(self.keys, UNSCHEDULED), append(self.events, _NO_EVENT)

    def push_event(self, time: float, key: i64, event: Event) -> None:
        index = self.size
        if index == len(self.times):
            self._add_handle()
        self.size = index + 1
        times, handles = self.times, self.handles  # Compiled, each use of an attribute would count references.
        handle = handles[index]
        self.keys[handle] = event.key = key
        self.events[handle] = event
        while index:
            parent_index = (index - 1) >> 1
            parent_time = times[parent_index]
            if parent_time < time or (parent_time <= time and self._has_lower_key(handles[parent_index], handle)):
                break
            times[index] = parent_time
            handles[index] = handles[parent_index]
            index = parent_index
        times[index] = time
        handles[index] = handle
        self.first_time = time if time < self.first_time else self.first_time

    def _has_lower_key(self, handle: i64, other_handle: i64) -> bool:
        keys = self.keys
        return keys[handle] < keys[other_handle]

    def pop_event(self) -> Event | None:
        """Remove the first entry, and return its event, or None if the entry is stale."""
        times, handles = self.times, self.handles
        self.size = size = self.size - 1
        first_handle, time, handle = handles[0], times[size], handles[size]
        index: i64 = 0
        child_index: i64 = 1
        while child_index < size:  # The last entry sinks from the root. It is also the sibling of an only child.
            left_time, right_time = times[child_index], times[child_index + 1]
            child_time = left_time if left_time < right_time else right_time
            if time < child_time:
                break
            is_right = right_time < left_time  # No branch, which would be mispredicted half the time.
            if left_time == right_time:
                is_right = self._has_lower_key(handles[child_index + 1], handles[child_index])
            child_index += i64(is_right)
            if time <= child_time and not self._has_lower_key(handles[child_index], handle):
                break
            times[index] = child_time
            handles[index] = handles[child_index]
            index, child_index = child_index, 2 * child_index + 1
        times[index] = time
        handles[index] = handle
        handles[size] = first_handle
        self.first_time = times[0] if size else math.inf
        event = self.events[first_handle]
        self.events[first_handle] = _NO_EVENT
        if event.key != self.keys[first_handle]:
            return None
        event.key = UNSCHEDULED
        return event

    def discard_stale_entries(self) -> None:
        """Pop entries until the first is live or none is left."""
        while self.size and self.events[self.handles[0]].key != self.keys[self.handles[0]]:
            self.pop_event()

    def clear_entries(self) -> None:
        for index in range(self.size):
            self.events[self.handles[index]] = _NO_EVENT
        self.size, self.first_time = 0, math.inf

    def list_entries(self) -> list[tuple[float, Event]]:
        """Return the time and event of each live entry, in no particular order."""
        entries = []
        for index in range(self.size):
            event = self.events[self.handles[index]]
            if event.key == self.keys[self.handles[index]]:
                entries.append((self.times[index], event))
        return entries
