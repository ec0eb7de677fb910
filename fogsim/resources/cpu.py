"""The interface of a node's CPU and memory, and the cloud's unlimited one."""

from __future__ import annotations

import math
from typing import Final, cast, final

from mypy_extensions import i64, mypyc_attr

from fogsim.kernel.event_queue import INFINITY, NAN, EventQueue
from fogsim.kernel.heap import Event
from fogsim.records.schema import DONE
from fogsim.resources.activity import Activity, ActivityListener, Resource, TaskDemand


def compute_grant_fraction(cpu: float, memory: float, free_cpu: float, free_memory: float) -> float:
    """Return s = min(1, free_cpu / cpu, free_memory / memory)."""
    fraction = free_cpu / cpu if cpu > free_cpu else 1.0
    return free_memory / memory if memory * fraction > free_memory else fraction


@final
@mypyc_attr(free_list_len=1)
class Execution(Activity):
    """A task's wait and run on one CPU. It runs in segments, of which only preemption makes more than one.

    `started` is the first segment's start. `resumed`, `finished`, `share` and the held amounts are the latest one's.
    """

    def __init__(self, task: TaskDemand, cpu: Cpu, cpu_demand: float, min_share: float) -> None:
        super().__init__(task)
        self.cpu: Final = cpu
        self.cpu_demand, self.min_share = cpu_demand, min_share
        self.runtime = cpu.get_runtime(task, cpu_demand)  # At a full grant, from the latest segment's start on.
        self.is_waiting = False
        self.started = self.resumed = self.finished = NAN
        self.share = 1.0
        self.cpu_held = self.memory_held = 0.0
        self.flow: Event | None = None  # On a shared CPU.
        self.bucket: list[Execution] | None = None  # In a sorted queue.

    def get_work(self) -> float:
        """Return the seconds for which it takes the whole CPU, or the whole memory if that is longer."""
        return max(self.cpu_demand / self.cpu.capacity, self.task.memory / self.cpu.memory) * self.runtime

    def process_event(self) -> None:
        self.cpu.release_execution(self)
        self.cpu.reschedule_activities()
        self.cpu.listener.complete_execution(self)


