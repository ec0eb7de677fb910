"""One direction of a link, and the transfers on it."""

from __future__ import annotations

from typing import Final, cast, final

from mypy_extensions import i32, mypyc_attr

from fogsim.kernel.event_queue import NAN, EventQueue
from fogsim.kernel.heap import Event
from fogsim.resources.activity import Activity, ActivityListener, Resource, TaskDemand


class RateModel:
    """A rate that depends on the peer: the fog at the other end of an access link."""

    def get_mean_rate(self, peer: i32) -> float:
        raise NotImplementedError

    def get_scaled_rate(self, peer: i32, power_scale: float) -> float:
        """Return the mean rate at `power_scale` times the usual transmit power."""
        raise NotImplementedError

    def get_mean_power(self, peer: i32) -> float:
        """Return the mean received power, in units of the noise power."""
        raise NotImplementedError


@final
@mypyc_attr(free_list_len=1)
class Transfer(Activity):
    """A message of `size` bits on one link. It is `sent` at its first bit, and `cleared` at its last."""

    def __init__(self, task: TaskDemand, link: Link, size: float, peer: i32, queued: float) -> None:
        super().__init__(task)
        self.link: Final = link
        self.size, self.peer, self.queued = size, peer, queued
        self.sent = self.cleared = self.received = NAN
        self.airtime = 0.0  # Its duration alone on the link, at the rate when it was submitted.
        self.power_scale = 1.0  # The transmit power / the device's usual one.
        self.flow: Event | None = None  # On a shared link, until the last bit.

    def process_event(self) -> None:
        self.link.remove_activity(self)
        self.link.listener.complete_transfer(self)


class Link(Resource):
    """Its list holds the transfers that have not arrived, in their order of submission."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, bandwidth: float, latency: float, price: float,
        rate_model: RateModel | None,
    ) -> None:  # fmt: skip
        """`price` is per bit. `rate_model` replaces `bandwidth`."""
        super().__init__(event_queue, listener)
        self.bandwidth, self.latency, self.price, self.rate_model = bandwidth, latency, price, rate_model
        self.bit_energy = 0.0
        self.is_up = True
        self.last_peer: i32 = -1
        self.waits_until_cleared = False  # Whether contention delays a message after its first bit.

    def submit_activity(self, transfer: Transfer) -> None:
        raise NotImplementedError

    def predict_completion(self, size: float, time: float, peer: i32) -> float:
        """Return the arrival time of `size` bits submitted at `time`, if no other transfer is submitted before."""
        raise NotImplementedError

    def get_backlog(self, peer: i32) -> float:
        """Return the seconds until the link has sent all that it holds."""
        raise NotImplementedError

    def get_rate(self, peer: i32) -> float:
        """Return the bits per second of the next transfer."""
        return self.get_nominal_rate(peer)

    @final
    def get_nominal_rate(self, peer: i32) -> float:
        """Return the mean rate of a transfer that is alone on the link."""
        return self.bandwidth if self.rate_model is None else self.rate_model.get_mean_rate(peer)

    @final
    def get_transfer_rate(self, transfer: Transfer) -> float:
        """Return the mean rate of `transfer`, at its transmit power, if it is alone on the link."""
        if self.rate_model is None:
            return self.bandwidth
        return self.rate_model.get_scaled_rate(transfer.peer, transfer.power_scale)

    def get_used_airtime(self, transfer: Transfer) -> float:
        """Return the seconds for which `transfer` has used the radios so far."""
        now = self.event_queue.now
        return min(now, transfer.cleared) - transfer.sent if transfer.sent < now else 0.0

    def get_next_event_time(self, transfer: Transfer) -> float:
        """Return the earliest time at which `transfer` can arrive, or NaN while it waits."""
        return transfer.received

    def get_concurrency(self) -> float:
        """Return the highest airtime per second that its present transfers can use."""
        return 1.0 if self.size else 0.0

    @final
    def schedule_arrival(self, transfer: Transfer, sent: float, cleared: float) -> None:
        transfer.sent, transfer.cleared = sent, cleared
        transfer.received = self.event_queue.round_up_time(cleared + self.latency)
        self.event_queue.schedule_short_event(transfer.received, transfer)

    def cancel_activity(self, activity: Activity) -> None:
        transfer, now = cast(Transfer, activity), self.event_queue.now
        self.event_queue.cancel_event(transfer)
        self.remove_activity(transfer)
        transfer.received = NAN
        if not transfer.sent <= now or transfer.sent >= transfer.task.drop_time:
            transfer.sent = transfer.cleared = NAN
        elif not transfer.cleared <= now:
            transfer.cleared = now


@final
class FifoLink(Link):
    """A transfer holds it for its airtime, and arrives `latency` later. Each is scheduled when it is submitted."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, bandwidth: float, latency: float, price: float,
        rate_model: RateModel | None,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, bandwidth, latency, price, rate_model)
        self.free_time = 0.0

    def submit_activity(self, transfer: Transfer) -> None:
        transfer.airtime = transfer.size / self.get_transfer_rate(transfer)
        self.append_activity(transfer)
        self._reserve_transmission(transfer)

    def _reserve_transmission(self, transfer: Transfer) -> None:
        now = self.event_queue.now
        sent = self.free_time if self.free_time > now else now
        self.free_time = sent + transfer.airtime
        self.schedule_arrival(transfer, sent, self.free_time)

    def reschedule_activities(self) -> None:
        now = self.free_time = self.event_queue.now
        for activity in self.list_activities():
            transfer = cast(Transfer, activity)
            if transfer.sent > self.free_time:
                self._reserve_transmission(transfer)
            else:
                self.free_time = max(now, transfer.cleared)

    def predict_completion(self, size: float, time: float, peer: i32) -> float:
        return (self.free_time if self.free_time > time else time) + size / self.get_nominal_rate(peer) + self.latency

    def get_backlog(self, peer: i32) -> float:
        return max(0.0, self.free_time - self.event_queue.now)


@final
class UnlimitedLink(Link):
    """Every transfer gets the whole bandwidth."""

    def submit_activity(self, transfer: Transfer) -> None:
        self.append_activity(transfer)
        sent = self.event_queue.round_up_time(self.event_queue.now)
        self.schedule_arrival(transfer, sent, sent + transfer.size / self.get_transfer_rate(transfer))

    def predict_completion(self, size: float, time: float, peer: i32) -> float:
        sent = self.event_queue.round_up_time(time)
        return self.event_queue.round_up_time(sent + size / self.get_nominal_rate(peer) + self.latency)

    def get_backlog(self, peer: i32) -> float:
        return 0.0

    def get_concurrency(self) -> float:
        return float(self.size)
