"""The future of a space-shared CPU, if no other task arrives."""

from typing import cast, final

from mypy_extensions import i64

from fogsim.kernel.event_queue import INFINITY
from fogsim.resources.cpu import Cpu, Execution, compute_grant_fraction


def compute_allocation(
    execution: Execution, share: float, free_cpu: float, free_memory: float
) -> tuple[float, float, float]:
    """Return the CPU and memory that a grant of `share` holds, in whole hertz and bits, and its running time."""
    cpu, memory, runtime = execution.cpu_demand, execution.task.memory, execution.runtime
    if share < 1:
        return min(free_cpu, float(round(cpu * share))), min(free_memory, float(round(memory * share))), runtime / share
    return cpu, memory, runtime


@final
class Release:
    def __init__(self, time: float, cpu: float, memory: float) -> None:
        self.time, self.cpu, self.memory = time, cpu, memory


@final
class Forecast:
    """The CPU at `time`, just after the first `replayed_count` waiting executions have started.

    It follows the real starts and releases, so that each execution is replayed once.
    """

    def __init__(self, cpu: Cpu, max_running: float) -> None:
        self.event_queue, self.max_running = cpu.event_queue, max_running
        self.time, self.free_cpu, self.free_memory = cpu.event_queue.now, cpu.free_cpu, cpu.free_memory
        self.releases: list[Release] = []  # Latest first.
        self.replayed_count: i64 = 0
        self.early_release_count: i64 = 0  # Releases that the forecast has made and the real CPU has not.
        self.unused_count: i64 = 0  # Real starts since the last prediction.
        # The replayed executions that have a drop time, and whether each starts before it.
        self.droppable: dict[Execution, bool] = {}
        for activity in cpu.list_activities():
            execution = cast(Execution, activity)
            self._insert_release(execution, execution.finished, execution.cpu_held, execution.memory_held)

    def _insert_release(self, execution: Execution, finish_time: float, cpu: float, memory: float) -> None:
        releases, release = self.releases, Release(min(finish_time, execution.task.drop_time), cpu, memory)
        low: i64 = 0
        high: i64 = len(releases)
        while low < high:
            middle = (low + high) >> 1
            if releases[middle].time > release.time:
                low = middle + 1
            else:
                high = middle
        releases.insert(low, release)

    def _pop_release(self) -> None:
        release = self.releases.pop()
        self.time = max(self.time, release.time)
        self.free_cpu += release.cpu
        self.free_memory += release.memory

    def hold_resources(self, execution: Execution, finish_time: float, cpu: float, memory: float) -> None:
        self.free_cpu -= cpu
        self.free_memory -= memory
        self._insert_release(execution, finish_time, cpu, memory)

    def follow_release(self) -> None:
        if self.early_release_count:
            self.early_release_count -= 1
        else:
            self._pop_release()

    def replay_execution(self, execution: Execution) -> None:
        """Start the next waiting execution, unless it is dropped at its deadline first."""
        self.replayed_count += 1
        is_started = self._start_execution(execution)
        if execution.task.drop_time < INFINITY:
            self.droppable[execution] = is_started

    def follow_drop(self, execution: Execution) -> bool:
        """Remove the waiting `execution`, and return whether the forecast still holds."""
        if execution not in self.droppable:
            return True
        self.replayed_count -= 1
        return not self.droppable.pop(execution)

    def _start_execution(self, execution: Execution) -> bool:
        drop_time, releases = execution.task.drop_time, self.releases
        while self._get_share(execution) < execution.min_share:
            if releases[-1].time > drop_time:
                self.time = max(self.time, drop_time)
                return False
            self._pop_early_release()
        if self.event_queue.time_slots is not None:  # At a boundary, all completions precede the starts.
            boundary = self.event_queue.round_up_time(self.time)
            if drop_time <= boundary:
                return False
            while releases and releases[-1].time <= boundary:
                self._pop_early_release()
            self.time = boundary
        if drop_time < self.time:
            return False
        share = self._get_share(execution)
        cpu, memory, runtime = compute_allocation(execution, share, self.free_cpu, self.free_memory)
        self.hold_resources(execution, self.event_queue.round_up_time(self.time + runtime), cpu, memory)
        return True

    def _get_share(self, execution: Execution) -> float:
        if float(len(self.releases)) >= self.max_running:
            return 0.0
        return compute_grant_fraction(execution.cpu_demand, execution.task.memory, self.free_cpu, self.free_memory)

    def _pop_early_release(self) -> None:
        self._pop_release()
        self.early_release_count += 1

    def find_start_time(self, cpu: float, memory: float, min_share: float) -> float:
        """Return the start time of a task that comes next in the queue, or infinity if it never fits."""
        time, free_cpu, free_memory = self.time, self.free_cpu, self.free_memory
        index: i64 = len(self.releases)
        while (
            compute_grant_fraction(cpu, memory, free_cpu, free_memory) < min_share or float(index) >= self.max_running
        ):
            if not index:
                return INFINITY
            index -= 1
            release = self.releases[index]
            time = max(time, release.time)
            free_cpu += release.cpu
            free_memory += release.memory
        return time
