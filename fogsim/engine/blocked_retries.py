"""The retries that wait for the end of an outage."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Final, final

from fogsim.engine.state import BLOCKED, NodeState, TaskState
from fogsim.kernel.event_queue import EventQueue
from fogsim.kernel.heap import CallbackEvent

# Movement raises no event, so a moving device is polled. The interval, in seconds, grows with the wait.
_MIN_POLL_INTERVAL: Final = 0.1
_POLL_BACKOFF: Final = 0.05


@final
class _BlockedRetry:
    def __init__(self, task: TaskState, blocked_time: float) -> None:
        self.task, self.retry_count, self.blocked_time = task, task.retry_count, blocked_time

    def is_cancelled(self) -> bool:
        return self.task.state != BLOCKED or self.task.retry_count != self.retry_count


@final
class BlockedRetries:
    """Retries with the same node, destination and entry fog share a FIFO queue, so a check reads only its head."""

    def __init__(
        self, event_queue: EventQueue, is_blocked: Callable[[TaskState], bool],
        resume_task: Callable[[TaskState, float], None],
    ) -> None:  # fmt: skip
        self.event_queue, self.is_blocked, self.resume_task = event_queue, is_blocked, resume_task
        # By destination, which is the device for a result and for a task that has no decision yet.
        self.queues: dict[NodeState, dict[tuple[int, int], deque[_BlockedRetry]]] = {}
        self.poll_start_times: dict[NodeState, float] = {}

    def add_retry(self, task: TaskState) -> None:
        device, destination, now = task.device, task.destination, self.event_queue.now
        key = int(task.node.index), int(task.entry_fog.index) if destination is device else -1
        self.queues.setdefault(destination, {}).setdefault(key, deque()).append(_BlockedRetry(task, now))
        if destination is device and device.coverage is not None and device not in self.poll_start_times:
            self.poll_start_times[device] = now
            self.event_queue.schedule_event(now + _MIN_POLL_INTERVAL, CallbackEvent(self.poll_device, device))

    def schedule_check(self, device: NodeState | None) -> None:
        """Check the retries after a change to the access link of `device`, or with None to a fog or a wired link."""
        # An event of its own follows the other outages that start or end at this time.
        if self.queues and (device is None or device in self.queues):
            self.event_queue.schedule_short_event(self.event_queue.now, CallbackEvent(self.resume_unblocked, device))

    def poll_device(self, device: NodeState) -> None:
        self.resume_unblocked(device)
        if device in self.queues:
            now = self.event_queue.now
            interval = max(_MIN_POLL_INTERVAL, _POLL_BACKOFF * (now - self.poll_start_times[device]))
            self.event_queue.schedule_event(now + interval, CallbackEvent(self.poll_device, device))
        else:
            del self.poll_start_times[device]

    def resume_unblocked(self, device: NodeState | None) -> None:
        for destination in list(self.queues) if device is None else [device]:
            queues = self.queues.get(destination, {})
            for key, queue in list(queues.items()):
                while len(queue) and (queue[0].is_cancelled() or not self.is_blocked(queue[0].task)):
                    retry = queue.popleft()
                    if not retry.is_cancelled():
                        self.resume_task(retry.task, retry.blocked_time)
                if not len(queue):
                    del queues[key]
            if not queues:
                self.queues.pop(destination, None)
