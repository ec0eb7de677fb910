"""The SimPy environment."""

import simpy
from simpy.core import EmptySchedule, SimTime
from simpy.events import NORMAL, EventPriority

from fogsim.kernel.event_queue import EventQueue
from fogsim.kernel.heap import CallbackEvent


class SimulationEnvironment(simpy.Environment):
    """Keeps SimPy's events in one queue with the engine's, which cost a fraction of a SimPy event."""

    def __init__(self) -> None:
        self.event_queue = EventQueue()
        self.simpy_event_count = 0  # Processed so far.
        self.end_time: float | None = None  # Set when the run's work has ended; periodic processes then stop.
        super().__init__()

    @property
    def now(self) -> float:
        return self.event_queue.now

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: SimTime = 0) -> None:
        callback = CallbackEvent(self._process_event, event)
        self.event_queue.schedule_priority_event(self.now + float(delay), callback, priority - NORMAL)

    def _process_event(self, event: simpy.Event) -> None:
        # SimPy's own queue holds nothing but this event, so its own `step` runs the callbacks.
        self.simpy_event_count += 1
        super().schedule(event)
        super().step()

    def peek(self) -> float:
        return self.event_queue.get_next_time()

    def step(self) -> None:
        if self.event_queue.is_empty():
            raise EmptySchedule
        self.event_queue.run_events(True)

    def run_until_paused(self) -> bool:
        """Run until `pause` is called and return True, or until no event is left and return False."""
        self.event_queue.run_events(False)
        return self.event_queue.is_paused

    def end_run(self) -> None:
        self.end_time = self.now
        self.pause()

    def pause(self) -> None:
        """Make `run_until_paused` return before the next event."""
        self.event_queue.is_paused = True
