"""Selects tasks and events of a run's trace by filters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import FogsimError, format_suggestion
from fogsim.results.run_data import RunData
from fogsim.results.tables import STATUSES
from fogsim.results.time_window import Time, parse_seconds, parse_window
from fogsim.results.trace.breakdown import Journeys
from fogsim.results.trace.events import EVENTS
from fogsim.results.trace.segments import Timing

Names = str | Iterable[str] | None
_CHUNK_SIZE = 100_000  # The number of tasks whose events are built at once.


def _validate_names(filter_name: str, value: Names, valid_names: Collection[str]) -> tuple[str, ...]:
    names = (value,) if isinstance(value, str) else tuple(value or ())
    for name in names:
        if name not in valid_names:
            suggestion = format_suggestion(name, itertools.islice(valid_names, 10_000))
            raise FogsimError(f"there is no {filter_name} '{name}'; {suggestion}")
    return names


@dataclass(frozen=True)
class Selection:
    run: RunData
    task: int | None
    nodes: tuple[str, ...]
    kinds: tuple[str, ...]
    statuses: tuple[str, ...]
    start: float
    end: float
    slowest: int | None

    @classmethod
    def from_filters(
        cls,
        run: RunData,
        *,
        task: int | None = None,
        node: Names = None,
        event: Names = None,
        status: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        slowest: int | None = None,
    ) -> Selection:
        """Validate the filters, which `Run.trace` documents."""
        if "nodes" in run.table_names and "tasks" not in run.table_names:
            raise FogsimError("this run has metrics but no trace; run it again without --no-trace, or with trace=True")
        if "tasks" not in run.table_names:
            raise FogsimError("this run has only a cell, so it has slots but no tasks or events; select a slot")
        if slowest is not None and slowest < 1:
            raise FogsimError(f"the number of slowest tasks must be at least 1, not {slowest}")
        if task is not None and not 0 <= task < run.count_rows("tasks"):
            task_count = run.count_rows("tasks")
            valid_ids = f"tasks 0 to {task_count - 1}" if task_count else "no tasks"
            raise FogsimError(f"there is no task {task}; this run has {valid_ids}")
        nodes = _validate_names("node", node, pd.Index(run.nodes["name"]))
        kinds, statuses = _validate_names("event", event, EVENTS), _validate_names("status", status, STATUSES)
        return cls(run, task, nodes, kinds, statuses, *parse_window(start, end), slowest)

    def load_journeys(self) -> Journeys:
        """Return the matching tasks whose lifetime overlaps the window and that visited one of the nodes."""
        run, ranges = self.run, dict[str, tuple[float, float]]()
        if (self.start, self.end) != (0, math.inf):
            ranges = {"created": (0.0, self.end), "ended": (self.start, math.inf)}
        if self.task is not None:
            ranges["task"] = self.task, self.task
        if self.slowest and not self.nodes:
            # Rank the tasks by a few columns, so that only the row groups of the slowest are read in full.
            columns = ["created", "ended", *["task"] * bool(ranges), *["status"] * bool(self.statuses)]
            candidates = run.read_rows("tasks", columns, **ranges)
            rows = self._find_rows(candidates)
            task_ids = candidates["task"].to_numpy()[rows] if ranges else rows  # A task's id is its row index.
            return self._create_journeys(
                run.read_task_rows("tasks", task_ids), lambda name: run.read_task_rows(name, task_ids)
            )
        tasks = run.read_rows("tasks", None, **ranges)
        task_ids = tasks["task"].to_numpy()
        id_range = (task_ids[0], task_ids[-1]) if len(task_ids) else (0, -1)
        journeys = self._create_journeys(
            tasks, (lambda name: run.read_rows(name, task=id_range)) if ranges else run.table
        )
        if self.nodes:
            hops = journeys.hops
            visitor_ids = hops["task"][hops["source"].isin(self.nodes) | hops["target"].isin(self.nodes)]
            tasks = tasks[
                tasks["node"].isin(self.nodes) | tasks["device"].isin(self.nodes) | tasks["task"].isin(visitor_ids)
            ]
        return journeys.select_rows(self._find_rows(tasks)) if ranges or self.statuses or self.nodes else journeys

    def _find_rows(self, tasks: pd.DataFrame) -> NDArray[np.int64]:
        """Return the index labels of the `tasks` that match the filters `status` and `slowest`, in ascending order."""
        totals = tasks["ended"] - tasks["created"]
        if self.statuses:
            totals = totals[tasks["status"].isin(self.statuses)]
        if self.slowest and self.slowest < len(totals):
            # Older versions of pandas sort the whole series in `nlargest`.
            threshold = np.partition(totals.to_numpy(), -self.slowest)[-self.slowest]
            totals = totals[totals >= threshold].nlargest(self.slowest)
        return np.sort(totals.index.to_numpy(np.int64))

    def _create_journeys(self, tasks: pd.DataFrame, read_table: Callable[[str], pd.DataFrame]) -> Journeys:
        run, scenario = self.run, self.run.manifest["scenario"]
        cloud = scenario["cloud"] if isinstance(scenario["cloud"], dict) else {}
        timing = Timing(
            parse_seconds(cloud.get("startup", 0), "cloud.startup"),
            bool(((run.nodes["kind"] == "cloud") & (run.nodes["capacity"] < math.inf)).any()),
            run.time_slot,
        )
        tables = {name: read_table(name) for name in ("executions", "subtasks") if name in run.table_names}
        return Journeys(tasks, read_table("hops"), run.nodes, timing, run.changes, **tables)

    def iter_events(self) -> Iterator[pd.DataFrame]:
        """Yield the matching events in time order, as one or more tables."""
        journeys = self.load_journeys()
        created, ended = journeys.tasks["created"].to_numpy(), journeys.tasks["ended"].to_numpy()
        for start, end in itertools.pairwise([0, *np.unique(created[_CHUNK_SIZE::_CHUNK_SIZE]), math.inf]):
            active = journeys.select_rows(np.flatnonzero((created < end) & (ended >= start)))
            events = active.build_events()
            mask = events["time"].between(start, end, "left") & events["time"].between(self.start, self.end)
            mask &= events["event"].isin(self.kinds or EVENTS)
            if self.task is not None or self.statuses or self.slowest:
                mask &= events["task"] >= 0
            if self.nodes:
                mask &= events["node"].isin(self.nodes)
            yield events[mask]
