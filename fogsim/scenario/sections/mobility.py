"""Device mobility: random waypoints, nomadic jumps, or positions from a file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, model_validator

from fogsim.errors import format_suggestion
from fogsim.importers import units
from fogsim.importers.columns import (
    ColumnMappingValidator,
    ColumnReader,
    FieldMapping,
    FieldSpec,
    FieldSpecs,
    UnitMappingValidator,
)
from fogsim.importers.fcd_file import read_fcd
from fogsim.importers.movement_file import read_movement_file
from fogsim.importers.quantities import MetresPerSecond, Seconds
from fogsim.importers.sites import SITE_FIELDS
from fogsim.importers.table import Floats, Table
from fogsim.importers.table_file import convert_table
from fogsim.importers.table_times import DateOrder, Origin, TimeReader
from fogsim.importers.text import get_format_suffix
from fogsim.importers.validation import KeyedError, attach_error_key, make_choice_validator
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.section import Section
from fogsim.scenario.sections.waypoint_speeds import has_steady_state

MAX_WAYPOINTS = 50_000_000
_MAX_DEGREE_EXTENT = 2.0  # Tracks that span less than this, with no unit given, are more likely in degrees than metres.

POSITION: FieldSpecs = {
    "time": FieldSpec(units.TIME, -1e30, aliases=("t", "timestamp", "timestep_time")),
    "device": FieldSpec(aliases=("id", "device_id", "vehicle", "vehicle_id", "name")),
    **{axis: replace(SITE_FIELDS[axis], aliases=(f"vehicle_{axis}",)) for axis in "xy"},
    **{axis: SITE_FIELDS[axis] for axis in ("longitude", "latitude")},
}
_FILE_KEYS = ("columns", "units", "header", "skip_invalid", "dates", "origin")
_MODEL_KEYS = {"random-waypoint": "speed", "nomadic": "dwell", "trace": "file"}  # The key that each model requires.


class Waypoints(NamedTuple):
    """By device, numbered from 0, and then by time."""

    device: NDArray[np.intp]
    times: Floats
    points: Floats

    def interpolate_starts(self) -> Floats:
        """Return each device's position at time 0."""
        first_rows = np.flatnonzero(np.diff(self.device, prepend=-1))
        last_rows = np.append(first_rows[1:], len(self.device)) - 1
        next_rows = first_rows + np.bincount(self.device[self.times <= 0], minlength=len(first_rows))
        before, after = np.maximum(next_rows - 1, first_rows), np.minimum(next_rows, last_rows)
        interval = self.times[after] - self.times[before]
        fraction = -self.times[before] / np.where(interval > 0, interval, np.inf)
        return np.asarray(self.points[before] + fraction[:, None] * (self.points[after] - self.points[before]))


@dataclass(frozen=True, eq=False)
class Recording:
    waypoints: Waypoints
    names: list[str]
    geographic: bool
    origin: float  # The time on the file's clock that is time 0 of `waypoints`. Date-times count from 1970.
    has_dates: bool
    has_implicit_origin: bool  # Date-times or clock times without `origin`, which may follow another file's clock.
    counts: Counter[str] = field(default_factory=Counter)  # For notices.

    @property
    def file_time_range(self) -> tuple[float, float]:
        return self.origin + self.waypoints.times.min(), self.origin + self.waypoints.times.max()


