"""The HTML report of a sweep."""

from typing import Any

import numpy as np
import pandas as pd

import fogsim
from fogsim.report import study_charts as charts
from fogsim.report import tables
from fogsim.report.page import Chart, Item, Page, Table, Trace, escape_label, make_axis
from fogsim.report.study_charts import MAX_CATEGORIES, MAX_SERIES, Label, Panel, Series, XAxis
from fogsim.report.style import BLACK, GREY
from fogsim.results.glossary import UNSTABLE, get_metric_definition
from fogsim.results.study import Study

_MAX_ROWS, _MAX_PANELS, _MAX_POINTS = 1_000, 6, 500
_CHART_HEIGHT = 420  # Pixels, including a single-column legend.
_SYMBOLS = {"o": "circle", "s": "square", "^": "triangle-up", "D": "diamond", "v": "triangle-down", "P": "cross"}
_SYMBOLS |= {"*": "star", "X": "x", "<": "triangle-left", ">": "triangle-right", "h": "hexagon", "p": "pentagon"}


def build_study_page(study: Study) -> Page:
    metrics = study.main_metrics
    page = Page(f"Sweep of {', '.join(study.keys) or 'one scenario'}", f"fogsim {fogsim.__version__}", study.notices)
    counts = {"Runs": len(study.runs), "Combinations": len(study.summary([])), "Seeds": len(study.seeds)}
    page.tiles = [(name, f"{count:,}") for name, count in (counts | {"Failed runs": len(study.failures)}).items()]
    if metrics:
        page.sections["Figures"] = _build_figures(study, page.notices)
        values = [study.estimates(metric)["value"] for metric in metrics]
        texts = tables.build_summary_table(study, metrics, descriptive=True)
        note = f"{tables.format_caption(study, metrics)} Click a heading to sort."
        page.sections["Summary"] = [_build_table("summary", "Combinations", study.summary([]), values, texts, note)]
    if metrics and tables.is_comparable(study):
        page.sections["Paired comparisons"] = _build_comparisons(study, metrics)
    if len(study.failures):
        failures = study.failures.drop(columns="traceback").head(_MAX_ROWS)
        note = "Each traceback is in failures.csv."
        page.sections["Failures"] = [Table("failures", "Failed runs", failures, note=note)]
    return page


def _build_table(
    name: str, title: str, rows: pd.DataFrame, columns: list[Any], texts: pd.DataFrame, note: str
) -> Table:
    """`texts` has the varied keys of `rows`, then the formatted `columns`, then optionally the stability column."""
    stability = texts.filter([tables.STABILITY_HEADING]) if rows[UNSTABLE].any() else texts[[]]
    keys = texts.columns[: -len(columns) - stability.shape[1]]
    values = pd.concat([rows[keys], *columns, stability], axis="columns")
    if len(texts) > _MAX_ROWS:
        note += f" These are the first {_MAX_ROWS:,} of {len(texts):,} rows; {name}.csv has all."
    return Table(name, title, values.head(_MAX_ROWS), texts.head(_MAX_ROWS), note)


def _build_comparisons(study: Study, metrics: list[str]) -> list[Item]:
    comparisons = [study.compare(metrics=[metric]) for metric in metrics]
    differences = [rows["difference"] for rows in comparisons]
    texts, note = tables.build_comparison_table(study, metrics), tables.format_comparison_caption(study)
    method, *findings = tables.list_findings(study, metrics)
    return [
        _build_table("comparisons", "Differences between policies", comparisons[0], differences, texts, note),
        Table("findings", "Findings", pd.DataFrame({"finding": findings[:_MAX_ROWS]}), note=method),
    ]


def _build_figures(study: Study, notices: list[str]) -> list[Item]:
    """Return the charts, and append to `notices` what they omit."""
    x, lines, panel_keys = roles = charts.assign_roles(study)
    settings, max_series = charts.list_panel_settings(study, roles), _MAX_POINTS if x == lines else MAX_SERIES
    items: list[Item] = []
    for index, metric in enumerate(study.main_metrics):
        panels = list(charts.compute_metric_panels(study, metric, roles, settings[:_MAX_PANELS], max_series))
        items += _draw_panels(
            f"figure-{index}", get_metric_definition(metric).label, panels, tables.format_caption(study, [metric]), True
        )
    if len(study.curves):
        roles = charts.assign_learning_roles(study)
        curve_settings = charts.list_panel_settings(study, roles)[:_MAX_PANELS]
        panels = list(charts.compute_learning_panels(study, roles, curve_settings, with_intervals=False))
        note = f"Medians over seeds, for at most the first {_MAX_PANELS} settings and {MAX_SERIES} lines."
        items += _draw_panels("learning", "Learning curve", panels, note, False)
    if len(settings) > _MAX_PANELS:
        keys = ", ".join(panel_keys)
        notices.append(f"the figures show the first {_MAX_PANELS} of {len(settings):,} settings of {keys}")
    if lines and x != lines and (count := len(study.varied[lines].values)) > MAX_SERIES:
        notices.append(f"the figures show the first {MAX_SERIES} of {count:,} values of {lines}")
    if x and (count := len(study.varied[x].values)) > _MAX_POINTS:
        notices.append(f"the figures show {_MAX_POINTS} or fewer of the {count:,} values of {x}")
    return items


