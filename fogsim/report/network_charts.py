"""Charts of a fog network's run. Their size is independent of the task count."""

import itertools

import numpy as np
import pandas as pd

from fogsim.report.page import MUTED_COLOR, TEXT_COLOR, YELLOW, Chart, Trace, escape_label, make_axis
from fogsim.report.style import BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION
from fogsim.results.glossary import format_metric
from fogsim.results.metrics import compute_delays
from fogsim.results.run import Run
from fogsim.results.text import format_duration
from fogsim.results.trace.breakdown import PARTS
from fogsim.results.trace.causes import IN_TIME, PARTIAL_GRANT, format_late_cause
from fogsim.results.trace.display import list_nonzero_parts
from fogsim.results.trace.groups import get_group_labels
from fogsim.results.trace.series import compute_step_edges
from fogsim.scenario.sections.section import wrap_in_list

PART_COLORS = {
    **{"link_queueing": PURPLE, "transmission": BLUE, "propagation": TEXT_COLOR, "held": YELLOW},
    **{"node_queueing": VERMILION, "startup": ORANGE, "execution": SKY, "return": GREEN, "lost": MUTED_COLOR},
    **{"suspended": "#8c510a", "sharing": "#5e4fa2", "slot_wait": "#b8e186"},
}
LOAD_COLORS = [[0, "#f7fbff"], [0.35, "#a6cee8"], [0.7, "#3a8ec4"], [1, "#08306b"]]
_QUEUE_COLORS = [[0, "#fffaf2"], [0.3, "#fdc27e"], [0.65, VERMILION], [1, "#6b2400"]]
_TIER_COLORS = {"local": GREEN, "fog": BLUE, "cloud": ORANGE, "peer": PURPLE}
_LATE_COLORS = {format_late_cause(part): color for part, color in (PART_COLORS | {PARTIAL_GRANT: "#762a83"}).items()}
_LOSS_COLORS = ("#7f0000", "#8c6d31", "#525252", "#00441b", "#e7298a", "#08306b", "#66a61e", "#fb9a99", "#01665e")
_QUANTILES = np.unique(np.concatenate([np.linspace(0, 1, 201), 1 - np.geomspace(1e-4, 5e-3, 12)]))
_MAX_BARS, _MAX_APPS, _MAX_ROWS = 20, 6, 60


def _make_category_axis(count: int) -> dict[str, object]:
    """Return a y axis for `count` categories, ordered from top to bottom."""
    return {"type": "category", "autorange": "reversed", "ticksuffix": " ", "nticks": min(count + 1, 25)}


def has_split_tasks(run: Run) -> bool:
    return "subtasks" in run.table_names and run.count_rows("subtasks") > 0


def build_blocking_chart(run: Run) -> Chart:
    is_after_warmup = (run.tasks["created"] >= run.warmup).to_numpy()
    keys = [run.causes, get_group_labels(run.tasks, run.nodes, "node").array]
    counts = pd.Series(is_after_warmup, run.causes.index).groupby(keys, observed=True).sum().unstack(0, fill_value=0)
    counts = counts.loc[counts.any(axis="columns"), counts.any()]
    blocked = counts.drop(columns=IN_TIME, errors="ignore")
    note = "By execution node. A late task's cause is the largest addition to its runtime at a full grant."
    note += " A split task counts at the node of its largest part." * has_split_tasks(run)
    if len(counts) > _MAX_BARS:
        note += f" These are the {_MAX_BARS} nodes with the most blocking, of {len(counts):,}."
    top_counts = counts[counts.index.isin(blocked.sum(axis="columns").nlargest(_MAX_BARS).index)]
    shares = counts.sum() / is_after_warmup.sum()
    loss_colors, sorted_causes = itertools.cycle(_LOSS_COLORS), blocked.sum().sort_values(ascending=False).index
    colors = {cause: _LATE_COLORS.get(cause) or next(loss_colors) for cause in sorted_causes}
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": f"{escape_label(cause)} ({format_metric('blocking', shares[cause])})",
            # Hidden initially if it would make the bars of blocked tasks too small to see.
            "visible": "legendonly" if cause == IN_TIME and colors and shares[cause] > 0.9 else True,
            "y": list(map(escape_label, top_counts.index)),
            "x": top_counts[cause].tolist(),
            "marker": {"color": colors.get(cause, "#d5e3ee")},
            "hovertemplate": f"%{{y}}: %{{x:,}} {escape_label(cause)}<extra></extra>",
        }
        for cause in (*colors, IN_TIME)
        if cause in top_counts
    ]
    layout = {
        "barmode": "stack",
        "showlegend": True,
        "xaxis": make_axis("Tasks"),
        "yaxis": _make_category_axis(len(top_counts)),
    }
    return Chart("causes", "Blocking by cause", bars, layout, note, height=480)


