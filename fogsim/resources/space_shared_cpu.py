"""A CPU whose executions hold their grants until they finish."""

from __future__ import annotations

from typing import Final, cast, final

from mypy_extensions import i64

from fogsim.kernel.event_queue import INFINITY, ROUNDING_FACTOR, EventQueue
from fogsim.records.schema import DONE, NEVER_FITS, QUEUE_FULL
from fogsim.resources.activity import Activity, ActivityListener, TaskDemand
from fogsim.resources.cpu import Execution, compute_grant_fraction
from fogsim.resources.forecast import Forecast, compute_allocation
from fogsim.resources.queued_cpu import CpuSettings, QueuedCpu

_MAX_UNUSED_COUNT: Final = 256  # After this many starts with no prediction, a forecast is not worth updating.


class GrantingCpu(QueuedCpu):
    """Each running execution holds a grant: a fixed share of its demands for CPU and memory."""

    @final
    def get_free_share(self, task: TaskDemand, cpu_demand: float) -> float:
        if float(self.size) >= self.max_running:
            return 0.0
        return compute_grant_fraction(cpu_demand, task.memory, self.free_cpu, self.free_memory)

    def has_room(self, task: TaskDemand, cpu_demand: float) -> bool:
        return not self.queued_count and self.get_free_share(task, cpu_demand) == 1

    def start_execution(self, execution: Execution, share: float) -> None:
        cpu, memory, runtime = compute_allocation(execution, share, self.free_cpu, self.free_memory)
        execution.share, execution.cpu_held, execution.memory_held = share, cpu, memory
        self.begin_segment(execution, self.event_queue.now)
        self.schedule_finish(execution, execution.resumed + runtime)
        self.set_free_resources(self.free_cpu - cpu, self.free_memory - memory)

    def release_execution(self, execution: Execution) -> None:
        super().release_execution(execution)
        self.set_free_resources(self.free_cpu + execution.cpu_held, self.free_memory + execution.memory_held)

    def complete_due_executions(self) -> None:
        event_queue = self.event_queue
        latest_time = event_queue.now * ROUNDING_FACTOR
        if event_queue.long_events.size and event_queue.long_events.times[0] <= latest_time:
            for activity in self.list_activities():
                execution = cast(Execution, activity)
                if execution.key and execution.finished <= latest_time:
                    event_queue.cancel_event(execution)
                    execution.finished = event_queue.now
                    self.invalidate_forecast()
                    execution.process_event()

    def invalidate_forecast(self) -> None:
        pass


