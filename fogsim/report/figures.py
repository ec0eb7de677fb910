"""Draws a sweep's charts with matplotlib."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fogsim.errors import ResultsError
from fogsim.files import write_files
from fogsim.report import study_charts as charts
from fogsim.report.study_charts import BOUND_METRIC, MAX_CATEGORIES, MAX_SERIES, KeyRoles, Label, Panel, Series, Setting
from fogsim.report.style import BLACK, GREY, RC
from fogsim.report.tables import replace_unprintable
from fogsim.results.glossary import UNSTABLE
from fogsim.results.study import Study

MAX_PANELS = 12
_MAX_TEXT_LENGTH = 48  # Characters on one line.


def plot_metric(
    study: Study,
    metric: str,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    lines: str | None = None,
    where: Setting | None = None,
    log: bool | None = None,
) -> Axes:
    """Plot a metric against a varied key, with 95% intervals.

    Args:
        study: The result of a sweep.
        metric: The name of the metric.
        ax: The axes to draw on. Default: those of a new pyplot figure.
        x: The varied key on the x axis. Default: the first numeric one.
        lines: The varied key with a line per value. Default: the policy.
        where: A value, as in `study.runs`, for each remaining varied key.
        log: Whether the y axis is logarithmic. Default: if the values are positive and span a factor of 50.

    Returns:
        The axes.

    Raises:
        ResultsError: A metric, key or value is unknown, `where` omits a key, or a key has too many values to draw.
    """
    roles = _validate_roles(study, charts.assign_roles(study, x, lines, where))
    [panel] = charts.compute_metric_panels(study, metric, roles, [where or {}], MAX_CATEGORIES)
    return _finish_axes(_draw_metric(ax or _create_axes(), panel), panel, _get_legend_title(study, roles), log)


def plot_learning(
    study: Study, ax: Axes | None = None, *, lines: str | None = None, where: Setting | None = None
) -> Axes:
    """Plot a cell's normalized delay per training episode, as the median over seeds with its 95% band.

    The parameters and the result are those of `plot_metric`. Raises ResultsError also if `study` has no episodes.
    """
    if study.curves.empty:
        raise ResultsError("this study has no cell with training episodes")
    roles = _validate_roles(study, charts.assign_learning_roles(study, lines, where))
    [panel] = charts.compute_learning_panels(study, roles, [where or {}])
    return _finish_axes(_draw_learning(ax or _create_axes(), panel), panel, _get_legend_title(study, roles))


def share_y_range(axes: Iterable[Axes], log: bool | None = None) -> None:
    """Give `axes` one y scale and one y range that cover all their lines. `log` overrides the choice of scale."""
    axes = list(axes)
    lines = [line for ax in axes for line in ax.get_lines() if line.get_label() != "_nolegend_"]  # No error bar caps.
    values, bounds = (
        [y for line in lines if (line.get_gid() == BOUND_METRIC) == is_bound for y in np.asarray(line.get_ydata())]
        for is_bound in (False, True)
    )
    is_log, limits = charts.compute_y_range(values, bounds, [ax.dataLim.intervaly for ax in axes], log)
    for ax in axes:
        ax.set_yscale("log" if is_log else "linear")
        if is_log:
            ax.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
        ax.set_ylim(limits)


def create_metric_figure(study: Study, metric: str) -> Figure:
    """Return a figure like `plot_metric`'s, with a panel for each setting of the remaining varied keys."""
    roles = charts.assign_roles(study)
    panels = charts.compute_metric_panels(study, metric, roles, _list_settings(study, roles), MAX_CATEGORIES)
    return _create_figure(list(panels), _draw_metric, _get_legend_title(study, roles))


def create_learning_figure(study: Study) -> Figure:
    """Return a figure like `plot_learning`'s, with a panel for each setting of the remaining varied keys."""
    roles = charts.assign_learning_roles(study)
    panels = charts.compute_learning_panels(study, roles, _list_settings(study, roles))
    return _create_figure(list(panels), _draw_learning, _get_legend_title(study, roles))


def get_legend_entries(axes: Iterable[Axes]) -> tuple[list[Any], list[str]]:
    """Return the handles and labels of one legend for all `axes`, with each label once."""
    entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    labels = sorted(entries, key=lambda label: label == UNSTABLE)
    return [entries[label] for label in labels], labels


def save_figure(figure: Figure, path: str | Path, dpi: int | None = None, *, overwrite: bool = False) -> None:
    """Write `figure` to `path` at `dpi`, without timestamps or Type 3 fonts. The suffix, or .png, selects the format.

    Raises ResultsError if `path` cannot be written, or exists with different content and `overwrite` is false.
    """
    path = Path(path) if Path(path).suffix else Path(f"{path}.png")
    file_format, content = path.suffix[1:].lower(), io.BytesIO()
    metadata = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(file_format)
    with mpl.rc_context(RC | {"svg.hashsalt": "fogsim"}):
        figure.savefig(content, format=file_format, dpi=dpi, metadata=metadata)
    write_files({path: content.getvalue()}, overwrite=overwrite)


def _validate_roles(study: Study, roles: KeyRoles) -> KeyRoles:
    """Return `roles`, or raise if they do not fit one panel."""
    x, lines, panel_keys = roles
    if panel_keys:
        example = {panel_keys[0]: study.varied[panel_keys[0]].values[0]}
        raise ResultsError(f"the study also varies {', '.join(panel_keys)}; select values, such as where={example}")
    if lines and lines != x and len(study.varied[lines].values) > MAX_SERIES:
        raise ResultsError(f"{lines} has more than {MAX_SERIES} values, the limit of lines in a figure")
    if x and not charts.is_numeric(study.varied[x]) and len(study.varied[x].values) > MAX_CATEGORIES:
        raise ResultsError(f"{x} has more than {MAX_CATEGORIES} values, the limit of categories on an axis")
    return roles


