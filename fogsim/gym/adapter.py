"""Converts an agent that was trained in an environment to a policy, for runs and sweeps."""

from collections.abc import Callable
from typing import Any

import gymnasium

from fogsim.cell.arrays import BoolArray
from fogsim.cell.policy import CellPolicy
from fogsim.cell.slot import Slot
from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.errors import FogsimError
from fogsim.gym.cell import CellEnv, convert_action, get_action_mask
from fogsim.gym.episodes import Array, convert_observation
from fogsim.gym.fog_agent import FogAgent
from fogsim.gym.offloading import OffloadingEnv

Agent = Callable[[Any, Array], Any]


class AgentPolicy(FogAgent):
    """An agent of `fogsim/Offloading-v0`."""

    def __init__(self, env: OffloadingEnv, agent: Agent) -> None:
        super().__init__(env.config, env.scenario.policy)
        self._agent, self._observation, self._space = agent, env.observation, env.observation_space

    def select_action(self, decision: Decision) -> Answer:
        actions, options = self.config.actions, self.list_options(decision)
        action = self._agent(
            convert_observation(self._observation(decision, options), self._space), actions.get_mask(options)
        )
        return self.decode_action(actions.validate_action(action), options)


class CellAgentPolicy(CellPolicy):
    """An agent of `fogsim/Cell-v0`."""

    def __init__(self, env: CellEnv, agent: Agent) -> None:
        self._agent, self._observation, self._space = agent, env.observation, env.observation_space

    def decide(self, slot: Slot) -> BoolArray:
        return convert_action(
            self._agent(convert_observation(self._observation(slot), self._space), get_action_mask(slot)), slot
        )


def as_policy(env: gymnasium.Env[Any, Any], agent: Agent) -> Policy | CellPolicy:
    """Return a policy that calls `agent` for each decision that would be a step of `env`.

    Args:
        env: A `fogsim/Offloading-v0` or `fogsim/Cell-v0` environment. Its wrappers are not applied.
        agent: A function `(observation, action_mask)` that returns an action. It must be deterministic for a seed to
            reproduce a run.

    Returns:
        A fog or cell policy, to pass as `policy=` to `run` or `sweep`.

    Raises:
        FogsimError: `agent` is not callable, or `env` is not a single fogsim environment.
    """
    if not callable(agent):
        raise FogsimError(
            "the agent must be a function, such as: lambda observation, mask: model.predict(observation)[0]"
        )
    unwrapped = env.unwrapped
    if isinstance(unwrapped, OffloadingEnv):
        return AgentPolicy(unwrapped, agent)
    if isinstance(unwrapped, CellEnv):
        return CellAgentPolicy(unwrapped, agent)
    raise FogsimError(f"{unwrapped} is not one of fogsim's environments; of a vector environment, pass one member")
