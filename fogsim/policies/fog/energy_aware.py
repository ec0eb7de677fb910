"""A baseline that weighs energy against delay."""

from typing import Annotated, Literal

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.views import Node
from fogsim.engine.world import World
from fogsim.importers.quantities import Number
from fogsim.importers.validation import make_choice_validator
from fogsim.policies.fog.candidates import filter_runnable
from fogsim.policies.fog.estimates import estimate_finish_time


class EnergyAware(Policy):
    """The choice with the least predicted time to finish + `weight` x energy, in seconds per joule."""

    def __init__(
        self,
        weight: Number = 1.0,
        energy: Annotated[Literal["device", "all"], make_choice_validator("device", "all")] = "device",
    ) -> None:
        self.weight, self.energy = weight, energy

    def setup(self, world: World) -> None:
        self._has_power_model = world.scenario.has_power_model

    def notices(self) -> list[str]:
        return [] if self._has_power_model else ["energy-aware weighs time alone, since the scenario gives no power"]

    def at_device(self, decision: Decision) -> Answer:
        predict_energy = decision.predicted_energy if self.energy == "all" else decision.predicted_device_energy

        def compute_cost(node: Node) -> float:
            start_time, runtime = decision.predicted_start(node), decision.task.runtime_on(node)
            return estimate_finish_time(decision, node, start_time, runtime) + self.weight * predict_energy(node)

        choices = decision.choices
        return min(filter_runnable(decision.task, choices) or choices, key=compute_cost)
