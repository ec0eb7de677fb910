"""A run's manifest, metrics and tables, on which the analyses of `trace` are built."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import ResultsError
from fogsim.results.executions import derive_executions
from fogsim.results.store import StoredTable
from fogsim.results.time_window import parse_seconds

Table = pd.DataFrame | Callable[[], pd.DataFrame]
CHANGE_TABLES = ("losses", "handovers", "outages", "depletions")
_SUBTASK_COLUMNS = ["task", "subtask", "node", "ready", "arrived", "started", "finished", "ended", "share", "critical"]


class RunData:
    """The data of one run. A large table is built or read on first access."""

    def __init__(self, manifest: dict[str, Any], metrics: dict[str, float], tables: Mapping[str, Table]) -> None:
        self.manifest, self.metrics, self._tables = manifest, metrics, dict(tables)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": self._load_tables()}

    @property
    def seed(self) -> int:
        """The seed of the run's random streams."""
        return int(self.manifest["seed"])

    @property
    def cells(self) -> list[dict[str, Any]]:
        """The cells of the scenario in the manifest."""
        cells = self.manifest["scenario"].get("cells", [])
        return cells if isinstance(cells, list) else [cells]

    @property
    def warmup(self) -> float:
        """The warm-up in seconds. The metrics exclude tasks created before this time."""
        return parse_seconds(self.manifest["scenario"].get("warmup", 0), "warmup")

    @property
    def duration(self) -> float:
        """The time in seconds at which task creation stops."""
        return parse_seconds(self.manifest["scenario"].get("duration", 0), "duration")

    @property
    def time_slot(self) -> float:
        """The length of a time slot in seconds, or 0 if time is continuous."""
        return parse_seconds(self.manifest["scenario"].get("time_slot") or 0, "time_slot")

    @property
    def notices(self) -> list[str]:
        """Warnings about the results, such as an unstable queue."""
        return list(self.manifest["notices"])

    @property
    def table_names(self) -> list[str]:
        """The names that `table` accepts."""
        return list(self._tables)

    def table(self, name: str) -> pd.DataFrame:
        """Return the table `name`. Raises ResultsError if the run has no such table, or its file is damaged."""
        if name not in self._tables:
            raise ResultsError(f"this run has no {name} table, only {', '.join(self._tables)}")
        table = self._tables[name]
        if not isinstance(table, pd.DataFrame):
            table = self._tables[name] = table()
        return table

    def count_rows(self, name: str) -> int:
        """Return the row count of the table `name`, without reading a stored table."""
        stored = self._tables.get(name)
        return stored.row_count if isinstance(stored, StoredTable) else len(self.table(name))

    def read_rows(self, name: str, columns: list[str] | None = None, **ranges: tuple[float, float]) -> pd.DataFrame:
        """Return the rows of the table `name` whose values lie in the closed `ranges`, given by column name.

        `columns` selects the columns of the result. Of a stored table, only matching row groups are read.
        """
        if isinstance(stored := self._tables.get(name), StoredTable) and (ranges or columns):
            filters = [(key, *bound) for key, (low, high) in ranges.items() for bound in ((">=", low), ("<=", high))]
            return stored(filters or None, columns)
        table = self.table(name)
        for key, (low, high) in ranges.items():
            is_in_range = table[key].between(low, high)
            table = table if is_in_range.all() else table[is_in_range]
        return (table[columns] if columns else table).reset_index(drop=True)

    def read_task_rows(self, name: str, task_ids: NDArray[np.int64]) -> pd.DataFrame:
        """Return the rows of the table `name` that belong to `task_ids`, which must be in ascending order."""
        if isinstance(stored := self._tables.get(name), StoredTable):
            return stored.read_task_rows(task_ids)
        table = self.table(name)
        return table[table["task"].isin(task_ids)].reset_index(drop=True)

    def _load_tables(self) -> dict[str, pd.DataFrame]:
        return {name: self.table(name) for name in self._tables}

    def _get_table_or_empty(self, name: str) -> pd.DataFrame:
        return self.table(name) if name in self._tables else pd.DataFrame()

    @property
    def tasks(self) -> pd.DataFrame:
        """One row per task, in order of creation; empty without a fog network."""
        return self._get_table_or_empty("tasks")

    @property
    def hops(self) -> pd.DataFrame:
        """One row per message and link."""
        return self._get_table_or_empty("hops")

    @cached_property
    def executions(self) -> pd.DataFrame:
        """One row per uninterrupted segment of a task on a CPU; empty without a task table."""
        if "executions" in self._tables or "tasks" not in self._tables:
            return self._get_table_or_empty("executions")
        return derive_executions(self.tasks, self.changes.get("losses"), pd.Index(self.nodes["name"]))

    @property
    def subtasks(self) -> pd.DataFrame:
        """One row per part of a split task; empty unless an app is `divisible`."""
        return self.table("subtasks") if "subtasks" in self._tables else pd.DataFrame(columns=_SUBTASK_COLUMNS)

    @property
    def nodes(self) -> pd.DataFrame:
        """One row per node."""
        return self._get_table_or_empty("nodes")

    @property
    def links(self) -> pd.DataFrame:
        """One row per link."""
        return self._get_table_or_empty("links")

    @property
    def slots(self) -> pd.DataFrame:
        """One row per user and slot; empty without a cell."""
        return self._get_table_or_empty("slots")

    @property
    def episodes(self) -> pd.DataFrame:
        """One row per training episode of a cell: its learning curve."""
        return self._get_table_or_empty("episodes")

    @property
    def decisions(self) -> pd.DataFrame:
        """One row per decision and candidate; empty unless the run had `record_decisions=True`."""
        return self._get_table_or_empty("decisions")

    @property
    def changes(self) -> dict[str, pd.DataFrame]:
        """The tables `losses`, `handovers` and `outages` of a run with failures, mobility, peers or batteries.

        A run with batteries also has `depletions`.
        """
        return {name: self.table(name) for name in CHANGE_TABLES if name in self._tables}
