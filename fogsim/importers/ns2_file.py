"""Parses ns-2 movement files, whose Tcl commands give each node's start, and targets with a speed."""

import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from fogsim.importers.table import Floats

_AXES = ("X_", "Y_", "Z_")
_MOVEMENT = re.compile(r"\)\s+(setdest|set\s+[XYZ]_)\s")
_COMMAND = re.compile(
    r"""(?:\$\w+\s+at\s+(?P<time>\S+)\s+(?P<quote>["{])\s*)?
    \\?\$(?P<array>\w+)\((?P<index>\d{1,18})\)\s+(?:setdest|set\s+(?P<axis>[XYZ]_))\s
    (?P<arguments>[^"};]*)(?(quote)["}])[\s;]*""",
    re.VERBOSE,
)


class _Command(NamedTuple):
    time: float  # Negative infinity for a command that is not scheduled, since it runs before time 0.
    line_number: int
    axis: int | None  # That of `set`, or None for `setdest`.
    arguments: list[float]


def is_ns2_text(text: str) -> bool:
    return bool(_MOVEMENT.search(text))


def parse_ns2_text(source: str, text: str, counts: Counter[str]) -> dict[str, Floats]:
    """Return each node's waypoints of (time, x, y, z), keyed by its index, and add the skipped lines to `counts`."""
    commands: dict[tuple[str, int], list[_Command]] = defaultdict(list)
    skipped_lines = []
    for line_number, raw_line in enumerate(text.splitlines(), 1):
        line = raw_line.partition("#")[0].strip()
        try:
            if match := _COMMAND.fullmatch(line):
                commands[match["array"], int(match["index"])].append(_parse_command(match, line_number))
            elif re.search(r"\bsetdest|\bset\s+[XYZ]_", line):
                raise ValueError(
                    'expected $node_(0) set X_ 10, or $ns_ at 5 "$node_(0) setdest 20 30 1.5", '
                    f"with numbers and no Tcl variables, not: {line[:100]}"
                )
            elif line and "god_" not in line:
                skipped_lines.append(line_number)
        except ValueError as error:
            raise ValueError(f"{source}, line {line_number}: {error}") from None
    if skipped_lines:
        counts[f"lines skipped that are not movement commands, such as line {skipped_lines[0]}"] = len(skipped_lines)
    has_one_array = len({array for array, _ in commands}) == 1
    return {
        str(index) if has_one_array else f"{array}({index})": _replay_commands(source, commands[array, index])
        for array, index in sorted(commands)
    }


def _parse_number(name: str, token: str, minimum: float = -math.inf) -> float:
    try:
        value = float(token)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} '{token[:40]}' is not a finite number")
    if value < minimum:
        raise ValueError(f"{name} {token} is below {minimum:g}")
    return value


def _parse_command(match: re.Match[str], line_number: int) -> _Command:
    time = _parse_number("time", match["time"], 0) if match["time"] else -math.inf
    tokens, axis = match["arguments"].split(), match["axis"]
    if axis:
        if len(tokens) != 1:
            raise ValueError(f"set {axis} takes 1 value, not {len(tokens)}")
        return _Command(time, line_number, _AXES.index(axis), [_parse_number(axis, tokens[0])])
    if len(tokens) not in (3, 4):
        raise ValueError(f"setdest takes x, y, an optional z and a speed, not {len(tokens)} values")
    target = [_parse_number("coordinate", token) for token in tokens[:-1]]
    return _Command(max(time, 0.0), line_number, None, [*target, _parse_number("speed", tokens[-1], 0)])


def _replay_commands(source: str, commands: list[_Command]) -> Floats:
    """Each command ends the current leg where the node is. Then `set` jumps, and `setdest` starts a new leg."""
    commands.sort()
    position, start_count = [math.nan, math.nan, 0.0], 0
    for command in commands:
        if command.time > 0 or command.axis is None:
            break
        position[command.axis] = command.arguments[0]
        start_count += 1
    for axis, coordinate in zip(_AXES, position, strict=True):
        if math.isnan(coordinate):
            line_number = min(command.line_number for command in commands)
            raise ValueError(f"{source}, line {line_number}: the node has no initial position; add its 'set {axis}'")
    waypoints = [[0.0, *position]]
    arrival = waypoints[0]  # The end of the current leg.
    for time, _, axis_index, arguments in commands[start_count:]:
        start = waypoints[-1]
        if time < arrival[0]:
            fraction = (time - start[0]) / (arrival[0] - start[0])
            position = [a + fraction * (b - a) for a, b in zip(start[1:], arrival[1:], strict=True)]
        else:
            position = arrival[1:]
            _append_waypoint(waypoints, arrival)
        _append_waypoint(waypoints, arrival := [time, *position])
        if axis_index is not None:
            position[axis_index] = arguments[0]
            arrival = [time, *position]
        elif speed := arguments[-1]:
            target = [*arguments[:-1], position[2]][:3]
            arrival = [time + math.dist(position, target) / speed, *target]
    _append_waypoint(waypoints, arrival)
    return np.array(waypoints)


def _append_waypoint(waypoints: list[list[float]], waypoint: list[float]) -> None:
    if len(waypoints) > 1 and waypoints[-2][0] == waypoint[0]:  # A jump along X_ and then Y_ is one jump.
        waypoints.pop()
    if waypoint != waypoints[-1]:
        waypoints.append(waypoint)
