"""A Gantt chart of the tasks created in a time window, colored by response time component."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.errors import FogsimError
from fogsim.report.lanes import assign_lanes
from fogsim.report.network_charts import PART_COLORS
from fogsim.report.page import TEXT_COLOR, Chart, Trace, escape_label, make_axis
from fogsim.results.metrics import compute_delays
from fogsim.results.run import Run
from fogsim.results.text import format_duration
from fogsim.results.time_window import Time, parse_window
from fogsim.results.trace.breakdown import PARTS, Journeys
from fogsim.results.trace.groups import get_group_labels

DEFAULT_TASK_COUNT, MAX_TASKS, _MAX_SPANS = 120, 1_500, 12_000


def build_timeline(run: Run, start: Time | None, end: Time | None) -> Chart:
    rows, selection_note = (
        _select_worst_tasks(run)
        if (start, end) == (None, None)
        else _select_window_tasks(run, *parse_window(start, end))
    )
    journeys = run.journeys().select_rows(rows)
    spans = journeys.spans(all_subtasks=True)
    if len(spans) > _MAX_SPANS:
        rows = rows[journeys.tasks["task"] <= spans["task"].iloc[_MAX_SPANS]]
        journeys = run.journeys().select_rows(rows)
        spans = journeys.spans(all_subtasks=True)
        selection_note += " Later tasks are omitted to limit the number of bars."
    tasks, paths = journeys.tasks, _list_paths(journeys)
    # Each node has a band of lanes, with an empty one after it.
    paths["lane"], bands, lane_count = 0, {}, 0
    for node, group in paths.groupby(get_group_labels(paths, run.nodes, "node"), observed=True):
        node_lanes = assign_lanes(group["created"], group["ended"])
        paths.loc[group.index, "lane"] = lane_count + node_lanes
        bands[escape_label(node)] = lane_count - 1, (lane_count := lane_count + int(node_lanes.max()) + 2) - 1
    paths["description"] = [_format_path(path) for _, path in paths.iterrows()]

    span_paths = paths.iloc[_find_path_rows(spans, paths)]
    spans = spans.assign(**{key: span_paths[key].to_numpy() for key in ("lane", "description")})
    traces = [_make_bar_trace(str(part), group) for part, group in spans.groupby("part", observed=True)]
    blocked = paths[paths["critical"] & (paths["status"] != "done")]
    traces.append(
        {
            "name": "Not done in time",
            "mode": "markers",
            "x": blocked["ended"].tolist(),
            "y": blocked["lane"].tolist(),
            "marker": {"symbol": "x", "size": 6, "color": TEXT_COLOR},
            "hovertext": blocked["description"].tolist(),
            "hoverinfo": "text",
        }
    )
    if len(paths) > len(tasks):
        selection_note += " Each part of a split task has its own row."
    if (spans["part"] == "sharing").any():
        selection_note += f" On a shared CPU, a task runs throughout {PARTS['execution']} and {PARTS['sharing']}."
    labeled_bands = list(bands.items())[:: -(-len(bands) // 40)]
    ticks = {
        "tickvals": [sum(band) / 2 for _, band in labeled_bands],
        "ticktext": [f"{name} " for name, _ in labeled_bands],
    }
    stripe = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "line": {"width": 0}}
    layout = {
        "barmode": "overlay",
        "showlegend": True,
        "xaxis": make_axis("Time (s)"),
        "yaxis": {**ticks, "range": [lane_count - 1, -1], "showgrid": False, "zeroline": False},
        "shapes": [{**stripe, "y0": low, "y1": high, "fillcolor": "#f1f4f7"} for _, (low, high) in labeled_bands[::2]],
    }
    first, last = tasks["created"].iloc[[0, -1]]
    note = (
        f"The {len(tasks):,} tasks created from {first:,.3f} s to {last:,.3f} s, by execution node. {selection_note} "
        "Drag to zoom, and double-click to zoom out."
    )
    height = int(np.clip(100 + 6 * lane_count, 360, 1000))
    return Chart("timeline", "Task timeline", traces, layout, note, wide=True, height=height)


def _list_paths(journeys: Journeys) -> pd.DataFrame:
    """Return a row for each task or, if it has subtasks, for each of them, with that subtask's node."""
    tasks = journeys.tasks[["task", "app", "device", "node", "tier", "status", "reason", "created", "ended"]]
    if journeys.subtasks is None:
        return tasks.assign(subtask=None, critical=True).reset_index(drop=True)
    subtasks = journeys.subtasks[["task", "subtask", "node", "critical"]]
    paths = tasks.merge(subtasks, "left", "task", suffixes=("_of_task", ""))
    node_names = paths["node"].astype(object).where(paths["subtask"].notna(), paths["node_of_task"].astype(object))
    device_names = journeys.nodes["name"][journeys.nodes["kind"] == "device"]
    is_on_peer = node_names.isin(device_names) & (node_names != paths["device"].astype(object))
    return paths.assign(
        node=node_names.astype("category"), tier=np.where(is_on_peer, "peer", ""), critical=paths["critical"].ne(False)
    )


