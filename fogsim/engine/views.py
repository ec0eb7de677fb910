"""Read-only, live views of nodes, links and tasks. All values are in SI units."""

from __future__ import annotations

import math
from typing import Final, NoReturn, cast, final

from mypy_extensions import i32

from fogsim.engine.state import ENDED, TIER_NAMES, NodeState, TaskState
from fogsim.records.schema import OUTCOMES
from fogsim.resources import link as link_resource
from fogsim.resources.activity import TaskDemand

UNPICKLABLE_MESSAGE: Final = (
    "a policy's nodes, tasks and world show a live run, and cannot be pickled; keep names and ids instead"
)


def _replace_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


class View:
    __slots__ = ()

    def __copy__(self) -> View:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(UNPICKLABLE_MESSAGE)

    def __deepcopy__(self, memo: object) -> View:
        """A policy that keeps views can be copied without a copy of the network that they show."""
        return self


@final
class Node(View):
    """A device, a fog or the cloud. With `monitoring`, its CPU, memory and energy are those of its last report."""

    __slots__ = ("_state",)

    def __init__(self, state: NodeState) -> None:
        self._state: Final = state

    def __repr__(self) -> str:
        return f"<{self.kind} {self._state.name}>"

    def __hash__(self) -> int:
        # Not the address: a policy that iterates over a set of nodes must see the same order in every process.
        return int(self._state.index)

    @property
    def name(self) -> str:
        """The name that tables and traces use."""
        return self._state.name

    @property
    def index(self) -> int:
        """The node's row in the table of nodes. The fogs come first."""
        return int(self._state.index)

    @property
    def kind(self) -> str:
        """`device`, `fog`, `router` or `cloud`."""
        return TIER_NAMES[self._state.tier]

    @property
    def group(self) -> str:
        """The name of the node's group in the scenario."""
        return self._state.group

    @property
    def neighbors(self) -> list[Node]:
        """The fogs in reach, nearest first."""
        return list_node_views(self._state.get_neighbors())

    @property
    def up(self) -> bool:
        """False during an outage of the node, and once its battery is empty."""
        return self._state.is_up

    @property
    def parent(self) -> Node | None:
        """The fog in the tier above, or None."""
        parent = self._state.parent
        return None if parent is None else cast(Node, parent.view)

    @property
    def position(self) -> tuple[float, float] | None:
        """The current (x, y) in metres or (longitude, latitude), or None for a node without a position."""
        state = self._state
        return (
            None if state.find_position is None else cast("tuple[float, float] | None", state.find_position(self.index))
        )

    @property
    def report_age(self) -> float:
        """The seconds since the state that this view shows was current: 0 without `monitoring`."""
        report = self._state.report
        return 0.0 if report is None else report.event_queue.now - report.time

    @property
    def energy_used(self) -> float:
        """The joules that the node has used since time 0, idle power included; 0 if it has no power model."""
        state, battery = self._state, self._state.battery
        if battery is not None and not state.is_up:
            return battery.capacity
        return state.measure_energy() if state.report is None else state.report.energy_used

    @property
    def battery(self) -> float | None:
        """The joules left in the device's battery, or None if it has none."""
        battery = self._state.battery
        return None if battery is None else max(0.0, battery.capacity - self.energy_used)

    @property
    def cpu_speed(self) -> float:
        """The speed of one core, in hertz."""
        return self._state.cpu.core_speed

    @property
    def capacity(self) -> float:
        """The speed of all cores together: infinite in the cloud, and 0 on a device with no CPU."""
        return self._state.cpu.capacity

    @property
    def memory(self) -> float:
        """The node's memory in bits, which may be infinite."""
        return self._state.cpu.memory

    @property
    def min_share(self) -> float:
        """The least share of its demands with which a task starts here."""
        return self._state.cpu.min_share

    @property
    def queued(self) -> int:
        """The number of waiting tasks."""
        return int(self._state.get_visible_cpu().queued_count)

    @property
    def running(self) -> int:
        """The number of running tasks."""
        return int(self._state.get_visible_cpu().size)

    @property
    def waiting(self) -> list[Task]:
        """The waiting tasks, head first."""
        return [get_task_view(execution.task) for execution in self._state.get_visible_cpu().list_waiting()]

    @property
    def running_cpu(self) -> float:
        """The summed demand of the running tasks. Under partial grants it exceeds the CPU that they hold."""
        return self._state.get_visible_cpu().running_cpu

    @property
    def queued_cpu(self) -> float:
        """The summed demand of the waiting tasks."""
        return self._state.get_visible_cpu().queued_cpu

    @property
    def inbound_cpu(self) -> float:
        """The summed demand of the tasks on their way here."""
        report = self._state.report
        return self._state.inbound_cpu if report is None else report.inbound_cpu

    @property
    def free_cpu(self) -> float:
        """The hertz that no running task holds."""
        return self._state.get_visible_cpu().free_cpu

    @property
    def free_memory(self) -> float:
        """The bits of memory that no running task holds."""
        return self._state.get_visible_cpu().free_memory

    @property
    def load(self) -> float:
        """The CPU held divided by `capacity`."""
        return self._state.get_visible_cpu().get_load()


