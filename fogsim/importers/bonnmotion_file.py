"""Parses BonnMotion's movement format: a line for each node, of `time x y` waypoints, or `time x y z` after `#3D`."""

import re

import numpy as np

from fogsim.importers.table import Floats

_3D_HEADER = re.compile(r"^[ \t]*#[ \t]*3D\s*$", re.I | re.M)
_MIN_DETECTED_VALUES = 6  # Two waypoints.


def _list_data_lines(text: str) -> list[tuple[int, str]]:
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [(line_number, line) for line_number, line in enumerate(lines, 1) if line]


def is_bonnmotion_text(text: str) -> bool:
    """Return whether `text` has the 3-D header, or lines that all start at time 0, some with several waypoints."""
    lines = [line for _, line in _list_data_lines(text)]
    starts_at_zero = all(re.match(r"0(\.0*)?\s+[-\d.]", line) for line in lines)
    has_movement = starts_at_zero and any(len(line.split()) >= _MIN_DETECTED_VALUES for line in lines)
    return has_movement or bool(_3D_HEADER.search(text))


def parse_bonnmotion_text(source: str, text: str) -> dict[str, Floats]:
    """Return each node's waypoints, keyed by its index. Raise a ValueError that names the invalid line."""
    rows = {
        f"{source}, line {line_number}": _parse_values(f"{source}, line {line_number}", line)
        for line_number, line in _list_data_lines(text)
    }
    # Without the header, a file is 3-D only if it is invalid as 2-D and valid as 3-D.
    errors = []
    for axes in ["time x y z"] if _3D_HEADER.search(text) else ["time x y", "time x y z"]:
        try:
            return {str(index): _split_waypoints(*row, axes) for index, row in enumerate(rows.items())}
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def _parse_values(location: str, line: str) -> Floats:
    try:
        values = np.array(line.split(), float)
    except ValueError as error:
        raise ValueError(f"{location}: expected numbers separated by spaces; {str(error)[:100]}") from None
    if not np.isfinite(values).all():
        raise ValueError(f"{location}: {values[~np.isfinite(values)][0]} is not a finite number")
    return values


def _split_waypoints(location: str, values: Floats, axes: str) -> Floats:
    width = len(axes.split())
    if len(values) % width:
        raise ValueError(f"{location}: has {len(values)} values, but each waypoint has {width} ({axes})")
    waypoints = values.reshape(-1, width)
    times = waypoints[:, 0]
    for index in np.flatnonzero(np.diff(times) < 0)[:1]:
        raise ValueError(
            f"{location}: time {times[index + 1]:g} follows time {times[index]:g}; times must not decrease"
        )
    return waypoints
