"""The nodes and links of one run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import Problem, ScenarioError
from fogsim.importers.units import BANDWIDTH, TIME
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.links import BACKBONE_LATENCY
from fogsim.scenario.sections.nodes import Cloud, Group
from fogsim.scenario.streams import make_random_stream
from fogsim.scenario.track_clock import align_waypoints
from fogsim.topology.generators import generate_edges
from fogsim.topology.geometry import Globe, Plane, Points
from fogsim.topology.placement import Region, place_around_fogs, place_backbone
from fogsim.topology.tiers import add_uplinks, assign_parents, list_block_notices

FIBRE_SPEED = 2e8  # Metres per second.
OUT_OF_RANGE_MESSAGE = "their tasks run on the device if it has a CPU, and are dropped otherwise"

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Layout:
    """Nodes are numbered by their row: the fogs, then any routers, then any cloud, then the devices."""

    nodes: pd.DataFrame  # name, kind, group, cpus, cpu_speed, capacity, memory, and x, y or longitude, latitude
    links: pd.DataFrame  # source, target, kind, bandwidth, latency, distance; a device's are nearest first
    members: dict[str, range]  # The nodes of each group.
    backbone: nx.Graph[int]  # The fogs, the routers and their links.
    cloud: int | None
    parents: dict[int, int]  # Of the fogs that have one.
    region: Region  # Where devices are placed.
    notices: list[str]

    @property
    def first_device(self) -> int:
        """The index of the first device."""
        return len(self.backbone) + (self.cloud is not None)


def build_layout(scenario: Scenario) -> Layout:
    space = Globe() if scenario.is_geographic else Plane()
    sites, region = place_backbone(scenario, space)
    fogs, cloud = sites[: scenario.fog_count], len(sites) if scenario.cloud else None
    members, nodes, start_index = {}, [], 0
    for group in scenario.fogs:
        members[group.name] = fog_indices = range(start_index, start_index + scenario.get_group_size(group))
        nodes.append(_make_group_columns(scenario, group, "fog", fogs[fog_indices.start : fog_indices.stop]))
        start_index = fog_indices.stop
    max_fog_speed = max(columns["cpu_speed"].max(initial=0) for columns in nodes)
    nodes.append(_make_node_columns([""] * (len(sites) - len(fogs)), "router", "router", 0, 0, 0, sites[len(fogs) :]))

    parents = assign_parents(scenario)
    backbone, defaults = _build_backbone(scenario, sites, space, parents)
    edges = pd.DataFrame(
        [(a, b, *map(link.get, _EDGE_ATTRIBUTES)) for a, b, link in backbone.edges(data=True)], columns=_LINK_COLUMNS
    )
    links = [_make_link_columns("backbone", *(edges[column].to_numpy() for column in _LINK_COLUMNS))]
    if scenario.cloud:
        nodes.append(_make_cloud_columns(scenario.cloud, scenario.seed, max_fog_speed))
        roots, cloud_link = [fog for fog in range(len(fogs)) if fog not in parents], scenario.links.cloud
        links.append(_make_link_columns("cloud", roots, cloud, cloud_link.bandwidth, cloud_link.latency, math.nan))

    start_index = len(sites) + scenario.has_cloud
    device_counts: Counter[str | None] = Counter()  # By `attach`. A group continues the round robin of earlier ones.
    for devices in scenario.devices:
        size, radio_range = devices.size or 0, devices.range or math.inf
        members[devices.name] = range(start_index, start_index + size)
        attached = scenario.get_fog_indices(devices.attach)
        candidates = fogs[attached.start : attached.stop]
        assigned_fogs = (device_counts[devices.attach] + np.arange(size)) % len(attached)
        device_counts[devices.attach] += size
        is_around_fogs = devices.placement.rule == "around-fogs"
        if is_around_fogs:
            rng = make_random_stream(scenario.seed, "placement", devices.name)
            points = place_around_fogs(candidates, assigned_fogs, radio_range, space, rng)
        elif devices.recording:
            points = align_waypoints(scenario, devices)[0].interpolate_starts()
        else:
            points = region.place_nodes(devices, size, scenario.seed)
        if devices.mobility and devices.mobility.dwell:
            points = candidates[_select_start_fogs(devices, points, candidates, space, scenario.seed)]
        nearby, distance = space.find_nearest(candidates, points, devices.nearby)
        if is_around_fogs:
            _rank_assigned_fog_first(nearby, assigned_fogs)
        device, rank = np.nonzero(distance <= radio_range)
        access = scenario.get_access_link(devices)
        endpoints = start_index + device, attached.start + nearby[device, rank]
        links.append(_make_link_columns("access", *endpoints, access.bandwidth, access.latency, distance[device, rank]))
        nodes.append(_make_group_columns(scenario, devices, "device", points))
        start_index += size

    node_table, link_table = _concatenate_columns(nodes), _concatenate_columns(links)
    if scenario.is_geographic:
        node_table = node_table.rename(columns={"x": "longitude", "y": "latitude"})
    if network := scenario.topology.network:
        node_table["name"] = [*network.sites.names, *node_table["name"][len(sites) :]]
    _check_names(node_table["name"])
    file_ids = {
        node: file_id
        for group in (*scenario.fogs, *scenario.devices)
        for node, file_id in zip(members[group.name], group.file_ids, strict=False)
        if file_id
    }
    if file_ids:
        node_table["file_id"] = [file_ids.get(node) for node in node_table.index]
    if parents:
        names = node_table["name"].tolist()
        node_table["parent"] = [names[parents[node]] if node in parents else None for node in node_table.index]
    notices = _list_notices(scenario, backbone, defaults, node_table, link_table) + list_block_notices(scenario)
    return Layout(node_table, link_table, members, backbone, cloud, parents, region, notices)


_EDGE_ATTRIBUTES = ("bandwidth", "latency", "distance")
_LINK_COLUMNS = ["source", "target", *_EDGE_ATTRIBUTES]


def _concatenate_columns(blocks: list[Columns]) -> pd.DataFrame:
    return pd.DataFrame({key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]})


def _broadcast_columns(size: int, **values: Any) -> Columns:
    return {key: np.full(size, value, object if isinstance(value, str) else None) for key, value in values.items()}


def _make_node_columns(
    names: list[str], kind: str, group: str, cpus: Any, speed: Any, memory: Any, points: Points
) -> Columns:
    # Whole hertz and bits add and subtract exactly, so allocations accumulate no rounding error.
    cpus = np.asarray(cpus, float)
    speed = np.where(cpus > 0, np.maximum(np.rint(speed), 1), 0.0)
    sizes = {"cpus": cpus, "cpu_speed": speed, "capacity": cpus * speed, "memory": np.rint(np.asarray(memory, float))}
    return {
        "name": np.array(names, object),
        **_broadcast_columns(len(names), kind=kind, group=group, **sizes, x=points[:, 0], y=points[:, 1]),
    }


def _make_group_columns(scenario: Scenario, group: Group, kind: str, points: Points) -> Columns:
    size = len(points)
    speeds = (
        group.cpu_speed.sample(make_random_stream(scenario.seed, "cpu_speed", group.name), size)
        if group.cpu_speed
        else None
    )
    hardware = group.build_hardware_columns(size, scenario.get_imported_hardware(group), speeds)
    return _make_node_columns(
        group.list_node_names(size),
        kind,
        group.name,
        hardware["cpus"],
        hardware["cpu_speed"],
        hardware["memory"],
        points,
    )


def _make_cloud_columns(cloud: Cloud, seed: int, max_fog_speed: float) -> Columns:
    rng = make_random_stream(seed, "cloud_speed")
    speed = cloud.cpu_speed.sample(rng, 1) if cloud.cpu_speed else np.array([max_fog_speed])
    cpus, memory = cloud.cpus or math.inf, cloud.memory or math.inf
    return _make_node_columns(["cloud"], "cloud", "cloud", cpus, speed, memory, np.full((1, 2), math.nan))


def _make_link_columns(kind: str, source: Any, target: Any, bandwidth: Any, latency: Any, distance: Any) -> Columns:
    endpoints = {"source": np.asarray(source, np.int32), "target": np.asarray(target, np.int32)}
    numbers = {
        key: np.asarray(value, float)
        for key, value in zip(_EDGE_ATTRIBUTES, (bandwidth, latency, distance), strict=True)
    }
    return _broadcast_columns(len(source), **endpoints, kind=kind, **numbers)


def _select_start_fogs(devices: Group, points: Points, fogs: Points, space: Plane, seed: int) -> NDArray[np.intp]:
    """Return the fog at which each nomadic device starts: a uniformly drawn one, or the nearest to its placement."""
    if devices.placement.rule == "uniform":
        return make_random_stream(seed, "start_fog", devices.name).integers(len(fogs), size=len(points))
    return space.find_nearest(fogs, points, 1)[0][:, 0]


def _rank_assigned_fog_first(nearby: NDArray[np.intp], assigned_fogs: NDArray[np.intp]) -> None:
    """Swap each device's assigned fog to rank 0 of `nearby`; it can rank lower where fogs coincide."""
    rows = np.arange(len(assigned_fogs))
    nearby[rows, (nearby == assigned_fogs[:, None]).argmax(axis=1)] = nearby[:, 0]
    nearby[:, 0] = assigned_fogs


