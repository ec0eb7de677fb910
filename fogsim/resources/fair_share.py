"""Processor sharing by virtual time, for any resource that divides itself equally."""

from __future__ import annotations

from collections.abc import Callable

from mypy_extensions import i64

from fogsim.kernel.event_queue import NAN, ROUNDING_FACTOR, EventQueue
from fogsim.kernel.heap import UNSCHEDULED, CallbackEvent, Event, EventHeap


class Flow(Event):
    """`work` seconds of the whole resource. `process_event` is called when they have been served."""

    def __init__(self, work: float) -> None:
        self.key = UNSCHEDULED
        self.work = work
        self.speed = 1.0  # The current rate / the nominal rate. Only fading changes it.
        self.virtual_start_time = self.virtual_finish_time = NAN
        self.holds_share = False  # In slotted time, from the end of its work to the next boundary.


class FairShare(Event):
    """Its flows get equal shares of `get_efficiency(flow_count)` seconds of work per second.

    The virtual time is the work served to a flow that was present for the whole busy period. Its event is the next
    completion.
    """

    def __init__(self, event_queue: EventQueue, get_efficiency: Callable[[int], float] | None = None) -> None:
        self.key = UNSCHEDULED
        self.event_queue, self.get_efficiency = event_queue, get_efficiency
        self.flow_rates = [0.0]  # By flow count.
        self.flow_count: i64 = 0
        self.flows = EventHeap()  # By virtual finish time.
        self.virtual_time = self.last_update_time = self.completion_time = 0.0
        # Sums over the flows of `speed`, and of `speed` x `virtual_finish_time`.
        self.speed_sum = self.finish_time_sum = 0.0

    def get_flow_rate(self, flow_count: i64) -> float:
        """Return the work per second that each of `flow_count` flows gets."""
        if self.get_efficiency is None:
            return 1 / float(flow_count)
        while (cached_count := len(self.flow_rates)) <= flow_count:
            self.flow_rates.append(self.get_efficiency(cached_count) / cached_count)
        return self.flow_rates[flow_count]

    def get_virtual_time(self) -> float:
        if not self.flow_count:
            return 0.0
        return self.virtual_time + (self.event_queue.now - self.last_update_time) * self.get_flow_rate(self.flow_count)

    def get_remaining_work(self, flow: Flow) -> float:
        return max(0.0, flow.virtual_finish_time - self.get_virtual_time()) * flow.speed

    def get_total_remaining_work(self) -> float:
        return max(0.0, self.finish_time_sum - self.speed_sum * self.get_virtual_time())

    def add_flow(self, flow: Flow) -> None:
        flow.virtual_start_time = self.virtual_time = self.get_virtual_time()
        self.insert_flow(flow, flow.work)
        self.schedule_next_completion()

    def remove_flow(self, flow: Flow) -> None:
        """Release the share of `flow`, if it has one."""
        if flow.key or flow.holds_share:
            self.virtual_time = self.get_virtual_time()
            if flow.holds_share:
                flow.holds_share = False
                self.change_flow_count(flow, -1)
            else:
                self.detach_flow(flow)
            self.schedule_next_completion()

    def change_flow_count(self, flow: Flow, change: i64) -> None:
        self.flow_count += change

    def insert_flow(self, flow: Flow, remaining_work: float) -> None:
        flow.virtual_finish_time = self.virtual_time + remaining_work / flow.speed
        self.change_flow_count(flow, 1)
        self.speed_sum += flow.speed
        self.finish_time_sum += flow.speed * flow.virtual_finish_time
        self.flows.push_event(flow.virtual_finish_time, self.event_queue.allocate_key(self.event_queue.now), flow)

    def detach_flow(self, flow: Flow) -> None:
        self.change_flow_count(flow, -1)
        self.speed_sum -= flow.speed
        self.finish_time_sum -= flow.speed * flow.virtual_finish_time
        flow.key = UNSCHEDULED

    def schedule_next_completion(self) -> None:
        self.last_update_time = now = self.event_queue.now
        self.event_queue.cancel_event(self)
        if self.flows.size > 2 * self.flow_count + 8:
            entries, self.flows = self.flows.list_entries(), EventHeap()
            for time, flow in entries:
                self.flows.push_event(time, flow.key, flow)
        self.flows.discard_stale_entries()
        if self.flows.size:
            time = now + max(0.0, self.flows.times[0] - self.virtual_time) / self.get_flow_rate(self.flow_count)
            # Rounding must not move a completion past its slot's boundary.
            self.completion_time = min(time, self.event_queue.round_up_time(time))
            self.schedule_completion(self.completion_time)
        else:
            self.speed_sum = self.finish_time_sum = 0.0

    def schedule_completion(self, time: float) -> None:
        self.event_queue.schedule_short_event(time, self)

    def process_event(self) -> None:
        flow = self.flows.pop_event()
        assert isinstance(flow, Flow)
        self.virtual_time = flow.virtual_finish_time
        self.detach_flow(flow)
        boundary = self.event_queue.round_up_time(self.event_queue.now)
        if boundary > self.event_queue.now:
            flow.holds_share = True
            self.change_flow_count(flow, 1)
            self.event_queue.schedule_short_event(boundary, CallbackEvent(self.remove_flow, flow))
        self.schedule_next_completion()
        flow.process_event()

    def complete_due_flows(self) -> None:
        """Complete the flows that finish at the current time but for rounding."""
        while self.key and self.completion_time <= self.event_queue.now * ROUNDING_FACTOR:
            self.process_event()
