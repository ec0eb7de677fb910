"""What every finite CPU has: a queue, its limits, and starts that wait for a slot boundary."""

from __future__ import annotations

from typing import Final, cast, final

from librt.vecs import append, vec
from mypy_extensions import i64

from fogsim.kernel.event_queue import ARRIVAL_PRIORITY, DROP_PRIORITY, INFINITY, START_PRIORITY, EventQueue
from fogsim.kernel.heap import UNSCHEDULED, CallbackEvent, Event
from fogsim.records.load_monitor import LoadMonitor
from fogsim.records.schema import DONE, NEVER_FITS, QUEUE_FULL
from fogsim.resources.activity import Activity, ActivityListener, TaskDemand
from fogsim.resources.cpu import Cpu, Execution
from fogsim.resources.queues import REPLAY_LIMIT, FifoQueue, SortedQueue, SortKey

_NO_EXECUTIONS: Final[list[Execution]] = []


@final
class CpuSettings:
    """The settings of a group of nodes. A limit may be infinite, and a `get_sort_key` of None means FIFO."""

    def __init__(
        self, min_share: float, get_sort_key: SortKey | None, queue_limit: float, max_running: float, group_index: i64
    ) -> None:
        self.min_share, self.get_sort_key, self.group_index = min_share, get_sort_key, group_index
        self.queue_limit, self.max_running = queue_limit, max_running