def build_distribution_charts(run: Run) -> list[Chart]:
    tasks = run.tasks.filter(["created", "started", "completed", "tier", "status", "delay"])
    tasks = tasks[tasks["created"] >= run.warmup]
    charts = []
    for name, title, times in (
        ("delay", "Delay to start", compute_delays(tasks).dropna()),
        ("response", "Response time", (tasks["completed"] - tasks["created"]).dropna()),
    ):
        tiers = {str(tier): values for tier, values in times.groupby(tasks["tier"], observed=True)}
        groups = {"all": times} | tiers if len(tiers) > 1 else tiers
        curves = [_make_cdf_trace(tier, values) for tier, values in groups.items()]
        # On a logarithmic axis, a curve starts at the share of the tasks with a value of 0.
        is_log = times.max() > 100 * times.median() > 0
        x = make_axis(f"{title} (s)", **({"type": "log"} if is_log else {"rangemode": "tozero"}))
        layout = {"xaxis": x, "yaxis": make_axis("Share of tasks at or below", tickformat=".0%"), "showlegend": True}
        note = f"By execution tier; drawn through {len(_QUANTILES)} quantiles of the {len(times):,} served tasks."
        charts.append(Chart(name, title, curves, layout, note, height=300))
    return charts


def _make_cdf_trace(tier: str, values: "pd.Series[float]") -> Trace:
    return {
        "name": tier,
        "mode": "lines",
        "x": np.quantile(values, _QUANTILES, method="inverted_cdf").tolist(),
        "y": _QUANTILES.tolist(),
        "line": {"color": _TIER_COLORS.get(tier, TEXT_COLOR), "dash": "dot" if tier == "all" else "solid"},
        "hovertemplate": "%{y:.2%} within %{x:.4g} s",
    }


def build_breakdown_charts(run: Run, groups: dict[str, pd.DataFrame]) -> list[Chart]:
    apps = groups["app"].nlargest(_MAX_APPS, "tasks")
    tables_by_prefix = {"": groups["status"], "ran: ": groups["tier"]} | ({"app: ": apps} if len(apps) > 1 else {})
    means = pd.concat(
        [table.filter(list(PARTS)).set_axis(prefix + table.index) for prefix, table in tables_by_prefix.items()]
    ).dropna()

    def make_chart(name: str, title: str, parts: list[str], note: str) -> Chart:
        bars = [
            {
                "type": "bar",
                "orientation": "h",
                "name": PARTS[part],
                "y": list(map(escape_label, means.index)),
                "x": means[part].tolist(),
                "marker": {"color": PART_COLORS[part]},
                "hovertemplate": "%{y}: %{x:.4g} s",
            }
            for part in parts
        ]
        layout = {
            "barmode": "stack",
            "showlegend": True,
            "xaxis": make_axis("Mean time (s)"),
            "yaxis": _make_category_axis(len(means)),
        }
        return Chart(name, title, bars, layout, note, height=170 + 26 * len(means) + 10 * max(0, len(parts) - 6))

    parts, note = list_nonzero_parts(means), "Components of the mean response time of completed tasks."
    note += " A split task counts with the part that ended last." * has_split_tasks(run)
    note += f" Only the {_MAX_APPS} largest applications are shown." * (len(groups["app"]) > _MAX_APPS)
    overhead = [part for part in parts if part != "execution"]
    return [
        make_chart("parts", "Response time breakdown", parts, note),
        make_chart("overhead", "Breakdown without execution", overhead, "The overhead of offloading."),
    ]


