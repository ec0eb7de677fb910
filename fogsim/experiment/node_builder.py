"""Constructs the nodes of a layout, with their CPUs and links, and the router between them."""

import math
from collections.abc import Callable
from typing import Any

import networkx as nx

from fogsim.engine.energy import Meter
from fogsim.engine.engine import Engine
from fogsim.engine.router import Router
from fogsim.engine.state import CLOUD, DEVICE, FOG, ROUTER, NodeState
from fogsim.engine.views import Node, get_task_view
from fogsim.errors import make_policy_error
from fogsim.experiment.link_builder import LinkBuilder
from fogsim.processes.mobility.geography import Geography
from fogsim.resources.activity import TaskDemand
from fogsim.resources.cpu import Cpu, UnlimitedCpu
from fogsim.resources.link import FifoLink, Link
from fogsim.resources.per_device_cpu import PerDeviceCpu
from fogsim.resources.preemptive_cpu import PreemptiveCpu
from fogsim.resources.queued_cpu import CpuSettings, QueuedCpu
from fogsim.resources.queues import SORT_KEYS, SortKey
from fogsim.resources.shared_cpu import SharedCpu
from fogsim.resources.space_shared_cpu import SpaceSharedCpu
from fogsim.scenario.code import import_object
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.nodes import Scheduling
from fogsim.topology.layout import Layout
from fogsim.topology.neighbours import find_fog_neighbours

_CPU_CLASSES: dict[str, type[QueuedCpu]] = {"none": SpaceSharedCpu, "fair": SharedCpu, "per-device": PerDeviceCpu}
_METER_COLUMNS = ["idle_power", "cycle_energy", "kappa", "cycle_price", "transmit_power", "receive_power"]


