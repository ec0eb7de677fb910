"""Time series, as exact averages over time steps. Sampling would alias with periodic workloads."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import FogsimError
from fogsim.results.executions import compute_demand_profile
from fogsim.results.metrics import compute_delays
from fogsim.results.run_data import RunData
from fogsim.results.time_window import Time, parse_seconds, parse_window
from fogsim.results.trace.attempts import get_subtask_indices, list_attempts, list_suspensions
from fogsim.results.trace.breakdown import Journeys
from fogsim.results.trace.events import get_node_indices

Floats = NDArray[np.float64]
MAX_ROW_COUNT = 50_000_000
_MAX_DEFAULT_STEP_COUNT = 200


def compute_step_edges(run: RunData, step: Time | None, start: Time, end: Time | None) -> Floats:
    """Return the edges of the time steps, of which the last may be shorter. The default `step` is a round number."""
    first, last = parse_window(start, end)
    if last == math.inf:
        last = float(run.tasks["ended"].to_numpy().max(initial=run.duration))
    if last <= first:
        raise FogsimError(f"the window from {first:g} s to {last:g} s is empty")
    if step is None:
        decade = 10 ** math.floor(math.log10((last - first) / _MAX_DEFAULT_STEP_COUNT))
        step = next(
            size * decade for size in (1, 2, 5, 10, 20) if size * decade * _MAX_DEFAULT_STEP_COUNT >= last - first
        )
        if run.time_slot:  # Any other step would alias with the slots.
            step = math.ceil(step / run.time_slot * (1 - 1e-9)) * run.time_slot
    length = min(parse_seconds(step, "step"), last - first)
    count = round((last - first) / length, 9) if length else math.inf
    _check_row_count(count)
    edges = first + length * np.arange(math.ceil(count))
    return np.append(_snap_to_boundaries(edges, run.time_slot) if run.time_slot else edges, last)


def _snap_to_boundaries(times: Floats, time_slot: float) -> Floats:
    """Return `times`, with those on a slot boundary but for rounding set to the value that the tables have."""
    ratio, indices = Fraction(f"{time_slot:.15g}"), np.rint(times / time_slot)
    boundaries = indices * float(ratio.numerator) / float(ratio.denominator)
    return np.where(np.isclose(times, boundaries, rtol=1e-14, atol=1e-9 * time_slot), boundaries, times)


def _check_row_count(row_count: float) -> None:
    if row_count > MAX_ROW_COUNT:
        raise FogsimError(
            f"this series would have {row_count:,.0f} rows, and the limit is {MAX_ROW_COUNT:,}; use a longer step"
        )


def compute_time_averages(
    group: Any, group_count: int, start: Any, end: Any, edges: Floats, weight: Any = 1.0
) -> Floats:
    """Return the time average of the summed `weight` of each group's intervals, as an array by step and group."""
    _check_row_count(group_count * (len(edges) - 1))
    group, start, end, weight = np.broadcast_arrays(*map(np.asarray, (group, start, end, weight)))
    is_in_window = (group >= 0) & (start < edges[-1]) & (end > edges[0])
    group, weight = group[is_in_window], weight[is_in_window]
    start, end = start[is_in_window].clip(min=edges[0]), end[is_in_window].clip(max=edges[-1])
    first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, end).clip(min=1) - 1

    def sum_by_step(step: Any, values: Floats) -> Any:
        return np.bincount(step * group_count + group, values, len(edges) * group_count).reshape(
            len(edges), group_count
        )[:-1]

    # An interval covers part of its first step, part of its last step, and all steps between.
    multi_step_weight = weight * (last > first)
    partial_sums = sum_by_step(first, weight * (np.minimum(end, edges[first + 1]) - start))
    partial_sums = partial_sums + sum_by_step(last, multi_step_weight * (end - edges[last]))
    mean: Floats = partial_sums / np.diff(edges)[:, None] + (
        sum_by_step(first + 1, multi_step_weight) - sum_by_step(last, multi_step_weight)
    ).cumsum(axis=0)
    return mean


def compute_fog_loads(journeys: Journeys, edges: Floats) -> tuple[pd.Index[Any], Floats]:
    """Return the fogs' names, and their loads by step."""
    fogs = journeys.nodes[journeys.nodes["kind"] == "fog"]
    names = pd.Index(fogs["name"])
    capacities, executions = fogs["capacity"].to_numpy(), journeys.list_executions()
    node = get_node_indices(executions["node"], names)
    start, end, cpu = (executions[key].to_numpy() for key in ("start", "end", "cpu"))
    if journeys.executions is not None:  # The demands on a shared CPU may exceed its capacity.
        rows = node >= 0
        node, start, end, demand, _ = compute_demand_profile(node[rows], start[rows], end[rows], cpu[rows])
        cpu = np.minimum(demand, capacities[node])
        node = np.where((end > start) & (cpu > 0), node, -1)
    return names, compute_time_averages(node, len(fogs), start, end, edges, cpu) / capacities


