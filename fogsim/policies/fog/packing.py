"""The clairvoyant heuristic: a packing of tasks into the nodes' timelines, with full grants."""

from __future__ import annotations

import math
from typing import Final, TypeAlias

from fogsim.engine.views import Node
from fogsim.policies.fog.offline import CandidateRoute, PlanningProblem, TaskRequest
from fogsim.policies.fog.timeline import Timeline

_INFINITY: Final = math.inf
_MAX_CANDIDATE_FOGS: Final = 32  # Per task.


class NodeSchedule:
    """The reservations of a fog, or of a device with a CPU."""

    __slots__ = ("capacity", "core_speed", "memory", "reserved_tasks", "timeline")

    def __init__(self, node: Node) -> None:
        self.core_speed, self.capacity, self.memory = node.cpu_speed, node.capacity, node.memory
        self.timeline = Timeline(node.capacity, node.memory)
        self.reserved_tasks: list[PlannedTask] = []  # The tasks that may still be running.


ScheduledRoute: TypeAlias = tuple[CandidateRoute, NodeSchedule]  # A route, and the schedule of its last node.


class DevicePlan:
    """The uplink and the candidate routes of a device that is in range of a fog."""

    __slots__ = ("bandwidth", "cloud_route", "fog_routes", "latency", "local_routes", "uplink_free_time")

    def __init__(self, problem: PlanningProblem, device: Node, fog_routes: list[ScheduledRoute]) -> None:
        uplink = problem.world.link(device, device.neighbors[0])
        self.bandwidth, self.latency, self.uplink_free_time = uplink.bandwidth, uplink.latency, 0.0
        self.fog_routes, self.cloud_route = fog_routes, problem.find_cloud_route(device)
        self.local_routes = [(CandidateRoute((device,)), NodeSchedule(device))] if device.capacity else []


class PlannedTask:
    """A task, and its reservation if it has one."""

    __slots__ = (
        *("id", "device_plan", "input", "cpu", "memory", "runtime", "cycles"),
        *("upload_end_time", "cloud_start", "start", "end", "resource_share"),
    )

    def __init__(self, task_id: int, request: TaskRequest, device_plan: DevicePlan) -> None:
        self.id, self.device_plan, self.input = task_id, device_plan, request.input
        self.cpu, self.memory, self.runtime, self.cycles = request.cpu, request.memory, request.runtime, request.cycles
        upload_start = max(device_plan.uplink_free_time, request.created)
        self.upload_end_time = upload_start + request.input / device_plan.bandwidth + device_plan.latency
        self.cloud_start = self.upload_end_time + device_plan.cloud_route.cost.get_time(request.input)
        self.start = self.end = self.resource_share = 0.0

    def get_cpu_demand(self, schedule: NodeSchedule) -> float:
        return self.cpu if self.cpu > 0 else schedule.core_speed

    def get_runtime(self, schedule: NodeSchedule) -> float:
        # The scalar form of `compute_runtime`, whose numpy call is too slow to make for each task and fog.
        return self.runtime if self.runtime >= 0 else self.cycles / self.get_cpu_demand(schedule)

    def get_resource_share(self, schedule: NodeSchedule) -> float:
        """Return the task's share of the node's CPU plus its share of the memory."""
        return self.get_cpu_demand(schedule) / schedule.capacity + self.memory / schedule.memory

    def get_arrival_time(self, route: CandidateRoute) -> float:
        return self.upload_end_time + route.cost.latency + self.input * route.cost.seconds_per_bit

    def get_work(self, schedule: NodeSchedule) -> float:
        return self.get_resource_share(schedule) * self.get_runtime(schedule)

    def find_earliest_start(self, schedule: NodeSchedule, start: float, latest_start: float) -> float:
        runtime, cpu = self.get_runtime(schedule), self.get_cpu_demand(schedule)
        return schedule.timeline.find_earliest_start(start, latest_start, runtime, cpu, self.memory)

    def update_reservation(self, schedule: NodeSchedule, sign: float) -> None:
        cpu, memory = sign * self.get_cpu_demand(schedule), sign * self.memory
        schedule.timeline.reserve_resources(self.start, self.end, cpu, memory)


