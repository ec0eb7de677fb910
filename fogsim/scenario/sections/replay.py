"""Tasks that are replayed from a file."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, model_validator

from fogsim.importers import units as dimensions
from fogsim.importers.columns import (
    CYCLE_UNITS,
    ColumnMappingValidator,
    ColumnReader,
    FieldMapping,
    FieldSpec,
    FieldSpecs,
    UnitMappingValidator,
)
from fogsim.importers.quantities import MAX_EXACT_FLOAT, Number, Positive, Seconds
from fogsim.importers.table import Floats, Table
from fogsim.importers.table_file import convert_table
from fogsim.importers.table_times import DateOrder, Origin, TimeReader
from fogsim.importers.validation import KeyedError, attach_error_key
from fogsim.scenario.sections.section import Section

_TIME, _SIZE = FieldSpec(dimensions.TIME), FieldSpec(dimensions.SIZE)
_TIMESTAMP = FieldSpec(dimensions.TIME, -1e30)
_ATTRIBUTES: FieldSpecs = {
    "cpu": FieldSpec(dimensions.FREQUENCY, 1, MAX_EXACT_FLOAT),
    "memory": FieldSpec(dimensions.SIZE, is_memory=True),
    **dict.fromkeys(("input", "output"), _SIZE),
    **dict.fromkeys(("runtime", "deadline", "slack"), _TIME),
    "cycles": FieldSpec(header_units=CYCLE_UNITS),
    "cycles_per_bit": FieldSpec(header_units={"cycles/bit": "1", "cycles": "1"}),
    "priority": FieldSpec(minimum=-1e30),
}
TASK: FieldSpecs = {
    **dict.fromkeys(("created", "ended", "due"), _TIMESTAMP),
    "duration": _TIME,
    **dict.fromkeys(("device", "app"), FieldSpec()),
    **_ATTRIBUTES,
}
# Mutually exclusive columns.
WORK_KEYS, DEADLINE_KEYS = ("runtime", "cycles", "cycles_per_bit"), ("deadline", "slack", "due")
# These identify fogsim's own task table, which is in SI units and has an empty cell for an unset attribute.
_NATIVE_COLUMNS = (
    "task",
    "device",
    "app",
    "cpu",
    "memory",
    "runtime",
    "cycles",
    "input",
    "output",
    "priority",
    "created",
    "due",
)


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of names."""

    codes: NDArray[np.intp]
    names: list[str]


@dataclass(frozen=True, eq=False)
class Trace:
    """A file's rows in order of creation, on the run's clock and in SI units."""

    created: Floats
    values: dict[str, Floats]  # NaN for a missing cell.
    labels: dict[str, Labels]  # `device` and `app`, where the file has them.
    rows: NDArray[Any]  # Each row's number in the file.
    excluded_count: int  # The number of rows outside the window.
    is_native: bool  # Whether the file is fogsim's own task table.
    origin: float  # Time 0 before the window applies, in seconds on the file's clock; since 1970 for date-times.
    has_dates: bool
    header: Sequence[str] = ()
    counts: Counter[str] = field(default_factory=Counter)  # Skipped rows and unread columns, for notices.

    def count_rows_before(self, time: float) -> int:
        return int(np.searchsorted(self.created, time))

    def find_rows_without_work(self) -> NDArray[np.bool_]:
        """Return whether each row misses all of `WORK_KEYS`."""
        return np.asarray(_count_work_cells(self.values, len(self.created)) == 0)


