"""Decomposes each task's total time into parts. The path of a task with subtasks is that of its critical one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.executions import derive_executions
from fogsim.results.trace.attempts import find_split_nodes, get_node_indices, get_subtask_indices
from fogsim.results.trace.events import EVENTS, build_event_table
from fogsim.results.trace.scheduling_steps import subdivide_steps
from fogsim.results.trace.segments import BASE_PARTS, PART_CODES, Segments, Timing, build_segments
from fogsim.results.trace.segments import PARTS as PARTS
from fogsim.results.trace.segments import WAITING_PARTS as WAITING_PARTS

_CHUNK_SIZE = 50_000  # Tasks per chunk, which bounds the memory of temporary arrays.


@dataclass(frozen=True)
class Journeys:
    """A subset of a run's tasks, in order of creation, with all their hops, executions and subtasks."""

    tasks: pd.DataFrame
    hops: pd.DataFrame
    nodes: pd.DataFrame
    timing: Timing
    changes: Mapping[str, pd.DataFrame]  # The whole run's losses, handovers and outages, if it has such tables.
    executions: pd.DataFrame | None = None  # None if the tasks and the losses imply them.
    subtasks: pd.DataFrame | None = None

    @cached_property
    def node_names(self) -> pd.Index[Any]:
        names: pd.Index[Any] = pd.Index(self.nodes["name"])
        return names

    @property
    def parts(self) -> list[str]:
        """The parts of this run's breakdown."""
        return list(BASE_PARTS if self.executions is None else PARTS)

    def select_rows(self, rows: NDArray[np.intp]) -> Journeys:
        """Return the tasks at the indices `rows`, which must be in ascending order."""
        tasks = self.tasks.iloc[rows]
        tables: dict[str, Any] = {
            name: _select_tasks(table, tasks["task"].to_numpy())
            for name, table in (("hops", self.hops), ("executions", self.executions), ("subtasks", self.subtasks))
            if table is not None
        }
        return replace(self, tasks=tasks, **tables)

    def list_executions(self) -> pd.DataFrame:
        """Return the rows of `Run.executions` that belong to these tasks."""
        if self.executions is not None:
            return self.executions
        return derive_executions(self.tasks, self._list_losses(), self.node_names)

    def _list_losses(self) -> pd.DataFrame | None:
        losses = self.changes.get("losses")
        return None if losses is None else losses[losses["task"].isin(self.tasks["task"])]

    def build_events(self, event_kinds: Collection[str] = EVENTS) -> pd.DataFrame:
        """Return the events of `event_kinds`, in time order."""
        tables = self.tasks, self.hops, self.nodes, self.changes
        return build_event_table(*tables, event_kinds, self.executions, self.subtasks)

    @cached_property
    def critical_paths(self) -> Journeys:
        """The same tasks as if they had no subtasks: each has the node, times and rows of its critical subtask."""
        return self if self.subtasks is None else self._follow_subtasks(self.subtasks[self.subtasks["critical"]], True)

    def _follow_subtasks(self, subtasks: pd.DataFrame, includes_roots: bool) -> Journeys:
        """Return the paths through `subtasks`, at most one a task: whole tasks, or only from `ready` to `ended`."""
        tasks = self.tasks if includes_roots else _select_tasks(self.tasks, subtasks["task"].to_numpy())
        task_ids, rows = pd.Index(tasks["task"]), np.searchsorted(tasks["task"], subtasks["task"])

        def overwrite_rows(values: Any, new_values: Any) -> Any:
            values = np.array(values)
            values[rows] = new_values
            return values

        subtask_indices = overwrite_rows(get_subtask_indices(tasks), get_subtask_indices(subtasks))

        def select_path_rows(table: pd.DataFrame) -> pd.DataFrame:
            task_rows, indices = task_ids.get_indexer(pd.Index(table["task"])), get_subtask_indices(table)
            is_on_path = (indices == np.append(subtask_indices, -1)[task_rows]) | ((indices < 0) & includes_roots)
            return table.iloc[np.flatnonzero(is_on_path & (task_rows >= 0))]

        keys = {key: key for key in ("arrived", "started", "finished")}
        keys |= {} if includes_roots else {"created": "ready", "ended": "ended"}
        columns = {key: overwrite_rows(tasks[key], subtasks[subtask_key]) for key, subtask_key in keys.items()}
        node = overwrite_rows(*(get_node_indices(table["node"], self.node_names) for table in (tasks, subtasks)))
        columns["node"] = pd.Categorical.from_codes(node, self.node_names)
        columns["tier"] = np.where(np.append(self.nodes["kind"] == "cloud", False)[node], "cloud", "")
        columns["subtask"] = pd.Categorical.from_codes(subtask_indices, subtasks["subtask"].cat.categories)
        changes = dict(self.changes)
        if "losses" in changes:
            losses = changes["losses"] = select_path_rows(changes["losses"])
            columns["retries"] = losses["retried"].groupby(losses["task"]).sum().reindex(task_ids, fill_value=0).array
        return replace(
            self,
            tasks=tasks.assign(**columns),
            hops=select_path_rows(self.hops),
            changes=changes,
            executions=select_path_rows(self.list_executions()),
            subtasks=None,
        )

    def list_final_executions(self) -> pd.DataFrame:
        """Return the executions of each task's last attempt, along its critical path."""
        tasks, executions = self.critical_paths.tasks, self.critical_paths.list_executions()
        started = tasks["started"].to_numpy()[np.searchsorted(tasks["task"], executions["task"])]
        return executions[executions["start"] >= started]

    def spans(self, steps: Collection[str] = PARTS, all_subtasks: bool = False) -> pd.DataFrame:
        """Return `task, step, part, node, peer, start, end` for each execution and each step of nonzero duration.

        The time that CPU sharing adds to a segment follows its execution. A run with subtasks also has `subtask`.

        Args:
            steps: The kinds of step to include, named like the breakdown parts; by default all.
            all_subtasks: Whether to include the steps of subtasks that are not on their task's critical path.
        """
        spans = self.critical_paths._build_spans(steps)
        if (subtasks := self.subtasks) is None:
            return spans
        tables = [spans]
        for _, others in subtasks[~subtasks["critical"] & all_subtasks].groupby("subtask", observed=True):
            origins = find_split_nodes(
                self.tasks, self.hops, self.changes.get("losses"), others["task"], self.node_names
            )
            tables.append(self._follow_subtasks(others, False)._build_spans(steps, origins))
        spans = pd.concat(tables).sort_values("task", kind="stable", ignore_index=True)
        ready_times = subtasks.groupby("task")["ready"].first().reindex(spans["task"]).to_numpy()
        precedes_split = (spans["start"] < ready_times).to_numpy()
        return spans.assign(subtask=spans["subtask"].mask(precedes_split))

    def _build_spans(self, steps: Collection[str], origins: NDArray[np.int32] | None = None) -> pd.DataFrame:
        is_requested, parts, chunks = np.isin(list(PARTS), list(steps)), pd.Index(self.parts), []
        for tasks, segments in self._iter_chunks(origins):
            start, end = segments.times[:, :-1], segments.times[:, 1:]
            has_started = tasks["started"].notna().to_numpy()[segments.row, None]
            has_executed = (segments.step == PART_CODES["execution"]) & has_started
            indices = np.nonzero(is_requested[segments.step] & ((end > start) | has_executed))
            rows = segments.row[indices[0]]
            step_columns = segments.step, segments.part, segments.node, segments.peer, start, end
            task_columns = tasks["task"].to_numpy(), get_subtask_indices(tasks)
            chunks.append([*(values[rows] for values in task_columns), *(values[indices] for values in step_columns)])
        task, subtask, step, part, node, peer, start, end = map(np.concatenate, zip(*chunks, strict=True))
        columns = {
            "task": task,
            "step": pd.Categorical.from_codes(step, parts),
            "part": pd.Categorical.from_codes(part, parts),
            "node": pd.Categorical.from_codes(node, self.node_names),
            "peer": pd.Categorical.from_codes(peer, self.node_names),
            "start": start,
            "end": end,
        }
        if "subtask" in self.tasks:
            columns["subtask"] = pd.Categorical.from_codes(subtask, self.tasks["subtask"].cat.categories)
        return pd.DataFrame(columns, copy=False)

    def compute_breakdown(self) -> pd.DataFrame:
        """Return one row per task, with the duration of each part and their `total`."""
        chunks, part_count = [], len(self.parts)
        for tasks, segments in self.critical_paths._iter_chunks():
            created = tasks["created"].to_numpy()
            total = tasks["ended"].to_numpy() - created
            # As integer multiples of the total's ULP, the parts sum without rounding, in any order.
            ulp = np.spacing(total)
            ulp_counts = np.diff(np.rint((segments.times - created[segments.row, None]) / ulp[segments.row, None]))
            flat_indices = segments.row[:, None] * part_count + segments.part
            sums = np.bincount(flat_indices.ravel(), ulp_counts.ravel(), len(tasks) * part_count)
            chunks.append(np.column_stack([sums.reshape(-1, part_count) * ulp[:, None], total]))
        return pd.DataFrame(np.concatenate(chunks), pd.Index(self.tasks["task"]), [*self.parts, "total"], copy=False)

    def _iter_chunks(self, origins: NDArray[np.int32] | None = None) -> Iterator[tuple[pd.DataFrame, Segments]]:
        """`origins` are the indices of the nodes at which the tasks begin; by default their devices."""
        # A chunk's categorical columns keep all node names, so convert them to indices once.
        tasks, hops = (
            table.assign(**{key: get_node_indices(table[key], self.node_names) for key in keys})
            for table, keys in ((self.tasks, ("device", "node")), (self.hops, ("source", "target", "destination")))
        )
        if origins is not None:
            tasks["origin"] = origins
        executions = None if self.executions is None else self.list_final_executions()
        if executions is not None and (losses := self.changes.get("losses")) is not None:
            retry_times = losses[losses["retried"]].groupby("task")["time"].max().reindex(tasks["task"]).to_numpy()
            tasks["retry_time"] = np.where(tasks["status"] == "dropped", retry_times, np.nan)
        task_offsets = range(0, max(len(tasks), 1), _CHUNK_SIZE)
        hop_offsets = [0, *np.searchsorted(hops["task"], tasks["task"].to_numpy()[_CHUNK_SIZE::_CHUNK_SIZE]), len(hops)]
        for start, hop_start, hop_stop in zip(task_offsets, hop_offsets, hop_offsets[1:], strict=False):
            chunk = tasks.iloc[start : start + _CHUNK_SIZE]
            segments = build_segments(chunk, hops.iloc[hop_start:hop_stop], self.timing)
            if executions is not None:
                chunk_executions = _select_tasks(executions, chunk["task"].to_numpy())
                segments = subdivide_steps(segments, chunk, chunk_executions, self.timing)
            yield chunk, segments


def _select_tasks(table: pd.DataFrame, task_ids: NDArray[Any]) -> pd.DataFrame:
    """Return the rows of `task_ids`. Both they and `table` must be in order of task."""
    first, stop = (np.searchsorted(table["task"].to_numpy(), task_ids, side) for side in ("left", "right"))
    counts = stop - first
    rows: NDArray[np.intp] = np.arange(counts.sum()) + (stop - counts.cumsum()).repeat(counts)
    return table.iloc[rows]
