"""Parses the times and time windows that the analyses accept."""

import math

from fogsim.errors import FogsimError
from fogsim.importers.units import TIME

Time = float | str  # Seconds, or a number with its unit.


def parse_seconds(time: Time, parameter_name: str) -> float:
    try:
        seconds = TIME.parse(time) if isinstance(time, str) else float(time)
    except ValueError as error:
        raise FogsimError(f"{parameter_name}: {error}") from None
    if not seconds >= 0:
        raise FogsimError(f"{parameter_name}: expected a non-negative time, not {time}")
    return seconds


def parse_window(start: Time | None, end: Time | None) -> tuple[float, float]:
    """Return `start` and `end` in seconds. They default to 0 and infinity."""
    start_time = 0.0 if start is None else parse_seconds(start, "the window's start")
    end_time = math.inf if end is None else parse_seconds(end, "the window's end")
    if end_time < start_time:
        raise FogsimError(f"the window ends at {end_time:g} s, before its start at {start_time:g} s")
    return start_time, end_time
