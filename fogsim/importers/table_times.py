"""Reads a table's columns of times: numbers with a unit, clock times or date-times."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator

from fogsim.importers.columns import ColumnReader
from fogsim.importers.table import Floats, Table
from fogsim.importers.units import TIME
from fogsim.importers.validation import make_choice_validator, normalize_name

_HALF_DAY_SECONDS = 43_200


def _validate_origin(value: Any) -> str:
    if normalize_name(value) in ("zero", "first"):
        return normalize_name(value)
    with suppress(ValueError):
        if re.match(r"\d\d:\d\d:", str(value)):
            return time.fromisoformat(str(value)).isoformat()
        return datetime.fromisoformat(str(value)).isoformat(" ")
    try:
        TIME.parse(str(value))
    except ValueError:
        examples = "a date-time such as 2025-04-03 12:00:00, a clock time or a time with a unit"
        raise ValueError(f"expected zero, first, {examples}, not '{value}'") from None
    return str(value)


Origin = Annotated[str, BeforeValidator(_validate_origin)]
DateOrder = Annotated[
    Literal["day-first", "month-first", "year-first"], make_choice_validator("day-first", "month-first", "year-first")
]


class TimeReader:
    """Reads columns that share the clock of the column `key`, in seconds since `origin`.

    If `starts_at_first`, the offset is arbitrary, and the caller subtracts its earliest time.
    """

    def __init__(self, columns: ColumnReader, key: str, origin: str | None, date_order: str | None) -> None:
        self.columns, self.date_order = columns, date_order
        table, column = columns.table, columns.column_names[key]
        self.has_clock_times = table.has_clock_times(column)
        self.has_dates = table.has_dates(column) and not self.has_clock_times
        self.starts_at_first = origin == "first" or (origin is None and (self.has_dates or self.has_clock_times))
        self.origin_seconds = 0.0
        self.origin_nanoseconds: int | None = None
        if origin is None or origin == "first":
            return
        is_date = bool(re.match(r"\d{4}-", origin))
        if is_date != self.has_dates:
            raise ValueError(
                f"the origin '{origin}' does not match the format of the times in {table.source}; use first"
            )
        if is_date:
            self.origin_nanoseconds = _to_unix_nanoseconds(origin)
        elif ":" in origin:
            self.origin_seconds = _to_unix_nanoseconds(f"1970-01-01 {origin}") / 1e9
        elif origin != "zero":
            self.origin_seconds = TIME.parse(origin)

    @property
    def origin_time(self) -> float:
        """The time that reading subtracts, in seconds on the file's clock; since 1970 for date-times."""
        return self.origin_seconds + (self.origin_nanoseconds or 0) / 1e9

    def read_times(self, key: str, allow_missing: bool = False) -> Floats:
        """Return a column in seconds. With `allow_missing`, a missing cell is NaN."""
        table, column = self.columns.table, self.columns.column_names[key]
        if not self.has_dates:
            times = self.columns.read_values(key, allow_missing)
            if self.has_clock_times and not allow_missing:
                cause = "is over 12 h before the previous row, so it may be on the next day; add dates or sort the rows"
                self.columns.reject_cells(
                    key, np.diff(times, prepend=times[0]) < -_HALF_DAY_SECONDS, cause, skippable=False
                )
            return times - self.origin_seconds if self.origin_seconds else times
        if table.delimiter == " ":
            table = self._append_clock_times(column)
        times, is_present = np.full(len(table), np.nan), np.ones(len(table), bool)
        if allow_missing:
            is_present = ~table.find_missing_cells(column)
            table = table.select_rows(is_present)
        if len(table):
            nanoseconds = table.read_timestamps(column, self.date_order)
            if self.origin_nanoseconds is None:
                self.origin_nanoseconds = int(nanoseconds.min())
            # Integers are subtracted first, since a float that counts from 1970 has too few digits.
            times[is_present] = (nanoseconds - self.origin_nanoseconds) / 1e9
        return times

    def _append_clock_times(self, column: str) -> Table:
        """Return the table with the time of day in `column`, if the space delimiter split it from its date."""
        table = self.columns.table
        for next_column in table.header[table.header.index(column) + 1 :][:1]:
            is_unmapped = next_column not in self.columns.column_names.values()
            has_time = pc.any(pc.match_substring(table.columns[column], ":")).as_py()
            if is_unmapped and not has_time and table.has_clock_times(next_column):
                table.read_columns.add(next_column)
                cells = pc.binary_join_element_wise(table.columns[column], table.columns[next_column], " ")
                return replace(table, columns={column: cells})
        return table


def _to_unix_nanoseconds(text: str) -> int:
    date_time = datetime.fromisoformat(text)
    if not 1700 <= date_time.year <= 2250:
        raise ValueError(f"the origin '{text}' is not between the years 1700 and 2250")
    return int(pa.scalar(date_time, pa.timestamp("ns", "UTC")).value)
