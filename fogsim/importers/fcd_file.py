"""Reads SUMO's floating car data (`--fcd-output`): a `timestep` for each time, with each vehicle or person."""

import re
from pathlib import Path

from fogsim.importers.table import Table
from fogsim.importers.text import iter_xml

MAX_BYTES = 500_000_000
_GEO_OPTION = "fcd-output.geo"
_TRUE_PATTERN = "true|yes|on|1|x|t"  # The values that SUMO reads as true.
_GEO_COMMENT = re.compile(rf"""<{_GEO_OPTION}\s+value=["']({_TRUE_PATTERN})["']""", re.I)


def read_fcd(path: Path) -> tuple[Table, bool]:
    """Return the positions, and whether the file's configuration declares that x is longitude and y is latitude."""
    records, is_geographic = [], False
    for event, element in iter_xml(path, MAX_BYTES):
        if event == "comment":  # SUMO writes its configuration as a comment, or else as elements.
            is_geographic |= bool(_GEO_COMMENT.search(element.text or ""))
        elif element.tag == _GEO_OPTION:
            is_geographic |= bool(re.fullmatch(_TRUE_PATTERN, element.get("value", ""), re.I))
        elif element.tag == "timestep":
            records += [
                {"time": element.get("time"), "id": child.get("id"), "x": child.get("x"), "y": child.get("y")}
                for child in element
                if child.tag != "container"
            ]
            element.clear()
    if not records:
        raise ValueError(f"{path.name} contains no timestep with a vehicle; write it with SUMO's --fcd-output")
    row_names = [f"{record['id']} at time {record['time']}" for record in records]
    return Table.from_records(path.name, "vehicle", row_names, records), is_geographic
