"""Chooses and constructs the links of a scenario."""

from collections.abc import Callable
from functools import partial

from fogsim.engine.engine import Engine
from fogsim.processes.mobility.geography import Geography
from fogsim.processes.mobility.radio import Radio, compute_instant_rate
from fogsim.resources.fading import FadingChannel, compute_fading_gain
from fogsim.resources.fair_share import FairShare
from fogsim.resources.link import FifoLink, Link, UnlimitedLink
from fogsim.resources.queued_link import QueuedLink
from fogsim.resources.shared_link import SharedLink, Station
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections import links as settings
from fogsim.scenario.sections.nodes import DeviceGroup
from fogsim.topology.layout import Layout

# Takes a device's index, and returns its uplink and its downlink.
AccessFactory = Callable[[int], tuple[Link, Link]]


class LinkBuilder:
    def __init__(self, engine: Engine, scenario: Scenario, layout: Layout, geography: Geography) -> None:
        self.engine, self.event_queue = engine, engine.event_queue
        self.scenario, self.layout, self.geography = scenario, layout, geography
        self.wifi_channels: list[FairShare] = []  # One for each fog, shared by all groups.
        self.access_points: list[Station] = []
        # A cancellation on a FifoLink takes time linear in its queue.
        has_cancellations = scenario.has_deadline_drops or scenario.has_subtasks or scenario.has_batteries
        self.fifo_link_class = QueuedLink if scenario.time_slot or has_cancellations else FifoLink

    def make_link(self, link: settings.Link, bandwidth: float, latency: float, radio: Radio | None = None) -> Link:
        arguments = self.event_queue, self.engine, bandwidth, latency, link.price or 0.0, radio
        if link.sharing == "fair":
            resource: Link = SharedLink(*arguments, [FairShare(self.event_queue)], [], False)
        else:
            resource = UnlimitedLink(*arguments) if link.sharing == "unlimited" else self.fifo_link_class(*arguments)
        resource.bit_energy = link.energy_per_bit or 0.0
        return resource

    def get_access_factory(self, group: DeviceGroup) -> AccessFactory:
        access = self.scenario.get_access_link(group)
        if access.model == "wifi":
            return self._get_wifi_factory(group, access)
        if access.model == "shannon":
            return self._get_shannon_factory(group, access)
        make_link = partial(self.make_link, access, access.bandwidth, access.latency)
        return lambda index: (make_link(), make_link())

    def _get_wifi_factory(self, group: DeviceGroup, access: settings.Access) -> AccessFactory:
        get_goodput, is_fifo = access.compute_channel_goodput, access.sharing == "fifo"
        if not self.wifi_channels:
            for _ in range(self.scenario.fog_count):
                self.wifi_channels.append(
                    FairShare(self.event_queue, lambda count: get_goodput(count) / get_goodput(1))
                )
                self.access_points.append(Station())
        if access.goodput:
            if access.standard or access.bandwidth != settings.Access().bandwidth:
                self.layout.notices.append(f"devices.{group.name}: goodput replaces bandwidth and standard")
            self.layout.links.loc[self._select_rows(group), "bandwidth"] = access.goodput[0]
        arguments = self.event_queue, self.engine, get_goodput(1), access.latency, access.price or 0.0, None
        return lambda index: (
            SharedLink(*arguments, self.wifi_channels, [Station()] if is_fifo else [], True),
            SharedLink(*arguments, self.wifi_channels, self.access_points if is_fifo else [], True),
        )

    def _get_shannon_factory(self, group: DeviceGroup, access: settings.Access) -> AccessFactory:
        geography, links, rows = self.geography, self.layout.links, self._select_rows(group)
        if access.bandwidth != settings.Access().bandwidth:
            self.layout.notices.append(f"devices.{group.name}: shannon links ignore bandwidth; set their spectrum")
        members = self.layout.members[group.name]
        get_track = geography.get_track
        radios = {index: Radio(access, get_track(index), geography.fog_positions, get_track) for index in members}
        ends = links.loc[rows, ["source", "target"]].to_numpy().tolist()
        links.loc[rows, "bandwidth"] = [radios[device].get_mean_rate(fog) for device, fog in ends]
        names, fog_count, seed = self.layout.nodes["name"].tolist(), self.scenario.fog_count, self.scenario.seed

        def compute_gain(device: int, peer: int, block_index: int) -> float:
            # The path between two devices has one gain, whichever of them sends.
            first, second = (peer, device) if fog_count <= peer < device else (device, peer)
            return compute_fading_gain(seed, names[first], names[second], block_index)

        def make_link(device: int) -> Link:
            radio = radios[device]
            if not access.fading:
                return self.make_link(access, access.bandwidth, access.latency, radio)
            channel = FadingChannel(
                self.event_queue,
                access.coherence_time,
                partial(compute_gain, device),
                partial(compute_instant_rate, access.spectrum),
            )
            arguments = self.event_queue, self.engine, access.bandwidth, access.latency, access.price or 0.0, radio
            return SharedLink(*arguments, [channel], [Station()] if access.sharing == "fifo" else [], False)

        return lambda index: (make_link(index), make_link(index))

    def _select_rows(self, group: DeviceGroup) -> list[bool]:
        """Return which rows of the link table are access links of `group`."""
        return self.layout.links["source"].isin(self.layout.members[group.name]).tolist()