class PackingPlanner:
    def __init__(self, problem: PlanningProblem, patience: float) -> None:
        self.problem, self.patience = problem, patience
        self.schedules = {fog: NodeSchedule(fog) for fog in problem.world.fogs}
        self.device_plans: dict[Node, DevicePlan] = {}
        self.fog_route_cache: dict[tuple[Node, ...], list[ScheduledRoute]] = {}  # By a device's nearby fogs.
        self.routes: list[tuple[Node, ...]] = [()] * problem.task_count
        self.start_times = [0.0] * problem.task_count
        self.cloud_tasks: list[PlannedTask] = []
        self.now = 0.0  # The creation time of the last task assigned.

    def plan_tasks(self) -> None:
        task_id = 0
        for block_index in range(len(self.problem.blocks)):
            for request in self.problem.list_requests(block_index):
                if device_plan := self.device_plans.get(request.device) or self._make_device_plan(request):
                    self.now = request.created
                    self._assign_task(PlannedTask(task_id, request, device_plan))
                task_id += 1
            self.cloud_tasks.sort(key=lambda task: task.get_work(task.device_plan.fog_routes[0][1]))
            for task in self.cloud_tasks:
                self._try_fogs(task, _INFINITY)
            self.cloud_tasks.clear()

    def _make_device_plan(self, request: TaskRequest) -> DevicePlan | None:
        """Return None for a device out of range, whose tasks get no decision."""
        device = request.device
        if not (nearby := tuple(device.neighbors)):
            return None
        if nearby not in self.fog_route_cache:
            routes = self.problem.list_fog_routes(device, request.input, _MAX_CANDIDATE_FOGS)
            self.fog_route_cache[nearby] = [(route, self.schedules[route.nodes[-1]]) for route in routes]
        device_plan = self.device_plans[device] = DevicePlan(self.problem, device, self.fog_route_cache[nearby])
        return device_plan

    def _assign_task(self, task: PlannedTask) -> None:
        device_plan, max_wait = task.device_plan, self.patience * (task.cloud_start - task.upload_end_time)
        if self._try_local(task, task.upload_end_time):
            return
        if not (self._try_fogs(task, max_wait) or self._try_eviction(task, max_wait)):
            if self._try_local(task, task.cloud_start):
                return
            self._assign_to_cloud(task)
        device_plan.uplink_free_time = task.upload_end_time - device_plan.latency

    def _try_local(self, task: PlannedTask, latest_start: float) -> bool:
        for route, schedule in task.device_plan.local_routes:
            if (start := task.find_earliest_start(schedule, self.now, latest_start)) < _INFINITY:
                self._reserve_node(task, route, schedule, start)
                return True
        return False

    def _try_fogs(self, task: PlannedTask, max_wait: float) -> bool:
        """Reserve the earliest start that is within `max_wait` of the arrival, and no later than the cloud's."""
        best: ScheduledRoute | None = None
        latest_start = task.cloud_start
        for route, schedule in task.device_plan.fog_routes:
            arrival_time = task.get_arrival_time(route)
            if arrival_time < latest_start or best is None:
                start = task.find_earliest_start(schedule, arrival_time, min(latest_start, arrival_time + max_wait))
                if start < latest_start or (start == latest_start and best is None):
                    best, latest_start = (route, schedule), start
        if best is None:
            return False
        route, schedule = best
        self._reserve_node(task, route, schedule, latest_start)
        schedule.reserved_tasks.append(task)
        if len(schedule.reserved_tasks) % 8 == 0:
            schedule.reserved_tasks = [other for other in schedule.reserved_tasks if other.end > self.now]
        return True

    def _try_eviction(self, task: PlannedTask, max_wait: float) -> bool:
        """Evict to the cloud the task with the most remaining work, if `task` has less and then fits."""
        eviction: tuple[CandidateRoute, NodeSchedule, PlannedTask] | None = None
        best_gain = 0.0
        for route, schedule in task.device_plan.fog_routes:
            arrival_time = task.get_arrival_time(route)
            if arrival_time + max_wait > task.cloud_start:
                continue
            step, own_work = schedule.timeline.find_step(arrival_time + max_wait), task.get_work(schedule)
            missing_cpu = task.get_cpu_demand(schedule) - schedule.timeline.cpu[step]
            missing_memory = task.memory - schedule.timeline.memory[step]
            for other in schedule.reserved_tasks:
                gain = other.resource_share * (other.end - max(arrival_time, other.start)) - own_work
                if (
                    gain > best_gain
                    and other.get_cpu_demand(schedule) >= missing_cpu
                    and other.memory >= missing_memory
                ):
                    eviction, best_gain = (route, schedule, other), gain
        if eviction is None:
            return False
        route, schedule, other = eviction
        arrival_time = task.get_arrival_time(route)
        other.update_reservation(schedule, -1.0)
        if (start := task.find_earliest_start(schedule, arrival_time, arrival_time + max_wait)) == _INFINITY:
            other.update_reservation(schedule, 1.0)
            return False
        schedule.reserved_tasks[schedule.reserved_tasks.index(other)] = task
        self._assign_to_cloud(other)
        self._reserve_node(task, route, schedule, start)
        return True

    def _reserve_node(self, task: PlannedTask, route: CandidateRoute, schedule: NodeSchedule, start: float) -> None:
        task.start, task.end = start, start + task.get_runtime(schedule)
        task.resource_share = task.get_resource_share(schedule)
        task.update_reservation(schedule, 1.0)
        self.routes[task.id], self.start_times[task.id] = route.nodes, start

    def _assign_to_cloud(self, task: PlannedTask) -> None:
        self.routes[task.id], self.start_times[task.id] = task.device_plan.cloud_route.nodes, task.cloud_start
        self.cloud_tasks.append(task)
