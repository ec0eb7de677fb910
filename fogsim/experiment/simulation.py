"""One run of a scenario."""

import logging
from typing import Any

import pandas as pd

from fogsim.cell.station import BaseStation
from fogsim.engine.world import World
from fogsim.errors import FogsimError, PolicyError
from fogsim.experiment.builder import NetworkModel
from fogsim.experiment.manifest import build_manifest
from fogsim.experiment.scenarios import Overrides, load_scenario
from fogsim.gc_threshold import GcThresholdOverride
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.policies.registry import create_policy
from fogsim.processes.fog_network import FogNetwork
from fogsim.results.collection.cell_metrics import compute_cell_metrics
from fogsim.results.collection.policy_metrics import collect_cell_policy_metrics
from fogsim.results.glossary import sort_metrics
from fogsim.results.run import Run, Table
from fogsim.scenario.loading.loader import Source


class Simulation:
    """One run of a scenario, constructed but not started.

    Add SimPy processes to `env` before calling `run()`. The run ends with the scenario's last task or slot, even if
    those processes have not terminated.

    Args:
        scenario: The path of a scenario file or a stored manifest, a shipped scenario's name, a dict or a `Scenario`.
        policy: Replaces the fog or cell policy: a name, a dict with `name` and parameters, a class or an instance.
        seed: Replaces the scenario's seed.
        overrides: Maps dotted keys to replacement values, as in `{"fogs.count": 5}`.
        record_decisions: Whether to record the candidates of each fog policy decision, as `Run.decisions`.
        trace: Whether to keep a fog network's task and hop tables. With False, only the metrics are kept.

    Attributes:
        env: The `simpy.Environment` of the run.
        scenario: The validated `Scenario`.

    Raises:
        ScenarioError: The scenario is invalid.
        PolicyError: The policy's constructor raised an exception.
        FogsimError: `record_decisions` is True and `trace` is False.
    """

    def __init__(
        self,
        scenario: Source,
        *,
        policy: Any = None,
        seed: int | None = None,
        overrides: Overrides = None,
        record_decisions: bool = False,
        trace: bool = True,
    ) -> None:
        if record_decisions and not trace:
            raise FogsimError("record_decisions=True requires trace=True; remove --no-trace")
        self.env = SimulationEnvironment()
        with GcThresholdOverride():
            self.scenario = validated = load_scenario(scenario, policy=policy, seed=seed, overrides=overrides)
            self.model = model = NetworkModel(self.env, validated, trace, record_decisions) if validated.fogs else None
            self.stations: list[BaseStation] = [
                model.make_hosted_station(cell)
                if model and cell.host
                else BaseStation(self.env, cell, create_policy(cell.policy), validated.seed)
                for cell in validated.cells
            ]
        self._components: list[FogNetwork | BaseStation] = [model.fog_network] if model else []
        self._components += self.stations
        self._manifest = build_manifest(validated)
        self.env.all_of(component.process for component in self._components).callbacks.append(
            lambda _: self.env.end_run()
        )
        self._result: Run | None = None

    @property
    def policy(self) -> Any:
        """This run's instance of the fog policy, or of the first cell's policy if there is no fog network."""
        return self._components[0].policy

    @property
    def world(self) -> World:
        """The read-only view of the fog network. Raises FogsimError if the scenario has none."""
        if not self.model:
            raise FogsimError("this scenario has no fog network")
        return self.model.world

    @property
    def progress(self) -> float:
        """The completed fraction of the run, from 0 to 1."""
        return min(component.progress for component in self._components)

    @property
    def notices(self) -> list[str]:
        """The warnings so far, such as repairs to an imported network."""
        return [notice for component in (self.model, *self._components) if component for notice in component.notices]

    @property
    def metric_upper_bounds(self) -> dict[str, int]:
        """The maximum value of each metric that counts devices or a cell's users."""
        user_count = max((cell.users for cell in self.scenario.cells), default=0)
        device_count = int((self.model.layout.nodes["kind"] == "device").sum()) if self.model else 0
        return {
            "beneficial_users": device_count,
            "cell_offloaders_mean": user_count,
            "cell_beneficial_users": user_count,
        }

    def run_until_paused(self) -> bool:
        """Run until `env.pause()` is called or the run ends, and return whether it has ended.

        Raises:
            PolicyError: A policy raised an exception, returned an invalid choice or never settled a held decision.
            FogsimError: A cell policy never decided a slot.
        """
        if self.env.end_time is None and not self.env.run_until_paused():
            raise self.model.fog_network.make_stall_error() if self.model else FogsimError("a slot was never decided")
        return self.env.end_time is not None

    def run(self) -> Run:
        """Run from the current simulation time to the end.

        Returns:
            The `Run` with the metrics and tables. Further calls return the same object.

        Raises:
            PolicyError: A policy raised an exception, returned an invalid choice or never settled a held decision.
            FogsimError: A policy rejected the scenario in `setup`, or never decided a slot.
        """
        with GcThresholdOverride():
            while not self.run_until_paused():
                pass
            self._result = self._result or self._collect_results()
        return self._result

    def _collect_results(self) -> Run:
        tables: dict[str, Table] = {}
        metrics: dict[str, float] = {}
        notices = self.notices
        if self.model:
            tables, metrics, stability_notices = self.model.collect_results(self.stations)
            notices += stability_notices
        if cells := [station.build_tables() for station in self.stations]:
            cell_tables = {name: _concatenate_tables([cell[name] for cell in cells]) for name in cells[0]}
            tables |= cell_tables
            policy_metrics = collect_cell_policy_metrics(
                (station.cell.policy.label or station.cell.policy.name, station.policy) for station in self.stations
            )
            if duplicates := sorted(metrics.keys() & policy_metrics):
                raise PolicyError(
                    f"the fog policy and a cell policy both return '{duplicates[0]}' from metrics(); rename one"
                )
            metrics |= compute_cell_metrics(cell_tables["slots"]) | policy_metrics
        return Run(self._manifest | {"notices": notices}, sort_metrics(metrics), tables, self.policy)


def _concatenate_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True).astype({"cell": "category"}) if tables[1:] else tables[0]


def run(
    scenario: Source,
    *,
    policy: Any = None,
    seed: int | None = None,
    overrides: Overrides = None,
    record_decisions: bool = False,
    trace: bool = True,
) -> Run:
    """Run a scenario once. Its notices are logged as warnings to the logger "fogsim".

    Args:
        scenario: The path of a scenario file or a stored manifest, a shipped scenario's name, a dict or a `Scenario`.
        policy: Replaces the fog or cell policy: a name, a dict with `name` and parameters, a class or an instance.
            An instance is copied; `Run.policy` is the copy that ran.
        seed: Replaces the scenario's seed.
        overrides: Maps dotted keys to replacement values, as in `{"fogs.count": 5}`.
        record_decisions: Whether to record the candidates of each fog policy decision, as `Run.decisions`.
        trace: Whether to keep a fog network's task and hop tables. With False, only the metrics are kept, which
            takes far less memory.

    Returns:
        The `Run` with the metrics and tables. Nothing is written until `Run.save` is called.

    Raises:
        ScenarioError: The scenario is invalid.
        PolicyError: A policy raised an exception, returned an invalid choice or never settled a held decision.
        FogsimError: `record_decisions` is True and `trace` is False, or a policy rejected the scenario in `setup`.
    """
    result = Simulation(
        scenario, policy=policy, seed=seed, overrides=overrides, record_decisions=record_decisions, trace=trace
    ).run()
    for notice in result.notices:
        logging.getLogger("fogsim").warning(notice)
    return result
