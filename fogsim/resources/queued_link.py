"""A FIFO link for slotted time and for deadline drops."""

from __future__ import annotations

from typing import cast, final

from mypy_extensions import i32

from fogsim.kernel.event_queue import EventQueue
from fogsim.kernel.heap import UNSCHEDULED, Event
from fogsim.resources.activity import Activity, ActivityListener
from fogsim.resources.link import Link, RateModel, Transfer


@final
class _LinkRelease(Event):
    def __init__(self, link: Link) -> None:
        self.key = UNSCHEDULED
        self.link = link

    def process_event(self) -> None:
        self.link.reschedule_activities()


@final
class QueuedLink(Link):
    """Unlike `FifoLink`, it schedules a transfer only at its start, so that a cancellation takes constant time."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, bandwidth: float, latency: float, price: float,
        rate_model: RateModel | None,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, bandwidth, latency, price, rate_model)
        self.free_time = self.waiting_airtime = 0.0
        self.first_waiting: Activity | None = None  # It and all later transfers of the list wait.
        self.release: _LinkRelease | None = None  # The event at `free_time`, while a transfer waits.

    def submit_activity(self, transfer: Transfer) -> None:
        transfer.airtime = transfer.size / self.get_transfer_rate(transfer)
        self.append_activity(transfer)
        self.waiting_airtime += self._get_held_time(transfer.airtime)
        if self.first_waiting is None:
            self.first_waiting = transfer
            self.reschedule_activities()

    def _get_held_time(self, airtime: float) -> float:
        time_slots = self.event_queue.time_slots
        return airtime if time_slots is None else time_slots.round_up(airtime)

    def _remove_waiting(self, transfer: Transfer) -> None:
        self.waiting_airtime -= self._get_held_time(transfer.airtime)
        if transfer is self.first_waiting:
            self.first_waiting = transfer.next
        if self.first_waiting is None:
            self.waiting_airtime = 0.0

    def reschedule_activities(self) -> None:
        event_queue = self.event_queue
        while self.first_waiting is not None and self.free_time <= event_queue.now:
            transfer = cast(Transfer, self.first_waiting)
            self._remove_waiting(transfer)
            sent = event_queue.round_up_time(event_queue.now)
            self.free_time = event_queue.round_up_time(sent + transfer.airtime)
            self.schedule_arrival(transfer, sent, min(self.free_time, sent + transfer.airtime))
        if self.first_waiting is not None and (self.release is None or not self.release.key):
            self.release = _LinkRelease(self)
            event_queue.schedule_short_event(self.free_time, self.release)

    def cancel_activity(self, activity: Activity) -> None:
        transfer, now = cast(Transfer, activity), self.event_queue.now
        if not transfer.sent >= 0:
            self._remove_waiting(transfer)
        elif transfer.cleared > now:
            self.free_time = now
            if self.release is not None:
                self.event_queue.cancel_event(self.release)
        super().cancel_activity(activity)

    def predict_completion(self, size: float, time: float, peer: i32) -> float:
        event_queue = self.event_queue
        sent = event_queue.round_up_time(max(time, event_queue.now + self.get_backlog(peer)))
        return event_queue.round_up_time(sent + size / self.get_nominal_rate(peer) + self.latency)

    def get_backlog(self, peer: i32) -> float:
        return max(0.0, self.free_time - self.event_queue.now) + max(0.0, self.waiting_airtime)
