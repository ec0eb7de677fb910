"""Nodes that a file describes: their names, positions and hardware."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fogsim.importers import units
from fogsim.importers.columns import HARDWARE, ColumnReader, FieldMapping, FieldSpec, FieldSpecs
from fogsim.importers.quantities import MAX_EXACT_FLOAT
from fogsim.importers.table import Floats, Table
from fogsim.importers.table_file import convert_table

SITE_FIELDS: FieldSpecs = {
    "name": FieldSpec(aliases=("label",)),
    "x": FieldSpec(units.LENGTH, -1e30, unit="m"),
    "y": FieldSpec(units.LENGTH, -1e30, unit="m"),
    "longitude": FieldSpec(None, -180, 180, ("lon", "lng", "long")),
    "latitude": FieldSpec(None, -90, 90, ("lat",)),
    **HARDWARE,
}
PLACEMENT_FIELDS: FieldSpecs = {
    **SITE_FIELDS,
    "id": FieldSpec(aliases=("device", "device_id", "vehicle", "vehicle_id")),
}


@dataclass(frozen=True, eq=False)
class Sites:
    """A value that the file omits is NaN, or an empty name."""

    names: list[str]
    points: Floats  # (x, y) or (longitude, latitude)
    is_geographic: bool
    hardware: dict[str, Floats]
    notice_counts: Counter[str]
    id_columns: list[list[str]] = field(default_factory=list)  # A placement file's `id` and `name`, unmodified.


def read_sites(
    path: Path,
    names: FieldMapping | None,
    explicit_units: FieldMapping | None,
    header: bool | None,
    skip_invalid: bool | None,
) -> Sites:
    def convert_sites(table: Table) -> Sites:
        columns = ColumnReader(table, PLACEMENT_FIELDS, names, explicit_units)
        if not any(x in columns and y in columns for x, y in (("x", "y"), ("longitude", "latitude"))):
            raise columns.make_missing_column_error("x and y, or latitude and longitude", "columns")
        columns.check_units(explicit_units, "columns")
        sites = extract_sites(columns, [""] * len(table), bool((names or {}).get("x")), requires_position=True)
        return replace(sites, id_columns=[columns.read_texts(key) for key in ("id", "name") if key in columns])

    sites, counts = convert_table(
        path, PLACEMENT_FIELDS, names, convert_sites, header=header, skip_invalid=skip_invalid
    )
    sites.notice_counts.update(counts)
    return sites


def extract_sites(columns: ColumnReader, ids: list[str], in_metres: bool, requires_position: bool) -> Sites:
    """Return the sites in `columns`. `ids` replace missing names, and degrees take precedence unless `in_metres`."""
    geographic = "latitude" in columns and "longitude" in columns and not in_metres
    axes = ("longitude", "latitude") if geographic else ("x", "y")
    points = np.full((len(ids), 2), math.nan)
    if all(axis in columns for axis in axes):
        points = np.column_stack([columns.read_values(axis, allow_missing=not requires_position) for axis in axes])
        points[np.isnan(points).any(axis=1)] = math.nan
    hardware = {key: columns.read_values(key, allow_missing=True) for key in HARDWARE if key in columns}
    repairs: Counter[str] = Counter()
    if (memory := hardware.get("memory")) is not None:
        repairs["memories above 1 PB taken as unlimited"] = int(
            (np.isfinite(memory) & (memory > MAX_EXACT_FLOAT)).sum()
        )
        hardware["memory"] = np.where(memory > MAX_EXACT_FLOAT, math.inf, memory)
    labels = columns.table.read_texts(columns.column_names["name"]) if "name" in columns else ids
    labels = [_sanitize_label(label or node_id) for label, node_id in zip(labels, ids, strict=True)]
    label_counts = Counter([*labels, "cloud"])
    names = [f"{label} ({row})" if label and label_counts[label] > 1 else label for row, label in enumerate(labels)]
    repairs["repeated labels numbered"] = sum(name != label for name, label in zip(names, labels, strict=True))
    return Sites(names, points, geographic, hardware, repairs)


def _sanitize_label(label: str) -> str:
    if label.isprintable():
        return label[:100]
    return " ".join("".join(character if character.isprintable() else " " for character in label[:100]).split())
