"""Parses ranges such as `5..30:5`, `100 ms..1 s:100 ms` and `1..64:x2`."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from fogsim.importers.quantities import ParsedFloat, ParsedInt
from fogsim.importers.units import DIMENSIONS

MAX_VALUES = 100_000

_TERM = r"([-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?)\s*([^\d\s.:][^\d.:]{0,30})?"
_RANGE = re.compile(rf"{_TERM}\.\.\s*{_TERM}(?::\s*([x*]?)\s*{_TERM})?")


def expand_range(value: Any) -> list[Any]:
    """Return the values of a range, both ends included; or `[value]` if it is not a range."""
    match = _RANGE.fullmatch(value.strip()) if isinstance(value, str) else None
    if not match:
        return [value]
    first, first_unit, last, last_unit, factor_sign, step, step_unit = ((part or "").strip() for part in match.groups())
    # A unit that is written once applies to all three numbers.
    units = [unit for unit in (step_unit, first_unit, last_unit) if unit]
    unit = units[0] if units else ""
    if len(set(units)) > 1 and not (first_unit and last_unit and (step_unit or factor_sign)):
        raise ValueError(f"'{value}' mixes units; give each end and the step its own, as in 100 ms..1 s:100 ms")
    start, end = (
        Fraction(number) * _compute_unit_ratio(end_unit or unit, unit)
        for number, end_unit in ((first, first_unit), (last, last_unit))
    )
    if factor_sign and (step_unit or Fraction(step) <= 1 or not 0 < start <= end):
        raise ValueError(f"'{value}' must rise from above zero by a plain factor above 1, as in 1..64:x2")
    if Fraction(step or 1) == 0:
        raise ValueError(f"'{value}' has a step of zero")
    numbers = (
        _generate_geometric(start, end, Fraction(step))
        if factor_sign
        else _generate_linear(start, end, abs(Fraction(step or 1)))
    )
    return [_format_value(number, unit) for number in numbers]


def _compute_unit_ratio(unit: str, target_unit: str) -> Fraction:
    if unit == target_unit:
        return Fraction(1)
    for dimension in DIMENSIONS:
        try:
            return Fraction(dimension.get_unit_factor(unit)) / dimension.get_unit_factor(target_unit)
        except ValueError:
            continue
    raise ValueError(f"a range cannot mix '{unit}' and '{target_unit}'; use one unit")


def _generate_linear(start: Fraction, end: Fraction, step: Fraction) -> Iterator[Fraction]:
    count = abs(end - start) // step + 1
    if count > MAX_VALUES:
        raise ValueError(f"the range has {count:,} values, above the limit of {MAX_VALUES:,}; use a larger step")
    return (start + (step if end > start else -step) * index for index in range(count))


def _generate_geometric(start: Fraction, end: Fraction, factor: Fraction) -> list[Fraction]:
    max_count = 1000
    values = list(itertools.takewhile(end.__ge__, (start * factor**power for power in range(max_count + 1))))
    if len(values) > max_count:
        raise ValueError(f"a range with a factor takes at most {max_count:,} values; use a larger factor")
    return values


def _format_value(number: Fraction, unit: str) -> Any:
    if unit:
        return f"{Decimal(number.numerator) / number.denominator:.15g} {unit}"
    return ParsedInt(number) if number.denominator == 1 else ParsedFloat(number)
