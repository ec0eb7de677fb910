"""The result of one run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fogsim.results import store
from fogsim.results.exports import open_export
from fogsim.results.run_data import RunData
from fogsim.results.run_data import Table as Table
from fogsim.results.time_window import Time
from fogsim.results.trace import series
from fogsim.results.trace.breakdown import Journeys
from fogsim.results.trace.causes import classify_causes
from fogsim.results.trace.display import render_metrics_html
from fogsim.results.trace.groups import compute_group_metrics
from fogsim.results.trace.selection import Selection
from fogsim.results.trace.slot_explanation import SlotExplanation
from fogsim.results.trace.task_explanation import TaskExplanation
from fogsim.scenario.sections.policy import UNMIGRATED_VERSION
from fogsim.topology.graph import build_graph, write_graphml

if TYPE_CHECKING:
    import networkx as nx

ScenarioMigration = Callable[[Mapping[str, Any]], dict[str, Any]]  # Completes the policy parameters of 0.1.0.


class Run(RunData):
    """The metrics, tables and trace analyses of one run, as `fogsim.run` and `fogsim.load` return them.

    A time argument is a number of seconds or a string with a unit, such as "90 s".

    Attributes:
        manifest: The resolved scenario, seed, versions and input digests that reproduce the run.
        metrics: The value of each metric by name.
        policy: The run's own policy object, with its learned state; None for a loaded run.
    """

    def __init__(
        self,
        manifest: dict[str, Any],
        metrics: dict[str, float],
        tables: Mapping[str, Table],
        policy: Any = None,
        migrate_scenario: ScenarioMigration = dict,
    ) -> None:
        super().__init__(manifest, metrics, tables)
        self.policy, self._migrate_scenario = policy, migrate_scenario

    def __repr__(self) -> str:
        keys = [key for key in ("tasks", "delay_mean", "blocking", "normalized_delay") if key in self.metrics]
        return f"<Run seed={self.seed} {' '.join(f'{key}={self.metrics[key]:.6g}' for key in keys)}>"

    def _repr_html_(self) -> str:
        return render_metrics_html(self.title, self.metrics, self.notices)

    @property
    def scenario(self) -> dict[str, Any]:
        """The resolved scenario, which `fogsim.run` accepts."""
        needs_migration = self.manifest.get("fogsim_version") == UNMIGRATED_VERSION
        return (self._migrate_scenario if needs_migration else dict)(self.manifest["scenario"])

    @property
    def title(self) -> str:
        """A heading that names the run's policies and seed."""
        policies = [section["policy"] for section in (self.manifest["scenario"], *self.cells) if "policy" in section]
        names = (policy if isinstance(policy, str) else policy.get("label") or policy["name"] for policy in policies)
        return f"Policy {' and '.join(dict.fromkeys(names))}, seed {self.seed}"

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """One row per task: `total`, the time from its creation to its end, and the parts that sum to it exactly."""
        return self.journeys().compute_breakdown()

    @cached_property
    def causes(self) -> pd.Series[Any]:
        """Each task's cause of blocking, such as `late: node queueing` or `dropped: queue-full`; or `done in time`."""
        return pd.Series(classify_causes(self.journeys(), self.breakdown), self.breakdown.index, name="cause")

    @cached_property
    def events(self) -> pd.DataFrame:
        """One row per event, in time order; empty without a task table."""
        if "tasks" not in self._tables:
            return pd.DataFrame()
        return self.journeys().build_events()

    @cached_property
    def topology(self) -> nx.Graph[str]:
        """The networkx graph of devices, fogs and the cloud."""
        return build_graph(self.table("nodes"), self.table("links"))

    def trace(self, **filters: Any) -> pd.DataFrame:
        """Return the events that match every filter, in time order.

        Args:
            **filters: `task` is a task id. `node`, `event` and `status` take one name or several. `start` and `end`
                are the inclusive limits of a time window. `slowest` keeps that number of tasks, by longest total time.

        Raises:
            FogsimError: A filter is invalid, or the run has no task table.
        """
        return pd.concat(Selection.from_filters(self, **filters).iter_events(), ignore_index=True)

    def journeys(self, **filters: Any) -> Journeys:
        """Return the tasks that match `filters`, with their hops. Filters and exceptions are those of `trace`."""
        return Selection.from_filters(self, **filters).load_journeys()

    def slowest(self, count: int = 10, **filters: Any) -> pd.DataFrame:
        """Return the `count` matching tasks with the longest total time, longest first, with their breakdown.

        `filters` and exceptions are those of `trace`.
        """
        journeys = self.journeys(slowest=count, **filters)
        tasks = journeys.tasks[["task", "app", "device", "node", "status", "created"]]
        table = tasks.join(journeys.compute_breakdown(), on="task")
        return table.sort_values("total", ascending=False, kind="stable", ignore_index=True)

    def explain(self, task: int) -> TaskExplanation:
        """Return the decisions, hops and waits of the task with id `task`. Raises FogsimError if there is none."""
        journeys = self.journeys(task=task)  # Validates `task`.
        decisions = self.read_rows("decisions", task=(task, task)) if "decisions" in self._tables else None
        return TaskExplanation(journeys, decisions)

    def explain_slot(self, slot: int, cell: str | None = None) -> SlotExplanation:
        """Return the policy's choice in one slot of a cell, compared with the optimum.

        Args:
            slot: The index of the slot, from 0.
            cell: The name of the cell; required if the run has several.

        Raises:
            FogsimError: The run has no such cell or slot.
        """
        return SlotExplanation(self, slot, cell)

    def metrics_by(self, key: str) -> pd.DataFrame:
        """Return one row of metrics and mean breakdown parts per group of the tasks created after the warm-up.

        Args:
            key: `app`, `group` (of devices), `device`, `node`, `tier`, `status` or `cause`.

        Raises:
            FogsimError: `key` is unknown, or the run has no task table.
        """
        return compute_group_metrics(self, key, lambda: self.breakdown)

    def fog_series(self, step: Time | None = None, start: Time = 0, end: Time | None = None) -> pd.DataFrame:
        """Return each fog's mean `load` and mean counts of `running` and `queued` tasks per time step.

        Args:
            step: The length of a time step. The default gives at most 200 steps.
            start: The start of the first step.
            end: The end of the last step; by default the end of the run.

        Raises:
            FogsimError: The window is empty, `step` gives too many rows, or the run has no task table.
        """
        return series.compute_fog_series(self.journeys(), series.compute_step_edges(self, step, start, end))

    def link_series(self, step: Time | None = None, start: Time = 0, end: Time | None = None) -> pd.DataFrame:
        """Return the `utilization` and mean count of `queued` messages of each used link per time step.

        `step`, `start`, `end` and exceptions are those of `fog_series`.
        """
        return series.compute_link_series(self.journeys(), series.compute_step_edges(self, step, start, end))

    def task_series(self, step: Time | None = None, start: Time = 0, end: Time | None = None) -> pd.DataFrame:
        """Return `arrival_rate` and `throughput` per time step, and the metrics of the tasks created in each step.

        `step`, `start`, `end` and exceptions are those of `fog_series`.
        """
        return series.compute_task_series(self.journeys().tasks, series.compute_step_edges(self, step, start, end))

    def export_topology(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the topology to `path` as GraphML, which a scenario's `topology` can load, and return the path.

        Raises:
            ResultsError: `path` is not writable, is an input file or a part of stored results, or has different
                content while `overwrite` is false.
        """
        with open_export(Path(path), self.manifest, overwrite) as stream:
            write_graphml(self.topology, stream)
        return Path(path)

    def save(self, directory: str | Path, *, overwrite: bool = False) -> Path:
        """Store the run in a new or empty `directory`, and return its path.

        Raises:
            ResultsError: `directory` is not writable, contains other files, or contains a different run while
                `overwrite` is false.
        """
        store.write_run(Path(directory), self.manifest, self.metrics, self._load_tables(), overwrite)
        return Path(directory)


def load_run(directory: str | Path, migrate_scenario: ScenarioMigration = dict) -> Run:
    """Open a stored run. This imports no policy code and unpickles nothing."""
    return Run(*store.read_run(Path(directory)), migrate_scenario=migrate_scenario)