class Mobility(Section):
    """Give `speed` for random waypoints, `dwell` for jumps between the fogs, or a `file` of positions over time."""

    model: Annotated[Literal["random-waypoint", "nomadic", "trace"], make_choice_validator(*_MODEL_KEYS)] | None = None
    speed: Distribution[MetresPerSecond] | None = None
    pause: Distribution[Seconds] = Field(0, validate_default=True)
    dwell: Distribution[Seconds] | None = None  # The time at a fog between two jumps.
    dwell_by_group: dict[str, Distribution[Seconds]] | None = None  # Replaces `dwell` at these groups of fogs.
    file: Path | None = None
    columns: Annotated[FieldMapping, ColumnMappingValidator(POSITION)] | None = None
    units: Annotated[FieldMapping, UnitMappingValidator(POSITION)] | None = None
    header: bool | None = None
    skip_invalid: bool | None = None
    dates: DateOrder | None = None
    origin: Origin | None = None
    # Before a device's first position and after its last.
    outside: Annotated[Literal["parked", "absent"], make_choice_validator("parked", "absent")] = "parked"

    _recording: Recording | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        given_keys = self.list_given_keys(*_MODEL_KEYS.values())
        if self.model and given_keys != [required_key := _MODEL_KEYS[self.model]]:
            for key in (key for key in given_keys if key != required_key):
                raise KeyedError(f"is not for 'model: {self.model}', which takes {required_key}; remove it", key)
            raise KeyedError(f"is required with 'model: {self.model}'; add it", required_key)
        if len(given_keys) != 1:
            raise ValueError(
                "give exactly one of {model: random-waypoint, speed: 15 m/s}, {model: nomadic, dwell: 5 min} "
                "and {file: positions.csv}"
            )
        if self.dwell_by_group is not None and not self.dwell:
            raise KeyedError("is for 'model: nomadic' with a dwell; remove it", "dwell_by_group")
        distributions: dict[tuple[str, ...], Distribution[float] | None] = {
            ("speed",): self.speed,
            ("dwell",): self.dwell,
        }
        distributions |= {("dwell_by_group", name): dwell for name, dwell in (self.dwell_by_group or {}).items()}
        for key_path, distribution in distributions.items():
            if distribution and not 0 < distribution.mean < np.inf:
                raise KeyedError("the mean must be above zero and finite", *key_path)
        if self.speed and not has_steady_state(self.speed):
            raise KeyedError(
                "includes speeds down to 0, so the mean speed decays throughout the run and has no steady state; "
                "use a positive minimum, as in {uniform: [1 m/s, 20 m/s]}, or a lognormal. For stops, use pause",
                "speed",
            )
        if self.pause.mean == np.inf:
            raise KeyedError("has an infinite mean, so there is no steady state; use a shape above 1", "pause")
        # A resolved scenario has `pause` and `outside` at their defaults for every model.
        if not self.speed and self.pause.mean:
            other_model = "a file" if self.file else "nomadic mobility"
            raise KeyedError(f"is for random waypoints, not for {other_model}; remove it", "pause")
        for key in [] if self.file else self.list_given_keys(*_FILE_KEYS) + ["outside"] * (self.outside == "absent"):
            raise KeyedError("is for positions from a file; remove it", key)
        if self.file and self._recording is None:
            with attach_error_key("file"):
                self._recording = self._read_file(self.file)
        return self

    @property
    def recording(self) -> Recording | None:
        return self._recording

    def get_dwell(self, fog_group: str) -> Distribution[float]:
        assert self.dwell
        return (self.dwell_by_group or {}).get(fog_group, self.dwell)

    def check_jumps(self, fog_counts: Mapping[str, int], device_count: int, duration: float, *key: str | int) -> None:
        """Reject nomadic mobility that does not fit `fog_counts`, the sizes of the reachable groups of fogs."""
        if not self.dwell:
            return
        for name in self.dwell_by_group or ():
            if name not in fog_counts:
                cause = f"is no group of fogs that these devices reach; {format_suggestion(name, fog_counts)}"
                raise KeyedError(cause, *key, "dwell_by_group", name)
        if (fog_count := sum(fog_counts.values())) < 2:
            raise KeyedError(f"nomadic devices jump between at least 2 fogs, but these reach {fog_count}", *key)
        # A jump has two waypoints. The limited mean discounts a heavy tail, which few devices would ever draw.
        total = sum(
            count * self.get_dwell(name).compute_limited_mean(duration or 1) for name, count in fog_counts.items()
        )
        if 2 * device_count * duration > total / fog_count * MAX_WAYPOINTS:
            cause = f"gives more than the limit of {MAX_WAYPOINTS // 2:,} jumps; raise it, or shorten the duration"
            raise KeyedError(cause, *key, "dwell")

    def check_times(self, duration: float, *key: str | int) -> None:
        """Reject a file whose positions are all outside `duration`, unless `origin: zero` is set."""
        if not self.recording or self.origin == "zero":
            return
        first, last = self.recording.waypoints.times.min(), self.recording.waypoints.times.max()
        if first >= duration or last < 0:
            cause = f"the positions are from {first:.12g} s to {last:.12g} s, outside the duration of {duration:g} s"
            hint = "check the unit of time, or set 'origin: first' or the file's time at which the run starts"
            raise KeyedError(f"{cause}; {hint}", *key, "origin")

    def _read_file(self, path: Path) -> Recording:
        if get_format_suffix(path) == ".xml":
            return self._read_sumo_file(path)
        if movement := read_movement_file(path, bool(self.columns) or self.header is not None):
            table, counts = movement
            self._reject_table_keys(path, "header", "skip_invalid", "dates")
            columns = ColumnReader(table, POSITION, self.columns, self.units, is_si=True)
            return replace(self._make_recording(columns, self.origin or "zero", allows_jumps=True), counts=counts)

        def convert_positions(table: Table) -> Recording:
            return self._make_recording(ColumnReader(table, POSITION, self.columns, self.units), self.origin)

        recording, counts = convert_table(
            path, POSITION, self.columns, convert_positions, header=self.header, skip_invalid=self.skip_invalid
        )
        return replace(recording, counts=counts)

    def _reject_table_keys(self, path: Path, *keys: str) -> None:
        for key in self.list_given_keys(*keys):
            raise KeyedError(f"is for a table, which {path.name} is not; remove it", key)

    def _read_sumo_file(self, path: Path) -> Recording:
        self._reject_table_keys(path, "header", "skip_invalid")
        table, is_geographic = read_fcd(path)
        names = self.columns or {}
        if is_geographic and not names.get("x"):
            if any((self.units or {}).get(axis) for axis in "xy"):
                raise KeyedError(f"{path.name} is in degrees (fcd-output.geo); remove the units of x and y", "units")
            names = {"longitude": "x", "latitude": "y"} | names
        return self._make_recording(ColumnReader(table, POSITION, names, self.units, is_si=True), self.origin or "zero")

    def _make_recording(self, columns: ColumnReader, origin: str | None, allows_jumps: bool = False) -> Recording:
        geographic = "latitude" in columns and "longitude" in columns and not (self.columns or {}).get("x")
        axes = ("longitude", "latitude") if geographic else ("x", "y")
        for key in ("time", "device", *axes):
            if key not in columns:
                raise columns.make_missing_column_error(key, "columns")
        columns.check_units(self.units, "columns")
        reader = TimeReader(columns, "time", origin, self.dates)
        times = reader.read_times("time")
        offset = float(times.min()) if reader.starts_at_first else 0.0
        device, labels = columns.read_labels("device")
        points = np.column_stack([columns.read_values(axis) for axis in axes])
        if not geographic and not columns.has_unit("x") and _resembles_degrees(points):
            raise ValueError(
                f"x and y in {columns.table.source} span less than {_MAX_DEGREE_EXTENT:g}, so they may be degrees; "
                "add 'columns: {longitude: x, latitude: y}' or 'units: {x: m, y: m}'"
            )
        order = np.lexsort((times, device))
        is_repeated = (np.diff(device[order]) == 0) & (np.diff(times[order]) == 0)
        is_conflict = np.zeros(len(times), bool)
        is_conflict[order[1:]] = is_repeated & np.diff(points[order], axis=0).any(axis=1)
        if not allows_jumps:
            columns.reject_cells("time", is_conflict, "gives its device a second position at one time")
        file_origin = offset + reader.origin_time
        waypoints = Waypoints(device[order], times[order] - offset, points[order])
        has_implicit_origin = reader.starts_at_first and origin is None
        return Recording(waypoints, labels, geographic, file_origin, reader.has_dates, has_implicit_origin)


def _resembles_degrees(points: Floats) -> bool:
    in_bounds = (abs(points) <= (180, 90)).all()
    return bool(in_bounds and (points % 1).any() and 0 < np.ptp(points, axis=0).max() < _MAX_DEGREE_EXTENT)
