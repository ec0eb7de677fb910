"""Parses and formats quantities such as `3.8 GHz`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache

from fogsim.errors import format_suggestion

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_QUANTITY = re.compile(rf"({NUMBER})\s*(.*)", re.DOTALL)

_LARGE_PREFIXES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_SMALL_PREFIXES = {"m": Fraction(1, 10**3), "u": Fraction(1, 10**6), "n": Fraction(1, 10**9), "p": Fraction(1, 10**12)}
_BINARY_PREFIXES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_PREFIX_NAMES = {"kilo": 10**3, "mega": 10**6, "giga": 10**9, "tera": 10**12}

Factors = Mapping[str, Fraction | int]


def _add_prefixes(prefixes: Factors, units: Factors) -> dict[str, Fraction | int]:
    return {prefix + unit: scale * factor for prefix, scale in prefixes.items() for unit, factor in units.items()}


def _divide_units(units: Factors, divisors: Factors) -> dict[str, Fraction | int]:
    return {f"{unit}/{other}": Fraction(a) / b for unit, a in units.items() for other, b in divisors.items()}


def _make_aliases(factor: Fraction | int, names: str) -> Factors:
    return dict.fromkeys(names.split(), factor)


def _normalize_unit(unit: str) -> str:
    return "".join(re.sub(r"\bper\b", "/", unit).split()).replace("\u00b5", "u").replace("\u03bc", "u")


@dataclass(frozen=True, eq=False)
class Dimension:
    """A kind of quantity and its units, each as a multiple of the SI unit."""

    name: str
    example: str
    units: Factors
    display_units: tuple[str, ...]  # The units that `format` selects from, the SI unit first.
    decibels: Factors = field(default_factory=dict)  # Logarithmic units, with the value at 0 dB.

    def parse(self, text: str) -> float:
        """Return the SI value of a number and its unit, or raise a ValueError that names the cause."""
        match = _QUANTITY.fullmatch(text.strip()) if len(text) < 100 else None
        if not match:
            raise ValueError(f"'{text[:40]}' is not {self.name}; write a number and a unit, such as {self.example}")
        number, unit = match.groups()
        if re.match(r"[,'_.]?\s*\d", unit):
            raise ValueError(f"'{text}' has a decimal comma or a thousands separator; write 1.5 or 1500")
        if not unit:
            return self.validate_unitless(float(number))
        try:
            if reference_levels := [level for name, level in self.decibels.items() if name.lower() == unit.lower()]:
                return float(reference_levels[0]) * math.pow(10, float(number) / 10)
            # Exact fractions make `0.1 h` and `360 s` the same float.
            return float(Fraction(number) * self.get_unit_factor(unit))
        except OverflowError:
            raise ValueError(f"'{text}' is too large") from None

    def validate_unitless(self, number: float) -> float:
        """Return 0, which is equal in every unit. Raise a ValueError for any other `number`."""
        if number or not self.units:
            raise ValueError(f"{number:g} has no unit; write {self.name} with its unit, such as {self.example}")
        return 0.0

    def has_unit(self, unit: str) -> bool:
        """Return whether `unit` is one of this dimension's in some letter case."""
        return _normalize_unit(unit).lower() in self._lower_case_units

    @cached_property
    def _lower_case_units(self) -> set[str]:
        return {unit.lower() for unit in self.units}

    def get_unit_factor(self, unit: str) -> Fraction | int:
        """Return the SI value of one `unit`."""
        unit = _normalize_unit(unit)
        if unit in self.units:
            return self.units[unit]
        matches = {factor: name for name, factor in self.units.items() if name.lower() == unit.lower()}
        if len(matches) > 1:
            hint = " (B is a byte, b is a bit)" if self in (SIZE, BANDWIDTH) else ""
            raise ValueError(f"the unit '{unit}' is ambiguous; write {' or '.join(matches.values())}{hint}")
        if matches:
            return next(iter(matches))
        for other in DIMENSIONS:
            if other is not self and unit in (*other.units, *other.decibels):
                raise ValueError(f"'{unit}' measures {other.name}, but this is {self.name}, such as {self.example}")
        raise ValueError(
            f"unknown unit '{unit}' for {self.name}; {format_suggestion(unit, [*self.display_units, *self.decibels])}"
        )

    @lru_cache(maxsize=4096)  # noqa: B019 (dimensions are constants)
    def format(self, value: float) -> str:
        """Return short text that `parse` reads back as `value`."""
        if not self.units:
            return f"{10 * math.log10(value):.15g} dB"
        forms = [(f"{value / self.units[unit]:.12g}", unit) for unit in self.display_units]
        exact_forms = [form for form in forms if self.parse(" ".join(form)) == value]
        short_forms = [form for form in exact_forms if len(form[0]) < 6 and 0.1 <= float(form[0]) < 1000]
        return " ".join((short_forms or exact_forms or [(repr(value), self.display_units[0])])[0]).replace(" /", "/")


