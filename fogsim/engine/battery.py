"""A device's battery."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from fogsim.engine.engine import Engine
from fogsim.engine.outages import fail_tasks, list_tasks
from fogsim.engine.state import ENDED, NodeState, PowerSupply
from fogsim.kernel.event_queue import DROP_PRIORITY, INFINITY, ROUNDING_FACTOR
from fogsim.records.schema import BATTERY_EMPTY, NODE_DOWN
from fogsim.resources.activity import Activity
from fogsim.resources.cpu import Execution
from fogsim.resources.link import Transfer

_EMPTY_SHARE: Final = 1e-12  # Of the capacity.


@final
class Battery(PowerSupply):
    """Its event is the earliest time at which it could be empty, given an upper bound on the device's power.

    Each check computes the exact charge and a new bound, so the checks converge on the time of depletion.
    """

    def __init__(
        self, engine: Engine, device: NodeState, capacity: float, record_depletion: Callable[[int, float], None]
    ) -> None:
        super().__init__(capacity)
        self.engine, self.device, self.record_depletion = engine, device, record_depletion
        self.max_cycle_energy = self.max_power_scale = 0.0  # Since the CPU, or the uplink, was last idle.
        # The charge is at least `min_charge` - `max_power` x (now - `bound_time`).
        self.min_charge, self.max_power, self.bound_time = capacity, device.meter.idle_power, 0.0
        self.check_time = INFINITY
        self._schedule_check()

    def add_execution(self, execution: Execution) -> None:
        cpu = self.device.cpu
        cycle_energy = self.device.meter.get_cycle_energy(cpu, min(execution.cpu_demand, cpu.capacity), 1.0)
        is_alone = cpu.size + cpu.queued_count == 1
        self.max_cycle_energy = cycle_energy if is_alone else max(self.max_cycle_energy, cycle_energy)
        self._raise_power_bound()

    def add_transfer(self, transfer: Transfer) -> None:
        if transfer.link is self.device.uplink:
            is_alone = transfer.link.size == 1
            self.max_power_scale = transfer.power_scale if is_alone else max(self.max_power_scale, transfer.power_scale)
        self._raise_power_bound()

    def is_empty(self) -> bool:
        if not self.device.is_up:
            return True
        is_check_due = self.check_time <= self.engine.event_queue.now * ROUNDING_FACTOR
        return is_check_due and self.capacity - self.device.measure_energy() <= self.capacity * _EMPTY_SHARE

    def _compute_power_bound(self) -> float:
        """Return the most watts that the device's present activities can draw at once."""
        device, meter, cpu = self.device, self.device.meter, self.device.cpu
        receive_concurrency = device.downlink.get_concurrency()
        for link in meter.peer_transfers:
            receive_concurrency += link.get_concurrency()
        return (
            meter.idle_power
            + self.max_cycle_energy * min(cpu.capacity, cpu.running_cpu + cpu.queued_cpu)
            + meter.transmit_power * self.max_power_scale * device.uplink.get_concurrency()
            + meter.receive_power * receive_concurrency
        )

    def _raise_power_bound(self) -> None:
        if (power := self._compute_power_bound()) > self.max_power:
            now = self.engine.event_queue.now
            self.min_charge -= self.max_power * (now - self.bound_time)
            self.max_power, self.bound_time = power, now
            self._schedule_check()

    def _schedule_check(self) -> None:
        if self.max_power:
            self.check_time = max(self.bound_time + self.min_charge / self.max_power, self.bound_time * ROUNDING_FACTOR)
            self.engine.event_queue.schedule_priority_event(self.check_time, self, DROP_PRIORITY)

    def process_event(self) -> None:
        self.min_charge = self.capacity - self.device.measure_energy()
        if self.min_charge > self.capacity * _EMPTY_SHARE:
            self.max_power, self.bound_time = self._compute_power_bound(), self.engine.event_queue.now
            self._schedule_check()
        elif self.device.is_up:
            self._shut_down()

    def _shut_down(self) -> None:
        """The device's own tasks fail. Those of its peers lose their attempt if they are here, or on a link to here."""
        engine, device = self.engine, self.device
        device.is_up = False
        self.record_depletion(int(device.index), engine.event_queue.now)
        activities: list[Activity] = [*device.cpu.list_waiting(), *device.cpu.list_activities()]
        for activity in device.uplink.list_activities():
            if isinstance(activity, Transfer) and not activity.cleared <= engine.event_queue.now:
                activities.append(activity)
        for transfers in device.meter.peer_transfers.values():
            activities.extend(transfers)
        hosted_tasks = [task for task in [*device.paused_tasks, *list_tasks(activities)] if task.device is not device]
        own_tasks = list(self.tasks)
        for task in own_tasks:
            engine.cancel_task(task)
        fail_tasks(engine, hosted_tasks, NODE_DOWN)
        for task in own_tasks:
            if task.state != ENDED:
                engine.retry_or_fail_task(task, BATTERY_EMPTY)
