"""The data model of an HTML report. Its text is unescaped: the template and `Chart.to_json` escape it."""

import html
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from fogsim.results.text import escape_control_characters
from fogsim.results.trace.display import format_table

TEXT_COLOR, MUTED_COLOR, YELLOW = "#1f2933", "#9aa5b1", "#F0E442"  # In addition to the palette in `style`.
Trace = dict[str, Any]


def escape_label(text: object) -> str:
    """Escape user text for a chart, since Plotly interprets tags and templates."""
    return html.escape(escape_control_characters(text), quote=False).replace("%{", "%&#123;")


def make_axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 8}, **options}


@dataclass
class Chart:
    """A Plotly figure. User text in `traces` and `layout` must pass through `escape_label`."""

    kind: ClassVar[str] = "chart"
    name: str
    title: str
    traces: list[Trace]
    layout: dict[str, Any]
    note: str = ""
    wide: bool = False
    height: int = 340

    def to_json(self) -> str:
        """Return JSON with `<` and `>` escaped, so that it cannot close its script element."""
        from plotly.io.json import to_json_plotly

        return str(to_json_plotly({"data": self.traces, "layout": self.layout}))


@dataclass
class Table:
    """A table that sorts by `values` and displays `texts`, by default the values formatted with units."""

    kind: ClassVar[str] = "table"
    name: str
    title: str
    values: pd.DataFrame
    texts: pd.DataFrame | None = None
    note: str = ""
    wide: bool = True

    def get_header(self) -> list[tuple[str, bool]]:
        """Return each column's title, and whether the column is numeric."""
        titles = self.values.columns.str.replace("_", " ") if self.texts is None else self.texts.columns
        return [(title, dtype.kind in "fiu") for title, dtype in zip(titles, self.values.dtypes, strict=True)]

    def get_rows(self) -> list[list[tuple[str, Any]]]:
        texts = format_table(self.values) if self.texts is None else self.texts
        pairs = zip(texts.itertuples(index=False), self.values.itertuples(index=False), strict=True)
        return [list(zip(*pair, strict=True)) for pair in pairs]


@dataclass
class Listing:
    kind: ClassVar[str] = "listing"
    name: str
    title: str
    text: str
    note: str = ""
    wide: bool = True


Item = Chart | Table | Listing


@dataclass
class Page:
    title: str
    subtitle: str
    notices: list[str]
    tiles: list[tuple[str, str]] = field(default_factory=list)  # A label and a value.
    sections: dict[str, list[Item]] = field(default_factory=dict)
