"""Computes the content of a sweep's charts. `figures` draws it with matplotlib, and `study_page` with Plotly."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fogsim.errors import ResultsError, format_suggestion
from fogsim.importers.units import DIMENSIONS
from fogsim.report.style import Style, assign_styles
from fogsim.report.tables import format_heading, get_display_scale
from fogsim.results.glossary import UNSTABLE
from fogsim.results.statistics import compute_median_interval
from fogsim.results.study import Study, VariedKey

MAX_SERIES, MAX_CATEGORIES = 24, 40
BOUND_METRIC, BOUND_LABEL = "delay_lower_bound", "lower bound"
_LOG_SCALE_RATIO = 50  # Positive values that span this ratio get a logarithmic axis.
_MAX_VALUE_TICKS = 8
# Built-in policies that come from no paper and are no standard baseline.
_ORIGIN_SUFFIXES = dict.fromkeys(("priced", "col-sorted", "predictive"), " (fogsim)")
_ORIGIN_SUFFIXES |= dict.fromkeys(("clairvoyant", "exact"), " (fogsim, offline reference)")

Setting = Mapping[str, Any]  # A value for each of some varied keys.


class KeyRoles(NamedTuple):
    """The varied key on the x axis, the key with a series per value, and the keys with a panel per setting."""

    x: str | None
    lines: str | None
    panels: list[str]


class Label(NamedTuple):
    """Unescaped user text, and a suffix that marks fogsim's own policies and is never truncated."""

    text: str
    suffix: str = ""


class XAxis(NamedTuple):
    title: str
    ticks: Mapping[float, Label]  # If empty, the plotting library chooses them.
    is_categorical: bool = False  # If so, a category's coordinate is its index.
    is_log: bool = False


class Series(NamedTuple):
    label: Label | None  # None if it has no legend entry.
    style: Style
    points: pd.DataFrame  # Sorted by `x`, with `value`, its interval `low` to `high`, and `unstable`, in display units.


class Panel(NamedTuple):
    title: list[Label]
    x_axis: XAxis
    y_title: str
    series: list[Series]
    bound: pd.DataFrame | None = None  # The lower bound's `x` and `value`.

    def get_unstable_points(self) -> pd.DataFrame | None:
        points = [series.points[series.points[UNSTABLE]] for series in self.series if series.points[UNSTABLE].any()]
        return pd.concat(points) if points else None


def assign_roles(
    study: Study, x: str | None = None, lines: str | None = None, where: Setting | None = None
) -> KeyRoles:
    """By default, the first numeric key is on the x axis and each policy has a series. Keys in `where` are fixed."""
    for name in filter(None, (x, lines, *(where or ()))):
        if name not in study.keys:
            raise ResultsError(f"this study does not vary '{name}'; {format_suggestion(name, study.keys)}")
    if lines is None and study.policy_key in study.list_independent_keys(x):
        lines = study.policy_key
    x = x or min(
        _list_free_keys(study, where, lines), key=lambda name: not is_numeric(study.varied[name]), default=None
    )
    lines = lines or next(iter(_list_free_keys(study, where, x)), None)
    return KeyRoles(x or lines, lines, _list_free_keys(study, where, x, lines))


def assign_learning_roles(study: Study, lines: str | None = None, where: Setting | None = None) -> KeyRoles:
    x, lines, _ = assign_roles(study, None, lines, where)
    return KeyRoles(None, lines or x, _list_free_keys(study, where, lines or x))


def list_panel_settings(study: Study, roles: KeyRoles) -> list[Setting]:
    settings: Any = study.summary([])[roles.panels].drop_duplicates().to_dict("records") if roles.panels else [{}]
    return list(settings)


