"""`fogsim/Offloading-v0`: a step is one decision about one task."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from fogsim.engine.choice import DROP, HOLD, Answer
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World
from fogsim.errors import FogsimError, PolicyError, format_suggestion
from fogsim.experiment.scenarios import Overrides, load_scenario
from fogsim.experiment.simulation import Simulation
from fogsim.experiment.subscenario import select_network
from fogsim.gym.actions import ActionEncoding, get_first_allowed_node
from fogsim.gym.engine_access import LiveView
from fogsim.gym.episodes import Array, EpisodeEnv, Info, Step
from fogsim.gym.features import NODE_FEATURES, TASK_FEATURES, observe_decision
from fogsim.gym.fog_agent import AgentConfig, FogAgent, Observation
from fogsim.gym.rewards import LOSS_REWARD, outcome_reward
from fogsim.policies.registry import get_policy_kind
from fogsim.scenario.loading.loader import Source
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.nodes import MAX_FOGS
from fogsim.scenario.sections.policy import PolicySpec
from fogsim.topology.layout import build_layout

_DECIDE_AT_VALUES = ("both", "devices", "fogs")
_MIN_FOG_NEIGHBORS = 8  # A fog's degree may depend on the seed.


class FogDriver(FogAgent):
    """Holds each of the agent's decisions and pauses the simulation, so that no event precedes the action."""

    def setup(self, world: World) -> None:
        super().setup(world)
        self.held_decisions: deque[Decision] = deque()
        self.ended_tasks: list[Task] = []
        self._pause = world.env.pause  # type: ignore[attr-defined]

    def select_action(self, decision: Decision) -> Answer:
        self.held_decisions.append(decision)
        self._pause()
        return HOLD

    def on_outcome(self, task: Task) -> None:
        super().on_outcome(task)
        self.ended_tasks.append(task)


