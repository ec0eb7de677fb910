"""How a group of devices moves: by random waypoints, by jumps between fogs, or through positions from a file."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fogsim.errors import Problem, ScenarioError
from fogsim.kernel.event_queue import EventQueue
from fogsim.processes.mobility.reachability import BATCH_SIZE, Segments, clip_segments
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.mobility import MAX_WAYPOINTS, Waypoints
from fogsim.scenario.sections.nodes import DeviceGroup
from fogsim.scenario.sections.waypoint_speeds import sample_stationary_speeds
from fogsim.scenario.streams import make_random_stream
from fogsim.topology.geometry import Globe, Plane, Points

_LEGS = 16  # Drawn at once for every device of a group.
_MAX_DRAIN_WAYPOINTS = 5_000_000  # For a group, after the duration.


class MobilityModel(Protocol):
    """Devices are indexed from 0 within their group."""

    extent: Points  # The corners of the box in which the group moves.

    def iter_waypoints(self, device: int) -> Iterator[bytes]:
        """Yield the waypoints of `device` in chunks, packed as `Track` takes them."""

    def get_presence(self, device: int) -> tuple[float, float]:
        """Return the times between which `device` can be in reach of a fog."""

    def get_waypoints(self, end_time: float) -> Waypoints:
        """Return all devices' waypoints up to at least `end_time`."""

    def iter_segments(self, duration: float) -> Iterator[Segments]:
        """Yield the parts of the tracks on which devices are present between time 0 and `duration`."""


class GeneratedTracks(ABC):
    """Random tracks, drawn in chunks for the whole group, so that they do not depend on the order of queries."""

    def __init__(
        self, event_queue: EventQueue, scenario: Scenario, group: DeviceGroup, extent: Points, starts: Points,
        to_cartesian: Callable[[Points], Points], waypoint_interval: float,
    ) -> None:  # fmt: skip
        """`waypoint_interval` is the mean time between two waypoints of a device."""
        self.event_queue, self.extent, self.to_cartesian = event_queue, extent, to_cartesian
        self.chunks = [(np.zeros((len(starts), 1)), starts[:, None])]
        self.cartesian: list[Points] = []
        self.key = f"devices.{group.name}.mobility"
        self.time_limit = (scenario.duration or 0.0) + waypoint_interval * _MAX_DRAIN_WAYPOINTS / len(starts)

    @abstractmethod
    def _draw_legs(self, starts: Points) -> tuple[Points, Points]:
        """Return the durations and the targets of each device's next legs. `starts` has the shape (devices, 1, 2)."""

    def _draw_chunk(self) -> None:
        if (now := self.event_queue.now) > self.time_limit:
            cause = f"a task is unfinished at {now:.3g} s, which needs over {_MAX_DRAIN_WAYPOINTS:,} waypoints"
            raise ScenarioError(Problem(f"{cause} after the duration; shorten the runtimes or outages", self.key))
        times, points = self.chunks[-1]
        durations, targets = self._draw_legs(points[:, -1:])
        self.chunks.append((times[:, -1:] + durations.cumsum(axis=1), targets))

    def iter_waypoints(self, device: int) -> Iterator[bytes]:
        return (_pack_waypoints(self._get_cartesian_chunk(index)[device]) for index in itertools.count())

    def get_presence(self, device: int) -> tuple[float, float]:
        return 0.0, math.inf

    def _get_cartesian_chunk(self, chunk_index: int) -> Points:
        if chunk_index == len(self.cartesian):
            if chunk_index == len(self.chunks):
                self._draw_chunk()
            times, points = self.chunks[chunk_index]
            self.cartesian.append(np.dstack([times, self.to_cartesian(points)]))
        return self.cartesian[chunk_index]

    def iter_segments(self, duration: float) -> Iterator[Segments]:
        chunks = map(self._get_cartesian_chunk, itertools.count())
        start = next(chunks)[:, 0]
        yield Segments(np.arange(len(start)), start[:, 1:], start[:, 1:])
        for end in itertools.chain.from_iterable(chunk.swapaxes(0, 1) for chunk in chunks):
            device = np.flatnonzero(start[:, 0] < duration)
            if not len(device):
                return
            yield clip_segments(device, start[device], end[device], duration)
            start = end

    def get_waypoints(self, end_time: float) -> Waypoints:
        while self.chunks[-1][0][:, -1].min() < end_time:
            self._draw_chunk()
        times, points = (np.concatenate(column, axis=1) for column in zip(*self.chunks, strict=True))
        return Waypoints(np.arange(len(times)).repeat(times.shape[1]), times.ravel(), points.reshape(-1, 2))