def compute_metric_panels(
    study: Study, metric: str, roles: KeyRoles, settings: Sequence[Setting], max_series: int
) -> Iterator[Panel]:
    """Yield the panel of `metric` for each of `settings`, with the first `max_series` series."""
    key = study.varied[roles.x] if roles.x else None
    x_axis, coordinates = _compute_x_axis(study, key)
    estimates, scale = study.estimates(metric), get_display_scale(metric)
    estimates[["value", "low", "high"]] *= scale
    estimates["coordinate"] = estimates[key.name].map(coordinates) if key else 0.0
    # The bound is one line only if the series differ in nothing but the policy.
    has_bound = metric == "delay_mean" and BOUND_METRIC in study.metrics and roles.lines in (None, study.policy_key)
    estimates[BOUND_METRIC] = study.estimates(BOUND_METRIC)["value"] if has_bound else np.nan
    for setting in settings:
        rows, series = _select_rows(study, estimates, setting), []
        groups = _group_by_series(study, rows, roles.lines, max_series)
        for index, (label, style, group) in enumerate(groups):
            points = group[["value", "low", "high", UNSTABLE]].assign(x=group["coordinate"]).sort_values("x")
            if x_axis.is_categorical and roles.x != roles.lines:
                points["x"] += 0.5 * ((index + 0.5) / len(groups) - 0.5)  # Side by side within the category.
            series.append(Series(label if roles.x != roles.lines else None, style, points))
        minima = rows.groupby("coordinate")[BOUND_METRIC].min().dropna()
        bound = minima.rename_axis("x").reset_index(name="value") if len(minima) and not x_axis.is_categorical else None
        yield Panel(_make_title(study, setting), x_axis, format_heading(metric, descriptive=True), series, bound)


def compute_learning_panels(
    study: Study, roles: KeyRoles, settings: Sequence[Setting], with_intervals: bool = True
) -> Iterator[Panel]:
    """Yield the median learning curves for each of `settings`. An unstable run marks its curve's last point."""
    y_title = format_heading("normalized_delay", descriptive=True)
    for setting in settings:
        rows, series = _select_rows(study, study.curves, setting), []
        for label, style, group in _group_by_series(study, rows, roles.lines, MAX_SERIES):
            episodes = group.groupby("episode")["normalized_delay"]
            points = episodes.median().rename_axis("x").reset_index(name="value").assign(low=np.nan, high=np.nan)
            if with_intervals:
                points[["low", "high"]] = pd.DataFrame(compute_median_interval(values) for _, values in episodes)[
                    ["low", "high"]
                ]
            points[UNSTABLE] = (points["x"] == points["x"].max()) & group[UNSTABLE].any()
            series.append(Series(label, style, points))
        yield Panel(_make_title(study, setting), XAxis("Episode", {}), y_title, series)


def compute_y_range(
    values: ArrayLike, bounds: ArrayLike, extremes: ArrayLike, log: bool | None = None
) -> tuple[bool, tuple[float, float] | None]:
    """Return whether the y axis is logarithmic, and its limits, or None if there is no data.

    The series' `values` and the nonzero lower `bounds` decide the scale, unless `log` is given. The limits also cover
    `extremes`, such as the ends of intervals.
    """
    values, bounds, extremes = map(_select_finite, (values, bounds, extremes))
    extremes, values = np.concatenate([values, bounds, extremes]), np.concatenate([values, bounds[bounds != 0]])
    is_log = _is_log_scale(values) if log is None else log
    if not len(values := values[values > 0] if is_log else values):
        return is_log, None
    floor = values.min() / 3  # An interval may reach 0.
    extent = np.log10(extremes.clip(min=floor)) if is_log else extremes
    margin = 0.05 * (np.ptp(extent) or abs(extent[0]) or 1)
    bottom, top = float(extent.min() - margin), float(extent.max() + margin)
    if is_log:
        return True, (max(10**bottom, floor), 10**top)
    return False, (max(bottom, -0.02 * top) if values.min() >= 0 else bottom, top)


def is_numeric(key: VariedKey) -> bool:
    return not isinstance(key.values[0], str)


