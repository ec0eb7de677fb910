"""The base of the offline policies: the tasks and routes to plan with, and the execution of a plan."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fogsim.engine.choice import HOLD, Answer, Choice
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.views import Node
from fogsim.engine.world import Route, World
from fogsim.errors import FogsimError
from fogsim.policies.fog.candidates import choose_fallback_node


class TaskRequest(NamedTuple):
    """A future task. `cpu`, `runtime` and `cycles` are NaN where not given."""

    device: Node
    created: float
    input: float
    cpu: float
    memory: float
    runtime: float
    cycles: float


class CandidateRoute(NamedTuple):
    """The sequence of nodes that a task visits, and its transfer time on the idle wired links between them."""

    nodes: tuple[Node, ...]
    cost: Route = Route(-1, 0.0, 0.0)  # Its `first_hop` is unused, since `nodes` has every hop.


class Plan(NamedTuple):
    """For each task: the sequence of nodes that it visits (its device, for local execution), and its start time."""

    routes: list[tuple[Node, ...]]
    start_times: list[float]


class PlanningProblem:
    """A run's tasks and their candidate routes."""

    def __init__(self, world: World) -> None:
        self.world, self.blocks = world, world.future()
        self.task_count = sum(len(block["created"]) for block in self.blocks)
        self.devices = {device.index: device for device in world.devices}

    def list_requests(self, block_index: int) -> list[TaskRequest]:
        columns = self.blocks[block_index] | {"memory": np.nan_to_num(self.blocks[block_index]["memory"])}
        devices = map(self.devices.__getitem__, columns["device"].tolist())
        return list(map(TaskRequest, devices, *(columns[key].tolist() for key in TaskRequest._fields[1:])))

    def list_fog_routes(self, device: Node, size: float, max_count: int) -> list[CandidateRoute]:
        """Return the fastest route within `max_forwards` to each of up to `max_count` fogs, fastest first."""
        best = {fog: CandidateRoute((fog,)) for fog in device.neighbors[:max_count]}
        frontier = list(best.values())
        for _ in range(self.world.scenario.max_forwards):
            improved = {}
            for route in frontier:
                for fog in route.nodes[-1].neighbors[:max_count]:
                    extended_route = self._extend_route(route, fog)
                    if fog not in best or extended_route.cost.get_time(size) < best[fog].cost.get_time(size):
                        best[fog] = improved[fog] = extended_route
            if not (frontier := sorted(improved.values(), key=lambda route: route.cost.get_time(size))[:max_count]):
                break
        return sorted(best.values(), key=lambda route: route.cost.get_time(size))[:max_count]

    def find_cloud_route(self, device: Node) -> CandidateRoute:
        """Return the route through the nearest fog. Its time includes the cloud's startup."""
        cloud, settings = self.world.cloud, self.world.scenario.cloud
        assert cloud is not None and settings is not None  # `OfflinePolicy.setup` requires a cloud.
        startup_cost = Route(-1, settings.startup, 0.0)
        route = self._extend_route(CandidateRoute((device.neighbors[0],), startup_cost), cloud)
        return route._replace(nodes=route.nodes[1:])

    def _extend_route(self, route: CandidateRoute, node: Node) -> CandidateRoute:
        link = self.world.link(route.nodes[-1], node)
        return CandidateRoute((*route.nodes, node), route.cost.extend(-1, link.latency, 1 / link.bandwidth))


class OfflinePolicy(Policy):
    """Plans before the run, and then has the engine execute the plan."""

    clairvoyant = True

    def make_plan(self, problem: PlanningProblem) -> Plan:
        raise NotImplementedError

    def setup(self, world: World) -> None:
        scenario = world.scenario
        if keys := scenario.list_non_static_keys():
            raise FogsimError(f"an offline plan cannot foresee {', '.join(keys)}; remove that, or use an online policy")
        self._world = world
        self._bounded_queue_groups = {
            group.name for group in (*scenario.fogs, *scenario.devices) if group.queue.limit is not None
        }
        self._planned_routes, self._planned_start_times = self.make_plan(PlanningProblem(world))

    def at_device(self, decision: Decision) -> Answer:
        node = self._planned_routes[decision.task.id][0]
        return self._accept_task(decision) if node is decision.here else node

    def at_fog(self, decision: Decision) -> Answer:
        task = decision.task
        route, hop_index = self._planned_routes[task.id], task.forwards + 1
        return route[hop_index] if hop_index < len(route) else self._accept_task(decision)

    def _accept_task(self, decision: Decision) -> Answer:
        here, start = decision.here, self._planned_start_times[decision.task.id]
        if here.group not in self._bounded_queue_groups:
            return Choice(here, start, 1.0)
        # Contention on wired links can delay a task beyond its plan, and a full queue would then drop it.
        return self._defer_decision(start, decision, partial(self._accept_or_forward_task, decision))

    def _accept_or_forward_task(self, decision: Decision) -> Answer:
        here, task = decision.here, decision.task
        can_start = not here.queued and task.cpu_on(here) <= here.free_cpu and task.memory <= here.free_memory
        can_queue = decision.now < decision.predicted_start(here) < math.inf
        return Choice(here, min_share=1.0) if can_start or can_queue else choose_fallback_node(decision)

    def _defer_decision(self, time: float, decision: Decision, get_answer: Callable[[], Answer]) -> Answer:
        """Settle `decision` just after `time`, so that completions at `time` are processed first."""
        wait = max(0.0, time - decision.now) + 2 * math.ulp(time)
        self._world.env.timeout(wait).callbacks.append(lambda _: decision.settle(get_answer()))
        return HOLD
