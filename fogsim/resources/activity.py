"""What every resource has in common. An activity is one task's use of one resource."""

from __future__ import annotations

from typing import Final

from mypy_extensions import i32, i64

from fogsim.kernel.event_queue import INFINITY, EventQueue
from fogsim.kernel.heap import UNSCHEDULED, Event


class TaskDemand:
    """What a task requires of a CPU. `cpu`, `runtime` and `cycles` are NaN where the workload omits them."""

    def __init__(
        self, device_index: i32, cpu: float, memory: float, runtime: float, cycles: float, priority: float, due: float
    ) -> None:
        self.cpu, self.memory, self.runtime, self.cycles = cpu, memory, runtime, cycles
        self.device_index, self.priority, self.due = device_index, priority, due
        self.runtimes: list[float] | None = None  # By group index; infinite for a group that cannot run the task.
        self.drop_time = INFINITY  # `due`, if the task is dropped then.

    def get_cpu_demand(self, resource: Resource, core_speed: float) -> float:
        """Return the hertz that the task requires of `resource`."""
        return self.cpu if self.cpu > 0 else core_speed


class Activity(Event):
    """Its event is its completion. It is a node of at most one `ActivityList`."""

    def __init__(self, task: TaskDemand) -> None:
        self.key = UNSCHEDULED
        self.task: Final = task
        self.previous: Activity | None = None
        self.next: Activity | None = None


class ActivityListener:
    """Receives the activities that resources complete."""

    def complete_execution(self, execution: Activity) -> None:
        raise NotImplementedError

    def complete_transfer(self, transfer: Activity) -> None:
        raise NotImplementedError

    def suspend_execution(self, execution: Activity) -> None:
        """Called when preemption has ended a segment of `execution`."""
        raise NotImplementedError

    def reject_execution(self, execution: Activity) -> None:
        """Cancel the waiting `execution`, which exceeds its queue's limit after the starts of a slot."""
        raise NotImplementedError


class ActivityList:
    """A doubly linked list, so that any activity leaves it in constant time."""

    def __init__(self) -> None:
        self.first: Activity | None = None
        self.last: Activity | None = None
        self.size: i64 = 0

    def append_activity(self, activity: Activity) -> None:
        last = activity.previous = self.last
        if last is None:
            self.first = activity
        else:
            last.next = activity
        self.last = activity
        self.size += 1

    def remove_activity(self, activity: Activity) -> None:
        previous, following = activity.previous, activity.next
        if previous is None:
            self.first = following
        else:
            previous.next = following
        if following is None:
            self.last = previous
        else:
            following.previous = previous
        activity.previous = activity.next = None
        self.size -= 1

    def list_activities(self) -> list[Activity]:
        activities, activity = [], self.first
        while activity is not None:
            activities.append(activity)
            activity = activity.next
        return activities


class Resource(ActivityList):
    """Serves activities, and reports each completion to `listener`.

    To cancel activities, call `cancel_activity` for each and then `reschedule_activities` once. In between, nothing
    starts or moves up, so a failure neither starts what it is about to cancel nor takes quadratic time.
    """

    def __init__(self, event_queue: EventQueue, listener: ActivityListener) -> None:
        super().__init__()
        self.event_queue: Final = event_queue
        self.listener: Final = listener

    def cancel_activity(self, activity: Activity) -> None:
        """Release what `activity` holds, and truncate its times to the present."""
        raise NotImplementedError

    def reschedule_activities(self) -> None:
        """Give what cancellations have released to the remaining activities."""
