"""The types of a scenario's values. A policy parameter that is annotated with one accepts units."""

import math
import re
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from fogsim.importers import units
from fogsim.importers.units import Dimension

# Integers up to this value are exact in a float, and no product of a few such values overflows.
MAX_EXACT_FLOAT = 2.0**53


class ParsedInt(int):
    """An integer from a file or the command line. Unlike one from Python, it is not assumed to be in SI units."""


class ParsedFloat(float):
    """A float from a file or the command line, which is likewise not assumed to be in SI units."""


def _validate_number(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(units.NUMBER, value.strip()):
        value = float(value)
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+([,' ]\d+)+(\.\d+)?(e\d+)?", value.strip()):
        raise ValueError(f"'{value}' has a decimal comma or a thousands separator; write 1.5 or 1500")
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"expected a plain number, such as 25 or 8e9, not {describe_value(value)}")
    if value != value or abs(value) >= 1e30:  # type: ignore[operator]
        raise ValueError("expected a finite number below 1e30")
    return float(value)


def describe_value(value: Any) -> str:
    """Return a short description of `value` for an error message."""
    if isinstance(value, dict | list | tuple):
        return "a section with keys" if isinstance(value, dict) else "a list"
    return "an empty value" if value is None else f"'{str(value)[:40]}'"


class Unit:
    """Marks a float as having a dimension."""

    def __init__(self, dimension: Dimension) -> None:
        self.dimension = dimension

    def validate_quantity(self, value: Any) -> float:
        if isinstance(value, ParsedInt | ParsedFloat):
            return self.dimension.validate_unitless(_validate_number(value))
        if isinstance(value, str):
            value = self.dimension.parse(value)
        elif isinstance(value, bool) or not isinstance(value, Real):
            raise ValueError(
                f"expected {self.dimension.name}, such as {self.dimension.example}, not {describe_value(value)}"
            )
        return _validate_number(value)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        serializer = core_schema.plain_serializer_function_ser_schema(self.dimension.format, when_used="json")
        return core_schema.no_info_before_validator_function(
            self.validate_quantity, handler(source), serialization=serializer
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        pattern = rf"^\s*{units.NUMBER}\s*[^\d\s,.]"
        return {"anyOf": [{"type": "string", "pattern": pattern, "examples": [self.dimension.example]}, {"const": 0}]}


def _validate_integer(value: Any) -> int:
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    number = _validate_number(value)
    if number != math.floor(number):
        raise ValueError(f"expected a whole number, not {number:g}")
    return int(number)


def _validate_fraction(value: Any) -> float:
    if isinstance(value, str) and value.rstrip().endswith("%"):
        return _validate_number(value.rstrip()[:-1]) / 100
    return _validate_number(value)


def _validate_cycles(value: Any) -> float:
    has_unit = isinstance(value, str) and re.fullmatch(rf"{units.NUMBER}\s*[a-zA-Z]+", value.strip())
    return _validate_number(units.CYCLES.parse(value) if has_unit else value)


def _validate_name(value: Any) -> str:
    name = str(value) if isinstance(value, int) and not isinstance(value, bool) else value
    if not isinstance(name, str) or not 0 < len(name) <= 100 or not name.isprintable():
        raise ValueError(f"expected a name of 1 to 100 printable characters, not {describe_value(value)!a}")
    return name


def _validate_positive(value: float) -> float:
    if value <= 0:
        raise ValueError("must be above zero")
    return value


_NON_NEGATIVE = Field(ge=0)
Positive = AfterValidator(_validate_positive)

Seconds = Annotated[float, _NON_NEGATIVE, Unit(units.TIME)]
Hertz = Annotated[float, Field(ge=1, le=MAX_EXACT_FLOAT), Unit(units.FREQUENCY)]
Bits = Annotated[float, _NON_NEGATIVE, Unit(units.SIZE)]
BitsPerSecond = Annotated[float, Field(gt=0), Unit(units.BANDWIDTH)]
PerSecond = Annotated[float, _NON_NEGATIVE, Unit(units.RATE)]
Metres = Annotated[float, _NON_NEGATIVE, Unit(units.LENGTH)]
Coordinate = Annotated[float, Unit(units.LENGTH)]
MetresPerSecond = Annotated[float, _NON_NEGATIVE, Unit(units.SPEED)]
Watts = Annotated[float, _NON_NEGATIVE, Unit(units.POWER)]
Joules = Annotated[float, _NON_NEGATIVE, Unit(units.ENERGY)]
PerTime = Annotated[float, _NON_NEGATIVE, Unit(units.PER_TIME)]
PerBit = Annotated[float, _NON_NEGATIVE, Unit(units.PER_BIT)]
Ratio = Annotated[float, Field(gt=0), Unit(units.RATIO)]

Signed = Annotated[float, BeforeValidator(_validate_number)]
Number = Annotated[float, _NON_NEGATIVE, BeforeValidator(_validate_number)]
Cycles = Annotated[float, _NON_NEGATIVE, BeforeValidator(_validate_cycles, json_schema_input_type=float | str)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_validate_fraction, json_schema_input_type=float | str)]
Count = Annotated[int, _NON_NEGATIVE, BeforeValidator(_validate_integer)]
Name = Annotated[str, BeforeValidator(_validate_name)]
