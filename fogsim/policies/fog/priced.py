"""fogsim's own online policy. Its prices and costs are in `priced_steps`, which is compiled."""

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.world import World
from fogsim.importers.quantities import Number
from fogsim.policies.fog.priced_steps import Pricing


class Priced(Policy):
    """Each fog prices its capacity, and a task goes where time, lateness and price add up to the least."""

    def __init__(
        self, lateness: Number = 2.5, headroom: Number = 0.5, balance: Number = 0.2, stretch: Number = 2.0
    ) -> None:
        self.lateness, self.headroom, self.balance, self.stretch = lateness, headroom, balance, stretch

    def setup(self, world: World) -> None:
        self._pricing = Pricing(world, self.lateness, self.headroom, self.balance, self.stretch, self.rng.random)

    def at_device(self, decision: Decision) -> Answer:
        return self._pricing.choose_node(decision, False)

    def at_fog(self, decision: Decision) -> Answer:
        return self._pricing.choose_node(decision, True)