def _build_backbone(
    scenario: Scenario, points: Points, space: Plane, parents: dict[int, int]
) -> tuple[nx.Graph[int], Counter[str]]:
    """Return the backbone graph, and the number of links that use each default."""
    network, settings = scenario.topology.network, scenario.links.backbone
    if network:
        graph = network.graph.copy()
    else:
        graph = nx.empty_graph(len(points))
        pairs = generate_edges(scenario.topology, points, space, make_random_stream(scenario.seed, "topology"))
        graph.add_edges_from((a, b) for a, b in pairs if a != b)
    add_uplinks(graph, scenario, parents)
    endpoints = np.array(list(graph.edges), int).reshape(-1, 2)
    distances = space.compute_distance(points[endpoints[:, 0]], points[endpoints[:, 1]]).tolist()
    has_positions = (
        ~np.isnan(network.sites.points[endpoints, 0]).any(axis=1) if network else np.ones(len(endpoints), bool)
    )
    default_latency = BACKBONE_LATENCY if settings.latency is None else settings.latency
    bandwidth_notice = f"links without a bandwidth get {BANDWIDTH.format(settings.bandwidth)}"
    latency_notice = f"links without a latency get {TIME.format(default_latency)}"
    defaults: Counter[str] = Counter()
    for (_, _, link), distance, is_positioned in zip(
        graph.edges(data=True), distances, has_positions.tolist(), strict=True
    ):
        has_distance = "distance" in link or (scenario.is_geographic and is_positioned)
        link.setdefault("distance", distance)
        if "bandwidth" not in link:
            link["bandwidth"] = settings.bandwidth
            defaults[bandwidth_notice] += 1
        if "latency" not in link and has_distance and settings.latency is None:
            link["latency"] = link["distance"] / FIBRE_SPEED
            defaults["latencies follow distance" if link["distance"] else "zero-length links have no latency"] += 1
        elif "latency" not in link:
            link["latency"] = default_latency
            defaults[latency_notice] += 1
    return graph, defaults


