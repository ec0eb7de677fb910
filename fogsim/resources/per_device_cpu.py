"""Processor sharing among devices."""

from __future__ import annotations

from typing import cast, final

from mypy_extensions import i64

from fogsim.kernel.event_queue import EventQueue
from fogsim.resources.activity import Activity, ActivityListener, TaskDemand
from fogsim.resources.cpu import Execution
from fogsim.resources.queued_cpu import CpuSettings, QueuedCpu
from fogsim.resources.queues import REPLAY_LIMIT, FifoQueue
from fogsim.resources.shared_cpu import SharedCpu


@final
class _DeviceQueue(FifoQueue):
    """A device's executions behind `current`, which runs or waits in the CPU's own queue."""

    def __init__(self, current: Execution) -> None:
        super().__init__()
        self.current = current
        self.runtime_sum = 0.0

    def push_execution(self, execution: Execution) -> i64:
        self.runtime_sum += execution.runtime
        return super().push_execution(execution)

    def remove_execution(self, execution: Execution) -> None:
        self.runtime_sum -= execution.runtime
        super().remove_execution(execution)


@final
class PerDeviceCpu(SharedCpu):
    """Each device's tasks run one at a time, in their order of arrival."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, core_count: float, memory: float,
        settings: CpuSettings,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, core_speed, core_count, memory, settings)
        self.device_queues: dict[int, _DeviceQueue] = {}  # Of the devices that have a task here.

    def make_idle_copy(self, event_queue: EventQueue, listener: ActivityListener) -> QueuedCpu:
        return PerDeviceCpu(event_queue, listener, self.core_speed, self.core_count, self.memory, self.settings)

    def has_room(self, task: TaskDemand, cpu_demand: float) -> bool:
        return int(task.device_index) not in self.device_queues and super().has_room(task, cpu_demand)

    def enqueue_execution(self, execution: Execution) -> None:
        device_queue = self.device_queues.get(int(execution.task.device_index))
        if device_queue is None:
            self.device_queues[int(execution.task.device_index)] = _DeviceQueue(execution)
            super().enqueue_execution(execution)
        else:
            device_queue.push_execution(execution)
            self.set_waiting(execution, True)

    def start_execution(self, execution: Execution, share: float) -> None:
        if int(execution.task.device_index) not in self.device_queues:
            self.device_queues[int(execution.task.device_index)] = _DeviceQueue(execution)
        super().start_execution(execution, share)

    def release_execution(self, execution: Execution) -> None:
        super().release_execution(execution)
        self._promote_next(int(execution.task.device_index))

    def cancel_activity(self, activity: Activity) -> None:
        execution, device_index = cast(Execution, activity), int(activity.task.device_index)
        if not execution.is_waiting:
            super().cancel_activity(execution)
        elif execution is self.device_queues[device_index].current:
            self.dequeue_execution(execution)
            self._promote_next(device_index)
        else:
            self.device_queues[device_index].remove_execution(execution)
            self.set_waiting(execution, False)

    def _promote_next(self, device_index: int) -> None:
        device_queue = self.device_queues[device_index]
        if device_queue.size:
            device_queue.current = device_queue.get_head()
            device_queue.remove_execution(device_queue.current)
            self.queue.push_execution(device_queue.current)
        else:
            del self.device_queues[device_index]

    def get_predecessor(self, task: TaskDemand) -> Execution | None:
        device_queue = self.device_queues.get(int(task.device_index))
        return None if device_queue is None else device_queue.current

    def waits_for_whole_queue(self, task: TaskDemand, cpu_demand: float) -> bool:
        return self.queue.size > 0 or int(task.device_index) in self.device_queues

    def can_simulate(self) -> bool:
        """The executions beyond the replay limit are no fluid here, since they delay mostly their own devices."""
        return self.queued_count <= REPLAY_LIMIT and super().can_simulate()

    def estimate_wait(self, task: TaskDemand, cpu_demand: float) -> float:
        device_queue = self.device_queues.get(int(task.device_index))
        if device_queue is None:
            return super().estimate_wait(task, cpu_demand)
        current = device_queue.current
        runtime = current.runtime if current.is_waiting else self.get_remaining_runtime(current)
        # Devices that cannot all run at once alternate.
        device_ratio = float(len(self.device_queues)) / float(self.size) if self.size else 1.0
        return (runtime + device_queue.runtime_sum) * device_ratio / self.fair_share.rate

    def estimate_slowdown(self, task: TaskDemand, cpu_demand: float) -> float:
        device_queue = self.device_queues.get(int(task.device_index))
        is_running = device_queue is not None and not device_queue.current.is_waiting
        replaced_demand = device_queue.current.cpu_demand if device_queue is not None and is_running else 0.0
        return super().estimate_slowdown(task, cpu_demand - replaced_demand)

    def list_waiting_head(self, count: i64) -> list[Execution]:
        executions = self.queue.list_range(0, count)
        for device_queue in self.device_queues.values():
            if len(executions) >= min(count, self.queued_count):
                break
            executions += device_queue.list_range(0, count - len(executions))
        return executions
