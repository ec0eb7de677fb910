"""Maps fields to a table's columns, and converts the columns to SI units. A unit is never inferred from values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from fractions import Fraction
from itertools import compress
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from fogsim.errors import format_suggestion
from fogsim.importers import units
from fogsim.importers.header_units import get_bracketed_unit, split_header
from fogsim.importers.quantities import MAX_EXACT_FLOAT, describe_value
from fogsim.importers.table import Floats, Table, format_cell, is_missing, normalize_header
from fogsim.importers.units import Dimension
from fogsim.importers.validation import KeyedError, attach_error_key

# The units that a header may give to a plain number, in lower case, as factors.
_ANGLE_UNITS = {
    **dict.fromkeys(("deg", "degree", "degrees", "\u00b0"), "1"),
    **dict.fromkeys(("rad", "radians"), repr(math.degrees(1))),
}
CYCLE_UNITS = {
    "cycles": "1",
    **dict.fromkeys(("k", "thousands", "10^3", "kcycles", "kilocycles"), "1e3"),
    **dict.fromkeys(("m", "million", "millions", "10^6", "mcycles", "megacycles", "mi"), "1e6"),
    **dict.fromkeys(("g", "billion", "billions", "10^9", "gcycles", "gigacycles", "gi"), "1e9"),
}
# Words in a header that suggest a field, for the notice of unread columns.
_SYNONYMS = {"size": "input", "duration": "runtime", "exec": "runtime", "capacity": "bandwidth"}
_STATISTICS = ("max", "avg", "average", "mean", "median", "std")


@dataclass(frozen=True)
class FieldSpec:
    """The specification of a field that a column may contain. The bounds are in SI units."""

    dimension: Dimension | None = None
    minimum: float = 0.0
    maximum: float = 1e30
    aliases: tuple[str, ...] = ()  # Other headers that match without a mapping.
    is_integer: bool = False
    unit: str | None = None  # The default, if the field's name implies one.
    is_memory: bool = False  # Then `gb` in a header is gigabytes.
    unit_aliases: tuple[str, ...] = ()  # Aliases that require a unit in the header: `cpu_ghz`, but not `cpu`.
    header_units: Mapping[str, str] | None = None  # Of a plain number that is often scaled.

    def get_unit_factor(self, unit: str) -> Fraction:
        """Return the SI value of `unit`, which may be a multiple such as `4 B`."""
        if self.dimension:
            factor = self.dimension.parse(unit if re.match(units.NUMBER, unit) else f"1 {unit}")
        elif re.fullmatch(units.NUMBER, unit):
            factor = float(unit)
        elif self.header_units and unit.lower() in self.header_units:
            factor = float(self.header_units[unit.lower()])
        else:
            raise ValueError(f"this is a plain number, so its unit is a factor such as 1e6, not '{unit}'")
        if not 1e-30 < factor < 1e30:
            raise ValueError(f"'{unit}' is not a valid unit; its factor must be above zero and below 1e30")
        return Fraction(repr(factor))

    def accepts_unit(self, unit: str) -> bool:
        """Return whether `unit`, from a header, is one of this field's in some letter case."""
        return self.dimension.has_unit(unit) if self.dimension else self.get_scale_factor(unit) is not None

    def get_scale_factor(self, unit: str) -> str | None:
        """Return the factor that `unit`, from a header, gives to a plain number."""
        factors = self.header_units or (_ANGLE_UNITS if self.minimum < 0 else {})
        return unit if re.fullmatch(r"1e\d", unit) else factors.get(unit.lower())


FieldSpecs = Mapping[str, FieldSpec]

HARDWARE: FieldSpecs = {
    "cpus": FieldSpec(maximum=1_000_000, aliases=("cores",), is_integer=True),
    "cpu_speed": FieldSpec(
        units.FREQUENCY, maximum=MAX_EXACT_FLOAT, aliases=("IPT",), unit_aliases=("cpu", "cpu_freq", "cpu_frequency")
    ),
    "memory": FieldSpec(units.SIZE, maximum=math.inf, aliases=("RAM",), is_memory=True, unit_aliases=("mem",)),
}


FieldMapping = dict[str, str | None]


