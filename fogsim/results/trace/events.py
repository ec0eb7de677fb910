"""Events, derived from a run's tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.trace.attempts import find_split_nodes, get_subtask_indices, list_attempts, list_suspensions
from fogsim.results.trace.attempts import get_node_indices as get_node_indices

_BASE_EVENTS = ["created", "forwarded", "sent", "received", "queued", "started", "finished", "completed", "dropped"]
_BASE_EVENTS += ["failed", "lost", "handover", "down", "up"]
EVENTS = [*_BASE_EVENTS, "suspended", "resumed", "split", "depleted"]  # These four need recorded executions.
_EXECUTION_ORDER = 2**40  # A task's request hops have lower sequence numbers, and its result hops higher ones.


def find_forwarding_hops(hops: pd.DataFrame, nodes: pd.DataFrame) -> NDArray[np.bool_]:
    """Return a mask of the hops on which a fog forwards a task that was addressed to it, not one in transit."""
    names, is_device = pd.Index(nodes["name"]), (nodes["kind"] == "device").to_numpy()
    task, source, destination = (
        hops["task"].to_numpy(),
        get_node_indices(hops["source"], names),
        get_node_indices(hops["destination"], names),
    )
    is_first_hop = (task[1:] != task[:-1]) | (np.diff(get_subtask_indices(hops)) != 0)
    was_destination = np.append(True, is_first_hop | (destination[:-1] == source[1:]))[: len(hops)]
    is_forwarded: NDArray[np.bool_] = was_destination & ~is_device[source] & ~is_device[destination]
    return is_forwarded


def build_event_table(
    tasks: pd.DataFrame,
    hops: pd.DataFrame,
    nodes: pd.DataFrame,
    changes: Mapping[str, pd.DataFrame],
    event_kinds: Collection[str],
    executions: pd.DataFrame | None,
    subtasks: pd.DataFrame | None,
) -> pd.DataFrame:
    """Return `time, event, task, node, peer` in time order, for any subset of a run's tasks with their other rows.

    Only `event_kinds` are included. The events of outages and depletions have the task id -1. With `subtasks`, the
    table also has `subtask`.
    """
    names, losses = pd.Index(nodes["name"]), changes.get("losses")
    blocks = []

    def add_events(
        event: str, owner: pd.DataFrame, time: Any, sequence: Any, node: Any, peer: Any = -1, where: Any = True
    ) -> None:
        """`owner` has the column `task`, if the events have tasks, and perhaps `subtask` as names or indices."""
        if event not in event_kinds:
            return
        subtask: Any = owner.get("subtask", np.int32(-1))
        subtask = get_subtask_indices(owner) if isinstance(subtask.dtype, pd.CategoricalDtype) else subtask
        time, *columns = np.broadcast_arrays(
            np.asarray(time), np.int8(EVENTS.index(event)), owner.get("task", -1), subtask, node, peer, sequence
        )
        mask = np.asarray(where) & ~np.isnan(time)
        blocks.append([column[mask] for column in (time, *columns)])

    task, device = tasks["task"].to_numpy(), get_node_indices(tasks["device"], names)
    source, target, destination = (get_node_indices(hops[key], names) for key in ("source", "target", "destination"))
    hop_task_rows = np.searchsorted(task, hops["task"])
    sequence = 3 * np.arange(len(hops)) + 2 + (destination == device[hop_task_rows]) * (_EXECUTION_ORDER + 2)
    add_events("created", tasks, tasks["created"], 0, device)
    add_events("forwarded", hops, hops["queued"], sequence, source, destination, find_forwarding_hops(hops, nodes))
    add_events("sent", hops, hops["sent"], sequence + 1, source, target)
    add_events("received", hops, hops["received"], sequence + 2, target, source)

    attempts = list_attempts(tasks, subtasks, losses, names)
    node = attempts["node"].to_numpy()
    has_queue = np.append(nodes["capacity"] < np.inf, False)[node]
    has_waited: Any
    if executions is None:  # Only a task's last attempt has this event.
        has_waited = (attempts["started"] > attempts["arrived"]) & (np.arange(len(attempts)) < len(tasks))
    else:
        has_waited = np.fmin(attempts["started"], attempts["ended"]) > attempts["arrived"]
    add_events("queued", attempts, attempts["arrived"], _EXECUTION_ORDER, node, where=has_waited & has_queue)
    add_events("started", attempts, attempts["started"], _EXECUTION_ORDER + 1, node)
    add_events("finished", attempts, attempts["finished"], _EXECUTION_ORDER + 2, node)
    if executions is not None:
        gaps = list_suspensions(attempts, executions)
        add_events("suspended", gaps, gaps["start"], _EXECUTION_ORDER + 2, gaps["node"])
        add_events("resumed", gaps, gaps["end"], _EXECUTION_ORDER + 1, gaps["node"], where=gaps["resumed"])

    last_node = device.copy()
    last_node[hop_task_rows] = target
    last_node = np.where(tasks["node"].isna(), last_node, get_node_indices(tasks["node"], names))
    if subtasks is not None:
        roots = subtasks[subtasks["critical"]].drop(columns="subtask")
        root_rows, split_nodes = (
            np.searchsorted(task, roots["task"]),
            find_split_nodes(tasks, hops, losses, roots["task"], names),
        )
        # It follows the last hop of the whole task, which precedes those of its subtasks.
        whole_counts = np.bincount(hop_task_rows[hops["subtask"].isna()], minlength=len(tasks))[root_rows]
        split_sequence = 3 * (np.searchsorted(hops["task"], roots["task"]) + whole_counts) + 1
        add_events("split", roots, roots["ready"], split_sequence, split_nodes)
        last_node[root_rows] = np.where(
            roots["node"].isna(), last_node[root_rows], get_node_indices(roots["node"], names)
        )
    add_events("completed", tasks, tasks["completed"], 2 * _EXECUTION_ORDER, device)
    for status in ("dropped", "failed"):
        add_events(status, tasks, tasks["ended"], 2 * _EXECUTION_ORDER, last_node, where=tasks["status"] == status)

    if losses is not None:
        lost, handovers, outages = losses[losses["retried"]], changes["handovers"], changes["outages"]
        lost, handovers = lost[lost["task"].isin(task)], handovers[handovers["task"].isin(task)]
        lost_node = get_node_indices(lost["node"], names)
        lost_node = np.where(lost_node < 0, device[np.searchsorted(task, lost["task"])], lost_node)
        add_events("lost", lost, lost["time"], 0, lost_node)
        fogs = (get_node_indices(handovers[key], names) for key in ("source", "target"))
        add_events("handover", handovers, handovers["time"], _EXECUTION_ORDER + 2, *fogs)
        for event in ("down", "up"):
            add_events(
                event, outages, outages[event], 0, *(get_node_indices(outages[key], names) for key in ("node", "peer"))
            )
    if (depletions := changes.get("depletions")) is not None:
        add_events("depleted", depletions, depletions["time"], 0, get_node_indices(depletions["device"], names))

    time, kind, event_task, subtask, event_node, peer, sequence = (
        np.concatenate(column) for column in zip(*blocks, strict=True)
    )
    # At equal times, events that release CPU precede those that allocate it, unless the task has just received it.
    if executions is None:
        has_run = np.append(tasks["finished"].to_numpy() > tasks["started"].to_numpy(), False)[
            np.searchsorted(task, event_task)
        ]
    else:
        has_run = ~pd.Series(sequence < _EXECUTION_ORDER + 2).groupby([event_task, time]).transform("any").to_numpy()
    allocates_cpu = (event_task >= 0) & ((sequence < _EXECUTION_ORDER + 2) | ~has_run)
    order = np.lexsort((sequence, event_task, allocates_cpu, time))
    columns = {
        "time": time[order],
        "event": pd.Categorical.from_codes(kind[order], pd.Index(_BASE_EVENTS if executions is None else EVENTS)),
        "task": event_task[order],
        "node": pd.Categorical.from_codes(event_node[order], names),
        "peer": pd.Categorical.from_codes(peer[order], names),
    }
    if subtasks is not None:
        columns["subtask"] = pd.Categorical.from_codes(subtask[order], subtasks["subtask"].cat.categories)
    return pd.DataFrame(columns, copy=False)
