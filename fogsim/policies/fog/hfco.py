"""HFCO: Aljanabi and Chalechale, IEEE Access, 2021. Its equations are in `hfco_steps`, which is compiled."""

from typing import Annotated, Any, Literal

from pydantic import Field

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.world import World
from fogsim.errors import PolicyError
from fogsim.importers.quantities import Count, Number, Seconds, Share, Signed
from fogsim.importers.validation import make_choice_validator
from fogsim.policies.fog.hfco_steps import HfcoAgents, QTables
from fogsim.policies.fog.plain_steps import choose_nearest_fog

_DEFAULT_RATES = {"sweep": (0.5, 0.5, 0.3), "online": (0.1, 0.9, 0.1)}  # alpha, beta and epsilon
_DEFAULT_CLOUD_RESOURCES = 0.5


class Hfco(Policy):
    """Q-learning at devices and at fogs, on free resources and response times.

    With `admission="full"`, a fog is a candidate only if it would start the task on arrival with a full grant, and the
    cloud only if no fog is. With `admission="any"`, the cloud and every fog that would not drop the task are
    candidates. With `deadline_aware`, a task that has no candidate fog and would be late in the cloud queues at a fog
    that meets its deadline. A device treats its peers as fogs. If the cloud is absent or has a queue, a task that has
    no candidate fog may queue at any fog.
    """

    learned = ("tables",)

    def __init__(
        self,
        mode: Annotated[Literal["sweep", "online"], make_choice_validator("sweep", "online")] = "sweep",
        decide_at: Annotated[
            Literal["both", "devices", "fogs"], make_choice_validator("both", "devices", "fogs")
        ] = "both",
        alpha: Share | None = None,
        beta: Share | None = None,
        epsilon: Share | None = None,
        updates: Annotated[Count, Field(ge=1, le=10_000)] = 20,
        scarce: Share = 0.1,
        plentiful: Share = 0.4,
        long_wait: Seconds = 1.0,
        cap: Number = 3.0,
        floor: Annotated[Number, Field(gt=0)] = 0.01,
        cloud_resources: Signed = _DEFAULT_CLOUD_RESOURCES,
        admission: Annotated[Literal["full", "any"], make_choice_validator("full", "any")] = "full",
        deadline_aware: bool = False,
    ) -> None:
        if deadline_aware and admission == "any":
            raise ValueError("deadline_aware requires admission: full")
        self.admission, self.deadline_aware = admission, deadline_aware
        self.mode, self.decide_at, self.updates = mode, decide_at, updates
        rates = zip((alpha, beta, epsilon), _DEFAULT_RATES[mode], strict=True)
        self.alpha, self.beta, self.epsilon = (default if value is None else value for value, default in rates)
        self.scarce, self.plentiful, self.long_wait = scarce, plentiful, long_wait
        self.cap, self.floor, self.cloud_resources = cap, floor, cloud_resources
        self.tables: QTables = {}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_agents"}  # They reference the engine.

    def setup(self, world: World) -> None:
        self.untrained_nodes: set[str] = set()
        self._agents = HfcoAgents(self, world)

    def check_learned(self, world: World) -> None:
        """Raise PolicyError if the stored tables are frozen and belong to no node of `world`."""
        nodes = [*world.fogs, *world.devices]
        if self.frozen and self.tables and self.tables.keys().isdisjoint(node.name for node in nodes):
            raise PolicyError(
                f"policy hfco was trained on nodes such as {next(iter(self.tables))}, and this network has none of "
                "them; train it on this scenario"
            )

    def notices(self) -> list[str]:
        notices = []
        if self.untrained_nodes:
            notices.append(
                f"hfco has no trained table for {len(self.untrained_nodes):,} of the nodes that decided, such as "
                f"{min(self.untrained_nodes)}; they chose by the immediate reward"
            )
        if self.cloud_resources != _DEFAULT_CLOUD_RESOURCES and self.admission == "full" and self.mode == "sweep":
            notices.append(
                "hfco's cloud_resources has no effect with admission: full, where no fog competes with the cloud"
            )
        return notices

    def at_device(self, decision: Decision) -> Answer:
        return choose_nearest_fog(decision) if self.decide_at == "fogs" else self._agents.choose_node(decision, False)

    def at_fog(self, decision: Decision) -> Answer:
        return decision.here if self.decide_at == "devices" else self._agents.choose_node(decision, True)
