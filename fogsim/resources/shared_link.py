"""Links whose transfers share a channel: processor sharing, and the stations of a Wi-Fi network."""

from __future__ import annotations

from typing import cast, final

from mypy_extensions import i32

from fogsim.kernel.event_queue import EventQueue
from fogsim.kernel.heap import CallbackEvent
from fogsim.resources.activity import Activity, ActivityListener
from fogsim.resources.fair_share import FairShare, Flow
from fogsim.resources.link import Link, RateModel, Transfer


@final
class LinkFlow(Flow):
    """A transfer's airtime on `channel`. It is in the channel while its `key` is set."""

    def __init__(self, transfer: Transfer, link: SharedLink) -> None:
        nominal_rate = link.get_transfer_rate(transfer)
        super().__init__(transfer.size / nominal_rate)
        self.transfer, self.nominal_rate = transfer, nominal_rate
        self.channel: FairShare = link.get_channel(transfer.peer)
        self.station: Station | None = link.get_station(transfer.peer)
        self.mean_power = 0.0 if link.rate_model is None else link.rate_model.get_mean_power(transfer.peer)
        self.mean_power *= transfer.power_scale
        self.is_cancelled = False

    def start_transmission(self) -> None:
        event_queue = self.channel.event_queue
        if (boundary := event_queue.round_up_time(event_queue.now)) > event_queue.now:
            event_queue.schedule_short_event(boundary, CallbackEvent(LinkFlow.start_transmission, self))
        elif not self.is_cancelled:
            self.transfer.sent = event_queue.now
            self.channel.add_flow(self)

    def get_send_time(self, virtual_time: float) -> float:
        """Return the transfer's `sent`. Without a station, it precedes the current time by the airtime used."""
        if self.station is not None:
            return self.transfer.sent
        return max(self.transfer.sent, self.channel.event_queue.now - (virtual_time - self.virtual_start_time))

    def process_event(self) -> None:
        transfer = self.transfer
        transfer.flow = None
        transfer.link.schedule_arrival(
            transfer, self.get_send_time(self.virtual_finish_time), self.channel.event_queue.now
        )
        if self.station is not None:
            self.station.active_flow = None
            self.station.start_next_flow()


@final
class Station:
    """A radio that sends its flows one after another."""

    def __init__(self) -> None:
        self.active_flow: LinkFlow | None = None
        # Two stacks make a FIFO queue, which an idle station holds in far less memory than a deque.
        self.incoming: list[LinkFlow] = []
        self.outgoing: list[LinkFlow] = []
        self.waiting_airtime: dict[FairShare, float] = {}

    def add_flow(self, flow: LinkFlow) -> None:
        if self.active_flow is None:
            self.active_flow = flow
            flow.start_transmission()
        else:
            self.incoming.append(flow)
            self.waiting_airtime[flow.channel] = self.waiting_airtime.get(flow.channel, 0.0) + flow.work

    def cancel_flow(self, flow: LinkFlow) -> None:
        if flow is self.active_flow:
            self.active_flow = None
        else:
            self.waiting_airtime[flow.channel] -= flow.work

    def start_next_flow(self) -> None:
        while self.active_flow is None and (self.outgoing or self.incoming):
            if not self.outgoing:
                self.incoming.reverse()
                self.incoming, self.outgoing = self.outgoing, self.incoming
            flow = self.outgoing.pop()
            if not flow.is_cancelled:
                self.waiting_airtime[flow.channel] -= flow.work
                self.add_flow(flow)
        if self.active_flow is None and self.waiting_airtime:
            self.waiting_airtime.clear()

    def get_flow_rate(self, channel: FairShare) -> float:
        """Return this station's airtime per second on `channel`, beside the other stations that send there."""
        flow = self.active_flow  # In slotted time, it may still wait for a boundary.
        is_sending = flow is not None and flow.key != 0 and flow.channel is channel
        return channel.get_flow_rate(channel.flow_count + (0 if is_sending else 1))

    def get_backlog(self) -> float:
        flow = self.active_flow
        if flow is None:
            return 0.0
        backlog = (flow.channel.get_remaining_work(flow) if flow.key else flow.work) / self.get_flow_rate(flow.channel)
        for channel, airtime in self.waiting_airtime.items():
            backlog += max(0.0, airtime) / self.get_flow_rate(channel)
        return backlog


