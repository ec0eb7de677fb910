"""Reads a table's columns as text, numbers or date-times. Errors name the file, row and column of the invalid cell."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000

_MISSING_MARKERS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?")
_SEPARATORS = " '\u00a0\u202f\u2019"  # Of digit groups.
_NUMBER_PATTERNS = {  # By decimal mark.
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{_SEPARATORS}{other}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
_AMBIGUOUS_NUMBER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 may be 1234 or 1.234.
_NUMERIC_DATE = r"^(?P<first>\d{1,2})[-/.](?P<second>\d{1,2})[-/.](?P<year>\d{4}|\d\d\b),?"
_CLOCK_TIME = (
    r"(?i)^(?:(?P<days>\d{1,6}) days?,? )?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?\s?(?:[AP]M)?$"
)
_DATE_REPLACEMENTS = {
    r"(:\d\d),(\d)": r"\1.\2",  # Python's and log4j's 10:00:01,250.
    r"^(\d\d)/([A-Za-z]{3})/(\d{4}):": r"\1 \2 \3 ",  # The Common Log Format's 14/Mar/2025:10:00:01.
    r"^(\d{1,2})-([A-Za-z]{3})-(69|[7-9]\d)\b": r"\1 \2 19\3",  # Excel's 14-Mar-99
    r"^(\d{1,2})-([A-Za-z]{3})-(\d\d)\b": r"\1 \2 20\3",  # and 14-Mar-25.
}
_TIME_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$"


class InvalidRowsError(ValueError):
    """An error in the cells of `rows`, which `skip_invalid` skips."""

    def __init__(self, message: str, rows: Any) -> None:
        super().__init__(message)
        self.rows = rows


class LazyColumns(dict[str, Any]):
    """Loads each column when it is first read."""

    def __init__(self, load_column: Callable[[str], Any]) -> None:
        self.load_column = load_column

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.load_column(name))


def check_table_size(source: str, row_count: int, column_count: int) -> None:
    if row_count > MAX_ROWS or column_count > MAX_COLUMNS:
        raise ValueError(f"{source} is larger than the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING_MARKERS


def normalize_header(name: object) -> str:
    """Return `name` in lower case without spaces and punctuation: `tasksize` for `Task Size` and `task_size`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(name)).casefold()))


