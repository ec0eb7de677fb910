"""Where a device is, and which fogs are near it. A position is computed only when it is needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Final, final

from librt.strings import read_f64_le
from mypy_extensions import i64

from fogsim.engine.state import Coverage, NodeState
from fogsim.kernel.event_queue import INFINITY, EventQueue

_CELLS_PER_AXIS: Final = 1_000_003  # More than a group can cross.
_WAYPOINT_BYTES: Final = 32
_NO_FOGS: Final[list[NodeState]] = []


@final
class Point:
    """Cartesian coordinates in metres. On the globe, the origin is the Earth's centre."""

    def __init__(self, x: float, y: float, z: float) -> None:
        self.x, self.y, self.z = x, y, z

    def compute_distance(self, other: Point) -> float:
        dx, dy, dz = self.x - other.x, self.y - other.y, self.z - other.z
        return math.sqrt(dx * dx + dy * dy + dz * dz)


@final
class Track:
    """Straight segments between waypoints. It stands still before the first and after the last."""

    def __init__(self, event_queue: EventQueue, chunks: Iterator[bytes], globe_radius: float) -> None:
        """Each of `chunks` packs (time, x, y, z) waypoints as little-endian doubles. `globe_radius` is 0 on a plane."""
        self.event_queue, self.chunks, self.globe_radius = event_queue, chunks, globe_radius
        self.chunk = chunk = next(chunks)
        self.offset: i64 = _WAYPOINT_BYTES
        self.start_time = self.end_time = read_f64_le(chunk, 0)
        x, y, z = read_f64_le(chunk, 8), read_f64_le(chunk, 16), read_f64_le(chunk, 24)
        self.start_x = self.end_x = x
        self.start_y = self.end_y = y
        self.start_z = self.end_z = z
        self.is_moving = False  # On the current segment.
        self.position = Point(x, y, z)

    def get_position(self) -> Point:
        """Return the current position. The next call overwrites the returned point."""
        time = self.event_queue.now
        if self.end_time <= time:
            self._advance_segment(time)
        point = self.position
        if not self.is_moving:
            return point
        fraction = (time - self.start_time) / (self.end_time - self.start_time)
        point.x = self.start_x + fraction * (self.end_x - self.start_x)
        point.y = self.start_y + fraction * (self.end_y - self.start_y)
        point.z = self.start_z + fraction * (self.end_z - self.start_z)
        if self.globe_radius and fraction:
            scale = self.globe_radius / math.sqrt(point.x * point.x + point.y * point.y + point.z * point.z)
            point.x, point.y, point.z = point.x * scale, point.y * scale, point.z * scale
        return point

    def _advance_segment(self, time: float) -> None:
        while self.end_time <= time:
            self.start_time, self.end_time = self.end_time, INFINITY
            self.start_x, self.start_y, self.start_z = self.end_x, self.end_y, self.end_z
            if self.offset == len(self.chunk):
                self.chunk, self.offset = next(self.chunks, b""), 0
            chunk, offset = self.chunk, self.offset
            if chunk:
                self.end_time, self.end_x = read_f64_le(chunk, offset), read_f64_le(chunk, offset + 8)
                self.end_y, self.end_z = read_f64_le(chunk, offset + 16), read_f64_le(chunk, offset + 24)
                self.offset += _WAYPOINT_BYTES
        self.is_moving = self.start_x != self.end_x or self.start_y != self.end_y or self.start_z != self.end_z
        self.position.x, self.position.y, self.position.z = self.start_x, self.start_y, self.start_z

    def compute_max_speed(self) -> float:
        """Return the highest speed on the segment of the last `get_position`."""
        if not self.is_moving:
            return 0.0
        length = Point(self.start_x, self.start_y, self.start_z).compute_distance(
            Point(self.end_x, self.end_y, self.end_z)
        )
        speed = length / (self.end_time - self.start_time)
        if self.globe_radius:  # The projection from the chord to the sphere stretches most at the chord's midpoint.
            speed /= math.sqrt(max(1e-12, 1 - (length / (2 * self.globe_radius)) ** 2))
        return speed


@final
class FogSite:
    """A fog, with its distance from the point of the last query."""

    def __init__(self, position: Point, node: NodeState) -> None:
        self.position, self.node = position, node
        self.distance = 0.0

    def is_nearer(self, other: FogSite) -> bool:
        return self.distance < other.distance or (
            self.distance == other.distance and self.node.index < other.node.index
        )


@final
class GridCell:
    """The fogs that can be among the nearest to a point of the cell, and the result of its last query."""

    def __init__(self, sites: list[FogSite]) -> None:
        self.sites, self.nearest = sites, _NO_FOGS


@final
class FogGrid:
    """Finds a point's nearest fogs among the few that `list_candidates(centre)` gives for its grid cell."""

    def __init__(
        self, sites: list[FogSite], nearby_count: i64, radio_range: float, cell_size: float,
        list_candidates: Callable[[tuple[float, float, float]], list[int]],
    ) -> None:  # fmt: skip
        self.sites, self.nearby_count, self.radio_range = sites, nearby_count, radio_range
        self.cell_size, self.list_candidates = cell_size, list_candidates
        self.cells: dict[int, GridCell] = {}

    def find_nearest_fogs(self, point: Point) -> list[NodeState]:
        """Return them nearest first. The caller must not change the list."""
        cell = self._get_cell(point)
        sites, has_changed = cell.sites, False
        in_range_count: i64 = 0
        # An insertion sort, since the last query in this cell left them nearly in order.
        for index in range(i64(len(sites))):
            site, rank = sites[index], index
            site.distance = point.compute_distance(site.position)
            if site.distance <= self.radio_range:
                in_range_count += 1
            while rank and site.is_nearer(sites[rank - 1]):
                sites[rank], sites[rank - 1] = sites[rank - 1], site
                rank -= 1
                has_changed = has_changed or rank < self.nearby_count
        count = min(in_range_count, self.nearby_count)
        if has_changed or count != len(cell.nearest):
            cell.nearest = [sites[rank].node for rank in range(count)]
        return cell.nearest

    def _get_cell(self, point: Point) -> GridCell:
        size = self.cell_size
        x, y, z = math.floor(point.x / size), math.floor(point.y / size), math.floor(point.z / size)
        key = x + (y + z * _CELLS_PER_AXIS) * _CELLS_PER_AXIS
        cell = self.cells.get(key)
        if cell is None:
            centre = (x + 0.5) * size, (y + 0.5) * size, (z + 0.5) * size
            cell = self.cells[key] = GridCell([self.sites[fog] for fog in self.list_candidates(centre)])
        return cell


@final
class MovingCoverage(Coverage):
    """No fog reaches the device before `entry_time` or after `exit_time`."""

    def __init__(self, track: Track, grid: FogGrid, entry_time: float, exit_time: float) -> None:
        self.track, self.grid, self.entry_time, self.exit_time = track, grid, entry_time, exit_time
        self.fogs, self.update_time = _NO_FOGS, -1.0
        self.pause_end = -1.0  # The device stands still until then, so `fogs` stays valid.

    def find_fogs(self) -> list[NodeState]:
        track = self.track
        now = track.event_queue.now
        if now != self.update_time and now >= self.pause_end:
            self.fogs, self.update_time = _NO_FOGS, now
            if self.entry_time <= now <= self.exit_time:
                self.fogs = self.grid.find_nearest_fogs(track.get_position())
                if not track.is_moving:
                    self.pause_end = min(track.end_time, self.exit_time)
        return self.fogs
