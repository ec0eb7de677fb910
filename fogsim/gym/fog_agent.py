"""The fog policy that represents an agent, both in an environment and in a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fogsim.engine.choice import DROP, Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.views import Task
from fogsim.engine.world import World
from fogsim.gym.actions import ActionEncoding, Options, get_first_allowed_node
from fogsim.policies.registry import create_policy
from fogsim.scenario.sections.policy import PolicySpec

Observation = Callable[[Decision, Options], Any]


@dataclass(frozen=True)
class AgentConfig:
    """The nodes at which the agent decides, and its action encoding."""

    decide_at: str
    actions: ActionEncoding


class FogAgent(Policy):
    """Calls `select_action` at the nodes in `config.decide_at`. The fallback policy gets all other hook calls."""

    def __init__(self, config: AgentConfig, fallback_spec: PolicySpec) -> None:
        self.config = config
        self.fallback_policy: Policy = create_policy(fallback_spec)
        self.clairvoyant = self.fallback_policy.clairvoyant  # type: ignore[misc]
        self.masked_action_count = 0
        self._max_neighbor_count = self._max_peer_count = self._fallback_count = 0

    def setup(self, world: World) -> None:
        self.world, self._has_peers = world, world.scenario.has_peers
        self.fallback_policy.rng = self.rng
        self.fallback_policy.setup(world)
        self.tick = self.fallback_policy.tick

    def at_device(self, decision: Decision) -> Answer:
        if self.config.decide_at == "fogs":
            return self.fallback_policy.at_device(decision)
        # With a cloud in reach, and at a fog, some action is always allowed.
        if decision.cloud is None and not any(self.list_options(decision)):
            self._fallback_count += 1
            return self.fallback_policy.at_device(decision)
        return self.select_action(decision)

    def at_fog(self, decision: Decision) -> Answer:
        return (
            self.fallback_policy.at_fog(decision)
            if self.config.decide_at == "devices"
            else self.select_action(decision)
        )

    def select_action(self, decision: Decision) -> Answer:
        raise NotImplementedError

    def list_options(self, decision: Decision) -> Options:
        self._max_neighbor_count = max(self._max_neighbor_count, len(decision.neighbors))
        if self._has_peers:
            self._max_peer_count = max(self._max_peer_count, len(decision.peers))
        return self.config.actions.list_options(decision)

    def decode_action(self, action: int, options: Options) -> Answer:
        """Return the answer for `action`. A masked action maps to the first allowed one: many agents ignore masks."""
        if action == len(options):
            return DROP
        self.masked_action_count += options[action] is None
        return options[action] or get_first_allowed_node(options)

    def on_outcome(self, task: Task) -> None:
        self.fallback_policy.on_outcome(task)

    def on_tick(self, world: World) -> None:
        self.fallback_policy.on_tick(world)

    def notices(self) -> list[str]:
        notices = list(self.fallback_policy.notices())
        if self.masked_action_count:
            notices.append(
                f"{self.masked_action_count:,} masked actions of the agent were replaced by the first allowed one"
            )
        if self._max_neighbor_count > (limit := self.config.actions.neighbor_count):
            notices.append(
                f"the agent saw the nearest {limit} of up to {self._max_neighbor_count} fogs; raise max_neighbors"
            )
        if self._max_peer_count > (limit := self.config.actions.peer_count):
            notices.append(f"the agent saw the nearest {limit} of up to {self._max_peer_count} peers; raise max_peers")
        if self._fallback_count:
            notices.append(f"the policy made {self._fallback_count:,} decisions in which no action selected a node")
        return notices

    def metrics(self) -> dict[str, float]:
        return self.fallback_policy.metrics()
