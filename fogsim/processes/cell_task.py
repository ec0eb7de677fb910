"""A hosted cell's tasks in the fog network."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import final

from fogsim.engine.state import NodeState, TaskState
from fogsim.kernel.event_queue import NAN
from fogsim.resources.activity import Resource
from fogsim.resources.cpu import Cpu


@final
class SlotTaskGroup:
    """One slot's tasks. The offloaded ones divide `server_speed` equally at the host or, if it is 0, what is free."""

    def __init__(self, host_cpu: Cpu, server_speed: float, completion_callback: Callable[[], object]) -> None:
        self.host_cpu, self.server_speed, self.completion_callback = host_cpu, server_speed, completion_callback
        self.offloaded_tasks: list[TaskState] = []
        self.unfinished_count = 0

    def get_server_speed(self) -> float:
        return self.server_speed if self.server_speed > 0 else compute_free_speed(self.host_cpu, self.offloaded_tasks)


def compute_free_speed(cpu: Cpu, own_tasks: list[TaskState]) -> float:
    """Return the hertz that tasks other than `own_tasks` leave free. At a full host, a cell waits for one core."""
    free_cpu = cpu.free_cpu
    for task in own_tasks:
        if task.execution is not None and task.execution.cpu is cpu and not task.execution.is_waiting:
            free_cpu += task.execution.cpu_held
    return max(free_cpu, cpu.core_speed)


@final
class CellTask(TaskState):
    def __init__(self, user: NodeState, cycles: float, input_size: float, group: SlotTaskGroup) -> None:
        super().__init__(user, user.group, NAN, 0.0, NAN, cycles, input_size, 0.0, 0.0, user.cpu.event_queue.now, NAN)
        self.slot_group = group
        self.ended = NAN

    def get_cpu_demand(self, resource: Resource, core_speed: float) -> float:
        if resource is not self.slot_group.host_cpu:
            return core_speed
        return max(1.0, float(math.floor(self.slot_group.get_server_speed() / len(self.slot_group.offloaded_tasks))))

    def can_retry(self) -> bool:
        return False

    def notify_completion(self) -> None:
        self.ended = self.device.cpu.event_queue.now
        self.slot_group.unfinished_count -= 1
        if not self.slot_group.unfinished_count:
            self.slot_group.completion_callback()