def _find_path_rows(spans: pd.DataFrame, paths: pd.DataFrame) -> NDArray[np.intp]:
    """Return the row in `paths` of each span. The spans before a task's split belong to its critical subtask."""
    rows = np.flatnonzero(paths["critical"])[np.searchsorted(paths["task"].unique(), spans["task"])]
    if "subtask" in spans:
        path_keys, span_keys = (pd.MultiIndex.from_frame(table[["task", "subtask"]]) for table in (paths, spans))
        rows = np.where(spans["subtask"].isna(), rows, path_keys.get_indexer(span_keys))
    return rows


def _select_worst_tasks(run: Run) -> tuple[Any, str]:
    """Return the rows of the consecutive tasks with the most blocking, or else the longest delays, and a note."""
    first_row = int(np.searchsorted(run.tasks["created"], run.warmup))
    tasks = run.tasks.iloc[first_row:]
    blocked, count = tasks["status"] != "done", min(DEFAULT_TASK_COUNT, len(tasks))
    severity = blocked if blocked.any() else compute_delays(tasks)
    prefix_sums = np.append(0, severity.to_numpy().cumsum())
    rows = first_row + int((prefix_sums[count:] - prefix_sums[:-count]).argmax()) + np.arange(count)
    criterion = "most blocking" if blocked.any() else "longest delays"
    return rows, f"This is the window with the {criterion}; --from and --to choose another."


def _select_window_tasks(run: Run, start: float, end: float) -> tuple[Any, str]:
    created = run.tasks["created"]
    rows = np.flatnonzero(created.between(start, end))
    if not len(rows):
        raise FogsimError(
            f"no task was created in that window; creation times range from {created.min():g} to {created.max():g} s"
        )
    note = f"These are the first of {len(rows):,} in the chosen window." if len(rows) > MAX_TASKS else ""
    return rows[:MAX_TASKS], note


def _format_path(path: "pd.Series[Any]") -> str:
    subtask = f", {escape_label(path['subtask'])}" if pd.notna(path["subtask"]) else ""
    origin = escape_label(f"{path['app']} from {path['device']}")
    outcome = path["status"] + (f" ({path['reason']})" if pd.notna(path["reason"]) else "")
    duration = format_duration(path["ended"] - path["created"])
    return f"<b>Task {path['task']}{subtask}</b>: {origin}<br>{'task ' * bool(subtask)}{outcome} after {duration}"


def _make_bar_trace(part: str, spans: pd.DataFrame) -> Trace:
    durations = spans["end"] - spans["start"]
    locations = [
        f"at {escape_label(node)}" if pd.isna(peer) else f"from {escape_label(node)} to {escape_label(peer)}"
        for node, peer in zip(spans["node"], spans["peer"], strict=True)
    ]
    steps = zip(spans["description"], durations, locations, strict=True)
    return {
        "type": "bar",
        "orientation": "h",
        "name": PARTS[part],
        "base": spans["start"].tolist(),
        "x": durations.tolist(),
        "y": spans["lane"].tolist(),
        "width": 0.8,
        "marker": {"color": PART_COLORS[part]},
        "hovertext": [
            f"{task}<br>{PARTS[part]}: {format_duration(duration)} {location}" for task, duration, location in steps
        ],
        "hoverinfo": "text",
    }
