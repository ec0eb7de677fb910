"""The least mean delay as a CP-SAT model.

Each task runs on one node with a full grant. A device sends one task at a time, in any order. Wired links are never
busy, and times and demands are rounded down, so no run in which every task starts has a lower delay than the optimum.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from fogsim.engine.views import Node
from fogsim.errors import FogsimError
from fogsim.extras import import_optional_module
from fogsim.policies.fog.offline import CandidateRoute, Plan, PlanningProblem, TaskRequest
from fogsim.scenario.runtime import compute_runtime

_MAX_RESOURCE_UNITS = 1 << 40  # Per node and resource, so that sums fit in 64 bits.
_MAX_TICKS = 1 << 40


@dataclass
class Solution:
    plan: Plan | None
    send_times: list[float]  # When each task leaves its device.
    proved: bool
    bound: float  # No schedule has a lower mean delay.


class PlacementOption(NamedTuple):
    """A node on which a task can run, and the route to it."""

    nodes: tuple[Node, ...]
    transfer_time: float  # From the beginning of the upload to the earliest start.
    cpu: float
    runtime: float

    @property
    def node(self) -> Node:
        return self.nodes[-1]


class TaskVariables(NamedTuple):
    send: Any
    start: Any
    end: Any
    runs_on: dict[Node, Any]  # A literal for each candidate node.


class ExactModel:
    def __init__(self, problem: PlanningProblem) -> None:
        self.cp_model = import_optional_module("ortools.sat.python.cp_model", "exact")
        self.model, self.problem = self.cp_model.CpModel(), problem
        self.tasks = [task for block_index in range(len(problem.blocks)) for task in problem.list_requests(block_index)]
        self.warmup_count = sum(task.created < problem.world.scenario.warmup for task in self.tasks)
        self.measured_count = len(self.tasks) - self.warmup_count
        self.options = [self._list_options(task) for task in self.tasks]

        # Every task can start by this time, even if all use their devices and uplinks sequentially.
        horizon = max((task.created for task in self.tasks), default=0.0) + sum(
            max(option.runtime if option.node is task.device else option.transfer_time for option in options)
            for task, options in zip(self.tasks, self.options, strict=True)
        )
        scale = max((options[-1].transfer_time for options in self.options), default=0.0) or horizon or 1.0
        self.tick = 10.0 ** math.ceil(math.log10(max(scale * 1e-7, horizon / _MAX_TICKS)))
        self.tolerance = 2 * (len(self.tasks) + 1) * self.tick  # Rounding adds up along tasks that wait for each other.
        self.horizon = self._count_ticks(horizon) + 1

        self.variables = list(map(self._add_task, self.tasks, self.options))
        self._add_uplinks()
        self._add_capacities()
        self._add_idle_devices()
        pairs = list(zip(self.tasks, self.variables, strict=True))[self.warmup_count :]
        self.model.minimize(sum(variables.start - self._count_ticks(task.created) for task, variables in pairs))

    def _count_ticks(self, seconds: float) -> int:
        return math.floor(seconds / self.tick)

    def _get_upload_times(self, task: TaskRequest) -> tuple[float, float]:
        """Return the transmission time of `task` on its uplink, and the link's latency."""
        link = self.problem.world.link(task.device, task.device.neighbors[0])
        return task.input / link.bandwidth, link.latency

    def _list_options(self, task: TaskRequest) -> list[PlacementOption]:
        """Return the device, the fogs that `task` reaches no later than its start in the cloud, and last the cloud."""
        device = task.device
        routes = [(CandidateRoute((device,)), 0.0)] if device.capacity else []
        if device.neighbors:
            cloud, upload = self.problem.find_cloud_route(device), sum(self._get_upload_times(task))
            fogs = self.problem.list_fog_routes(device, task.input, self.problem.world.scenario.fog_count)
            cloud_time = cloud.cost.get_time(task.input)
            routes += [(route, upload) for route in (*fogs, cloud) if route.cost.get_time(task.input) <= cloud_time]
        options = []
        for route, upload in routes:
            node = route.nodes[-1]
            cpu = task.cpu if task.cpu > 0 else node.cpu_speed
            if cpu <= node.capacity and task.memory <= node.memory:
                runtime = float(compute_runtime(task.runtime, task.cycles, cpu))
                options.append(PlacementOption(route.nodes, upload + route.cost.get_time(task.input), cpu, runtime))
        if not options:
            raise FogsimError(f"exact must start every task, but {device.name} reaches no fog and cannot run its own")
        return options

    def _add_task(self, task: TaskRequest, options: list[PlacementOption]) -> TaskVariables:
        model, created = self.model, self._count_ticks(task.created)
        send, start = (model.new_int_var(created, self.horizon, "") for _ in range(2))
        end = model.new_int_var(created, 2 * self.horizon, "")
        runs_on = {option.node: model.new_bool_var("") for option in options}
        model.add_exactly_one(runs_on.values())
        transfer_ticks = sum(self._count_ticks(option.transfer_time) * runs_on[option.node] for option in options)
        model.add(start >= send + transfer_ticks)
        for option in options:
            is_chosen = runs_on[option.node]
            model.add(end >= start + min(self._count_ticks(option.runtime), self.horizon)).only_enforce_if(is_chosen)
            if option.node is not task.device:  # A start later than the cloud's is never optimal.
                model.add(start <= send + self._count_ticks(options[-1].transfer_time)).only_enforce_if(is_chosen)
        return TaskVariables(send, start, end, runs_on)

    def _add_indicator(self, constraint: Any) -> Any:
        """Return a new literal that implies `constraint`."""
        literal = self.model.new_bool_var("")
        self.model.add(constraint).only_enforce_if(literal)
        return literal

    def _add_uplinks(self) -> None:
        for (task_a, a), (task_b, b) in combinations(zip(self.tasks, self.variables, strict=True), 2):
            if (device := task_a.device) is task_b.device and device.neighbors:
                first = self._add_indicator(a.send + self._count_ticks(self._get_upload_times(task_a)[0]) <= b.send)
                second = self._add_indicator(b.send + self._count_ticks(self._get_upload_times(task_b)[0]) <= a.send)
                is_local = [variables.runs_on[device] for variables in (a, b) if device in variables.runs_on]
                self.model.add_bool_or([first, second, *is_local])

    def _add_capacities(self) -> None:
        """When a task starts, it and the running tasks must fit the node.

        This is a pairwise form of `add_cumulative`, which can converge as slowly as one tick per solution.
        """
        model, is_running = self.model, {}
        for (i, a), (j, b) in combinations(enumerate(self.variables), 2):
            if shared_nodes := [node for node in a.runs_on if node in b.runs_on and node.kind != "cloud"]:
                conditions = a.start <= b.start, b.start < a.start, a.end <= b.start, b.end <= a.start
                orders = [self._add_indicator(condition) for condition in conditions]
                is_running[j, i], is_running[i, j] = orders[:2]
                model.add_at_most_one(orders)
                for node in shared_nodes:
                    model.add_bool_or([*orders, ~a.runs_on[node], ~b.runs_on[node]])
        demands: dict[Node, dict[int, tuple[float, float]]] = defaultdict(dict)
        for index, (task, options) in enumerate(zip(self.tasks, self.options, strict=True)):
            for option in options:
                demands[option.node][index] = option.cpu, task.memory
        for node, node_demands in demands.items():
            for resource_index, capacity in enumerate((node.capacity, node.memory)):
                if sum(demand[resource_index] for demand in node_demands.values()) > capacity:
                    unit = math.ceil(capacity / _MAX_RESOURCE_UNITS)
                    units = {index: int(demand[resource_index]) // unit for index, demand in node_demands.items()}
                    for i, own_units in units.items():
                        held_units = sum(is_running[i, j] * other for j, other in units.items() if j != i)
                        is_chosen = self.variables[i].runs_on[node]
                        model.add(held_units <= int(capacity) // unit - own_units).only_enforce_if(is_chosen)

    def _add_idle_devices(self) -> None:
        """Under `when-idle`, a task that fits runs on its device at once, unless an earlier one is running there."""
        groups = self.problem.world.scenario.devices
        when_idle_groups = {group.name for group in groups if group.run_locally == "when-idle"}
        earlier_tasks: dict[Node, list[tuple[TaskVariables, int]]] = defaultdict(list)
        for task, options, variables in zip(self.tasks, self.options, self.variables, strict=True):
            if (device := task.device).group in when_idle_groups and device in variables.runs_on:
                created, conditions = self._count_ticks(task.created), []
                for other, runtime in (*earlier_tasks[device], (variables, 0)):
                    conditions.append(self._add_indicator(other.start <= created))
                    self.model.add(other.start + runtime + 1 >= created).only_enforce_if(conditions[-1])
                    self.model.add_implication(conditions[-1], other.runs_on[device])
                self.model.add_bool_or(conditions)
                earlier_tasks[device].append((variables, self._count_ticks(options[0].runtime)))

    def sum_start_times(self, plan: Plan) -> float:
        """Return the objective of `plan`: the sum of the start times after the warmup."""
        return sum(plan.start_times[self.warmup_count :])

    def solve(self, time_limit: float) -> Solution:
        solver = self.cp_model.CpSolver()
        solver.parameters.max_time_in_seconds = time_limit
        solver.parameters.num_workers = 1  # Parallel workers make the result nondeterministic.
        solver.parameters.linearization_level = 0  # The linear relaxation costs more time than it saves.
        solver.parameters.catch_sigint_signal = False  # Otherwise Ctrl-C is reported as the time limit.
        status = solver.solve(self.model)
        if status == self.cp_model.UNKNOWN:
            return Solution(None, [], False, 0.0)
        if status not in (self.cp_model.OPTIMAL, self.cp_model.FEASIBLE):
            raise RuntimeError(f"the solver found the model {solver.status_name(status)}: {self.model.validate()}")
        routes = [
            next(option.nodes for option in options if solver.value(variables.runs_on[option.node]))
            for options, variables in zip(self.options, self.variables, strict=True)
        ]
        start_times = [solver.value(variables.start) * self.tick for variables in self.variables]
        send_times = [solver.value(variables.send) * self.tick for variables in self.variables]
        # Rounding a creation down can add up to one tick to a delay.
        bound = max(0.0, solver.best_objective_bound / max(1, self.measured_count) - 1) * self.tick
        return Solution(Plan(routes, start_times), send_times, status == self.cp_model.OPTIMAL, bound)