def _format_steps(run: Run) -> str:
    edges = compute_step_edges(run, None, 0, run.duration)
    return f"steps of {format_duration(edges[1] - edges[0])}"


def build_fog_heatmaps(run: Run) -> list[Chart]:
    series = run.fog_series(end=run.duration)
    times, fogs = series["time"].unique(), series["node"].unique().tolist()
    note = f"Means over {_format_steps(run)}."
    group_starts = np.arange(0, len(fogs), -(-len(fogs) // _MAX_ROWS))
    group_sizes = np.diff(group_starts, append=len(fogs))
    names = [
        escape_label(fogs[start]) + f" +{size - 1}" * int(size > 1)
        for start, size in zip(group_starts, group_sizes, strict=True)
    ]
    note += f" A row is the mean of up to {group_sizes[0]} fogs." * int(group_sizes[0] > 1)

    def make_chart(key: str, title: str, colors: object, number_format: str, maximum: float | None) -> Chart:
        values = np.add.reduceat(series[key].to_numpy().reshape(len(times), -1), group_starts, axis=1) / group_sizes
        heatmap = {
            "type": "heatmap",
            "x": [*times, run.duration],
            "y": names,
            "z": values.T.round(4).tolist(),
            "zmin": 0,
            "zmax": maximum or max(1.0, values.max()),
            "colorscale": colors,
            "colorbar": {"thickness": 10, "outlinewidth": 0, "tickformat": ".0%" if maximum else ""},
            "hovertemplate": f"%{{y}} around %{{x:,.6~g}} s: %{{z:{number_format}}}<extra></extra>",
        }
        layout = {"xaxis": make_axis("Time (s)"), "yaxis": _make_category_axis(len(names))}
        return Chart(key, title, [heatmap], layout, note, height=int(np.clip(100 + 20 * len(names), 220, 480)))

    charts = [
        make_chart("load", "Load of each fog", LOAD_COLORS, ".1%", 1.0),
        make_chart("queued", "Tasks waiting at each fog", _QUEUE_COLORS, ".2f", None),
    ]
    # The backlog of a shared CPU is in its running tasks.
    if any(group.get("sharing", "none") != "none" for group in wrap_in_list(run.scenario["fogs"])):
        charts.append(make_chart("running", "Tasks running at each fog", _QUEUE_COLORS, ".2f", None))
    return charts


def build_rate_charts(run: Run) -> list[Chart]:
    # The last step includes its end, so in slotted time it would count the completions of one more boundary.
    series = run.task_series(end=float(np.nextafter(run.duration, 0)) if run.time_slot else run.duration)
    step_text = _format_steps(run)

    def make_trace(key: str, name: str, color: str) -> Trace:
        style = {"color": color, "width": 1.5, "shape": "hv"}
        return {"name": name, "mode": "lines", "x": series["time"].tolist(), "y": series[key].tolist(), "line": style}

    def make_layout(title: str, number_format: str) -> dict[str, object]:
        y = make_axis(title, rangemode="tozero", tickformat=number_format)
        return {"xaxis": make_axis("Time (s)"), "yaxis": y, "hovermode": "x unified"}

    rates = [make_trace("arrival_rate", "created", MUTED_COLOR), make_trace("throughput", "completed", BLUE)]
    blocking, note = [make_trace("blocking", "blocking", VERMILION)], f"Of the tasks created in {step_text}."
    return [
        Chart("throughput", "Throughput", rates, make_layout("Tasks per second", ""), f"In {step_text}.", height=260),
        Chart("blocking", "Blocking", blocking, make_layout("Share of tasks", ".1~%"), note, height=260),
    ]