class QueuedCpu(Cpu):
    """A subclass decides in `start_executions` which waiting executions run."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, core_count: float, memory: float,
        settings: CpuSettings,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, core_speed, core_count, memory)
        self.core_count, self.settings = core_count, settings
        self.min_share, self.group_index = settings.min_share, settings.group_index
        self.queue_limit, self.max_running = settings.queue_limit, settings.max_running
        self.queue: Final = FifoQueue() if settings.get_sort_key is None else SortedQueue(settings.get_sort_key)
        self.queued_work = 0.0  # In seconds of the whole CPU.
        self.load_monitor: LoadMonitor | None = None  # Receives the load under `fog_index`.
        self.has_drops = False  # Whether it has held a task that is dropped at its deadline.
        self.fog_index: i64 = -1
        self.slot_start: _SlotStart | None = None  # While starts are pending.

    def make_idle_copy(self, event_queue: EventQueue, listener: ActivityListener) -> QueuedCpu:
        raise NotImplementedError

    def start_executions(self) -> None:
        """Start every waiting execution that can start now."""
        raise NotImplementedError

    def start_execution(self, execution: Execution, share: float) -> None:
        raise NotImplementedError

    def has_room(self, task: TaskDemand, cpu_demand: float) -> bool:
        """Return whether `task` would start at once with a full grant, and displace nothing."""
        raise NotImplementedError

    def get_remaining_runtime(self, execution: Execution) -> float:
        """Return the seconds that the running `execution` still needs at a full grant."""
        return max(0.0, execution.runtime - (self.event_queue.now - execution.resumed) * execution.share)

    def submit_activity(self, execution: Execution) -> i64:
        if execution.min_share < self.min_share:
            execution.min_share = self.min_share
        if not self.can_grant(execution.task, execution.cpu_demand, execution.min_share):
            return NEVER_FITS
        if self.event_queue.time_slots is not None:
            self.enqueue_execution(execution)
            self._get_slot_start().new_executions.append(execution)
        elif self.has_room(execution.task, execution.cpu_demand):
            self.start_execution(execution, 1.0)
        else:
            if is_full := float(self.queued_count) >= self.queue_limit:
                self.complete_due_executions()  # Rounding must not cause a drop.
                is_full = float(self.queued_count) >= self.queue_limit
            self.enqueue_execution(execution)
            self.start_executions()
            if is_full and execution.is_waiting:
                self.cancel_activity(execution)
                return QUEUE_FULL
        return DONE

    def enqueue_execution(self, execution: Execution) -> None:
        self.queue.push_execution(execution)
        self.set_waiting(execution, True)

    def dequeue_execution(self, execution: Execution) -> None:
        self.queue.remove_execution(execution)
        self.set_waiting(execution, False)

    @final
    def set_waiting(self, execution: Execution, is_waiting: bool) -> None:
        sign = 1.0 if is_waiting else -1.0
        execution.is_waiting = is_waiting
        self.queued_count += 1 if is_waiting else -1
        self.queued_cpu += sign * execution.cpu_demand
        self.queued_work = self.queued_work + sign * execution.get_work() if self.queued_count else 0.0

    @final
    def set_free_resources(self, cpu: float, memory: float) -> None:
        self.free_cpu, self.free_memory = cpu, memory
        if self.load_monitor is not None:
            self.load_monitor.record_load(self.fog_index, (self.capacity - cpu) / self.capacity, self.event_queue.now)

    def cancel_activity(self, activity: Activity) -> None:
        if cast(Execution, activity).is_waiting:
            self.dequeue_execution(cast(Execution, activity))
        else:
            super().cancel_activity(activity)

    @final
    def reschedule_activities(self) -> None:
        if self.queued_count:
            if self.event_queue.time_slots is None:
                self.start_executions()
            else:
                self._get_slot_start()

    def _get_slot_start(self) -> _SlotStart:
        if self.slot_start is None:
            self.slot_start, event_queue = _SlotStart(self), self.event_queue
            boundary = event_queue.round_up_time(event_queue.now)
            event_queue.schedule_priority_event(boundary, self.slot_start, START_PRIORITY)
        return self.slot_start

    def list_waiting(self) -> list[Execution]:
        return self.list_waiting_head(self.queued_count)

    def list_waiting_head(self, count: i64) -> list[Execution]:
        """Return the first `count` waiting executions."""
        return self.queue.list_range(0, count)

    def waits_for_whole_queue(self, task: TaskDemand, cpu_demand: float) -> bool:
        """Return whether `task` would be behind every waiting execution."""
        return self.queue.get_rank(task, self.get_runtime(task, cpu_demand)) == self.queue.size

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        if self.has_room(task, cpu_demand):
            return self.event_queue.round_up_time(arrival_time)
        return self.simulate_arrival(task, cpu_demand, arrival_time, min_share, False)

    def predict_finish_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        if self.min_share == 1 and not self.is_shared:
            return super().predict_finish_time(task, cpu_demand, arrival_time, min_share)
        return self.simulate_arrival(task, cpu_demand, arrival_time, min_share, True)

    def simulate_arrival(
        self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float, until_finish: bool
    ) -> float:
        """Run a copy of this CPU, and return the start time of `task` on it or, with `until_finish`, its finish."""
        if arrival_time == INFINITY:
            return INFINITY
        snapshot = CpuSnapshot(self, REPLAY_LIMIT)
        simulation = CpuSimulation(snapshot, None)
        probe = Execution(task, simulation.cpu, cpu_demand, min(1.0, min_share))
        omitted_work = snapshot.omitted_work
        if omitted_work and self.settings.get_sort_key is not None:
            rank = self.queue.get_rank(task, probe.runtime)
            omitted_work = max(0.0, self.queue.get_prefix_work(rank) - snapshot.copied_work)
        submission = CallbackEvent(simulation.submit_probe, probe)
        simulation.cpu.event_queue.schedule_priority_event(
            max(arrival_time, snapshot.time), submission, ARRIVAL_PRIORITY
        )
        return simulation.run_probe(probe, until_finish) + omitted_work

    def predict_waiting_time(self, execution: Execution, until_finish: bool) -> float:
        simulation = CpuSimulation(CpuSnapshot(self, self.queued_count), execution.task)
        probe = next(copy for copy in simulation.cpu.list_waiting() if copy.task is execution.task)
        return simulation.run_probe(probe, until_finish)


@final
class _SlotStart(Event):
    """The starts at a boundary. The queue's limit applies after them, to the executions that are new."""

    def __init__(self, cpu: QueuedCpu) -> None:
        self.key = UNSCHEDULED
        self.cpu = cpu
        self.new_executions: list[Execution] = []

    def process_event(self) -> None:
        cpu = self.cpu
        cpu.slot_start = None
        cpu.start_executions()
        while float(cpu.queued_count) > cpu.queue_limit and self.new_executions:
            execution = self.new_executions.pop()
            if execution.is_waiting and not execution.started >= 0:
                cpu.listener.reject_execution(execution)