def compute_fog_series(journeys: Journeys, edges: Floats) -> pd.DataFrame:
    names, load = compute_fog_loads(journeys, edges)

    def count_intervals(table: pd.DataFrame) -> Floats:
        return compute_time_averages(
            get_node_indices(table["node"], names), len(names), table["start"], table["end"], edges
        )

    losses = journeys.changes.get("losses")
    queued = count_intervals(journeys.spans(("held", "node_queueing"), all_subtasks=True))
    if losses is not None:
        lost = losses[losses["retried"]]
        queued += count_intervals(lost.assign(start=lost["arrived"], end=np.fmin(lost["started"], lost["time"])))
    if journeys.executions is not None:
        gaps = list_suspensions(list_attempts(journeys.tasks, journeys.subtasks, losses, names), journeys.executions)
        queued += compute_time_averages(gaps["node"], len(names), gaps["start"], gaps["end"], edges)
    running = count_intervals(journeys.list_executions())
    return _build_long_table(edges, pd.DataFrame({"node": names}), load=load, running=running, queued=queued)


def index_links(source: Any, target: Any, nodes: pd.DataFrame) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Return each node pair's link index, and a table of the links.

    A device has one uplink, which also carries its messages to peers, and one downlink.
    """
    names, kinds = pd.Index(nodes["name"]), nodes["kind"].to_numpy()
    source_index, target_index, is_device = (
        get_node_indices(source, names).astype(np.int64),
        get_node_indices(target, names),
        kinds == "device",
    )
    any_fog = len(names)
    keys = np.where(is_device[target_index] & ~is_device[source_index], any_fog, source_index) * (
        any_fog + 1
    ) + np.where(is_device[source_index], any_fog, target_index)
    link, unique_keys = pd.factorize(keys, sort=True)
    labels, rows = [*names, None], []
    for start, end in zip(*(ends.tolist() for ends in np.divmod(unique_keys, any_fog + 1)), strict=True):
        if any_fog in (start, end):
            kind = "uplink" if end == any_fog else "downlink"
            name = f"{labels[min(start, end)]} {kind}"
        else:
            kind = "cloud" if "cloud" in (kinds[start], kinds[end]) else "backbone"
            name = f"{labels[start]} > {labels[end]}"
        rows.append((name, kind, labels[start], labels[end]))
    return link, pd.DataFrame(rows, columns=["link", "kind", "source", "target"])


def compute_link_series(journeys: Journeys, edges: Floats) -> pd.DataFrame:
    hops = journeys.hops
    link, links = index_links(hops["source"], hops["target"], journeys.nodes)
    queued = compute_time_averages(link, len(links), hops["queued"], _find_wait_ends(journeys), edges)
    # Concurrent messages on a shared link count once toward its utilization.
    order = np.argsort(hops["sent"].to_numpy(), kind="stable")
    cleared = hops["cleared"].to_numpy()
    cleared = np.where(
        hops["received"].isna(), cleared, journeys.timing.round_up(cleared)
    )  # It keeps its link so long.
    link, sent, cleared = link[order], hops["sent"].to_numpy()[order], cleared[order]
    busy_until = pd.Series(cleared).groupby(link).cummax().groupby(link).shift().to_numpy()
    begin = np.fmax(sent, busy_until)
    return _build_long_table(
        edges,
        links,
        utilization=compute_time_averages(link, len(links), begin, np.maximum(begin, cleared), edges),
        queued=queued,
    )


def _find_wait_ends(journeys: Journeys) -> Floats:
    """Return when each hop was sent or, if it never was, when its attempt was lost or its task ended."""
    hops, tasks, losses = journeys.hops, journeys.tasks, journeys.changes.get("losses")
    wait_ends: Floats = hops["sent"].to_numpy(copy=True)
    rows = np.flatnonzero(np.isnan(wait_ends))
    rows = rows[np.argsort(hops["queued"].to_numpy()[rows], kind="stable")]
    wait_ends[rows] = tasks["ended"].to_numpy()[np.searchsorted(tasks["task"], hops["task"].to_numpy()[rows])]
    if losses is not None:
        unsent, lost = (
            table[["task", key]].astype({"task": int}).assign(subtask=get_subtask_indices(table))
            for table, key in ((hops.iloc[rows], "queued"), (losses.sort_values("time"), "time"))
        )
        keys = ["task", "subtask"]
        matches = pd.merge_asof(unsent, lost, left_on="queued", right_on="time", by=keys, direction="forward")
        wait_ends[rows] = np.fmin(wait_ends[rows], matches["time"])
    return wait_ends


def _build_long_table(edges: Floats, keys: pd.DataFrame, **values: Floats) -> pd.DataFrame:
    table = keys.astype("category").iloc[np.tile(np.arange(len(keys)), len(edges) - 1)].reset_index(drop=True)
    table.insert(0, "time", edges[:-1].repeat(len(keys)))
    return table.assign(**{key: value.ravel() for key, value in values.items()})


def compute_task_series(tasks: pd.DataFrame, edges: Floats) -> pd.DataFrame:
    created, completed = tasks["created"].to_numpy(), tasks["completed"].to_numpy()
    outcomes = {
        "blocking": tasks["status"] != "done",
        "delay_mean": compute_delays(tasks),
        "response_mean": completed - created,
    }
    means = pd.DataFrame(outcomes).groupby(np.searchsorted(edges, created, "right") - 1).mean()
    rates = {
        key: np.histogram(times[~np.isnan(times)], edges)[0] / np.diff(edges)
        for key, times in (("arrival_rate", created), ("throughput", completed))
    }
    return pd.DataFrame({"time": edges[:-1], **rates}).join(means)
