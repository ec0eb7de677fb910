"""A node's free CPU and memory over time, as an offline plan reserves them."""

import math
from bisect import bisect_right
from typing import Final

_INFINITY: Final = math.inf
_MAX_SEARCH_STEPS: Final = 2000  # Keeps planning from becoming quadratic when the cloud's latency is high.


class Timeline:
    """A step function: `cpu[i]` and `memory[i]` are free from `times[i]` until the next."""

    __slots__ = ("cpu", "memory", "times")

    def __init__(self, cpu: float, memory: float) -> None:
        self.times, self.cpu, self.memory = [0.0, _INFINITY], [cpu, cpu], [memory, memory]

    def find_step(self, time: float) -> int:
        return bisect_right(self.times, time) - 1

    def find_earliest_start(
        self, start: float, latest_start: float, runtime: float, cpu: float, memory: float
    ) -> float:
        """Return the first time from `start` to `latest_start` with enough resources for `runtime`, or infinity."""
        times, step = self.times, self.find_step(start)
        last_step = step + _MAX_SEARCH_STEPS
        while start <= latest_start:
            if self.cpu[step] < cpu or self.memory[step] < memory:
                if step > last_step:
                    break
                start = times[step + 1]
            elif times[step + 1] >= start + runtime:
                return start
            step += 1
        return _INFINITY

    def reserve_resources(self, start: float, end: float, cpu: float, memory: float) -> None:
        """Negative `cpu` and `memory` release a reservation."""
        for step in range(self._split_step(start), self._split_step(end)):
            self.cpu[step] -= cpu
            self.memory[step] -= memory

    def _split_step(self, time: float) -> int:
        step = self.find_step(time)
        if self.times[step] == time:
            return step
        self.times.insert(step + 1, time)
        self.cpu.insert(step + 1, self.cpu[step])
        self.memory.insert(step + 1, self.memory[step])
        return step + 1
