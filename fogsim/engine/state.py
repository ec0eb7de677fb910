"""The engine's mutable records of nodes and tasks. Policies see them through `views`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i32, i64, mypyc_attr

from fogsim.engine.energy import NO_METER
from fogsim.kernel.event_queue import INFINITY, NAN
from fogsim.kernel.heap import UNSCHEDULED, Event
from fogsim.records.schema import DONE
from fogsim.resources.activity import TaskDemand
from fogsim.resources.cpu import Cpu, Execution
from fogsim.resources.link import Link, Transfer
from fogsim.resources.reported_cpu import ReportedCpu

# Tiers, which index TIER_NAMES.
DEVICE: Final = 0
FOG: Final = 1
CLOUD: Final = 2
ROUTER: Final = 3
TIER_NAMES: Final = ("device", "fog", "cloud", "router")

# The states of a task.
DECIDING: Final = 0  # A hook is running, or the engine is between two activities.
HELD: Final = 1  # Until its decision is settled.
TRANSFERRING: Final = 2
DEFERRED: Final = 3  # Until `Choice.not_before`, or the delay of a retry.
EXECUTING: Final = 4  # Waiting or running on a CPU.
BLOCKED: Final = 5  # A retry that has no next hop until an outage ends.
WAITING_FOR_SUBTASKS: Final = 6
ENDED: Final = 7


@final
class Usage:
    """The joules that a task adds to idle power in each tier, and its price. It serves accounts and predictions."""

    def __init__(self) -> None:
        self.device_energy = self.fog_energy = self.cloud_energy = self.link_energy = self.cost = 0.0

    def add_execution(self, node: NodeState, cpu_demand: float, cycles: float, square_share: float) -> float:
        """Return the energy that is added."""
        energy = cycles * node.meter.get_cycle_energy(node.cpu, cpu_demand, square_share)
        if node.tier == DEVICE:
            self.device_energy += energy
        elif node.tier == FOG:
            self.fog_energy += energy
        else:
            self.cloud_energy += energy
        self.cost += cycles * node.meter.cycle_price
        return energy

    def add_transfer(
        self, source: NodeState, target: NodeState, link: Link, size: float, airtime: float, power_scale: float
    ) -> tuple[float, float]:
        """Return the energies that are added at `source` and at `target`."""
        energies = source.meter.transmit_power * power_scale * airtime, target.meter.receive_power * airtime
        self.device_energy += energies[0] + energies[1]
        self.link_energy += size * link.bit_energy
        self.cost += size * link.price
        return energies


class PowerSupply(Event):
    """A device's battery, as the engine uses it."""

    def __init__(self, capacity: float) -> None:
        self.key = UNSCHEDULED
        self.capacity = capacity
        self.tasks: dict[TaskState, None] = {}  # The device's unfinished ones.

    def add_execution(self, execution: Execution) -> None:
        """Take note of an execution that was submitted to the device's CPU."""
        raise NotImplementedError

    def add_transfer(self, transfer: Transfer) -> None:
        """Take note of a transfer that was submitted from or to the device."""
        raise NotImplementedError

    def is_empty(self) -> bool:
        raise NotImplementedError


class PeerCoverage:
    """Finds the other devices to which a device may send tasks."""

    def find_peers(self) -> list[NodeState]:
        """Return them nearest first, whether up or not."""
        raise NotImplementedError

    def is_in_range(self, peer: NodeState) -> bool:
        raise NotImplementedError

    def find_nearest_fog(self, device: NodeState) -> int:
        """Return the index of the fog nearest to `device`, in range or not."""
        raise NotImplementedError


class Coverage:
    """Finds the fogs in reach of a moving device."""

    def find_fogs(self) -> list[NodeState]:
        raise NotImplementedError


@final
class NodeState:
    """A device, a fog, a router or the cloud. A device has one uplink and one downlink, whichever fog it talks to."""

    def __init__(self, index: i32, name: str, tier: i64, group: str, cpu: Cpu, uplink: Link, downlink: Link) -> None:
        self.cpu: Final = cpu
        self.uplink: Final = uplink
        self.downlink: Final = downlink
        self.index, self.tier = index, tier
        self.neighbors: list[NodeState] = []  # The fogs in reach, nearest first, unless `coverage` finds them.
        self.coverage: Coverage | None = None
        self.runs_when_idle = False
        self.is_up = True
        self.inbound_cpu = 0.0
        self.view: Any = None
        self.report: ReportedCpu | None = None  # What other nodes see, if that is not `cpu`.
        self.battery: PowerSupply | None = None
        self.startup_time = 0.0  # Before a task joins the queue.
        self.name, self.group, self.meter = name, group, NO_METER
        self.parent: NodeState | None = None
        self.peer_coverage: PeerCoverage | None = None
        self.find_position: Callable[[int], Any] | None = None  # Of a node index: a pair of coordinates, or None.
        self.links: dict[NodeState, Link] = {}  # The wired links that leave here.
        # On a fog that can fail: the links that may hold a transfer to it, or from it to a device.
        self.used_links: dict[Link, None] | None = None
        self.paused_tasks: dict[TaskState, None] = {}  # Those here that are held, deferred or blocked.

    def get_neighbors(self) -> list[NodeState]:
        return self.neighbors if self.coverage is None else self.coverage.find_fogs()

    def get_visible_cpu(self) -> Cpu:
        return self.cpu if self.report is None else self.report

    def measure_energy(self) -> float:
        """Return the joules used since time 0."""
        return 0.0 if self.meter is NO_METER else self.meter.measure_energy(self.cpu, self.uplink, self.downlink)


