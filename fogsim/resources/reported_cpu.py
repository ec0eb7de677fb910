"""A CPU as its last report shows it."""

from __future__ import annotations

from typing import Final, final

from fogsim.kernel.event_queue import INFINITY
from fogsim.resources.activity import TaskDemand
from fogsim.resources.cpu import Cpu, Execution
from fogsim.resources.queued_cpu import CpuSimulation, CpuSnapshot, QueuedCpu
from fogsim.resources.shared_cpu import SharedCpu

MAX_REPORTED_COUNT: Final = 1000  # Of waiting tasks, and of the running tasks of a shared CPU.


class ReportedCpu(Cpu):
    """The totals of `cpu` at `time`."""

    def __init__(self, cpu: QueuedCpu, inbound_cpu: float, energy_used: float) -> None:
        super().__init__(cpu.event_queue, cpu.listener, cpu.core_speed, cpu.core_count, cpu.memory)
        self.min_share, self.is_shared, self.group_index = cpu.min_share, cpu.is_shared, cpu.group_index
        self.size, self.queued_count = cpu.size, cpu.queued_count
        self.free_cpu, self.free_memory = cpu.free_cpu, cpu.free_memory
        self.running_cpu, self.queued_cpu = cpu.running_cpu, cpu.queued_cpu
        self.time, self.inbound_cpu, self.energy_used = cpu.event_queue.now, inbound_cpu, energy_used

    def discard_replay(self) -> None:
        """Free what predictions have built, once a newer report has arrived."""


def make_report(cpu: QueuedCpu, inbound_cpu: float, energy_used: float) -> ReportedCpu:
    if cpu.size > MAX_REPORTED_COUNT and isinstance(cpu, SharedCpu):
        return _SummaryReport(cpu, inbound_cpu, energy_used)
    return _SnapshotReport(cpu, inbound_cpu, energy_used)


@final
class _SnapshotReport(ReportedCpu):
    """Its predictions replay the reported executions from `time` on. Omitted ones are a fluid that fills the CPU."""

    def __init__(self, cpu: QueuedCpu, inbound_cpu: float, energy_used: float) -> None:
        super().__init__(cpu, inbound_cpu, energy_used)
        self.snapshot = CpuSnapshot(cpu, MAX_REPORTED_COUNT)
        self.simulation: CpuSimulation | None = None  # Created for the first prediction.

    def list_waiting(self) -> list[Execution]:
        return self.snapshot.waiting

    def discard_replay(self) -> None:
        if self.simulation is not None:
            self.simulation.close_simulation()
            self.simulation = None

    def _replay_until_now(self) -> QueuedCpu:
        if self.simulation is None:
            self.simulation = CpuSimulation(self.snapshot, None)
        self.simulation.run_until(self.event_queue.now)
        return self.simulation.cpu

    def _get_omitted_work(self, copy: QueuedCpu, task: TaskDemand, cpu_demand: float, arrival_time: float) -> float:
        snapshot = self.snapshot
        if not snapshot.omitted_count or not copy.waits_for_whole_queue(task, cpu_demand):
            return 0.0
        served_work = max(0.0, arrival_time - self.time - snapshot.running_work - snapshot.copied_work)
        return max(0.0, snapshot.omitted_work - served_work)

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        copy = self._replay_until_now()
        start_time = copy.predict_start_time(task, cpu_demand, arrival_time, min_share)
        return start_time + self._get_omitted_work(copy, task, cpu_demand, arrival_time)

    def predict_finish_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        copy = self._replay_until_now()
        finish_time = copy.predict_finish_time(task, cpu_demand, arrival_time, min_share)
        return finish_time + self._get_omitted_work(copy, task, cpu_demand, arrival_time)


@final
class _SummaryReport(ReportedCpu):
    """Omits the running executions. Its predictions assume that their number and total demand stay as they are."""

    def __init__(self, cpu: SharedCpu, inbound_cpu: float, energy_used: float) -> None:
        super().__init__(cpu, inbound_cpu, energy_used)
        self.waiting = cpu.list_waiting_head(MAX_REPORTED_COUNT)
        self.is_full = cpu.queue.size > 0 or float(cpu.size) >= cpu.max_running
        self.is_queue_full = float(cpu.queued_count) >= cpu.queue_limit
        self.queue_end_time = self.time + cpu.estimate_queue_wait(cpu.queue.size)

    def list_waiting(self) -> list[Execution]:
        return self.waiting

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        must_wait = (self.is_full or task.memory > self.free_memory) and self.queue_end_time > arrival_time
        if (must_wait and self.is_queue_full) or not self.can_grant(task, cpu_demand, 1.0):
            return INFINITY
        return self.event_queue.round_up_time(self.queue_end_time if must_wait else arrival_time)

    def predict_finish_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        runtime = self.get_runtime(task, cpu_demand) * max(1.0, (self.running_cpu + cpu_demand) / self.capacity)
        start_time = self.predict_start_time(task, cpu_demand, arrival_time, min_share)
        return self.event_queue.round_up_time(start_time + runtime)