def _list_settings(study: Study, roles: KeyRoles) -> list[Setting]:
    settings = charts.list_panel_settings(study, roles)
    if len(settings) > MAX_PANELS:
        raise ResultsError(f"{', '.join(roles.panels)} would take {len(settings):,} panels; the limit is {MAX_PANELS}")
    _validate_roles(study, roles._replace(panels=[]))
    return settings


def _get_legend_title(study: Study, roles: KeyRoles) -> str | None:
    return _escape_text(roles.lines) if roles.lines and roles.lines not in (roles.x, study.policy_key) else None


def _create_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _create_figure(panels: list[Panel], draw_panel: Callable[[Axes, Panel], Axes], legend_title: str | None) -> Figure:
    column_count = 2 if len(panels) == 4 else min(len(panels), 3)
    row_count = -(-len(panels) // column_count)
    with mpl.rc_context(RC):
        figure = Figure(figsize=(1.5 + 3.3 * column_count, 0.3 + 2.7 * row_count), layout="constrained")
        for index, panel in enumerate(panels, 1):
            ax = _decorate_axes(draw_panel(figure.add_subplot(row_count, column_count, index), panel), panel)
            title = ", ".join(map(_format_label, panel.title))
            ax.set_title(title if len(title) <= _MAX_TEXT_LENGTH else title.replace(", ", ",\n"))
        share_y_range(figure.axes)
        handles, labels = get_legend_entries(figure.axes)
        if labels:
            figure.legend(handles, labels, title=legend_title, loc="outside right upper")
            figure.set_figwidth(figure.get_figwidth() + 0.06 * max(0, max(map(len, labels)) - 12))
    return figure


def _draw_metric(ax: Axes, panel: Panel) -> Axes:
    for series in panel.series:
        x, value, low, high = series.points[["x", "value", "low", "high"]].to_numpy(float).T
        errors = np.abs([low - value, high - value])
        ax.errorbar(x, value, errors, fmt="none", ecolor=series.style.color, elinewidth=0.8, capsize=2)
        ax.plot(x, value, **_get_line_options(series, is_connected=not panel.x_axis.is_categorical))
    if panel.bound is not None:
        options: dict[str, Any] = {"color": GREY, "linewidth": 2.5, "alpha": 0.6, "zorder": 1, "gid": BOUND_METRIC}
        ax.plot(panel.bound["x"], panel.bound["value"], label=charts.BOUND_LABEL, **options)
    return ax


def _draw_learning(ax: Axes, panel: Panel) -> Axes:
    for series in panel.series:
        x, value, low, high = series.points[["x", "value", "low", "high"]].to_numpy(float).T
        ax.fill_between(x, low, high, color=series.style.color, alpha=0.15, linewidth=0)
        ax.plot(x, value, markevery=max(1, len(x) // 8), **_get_line_options(series))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return ax


def _decorate_axes(ax: Axes, panel: Panel) -> Axes:
    """Draw the unstable marks, ticks, axis titles and grid."""
    if (points := panel.get_unstable_points()) is not None:
        ring: dict[str, Any] = {"marker": "o", "markersize": 10, "markeredgewidth": 0.8, "fillstyle": "none"}
        ax.plot(points["x"], points["value"], linestyle="none", color=BLACK, label=UNSTABLE, **ring)
    title, ticks, is_categorical, is_log = panel.x_axis
    if is_log:
        ax.set_xscale("log")
    if ticks:
        labels = [_format_label(label, 28).replace(" (fogsim, ", " (fogsim,\n") for label in ticks.values()]
        is_crowded = is_categorical and len(labels) * max(map(len, labels)) > 42
        options: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
        ax.set_xticks(list(ticks), labels, **options)
        ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    if is_categorical:
        ax.set_xlim(-0.5, len(ticks) - 0.5)
    ax.set(xlabel=_escape_text(title, 2 * _MAX_TEXT_LENGTH), ylabel=_escape_text(panel.y_title), axisbelow=True)
    ax.grid(axis="y", color="0.9", linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _finish_axes(ax: Axes, panel: Panel, legend_title: str | None, log: bool | None = None) -> Axes:
    """Decorate a standalone panel, which has its own y range and legend."""
    share_y_range([_decorate_axes(ax, panel)], log)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(title=legend_title, frameon=False, handlelength=3.2)
    return ax


def _get_line_options(series: Series, is_connected: bool = True) -> dict[str, Any]:
    color, marker, dashes = series.style
    linestyle = ((0, dashes) if dashes else "solid") if is_connected else "none"
    # Matplotlib omits a label that starts with an underscore from the legend.
    label = series.label and " " * series.label.text.startswith("_") + _format_label(series.label)
    return {"label": label, "color": color, "marker": marker, "linestyle": linestyle, "lw": 1.3, "ms": 4.5}


def _format_label(label: Label, max_length: int = _MAX_TEXT_LENGTH) -> str:
    return _escape_text(label.text, max_length) + label.suffix


def _escape_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    """Truncate user text, and keep matplotlib from parsing it as mathtext."""
    text = replace_unprintable(text)
    if len(text) > max_length:
        text = f"{text[: max_length // 2]}...{text[3 - max_length // 2 :]}"
    return text.replace("$", r"\$")