class ColumnMappingValidator:
    """Validates a mapping from fields to columns. An empty name omits the field."""

    def __init__(self, fields: FieldSpecs) -> None:
        self.fields = fields

    def check_entry(self, key: str, text: str) -> None:
        """Accept any column name, since the file is read later."""

    def _validate_mapping(self, mapping: Any) -> FieldMapping:
        if not isinstance(mapping, Mapping):
            raise ValueError(f"expected keys such as {', '.join(list(self.fields)[:4])}, not {describe_value(mapping)}")
        names = {key: format_cell(text) or None for key, text in mapping.items()}
        for key, text in names.items():
            if key not in self.fields:
                raise KeyedError(f"unknown key; {format_suggestion(key, self.fields)}", key)
            if text:
                with attach_error_key(key):
                    self.check_entry(key, text)
        return names

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self._validate_mapping, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        keys = {key: {"type": ["string", "number", "null"]} for key in self.fields}
        return {"type": "object", "properties": keys, "additionalProperties": False}


class UnitMappingValidator(ColumnMappingValidator):
    """Validates a mapping from fields to units."""

    def check_entry(self, key: str, text: str) -> None:
        self.fields[key].get_unit_factor(text)


def list_header_names(fields: FieldSpecs, names: FieldMapping | None) -> list[str]:
    """Return the column names in `names`, and the name and aliases of each of `fields`."""
    mapped_names = [name for name in (names or {}).values() if name]
    return mapped_names + [name for key, field in fields.items() for name in (key, *field.aliases)]