class Replay(Section):
    """A row's time in the run is (its time - `origin` - the start of `window`) x `time_scale`."""

    file: Path
    columns: Annotated[FieldMapping, ColumnMappingValidator(TASK)] | None = Field(
        default=None, description="the columns with fogsim's own names"
    )
    units: Annotated[FieldMapping, UnitMappingValidator(TASK)] | None = None
    header: bool | None = None
    skip_invalid: bool | None = None
    dates: DateOrder | None = None
    origin: Origin | None = Field(default=None, description="zero, or the first arrival if times are date-times")
    window: tuple[Seconds, Seconds] | None = Field(default=None, description="every row")
    time_scale: Annotated[Number, Positive] = 1.0

    _trace: Trace | None = PrivateAttr(None)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError(f"to read a file, write {{file: {value}}}")
        return value

    @model_validator(mode="after")
    def _import_trace(self) -> Self:
        if self.window and self.window[0] >= self.window[1]:
            raise KeyedError("the start must be before the end", "window")
        self._trace = self._trace or self._read_trace(())
        return self

    @property
    def trace(self) -> Trace:
        assert self._trace
        return self._trace

    def require_cells(self, required_keys: tuple[str, ...]) -> Self:
        """Return a copy for which a row is invalid if it misses a cell of `required_keys`."""
        replay = self.model_copy()
        replay._trace = self._read_trace(required_keys)
        return replay

    def _read_trace(self, required_keys: tuple[str, ...]) -> Trace:
        with attach_error_key("file"):
            trace, counts = convert_table(
                self.file,
                TASK,
                self.columns,
                lambda table: self._convert_table(table, required_keys),
                header=self.header,
                skip_invalid=self.skip_invalid,
            )
        return replace(trace, counts=counts)

    def _convert_table(self, table: Table, required_keys: tuple[str, ...]) -> Trace:
        is_native = all(table.find_column(name) for name in _NATIVE_COLUMNS)
        # Once some columns are named, only they and those with units count: a trace's `app` may mean something else.
        unmapped_keys = [key for key in TASK if self.columns and key not in {**self.columns, **(self.units or {})}]
        if "created" in unmapped_keys and "ended" in unmapped_keys:
            unmapped_keys.remove("created")
        columns = ColumnReader(
            table, TASK, dict.fromkeys(unmapped_keys) | (self.columns or {}), self.units, is_si=is_native
        )
        columns.check_units(self.units, "columns")
        if "created" in columns and (self.columns or {}).get("duration"):
            raise ValueError("duration is only subtracted from ended; for how long a task runs, name it as runtime")
        for alternatives in (DEADLINE_KEYS,) if is_native else (WORK_KEYS, DEADLINE_KEYS):
            if len(conflicts := [key for key in alternatives if key in columns]) > 1:
                raise ValueError(
                    f"{table.source} gives both {conflicts[0]} and {conflicts[1]}; name only one under 'columns'"
                )
        values = {
            key: columns.read_values(key, allow_missing=is_native or key not in required_keys)
            for key in _ATTRIBUTES
            if key in columns
        }
        if is_native:
            _check_native_work(columns, values, "runtime" in required_keys)
            table.read_columns.update(table.header)  # The other columns are results.
        key = "created" if "created" in columns else "ended"
        if key not in columns:
            raise columns.make_missing_column_error("created (or for ended, with duration or runtime)", "columns")
        reader = TimeReader(columns, key, self.origin, self.dates)
        times = reader.read_times(key)
        if key == "ended":
            if "duration" not in columns and "runtime" not in columns:
                raise columns.make_missing_column_error("duration or runtime, to subtract from ended", "columns")
            times = times - columns.read_values("duration" if "duration" in columns else "runtime")
        elif "ended" in columns and values.keys().isdisjoint(WORK_KEYS):
            values["runtime"] = reader.read_times("ended", allow_missing="runtime" not in required_keys) - times
            columns.reject_cells("ended", values["runtime"] < 0, "is before the task's creation")
        first_time = float(times.min()) if reader.starts_at_first else 0.0
        times = times - first_time
        due = reader.read_times("due", allow_missing=True) - first_time if "due" in columns else None
        if not self.window:
            columns.reject_cells(key, times < 0, "puts a task before time 0; add 'origin: first', or a window")
        start, end = self.window or (0.0, math.inf)
        created = (times - start) * self.time_scale
        if due is not None:
            columns.reject_cells("due", due < times, "is before the task's creation")
            values["due"] = due - start if self.time_scale == 1 else created + (due - times)
        selected_rows: Any = slice(None)
        if self.window or (np.diff(times) < 0).any():
            window_rows = np.flatnonzero((times >= start) & (times < end))
            selected_rows = window_rows[np.argsort(times[window_rows], kind="stable")]
        labels = {}
        for key in ("device", "app"):
            if key in columns:
                codes, texts = columns.read_labels(key, allow_missing=True)
                labels[key] = Labels(codes[selected_rows], texts)
        values, created = {key: column[selected_rows] for key, column in values.items()}, created[selected_rows]
        if not len(created):
            raise ValueError(f"no row of {table.source} is in the window; {_format_time_range(times)}")
        excluded_count, origin = len(table) - len(created), reader.origin_time + first_time
        rows = table.rows[selected_rows]
        return Trace(created, values, labels, rows, excluded_count, is_native, origin, reader.has_dates, table.header)


def _count_work_cells(values: dict[str, Floats], row_count: int) -> NDArray[np.intp]:
    return sum((~np.isnan(values[key]) for key in WORK_KEYS if key in values), np.zeros(row_count, np.intp))


def _check_native_work(columns: ColumnReader, values: dict[str, Floats], requires_work: bool) -> None:
    """A task of an app with `runtimes` has neither runtime nor cycles."""
    if work := [key for key in WORK_KEYS if key in values]:
        cell_counts = _count_work_cells(values, len(values[work[0]]))
        is_invalid = cell_counts != 1 if requires_work else cell_counts > 1
        columns.reject_cells(work[0], is_invalid, "leaves the task without exactly one of runtime and cycles")


def _format_time_range(times: Floats) -> str:
    return f"its tasks are created from {times.min():.10g} s to {times.max():.10g} s"