class RandomWaypoints(GeneratedTracks):
    """Each device heads for a uniform point of the area at a speed of its own, pauses there, and starts anew."""

    def __init__(
        self, event_queue: EventQueue, scenario: Scenario, group: DeviceGroup, space: Globe | Plane, extent: Points,
        starts: Points, to_cartesian: Callable[[Points], Points],
    ) -> None:  # fmt: skip
        assert group.mobility
        assert group.mobility.speed
        self.speed, self.pause, self.space = group.mobility.speed, group.mobility.pause, space
        # A leg is on average about a third of the area's diagonal.
        leg = float(space.compute_distance(*extent)) / 3 / self.speed.mean + self.pause.mean
        super().__init__(event_queue, scenario, group, extent, starts, to_cartesian, leg)
        self.rng = make_random_stream(scenario.seed, "mobility", group.name)
        speed_rng = make_random_stream(scenario.seed, "first_speed", group.name)
        self.first_speeds = sample_stationary_speeds(self.speed, speed_rng, len(starts))
        if len(starts) * (scenario.duration or 0.0) > leg * MAX_WAYPOINTS:
            cause = f"gives more than the limit of {MAX_WAYPOINTS:,} waypoints; lower the speed or set a larger area"
            raise ScenarioError(Problem(cause, self.key))

    def _draw_legs(self, starts: Points) -> tuple[Points, Points]:
        shape = len(starts), _LEGS
        targets = self.rng.uniform(self.extent[0], self.extent[1], (*shape, 2))
        lengths = self.space.compute_distance(np.concatenate([starts, targets[:, :-1]], axis=1), targets)
        speeds = self.speed.sample(self.rng, shape)
        if len(self.chunks) == 1:
            speeds[:, 0] = self.first_speeds
        durations = lengths / np.maximum(speeds, 1e-9)
        if not self.pause.mean:
            return durations, targets
        return _interleave_columns(durations, self.pause.sample(self.rng, shape)), targets.repeat(2, axis=1)


class NomadicJumps(GeneratedTracks):
    """Each device stays at a fog's position for a dwell time, and then jumps to another fog, chosen uniformly."""

    def __init__(
        self, event_queue: EventQueue, scenario: Scenario, group: DeviceGroup, fog_points: Points,
        start_fogs: NDArray[np.intp], to_cartesian: Callable[[Points], Points],
    ) -> None:  # fmt: skip
        """`start_fogs` has each device's first index into `fog_points`."""
        assert group.mobility
        self.fog_points, self.last_fogs = fog_points, start_fogs[:, None]
        fog_groups = [fogs for fogs in scenario.fogs if group.attach in (None, fogs.name)]
        self.dwells = [group.mobility.get_dwell(fogs.name) for fogs in fog_groups]
        sizes = [scenario.get_group_size(fogs) for fogs in fog_groups]
        self.dwell_indices = np.repeat([self.dwells.index(dwell) for dwell in self.dwells], sizes)  # Of each fog.
        mean_dwell = float(np.average([dwell.mean for dwell in self.dwells], weights=sizes))
        extent = np.array([fog_points.min(axis=0), fog_points.max(axis=0)])
        super().__init__(event_queue, scenario, group, extent, fog_points[start_fogs], to_cartesian, mean_dwell / 2)
        self.dwell_rng = make_random_stream(scenario.seed, "dwell", group.name)
        self.jump_rng = make_random_stream(scenario.seed, "jump", group.name)

    def _draw_legs(self, starts: Points) -> tuple[Points, Points]:
        shape, fog_count = (len(starts), _LEGS // 2), len(self.fog_points)
        targets = (self.last_fogs + self.jump_rng.integers(1, fog_count, shape).cumsum(axis=1)) % fog_count
        sources, self.last_fogs = np.hstack([self.last_fogs, targets[:, :-1]]), targets[:, -1:]
        durations, dwell_indices = np.empty(shape), self.dwell_indices[sources]
        for index in np.unique(dwell_indices):
            is_selected = dwell_indices == index
            durations[is_selected] = self.dwells[index].sample(self.dwell_rng, int(is_selected.sum()))
        return _interleave_columns(durations, np.zeros(shape)), self.fog_points[_interleave_columns(sources, targets)]


def _pack_waypoints(waypoints: Points) -> bytes:
    return waypoints.astype("<f8", copy=False).tobytes()


def _interleave_columns(even: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
    return np.stack([even, odd], axis=2).reshape(len(even), -1)


class RecordedTracks:
    """Positions from a file."""

    def __init__(self, waypoints: Waypoints, parked: bool, to_cartesian: Callable[[Points], Points]) -> None:
        self.waypoints, self.parked = waypoints, parked
        self.extent = np.array([waypoints.points.min(axis=0), waypoints.points.max(axis=0)])
        self.cartesian = np.column_stack([waypoints.times, to_cartesian(waypoints.points)])
        self.bounds = np.append(0, np.bincount(waypoints.device).cumsum())

    def iter_waypoints(self, device: int) -> Iterator[bytes]:
        own = self.cartesian[self.bounds[device] : self.bounds[device + 1]]
        return (_pack_waypoints(own[row : row + _LEGS]) for row in range(0, len(own), _LEGS))

    def get_presence(self, device: int) -> tuple[float, float]:
        if self.parked:
            return 0.0, math.inf
        return float(self.cartesian[self.bounds[device], 0]), float(self.cartesian[self.bounds[device + 1] - 1, 0])

    def get_waypoints(self, end_time: float) -> Waypoints:
        return self.waypoints

    def iter_segments(self, duration: float) -> Iterator[Segments]:
        device, times, _ = self.waypoints
        is_first, is_last = np.diff(device, prepend=-1) != 0, np.diff(device, append=-1) != 0
        next_rows = np.arange(len(device)) + ~is_last
        started = (times <= duration) | (is_first & self.parked)
        rows = np.flatnonzero(started & ((times[next_rows] >= 0) | (is_last & self.parked)))
        for batch in np.array_split(rows, len(rows) // BATCH_SIZE + 1):
            yield clip_segments(device[batch], self.cartesian[batch], self.cartesian[next_rows[batch]], duration)
