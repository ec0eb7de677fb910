"""Formats tables as CSV, Markdown, LaTeX and HTML, with user text escaped."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.glossary import UNSTABLE, get_metric_definition
from fogsim.results.statistics import MIN_SEEDS_FOR_MEDIAN, is_sign_test_underpowered
from fogsim.results.study import Study

STABILITY_HEADING = "stability"
_UNSTABLE_NOTE = f" In a row or point marked {UNSTABLE}, a queue kept growing, so delays depend on the duration."
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_MAX_LISTED_SETTINGS = 8  # Per finding.
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{"\u00b1": r"$\pm$", "-": "-{}"},
}


def write_csv(table: pd.DataFrame, target: str | Path | IO[str], header: bool = True) -> None:
    """Write a CSV file. Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe."""
    text_columns = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    escaped = table.assign(**{str(name): table[name].map(_escape_formula) for name in text_columns}).rename(
        columns=_escape_formula
    )
    escaped.to_csv(target, index=False, header=header, lineterminator="\n")


def _escape_formula(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", "\n")  # The writer quotes a line feed, but not a carriage return, which would end a row.
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell


def replace_unprintable(text: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(text))


def _list_rows(table: pd.DataFrame) -> list[list[Any]]:
    return [table.columns.tolist(), *table.to_numpy().tolist()]


def to_markdown(table: pd.DataFrame, key_count: int = 0) -> str:
    """Return a Markdown table, with all but the first `key_count` columns right-aligned."""
    header, *rows = ([escape_markdown(cell) for cell in row] for row in _list_rows(table))
    alignments = ["---" if index < key_count else "---:" for index in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, alignments, *rows))


def escape_markdown(text: object) -> str:
    # An underscore inside a word is not markup.
    return re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", replace_unprintable(text))


def to_latex(table: pd.DataFrame, key_count: int = 0) -> str:
    """Return a booktabs `tabular`, aligned as in `to_markdown`."""
    header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in _list_rows(table))
    begin = rf"\begin{{tabular}}{{{'l' * key_count + 'r' * (table.shape[1] - key_count)}}}"
    return "\n".join([begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _escape_latex(text: object) -> str:
    return re.sub(
        r"-\{\}(?!-)", "-", "".join(_LATEX_ESCAPES.get(character, character) for character in replace_unprintable(text))
    )


def get_display_scale(metric: str) -> int:
    """Return the factor from stored to displayed values: shares are displayed as percentages."""
    return 100 if get_metric_definition(metric).unit == "share" else 1


def format_heading(metric: str, descriptive: bool = False) -> str:
    """Return the metric's key, or its description if `descriptive`, with its display unit."""
    label, unit = get_metric_definition(metric)
    unit = {"share": "%", "count": ""}.get(unit, unit)
    return (label if descriptive else metric) + (f" ({unit})" if unit else "")


