"""The nodes of a network as points in space, and the tracks of those that move."""

import math
import struct
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fogsim.engine.state import NodeState
from fogsim.kernel.event_queue import EventQueue
from fogsim.processes.mobility.models import MobilityModel, NomadicJumps, RandomWaypoints, RecordedTracks
from fogsim.processes.mobility.peers import DeviceSite, NearestPeers, PeerTree
from fogsim.processes.mobility.positions import FogGrid, FogSite, MovingCoverage, Point, Track
from fogsim.processes.mobility.reachability import count_unreached_devices
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.nodes import DeviceGroup
from fogsim.scenario.track_clock import align_waypoints
from fogsim.topology.geometry import EARTH_RADIUS, Globe, Plane, Points
from fogsim.topology.layout import OUT_OF_RANGE_MESSAGE, Layout


class Geography:
    def __init__(self, event_queue: EventQueue, scenario: Scenario, layout: Layout) -> None:
        self.event_queue, self.scenario, self.layout = event_queue, scenario, layout
        self.space, self.globe_radius = (Globe(), EARTH_RADIUS) if scenario.is_geographic else (Plane(), 0.0)
        self.axes = ["longitude", "latitude"] if scenario.is_geographic else ["x", "y"]
        self.tracks: dict[int, Track] = {}  # Of the moving devices.
        self.static_tracks: dict[int, Track] = {}
        self.fog_trees: dict[range, KDTree] = {}
        self.models = {
            group.name: self._make_model(group) for group in scenario.devices if group.mobility and group.size
        }

    @cached_property
    def start_positions(self) -> Points:
        return self.layout.nodes[self.axes].to_numpy()

    @cached_property
    def cartesian_positions(self) -> Points:
        return self.to_cartesian(self.start_positions)

    @cached_property
    def fog_positions(self) -> list[Point]:
        return [Point(*position) for position in self.cartesian_positions[: self.scenario.fog_count].tolist()]

    def _get_fog_tree(self, fogs: range) -> KDTree:
        if fogs not in self.fog_trees:
            self.fog_trees[fogs] = KDTree(self.cartesian_positions[fogs.start : fogs.stop])
        return self.fog_trees[fogs]

    def to_cartesian(self, points: Points) -> Points:
        if self.globe_radius:
            return self.space.embed_points(points) * self.globe_radius
        return np.insert(points, 2, 0.0, axis=-1)

    def get_track(self, node_index: int) -> Track:
        """Return a node's track, which has one waypoint unless the node moves."""
        if node_index in self.tracks:
            return self.tracks[node_index]
        if node_index not in self.static_tracks:
            waypoint = struct.pack("<4d", 0.0, *self.cartesian_positions[node_index].tolist())
            self.static_tracks[node_index] = Track(self.event_queue, iter([waypoint]), self.globe_radius)
        return self.static_tracks[node_index]

    def find_position(self, node_index: int) -> tuple[float, float] | None:
        """Return a node's current coordinates on `axes`, or None if it has none."""
        if node_index not in self.tracks:
            first, second = self.start_positions[node_index].tolist()
            return None if math.isnan(first) else (first, second)
        point = self.tracks[node_index].get_position()
        if not self.globe_radius:
            return point.x, point.y
        latitude = math.atan2(point.z, math.hypot(point.x, point.y))
        return math.degrees(math.atan2(point.y, point.x)), math.degrees(latitude)

    def _make_model(self, group: DeviceGroup) -> MobilityModel:
        assert group.mobility
        members, notices = self.layout.members[group.name], self.layout.notices
        fogs = self.scenario.get_fog_indices(group.attach)
        starts = self.start_positions[members.start : members.stop]
        model: MobilityModel
        if group.mobility.recording:
            waypoints, clock_notices = align_waypoints(self.scenario, group)
            notices.extend(f"devices.{group.name}: {notice}" for notice in clock_notices)
            model = RecordedTracks(waypoints, group.mobility.outside == "parked", self.to_cartesian)
        elif group.mobility.dwell:
            fog_points = self.start_positions[fogs.start : fogs.stop]
            start_fogs = self.space.find_nearest(fog_points, starts, 1)[0][:, 0]
            model = NomadicJumps(self.event_queue, self.scenario, group, fog_points, start_fogs, self.to_cartesian)
        else:
            extent = np.array([self.layout.region.low, self.layout.region.high])
            model = RandomWaypoints(
                self.event_queue, self.scenario, group, self.space, extent, starts, self.to_cartesian
            )
        for offset, index in enumerate(members):
            self.tracks[index] = Track(self.event_queue, model.iter_waypoints(offset), self.globe_radius)
        segments, radio_range = model.iter_segments(self.scenario.duration or 0.0), group.range or math.inf
        tree = self._get_fog_tree(fogs)
        if count := count_unreached_devices(segments, len(members), tree, radio_range, self.globe_radius):
            coverage = f"the range of every fog of '{group.attach}'" if group.attach else "every fog's range"
            notices.append(
                f"devices.{group.name}: {count} of {len(members)} devices are out of {coverage} for the whole "
                f"duration; {'unless a peer is in range, ' if group.peers else ''}{OUT_OF_RANGE_MESSAGE}"
            )
        return model

    def attach_coverage(self, nodes: list[NodeState]) -> None:
        """Let each moving device find its fogs among `nodes`, and each device with `peers` its peers."""
        for group in self.scenario.devices:
            if model := self.models.get(group.name):
                fogs = self.scenario.get_fog_indices(group.attach)
                grid = self._make_grid(nodes, fogs, group.nearby, group.range, model.extent)
                for offset, index in enumerate(self.layout.members[group.name]):
                    nodes[index].coverage = MovingCoverage(self.tracks[index], grid, *model.get_presence(offset))
        if self.scenario.has_peers:
            self._attach_peer_coverage(nodes)

    def _attach_peer_coverage(self, nodes: list[NodeState]) -> None:
        sites: dict[NodeState, DeviceSite] = {}
        for group in self.scenario.devices:
            model = self.models.get(group.name)
            for offset, index in enumerate(self.layout.members[group.name]):
                if group.peers or nodes[index].cpu.capacity:
                    presence = model.get_presence(offset) if model else (0.0, math.inf)
                    sites[nodes[index]] = DeviceSite(nodes[index], self.get_track(index), *presence)
        servers = [site for node, site in sites.items() if node.cpu.capacity]
        tree = PeerTree(self.event_queue, servers, all(site.index not in self.tracks for site in servers))
        for group in self.scenario.devices:
            if peers := group.peers:
                settings = peers.nearby, peers.range or math.inf, self._make_fog_finder(nodes)
                for index in self.layout.members[group.name]:
                    node = nodes[index]
                    node.peer_coverage = NearestPeers(sites[node], index in self.tracks, tree, sites, *settings)

    def _make_fog_finder(self, nodes: list[NodeState]) -> Callable[[int], int]:
        """Return a function from a device's index to that of its nearest fog, in range or not."""
        positions = np.vstack([self.start_positions, *(model.extent for model in self.models.values())])
        extent = np.array([np.nanmin(positions, axis=0), np.nanmax(positions, axis=0)])
        grid = self._make_grid(nodes, range(self.scenario.fog_count), 1, None, extent)
        return lambda index: grid.find_nearest_fogs(self.get_track(index).get_position())[0].index

    def _make_grid(
        self, nodes: list[NodeState], fogs: range, nearby_count: int, max_range: float | None, extent: Points
    ) -> FogGrid:
        fog_count, radio_range = len(fogs), max_range or math.inf
        tree, nearby_count = self._get_fog_tree(fogs), min(nearby_count, fog_count)
        positions = tree.data.tolist()

        cell_size = max(1.0, float(self.space.compute_distance(*extent)) / (8 * math.sqrt(fog_count)))
        radius = cell_size * (0.87 if self.globe_radius else 0.71)  # Half the diagonal of a cube, or of a square.

        def list_candidates(centre: tuple[float, float, float]) -> list[int]:
            """Return the fogs that are among the nearest to any point of the cell at `centre`, nearest first."""
            centre = centre if self.globe_radius else (centre[0], centre[1], 0.0)
            max_distance = float(np.max(tree.query(centre, nearby_count)[0])) + 2 * radius
            candidates = tree.query_ball_point(centre, min(max_distance, radio_range + radius))
            return sorted(candidates, key=lambda fog: math.dist(centre, positions[fog]))

        sites = [FogSite(self.fog_positions[index], nodes[index]) for index in fogs]
        return FogGrid(sites, nearby_count, radio_range, cell_size, list_candidates)

    def build_track_table(self, end_time: float) -> pd.DataFrame:
        """Return every waypoint up to the first at or after `end_time`, with `device` as a node index."""
        tables: list[pd.DataFrame] = []
        for name, model in self.models.items():
            device, times, points = model.get_waypoints(end_time)
            is_kept = (np.diff(device, prepend=-1) != 0) | (np.roll(times, 1) < end_time)
            columns = {"device": device + self.layout.members[name].start, "time": times}
            tables.append(pd.DataFrame(columns | dict(zip(self.axes, points.T, strict=True)))[is_kept])
        return pd.concat(tables, ignore_index=True)