class Cpu(Resource):
    """Its list holds the running executions in their order of starting.

    All amounts are whole hertz and bits, which floats add exactly, so an idle CPU is exactly empty. A prediction
    assumes that no other task arrives, and ignores the predicted task's own deadline.
    """

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, core_count: float, memory: float
    ) -> None:
        super().__init__(event_queue, listener)
        self.core_speed, self.capacity, self.memory = core_speed, core_speed * core_count, memory
        self.free_cpu, self.free_memory = core_speed * core_count, memory
        self.min_share = 1.0
        self.is_shared = False  # Whether running tasks slow each other.
        self.group_index: i64 = -1  # In a task's `runtimes`.
        self.queued_count: i64 = 0
        self.queued_cpu = self.running_cpu = 0.0  # Sums of demands; a partial grant holds less.

    def submit_activity(self, execution: Execution) -> i64:
        """Start or queue `execution` and return DONE, or return the outcome code with which it is dropped."""
        raise NotImplementedError

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        """Return the start time of `task` if it arrives at `arrival_time`, or infinity if it would be dropped."""
        raise NotImplementedError

    def predict_finish_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        """As `predict_start_time`, for the end of the execution."""
        start_time = self.predict_start_time(task, cpu_demand, arrival_time, min_share)
        return self.event_queue.round_up_time(start_time + self.get_runtime(task, cpu_demand))

    def predict_waiting_time(self, execution: Execution, until_finish: bool) -> float:
        """Return the start time of the waiting `execution` or, with `until_finish`, its finish time."""
        raise NotImplementedError

    def list_waiting(self) -> list[Execution]:
        """Return the queued executions, head first."""
        return []

    def complete_due_executions(self) -> None:
        """Complete the executions that finish at the current time but for rounding."""

    def get_next_event_time(self, execution: Execution) -> float:
        """Return the earliest time at which the running `execution` can finish."""
        return execution.finished

    def measure_segment(self, execution: Execution) -> tuple[float, float]:
        """Return the cycles of the latest segment of `execution` so far, and their mean squared share."""
        elapsed = min(self.event_queue.now, execution.finished) - execution.resumed
        # In slotted time, an execution holds the CPU after its work has ended.
        busy_time = min(elapsed, execution.runtime / execution.share) if elapsed > 0 else 0.0
        return execution.cpu_held * busy_time, execution.share * execution.share

    def measure_running_cycles(self) -> tuple[float, float]:
        """Return the cycles of the running segments so far, and their sum weighted by the squared rate of a core."""
        total_cycles = weighted_cycles = 0.0
        for activity in self.list_activities():
            execution = cast(Execution, activity)
            cycles, square_share = self.measure_segment(execution)
            total_cycles += cycles
            weighted_cycles += cycles * square_share * self.get_square_core_rate(execution.cpu_demand)
        return total_cycles, weighted_cycles

    @final
    def get_square_core_rate(self, cpu_demand: float) -> float:
        """Return the squared rate of each core that a task uses at a full grant of `cpu_demand`."""
        core_rate = cpu_demand / min(float(math.ceil(cpu_demand / self.core_speed)), self.capacity / self.core_speed)
        return core_rate * core_rate

    @final
    def get_demand(self, task: TaskDemand) -> float:
        return task.get_cpu_demand(self, self.core_speed)

    @final
    def get_runtime(self, task: TaskDemand, cpu_demand: float) -> float:
        """Return the running time at a full grant of `cpu_demand`, or infinity if this group cannot run `task`."""
        if task.runtime >= 0:
            return task.runtime
        if task.runtimes is None:
            return task.cycles / cpu_demand
        return task.runtimes[self.group_index] if self.group_index >= 0 else INFINITY

    @final
    def can_grant(self, task: TaskDemand, cpu_demand: float, min_share: float) -> bool:
        """Return whether this CPU, if idle, would grant `task` at least `min_share` of its demands."""
        if not self.capacity or (task.runtimes is not None and self.get_runtime(task, cpu_demand) == INFINITY):
            return False
        capacity = INFINITY if self.is_shared else self.capacity
        return compute_grant_fraction(cpu_demand, task.memory, capacity, self.memory) >= min_share

    @final
    def get_load(self) -> float:
        return 1 - self.free_cpu / self.capacity if 0 < self.capacity < INFINITY else 0.0

    @final
    def begin_segment(self, execution: Execution, start_time: float) -> None:
        self.running_cpu += execution.cpu_demand
        execution.resumed = start_time
        if not execution.started >= 0:
            execution.started = start_time
        self.append_activity(execution)

    @final
    def schedule_finish(self, execution: Execution, time: float) -> None:
        execution.finished = self.event_queue.round_up_time(time)
        self.event_queue.schedule_event(execution.finished, execution)

    def release_execution(self, execution: Execution) -> None:
        self.remove_activity(execution)
        self.running_cpu -= execution.cpu_demand

    def cancel_activity(self, activity: Activity) -> None:
        execution, now = cast(Execution, activity), self.event_queue.now
        self.event_queue.cancel_event(execution)
        if execution.started > now or execution.started >= execution.task.drop_time:
            execution.started = execution.resumed = execution.finished = NAN
        elif not execution.finished <= now:
            execution.finished = now
        self.release_execution(execution)


@final
class UnlimitedCpu(Cpu):
    """Every execution starts `startup_time` after it is submitted."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, startup_time: float
    ) -> None:
        super().__init__(event_queue, listener, core_speed, INFINITY, INFINITY)
        self.startup_time = startup_time

    def submit_activity(self, execution: Execution) -> i64:
        execution.cpu_held = execution.cpu_demand
        self.begin_segment(execution, self.event_queue.round_up_time(self.event_queue.now + self.startup_time))
        self.schedule_finish(execution, execution.started + execution.runtime)
        return DONE

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        return self.event_queue.round_up_time(arrival_time + self.startup_time)
