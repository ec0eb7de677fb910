"""The mean length of each queue over time, from which a run's stability is judged."""

from typing import Any, Final, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64

STEP_COUNT: Final = 32
# A queue is a pair of node indices for a wired link, or else a node's index and one of these.
CPU_QUEUE: Final = -1
UPLINK_QUEUE: Final = -2
DOWNLINK_QUEUE: Final = -3
CHANNEL_QUEUE: Final = -4


@final
class _Backlog:
    def __init__(self, source: i64, target: i64) -> None:
        self.source, self.target = source, target
        self.wait_count: i64 = 0
        self.differences = vec[float]([0.0] * (STEP_COUNT + 2))  # Their cumulative sum is each step's mean length.

    def add_change(self, position: float, change: float) -> None:
        """Change the length from `position` on, which is in steps."""
        step, differences = i64(position), self.differences
        fraction = position - float(step)
        differences[step] += change * (1 - fraction)
        differences[step + 1] += change * fraction


@final
class BacklogMonitor:
    """Averages the queues in which a task has waited over STEP_COUNT equal steps from 0 to `duration`."""

    def __init__(self, duration: float) -> None:
        self.duration, self.steps_per_second = duration, STEP_COUNT / duration
        self.backlogs: dict[int, _Backlog] = {}

    def record_wait(self, source: i64, target: i64, start_time: float, end_time: float) -> None:
        key = int((source << 32) + target)
        backlog = self.backlogs.get(key)
        if backlog is None:
            backlog = self.backlogs[key] = _Backlog(source, target)
        backlog.wait_count += 1
        if start_time < self.duration:
            backlog.add_change(start_time * self.steps_per_second, 1.0)
            if end_time < self.duration:
                backlog.add_change(end_time * self.steps_per_second, -1.0)

    def compute_lengths(self) -> tuple[list[tuple[int, int]], Any, Any]:
        """Return the queues, an array of their wait counts, and an array of their mean lengths by queue and step."""
        backlogs = [self.backlogs[key] for key in sorted(self.backlogs)]
        differences = np.frombuffer(b"".join([backlog.differences for backlog in backlogs]))
        lengths = differences.reshape(-1, STEP_COUNT + 2)[:, :STEP_COUNT].cumsum(axis=1)
        queues = [(int(backlog.source), int(backlog.target)) for backlog in backlogs]
        return queues, np.array([int(backlog.wait_count) for backlog in backlogs]), lengths
