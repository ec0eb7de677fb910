"""Drops a task at its deadline."""

from typing import final

from fogsim.engine.engine import Engine
from fogsim.engine.state import TaskState, TaskTimer
from fogsim.kernel.event_queue import DROP_PRIORITY, ROUNDING_FACTOR
from fogsim.records.schema import DEADLINE_PASSED


@final
class DeadlineTimer(TaskTimer):
    def __init__(self, engine: Engine, task: TaskState) -> None:
        super().__init__(task)
        self.engine = engine
        task.drop_time = max(task.due, engine.event_queue.now)
        engine.event_queue.schedule_priority_event(task.drop_time, self, DROP_PRIORITY)

    def process_event(self) -> None:
        task, event_queue = self.task, self.engine.event_queue
        assert task is not None
        latest_time = task.drop_time * ROUNDING_FACTOR
        # A result that is late only by rounding is in time. Slot boundaries have no rounding error.
        if event_queue.time_slots is None and event_queue.now < latest_time and _has_event_by(task, latest_time):
            event_queue.schedule_priority_event(latest_time, self, DROP_PRIORITY)
        else:
            self.engine.abort_task(task, DEADLINE_PASSED)


def _has_event_by(task: TaskState, time: float) -> bool:
    """Return whether an activity of `task`, or of one of its subtasks, may advance by `time`."""
    if (transfer := task.transfer) is not None:
        return transfer.link.get_next_event_time(transfer) <= time
    if (execution := task.execution) is not None:
        return not execution.is_waiting and execution.cpu.get_next_event_time(execution) <= time
    if task.group is None or task.subtask_index >= 0:
        return False
    return any(_has_event_by(subtask, time) for subtask in task.group.subtasks)