@final
class Link(View):
    """One direction of a link. An access link's values are those between the device and one fog."""

    __slots__ = ("_link", "_peer")

    def __init__(self, link: link_resource.Link, peer: i32) -> None:
        self._link, self._peer = link, peer

    @property
    def bandwidth(self) -> float:
        """The current bits per second: the mean over fading, and a station's share of a Wi-Fi channel."""
        return self._link.get_rate(self._peer)

    @property
    def latency(self) -> float:
        """The seconds from a message's last bit to its arrival."""
        return self._link.latency

    @property
    def up(self) -> bool:
        """False during an outage of the link."""
        return self._link.is_up

    @property
    def backlog(self) -> float:
        """The seconds until the link has sent all that it holds."""
        return self._link.get_backlog(self._peer)


@final
class Task(View):
    """A task. A value that the workload omits, or a time that has not come, is None."""

    __slots__ = ("_state",)

    def __init__(self, state: TaskState) -> None:
        self._state = state

    def __repr__(self) -> str:
        return f"<task {self._state.id}>"

    def __hash__(self) -> int:
        return int(self._state.id)

    @property
    def id(self) -> int:
        """The task's row in the task table."""
        return int(self._state.id)

    @property
    def divisible(self) -> bool:
        """Whether a policy may answer with a `Split`. A part of a split task is not divisible."""
        return self._state.is_divisible

    @property
    def root(self) -> Task:
        """The task of which this is a subtask, or else this task."""
        group = self._state.group
        return self if group is None else get_task_view(group.root)

    @property
    def device(self) -> Node:
        """The device that created the task."""
        return cast(Node, self._state.device.view)

    @property
    def app(self) -> str:
        """The name of the task's app."""
        return self._state.app

    @property
    def cpu(self) -> float | None:
        """The CPU demand in hertz."""
        return _replace_nan(self._state.cpu)

    @property
    def memory(self) -> float:
        """The memory demand in bits."""
        return self._state.memory

    @property
    def runtime(self) -> float | None:
        """The seconds of execution at a full grant."""
        return _replace_nan(self._state.runtime)

    @property
    def cycles(self) -> float | None:
        """The work in CPU cycles."""
        return _replace_nan(self._state.cycles)

    @property
    def input(self) -> float:
        """The size of the request in bits."""
        return self._state.input

    @property
    def output(self) -> float:
        """The size of the result in bits."""
        return self._state.output

    @property
    def priority(self) -> float:
        """The sort key of the `priority` discipline; the lowest goes first."""
        return self._state.priority

    @property
    def created(self) -> float:
        """The time of creation."""
        return self._state.created

    @property
    def due(self) -> float:
        """The deadline as a clock time, or infinity if there is none."""
        return self._state.due

    @property
    def forwards(self) -> int:
        """The number of moves from fog to fog so far."""
        return len(self._state.forwarders)

    @property
    def retries(self) -> int:
        """The number of times that the task has started again after a loss."""
        return int(self._state.retry_count)

    def cpu_on(self, node: Node) -> float:
        """Return the CPU demand on `node`: `cpu`, or else one of its cores."""
        return node._state.cpu.get_demand(self._state)

    def runtime_on(self, node: Node) -> float:
        """Return the running time on `node` at a full grant, or infinity if it has no CPU or no runtime for it."""
        cpu = node._state.cpu
        return cpu.get_runtime(self._state, cpu.get_demand(self._state)) if cpu.capacity else math.inf

    def fits(self, node: Node) -> bool:
        """Return whether the task could start on `node` if that were idle."""
        cpu = node._state.cpu
        return cpu.can_grant(self._state, cpu.get_demand(self._state), cpu.min_share)

    @property
    def node(self) -> Node | None:
        """The node that kept the task."""
        node = self._state.execution_node
        return None if node is None else cast(Node, node.view)

    @property
    def arrived(self) -> float | None:
        """The time at which `node` kept the task."""
        return _replace_nan(self._state.arrived)

    @property
    def started(self) -> float | None:
        """The first start of the execution."""
        execution = self._state.execution
        if execution is None:
            return _replace_nan(self._state.started)
        return execution.started if execution.started <= execution.cpu.event_queue.now else None

    @property
    def finished(self) -> float | None:
        """The end of the execution."""
        return _replace_nan(self._state.finished)

    @property
    def completed(self) -> float | None:
        """The time at which the result reached the device."""
        return _replace_nan(self._state.completed)

    @property
    def status(self) -> str | None:
        """`done`, `late`, `dropped` or `failed`, once the task has ended."""
        return OUTCOMES[self._state.outcome][0] if self._state.state == ENDED else None


def list_node_views(nodes: list[NodeState]) -> list[Node]:
    return [node.view for node in nodes]


def get_task_view(task: TaskDemand) -> Task:
    """Return the task's one view, which is created when it is first needed."""
    state = cast(TaskState, task)
    if state.view is None:
        state.view = Task(state)
    return cast(Task, state.view)
