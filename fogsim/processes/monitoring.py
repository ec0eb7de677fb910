"""Periodic reports, through which policies see every node but their own."""

from __future__ import annotations

from typing import cast, final

from fogsim.engine.state import NodeState
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.kernel.event_queue import REPORT_PRIORITY
from fogsim.kernel.heap import UNSCHEDULED, Event
from fogsim.kernel.time_slots import TimeSlots
from fogsim.records.recorder import Recorder
from fogsim.resources.queued_cpu import QueuedCpu
from fogsim.resources.reported_cpu import make_report


@final
class _Delivery(Event):
    """The current reports of `nodes`."""

    def __init__(self, nodes: list[NodeState]) -> None:
        self.key = UNSCHEDULED
        self.nodes = nodes
        self.reports = [
            make_report(cast(QueuedCpu, node.cpu), node.inbound_cpu, node.measure_energy()) for node in nodes
        ]

    def process_event(self) -> None:
        for index, node in enumerate(self.nodes):
            if node.report is not None:
                node.report.discard_replay()
            node.report = self.reports[index]


@final
class Monitor(Event):
    """Each of `nodes` that is up publishes its state at every multiple of `period`, before the events of that time."""

    def __init__(
        self, env: SimulationEnvironment, recorder: Recorder, nodes: list[NodeState], period: float, latency: float,
        counted_period: tuple[float, float],
    ) -> None:  # fmt: skip
        """The reports from the start of `counted_period` until before its end are control messages."""
        self.key = UNSCHEDULED
        self.env, self.event_queue, self.recorder, self.nodes = env, env.event_queue, recorder, nodes
        self.times, self.latency, self.counted_period = TimeSlots(period), latency, counted_period
        _Delivery(nodes).process_event()  # Before its first report arrives, a node looks idle.
        self.event_queue.schedule_priority_event(0.0, self, REPORT_PRIORITY)

    def process_event(self) -> None:
        if self.env.end_time is not None:
            return
        event_queue, now = self.event_queue, self.event_queue.now
        delivery = _Delivery([node for node in self.nodes if node.is_up])
        if self.latency:
            event_queue.schedule_priority_event(now + self.latency, delivery, REPORT_PRIORITY)
        else:
            delivery.process_event()
        if self.counted_period[0] <= now < self.counted_period[1]:
            self.recorder.control_message_count += len(delivery.nodes)
        self.env.simpy_event_count += 1  # As for any periodic process, so that a deadlock is detected.
        event_queue.schedule_priority_event(self.times.round_up(now + self.times.length / 2), self, REPORT_PRIORITY)
