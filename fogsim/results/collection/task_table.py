"""Builds a run's task table as its records arrive, so that a large run is never held twice."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.records.schema import LATE, REQUEST_COLUMNS, Columns
from fogsim.results.tables import (
    STATUS_BY_OUTCOME,
    STATUSES,
    get_node_names,
    get_reasons,
    get_tier_codes,
    list_tiers,
    mark_peers,
)
from fogsim.scenario.model import Scenario
from fogsim.topology.layout import Layout

_HAS_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
_END_DTYPES = {"node": np.int32, "forwards": np.int32, "outcome": np.int8} | dict.fromkeys(
    ("arrived", "started", "finished", "ended", "cpu_granted"), np.float64
)


class GrowingColumns:
    """Columns of one length. The operating system maps their memory only as it is written."""

    def __init__(self, expected_length: float) -> None:
        self.capacity = int(expected_length + 6 * math.sqrt(expected_length)) + 16
        self.length = 0
        self.columns: Columns = {}

    def add_column(self, key: str, dtype: Any) -> None:
        self.columns[key] = np.empty(self.capacity, dtype)

    def extend_length(self, length: int) -> None:
        if length > self.capacity:
            self.capacity = max(length, self.capacity * 3 // 2)
            for key, column in self.columns.items():
                self.add_column(key, column.dtype)
                self.columns[key][: self.length] = column[: self.length]
        self.length = max(self.length, length)

    def append_rows(self, rows: Columns) -> None:
        start = self.length
        self.extend_length(start + len(next(iter(rows.values()))))
        for key, column in self.columns.items():
            column[start : self.length] = rows[key]

    def take_columns(self) -> Columns:
        columns, self.columns = self.columns, {}
        return {key: column[: self.length] for key, column in columns.items()}


class TaskTableBuilder:
    """`requests` has the workload's tasks in order, and `ends` has a row for each task id."""

    def __init__(self, expected_task_count: float, optional_keys: list[str]) -> None:
        self.requests, self.ends = GrowingColumns(expected_task_count), GrowingColumns(expected_task_count)
        self.optional_keys = optional_keys
        for key, dtype in (("device", np.int32), ("app", np.int32), ("created", np.float64)):
            self.requests.add_column(key, dtype)
        for key, end_dtype in (_END_DTYPES | dict.fromkeys(optional_keys, np.float64)).items():
            self.ends.add_column(key, end_dtype)
        self.constants: dict[str, float] = {}  # The request columns whose values are all 0, or all NaN, so far.

    def append_requests(self, block: Columns) -> None:
        for key in REQUEST_COLUMNS:
            if key not in self.requests.columns:
                constant = self.constants.setdefault(key, 0.0 if block[key][0] == 0 else math.nan)
                if not (block[key] == 0 if constant == 0 else np.isnan(block[key])).all():
                    self.requests.add_column(key, np.float64)
                    self.requests.columns[key][: self.requests.length] = self.constants.pop(key)
        self.requests.append_rows(block)

    def store_records(self, records: NDArray[np.void]) -> None:
        """Store TASK, USAGE or PATH records in their tasks' rows."""
        rows = records["task"].astype(np.intp)
        self.ends.extend_length(int(rows.max(initial=-1)) + 1)
        for key in self.ends.columns.keys() & set(records.dtype.names or ()):
            self.ends.columns[key][rows] = records[key].copy()  # A contiguous source is twice as fast.

    def delete_requests(self, rows: list[int]) -> None:
        """Remove the requests that became no task."""
        if rows:
            self.requests.columns = {
                key: np.delete(column, rows) for key, column in self.requests.take_columns().items()
            }
            self.requests.length -= len(rows)

    def _take_requests(self, cell_requests: list[Columns]) -> Columns:
        """Return the request columns by task id, with those of hosted cells among the workload's."""
        length, requests = self.requests.length, self.requests.take_columns()
        requests |= {key: np.zeros(length) for key, value in self.constants.items() if value == 0}
        if not cell_requests:
            return requests
        cell_ids = np.concatenate([block.pop("task") for block in cell_requests])
        other_ids = np.setdiff1d(np.arange(self.ends.length), cell_ids, assume_unique=True)
        order, missing = np.argsort(np.append(cell_ids, other_ids)), np.full(length, np.nan)
        return {
            key: np.concatenate([*(block[key] for block in cell_requests), requests.get(key, missing)])[order]
            for key in cell_requests[0]
        }

    def build_table(
        self, layout: Layout, scenario: Scenario, apps: list[str], cell_requests: list[Columns], extra: Columns
    ) -> pd.DataFrame:
        """Return one row per task, in order of creation. `extra` columns precede those of `optional_keys`."""
        requests, ends = self._take_requests(cell_requests), self.ends.take_columns()
        node, outcome = ends.pop("node"), ends.pop("outcome")
        tier = get_tier_codes(layout).take(node)
        if scenario.has_peers:
            tier = mark_peers(tier, node, requests["device"])
        # Columns made from one Series share its memory until one of them is written to.
        missing, ended = pd.Series(np.full(len(node), np.nan), copy=False), pd.Series(ends["ended"], copy=False)
        columns: dict[str, Any] = {
            "task": np.arange(len(node)),
            "device": get_node_names(requests.pop("device"), layout),
            "app": pd.Categorical.from_codes(requests.pop("app"), pd.Index(apps), validate=False),
            **{key: requests.get(key, missing) for key in REQUEST_COLUMNS},
            **{key: ends[key] for key in ("arrived", "started", "finished")},
            "completed": ended if outcome.max(initial=0) <= LATE else ended.where(outcome <= LATE),
            "node": get_node_names(node, layout),
            "tier": pd.Categorical.from_codes(tier, pd.Index(list_tiers(scenario)), validate=False),
            "forwards": ends["forwards"],
            "cpu_granted": ends["cpu_granted"],
            "status": pd.Categorical.from_codes(STATUS_BY_OUTCOME.take(outcome), pd.Index(STATUSES), validate=False),
            "reason": get_reasons(outcome, scenario),
            "ended": ended,
            **extra,
            **{key: ends[key] for key in self.optional_keys},
        }
        return pd.DataFrame(columns, copy=not _HAS_COPY_ON_WRITE)