def _check_names(names: pd.Series[str]) -> None:
    if not names.is_unique:
        name = Counter(names).most_common(1)[0][0]
        raise ScenarioError(Problem(f"two nodes would be named '{name}'; rename a group, or a node in its file"))


def _count_missing_hardware(hardware: Columns) -> dict[str, int]:
    return {f"nodes without {key} get their group's": int(np.isnan(column).sum()) for key, column in hardware.items()}


def _format_counts(subject: str, counts: Mapping[str, int]) -> list[str]:
    items = [f"{count} {description}" for description, count in counts.items() if count]
    return [f"{subject}: {'; '.join(items)}"] * bool(items)


def _list_notices(
    scenario: Scenario, backbone: nx.Graph[int], defaults: Counter[str], nodes: pd.DataFrame, links: pd.DataFrame
) -> list[str]:
    notices = []
    if network := scenario.topology.network:
        unpositioned_count = int(np.isnan(network.sites.points[:, 0]).sum())
        method = "at random" if unpositioned_count == len(network.graph) else "among their neighbours"
        component_count = nx.number_connected_components(backbone)
        connection = "joined only through the cloud" if scenario.cloud else "with no route between them"
        counts = {
            **network.sites.notice_counts,
            f"nodes without coordinates placed {method}": unpositioned_count,
            **_count_missing_hardware(
                {key: column[: network.fog_count] for key, column in network.sites.hardware.items()}
            ),
            **defaults,
            f"components, {connection}": component_count if component_count > 1 else 0,
        }
        notices += _format_counts("topology", counts)
    for group in (*scenario.fogs, *scenario.devices):
        if sites := group.placement.sites:
            notices += _format_counts(
                f"placement of '{group.name}'", {**sites.notice_counts, **_count_missing_hardware(sites.hardware)}
            )
    for devices in scenario.devices:
        if devices.recording:
            notices += _format_counts(f"mobility of '{devices.name}'", devices.recording.counts)
    static_groups = [group.name for group in scenario.devices if not (group.mobility or group.peers)]
    static_devices = nodes.index[nodes["group"].isin(static_groups)]
    static_devices = static_devices[nodes["kind"][static_devices] == "device"]
    if unreachable_count := int((~static_devices.isin(links.loc[links["kind"] == "access", "source"])).sum()):
        cause = f"{unreachable_count} of {len(static_devices)} devices are out of every fog's range"
        notices.append(f"{cause}; {OUT_OF_RANGE_MESSAGE}")
    return notices