@final
class CpuSnapshot:
    """The state of a CPU at one time, with at most `waiting_limit` waiting executions. The rest is `omitted_work`."""

    def __init__(self, cpu: QueuedCpu, waiting_limit: i64) -> None:
        self.cpu, self.time = cpu, cpu.event_queue.now
        self.running = cpu.list_activities()
        self.waiting = cpu.list_waiting_head(waiting_limit) if cpu.queued_count else _NO_EXECUTIONS
        self.omitted_count = cpu.queued_count - len(self.waiting)
        values, copied_work = vec[float](capacity=2 * len(self.running) + len(self.waiting)), 0.0
        self.running_work = 0.0  # Like `copied_work`, in seconds of the whole CPU.
        for activity in self.running:
            execution = cast(Execution, activity)
            remaining_runtime = cpu.get_remaining_runtime(execution)
            values = append(append(values, remaining_runtime), execution.share)
            self.running_work += remaining_runtime * execution.cpu_demand / cpu.capacity
        for execution in self.waiting:
            values = append(values, execution.runtime)
            copied_work += execution.get_work()
        self.values, self.copied_work = values, copied_work
        self.omitted_work = max(0.0, cpu.queued_work - copied_work) if self.omitted_count else 0.0

    def restore_cpu(self, listener: ActivityListener) -> QueuedCpu:
        """Return a new CPU in this state, on an event queue of its own."""
        event_queue = EventQueue()
        event_queue.now, event_queue.time_slots = self.time, self.cpu.event_queue.time_slots
        cpu = self.cpu.make_idle_copy(event_queue, listener)
        cpu.queue_limit = self.cpu.queue_limit - float(self.omitted_count)
        index: i64 = 0
        for activity in self.running:
            cpu.start_execution(self._copy_execution(cast(Execution, activity), cpu, index), self.values[index + 1])
            index += 2
        for execution in self.waiting:
            cpu.enqueue_execution(self._copy_execution(execution, cpu, index))
            index += 1
        return cpu

    def _copy_execution(self, execution: Execution, cpu: QueuedCpu, index: i64) -> Execution:
        copy = Execution(execution.task, cpu, execution.cpu_demand, execution.min_share)
        copy.runtime = self.values[index]
        return copy


def _pause_queue(event_queue: EventQueue) -> None:
    event_queue.is_paused = True


@final
class _EndLog(ActivityListener):
    def __init__(self) -> None:
        self.ended: dict[Activity, bool] = {}  # Whether each execution completed.

    def complete_execution(self, execution: Activity) -> None:
        self.ended[execution] = True

    def suspend_execution(self, execution: Activity) -> None:
        pass

    def reject_execution(self, execution: Activity) -> None:
        if execution not in self.ended:
            self.ended[execution], cpu = False, cast(Execution, execution).cpu
            cpu.cancel_activity(execution)
            cpu.reschedule_activities()


@final
class CpuSimulation:
    """Runs a snapshot forward by the CPU's own rules, deadline drops included, to predict one execution: the probe."""

    def __init__(self, snapshot: CpuSnapshot, probe_task: TaskDemand | None) -> None:
        log = _EndLog()
        self.ended = log.ended
        self.cpu = cpu = snapshot.restore_cpu(log)
        for execution in self._list_executions():
            if execution.task.drop_time < INFINITY and execution.task is not probe_task:
                drop = CallbackEvent(log.reject_execution, execution)
                drop_time = max(execution.task.drop_time, snapshot.time)
                cpu.event_queue.schedule_priority_event(drop_time, drop, DROP_PRIORITY)
        cpu.reschedule_activities()

    def run_until(self, time: float) -> None:
        """Run the events that precede a task that arrives at `time`."""
        event_queue = self.cpu.event_queue
        if time > event_queue.now:
            event_queue.schedule_priority_event(time, CallbackEvent(_pause_queue, event_queue), ARRIVAL_PRIORITY)
            event_queue.run_events(False)

    def submit_probe(self, probe: Execution) -> None:
        if probe.runtime == INFINITY or self.cpu.submit_activity(probe) != DONE:
            self.ended[probe] = False

    def run_probe(self, probe: Execution, until_finish: bool) -> float:
        """Return the start or the finish of `probe`, and close this simulation."""
        event_queue = self.cpu.event_queue
        while probe not in self.ended and (until_finish or not probe.started >= 0):
            event_queue.run_events(True)
        time = INFINITY if not self.ended.get(probe, True) else probe.finished if until_finish else probe.started
        self.close_simulation()
        return time

    def _list_executions(self) -> list[Activity]:
        executions = self.cpu.list_activities()
        executions += self.cpu.list_waiting()
        return executions

    def close_simulation(self) -> None:
        """Break the reference cycles, whose collection would take several times as long as the prediction."""
        for execution in reversed(self._list_executions()):
            self.cpu.cancel_activity(execution)
        self.cpu.event_queue.clear_events()
        self.cpu.slot_start = None
        self.ended.clear()