_TIMES: Factors = {
    **_make_aliases(1, "s sec secs second seconds"),
    **_make_aliases(60, "min mins minute minutes"),
    **_make_aliases(3600, "h hr hrs hour hours"),
    **_make_aliases(86400, "d day days"),
    **_add_prefixes(_SMALL_PREFIXES, {"s": 1, "sec": 1}),
    **_make_aliases(_SMALL_PREFIXES["m"], "millis millisecond milliseconds"),
    **_make_aliases(_SMALL_PREFIXES["u"], "micros microsecond microseconds"),
    **_make_aliases(_SMALL_PREFIXES["n"], "nanos nanosecond nanoseconds"),
}
_DATA_PREFIXES = {**_LARGE_PREFIXES, "K": 10**3, **_BINARY_PREFIXES}
_SIZE_NAMES = {"bit": 1, "bits": 1, "byte": 8, "bytes": 8}
_SIZES = _add_prefixes(_DATA_PREFIXES, {"b": 1, "B": 8}) | _add_prefixes(_DATA_PREFIXES | _PREFIX_NAMES, _SIZE_NAMES)
_BANDWIDTHS = {
    **_divide_units(_SIZES, {"s": 1, "sec": 1}),
    **_add_prefixes(_DATA_PREFIXES | {"m": 10**6, "g": 10**9}, {"bps": 1}),
    **_add_prefixes(_DATA_PREFIXES, {"Bps": 8}),
}
_RATES = _divide_units({"": 1, "tasks": 1}, _TIMES) | {"Hz": 1, "kHz": 1000}
_POWERS = _add_prefixes({**_LARGE_PREFIXES, **_SMALL_PREFIXES}, {"W": 1})
_ENERGIES = _add_prefixes({**_LARGE_PREFIXES, **_SMALL_PREFIXES}, {"J": 1, "Wh": 3600})
_LENGTHS: Factors = {
    **_make_aliases(1, "m meter meters metre metres"),
    **_make_aliases(1000, "km kilometers kilometres"),
    **_make_aliases(Fraction("0.3048"), "ft feet"),
    **_make_aliases(Fraction("1609.344"), "mi miles"),
    "cm": Fraction(1, 100),
    "mm": Fraction(1, 1000),
}
# An instruction counts as one cycle.
_INSTRUCTIONS = {f"{prefix}I": factor for prefix, factor in _LARGE_PREFIXES.items() if prefix}
_CYCLES = _add_prefixes(_LARGE_PREFIXES, {"cycles": 1}) | _INSTRUCTIONS
_FREQUENCIES = _add_prefixes(_LARGE_PREFIXES, {"Hz": 1}) | _add_prefixes(_INSTRUCTIONS, {"PS": 1})

TIME = Dimension("a time", "200 ms", _TIMES, ("s", "ms", "us", "h"))
FREQUENCY = Dimension("a frequency", "3.8 GHz", _FREQUENCIES, ("Hz", "kHz", "MHz", "GHz"))
CYCLES = Dimension("a number of cycles", "500 MI", _CYCLES, ("cycles", "MI", "GI"))
SIZE = Dimension("a size", "50 kB", _SIZES, ("bit", "B", "kB", "MB", "GB", "kbit", "Mbit", "KiB", "MiB", "GiB"))
BANDWIDTH = Dimension("a bandwidth", "2 Mbps", _BANDWIDTHS, ("bps", "kbps", "Mbps", "Gbps"))
RATE = Dimension("a rate", "30/min", _RATES, ("/s", "/min", "/h"))
LENGTH = Dimension("a distance", "500 m", _LENGTHS, ("m", "km"))
SPEED = Dimension("a speed", "15 m/s", _divide_units(_LENGTHS, {"s": 1, "h": 3600}), ("m/s", "km/h"))
POWER = Dimension("a power", "90 W", _POWERS, ("W", "mW", "kW"), {"dBm": _SMALL_PREFIXES["m"], "dBW": 1})
ENERGY = Dimension("an energy", "2 J", _ENERGIES, ("J", "nJ", "kJ", "kWh"))
PER_TIME = Dimension("a price per time", "0.05/h", _divide_units({"": 1}, _TIMES), ("/s", "/min", "/h"))
PER_BIT = Dimension("a price per size", "0.09/GB", _divide_units({"": 1}, _SIZES), ("/bit", "/GB", "/MB"))
RATIO = Dimension("a power ratio", "10 dB", {}, (), {"dB": 1})

DIMENSIONS = (TIME, FREQUENCY, SIZE, BANDWIDTH, RATE, LENGTH, SPEED, POWER, ENERGY, PER_BIT, RATIO, CYCLES)
