"""Trains a learning policy on seeds that no evaluation uses."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fogsim
from fogsim.errors import FogsimError
from fogsim.experiment.manifest import build_manifest
from fogsim.experiment.scenarios import Overrides, convert_to_overrides, load_scenario
from fogsim.experiment.simulation import Simulation
from fogsim.experiment.subscenario import get_policy, replace_policy, select_cell, select_network
from fogsim.policies import registry, stored
from fogsim.policies.learned import LearnedState, attach_state, extract_state
from fogsim.results.store import list_input_files
from fogsim.scenario.loading.loader import Override, Source
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.sections.cell import Cell
from fogsim.scenario.sections.policy import PolicySpec
from fogsim.scenario.streams import make_random_stream

DEFAULT_EPISODES = 10  # For a fog network. A cell's default is its `episodes` key.
MAX_EPISODES = 1_000_000


def draw_training_seed(rng: np.random.Generator) -> int:
    """Return a seed in [2**52, 2**53): above any typical evaluation seed, and exact as a float."""
    return int(rng.integers(2**52, 2**53))


@dataclass(frozen=True, repr=False)
class Trained:
    """The result of `train`.

    Attributes:
        curve: A DataFrame with one row per episode: its number, seed and metrics.
        header: The policy's class name and parameters, the training seeds and the scenario.
    """

    curve: pd.DataFrame
    header: stored.Header
    _learned: LearnedState
    _spec: PolicySpec
    _input_files: list[Path]

    def __repr__(self) -> str:
        return f"<Trained {self.header.policy}, {len(self.curve)} episodes>"

    @property
    def policy(self) -> Any:
        """A new, frozen instance of the trained policy, to pass as `policy=`."""
        return attach_state(registry.create_policy(self._spec), self._learned, frozen=True)

    def save(self, file: str | Path, *, overwrite: bool = False) -> Path:
        """Write the trained policy to a file, for use as `policy: {name: ..., file: ...}`.

        Args:
            file: The path of the `.npz` file. Missing directories are created.
            overwrite: Whether to replace an existing file with different content.

        Returns:
            The path of the file.

        Raises:
            ResultsError: The file cannot be written, is an input of the training, or differs and `overwrite` is False.
        """
        stored.write_policy(Path(file), self.header, self._learned, overwrite, self._input_files)
        return Path(file)


class Training:
    """A validated training that has not started. `overrides` includes the `policy` and `seed` of `train`."""

    def __init__(self, source: Source, overrides: list[Override], episodes: int | None, cell: str | None) -> None:
        scenario = load_scenario(source, overrides=overrides)
        if episodes is not None and not (isinstance(episodes, int | np.integer) and 1 <= episodes <= MAX_EPISODES):
            raise FogsimError(f"episodes must be an integer from 1 to {MAX_EPISODES:,}, not {episodes!r}")
        kinds = [registry.get_policy_kind(override.value) for override in overrides if override.key == "policy"]
        if cell is not None and kinds[-1:] == ["fog"]:
            raise FogsimError("cell is set, but policy is a fog policy; remove cell or pass a cell policy")
        self.cell: Cell | None = None
        if cell is not None or not scenario.fogs or kinds[-1:] == ["cell"]:
            # One run contains all of a cell's episodes, since exploration decays with the episode number.
            self.scenario, self.cell = select_cell(
                scenario, cell, evaluation_slots=1, **({"episodes": episodes} if episodes else {})
            )
            self.spec, run_count = self.cell.policy, 1
            if not self.cell.episodes:
                raise FogsimError("the cell has no episodes to train in; set episodes to at least 1")
        else:
            self.scenario = select_network(scenario)
            self.spec, run_count = scenario.policy, episodes or DEFAULT_EPISODES
        policy = registry.create_policy(self.spec)
        if not policy.learned:
            hint = "; to train a cell's policy, name the cell" if scenario.cells and not self.cell else ""
            raise FogsimError(f"policy {self.spec.name} has nothing to train: its 'learned' names no attribute{hint}")
        # Continued training must not repeat the seeds of the stored episodes.
        previous_seeds = stored.read_header(file).seeds if (file := self.spec.stored_path) else []
        rng = make_random_stream(scenario.seed, "training", *map(str, previous_seeds[-1:]))
        self.seeds = [draw_training_seed(rng) for _ in range(run_count)]
        manifest = build_manifest(scenario)
        self.input_files = list_input_files(manifest)
        self.header = stored.Header(
            type(policy).__name__,
            registry.get_storable_parameters(self.spec, policy),
            self.cell.users if self.cell else None,
            previous_seeds + self.seeds,
            serialize_scenario(self.scenario),
            fogsim.__version__,
            manifest["inputs"],
            manifest["policy_source"],
        )
        self.notices: list[str] = []
        self._get_progress: Callable[[], float] = lambda: 0.0

    @property
    def progress(self) -> float:
        """The completed fraction of the training, from 0 to 1."""
        return self._get_progress()

    def run(self) -> Trained:
        curves, learned = [], None
        for index, seed in enumerate(self.seeds):
            # Each episode starts from the serialized state, so that the trained state equals the saved state.
            policy = registry.create_policy(self.spec)
            policy.frozen = False
            simulation = self._create_simulation(
                attach_state(policy, learned, frozen=False) if learned else policy, seed, index
            )
            run = simulation.run()
            learned = extract_state(get_policy(simulation, self.cell), self.header.users)
            rows = (
                run.episodes[run.episodes["cell"] == self.cell.name].drop(columns="cell")
                if self.cell
                else pd.DataFrame([{"episode": index + 1} | run.metrics])
            )
            rows.insert(1, "seed", seed)
            curves.append(rows)
        assert learned
        self.notices = run.notices
        return Trained(pd.concat(curves, ignore_index=True), self.header, learned, self.spec, self.input_files)

    def _create_simulation(self, policy: Any, seed: int, index: int) -> Simulation:
        spec = replace(self.spec, instance=policy, trained=False)
        simulation = Simulation(replace_policy(self.scenario, spec, seed, self.cell))
        self._get_progress = lambda: (index + simulation.progress) / len(self.seeds)
        return simulation


def train(
    scenario: Source,
    *,
    policy: Any = None,
    episodes: int | None = None,
    seed: int | None = None,
    overrides: Overrides = None,
    cell: str | None = None,
) -> Trained:
    """Train a learning policy. The training seeds are derived from `seed` and are at least 2**52.

    Args:
        scenario: The path of a scenario file or a stored manifest, a shipped scenario's name, a dict or a `Scenario`.
        policy: The policy to train, by default the scenario's. Its `learned` must name at least one attribute.
            With a `file` key, training continues from that stored policy.
        episodes: The number of episodes. For a fog network, an episode is one run and the default is 10.
            For a cell, the default is its `episodes` key.
        seed: Replaces the scenario's seed.
        overrides: Maps dotted keys to replacement values, as in `{"fogs.count": 5}`.
        cell: The name of the cell to train in. Required if there are several cells, or to train a cell's own policy in
            a scenario that also has a fog network.

    Returns:
        A `Trained` object with the frozen `policy`, the learning `curve` and a `save` method.

    Raises:
        ScenarioError: The scenario is invalid.
        PolicyError: The policy failed during a run, or a learned attribute cannot be serialized.
        FogsimError: `episodes` or `cell` is invalid, or the policy has no learned attributes.
    """
    training = Training(scenario, convert_to_overrides(overrides, policy, seed), episodes, cell)
    trained = training.run()
    for notice in training.notices:
        logging.getLogger("fogsim").warning(notice)
    return trained
