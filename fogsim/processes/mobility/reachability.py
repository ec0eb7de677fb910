"""Finds the moving devices that never come within range of a fog."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from fogsim.topology.geometry import Points

BATCH_SIZE = 100_000  # Segments tested at once, which bounds the memory.
_TOLERANCE = 1e-3  # A track that enters a fog's range by less than this fraction of the range may count as outside.


class Segments(NamedTuple):
    """Straight parts of tracks, in Cartesian coordinates."""

    device: NDArray[np.intp]
    start: Points
    end: Points

    def select(self, index: NDArray[np.bool_] | slice) -> "Segments":
        return Segments(self.device[index], self.start[index], self.end[index])


def clip_segments(device: NDArray[np.intp], start: Points, end: Points, duration: float) -> Segments:
    """Cut segments between waypoints of (time, x, y, z) to the times from 0 to `duration`."""
    start_time, step = start[:, :1], end - start
    step[step[:, 0] == 0] = 0  # A jump passes no point between its ends.
    length = np.maximum(step[:, :1], 1e-12)
    first, last = (start + np.clip((time - start_time) / length, 0, 1) * step for time in (0.0, duration))
    return Segments(device, first[:, 1:], last[:, 1:])


def count_unreached_devices(
    batches: Iterable[Segments], device_count: int, fogs: KDTree, radio_range: float, globe_radius: float
) -> int:
    """Bisect each segment until a point of it is within `radio_range` of a fog, or none of its points can be."""

    def project(points: Points) -> Points:
        return points * (globe_radius / np.linalg.norm(points, axis=1, keepdims=True)) if globe_radius else points

    unreached = np.ones(device_count, bool)
    for batch in batches:
        pending = [batch]
        while pending:
            segments = pending.pop()
            if len(segments.device) > BATCH_SIZE:
                pending += [segments.select(slice(BATCH_SIZE, None)), segments.select(slice(BATCH_SIZE))]
                continue
            device, start, end = segments.select(unreached[segments.device])
            start, end = project(start), project(end)
            middle = project((start + end) / 2)
            half_length = np.linalg.norm(middle - start, axis=1)
            distance = fogs.query(middle)[0]
            unreached[device[distance <= radio_range]] = False
            undecided = (distance - half_length <= radio_range) & (half_length > _TOLERANCE * radio_range)
            if undecided.any():
                halves = Segments(np.tile(device, 2), np.vstack([start, middle]), np.vstack([middle, end]))
                pending.append(halves.select(np.tile(undecided, 2)))
        if not unreached.any():
            break
    return int(unreached.sum())
