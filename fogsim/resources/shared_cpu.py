"""Processor sharing: each running task gets its demand x min(1, capacity / the running tasks' total demand)."""

from __future__ import annotations

from typing import Final, cast, final

from mypy_extensions import i64

from fogsim.kernel.event_queue import INFINITY, EventQueue
from fogsim.resources.activity import ActivityListener, TaskDemand
from fogsim.resources.cpu import Execution
from fogsim.resources.fair_share import FairShare, Flow
from fogsim.resources.queued_cpu import CpuSettings, QueuedCpu

# With more running tasks than this, a prediction assumes that their number and total demand stay as they are.
_MAX_SIMULATED_COUNT: Final = 256


@final
class _CpuFlow(Flow):
    """An execution's runtime. `served_work` and `cube_integral` are final once it has left the heap."""

    def __init__(self, execution: Execution, cube_integral: float) -> None:
        super().__init__(execution.runtime)
        self.execution: Execution | None = execution
        self.cpu_demand = execution.cpu_demand
        self.weight = execution.cpu_demand * execution.cpu.get_square_core_rate(execution.cpu_demand)
        self.served_work, self.cube_integral = 0.0, -cube_integral
        self.is_sorted = False  # Whether it is in its CPU's `sorted_flows`.

    def process_event(self) -> None:
        execution, self.execution = self.execution, None
        assert execution is not None
        cpu = cast(SharedCpu, execution.cpu)
        self.served_work = self.work
        self.cube_integral += cpu.fair_share.get_cube_integral()
        if cpu.event_queue.time_slots is None:
            execution.finished = cpu.event_queue.now
            execution.process_event()
        else:
            cpu.schedule_finish(execution, cpu.event_queue.now)


@final
class _CpuShare(FairShare):
    """Also integrates the cube of the flows' rate, from which their energy under `kappa` follows."""

    def __init__(self, event_queue: EventQueue, capacity: float) -> None:
        super().__init__(event_queue)
        self.capacity, self.total_demand, self.rate = capacity, 0.0, 1.0
        self.cube_integral = self.rate_change_time = 0.0
        self.working_demand = self.working_weight = 0.0  # Of the flows that have work left.
        self.cycles = self.weighted_cycles = 0.0  # As `Cpu.measure_running_cycles`, at `rate_change_time`.

    def get_flow_rate(self, flow_count: i64) -> float:
        return self.rate

    def get_cube_integral(self) -> float:
        return self.cube_integral + self.rate * self.rate * self.rate * (self.event_queue.now - self.rate_change_time)

    def measure_cycles(self) -> tuple[float, float]:
        served_work = self.rate * (self.event_queue.now - self.rate_change_time)
        weighted_cycles = self.weighted_cycles + served_work * self.rate * self.rate * self.working_weight
        return self.cycles + served_work * self.working_demand, weighted_cycles

    def insert_flow(self, flow: Flow, remaining_work: float) -> None:
        super().insert_flow(flow, remaining_work)
        self.working_demand += cast(_CpuFlow, flow).cpu_demand
        self.working_weight += cast(_CpuFlow, flow).weight

    def detach_flow(self, flow: Flow) -> None:
        super().detach_flow(flow)
        self.working_demand -= cast(_CpuFlow, flow).cpu_demand
        self.working_weight -= cast(_CpuFlow, flow).weight

    def subtract_cycles(self, flow: _CpuFlow, is_last: bool) -> None:
        """Remove the cycles of `flow`, whose execution has ended, from the totals."""
        self.cycles -= flow.served_work * flow.cpu_demand
        self.weighted_cycles -= flow.cube_integral * flow.weight
        if is_last:  # Discards the rounding errors.
            self.cycles = self.weighted_cycles = self.working_weight = 0.0

    def change_flow_count(self, flow: Flow, change: i64) -> None:
        self.flow_count += change
        self.cycles, self.weighted_cycles = self.measure_cycles()
        self.cube_integral, self.rate_change_time = self.get_cube_integral(), self.event_queue.now
        self.total_demand += float(change) * cast(_CpuFlow, flow).cpu_demand
        self.rate = self.capacity / self.total_demand if self.total_demand > self.capacity else 1.0