@final
class SpaceSharedCpu(GrantingCpu):
    """Starts the execution at the head of `queue` once it can be granted its minimum share."""

    def __init__(
        self, event_queue: EventQueue, listener: ActivityListener, core_speed: float, core_count: float, memory: float,
        settings: CpuSettings,
    ) -> None:  # fmt: skip
        super().__init__(event_queue, listener, core_speed, core_count, memory, settings)
        self.forecast: Forecast | None = None

    def make_idle_copy(self, event_queue: EventQueue, listener: ActivityListener) -> QueuedCpu:
        return SpaceSharedCpu(event_queue, listener, self.core_speed, self.core_count, self.memory, self.settings)

    def invalidate_forecast(self) -> None:
        self.forecast = None

    def submit_activity(self, execution: Execution) -> i64:
        if self.event_queue.time_slots is not None:
            return super().submit_activity(execution)
        if execution.min_share < self.min_share:
            execution.min_share = self.min_share
        share = self._get_immediate_share(execution)
        if share < 1 and (share >= execution.min_share or float(self.queued_count) >= self.queue_limit):
            self.complete_due_executions()  # Rounding must not cause a partial grant or a drop.
            share = self._get_immediate_share(execution)
        if share >= execution.min_share:
            if self.queued_count:
                self.forecast = None
            self.start_execution(execution, share)
        elif not self.can_grant(execution.task, execution.cpu_demand, execution.min_share):
            return NEVER_FITS
        elif float(self.queued_count) >= self.queue_limit:
            return QUEUE_FULL
        else:
            self.enqueue_execution(execution)
        return DONE

    def _get_immediate_share(self, execution: Execution) -> float:
        """Return the grant that `execution` would get now, or 0 behind waiting executions."""
        if self.queued_count and self.queue.get_rank(execution.task, execution.runtime):
            return 0.0
        return self.get_free_share(execution.task, execution.cpu_demand)

    def enqueue_execution(self, execution: Execution) -> None:
        rank = self.queue.push_execution(execution)
        self.set_waiting(execution, True)
        self.has_drops = self.has_drops or execution.task.drop_time < INFINITY
        if self.forecast is not None and rank < self.forecast.replayed_count:
            self.forecast = None

    def start_execution(self, execution: Execution, share: float) -> None:
        super().start_execution(execution, share)
        if (forecast := self.forecast) is not None:
            forecast.unused_count += 1
            if self.has_drops and not forecast.droppable.pop(execution, True):
                self.forecast = None
            elif forecast.replayed_count:
                forecast.replayed_count -= 1
            elif forecast.unused_count < _MAX_UNUSED_COUNT:
                forecast.hold_resources(execution, execution.finished, execution.cpu_held, execution.memory_held)
            else:
                self.forecast = None

    def release_execution(self, execution: Execution) -> None:
        super().release_execution(execution)
        if self.forecast is not None:
            self.forecast.follow_release()

    def cancel_activity(self, activity: Activity) -> None:
        execution, forecast = cast(Execution, activity), self.forecast
        # A forecast includes deadline drops, so only other cancellations invalidate it.
        is_drop = self.event_queue.now >= execution.task.drop_time
        if forecast is not None and not (is_drop and (not execution.is_waiting or forecast.follow_drop(execution))):
            self.forecast = None
        super().cancel_activity(activity)

    def start_executions(self) -> None:
        while self.queued_count:
            head = self.queue.get_head()
            share = self.get_free_share(head.task, head.cpu_demand)
            if share < head.min_share:
                return
            self.dequeue_execution(head)
            self.start_execution(head, share)

    def predict_start_time(self, task: TaskDemand, cpu_demand: float, arrival_time: float, min_share: float) -> float:
        if not self.capacity:
            return INFINITY
        arrival_time = self.event_queue.round_up_time(arrival_time)
        rank = self.queue.get_rank(task, self.get_runtime(task, cpu_demand)) if self.queued_count else 0
        min_share = 1.0 if min_share >= 1 else min_share if min_share > self.min_share else self.min_share
        if not rank and self.get_free_share(task, cpu_demand) >= min_share:
            return arrival_time
        start_time = self._predict_start_at_rank(rank, cpu_demand, task.memory, min_share)
        latest_time = arrival_time * ROUNDING_FACTOR
        if start_time <= latest_time:
            return arrival_time
        if float(self.queued_count) >= self.queue_limit:
            if self.event_queue.time_slots is not None or self.has_drops:
                return self.simulate_arrival(task, cpu_demand, arrival_time, min_share, False)
            if self._predict_next_start_time() > latest_time:
                return INFINITY
        return start_time

    def predict_waiting_time(self, execution: Execution, until_finish: bool) -> float:
        if until_finish:
            return super().predict_waiting_time(execution, until_finish)
        rank = self.list_waiting().index(execution)
        return self._predict_start_at_rank(rank, execution.cpu_demand, execution.task.memory, execution.min_share)

    def _predict_start_at_rank(self, rank: i64, cpu: float, memory: float, min_share: float) -> float:
        replay_count = min(rank, self.queue.get_replay_limit()) if rank else 0
        forecast = self.forecast
        if forecast is None or forecast.replayed_count > replay_count:
            forecast = self.forecast = Forecast(self, self.max_running)
        forecast.unused_count = 0
        if forecast.replayed_count < replay_count:
            for execution in self.queue.list_range(forecast.replayed_count, replay_count):
                forecast.replay_execution(execution)
        start_time = forecast.find_start_time(cpu, memory, min_share)
        if rank > replay_count:  # Beyond the replay limit, executions count as a fluid that fills the CPU.
            start_time = start_time + self.queue.get_prefix_work(rank) - self.queue.get_prefix_work(replay_count)
        return self.event_queue.round_up_time(start_time)

    def _predict_next_start_time(self) -> float:
        if not self.queued_count:
            return INFINITY
        head = self.queue.get_head()
        return Forecast(self, self.max_running).find_start_time(head.cpu_demand, head.task.memory, head.min_share)