def format_cell(value: Any) -> str:
    """Format `value` as a cell, so that 1, 1.0 and '1' are equal."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def _match_cells(cells: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _replace_patterns(cells: Any, replacements: Mapping[str, str]) -> Any:
    for pattern, replacement in replacements.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _extract_numbers(cells: Any, pattern: str) -> list[Floats]:
    """Return an array for each named group of `pattern`, with 0 where the group does not match."""
    groups = pc.extract_regex(cells, pattern).flatten()
    return [np.asarray(pc.utf8_lpad(group, 1, "0").cast(pa.float64()).fill_null(0)) for group in groups]


def _find_decimal_marks(cells: Any) -> set[str]:
    """Return the marks that can only be decimal in at least one cell."""
    point, comma = (_match_cells(cells.fill_null(""), pattern) for pattern in _NUMBER_PATTERNS.values())
    return {mark for mark, mask in ((".", point & ~comma), (",", comma & ~point)) if mask.any()}


def _try_cast(cells: Any, *target_types: Any) -> Any:
    """Return text `cells` cast to the first of `target_types` that fits them all, or None."""
    for target_type in target_types if pa.types.is_string(cells.type) else ():
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(target_type)  # A failing cast is slow, since it visits every cell.
            return cells.cast(target_type)
    return None


def _is_numeric(cells: Any) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    header: Sequence[str]
    columns: Mapping[str, Any]  # Arrow arrays.
    rows: Any  # Each row's number in the file, or its name.
    delimiter: str = ","
    row_term: str = "row"
    column_term: str = "column"
    is_trimmed: bool = False  # Whether the padding is removed already, so that any spaces were inside quotes.
    row_errors: Sequence[str] = ()  # One for each row with too few or too many cells, which the table omits.
    notice_counts: Counter[str] = field(default_factory=Counter)
    read_columns: set[str] = field(default_factory=set)
    found_keys: set[str] = field(default_factory=set)  # The fields that have a column.

    @classmethod
    def from_records(cls, source: str, row_term: str, row_names: list[str], records: list[dict[str, Any]]) -> Self:
        """Return a table of the attributes in `records`. Keys with the same `normalize_header` share a column."""
        first_keys: dict[str, str] = {}
        get_column_name = cache(lambda key: first_keys.setdefault(normalize_header(key), key))
        cells: dict[str, dict[int, str]] = defaultdict(dict)
        for row, record in enumerate(records):
            for key, value in record.items():
                cells[get_column_name(key)][row] = format_cell(value)

        def make_column(key: str) -> Any:  # Lazily, since each record may have different keys.
            return pa.chunked_array([[cells[key].get(row, "") for row in range(len(records))]], pa.string())

        return cls(source, list(cells), LazyColumns(make_column), row_names, ",", row_term, "attribute")

    def __len__(self) -> int:
        return len(self.rows)

    def select_rows(self, mask: NDArray[np.bool_]) -> Self:
        columns = LazyColumns(lambda name: self.columns[name].filter(mask))
        return replace(self, columns=columns, rows=np.asarray(self.rows)[mask])

    def find_column(self, *names: str) -> str | None:
        """Return the header cell that matches the earliest of `names`, or None."""
        for name in names:
            matches = [cell for cell in self.header if cell and normalize_header(cell) == normalize_header(name)]
            matches = [cell for cell in matches if cell == name] or matches
            if len(matches) > 1:
                raise ValueError(f"{self.source} has {len(matches)} columns named '{matches[0]}'; rename all but one")
            if matches:
                return matches[0]
        return None

    def reject_cells(self, column: str, mask: NDArray[np.bool_], cause: str, skippable: bool = True) -> None:
        """Raise a ValueError about the first cell in `mask`, if any. An ambiguity is not `skippable`."""
        if count := int(mask.sum()):
            row = int(mask.argmax())
            cell = format_cell(self.columns[column][row].as_py())
            location = f"{self.source}, {self.row_term} {self.rows[row]}, {self.column_term} '{column}'"
            message = f"{location}: {repr(cell[:40]) if cell else 'an empty value'} {cause}"
            message += f" (and {count - 1:,} more)" * (count > 1)
            raise InvalidRowsError(message, np.asarray(self.rows)[mask]) if skippable else ValueError(message)

    def _read_column(self, column: str) -> Any:
        self.read_columns.add(column)
        return self.columns[column]

    def read_labels(self, column: str) -> tuple[NDArray[np.intp], list[str]]:
        """Return the column dictionary-encoded: each row's code, and the distinct texts."""
        cells = self._read_column(column).dictionary_encode().combine_chunks()
        values = cells.dictionary.to_pylist() + [""] * bool(cells.null_count)
        texts = list(map(format_cell, values))
        if self.is_trimmed:
            texts = [text and unicodedata.normalize("NFC", value) for text, value in zip(texts, values, strict=True)]
        index = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        codes = cells.indices.cast(pa.int64()).fill_null(len(texts) - 1).to_numpy()
        return np.array([index[text] for text in texts], np.intp)[codes], list(index)

    def read_texts(self, column: str) -> list[str]:
        codes, labels = self.read_labels(column)
        return [labels[code] for code in codes.tolist()]

    def _read_trimmed_cells(self, column: str) -> Any:
        """Return the column as trimmed text, with each missing cell empty."""
        try:
            cells = pc.utf8_trim_whitespace(self._read_column(column).cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise ValueError(f"{self.source}: column '{column}' contains neither numbers nor text") from None
        has_marker = pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING_MARKERS[1:]))
        return pc.if_else(has_marker, "", cells) if pc.any(has_marker).as_py() else cells

    def find_missing_cells(self, column: str) -> NDArray[np.bool_]:
        cells = self._read_column(column)
        is_temporal = pa.types.is_temporal(cells.type)
        return np.asarray(cells.is_null() if is_temporal else pc.equal(self._read_trimmed_cells(column), ""))

    def read_numbers(self, column: str) -> Floats:
        """Return the column as floats, with NaN for a missing cell."""
        cells = self._read_column(column)
        if _is_numeric(cells):
            return np.asarray(cells.cast(pa.float64(), safe=False))
        if pa.types.is_string(cells.type) and (values := self._parse_ungrouped_numbers(cells)) is not None:
            return values
        cells = self._read_trimmed_cells(column)
        is_empty = np.asarray(pc.equal(cells, ""))
        if (values := self._parse_ungrouped_numbers(pc.if_else(is_empty, None, cells))) is not None:
            return values
        cells = pc.replace_substring(cells, "\u2212", "-")
        mark = self._detect_decimal_mark(column, cells)
        is_number = _match_cells(cells, f"{_NUMBER_PATTERNS[mark]}|^inf$")
        self.reject_cells(column, ~is_empty & ~is_number, "is not a number")
        cells = pc.replace_substring_regex(cells, f"[{_SEPARATORS}{',.'.replace(mark, '')}]", "")
        return np.asarray(pc.if_else(is_empty, "nan", pc.replace_substring(cells, ",", ".")).cast(pa.float64()))

    def _parse_ungrouped_numbers(self, cells: Any) -> Floats | None:
        """The fast path: return None unless the cells are ungrouped numbers with an unambiguous decimal mark."""
        marks = _find_decimal_marks(cells[:100])
        if marks == {","} or (self.delimiter != "," and not marks):
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".") if marks else cells
        values = _try_cast(cells, pa.float64())
        return np.asarray(values) if values is not None and pc.all(pc.is_finite(values), min_count=0).as_py() else None

    def _detect_decimal_mark(self, column: str, cells: Any) -> str:
        if marks := _find_decimal_marks(cells):
            return max(marks, key=lambda mark: (_match_cells(cells, _NUMBER_PATTERNS[mark]).sum(), mark))
        is_ambiguous, has_comma = _match_cells(cells, _AMBIGUOUS_NUMBER), _match_cells(cells, ",")
        if not is_ambiguous.any() or (self.delimiter == "," and not has_comma.any()):
            return "."
        text_columns = [other for name in self.header if pa.types.is_string((other := self.columns[name]).type)]
        marks = {mark for other in text_columns for mark in _find_decimal_marks(pc.utf8_trim_whitespace(other))}
        if len(marks) == 1:
            return marks.pop()
        cause = "may have a decimal mark or a thousands separator; write 1.2340 or 1234"
        self.reject_cells(column, is_ambiguous & (has_comma | (self.delimiter == ";")), cause, skippable=False)
        return "."

    def _has_format(self, column: str, pattern: str, *type_checks: Callable[[Any], bool]) -> bool:
        """Return whether one of `type_checks` passes, or half of a sample of the cells with digits match."""
        cells = self.columns[column]
        if _is_numeric(cells) or pa.types.is_temporal(cells.type):
            return any(check(cells.type) for check in type_checks)
        sample = [text for value in cells[:100].to_pylist() if re.search(r"\d", text := format_cell(value)[:100])]
        if not sample and len(cells) > 100:
            cells = self._read_trimmed_cells(column)
            sample = cells.filter(_match_cells(cells, r"\d"))[:100].to_pylist()
        return 2 * sum(bool(re.search(pattern, text)) for text in sample) >= len(sample) > 0

    def has_dates(self, column: str) -> bool:
        pattern = r"\d[-/.](\d+|[A-Za-z]{3})[-/.]\d+(\s|T|,|$)|[A-Za-z]{3}.*\b\d{4}\b"
        return self._has_format(column, pattern, pa.types.is_timestamp, pa.types.is_date)

    def has_clock_times(self, column: str) -> bool:
        """Return whether the cells are times of day or durations in the form h:mm:ss."""
        return self._has_format(column, _CLOCK_TIME, pa.types.is_time)

    def read_durations(self, column: str) -> Floats | None:
        """Return Parquet durations or h:mm:ss cells in seconds, with NaN for a missing cell; None for other formats."""
        if pa.types.is_duration(self.columns[column].type):
            return np.asarray(np.asarray(self._read_column(column)) / np.timedelta64(1, "s"))
        if not self.has_clock_times(column):
            return None
        cells = self._read_trimmed_cells(column)
        is_empty = np.asarray(pc.equal(cells, ""))
        self.reject_cells(column, ~is_empty & ~_match_cells(cells, _CLOCK_TIME), "is not a time such as 10:00:05")
        cause = "may be h:mm or mm:ss; write h:mm:ss"
        self.reject_cells(column, _match_cells(cells, r"^\d+:\d+$"), cause, skippable=False)
        cells = pc.replace_substring_regex(cells, r"(\d),(\d)", r"\1.\2")
        days, hours, minutes, seconds = _extract_numbers(cells, _CLOCK_TIME)
        has_am_pm = _match_cells(cells, "[mM]$")
        self.reject_cells(column, has_am_pm & (hours > 12), "is not a time on a 12-hour clock")
        hours = np.where(has_am_pm, hours % 12 + 12 * _match_cells(cells, "[pP]"), hours)
        return np.where(is_empty, np.nan, (days * 24 + hours) * 3600 + minutes * 60 + seconds)

    def read_timestamps(self, column: str, date_order: str | None = None) -> NDArray[np.int64]:
        """Return nanoseconds since 1970. 03/04/2025 requires a `date_order`, unless other rows determine it."""
        cells = self._read_column(column)
        timestamp_types = pa.timestamp("ns"), pa.timestamp("ns", "UTC")
        if pa.types.is_temporal(cells.type):
            self.reject_cells(column, np.asarray(cells.is_null()), "is not a time")
            times = cells.cast(timestamp_types[0], safe=False)
        elif cells.null_count or (times := _try_cast(cells, *timestamp_types)) is None:
            cells = _replace_patterns(self._read_trimmed_cells(column), _DATE_REPLACEMENTS)
            cells = self._reorder_dates(column, cells, date_order)
            has_year = _match_cells(cells, r"^[^:]*\b\d{4}(\b|T)|\s\d{4}$")
            self.reject_cells(column, ~has_year, "is not a date with a year")
            if (times := _try_cast(cells, *timestamp_types)) is None:
                return self._parse_mixed_dates(column, cells)
        return np.asarray(times.cast(pa.int64()))

    def _reorder_dates(self, column: str, cells: Any, date_order: str | None) -> Any:
        """Return `cells` with each numeric date as year-month-day."""
        if not _match_cells(cells, _NUMERIC_DATE).any():
            return cells
        first, second, year = _extract_numbers(cells, _NUMERIC_DATE)
        if date_order is None:
            is_day_first = first.max() > 12 or (second.max() <= 12 and _match_cells(cells, r"^\d{1,2}\.").any())
            date_order = "day-first" if is_day_first else "month-first"
            if second.max() <= 12:
                cause = "may be day first or month first; add 'dates: day-first' or 'dates: month-first'"
                self.reject_cells(column, (first != second) & (not is_day_first), cause, skippable=False)
                # In 25/03/14, 25/03/15 either the day or the year changes.
                cause = f"may have the year first or last; add 'dates: year-first' or 'dates: {date_order}'"
                self.reject_cells(column, (year > 0) & (year < year.max()) & (year.max() <= 31), cause, skippable=False)
        month = first if date_order == "month-first" else second
        self.reject_cells(column, month > 12, f"is not a date with the {date_order.replace('-', ' ')}")
        order = {"day-first": r"\3-\2-\1", "month-first": r"\3-\1-\2", "year-first": r"\1-\2-\3"}[date_order]
        # POSIX strptime's %y: 69 to 99 are in the 20th century.
        centuries = {r"^(69|[7-9]\d)(-\d+-)": r"19\1\2", r"^(\d\d-\d+-)": r"20\1"}
        return _replace_patterns(cells, {_NUMERIC_DATE: order} | centuries)

    def _parse_mixed_dates(self, column: str, cells: Any) -> NDArray[np.int64]:
        import pandas as pd

        has_zone = _match_cells(cells, _TIME_ZONE)
        cause = "and the first row must both have a time zone, or neither"
        self.reject_cells(column, has_zone != has_zone[0], cause, skippable=False)
        texts = cells.to_pandas()
        times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if times.isna().any():
            texts = texts.where(texts.str.contains("[A-Za-z]{2}"))  # A month's name, or AM and PM.
            times = times.where(times.notna(), pd.to_datetime(texts, format="mixed", utc=True, errors="coerce"))
        self.reject_cells(column, ~times.dt.year.between(1700, 2250).to_numpy(), "is not a date and time")
        return np.asarray(times.dt.as_unit("ns").astype("int64"))