@final
class SharedLink(Link):
    """Its transfers all proceed at once. In the hop table, the time that sharing adds counts as queueing.

    With `stations`, each station sends its transfers one after another instead. `channels` and `stations` have one
    item for each fog, or one for all.
    """

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, bandwidth: float, latency: float, price: float,
        rate_model: RateModel | None, channels: list[FairShare], stations: list[Station], waits_until_cleared: bool,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, bandwidth, latency, price, rate_model)
        self.channels, self.stations, self.waits_until_cleared = channels, stations, waits_until_cleared
        self.interrupted_stations: list[Station] = []

    def get_channel(self, peer: i32) -> FairShare:
        return self.channels[peer % len(self.channels)]

    def get_station(self, peer: i32) -> Station | None:
        return self.stations[peer % len(self.stations)] if self.stations else None

    def submit_activity(self, transfer: Transfer) -> None:
        self.append_activity(transfer)
        flow = transfer.flow = LinkFlow(transfer, self)
        if flow.station is None:
            flow.start_transmission()
        else:
            flow.station.add_flow(flow)

    def cancel_activity(self, activity: Activity) -> None:
        transfer = cast(Transfer, activity)
        if transfer.flow is not None:
            flow, transfer.flow = cast(LinkFlow, transfer.flow), None
            flow.is_cancelled = True
            if flow.key:
                transfer.sent = flow.get_send_time(flow.channel.get_virtual_time())
                flow.channel.remove_flow(flow)
            if flow.station is not None:
                flow.station.cancel_flow(flow)
                self.interrupted_stations.append(flow.station)
        super().cancel_activity(activity)

    def reschedule_activities(self) -> None:
        while self.interrupted_stations:
            self.interrupted_stations.pop().start_next_flow()

    def get_rate(self, peer: i32) -> float:
        station = self.get_station(peer)
        return self.get_nominal_rate(peer) * (1.0 if station is None else station.get_flow_rate(self.get_channel(peer)))

    def get_backlog(self, peer: i32) -> float:
        channel, station = self.get_channel(peer), self.get_station(peer)
        if station is not None:
            return station.get_backlog()
        if not (flow_count := channel.flow_count):
            return 0.0
        return channel.get_total_remaining_work() / (float(flow_count) * channel.get_flow_rate(flow_count))

    def get_next_event_time(self, transfer: Transfer) -> float:
        if transfer.flow is None or not transfer.flow.key:
            return transfer.received
        return cast(LinkFlow, transfer.flow).channel.completion_time + self.latency

    def get_concurrency(self) -> float:
        if not self.waits_until_cleared:
            return super().get_concurrency()
        # Transfers with different fogs use different Wi-Fi channels at once.
        return float(min(self.size, len(self.stations)) if self.stations else self.size)

    def get_used_airtime(self, transfer: Transfer) -> float:
        if transfer.flow is None or not transfer.flow.key:
            return super().get_used_airtime(transfer)
        flow = cast(LinkFlow, transfer.flow)
        return self.event_queue.now - flow.get_send_time(flow.channel.get_virtual_time())

    def predict_completion(self, size: float, time: float, peer: i32) -> float:
        event_queue = self.event_queue
        return event_queue.round_up_time(self._predict_arrival(size, event_queue.round_up_time(time), peer))

    def _predict_arrival(self, size: float, time: float, peer: i32) -> float:
        channel, station = self.get_channel(peer), self.get_station(peer)
        if station is not None and station.active_flow is not None:
            free_time = self.event_queue.round_up_time(self.event_queue.now + station.get_backlog())
            return max(time, free_time) + size / self.get_rate(peer) + self.latency
        airtime, flow_count = size / self.get_nominal_rate(peer), channel.flow_count + 1
        other_airtime = min(channel.get_total_remaining_work(), float(channel.flow_count) * airtime)
        return time + (airtime + other_airtime) / (channel.get_flow_rate(flow_count) * float(flow_count)) + self.latency