def _select_finite(values: ArrayLike) -> np.ndarray[Any, Any]:
    array = np.asarray(values, float)
    return np.extract(np.isfinite(array), array)


def _is_log_scale(values: np.ndarray[Any, Any]) -> bool:
    return bool(len(values) and 0 < _LOG_SCALE_RATIO * values.min() <= values.max())


def _list_free_keys(study: Study, where: Setting | None, *assigned_keys: str | None) -> list[str]:
    return [
        name
        for name in study.list_independent_keys(*assigned_keys, *(where or ()))
        if len(set(study.varied[name].values)) > 1
    ]


def _select_rows(study: Study, table: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    for name, value in study.resolve_values(setting).items():
        table = table[table[name] == value]
    return table


def _group_by_series(
    study: Study, table: pd.DataFrame, key_name: str | None, max_series: int
) -> list[tuple[Label | None, Style, pd.DataFrame]]:
    if key_name is None:
        return [(None, assign_styles([""])[""], table)]
    key = study.varied[key_name]
    styles = assign_styles(key.texts[:max_series], key.policies and key.policies[:max_series])
    groups = ((_make_label(key, value), rows) for value, rows in table.groupby(key_name, sort=False))
    return [(label, styles[label.text], rows) for label, rows in groups if label.text in styles]


def _make_label(key: VariedKey, value: Any) -> Label:
    policy_names = key.policies or (key.texts if key.name.endswith("policy.name") else None)
    suffix = _ORIGIN_SUFFIXES.get(policy_names[key.values.index(value)], "") if policy_names else ""
    return Label(key.format_value(value), suffix)


def _make_title(study: Study, setting: Setting) -> list[Label]:
    labels = {name: _make_label(study.varied[name], value) for name, value in study.resolve_values(setting).items()}
    return [Label(f"{name}={label.text}", label.suffix) for name, label in labels.items()]


def _compute_x_axis(study: Study, key: VariedKey | None) -> tuple[XAxis, dict[Any, float]]:
    """Return the axis, and the coordinate of each value of `key`."""
    if key is None:
        return XAxis("", {0: Label("")}, is_categorical=True), {}
    linked_keys = [name for name in study.keys if name not in (key.name, *study.list_independent_keys(key.name))]
    title_suffix = f", with {', '.join(linked_keys)}" if linked_keys else ""
    if not is_numeric(key):
        coordinates = {value: float(index) for index, value in enumerate(dict.fromkeys(key.values))}
        ticks = {x: _make_label(key, value) for value, x in coordinates.items()}
        return XAxis(key.name + title_suffix, ticks, is_categorical=True), coordinates
    unit, unit_size = _choose_display_unit(key)
    coordinates = {value: value / unit_size for value in key.values}
    positions = np.unique(_select_finite(list(coordinates.values())))
    gaps = np.diff(positions)
    is_log = _is_log_scale(positions) and bool(gaps.max() > 2 * gaps.min())
    has_value_ticks = len(positions) <= _MAX_VALUE_TICKS and (is_log or gaps.min(initial=np.inf) >= gaps.sum() / 10)
    ticks = {x: Label(f"{x:g}") for x in positions.tolist() if has_value_ticks}
    return XAxis((f"{key.name} ({unit})" if unit else key.name) + title_suffix, ticks, is_log=is_log), coordinates


def _choose_display_unit(key: VariedKey) -> tuple[str, float]:
    """Return the unit in which the largest value of `key` is formatted, and its size in SI units."""
    for dimension in DIMENSIONS:
        if dimension.display_units[:1] == (key.unit,):
            suffix = key.format_value(max(key.values, key=abs)).lstrip("0123456789.+- ")
            unit = suffix if suffix in dimension.units else key.unit
            return ("1" + unit if unit.startswith("/") else unit), float(dimension.units[unit])
    return ("%", 0.01) if key.unit == "share" else (key.unit, 1.0)
