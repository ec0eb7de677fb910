"""The base class of both environments. An episode is one simulation, paused at each of the agent's decisions."""

from collections.abc import Mapping, Sized
from copy import deepcopy
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from fogsim.errors import FogsimError
from fogsim.experiment.simulation import Simulation
from fogsim.experiment.subscenario import get_policy, replace_policy
from fogsim.experiment.training import draw_training_seed
from fogsim.results.run import Run
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.cell import Cell
from fogsim.scenario.sections.policy import PolicySpec

Array = NDArray[Any]
Info = dict[str, Any]
Step = tuple[Any, float, bool, bool, Info]


def convert_observation(observation: Any, space: gymnasium.Space[Any]) -> Any:
    """Return `observation` in the type of `space`: an int for `Discrete`, and an array for a space with a shape."""
    if isinstance(space, spaces.Dict):
        if not isinstance(observation, Mapping) or observation.keys() != space.spaces.keys():
            raise FogsimError(f"the observation must be a dict with the keys {list(space)}, not {observation!r:.60}")
        return {key: convert_observation(observation[key], subspace) for key, subspace in space.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(observation, Sized) or len(observation) != len(space):
            raise FogsimError(f"the observation must be a tuple of {len(space)} values, not {observation!r:.60}")
        return tuple(map(convert_observation, cast(Any, observation), space))
    if space.shape is None:
        return observation
    is_discrete = isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)
    array = np.asarray(observation, float if is_discrete else space.dtype)
    if array.shape != space.shape:
        raise FogsimError(f"the observation has shape {array.shape}, not {space.shape}; pad it for absent nodes")
    if not is_discrete:
        return array
    integers = np.asarray(np.nan_to_num(array, posinf=0, neginf=0), space.dtype)
    if (integers != array).any() or not space.contains(integers):
        raise FogsimError(f"the observation {observation!r:.60} is not in {space}")
    return int(integers) if isinstance(space, spaces.Discrete) else integers


class EpisodeEnv(gymnasium.Env[Any, Any]):
    """An environment on a `Simulation`. `run` is the `Run` of the last completed episode, or None."""

    cell: Cell | None = None  # The agent's cell, or None if it acts in the fog network.

    def __init__(self, scenario: Scenario, driver_spec: PolicySpec, space: gymnasium.Space[Any] | None) -> None:
        self.scenario, self._driver_spec = scenario, driver_spec
        self.run: Run | None = None
        if space is None:  # Infer the shape of a custom observation from its first value.
            self._start_episode(scenario.seed)
            first_observation = self._observe_next_decision()
            space = spaces.Box(-np.inf, np.inf, np.shape(first_observation), np.float32)
        self.observation_space = space
        self._simulation: Simulation | None = None

    @property
    def simulation(self) -> Simulation:
        """The `Simulation` of the current episode. Raises `gymnasium.error.ResetNeeded` if there is none."""
        if self._simulation is None:
            raise gymnasium.error.ResetNeeded("no episode is in progress; call reset first")
        return self._simulation

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start a new episode, and discard any that is in progress.

        Args:
            seed: The seed of the run, as for `fogsim.run`. With None, a seed of at least 2**52 is drawn.
            options: Unused.

        Returns:
            `(observation, info)`. `info` includes the run's `seed` and the `action_mask`.

        Raises:
            FogsimError: The run has no decision for the agent, or the observation does not match `observation_space`.
        """
        super().reset(seed=seed)
        seed = draw_training_seed(self.np_random) if seed is None else seed
        self._start_episode(seed)
        return self._update_observation(), self._get_info() | {"seed": seed}

    def close(self) -> None:
        """Discard the current episode."""
        self._simulation = None

    def _start_episode(self, seed: int) -> None:
        self._simulation = None
        simulation = Simulation(replace_policy(self.scenario, self._driver_spec, seed, self.cell))
        self._prepare_episode(simulation)
        if simulation.run_until_paused():
            raise FogsimError(
                f"with seed {seed}, the run ended before the agent had anything to decide; "
                "check that tasks are created, and that they reach the nodes in decide_at"
                + " (fogs do not decide about the parts of a Split)"
                * self.scenario.has_subtasks
            )
        self._simulation, self._driver = simulation, get_policy(simulation, self.cell)
        self._step_count = 0

    def _update_observation(self) -> Any:
        self._observation = convert_observation(self._observe_next_decision(), self.observation_space)
        return self._observation

    def _finish_step(self, terminated: bool, reward: float, info: Info) -> Step:
        self._step_count += 1
        if not terminated:
            return self._update_observation(), reward, False, False, self._get_info() | info
        self.run = self.simulation.run()
        info |= self._get_info() | {"metrics": dict(self.run.metrics)}
        self._simulation = None
        return deepcopy(self._observation), reward, True, False, info

    def _prepare_episode(self, simulation: Simulation) -> None:
        """Called before an episode's first event."""

    def _observe_next_decision(self) -> Any:
        """Select the agent's next decision, and return its unconverted observation."""
        raise NotImplementedError

    def _get_info(self) -> Info:
        raise NotImplementedError
