"""An offline heuristic for the least mean delay. The algorithm is in `packing`."""

from fogsim.importers.quantities import Share
from fogsim.policies.fog.offline import OfflinePolicy, Plan, PlanningProblem
from fogsim.policies.fog.packing import PackingPlanner


class Clairvoyant(OfflinePolicy):
    """Knows every task in advance, and packs the fogs for a low mean delay. A reference, not an optimum."""

    def __init__(self, patience: Share = 0.05) -> None:
        self.patience = patience

    def make_plan(self, problem: PlanningProblem) -> Plan:
        planner = PackingPlanner(problem, self.patience)
        planner.plan_tasks()
        return Plan(planner.routes, planner.start_times)