def _format_interval(value: float, low: float, high: float, is_symmetric: bool) -> str:
    """Round to two significant digits of the interval's half width, and to at most four of `value`."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else str(value)
    half_width = (high - low) / 2
    decimal_counts = [
        digits - 1 - math.floor(math.log10(magnitude))
        for digits, magnitude in ((4, abs(value)), (2, half_width))
        if 0 < magnitude < math.inf
    ]
    value_text, low_text, high_text, half_width_text = (
        f"{number:z,.{max(min(decimal_counts, default=0), 0)}f}" for number in (value, low, high, half_width)
    )
    if math.isnan(half_width):
        return value_text
    is_symmetric = is_symmetric and math.isclose(value, low + half_width)  # False if clipped to the metric's range.
    return f"{value_text} \u00b1 {half_width_text}" if is_symmetric else f"{value_text} ({low_text} to {high_text})"


def _format_intervals(study: Study, metric: str, rows: pd.DataFrame) -> list[str]:
    is_symmetric = study.get_statistic(metric) == "mean"
    return [
        _format_interval(value, low, high, is_symmetric)
        for value, low, high in rows.to_numpy(float) * get_display_scale(metric)
    ]


def _format_settings(study: Study, rows: pd.DataFrame) -> dict[str, Any]:
    texts = {name: dict(zip(key.values, key.texts, strict=True)) for name, key in study.varied.items()}
    return {name: rows[name].map(texts[name]).tolist() for name in study.keys}


def build_summary_table(study: Study, metrics: Sequence[str], descriptive: bool = False) -> pd.DataFrame:
    """Return a formatted row per combination. A cell includes its seed count if a run or value is missing."""
    estimates = {metric: study.estimates(metric) for metric in metrics}
    columns = _format_settings(study, study.summary([]))
    for metric, rows in estimates.items():
        cells = _format_intervals(study, metric, rows[["value", "low", "high"]])
        columns[format_heading(metric, descriptive)] = [
            f"{cell} (n={seeds})" if 0 < seeds < len(study.seeds) else cell
            for cell, seeds in zip(cells, rows["seeds"], strict=True)
        ]
    if study.unstable_counts.any():
        columns[STABILITY_HEADING] = [
            f"{UNSTABLE} ({count}/{run_count})" if count else ""
            for count, run_count in zip(study.unstable_counts, study.summary([])["seeds"], strict=True)
        ]
    return pd.DataFrame(columns)


def build_comparison_table(study: Study, metrics: Sequence[str]) -> pd.DataFrame:
    """Return a formatted row per combination, with its paired differences from the baseline; * marks significance."""
    columns: dict[str, Any] = {}
    for metric in metrics:
        rows = study.compare(metrics=[metric])
        cells = _format_intervals(study, metric, rows[["difference", "low", "high"]])
        marked_cells = [cell + " *" * significant for cell, significant in zip(cells, rows["significant"], strict=True)]
        columns |= _format_settings(study, rows) | {format_heading(metric, descriptive=True): marked_cells}
    if metrics and rows[UNSTABLE].any():
        columns[STABILITY_HEADING] = np.where(rows[UNSTABLE], UNSTABLE, "")
    return pd.DataFrame(columns)


def is_comparable(study: Study) -> bool:
    return study.policy_key is not None and len(set(study.varied[study.policy_key].values)) > 1 and len(study.seeds) > 1


def format_caption(study: Study, metrics: Sequence[str]) -> str:
    """Return a description of the statistics in a summary table."""
    seed_count, unstable_note = len(study.seeds), _UNSTABLE_NOTE if study.unstable_counts.any() else ""
    if seed_count == 1:
        return "One seed gives no interval and no comparison; run more seeds." + unstable_note
    median_metrics = [metric for metric in metrics if study.get_statistic(metric) == "median"]
    sentences = [f"Means of {seed_count} seeds with 95% intervals."] * (len(median_metrics) < len(metrics))
    if median_metrics:
        interval_text = (
            " with 95% bootstrap intervals"
            if seed_count >= MIN_SEEDS_FOR_MEDIAN
            else f"; intervals need {MIN_SEEDS_FOR_MEDIAN}"
        )
        sentences.append(f"{', '.join(median_metrics)}: heavy-tailed, so medians of {seed_count} seeds{interval_text}.")
    return " ".join(sentences) + unstable_note


def format_comparison_caption(study: Study) -> str:
    text = f"Each policy minus {study.against}, with 95% intervals; * marks a significant difference."
    return text + f" A row is marked {UNSTABLE} if a run of either policy is." * bool(study.unstable_counts.any())


def list_findings(study: Study, metrics: Sequence[str]) -> list[str]:
    """Return the test method, then a sentence per metric and policy on its difference from the baseline."""
    if not (is_comparable(study) and metrics and (key := study.policy_key)):
        return []
    other_keys = [name for name in study.list_independent_keys(key) if len(set(study.varied[name].values)) > 1]
    lines = [f"Against {study.against}, paired by seed, at the 5% level with Holm's correction within each metric:"]
    comparisons = study.compare(metrics=metrics)
    test_counts = comparisons.groupby("metric")["p"].count()
    for (metric, policy), rows in comparisons.groupby(["metric", key], sort=False):
        uses_sign_test = study.get_statistic(str(metric)) == "median"
        is_underpowered = (
            uses_sign_test & ~rows["significant"] & is_sign_test_underpowered(rows["seeds"], test_counts[str(metric)])
        )
        outcomes = np.select(
            [rows["p"].isna() | is_underpowered, ~rows["significant"], rows["difference"] < 0],
            ["too few seeds to test", "no significant difference", "significantly lower"],
            "significantly higher",
        )
        outcomes = np.char.add(outcomes, np.where(rows[UNSTABLE], f" ({UNSTABLE})", ""))
        clauses = [
            outcome + _format_scope(study, rows, other_keys, outcomes == outcome) for outcome in dict.fromkeys(outcomes)
        ]
        lines.append(f"{policy}, {metric}: {'; '.join(clauses)}.")
    return lines


def _format_scope(study: Study, rows: pd.DataFrame, keys: list[str], mask: NDArray[np.bool_]) -> str:
    if mask.all():
        return " throughout" * (len(mask) > 1)
    if mask.sum() > _MAX_LISTED_SETTINGS:
        return f" in {mask.sum():,} of {len(mask):,} settings"
    texts = _format_settings(study, rows[mask])
    settings = map(" / ".join, zip(*(texts[key] for key in keys), strict=True))
    return f" at {' / '.join(keys)} = {', '.join(settings)}"


def format_study_html(study: Study) -> str:
    """Return the summary and findings as HTML, for a notebook."""
    metrics = study.main_metrics
    table = build_summary_table(study, metrics, descriptive=True).to_html(index=False, border=0, max_rows=100)
    notes = [format_caption(study, metrics), *list_findings(study, metrics[:2]), *study.notices]
    # The class keeps MathJax from parsing dollar signs in labels.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{"<br>".join(map(html.escape, notes))}</p></div>'
