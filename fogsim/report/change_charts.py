"""Charts of outages, lost attempts, handovers and empty batteries."""

import math

import numpy as np

from fogsim.report.page import Chart, Trace, make_axis
from fogsim.report.style import BLUE, GREEN, ORANGE, PURPLE, VERMILION
from fogsim.results.run import Run
from fogsim.results.text import format_duration
from fogsim.results.trace.series import Floats, compute_step_edges, compute_time_averages


def build_change_charts(run: Run) -> list[Chart]:
    if not run.changes:
        return []
    edges = compute_step_edges(run, None, 0, run.duration)
    outages, step_text = run.changes["outages"], format_duration(edges[1] - edges[0])

    def make_trace(name: str, values: Floats, color: str) -> Trace:
        style = {"color": color, "width": 1.5, "shape": "hv"}
        return {"name": name, "mode": "lines", "x": edges[:-1].tolist(), "y": values.tolist(), "line": style}

    def make_chart(name: str, title: str, traces: list[Trace], y_title: str, note: str) -> Chart:
        layout = {
            "xaxis": make_axis("Time (s)"),
            "yaxis": make_axis(y_title, rangemode="tozero"),
            "hovermode": "x unified",
        }
        return Chart(name, title, traces, layout | {"showlegend": True}, note, height=260)

    rate_series = (("lost attempts", "losses", VERMILION), ("handovers", "handovers", GREEN))
    rates = [
        make_trace(name, np.histogram(run.changes[key]["time"], edges)[0] / np.diff(edges), color)
        for name, key, color in rate_series
    ]
    charts = []
    if len(outages) or any(len(run.changes[key]) for _, key, _ in rate_series):
        charts.append(
            make_chart("losses", "Losses and handovers", rates, "Events per second", f"In steps of {step_text}.")
        )
    if len(outages):
        is_link_outage = outages["peer"].notna() | ~outages["node"].isin(run.nodes["name"][run.nodes["kind"] == "fog"])
        down_counts = compute_time_averages(
            is_link_outage.to_numpy(int), 2, outages["down"], outages["up"].fillna(math.inf), edges
        )
        traces = [make_trace("fogs", down_counts[:, 0], BLUE), make_trace("links", down_counts[:, 1], ORANGE)]
        charts.append(
            make_chart("outages", "Outages", traces, "Concurrent outages", f"Means over steps of {step_text}.")
        )
    if (depletions := run.changes.get("depletions")) is not None and len(depletions):
        counts = compute_time_averages(0, 1, depletions["time"], math.inf, edges)[:, 0]
        traces = [make_trace("devices with an empty battery", counts, PURPLE)]
        charts.append(
            make_chart("batteries", "Empty batteries", traces, "Devices", f"Means over steps of {step_text}.")
        )
    return charts