class TaskTimer(Event):
    """An event that is cancelled when `task` ends."""

    def __init__(self, task: TaskState) -> None:
        self.key = UNSCHEDULED
        self.task: TaskState | None = task


class SubtaskGroup:
    """The subtasks of `root`."""

    def __init__(self, root: TaskState) -> None:
        self.root = root
        self.subtasks: list[TaskState] = []

    def end_subtask(self, subtask: TaskState) -> None:
        raise NotImplementedError

    def close_group(self) -> None:
        """Summarize the subtasks in the fields of `root`, which has ended."""
        raise NotImplementedError


_NO_NODES: Final[list[NodeState]] = []


@mypyc_attr(free_list_len=1)
class TaskState(TaskDemand):
    """A task under way. The fields from `node` to `cpu_granted` describe its current attempt."""

    def __init__(
        self, device: NodeState, app: str, cpu: float, memory: float, runtime: float, cycles: float,
        input_size: float, output_size: float, priority: float, created: float, due: float,
    ) -> None:  # fmt: skip
        """`memory` and `due` may be NaN for none."""
        memory, due = memory if memory > 0 else 0.0, due if due == due else INFINITY
        super().__init__(device.index, cpu, memory, runtime, cycles, priority, due)
        self.id: i32 = -1  # Assigned when the task is created.
        self.device: Final = device
        self.app, self.input, self.output, self.created = app, input_size, output_size, created
        self.state: i64 = DECIDING
        self.outcome: i32 = DONE  # Once it has ended.
        self.completed = NAN
        self.retry_count: i64 = 0
        self.usage: Usage | None = None
        self.view: Any = None
        self.is_divisible = False
        self.deadline_timer: TaskTimer | None = None
        self.group: SubtaskGroup | None = None  # Of which it is the root, or a subtask.
        self.subtask_index: i32 = -1

        self.node = device  # Where it is, or the source of its transfer.
        self.next_node = device  # The target of its transfer.
        self.destination = device
        self.entry_fog = device  # Where it entered the network, and where its result leaves.
        self.execution_node: NodeState | None = None
        self.forwarders = _NO_NODES  # The fogs that sent it to another fog. The list is replaced, never changed.
        self.transfer: Transfer | None = None
        self.execution: Execution | None = None
        self.timer: Event | None = None
        self.transfer_sequence: i64 = 0  # Orders the tasks that one failure cancels.
        self.inbound_cpu = 0.0  # What it adds to the `inbound_cpu` of its destination.
        self.not_before = self.min_share = self.chosen_cpu = 0.0  # The conditions of a `Choice`.
        self.power_scale = 1.0
        self.was_interrupted = False  # Whether its execution was cancelled while it ran.
        self.arrived = self.started = self.finished = self.cpu_granted = NAN

    @final
    def begin_retry(self) -> None:
        self.retry_count += 1
        self.node = self.next_node = self.destination = self.entry_fog = self.device
        self.execution_node, self.forwarders, self.was_interrupted = None, _NO_NODES, False
        self.clear_conditions()
        self.arrived = self.started = self.finished = self.cpu_granted = NAN

    @final
    def clear_conditions(self) -> None:
        self.not_before = self.min_share = self.chosen_cpu = 0.0
        self.power_scale = 1.0

    @final
    def make_part(self, share: float) -> TaskState:
        """Return a task at the same node with `share` of the input, the work and the output."""
        part = TaskState(
            self.device, self.app, self.cpu, self.memory, self.runtime * share, self.cycles * share,
            self.input * share, self.output * share, self.priority, self.created, self.due,
        )  # fmt: skip
        if self.runtimes is not None:
            part.runtimes = [runtime * share for runtime in self.runtimes]
        part.id, part.usage, part.drop_time = self.id, self.usage, self.drop_time
        part.node = part.destination = self.node
        part.entry_fog, part.forwarders = self.entry_fog, self.forwarders
        part.not_before, part.min_share, part.chosen_cpu = self.not_before, self.min_share, self.chosen_cpu
        return part

    @final
    def get_demand_on(self, node: NodeState) -> float:
        return self.chosen_cpu if self.chosen_cpu > 0 else node.cpu.get_demand(self)

    @final
    def reserve_inbound_cpu(self) -> None:
        self.inbound_cpu = self.get_demand_on(self.destination)
        self.destination.inbound_cpu += self.inbound_cpu

    @final
    def release_inbound_cpu(self) -> None:
        self.destination.inbound_cpu -= self.inbound_cpu
        self.inbound_cpu = 0.0

    def can_retry(self) -> bool:
        return True

    def notify_completion(self) -> None:
        """Called when the task has ended."""


def get_execution_index(task: TaskState) -> i32:
    return -1 if task.execution_node is None else task.execution_node.index