def normalize_label(text: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing, control codes, a final `.` or `.0`."""
    text = text if text.isprintable() else re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\u200b\ufeff]", "", text)
    return remove_zero_fraction(" ".join(normalize("NFKC", text).casefold().rstrip(".").split()))


def remove_zero_fraction(label: str) -> str:
    """Return `7` for `7.0`, as pandas writes an integer id if its column has a missing cell."""
    return label[:-2] if label.endswith(".0") and label[:-2].isdecimal() else label


def find_similar_labels(
    labels: Iterable[str], get_key: Callable[[str], str] = normalize_label
) -> Iterator[tuple[int, str, str]]:
    """Yield (index, label, earlier label) for each label that differs from an earlier one with the same key."""
    first_labels: dict[str, str] = {}
    for index, label in enumerate(labels):
        if (first_label := first_labels.setdefault(get_key(label), label)) != label:
            yield index, label, first_label


def count_unread_columns(table: Table, fields: FieldSpecs) -> Counter[str]:
    """Return the number of columns that were not read, keyed by a notice text that lists them."""
    candidates = {
        normalize_header(name): key
        for key, field in fields.items()
        for name in (key, *field.aliases)
        if key not in table.found_keys and (name == key or len(name) > 3)
    }
    descriptions = []
    for column in table.header:
        if column not in table.read_columns:
            text = repr(column[:60])[1:-1]
            parts = [part for name_and_unit in split_header(text) for part in name_and_unit]
            variants = list(map(normalize_header, [text, *parts]))
            matches = [match for name in variants for match in get_close_matches(name, candidates, 1, 0.75)]
            matches += [name for name in candidates if len(name) > 3 and name in variants[0]]
            matches += [key for word, key in _SYNONYMS.items() if key in candidates and word in variants[0]]
            if variants[0] in candidates:
                text += " (map it to read it)"
            elif matches:
                text += f" (did you mean '{candidates[matches[0]]}'?)"
            descriptions.append(text)
    count = len(descriptions)
    return +Counter({f"{table.column_term}{'s' * (count > 1)} not used: {', '.join(descriptions)}": count})


class ColumnReader:
    """The columns of `fields` in `table`: by the names or indices in `names`, or else by the fields' own names."""

    def __init__(
        self,
        table: Table,
        fields: FieldSpecs,
        names: FieldMapping | None,
        unit_names: FieldMapping | None,
        is_si: bool = False,
    ):
        self.table, self.fields, self.units, self.is_si = table, fields, unit_names or {}, is_si
        self.column_names: dict[str, str] = {}
        self._header_units: dict[str, list[tuple[str, str]]] = {}  # (column, possible unit) by normalized name.
        for cell in table.header:
            for prefix, unit in split_header(cell):
                self._header_units.setdefault(normalize_header(prefix), []).append((cell, unit))
        names = names or {}
        for key, field in fields.items():
            name = names.get(key)
            candidates = [name] if name else [] if key in names else [key, *field.aliases]
            unit_aliases = () if key in names else field.unit_aliases
            column = table.find_column(*candidates) or self._find_column_with_unit(key, [*candidates, *unit_aliases])
            if not column and name and name.isdecimal() and table.column_term == "column":
                if int(name) >= len(table.header):
                    cause = f"{table.source} has no column {name} for {key}"
                    raise ValueError(f"{cause}; its column indices are 0 to {len(table.header) - 1}")
                column = table.find_column(table.header[int(name)])
            if column:
                self.column_names[key] = column
            elif name:
                cause = f"{table.source} has no {table.column_term} '{name}' for {key}"
                raise ValueError(f"{cause}; {format_suggestion(name, table.header)}" if table.header else cause)
        table.found_keys.update(self.column_names)

    def _find_column_with_unit(self, key: str, names: list[str]) -> str | None:
        """Return the column whose header is one of `names` followed by a unit."""
        for name in map(normalize_header, names):
            columns = [
                column
                for column, unit in self._header_units.get(name, ())
                if self._is_unit(key, column, unit) or (self.units.get(key) and get_bracketed_unit(column))
            ]
            if columns[1:]:
                raise ValueError(f"{self.table.source} has both '{columns[0]}' and '{columns[1]}' for {key}; map one")
            if columns:
                return columns[0]
        return None

    def _is_unit(self, key: str, column: str, unit: str) -> bool:
        if unit.lower() == "min":
            statistic_names = {normalize_header(column)[:-3] + statistic for statistic in _STATISTICS}
            if not statistic_names.isdisjoint(map(normalize_header, self.table.header)):
                return False  # A minimum, not minutes.
        return self.fields[key].accepts_unit(unit)

    def _get_header_unit(self, key: str) -> str | None:
        column = self.column_names[key]
        suffixes, name = [unit for _, unit in split_header(column)], normalize_header(column)
        suffixes += [name] if name.endswith("cycles") else []  # `Mcycles` is both a name and a unit.
        return next((unit for unit in suffixes if self._is_unit(key, column, unit)), None)

    def has_unit(self, key: str) -> bool:
        """Return whether `units` or the header gives the unit of `key`."""
        return bool(self.units.get(key) or (key in self and self._get_header_unit(key)))

    def __contains__(self, key: str) -> bool:
        return key in self.column_names

    def check_units(self, explicit_units: FieldMapping | None, option: str) -> None:
        """Raise a ValueError if `explicit_units` has a unit for a field that has no column."""
        for key, unit in (explicit_units or {}).items():
            if unit and key in self.fields and key not in self and len(self.table):
                raise self.make_missing_column_error(f"{key}, which has a unit", option)

    def make_missing_column_error(self, description: str, option: str) -> ValueError:
        header_text = ", ".join(name[:40] for name in self.table.header[:20])
        cause = f"{self.table.source} has no {self.table.column_term} for {description}"
        return ValueError(f"{cause}; name it under '{option}'. It has: {header_text}")

    def reject_cells(self, key: str, mask: Any, cause: str, skippable: bool = True) -> None:
        self.table.reject_cells(self.column_names[key], mask, cause, skippable)

    def read_texts(self, key: str) -> list[str]:
        return self.table.read_texts(self.column_names[key])

    def read_labels(self, key: str, allow_missing: bool = False) -> tuple[NDArray[np.intp], list[str]]:
        """Return each row's code and the distinct names. With `allow_missing`, a cell may be missing."""
        codes, texts = self.table.read_labels(self.column_names[key])
        if (
            not self.is_si and not (is_used := np.bincount(codes, minlength=len(texts)) > 0).all()
        ):  # Parquet categories.
            codes, texts = (is_used.cumsum() - 1)[codes], list(compress(texts, is_used))
        if not allow_missing:
            self.reject_cells(key, np.array([not text for text in texts])[codes], f"is not a valid {key} name")
        # A generated file has no typing errors, and simple names can only differ in case.
        is_simple = re.fullmatch(r"[\w-]*", "".join(texts), re.ASCII)
        if self.is_si or (is_simple and len(set(map(str.lower, texts))) == len(texts)):
            return codes, texts
        for code, label, first_label in find_similar_labels(texts):
            if not is_missing(label):
                cause = f"is nearly {first_label!r}; use identical or clearly distinct names"
                self.reject_cells(key, codes == code, cause, skippable=False)
        return codes, texts

    def read_values(self, key: str, allow_missing: bool = False) -> Floats:
        """Return the column of `key` in SI units. With `allow_missing`, a missing cell is NaN instead of an error."""
        field, numbers = self.fields[key], self._read_si_values(key)
        if not allow_missing:
            self.reject_cells(key, np.isnan(numbers), "is not a number")
        self.reject_cells(key, numbers < field.minimum, f"is below {field.minimum:g}, the minimum for {key}")
        self.reject_cells(key, numbers > field.maximum, f"is above {field.maximum:g}, the maximum for {key}")
        if field.is_integer:
            self.reject_cells(key, numbers % 1 > 0, "is not an integer")
        return numbers

    def _read_si_values(self, key: str) -> Floats:
        table, column, dimension = self.table, self.column_names[key], self.fields[key].dimension
        if dimension is units.TIME and (seconds := table.read_durations(column)) is not None:
            return seconds
        factor = self._get_factor(key)
        try:
            numbers = table.read_numbers(column)
        except ValueError:
            if not dimension or self.units.get(key) or (factor and not self._has_cell_units(key, dimension)):
                raise
            return self._parse_cell_quantities(key, dimension, factor)
        if factor:
            return numbers if factor == 1 else numbers * float(factor.numerator) / float(factor.denominator)
        if dimension and np.nan_to_num(numbers).any():
            raise self._make_unit_error(key)
        return numbers

    def _make_unit_error(self, key: str, cause: str = "", *example_units: str) -> ValueError:
        dimension = self.fields[key].dimension
        default_unit = dimension.example.split()[-1] if dimension else "1e6"
        examples = " or ".join(f"'units: {{{key}: {unit}}}'" for unit in example_units or [default_unit])
        message = f"{self.table.source} does not say which unit '{self.column_names[key]}' is in{cause}"
        return ValueError(f"{message}; state it, as in {examples}")

    def _get_factor(self, key: str) -> Fraction | None:
        """Return the SI value of the column's unit: from `units`, else from the header, else the default."""
        field, column = self.fields[key], self.column_names[key]
        if unit := self.units.get(key):
            return field.get_unit_factor(unit)
        if not (unit := self._get_header_unit(key)):
            if (text := get_bracketed_unit(column)) and (field.unit or field.header_units):
                raise self._make_unit_error(key, f" ('{text}' is not a known unit)")
            if text and not field.dimension:
                self.table.notice_counts[f"header with no known unit: {text!r} in {column!r} is ignored"] = 1
            return field.get_unit_factor(field.unit) if field.unit else Fraction(1) if self.is_si else None
        if not field.dimension:
            return field.get_unit_factor(field.get_scale_factor(unit) or unit)
        # Headers are often all lower case or capitalised, so `kb` may mean bytes.
        if re.fullmatch(r"([kmgt]i?)?b(/.*)?", unit) or (re.fullmatch("[KMGT]b", unit) and column[-1] == "b"):
            prefix, _, suffix = unit.partition("b")
            prefix = prefix if prefix == "k" else prefix.capitalize()
            byte_unit, bit_unit = f"{prefix}B{suffix}", f"{prefix}bit{suffix}"
            if not (field.is_memory or prefix.endswith("i")):  # Binary prefixes are used for bytes.
                raise self._make_unit_error(key, f" ('{unit}' may be bits or bytes)", byte_unit, bit_unit)
            unit = byte_unit
        try:
            return field.get_unit_factor(unit)
        except ValueError as error:
            raise self._make_unit_error(key, f" ({error})") from None

    def _has_cell_units(self, key: str, dimension: Dimension) -> bool:
        _, labels = self.table.read_labels(self.column_names[key])
        return any(map(dimension.has_unit, {re.sub(f"^{units.NUMBER}", "", label) for label in labels}))

    def _parse_cell_quantities(self, key: str, dimension: Dimension, factor: Fraction | None) -> Floats:
        codes, labels = self.table.read_labels(self.column_names[key])
        numbers = np.full(len(labels), math.nan)
        for code, label in enumerate(labels):
            if factor and re.fullmatch(units.NUMBER, label):
                numbers[code] = float(label) * factor
            else:
                with suppress(ValueError):
                    numbers[code] = dimension.parse(label)
        is_invalid = np.isnan(numbers) & ~np.array(list(map(is_missing, labels)))
        # A number without a unit is ambiguous, not invalid.
        has_no_unit = any(re.fullmatch(units.NUMBER, labels[code]) for code in np.flatnonzero(is_invalid))
        cause = f"is not {dimension.name} with its unit, such as {dimension.example}"
        self.reject_cells(key, is_invalid[codes], cause, skippable=not has_no_unit)
        return numbers[codes]
