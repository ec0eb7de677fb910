"""Interval partitioning: assigns overlapping intervals to separate lanes."""

from heapq import heappop, heappush

import numpy as np
from numpy.typing import ArrayLike, NDArray


def assign_lanes(start_times: ArrayLike, end_times: ArrayLike) -> NDArray[np.int64]:
    """Return the lowest free lane for each interval, which minimizes the lane count. `start_times` must ascend."""
    starts, ends = np.asarray(start_times), np.asarray(end_times)
    if (starts[1:] >= ends[:-1]).all():
        return np.zeros(len(starts), np.int64)
    # The order of all starts and ends is known in advance, so only the free lanes need a heap. At equal times, an end
    # follows its own start and precedes the starts of later intervals.
    events = np.argsort(np.column_stack([starts, ends]).ravel(), kind="stable")
    lanes, lane_count = [-1] * len(starts), 0
    free_lanes: list[int] = []
    for index in (events // 2).tolist():
        if lanes[index] >= 0:
            heappush(free_lanes, lanes[index])
        elif free_lanes:
            lanes[index] = heappop(free_lanes)
        else:
            lanes[index], lane_count = lane_count, lane_count + 1
    return np.array(lanes, np.int64)
