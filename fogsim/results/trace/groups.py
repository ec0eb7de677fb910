"""A run's metrics for each group of its tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fogsim.errors import FogsimError, format_suggestion
from fogsim.results.glossary import sort_metrics
from fogsim.results.metrics import PATH_COLUMNS, compute_idle_energies, compute_task_metrics
from fogsim.results.run_data import RunData
from fogsim.results.trace.causes import classify_causes
from fogsim.results.trace.events import get_node_indices
from fogsim.results.trace.selection import Selection
from fogsim.results.trace.series import compute_fog_loads

GROUP_KEYS = ("app", "group", "device", "node", "tier", "status", "cause")
_OWN_DEVICE_LABEL, _PEER_LABEL, _MISSING_LABEL = "(own device)", "(peer)", "(none)"
SUMMARY_COLUMNS = ["tasks", "share", "blocking", "delay_mean", "response_mean"]
_ADDITIVE_COLUMNS = ("energy_device", "energy_fog", "energy_cloud", "energy_link", "cost")
# The keys whose rows are sets of nodes: the kind of node, and the column of the node table that has the row's label.
_NODE_SETS = {"node": ("fog", "name"), "device": ("device", "name"), "group": ("device", "group")}
_METRIC_INPUT_COLUMNS = ["created", "arrived", "started", "completed", "status", "tier", "device", "forwards"]


def compute_group_metrics(run: RunData, key: str, get_breakdown: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Return the metrics by `key`, without the warm-up. The parts are means over the completed tasks."""
    if key not in GROUP_KEYS:
        raise FogsimError(f"tasks cannot be grouped by '{key}'; {format_suggestion(key, GROUP_KEYS)}")
    journeys = Selection.from_filters(run).load_journeys()
    measured_rows = slice(int(np.searchsorted(run.tasks["created"], run.warmup)), None)
    all_parts = get_breakdown()
    tasks, breakdown = run.tasks.iloc[measured_rows], all_parts.iloc[measured_rows]
    if key == "cause":
        labels = pd.Series(classify_causes(journeys, all_parts)[measured_rows], tasks.index)
    else:
        labels = get_group_labels(tasks, run.nodes, key)
    rows = {
        str(label): compute_task_metrics(members)
        for label, members in tasks.filter([*_METRIC_INPUT_COLUMNS, *PATH_COLUMNS]).groupby(labels.array, observed=True)
    }
    columns = list(sort_metrics(compute_task_metrics(tasks.iloc[:0])))
    if key == "node":
        fogs, [loads] = compute_fog_loads(journeys, np.array([run.warmup, run.duration]))
        empty_metrics = compute_task_metrics(tasks.iloc[:0])
        rows = {
            fog: rows.get(fog, empty_metrics) | {"utilization": load} for fog, load in zip(fogs, loads, strict=True)
        } | {label: row for label, row in rows.items() if label not in fogs}
        columns.append("utilization")
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=key), columns)
    table.insert(1, "share", table["tasks"] / max(len(tasks), 1))
    if additive := [column for column in _ADDITIVE_COLUMNS if column in tasks]:
        sums = tasks[additive].groupby(labels.array, observed=True).sum()
        sums = sums.set_axis(sums.index.astype(str)).reindex(table.index, fill_value=0.0)
        table = table.join(sums.assign(**{name: np.nan for name in additive if np.isnan(run.metrics[name])}))
    if "energy_fog" in tasks and key in _NODE_SETS:
        _add_node_energy(table, run, key)
    if key == "cause":
        table = table.sort_values("tasks", ascending=False, kind="stable")
    completed = tasks["completed"].notna().to_numpy()
    parts = breakdown.groupby(labels.where(completed).array, observed=True).mean()
    return table.join(parts[journeys.parts].set_axis(parts.index.astype(str)))


def _add_node_energy(table: pd.DataFrame, run: RunData, key: str) -> None:
    """Add the idle energy of each row's nodes, and charge each execution's energy to the fog that ran it."""
    kind, column = _NODE_SETS[key]
    nodes = run.nodes[run.nodes["kind"] == kind]
    owners = run.nodes[run.nodes["kind"].isin([kind, "cloud"] if key == "node" else [kind])]
    idle_energies = compute_idle_energies(owners, run.changes.get("depletions"), run.warmup, run.duration)
    table["energy_idle"] = idle_energies.groupby(owners[column]).sum(min_count=1)
    if key == "node":
        executions = run.executions[run.tasks["created"].to_numpy()[run.executions["task"]] >= run.warmup]
        node, cycle_energies = get_node_indices(executions["node"], pd.Index(nodes["name"])), nodes["cycle_energy"]
        energies = executions.get("energy", executions["cycles"] * cycle_energies.to_numpy()[node])
        sums = np.bincount(node[node >= 0], energies[node >= 0], len(nodes))
        table["energy_fog"] = pd.Series(np.where(cycle_energies.isna(), np.nan, sums), pd.Index(nodes["name"]))


def get_group_labels(tasks: pd.DataFrame, nodes: pd.DataFrame, key: str) -> pd.Series[Any]:
    """Return each task's group label. For `node`, all own devices share one label, and all peers another."""
    names: Any
    codes: Any
    if key in ("group", "node"):
        names = nodes["group"] if key == "group" else nodes["name"].where(nodes["kind"] != "device", _OWN_DEVICE_LABEL)
        codes = get_node_indices(tasks["device" if key == "group" else key], pd.Index(nodes["name"]))
        if key == "node":
            names, codes = [*names, _PEER_LABEL], np.where(tasks["tier"] == "peer", len(names), codes)
    else:
        names, codes = tasks[key].cat.categories, tasks[key].cat.codes.to_numpy()
    label_codes, categories = pd.Index([*names, _MISSING_LABEL]).factorize()
    return pd.Series(pd.Categorical.from_codes(label_codes[codes], pd.Index(categories)), tasks.index)
