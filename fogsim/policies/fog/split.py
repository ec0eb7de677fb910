"""Partial offloading. The optimisation is in `split_steps`, which is compiled."""

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.world import World
from fogsim.importers.quantities import Number
from fogsim.policies.fog.split_steps import SplitPlanner


class SplitPolicy(Policy):
    """Divides a task among its choices for the least predicted completion time + `energy_weight` x device energy."""

    def __init__(self, energy_weight: Number = 0.0) -> None:
        self.energy_weight = energy_weight  # Seconds per joule.

    def setup(self, world: World) -> None:
        scenario = world.scenario
        self._planner = SplitPlanner(world, self.energy_weight)
        self._notices = []
        if not any(app.divisible for app in scenario.apps):
            self._notices.append("split keeps every task whole, since no app has 'divisible: true'")
        if self.energy_weight and not scenario.has_power_model:
            self._notices.append("split's energy_weight has no effect, since the scenario gives no power")

    def notices(self) -> list[str]:
        return list(self._notices)

    def at_device(self, decision: Decision) -> Answer:
        return self._planner.choose_shares(decision)
