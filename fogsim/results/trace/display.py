"""Formats tables for a terminal, a notebook or a report."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from html import escape
from typing import Any

import pandas as pd

from fogsim.results.glossary import METRICS, format_metric, get_metric_definition
from fogsim.results.text import escape_control_characters, format_duration
from fogsim.results.trace.breakdown import PARTS

_TIMESTAMP_COLUMNS = ("time", "created", "start", "ready", "arrived", "started", "finished", "ended")
_DURATION_COLUMNS = (*PARTS, "total", "took", "start_in", "wait", "delay", "local_delay", "optimal_delay", "best_delay")


def _get_formatter(key: str, column: "pd.Series[Any]") -> Callable[[Any], str]:
    if column.dtype.kind == "b":
        return lambda value: "yes" if value else "no"
    if column.dtype.kind not in "fiu":
        return escape_control_characters
    if key in _TIMESTAMP_COLUMNS:
        return "{:.6f}".format
    if key in _DURATION_COLUMNS:
        return format_duration
    if key in ("load", "share"):
        return lambda share: f"{100 * share:.1f} %"
    if key in METRICS:
        return partial(format_metric, key)
    return "{:.4g}".format if column.dtype.kind == "f" else str


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with every value as text with its unit, and an empty string for a missing value."""
    columns = {}
    for key, column in table.items():
        format_value = _get_formatter(str(key), column)
        columns[escape_control_characters(key)] = [
            "" if pd.isna(value) else format_value(value) for value in column.tolist()
        ]
    return pd.DataFrame(columns)


def list_nonzero_parts(table: pd.DataFrame) -> list[str]:
    """Return the breakdown parts that are nonzero in some row of `table`."""
    return [part for part in PARTS if part in table and table[part].any()]


def _render_paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _wrap_notebook_html(*parts: str) -> str:
    """Join `parts` in an element whose classes stop MathJax from parsing dollar signs in names."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def render_metrics_html(title: str, metrics: Mapping[str, float], notices: Iterable[str]) -> str:
    rows = [(key, format_metric(key, value), get_metric_definition(key).label) for key, value in metrics.items()]
    table = pd.DataFrame(rows, columns=["Metric", "Value", "Meaning"]).to_html(index=False, border=0)
    return _wrap_notebook_html(
        f"<h4>{escape(title)}</h4>", table, _render_paragraphs(f"Note: {notice}" for notice in notices)
    )


class Explanation:
    """A summary and titled tables, which display as text or as HTML in a notebook."""

    def format_summary(self) -> list[str]:
        """Return the sentences of the summary."""
        raise NotImplementedError

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by title."""
        raise NotImplementedError

    def __repr__(self) -> str:
        tables = [
            f"{escape_control_characters(title)}\n{format_table(table).to_string(index=False)}"
            for title, table in self.build_tables().items()
        ]
        return "\n\n".join(["\n".join(map(escape_control_characters, self.format_summary())), *tables])

    def _repr_html_(self) -> str:
        tables = (
            f"<h4>{escape(title)}</h4>{format_table(table).to_html(index=False, border=0)}"
            for title, table in self.build_tables().items()
        )
        return _wrap_notebook_html(_render_paragraphs(self.format_summary()), *tables)
