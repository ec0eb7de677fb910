"""`fogsim/Cell-v0`: a step is one slot."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import simpy

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.policy import CellPolicy
from fogsim.cell.slot import CellView, Slot
from fogsim.errors import FogsimError, PolicyError
from fogsim.experiment.scenarios import Overrides, load_scenario
from fogsim.experiment.simulation import Simulation
from fogsim.experiment.subscenario import get_policy, select_cell
from fogsim.gym.episodes import Array, EpisodeEnv, Info, Step
from fogsim.gym.features import USER_FEATURES, observe_slot
from fogsim.gym.rewards import slot_reward
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.policies.registry import create_policy, get_policy_kind
from fogsim.scenario.loading.loader import Source
from fogsim.scenario.sections.policy import PolicySpec


def get_action_mask(slot: Slot) -> Array:
    """Return the mask for `MultiBinary.sample`: 2 if a user may offload, 0 if it has no signal."""
    return (slot.rx_power > 0).astype(np.int8) * np.int8(2)


def convert_action(action: Any, slot: Slot) -> BoolArray:
    values = np.asarray(action)
    flags = values.astype(bool) if values.dtype.kind in "biuf" else None
    if flags is None or values.shape != (slot.users,) or (flags != values).any():
        raise PolicyError(f"action must be a 0 or 1 for each of {slot.users} users, not {repr(action)[:60]}")
    return np.where(slot.rx_power > 0, flags, False)


class CellDriver(CellPolicy):
    """Pauses the simulation at each slot. The fallback policy, if any, observes every outcome."""

    env: SimulationEnvironment

    def __init__(self, fallback_spec: PolicySpec | None) -> None:
        self.fallback_policy: CellPolicy | None = create_policy(fallback_spec) if fallback_spec else None
        if self.fallback_policy:
            self.clairvoyant = self.fallback_policy.clairvoyant  # type: ignore[misc]
            self.frozen = self.fallback_policy.frozen

    def setup(self, cell: CellView) -> None:
        if self.fallback_policy:
            self.fallback_policy.rng = self.rng
            self.fallback_policy.setup(cell)

    def decide(self, slot: Slot) -> simpy.Event:
        self.slot, self.action_event = slot, self.env.event()
        self.env.pause()
        return self.action_event

    def observe(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        self.outcome = slot, offloaded, delays
        if self.fallback_policy:
            self.fallback_policy.observe(slot, offloaded, delays)

    def learn(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        if self.fallback_policy:
            self.fallback_policy.learn(slot, offloaded, delays)

    def notices(self) -> list[str]:
        return self.fallback_policy.notices() if self.fallback_policy else []


class CellEnv(EpisodeEnv):
    """The environment `fogsim/Cell-v0`. A step is one slot, and an episode is all the slots of a cell.

    An action has one value per user: 1 to offload, 0 to run locally.

    Args:
        scenario: A scenario, as for `fogsim.run`.
        overrides: Maps dotted keys to replacement values.
        cell: The name of the cell. Required if the scenario has several.
        policy: The cell policy that `suggest` queries. It observes and learns from every slot.
        observation: A function `(slot)` that returns the observation.
        observation_space: The space of a custom `observation`. The default is an unbounded `Box` of its shape.
        reward: A function `(slot, offloaded, delays)` that returns the reward of a step.
        render_mode: Must be None.

    Attributes:
        run: The `Run` of the last completed episode, or None.

    Raises:
        ScenarioError: The scenario is invalid.
        FogsimError: The scenario has no such cell, or `policy` is not a cell policy.
    """

    _suggestion: Array | None

    def __init__(
        self,
        scenario: Source = "col",
        overrides: Overrides = None,
        *,
        cell: str | None = None,
        policy: Any = None,
        observation: Callable[[Slot], Any] = observe_slot,
        observation_space: gymnasium.Space[Any] | None = None,
        reward: Callable[[Slot, BoolArray, FloatArray], float] = slot_reward,
        render_mode: None = None,
    ) -> None:
        validated, self.cell = select_cell(load_scenario(scenario, policy=policy, overrides=overrides), cell)
        if policy is not None and get_policy_kind(policy) != "cell":
            raise FogsimError("policy must be a cell policy, not a fog policy")
        user_count, fallback_spec = self.cell.users, None if policy is None else self.cell.policy
        self.observation, self.reward = observation, reward
        self.action_space = gymnasium.spaces.MultiBinary(user_count)
        if observation_space is None and observation is observe_slot:
            observation_space = gymnasium.spaces.Box(0, 1, (user_count, len(USER_FEATURES)), np.float32)
        written = {"rest": fallback_spec.serialize_spec()} if fallback_spec else {}
        super().__init__(
            validated,
            PolicySpec("agent", {"fallback_spec": fallback_spec}, written, instance=CellDriver),
            observation_space,
        )

    @property
    def slot(self) -> Slot:
        """The slot that the next step decides."""
        slot: Slot = get_policy(self.simulation, self.cell).slot
        return slot

    def action_masks(self) -> Array:
        """Return a flat boolean array with two values per user: may run locally, and may offload."""
        power = self._driver.slot.rx_power
        return np.column_stack([np.ones(len(power), bool), power > 0]).ravel()

    def suggest(self) -> Array:
        """Return the action that `policy` takes in this slot. Raise FogsimError if `policy` was not set."""
        if self._suggestion is None:
            slot, fallback_policy = self.slot, self._driver.fallback_policy
            if fallback_policy is None:
                raise FogsimError("suggest() requires a policy; create the environment with policy=")
            self._suggestion = np.asarray(fallback_policy.decide(slot), np.int8)
        return self._suggestion.copy()

    def step(self, action: Any) -> Step:
        """Simulate one slot. A user with no signal runs locally, regardless of `action`.

        Args:
            action: A 0 or 1 for each user.

        Returns:
            `(observation, reward, terminated, truncated, info)`. `truncated` is always False. `info` has the slot's
            `delays`, the next slot's `action_mask` and `training` flag, and the run's `metrics` on the last step.

        Raises:
            PolicyError: `action` is invalid. The episode is unchanged.
            gymnasium.error.ResetNeeded: No episode is in progress.
        """
        simulation, driver = self.simulation, self._driver
        driver.action_event.succeed(convert_action(action, driver.slot))
        terminated = simulation.run_until_paused()
        return self._finish_step(terminated, float(self.reward(*driver.outcome)), {"delays": driver.outcome[2]})

    def _prepare_episode(self, simulation: Simulation) -> None:
        get_policy(simulation, self.cell).env = simulation.env

    def _observe_next_decision(self) -> Any:
        self._suggestion = None
        return self.observation(self._driver.slot)

    def _get_info(self) -> Info:
        slot = self._driver.slot
        return {"action_mask": get_action_mask(slot), "training": slot.training}
