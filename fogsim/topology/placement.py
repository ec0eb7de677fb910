"""Assigns a position to every fog and device."""

import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from fogsim.importers.imported_network import ImportedNetwork
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.nodes import Group
from fogsim.scenario.sections.placement import Area
from fogsim.scenario.streams import make_random_stream
from fogsim.topology.geometry import Plane, Points

MAX_SCATTER_RADIUS = 50.0  # `around-fogs` scatters a device up to this many metres from its fog.


@dataclass(frozen=True)
class Region:
    """The rectangle that `uniform` and `grid` fill."""

    low: Points
    high: Points

    def place_nodes(self, group: Group, count: int, seed: int) -> Points:
        if (points := group.placement.points) is not None:
            return points
        if group.placement.rule == "grid":
            column_count = count_grid_columns(count)
            row, column = np.divmod(np.arange(count), column_count)
            fractions = (np.column_stack([column, row]) + 0.5) / (column_count, math.ceil(count / column_count))
        else:
            fractions = make_random_stream(seed, "placement", group.name).random((count, 2))
        return np.asarray(self.low + fractions * (self.high - self.low))


def count_grid_columns(count: int) -> int:
    return max(1, math.ceil(math.sqrt(count)))


def place_backbone(scenario: Scenario, space: Plane) -> tuple[Points, Region]:
    """Return the positions of the fogs and then the routers, and the region in which devices are placed."""
    network = scenario.topology.network
    if network:
        anchors = network.sites.points[~np.isnan(network.sites.points[:, 0])]
    else:
        placements = [group.placement for group in scenario.fogs if scenario.is_geographic or group.placement.file]
        anchors = np.vstack(
            [np.empty((0, 2)), *(positions for placement in placements if (positions := placement.points) is not None)]
        )
    if not len(anchors) and any(group.placement.rule for group in scenario.fogs):
        anchors = _find_device_anchors(scenario)
    region = _compute_region(scenario.area, space, anchors)
    if not network:
        return np.vstack(
            [region.place_nodes(group, scenario.get_group_size(group), scenario.seed) for group in scenario.fogs]
        ), region
    points = region.place_nodes(scenario.fogs[0], len(network.graph), scenario.seed)
    _apply_network_positions(points, network)
    return points, region


def _find_device_anchors(scenario: Scenario) -> Points:
    """Return the devices' given positions if they determine the region, and no points if it stays at the origin."""
    groups = [group for group in scenario.devices if group.size and (group.recording or not group.placement.rule)]
    group_points = [group.recording.waypoints.points if group.recording else group.placement.points for group in groups]
    points = np.vstack([np.empty((0, 2)), *(positions for positions in group_points if positions is not None)])
    if scenario.is_geographic or not len(points):
        return points
    area = scenario.area or Area()
    size, low, high = (area.width, area.height), points.min(axis=0), points.max(axis=0)
    if any(group.recording or group.placement.file for group in groups):
        at_origin = scenario.area and (high >= 0).all() and (low <= size).all()
    else:  # Positions that the scenario lists are relative to its area.
        at_origin = scenario.area or ((low >= 0).all() and (high <= size).all())
    return points[:0] if at_origin else points


def _compute_region(area: Area | None, space: Plane, anchors: Points) -> Region:
    if len(anchors) and not area:
        return Region(anchors.min(axis=0), anchors.max(axis=0))
    size = np.array([(area or Area()).width, (area or Area()).height])
    if not len(anchors):
        return Region(np.zeros(2), size)
    centre = (anchors.min(axis=0) + anchors.max(axis=0)) / 2
    return Region(space.translate_points(centre, -size / 2), space.translate_points(centre, size / 2))


def _apply_network_positions(points: Points, network: ImportedNetwork) -> None:
    """Copy the network's positions to `points`. A node without one gets the mean of its positioned neighbours."""
    graph = network.graph
    positions = {node: position for node, position in enumerate(network.sites.points) if not math.isnan(position[0])}
    for layer in nx.bfs_layers(graph, list(positions)):
        missing = [node for node in layer if node not in positions]
        positions |= {node: np.mean([positions[n] for n in graph[node] if n in positions], axis=0) for node in missing}
    points[list(positions)] = np.reshape(list(positions.values()), (-1, 2))


def place_around_fogs(
    fogs: Points, assigned_fogs: NDArray[np.intp], radio_range: float, space: Plane, rng: np.random.Generator
) -> Points:
    """Scatter each device in a disc around its assigned fog, small enough for that fog to be its nearest."""
    fog_distances = space.find_nearest(fogs, fogs, 2)[1][:, -1] if len(fogs) > 1 else np.array([math.inf])
    area_fraction, angle_fraction = rng.random((len(assigned_fogs), 2)).T
    radius = (
        0.99
        * np.minimum(fog_distances / 2, min(MAX_SCATTER_RADIUS, radio_range))[assigned_fogs]
        * np.sqrt(area_fraction)
    )
    offsets = np.column_stack(
        [radius * np.cos(2 * np.pi * angle_fraction), radius * np.sin(2 * np.pi * angle_fraction)]
    )
    return space.translate_points(fogs[assigned_fogs], offsets)
