"""The least mean delay of a small run, by constraint programming. `exact_model` states the problem."""

import math
from typing import Annotated

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World
from fogsim.errors import FogsimError
from fogsim.importers.quantities import Positive, Seconds
from fogsim.policies.fog.clairvoyant import Clairvoyant
from fogsim.policies.fog.exact_model import ExactModel
from fogsim.policies.fog.offline import OfflinePolicy, Plan, PlanningProblem

MAX_TASKS = 100
MAX_FOGS = 50


def _check_task_count(task_count: float, limit: int) -> None:
    if task_count > limit:
        raise FogsimError(
            f"exact takes at most {MAX_TASKS} tasks, and this run has about {task_count:,.0f}; "
            "shorten the duration, or use clairvoyant"
        )


class Exact(OfflinePolicy):
    """Searches for the least mean delay of a small run with CP-SAT, and reports whether it is proved."""

    def __init__(self, time_limit: Annotated[Seconds, Positive] = 10.0) -> None:
        self.time_limit = time_limit
        self._delays: list[float] = []

    def setup(self, world: World) -> None:
        scenario = world.scenario
        _check_task_count(scenario.expected_task_count, 1000 * MAX_TASKS)  # Before generating the tasks.
        if scenario.fog_count > MAX_FOGS:
            raise FogsimError(f"exact takes at most {MAX_FOGS} fogs; use clairvoyant")
        for group in (*scenario.fogs, *scenario.devices):
            if group.cpus and group.min_share < 1:
                raise FogsimError(f"exact needs full grants; set min_share to 1 for '{group.name}', or use clairvoyant")
        super().setup(world)

    def make_plan(self, problem: PlanningProblem) -> Plan:
        _check_task_count(problem.task_count, MAX_TASKS)
        self._model = model = ExactModel(problem)
        self._solution = solution = model.solve(self.time_limit)
        if not solution.proved:
            heuristic_plan = Clairvoyant().make_plan(problem)
            if solution.plan is None or model.sum_start_times(heuristic_plan) < model.sum_start_times(solution.plan):
                solution.plan, solution.send_times = heuristic_plan, [0.0] * problem.task_count
        assert solution.plan is not None
        return solution.plan

    def at_device(self, decision: Decision) -> Answer:
        task_id = decision.task.id
        node: Node = self._planned_routes[task_id][0]
        if node is not decision.here and (send_time := self._solution.send_times[task_id]) > decision.now:
            return self._defer_decision(send_time, decision, lambda: node)
        return super().at_device(decision)

    def on_outcome(self, task: Task) -> None:
        if task.created >= self._world.scenario.warmup:
            self._delays.append(math.inf if task.started is None else task.started - task.created)

    def _compute_optimality_gap(self) -> float:
        """Return the run's mean delay minus the solver's lower bound."""
        return sum(self._delays) / len(self._delays) - self._solution.bound

    def _is_optimal(self) -> bool:
        return self._solution.proved and self._compute_optimality_gap() <= self._model.tolerance

    def metrics(self) -> dict[str, float]:
        if not self._delays:
            return {"optimum_proved": math.nan, "optimum_lower_bound": math.nan}
        return {"optimum_proved": float(self._is_optimal()), "optimum_lower_bound": self._solution.bound}

    def notices(self) -> list[str]:
        if not self._delays or len(self._delays) < self._model.measured_count or self._is_optimal():
            return []
        cause = (
            "the run fell behind the solver's schedule, which assumes no contention on wired links"
            if self._solution.proved
            else f"the search stopped at its time_limit of {self.time_limit:g} s"
        )
        gap = self._compute_optimality_gap()
        return [f"exact: not proved optimal: {cause}; the mean delay is at most {gap:.3g} s above the optimum"]
