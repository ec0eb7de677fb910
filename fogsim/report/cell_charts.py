"""Charts of a run's cells: learning curves and offloaded shares."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from fogsim.cell.tables import summarize_slots
from fogsim.report.network_charts import LOAD_COLORS
from fogsim.report.page import Chart, Item, Trace, escape_label, make_axis
from fogsim.report.style import BLUE, COLORS
from fogsim.results.run import Run

_MAX_CELLS, _MAX_POINTS, _MAX_USERS, _MAX_TASK_TYPES, _BIN_COUNT = len(COLORS), 500, 100, 12, 8


def build_cell_charts(run: Run) -> list[Item]:
    slots = run.slots
    evaluation_slots = slots[slots["phase"] == "evaluate"]
    selected_slots, phase = (evaluation_slots, "the evaluation") if len(evaluation_slots) else (slots, "training")
    charts: list[Item] = [_build_learning_chart(run.episodes, evaluation_slots)] if len(run.episodes) else []
    charts.append(_build_user_heatmap(slots))
    note = f"In {phase}, over all users."
    with np.errstate(divide="ignore"):
        snr = pd.Series(10 * np.log10(selected_slots["rx_power"].to_numpy()), selected_slots.index).clip(lower=-300)
    task_types = selected_slots.groupby(["input", "cycles"])["offloaded"]
    if task_types.ngroups <= _MAX_TASK_TYPES:
        shares = task_types.mean()
        shares.index = pd.Index(
            [f"{bits / 1e6:.4g} Mbit<br>{cycles / 1e6:.4g} Mcycles" for bits, cycles in shares.index]
        )
        charts.append(_build_share_chart("by-task", "Offloading by task", shares, "Task", note))
    else:
        shares = _compute_binned_shares(selected_slots["cycles"] / selected_slots["input"], selected_slots["offloaded"])
        charts.append(_build_share_chart("by-task", "Offloading by task", shares, "Cycles per bit", note))
    shares = _compute_binned_shares(snr, selected_slots["offloaded"])
    charts.append(
        _build_share_chart("by-channel", "Offloading by channel", shares, "Received power over noise (dB)", note)
    )
    return charts


def _build_learning_chart(episodes: pd.DataFrame, evaluation_slots: pd.DataFrame) -> Chart:
    cells = episodes.groupby("cell", observed=True, sort=False)
    bin_size = -(-int(episodes["episode"].max()) // _MAX_POINTS)
    traces: list[Trace] = []
    for (cell, cell_episodes), color in zip(cells, COLORS, strict=False):
        curve = (
            cell_episodes[["episode", "normalized_delay"]].groupby((cell_episodes["episode"] - 1) // bin_size).mean()
        )
        x, name = curve["episode"].tolist(), escape_label(cell)
        style = {"name": f"{name}, training", "mode": "lines+markers", "line": {"color": color}, "marker": {"size": 4}}
        traces.append({**style, "x": x, "y": curve["normalized_delay"].tolist()})
        evaluation_delay = summarize_slots(evaluation_slots[evaluation_slots["cell"] == cell])["normalized_delay"]
        style = {"name": f"{name}, evaluation", "mode": "lines", "line": {"color": color, "dash": "dash", "width": 1}}
        traces.append({**style, "x": [x[0], x[-1]], "y": [evaluation_delay, evaluation_delay]})
    note = "Total delay relative to local execution. Evaluation runs without learning or exploration."
    note += f" A point is the mean of {bin_size} episodes." * (bin_size > 1)
    note += f" The first {_MAX_CELLS} of {cells.ngroups} cells are drawn." * (cells.ngroups > _MAX_CELLS)
    return Chart(
        "learning",
        "Learning curve",
        traces,
        {"xaxis": make_axis("Episode"), "yaxis": make_axis("Normalized delay")},
        note,
    )


def _build_user_heatmap(slots: pd.DataFrame) -> Chart:
    bin_size = -(-(int(slots["slot"].max()) + 1) // 100)
    bin_starts = slots["slot"] // bin_size * bin_size
    shares = slots["offloaded"].groupby([slots["cell"], slots["user"], bin_starts], observed=True).mean().unstack()
    note = f"The share of its tasks that each user offloads, in steps of {bin_size:,} slots."
    note += f" The first {_MAX_USERS} of {len(shares):,} users are drawn." * (len(shares) > _MAX_USERS)
    shares = shares.head(_MAX_USERS)
    has_multiple_cells = slots["cell"].nunique() > 1
    heatmap = {
        "type": "heatmap",
        "x": (shares.columns.to_numpy() + (bin_size - 1) / 2).tolist(),
        "y": [escape_label(f"{cell} {user}" if has_multiple_cells else f"user {user}") for cell, user in shares.index],
        "z": shares.round(4).to_numpy().tolist(),
        "zmin": 0,
        "zmax": 1,
        "colorscale": LOAD_COLORS,
        "colorbar": {"thickness": 10, "outlinewidth": 0, "tickformat": ".0%"},
        "hovertemplate": "%{y} around slot %{x:,.0f}: %{z:.1%}<extra></extra>",
    }
    layout = {"xaxis": make_axis("Slot"), "yaxis": {"type": "category", "autorange": "reversed", "ticksuffix": " "}}
    return Chart("by-user", "Offloading by user", [heatmap], layout, note)


def _compute_binned_shares(values: "pd.Series[float]", offloaded: "pd.Series[Any]") -> "pd.Series[float]":
    """Return the offloaded share in each quantile bin of `values`."""
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BIN_COUNT + 1), method="nearest"))
    names = [f"{low:.4g}<br>to {high:.4g}" for low, high in itertools.pairwise(edges)] or [f"{edges[0]:.4g}"]
    shares = offloaded.groupby(np.searchsorted(edges[1:-1], values)).mean()
    return shares.set_axis([names[bin_index] for bin_index in shares.index])


def _build_share_chart(name: str, title: str, shares: "pd.Series[float]", x_title: str, note: str) -> Chart:
    bars = {"type": "bar", "x": shares.index.tolist(), "y": shares.tolist(), "marker": {"color": BLUE}}
    layout = {"xaxis": make_axis(x_title, type="category"), "yaxis": make_axis("Share offloaded", tickformat=".1~%")}
    return Chart(name, title, [bars], layout, note, height=300)