class OffloadingEnv(EpisodeEnv):
    """The environment `fogsim/Offloading-v0`. A step is one decision about one task, and an episode is one run.

    Action 0 keeps the task at the current node, 1 to K forward it to a neighboring fog (nearest first), K + 1 sends it
    to the cloud, the next P send it to a peer (nearest first) and K + P + 2 drops it. Without a cloud, K + 1 is always
    masked. A masked action is replaced by the first allowed one.

    Args:
        scenario: A scenario, as for `fogsim.run`. Hosted cells are simulated, and standalone cells are omitted.
        overrides: Maps dotted keys to replacement values.
        decide_at: The nodes at which the agent decides: "devices", "fogs" or "both".
        policy: The fog policy that decides at the other nodes and that `suggest` queries, by default the scenario's.
        observation: A function `(decision, options)` that returns the observation. `options` has each action's node,
            or None if the action is masked.
        observation_space: The space of a custom `observation`. The default is an unbounded `Box` of its shape.
        reward: A function `(task, world)`, summed over the tasks that end before the next step; or None.
        decision_reward: A function `(decision, node)`, added to the same step's reward. `node` is None for a drop.
        skipped_task_reward: Added for each task that is not created because its device's battery is empty. The
            default is the reward of a dropped task, so that an agent gains nothing by emptying a battery.
        max_neighbors: K, the number of actions for neighboring fogs. The default is derived from the scenario.
        max_peers: P, the number of actions for peers. The default is the largest `peers.nearby`, or 0 without peers.
        allow_drop: Whether the drop action exists.
        render_mode: Must be None.

    Attributes:
        run: The `Run` of the last completed episode, or None.

    Raises:
        ScenarioError: The scenario is invalid.
        FogsimError: The scenario has no fog network, or another argument is invalid.
    """

    _suggestion: tuple[int, Answer] | None
    _skipped_count: int

    def __init__(
        self,
        scenario: Source = "hfco",
        overrides: Overrides = None,
        *,
        decide_at: str = "both",
        policy: Any = None,
        observation: Observation = observe_decision,
        observation_space: gymnasium.Space[Any] | None = None,
        reward: Callable[[Task, World], float] | None = outcome_reward,
        decision_reward: Callable[[Decision, Node | None], float] | None = None,
        skipped_task_reward: float = LOSS_REWARD,
        max_neighbors: int | None = None,
        max_peers: int | None = None,
        allow_drop: bool = False,
        render_mode: None = None,
    ) -> None:
        if decide_at not in _DECIDE_AT_VALUES:
            raise FogsimError(f"decide_at cannot be {decide_at!r}; {format_suggestion(decide_at, _DECIDE_AT_VALUES)}")
        for name, count in (("max_neighbors", max_neighbors), ("max_peers", max_peers)):
            if count is not None and count not in range(MAX_FOGS + 1):
                raise FogsimError(f"{name} must be an integer from 0 to {MAX_FOGS:,}, not {count!r}")
        if not isinstance(skipped_task_reward, int | float | np.number) or not math.isfinite(skipped_task_reward):
            raise FogsimError(f"skipped_task_reward must be a finite number, not {skipped_task_reward!r}")
        validated = select_network(load_scenario(scenario, policy=policy, overrides=overrides))
        if policy is not None and get_policy_kind(policy) != "fog":
            raise FogsimError("policy must be a fog policy, not a cell policy")
        neighbor_count = _compute_max_neighbors(validated, decide_at) if max_neighbors is None else int(max_neighbors)
        peer_count = _compute_max_peers(validated, decide_at) if max_peers is None else int(max_peers)
        self.config = AgentConfig(decide_at, ActionEncoding(neighbor_count, bool(allow_drop), peer_count))
        self.skipped_task_reward = float(skipped_task_reward)
        self.observation, self.reward, self.decision_reward = observation, reward, decision_reward
        self.action_space = gymnasium.spaces.Discrete(self.config.actions.count)
        if observation_space is None and observation is observe_decision:
            size = len(TASK_FEATURES) + len(NODE_FEATURES) * self.config.actions.node_count
            observation_space = gymnasium.spaces.Box(0, 1, (size,), np.float32)
        parameters = {"config": self.config, "fallback_spec": validated.policy}
        written = {"decide_at": decide_at, "rest": validated.policy.serialize_spec()}
        super().__init__(validated, PolicySpec("agent", parameters, written, instance=FogDriver), observation_space)

    @property
    def decision(self) -> Decision:
        """The decision that the next step answers."""
        decision: Decision = self.simulation.policy.held_decisions[0]
        return decision

    def action_masks(self) -> Array:
        """Return a boolean array that is True for each allowed action."""
        return self.config.actions.get_mask(self._options).astype(bool)

    def suggest(self) -> int:
        """Return the action that `policy` takes for the current decision.

        Passing it to `step` applies the policy's complete answer, including the conditions of a `Choice` and all
        parts of a `Split`. The action for a `Split` is that of its largest part.

        Raises:
            PolicyError: No action corresponds to the policy's answer; see `allow_drop`, `max_neighbors` and
                `max_peers`.
        """
        if self._suggestion is None:
            decision, fallback_policy = self.decision, self._driver.fallback_policy
            answer = (fallback_policy.at_fog if decision.here.kind == "fog" else fallback_policy.at_device)(decision)
            self._suggestion = self.config.actions.encode_answer(answer, self._options), answer
        return self._suggestion[0]

    def step(self, action: Any) -> Step:
        """Apply `action` to the current decision, and simulate until the agent's next decision.

        Args:
            action: An integer in `action_space`.

        Returns:
            `(observation, reward, terminated, truncated, info)`. `truncated` is always False. `info` has the
            `action_mask`, the simulation `time`, the `outcomes` as `(task id, step indices, reward)` of each task that
            ended, and the run's `metrics` on the last step.

        Raises:
            PolicyError: `action` is invalid, or differs from a suggestion for which `policy` holds the decision.
            gymnasium.error.ResetNeeded: No episode is in progress.
        """
        simulation, driver, index = self.simulation, self._driver, self.config.actions.validate_action(action)
        if self._suggestion and self._suggestion[0] == index:
            answer = self._suggestion[1]
        elif self._suggestion and self._suggestion[1] is HOLD:
            raise PolicyError("the policy holds this decision and will settle it; pass the action from suggest()")
        else:
            answer = driver.decode_action(index, self._options)
        decision, reward = driver.held_decisions[0], 0.0
        if self.decision_reward:
            node = None if answer is DROP else self._options[index] or get_first_allowed_node(self._options)
            reward += self.decision_reward(decision, node)
        self._steps_by_task.setdefault(decision.task.id, []).append(self._step_count)
        self._live_view.restore_report()
        driver.held_decisions.popleft().settle(answer)
        while driver.held_decisions and driver.held_decisions[0].task.status:  # It ended with another part of its task.
            driver.held_decisions.popleft().settle(DROP)
        terminated = not driver.held_decisions and simulation.run_until_paused()
        outcomes = []
        for task in driver.ended_tasks:
            task_reward = float(self.reward(task, driver.world)) if self.reward else 0.0
            outcomes.append((task.id, self._steps_by_task.pop(task.id, []), task_reward))
            reward += task_reward
        driver.ended_tasks.clear()
        if self.skipped_task_reward and simulation.model:
            skipped_count = len(simulation.model.source.skipped_rows)
            reward += self.skipped_task_reward * float(skipped_count - self._skipped_count)
            self._skipped_count = skipped_count
        return self._finish_step(terminated, reward, {"outcomes": outcomes})

    def _prepare_episode(self, simulation: Simulation) -> None:
        self._steps_by_task: dict[int, list[int]] = {}  # The step indices of each unfinished task, by task id.
        self._skipped_count = 0

    def _observe_next_decision(self) -> Any:
        decision = self._driver.held_decisions[0]
        self._live_view = LiveView(decision.here)  # No report arrives while the simulation is paused.
        self._options = self._driver.list_options(decision)
        self._suggestion = None
        return self.observation(decision, self._options)

    def _get_info(self) -> Info:
        return {"action_mask": self.config.actions.get_mask(self._options), "time": self._driver.world.now}


def _compute_max_peers(scenario: Scenario, decide_at: str) -> int:
    peer_counts = [group.peers.nearby for group in scenario.devices if group.peers and decide_at != "fogs"]
    return max(peer_counts, default=0)


def _compute_max_neighbors(scenario: Scenario, decide_at: str) -> int:
    neighbor_count = max(group.nearby for group in scenario.devices) if decide_at != "fogs" else 0
    if decide_at != "devices":
        neighbor_count = max(
            neighbor_count, _MIN_FOG_NEIGHBORS, *(degree for _, degree in build_layout(scenario).backbone.degree)
        )
    return min(neighbor_count, scenario.fog_count - (decide_at == "fogs"))
