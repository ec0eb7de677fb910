"""A CPU on which an execution suspends the running ones that sort behind it."""

from __future__ import annotations

from typing import Any, cast, final

from fogsim.kernel.event_queue import NAN, ROUNDING_FACTOR, EventQueue
from fogsim.resources.activity import ActivityListener
from fogsim.resources.cpu import Execution
from fogsim.resources.queued_cpu import QueuedCpu
from fogsim.resources.queues import SortedQueue
from fogsim.resources.space_shared_cpu import GrantingCpu


@final
class PreemptiveCpu(GrantingCpu):
    """Preemptive resume. An execution preempts only if it then fits in full; otherwise it may take a partial grant."""

    def make_idle_copy(self, event_queue: EventQueue, listener: ActivityListener) -> QueuedCpu:
        return PreemptiveCpu(event_queue, listener, self.core_speed, self.core_count, self.memory, self.settings)

    def start_executions(self) -> None:
        queue = cast(SortedQueue, self.queue)
        while self.queued_count:
            head = queue.get_head()
            share = self.get_free_share(head.task, head.cpu_demand)
            if share < 1:
                victims = self._select_victims(head, queue)
                if victims is None:
                    return
                for victim in victims:
                    self._suspend_execution(victim)
                share = 1.0 if victims else share
            if share < head.min_share:
                return
            self.dequeue_execution(head)
            self.start_execution(head, share)

    def _select_victims(self, head: Execution, queue: SortedQueue) -> list[Execution] | None:
        """Return the executions to suspend for `head`, or None if one is finishing now and must complete first."""
        head_key, latest_time = queue.get_head_key(), self.event_queue.now * ROUNDING_FACTOR
        candidates: list[Execution] = []
        keys: list[Any] = []
        activity = self.last  # Of equal keys, the latest start is suspended first.
        while activity is not None:
            running, activity = cast(Execution, activity), activity.previous
            if running.finished <= latest_time:
                return None
            # The factor keeps the rounding of a remaining runtime from breaking a tie.
            remaining = self.get_remaining_runtime(running) - running.finished * (ROUNDING_FACTOR - 1)
            key = queue.get_sort_key(running.task, remaining)
            if head_key < key:
                candidates.append(running)
                keys.append(key)
        victims: list[Execution] = []
        cpu, memory = self.free_cpu, self.free_memory
        while candidates:
            index = keys.index(max(keys))
            del keys[index]
            victims.append(victim := candidates.pop(index))
            cpu, memory = cpu + victim.cpu_held, memory + victim.memory_held
            if head.cpu_demand <= cpu and head.task.memory <= memory:
                return victims
        return []

    def _suspend_execution(self, execution: Execution) -> None:
        remaining_runtime = self.get_remaining_runtime(execution)
        self.cancel_activity(execution)
        self.listener.suspend_execution(execution)
        execution.runtime = remaining_runtime
        self.enqueue_execution(execution)
        if execution.started == self.event_queue.now:  # It has done no work, so it has not started.
            execution.started = execution.resumed = execution.finished = NAN
