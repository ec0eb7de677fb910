"""Bounds the random outages that validation, which knows only `duration` and mean times, cannot."""

from collections.abc import Iterator

from fogsim.engine.engine import Engine
from fogsim.engine.state import TaskState
from fogsim.errors import Problem, ScenarioError
from fogsim.kernel.heap import CallbackEvent
from fogsim.resources.cpu import Execution
from fogsim.scenario.sections.failures import Failures

Interval = tuple[float, float]

# An excess outage is a random one after `duration`, or far beyond the expected count before it.
MAX_EXCESS_OUTAGES = 250_000


class OutageLimit:
    def __init__(self, engine: Engine, duration: float) -> None:
        self.engine, self.duration = engine, duration
        self.excess_count = 0
        self.outage_rate = 0.0  # Per second, of all fogs and links together.

    def watch_intervals(self, intervals: Iterator[Interval], failures: Failures, key: str) -> Iterator[Interval]:
        """Yield the random `intervals` of one fog or link, and raise ScenarioError past `MAX_EXCESS_OUTAGES`."""
        duration = self.duration
        self.outage_rate += failures.rate
        for index, interval in enumerate(intervals):
            yield interval
            if interval[0] > duration or index > 100 + 10 * failures.rate * duration:
                self.excess_count += 1
                self._check_count(interval[0], key)

    def _check_count(self, time: float, key: str) -> None:
        duration, is_exceeded = self.duration, self.excess_count > MAX_EXCESS_OUTAGES
        # Projecting reads the whole event queue, so it is done only when the count is a power of two.
        if not is_exceeded and self.excess_count.bit_count() == 1:
            time = max(time, self._find_earliest_end())
            is_exceeded = self.outage_rate * (time - duration) > MAX_EXCESS_OUTAGES
        if is_exceeded:
            cause = (
                f"after the duration of {duration:g} s, since the run lasts until at least {time:.6g} s; "
                "lengthen up and down, or shorten the tasks' runtime, transfers and retries"
                if time > duration
                else "beyond the count that the means of up and down imply; lower their variance"
            )
            raise ScenarioError(
                Problem(f"gives more than the limit of {MAX_EXCESS_OUTAGES:,} outages {cause}", f"{key}.failures")
            )

    def _find_earliest_end(self) -> float:
        """Return the time of the last scheduled task event that no outage can cancel."""
        end_time = 0.0
        for time, event in self.engine.event_queue.long_events.list_entries():
            subject = event.argument if isinstance(event, CallbackEvent) else event
            task = subject.task if isinstance(subject, Execution) else subject
            if isinstance(task, TaskState) and task.node.used_links is None:
                end_time = max(end_time, time)
        return end_time
