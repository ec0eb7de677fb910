"""The question that a policy answers: where does this task go from here?"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, SupportsFloat, SupportsInt, cast, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, mypyc_attr

from fogsim.engine.choice import Answer, Choice
from fogsim.engine.prediction import Placement, predict_arrival_time
from fogsim.engine.router import Router, contains_node, get_peer_index
from fogsim.engine.state import DEVICE, FOG, NodeState, TaskState
from fogsim.engine.views import Link, Node, Task, View, get_task_view, list_node_views
from fogsim.errors import PolicyError
from fogsim.kernel.event_queue import INFINITY, EventQueue
from fogsim.records.recorder import Recorder
from fogsim.resources.activity import ActivityListener
from fogsim.resources.cpu import Execution
from fogsim.resources.link import FifoLink


@final
@mypyc_attr(acyclic=True)
class Scores:
    """One call of `Decision.score`, with nodes as their indices. `previous` is the call before it."""

    def __init__(self, name: str, previous: Scores | None) -> None:
        self.name, self.previous = name, previous
        self.node_indices, self.values = vec[i32](capacity=8), vec[float](capacity=8)

    def add_score(self, node: Node, value: float) -> None:
        self.node_indices, self.values = append(self.node_indices, node._state.index), append(self.values, value)


class DecisionObserver:
    """Watches decisions, and changes nothing."""

    def record_answer(self, decision: Decision, node: NodeState | None) -> None:
        """`node` is None if the policy dropped the task."""
        raise NotImplementedError


class DecisionContext(ActivityListener):
    """What a decision needs of the engine."""

    def __init__(self, event_queue: EventQueue, recorder: Recorder, observer: DecisionObserver | None) -> None:
        self.event_queue: Final = event_queue
        self.recorder: Final = recorder
        self.observer: Final = observer
        self.router: Final = Router()

    def settle_decision(self, decision: Decision, answer: object) -> None:
        raise NotImplementedError


@final
@mypyc_attr(free_list_len=1)
class Decision(View):
    """A task at a device or a fog. Its values are live: they follow the network as the clock moves."""

    __slots__ = ("_context", "_execution", "_is_open", "_node", "_request_time", "_retry_count", "_scores", "_task")

    def __init__(self, context: DecisionContext, task: TaskState) -> None:
        self._context: Final = context
        self._task: Final = task
        self._node: Final = task.node
        self._retry_count: i64 = task.retry_count
        self._request_time = context.event_queue.now
        self._scores: Scores | None = None
        self._is_open = False  # Whether it waits for `settle`.
        self._execution: Execution | None = None  # The waiting execution that `World.reconsider` asked about.

    @property
    def task(self) -> Task:
        """The task to decide about."""
        return get_task_view(self._task)

    @property
    def now(self) -> float:
        """The clock time."""
        return self._context.event_queue.now

    @property
    def here(self) -> Node:
        """The node that decides. Choosing it keeps the task there, which requires a CPU."""
        return cast(Node, self._node.view)

    @property
    def cloud(self) -> Node | None:
        """The cloud, or None if the scenario has none or this device reaches only peers."""
        router = self._context.router
        return cast(Node, router.cloud.view) if router.can_choose_cloud(self._node) else None

    @property
    def peers(self) -> list[Node]:
        """The other devices that the task may go to now, nearest first."""
        return list_node_views(self._context.router.list_peers(self._node))

    @property
    def neighbors(self) -> list[Node]:
        """Every fog in reach, nearest first, never `here`."""
        return list_node_views(self._node.get_neighbors())

    @property
    def fogs(self) -> list[Node]:
        """Those of `neighbors` that the task may go to now."""
        return list_node_views(self._context.router.list_candidates(self._task, self._node))

    def _get_nearest_node(self) -> Node:
        """Return `(fogs or peers)[0]` without building the lists."""
        for fog in self._context.router.list_candidates(self._task, self._node):
            return cast(Node, fog.view)
        return self.peers[0]

    @property
    def choices(self) -> list[Node]:
        """Every allowed node: `here` if it has a CPU, then `fogs`, `peers` and the cloud."""
        return list_node_views(self._context.router.list_choices(self._task, self._node))

    def predicted_arrival(self, node: Node) -> float:
        """Return the clock time at which the task would reach `node`, behind what the links hold now.

        The time is infinite if there is no route. Like every prediction, it raises PolicyError if the decision came
        from `World.reconsider` and the task has left the queue.
        """
        self._check_waiting()
        context = self._context
        return predict_arrival_time(context.router, self._task, self._node, node._state, context.event_queue.now, 1.0)

    def predicted_start(self, node: Node, arrival: float | None = None, min_share: float = 0.0) -> float:
        """Return the clock time at which the task would start on `node`, or infinity if it would be dropped.

        It ignores tasks in flight. `arrival` defaults to `predicted_arrival(node)`. `min_share` is as in `Choice`.
        """
        return self._predict_start(node, self.predicted_arrival(node) if arrival is None else arrival, min_share)

    def _predict_start(self, node: Node, arrival: float, min_share: float) -> float:
        """`predicted_start` with an unboxed `arrival`."""
        self._check_waiting()
        state, task = node._state, self._task
        cpu = state.cpu if state is self._node else state.get_visible_cpu()
        if self._execution is not None and state is self._node:
            return cpu.predict_waiting_time(self._execution, False)
        cpu_demand = task.get_demand_on(state) if state is self._node else cpu.get_demand(task)
        if task.runtimes is not None and cpu.get_runtime(task, cpu_demand) == INFINITY:
            return INFINITY
        return cpu.predict_start_time(task, cpu_demand, arrival + state.startup_time, min_share)

    def predicted_finish(self, choice: Node | Choice, share: float = 1.0) -> float:
        """Return the clock time at which the execution would end under `choice`, or infinity if it would be dropped.

        Unlike the start plus `task.runtime_on`, it includes partial grants, sharing and time slots. `share` is the
        part of the task that goes there, as in `Split`.
        """
        return self._predict_finish(self._make_placement(choice, share))

    def predicted_completion(self, choice: Node | Choice, share: float = 1.0) -> float:
        """Return the clock time at which the result would reach the device. See `predicted_finish`."""
        placement = self._make_placement(choice, share)
        return placement.predict_return_time(self._predict_finish(placement))

    def _make_placement(self, choice: Node | Choice, share: float) -> Placement:
        self._check_waiting()
        if not 0 < share <= 1:
            raise ValueError(f"share must be above 0 and at most 1, not {share}")
        task = self._task if share == 1 else self._task.make_part(share)
        return Placement(self._context.router, task, self._node, choice)

    def _predict_finish(self, placement: Placement) -> float:
        if self._execution is not None and placement.node is self._node and placement.task is self._task:
            return self._node.cpu.predict_waiting_time(self._execution, True)
        return placement.predict_finish_time(self._context.event_queue.now)

    def predicted_wait(self, node: Node) -> float:
        """Return the seconds from the task's arrival at `node` to its start."""
        arrival = self.predicted_arrival(node)
        return self._predict_start(node, arrival, 0.0) - arrival if arrival < INFINITY else INFINITY

    def predicted_energy(self, node: Node | Choice, share: float = 1.0) -> float:
        """Return the joules that sending the task, or `share` of it, to `node` would still add, at a full grant."""
        usage = self._make_placement(node, share).predict_usage()
        return usage.device_energy + usage.fog_energy + usage.cloud_energy + usage.link_energy

    def predicted_device_energy(self, node: Node | Choice, share: float = 1.0) -> float:
        """Return the devices' part of `predicted_energy(node, share)`: execution, sending and receiving."""
        return self._make_placement(node, share).predict_usage().device_energy

    def predicted_cost(self, node: Node | Choice, share: float = 1.0) -> float:
        """Return the price of the CPU time on `node` and of the bytes from here on, for the task or `share` of it."""
        return self._make_placement(node, share).predict_usage().cost

    def _check_waiting(self) -> None:
        if self._execution is not None and (not self._execution.is_waiting or self._execution.started >= 0):
            raise PolicyError(
                f"task {self._task.id} no longer waits at {self._node.name}, so its decision from world.reconsider is "
                "stale; use and settle that decision before the clock moves or another task leaves the queue"
            )

    def link(self, node: Node) -> Link:
        """Return the first link on the route to `node`. If there is no route, its `up` is False.

        Raise ValueError if `node` is `here`, or is a fog that this device never reaches.
        """
        router, source, destination = self._context.router, self._node, node._state
        target = None if destination is source else router.find_next_hop(source, destination, self._task.input)
        if target is not None:
            link = router.get_link(source, target)
            return Link(link, get_peer_index(source, target, link))
        is_fixed_device = source.tier == DEVICE and source.coverage is None and destination.tier == FOG
        if destination is source or (is_fixed_device and not contains_node(source.neighbors, destination)):
            raise ValueError(f"{destination.name} is not in reach of {source.name}")
        disconnected_link = FifoLink(self._context.event_queue, self._context, 1.0, INFINITY, 0.0, None)
        disconnected_link.is_up = False
        return Link(disconnected_link, destination.index)

    def count_messages(self, messages: SupportsInt) -> None:
        """Add `messages` to the metric `control_messages`."""
        recorder = self._context.recorder
        if i64(self._task.id) >= recorder.warmup_task_count:
            recorder.control_message_count += messages if isinstance(messages, int) else int(messages)

    @property
    def recorded(self) -> bool:
        """Whether this run keeps what `score` is given."""
        return self._context.observer is not None

    def score(self, name: str, values: Mapping[Node, float]) -> None:
        """Attach `values`, a number for each candidate, to the record of this decision as the column `score_NAME`."""
        if self._context.observer is not None:
            scores = self._begin_scores(name)
            for node, value in cast(Mapping[Node, SupportsFloat], values).items():
                scores.add_score(node, float(value))

    def _begin_scores(self, name: str) -> Scores:
        self._scores = scores = Scores(name, self._scores)
        return scores

    def settle(self, answer: Answer) -> None:
        """Apply `answer` to a decision that a hook held, or that `World.reconsider` opened.

        Raise PolicyError if the decision is not open, or if `answer` is not allowed.
        """
        if not self._is_open:
            raise PolicyError(
                f"the decision on task {self._task.id} is not held; return fogsim.HOLD, and settle it once"
            )
        self._context.settle_decision(self, answer)