class SharedCpu(QueuedCpu):
    """The head of the queue starts once its memory fits."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, core_count: float, memory: float,
        settings: CpuSettings,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, core_speed, core_count, memory, settings)
        self.is_shared = True
        self.sorted_flows: list[_CpuFlow] = []
        self.fair_share = _CpuShare(event_queue, core_speed * core_count)

    def make_idle_copy(self, event_queue: EventQueue, listener: ActivityListener) -> QueuedCpu:
        return SharedCpu(event_queue, listener, self.core_speed, self.core_count, self.memory, self.settings)

    @final
    def _can_start(self, task: TaskDemand) -> bool:
        return task.memory <= self.free_memory and float(self.size) < self.max_running

    def has_room(self, task: TaskDemand, cpu_demand: float) -> bool:
        return not self.queue.size and self._can_start(task)

    def start_executions(self) -> None:
        while self.queue.size and self._can_start((head := self.queue.get_head()).task):
            self.dequeue_execution(head)
            self.start_execution(head, 1.0)

    def start_execution(self, execution: Execution, share: float) -> None:
        self.has_drops = self.has_drops or execution.task.drop_time < INFINITY
        execution.cpu_held, execution.memory_held = execution.cpu_demand, execution.task.memory
        self.begin_segment(execution, self.event_queue.now)
        flow = execution.flow = _CpuFlow(execution, self.fair_share.get_cube_integral())
        self.fair_share.add_flow(flow)
        self.set_free_resources(max(0.0, self.capacity - self.running_cpu), self.free_memory - execution.memory_held)

    def release_execution(self, execution: Execution) -> None:
        flow = cast(_CpuFlow, execution.flow)
        if flow.key:
            flow.served_work, flow.execution = flow.work - self.fair_share.get_remaining_work(flow), None
            flow.cube_integral += self.fair_share.get_cube_integral()
        self.fair_share.remove_flow(flow)
        super().release_execution(execution)
        self.fair_share.subtract_cycles(flow, not self.size)
        self.set_free_resources(max(0.0, self.capacity - self.running_cpu), self.free_memory + execution.memory_held)

    def complete_due_executions(self) -> None:
        self.fair_share.complete_due_flows()

    def get_remaining_runtime(self, execution: Execution) -> float:
        flow = cast(_CpuFlow, execution.flow)
        return self.fair_share.get_remaining_work(flow) if flow.key else 0.0

    def measure_segment(self, execution: Execution) -> tuple[float, float]:
        flow = cast(_CpuFlow, execution.flow)
        served_work, cube_integral = flow.served_work, flow.cube_integral
        if flow.key:
            served_work = flow.work - self.fair_share.get_remaining_work(flow)
            cube_integral += self.fair_share.get_cube_integral()
        if served_work <= 0:
            return 0.0, 1.0
        return served_work * execution.cpu_demand, min(1.0, cube_integral / served_work)

    def measure_running_cycles(self) -> tuple[float, float]:
        # The totals take constant time, but gather rounding errors over a busy period.
        return (
            self.fair_share.measure_cycles() if self.size > _MAX_SIMULATED_COUNT else super().measure_running_cycles()
        )

    def get_next_event_time(self, execution: Execution) -> float:
        return self.fair_share.completion_time if cast(_CpuFlow, execution.flow).key else execution.finished

    def can_simulate(self) -> bool:
        return self.size <= _MAX_SIMULATED_COUNT

    @final
    def estimate_queue_wait(self, rank: i64) -> float:
        """Return the seconds until `rank` + 1 completions: n running tasks complete n per mean remaining time."""
        size = float(max(1, self.size))
        return float(rank + 1) * self.fair_share.get_total_remaining_work() / (self.fair_share.rate * size * size)

    def estimate_wait(self, task: TaskDemand, cpu_demand: float) -> float:
        rank = self.queue.get_rank(task, self.get_runtime(task, cpu_demand))
        return 0.0 if not rank and self._can_start(task) else self.estimate_queue_wait(rank)

    def estimate_slowdown(self, task: TaskDemand, cpu_demand: float) -> float:
        return max(1.0, (self.running_cpu + cpu_demand) / self.capacity)

    def get_predecessor(self, task: TaskDemand) -> Execution | None:
        """Return the running execution that must finish before `task` may start, besides those that free memory."""
        return None

    def simulate_arrival(
        self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float, until_finish: bool
    ) -> float:
        """If nothing waits or is dropped, executions end in order of remaining work, which needs no copy."""
        if self.queued_count or not self.queue_limit or self.has_drops or self.event_queue.time_slots is not None:
            return super().simulate_arrival(task, cpu_demand, arrival_time, min_share, until_finish)
        if arrival_time == INFINITY or not self.can_grant(task, cpu_demand, 1.0):
            return INFINITY
        flows, predecessor = self._sort_flows(), self.get_predecessor(task)
        time, virtual_time = self.event_queue.now, self.fair_share.get_virtual_time()
        total_demand, free_memory, virtual_finish = self.running_cpu, self.free_memory, INFINITY
        while True:
            rate = self.capacity / total_demand if total_demand > self.capacity else 1.0
            next_finish = flows[-1].virtual_finish_time if flows else INFINITY
            next_time = time + max(0.0, min(next_finish, virtual_finish) - virtual_time) / rate
            if virtual_finish < INFINITY and virtual_finish <= next_finish:
                return next_time
            can_start = predecessor is None and task.memory <= free_memory and float(len(flows)) < self.max_running
            if virtual_finish == INFINITY and can_start and arrival_time <= next_time:
                virtual_time, time = virtual_time + max(0.0, arrival_time - time) * rate, max(time, arrival_time)
                if not until_finish:
                    return time
                total_demand, virtual_finish = (
                    total_demand + cpu_demand,
                    virtual_time + self.get_runtime(task, cpu_demand),
                )
            else:
                execution = cast(Execution, flows.pop().execution)
                time, virtual_time = next_time, next_finish
                total_demand, free_memory = total_demand - execution.cpu_demand, free_memory + execution.memory_held
                predecessor = None if execution is predecessor else predecessor

    def _sort_flows(self) -> list[_CpuFlow]:
        """Return the flows, latest finish first. Only those that started since the last call are inserted."""
        flows = [flow for flow in self.sorted_flows if flow.key]
        activity = self.last
        while activity is not None and not (flow := cast(_CpuFlow, cast(Execution, activity).flow)).is_sorted:
            flow.is_sorted, index = True, len(flows)
            while index and flows[index - 1].virtual_finish_time < flow.virtual_finish_time:
                index -= 1
            flows.insert(index, flow)
            activity = activity.previous
        self.sorted_flows = flows
        return flows.copy()

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        if self.can_simulate() or self.has_room(task, cpu_demand):
            return super().predict_start_time(task, cpu_demand, arrival_time, min_share)
        start_time = self.event_queue.now + self.estimate_wait(task, cpu_demand)
        is_rejected = start_time > arrival_time and float(self.queued_count) >= self.queue_limit
        if is_rejected or not self.can_grant(task, cpu_demand, 1.0):
            return INFINITY
        return self.event_queue.round_up_time(max(start_time, arrival_time))

    def predict_finish_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        slowdown = self.estimate_slowdown(task, cpu_demand)
        if (self.running_cpu + cpu_demand > self.capacity or self.queued_count) and self.can_simulate():
            return self.simulate_arrival(task, cpu_demand, arrival_time, min_share, True)
        start_time = self.predict_start_time(task, cpu_demand, arrival_time, min_share)
        return self.event_queue.round_up_time(start_time + self.get_runtime(task, cpu_demand) * slowdown)