class NodeBuilder:
    def __init__(
        self, engine: Engine, scenario: Scenario, layout: Layout, geography: Geography, runtime_groups: list[str]
    ) -> None:
        self.engine, self.scenario, self.layout, self.geography = engine, scenario, layout, geography
        self.link_builder = LinkBuilder(engine, scenario, layout, geography)
        self.names, self.core_counts, self.core_speeds, self.memories = (
            layout.nodes[key].tolist() for key in ("name", "cpus", "cpu_speed", "memory")
        )
        # Nothing ever uses these, so all nodes that lack a CPU or an access link share them.
        no_settings = CpuSettings(1.0, None, math.inf, math.inf, -1)
        self.no_cpu = SpaceSharedCpu(engine.event_queue, engine, 0.0, 0.0, 0.0, no_settings)
        self.no_link = self._make_plain_link()
        self.nodes: list[NodeState] = []
        self.find_position = geography.find_position
        self.group_indices = {name: index for index, name in enumerate(runtime_groups)}  # In a task's `runtimes`.

    def build_network(self) -> None:
        scenario, layout, engine = self.scenario, self.layout, self.engine
        for fogs in scenario.fogs:
            make_cpu = self._get_cpu_factory(fogs, fogs.name)
            for index in layout.members[fogs.name]:
                self._add_node(FOG, fogs.name, make_cpu(index))
        while len(self.nodes) < len(layout.backbone):
            self._add_node(ROUTER, "router", self.no_cpu)
        for child, parent in layout.parents.items():
            self.nodes[child].parent = self.nodes[parent]
        cloud = self._add_cloud()
        for devices in scenario.devices:
            make_cpu, make_links = (
                self._get_cpu_factory(devices, devices.name),
                self.link_builder.get_access_factory(devices),
            )
            runs_when_idle = devices.run_locally == "when-idle"
            for index in layout.members[devices.name]:
                device = self._add_node(DEVICE, devices.name, make_cpu(index), make_links(index))
                device.runs_when_idle = runs_when_idle and self.core_counts[index] > 0
        for cell in scenario.hosted_cells:
            make_cpu = self._get_cpu_factory(Scheduling(), cell.name)
            for index in layout.members[cell.name]:
                self._add_node(DEVICE, cell.name, make_cpu(index), (self._make_plain_link(), self._make_plain_link()))
        engine.router.set_nodes(self.nodes, cloud, scenario.max_forwards)
        self._connect_wired_links(engine.router)
        self._connect_devices()
        if "price" in layout.nodes:
            self._attach_meters()

    def _add_node(self, tier: int, group: str, cpu: Cpu, links: tuple[Link, Link] | None = None) -> NodeState:
        index, (uplink, downlink) = len(self.nodes), links or (self.no_link, self.no_link)
        node = NodeState(index, self.names[index], tier, group, cpu, uplink, downlink)
        node.view, node.find_position = Node(node), self.find_position
        self.nodes.append(node)
        return node

    def _add_cloud(self) -> NodeState:
        """Return the cloud or, if the scenario has none, the placeholder that `Router.set_nodes` takes."""
        settings, index = self.scenario.cloud, len(self.nodes)
        if settings is None:
            # The environments' rewards read a task's reference runtime from this CPU.
            cpu = UnlimitedCpu(self.engine.event_queue, self.engine, max(self.core_speeds[:index]), 0.0)
            cloud = NodeState(index, "cloud", CLOUD, "cloud", cpu, self.no_link, self.no_link)
            cloud.is_up = False
        elif settings.cpus is None:
            cpu = UnlimitedCpu(self.engine.event_queue, self.engine, self.core_speeds[index], settings.startup)
            cpu.group_index = self.group_indices.get("cloud", -1)
            cloud = self._add_node(CLOUD, "cloud", cpu)
        else:
            cloud = self._add_node(CLOUD, "cloud", self._get_cpu_factory(settings, "cloud")(index))
            cloud.startup_time = settings.startup
        return cloud

    def _make_plain_link(self) -> Link:
        return FifoLink(self.engine.event_queue, self.engine, 1.0, 0.0, 0.0, None)

    def _get_cpu_factory(self, group: Scheduling, group_name: str) -> Callable[[int], Cpu]:
        engine, queue, fog_count = self.engine, group.queue, self.scenario.fog_count
        settings = CpuSettings(
            group.min_share,
            _get_sort_key(queue.discipline, engine),
            math.inf if queue.limit is None else float(queue.limit),
            float(group.max_running or math.inf),
            self.group_indices.get(group_name, -1),
        )
        cpu_class = PreemptiveCpu if queue.preemptive else _CPU_CLASSES[group.sharing]

        def make_cpu(index: int) -> Cpu:
            if not self.core_counts[index]:
                return self.no_cpu
            hardware = self.core_speeds[index], self.core_counts[index], self.memories[index]
            cpu = cpu_class(engine.event_queue, engine, *hardware, settings)
            if index < fog_count:
                cpu.load_monitor, cpu.fog_index = engine.recorder.load_monitor, index
            return cpu

        return make_cpu

    def _attach_meters(self) -> None:
        table = self.layout.nodes
        rates = table.assign(cycle_price=table["price"] / table["cpu_speed"]).reindex(columns=_METER_COLUMNS)
        for node, row in zip(self.nodes, rates.fillna(0.0).to_numpy().tolist(), strict=True):
            node.meter = Meter(*row)

    def _connect_wired_links(self, router: Router) -> None:
        nodes, links = self.nodes, self.layout.links
        wired = links[links["kind"] != "access"]
        columns = ["source", "target", "bandwidth", "latency"]
        for a, b, bandwidth, latency in wired.sort_values(["distance", "latency", *columns[:2]])[columns].itertuples(
            False
        ):
            is_cloud_link = self.layout.cloud in (a, b)
            settings = self.scenario.links.cloud if is_cloud_link else self.scenario.links.backbone
            for source, target in ((nodes[a], nodes[b]), (nodes[b], nodes[a])):
                source.links[target] = self.link_builder.make_link(settings, bandwidth, latency)
                if not is_cloud_link:
                    source.neighbors.append(target)
        for index, neighbors in self.layout.backbone.adjacency():
            for other in neighbors:
                router.update_routes(nodes[index], nodes[other])
        for fog in router.cloud.links:
            router.update_routes(fog, router.cloud)
            router.update_routes(router.cloud, fog)
        if self.layout.cloud is None and not nx.is_connected(self.layout.backbone):
            for component, indices in enumerate(nx.connected_components(self.layout.backbone)):
                router.components.update({nodes[index]: component for index in indices})
        if self.scenario.fog_count < len(self.layout.backbone):
            for index, nearest in enumerate(find_fog_neighbours(self.layout.backbone, self.scenario.fog_count)):
                nodes[index].neighbors = [nodes[fog] for fog in nearest]

    def _connect_devices(self) -> None:
        nodes, links = self.nodes, self.layout.links
        access = links[links["kind"] == "access"]
        for device, fog in zip(access["source"].tolist(), access["target"].tolist(), strict=True):
            nodes[device].neighbors.append(nodes[fog])
        # Devices with the same fogs share one list, which then stays in the processor's cache.
        shared_lists: dict[tuple[NodeState, ...], list[NodeState]] = {}
        for node in nodes[self.layout.first_device :]:
            node.neighbors = shared_lists.setdefault(tuple(node.neighbors), node.neighbors)
        self.geography.attach_coverage(nodes)


def _get_sort_key(discipline: str | Callable[[Any], Any], engine: Engine) -> SortKey | None:
    if isinstance(discipline, str) and ":" not in discipline:
        return SORT_KEYS.get(discipline)
    function = import_object(discipline) if isinstance(discipline, str) else discipline

    def get_key(task: TaskDemand, runtime: float) -> Any:
        view = get_task_view(task)
        try:
            key = function(view)
            if key < key or key != key:  # Raises here, and not inside the queue, for what cannot be sorted.
                raise ValueError(f"{key} cannot be sorted")
        except Exception as error:
            context = f"on task {view.id}, at {engine.event_queue.now:.9g} s"
            raise make_policy_error(f"the queue discipline failed {context}", error) from error
        return key

    return get_key