def _draw_panels(name: str, title: str, panels: list[Panel], note: str, has_intervals: bool) -> list[Chart]:
    """Return a chart for each of `panels`, all with the same y range."""
    points = [series.points for panel in panels for series in panel.series]
    is_log, limits = charts.compute_y_range(
        [y for table in points for y in table["value"]],
        [y for panel in panels if panel.bound is not None for y in panel.bound["value"]],
        [y for table in points for y in (*table["low"], *table["high"])],
    )
    y_axis = {
        "type": "log" if is_log else "linear",
        "range": np.log10(limits).tolist() if is_log and limits else limits,
    }
    items = []
    for index, panel in enumerate(panels):
        traces = [_draw_series(series, panel.x_axis, has_intervals) for series in panel.series] + _draw_marks(panel)
        axes = {"xaxis": _draw_x_axis(panel.x_axis), "yaxis": make_axis(escape_label(panel.y_title), **y_axis)}
        full_title = ", ".join([title, *map("".join, panel.title)])
        items.append(
            Chart(f"{name}-{index}", full_title, traces, axes | {"showlegend": True}, note, height=_CHART_HEIGHT)
        )
    return items


def _draw_series(series: Series, x_axis: XAxis, has_intervals: bool) -> Trace:
    points, (color, marker, dashes) = series.points.iloc[:: len(series.points) // (_MAX_POINTS + 1) + 1], series.style
    trace = {
        "name": _format_label(series.label) if series.label else "",
        "showlegend": series.label is not None,
        "mode": "lines",
        "line": {"color": color, "width": 1.6, "dash": ",".join(f"{2 * dash:g}px" for dash in dashes) or "solid"},
        **_get_coordinates(points),
    }
    if not has_intervals:
        return trace
    above, below = (points["high"] - points["value"]).tolist(), (points["value"] - points["low"]).tolist()
    return trace | {
        "mode": "markers" if x_axis.is_categorical else "lines+markers",
        "marker": {"symbol": _SYMBOLS[marker], "size": 7},
        "error_y": {"array": above, "arrayminus": below, "thickness": 1, "width": 3},
        "hovertext": [_format_hover_text(point, x_axis) for point in points.itertuples()],
        "hoverinfo": "text+name",
    }


def _draw_marks(panel: Panel) -> list[Trace]:
    """Return the traces of the lower bound and of the rings around unstable points."""
    traces: list[Trace] = []
    if panel.bound is not None:
        style = {"mode": "lines", "line": {"color": GREY, "width": 3}, "opacity": 0.6}
        traces.append({"name": charts.BOUND_LABEL, **style, **_get_coordinates(panel.bound)})
    if (points := panel.get_unstable_points()) is not None:
        ring = {"symbol": "circle-open", "size": 16, "color": BLACK}
        traces.append(
            {"name": UNSTABLE, "mode": "markers", "marker": ring, "hoverinfo": "skip", **_get_coordinates(points)}
        )
    return traces


def _draw_x_axis(x_axis: XAxis) -> dict[str, Any]:
    axis = make_axis(escape_label(x_axis.title), type="log" if x_axis.is_log else "linear")
    if ticks := list(x_axis.ticks)[:: len(x_axis.ticks) // (MAX_CATEGORIES + 1) + 1]:
        axis |= {"tickvals": ticks, "ticktext": [_format_label(x_axis.ticks[x]) for x in ticks]}
    if x_axis.is_categorical:
        axis |= {"range": [-0.5, len(x_axis.ticks) - 0.5], "zeroline": False}
    return axis


def _get_coordinates(points: pd.DataFrame) -> Trace:
    return {"x": points["x"].tolist(), "y": points["value"].tolist()}


def _format_hover_text(point: Any, x_axis: XAxis) -> str:
    x_text = _format_label(x_axis.ticks[round(point.x)]) if x_axis.is_categorical else f"{point.x:g}"
    interval = "" if np.isnan(point.low) else f" ({point.low:.4g} to {point.high:.4g})"
    return f"{x_text}: {point.value:.4g}{interval}" + f", {UNSTABLE}" * bool(point.unstable)


def _format_label(label: Label) -> str:
    return escape_label(label.text + label.suffix)
