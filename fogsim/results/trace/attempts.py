"""The attempts at tasks and subtasks, and the times for which they were suspended."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_STOP, _START, _SEGMENT = range(3)  # The order of an attempt's marks at equal times.


def get_node_indices(column: "pd.Series[Any]", names: "pd.Index[Any]") -> NDArray[np.int32]:
    """Return the index in `names` of each value of the categorical `column`, or -1."""
    indices = np.append(names.get_indexer(column.cat.categories), -1).astype(np.int32)
    rows: NDArray[np.int32] = indices[column.cat.codes.to_numpy()]
    return rows


def get_subtask_indices(table: pd.DataFrame) -> NDArray[np.int32]:
    """Return each row's subtask index, or -1. In every table, the categories of `subtask` are in order of index."""
    return np.asarray(table["subtask"].cat.codes if "subtask" in table else np.full(len(table), -1), np.int32)


def find_split_nodes(
    tasks: pd.DataFrame, hops: pd.DataFrame, losses: pd.DataFrame | None, task_ids: Any, node_names: "pd.Index[Any]"
) -> NDArray[np.int32]:
    """Return the index of the node at which each of `task_ids` was split: the last that its attempt reached whole."""
    last_hops = hops[hops["subtask"].isna()].drop_duplicates("task", keep="last").set_index("task").reindex(task_ids)
    has_arrived = last_hops["received"].notna()
    if losses is not None:
        retry_times = losses[losses["retried"] & losses["subtask"].isna()].groupby("task")["time"].max()
        has_arrived &= ~(last_hops["queued"] < retry_times.reindex(task_ids))
    devices = get_node_indices(tasks["device"], node_names)[np.searchsorted(tasks["task"], task_ids)]
    return np.where(has_arrived, get_node_indices(last_hops["target"], node_names), devices)


def list_attempts(
    tasks: pd.DataFrame, subtasks: pd.DataFrame | None, losses: pd.DataFrame | None, node_names: "pd.Index[Any]"
) -> pd.DataFrame:
    """Return `task, subtask, node, arrived, started, finished, ended` of each attempt, with indices for names.

    A task with subtasks has only their attempts, and those that it lost before it was split.
    """
    tables = [tasks] if subtasks is None else [tasks[~tasks["task"].isin(subtasks["task"])], subtasks]
    if losses is not None:  # The last attempt is in the row of its task or subtask.
        lost = losses[losses["retried"] & losses["task"].isin(tasks["task"])]
        tables.append(lost.assign(finished=lost["stopped"].where(lost["stopped"] < lost["time"]), ended=lost["time"]))
    attempts = [
        table[["task", "arrived", "started", "finished", "ended"]].assign(
            subtask=get_subtask_indices(table), node=get_node_indices(table["node"], node_names)
        )
        for table in tables
    ]
    return pd.concat(attempts, ignore_index=True)


def list_suspensions(attempts: pd.DataFrame, executions: pd.DataFrame) -> pd.DataFrame:
    """Return `task, subtask, node, start, end, resumed` for each gap in the executions of `attempts`."""
    attempts = attempts.assign(stop=np.fmin(attempts["finished"], attempts["ended"]))
    attempts = attempts[attempts["stop"] > attempts["started"]]
    executions = executions[executions["end"] > executions["start"]]
    marks = pd.concat(
        [
            attempts[["task", "subtask", "node"]].assign(start=attempts[key], end=attempts[key], kind=kind)
            for key, kind in (("stop", _STOP), ("started", _START))
        ]
        + [executions[["task", "start", "end"]].assign(subtask=get_subtask_indices(executions), node=-1, kind=_SEGMENT)]
    )
    marks = marks.sort_values(["task", "subtask", "start", "kind"])
    task, subtask, node, start, end, kind = (
        marks[key].to_numpy() for key in ("task", "subtask", "node", "start", "end", "kind")
    )
    rows = np.flatnonzero((kind[:-1] != _STOP) & (start[1:] > end[:-1]))
    attempt_rows = np.maximum.accumulate(np.arange(len(kind)) * (kind == _START))[rows]
    columns = {"task": task[rows], "subtask": subtask[rows], "node": node[attempt_rows], "start": end[rows]}
    return pd.DataFrame(columns | {"end": start[rows + 1], "resumed": kind[rows + 1] == _SEGMENT})
