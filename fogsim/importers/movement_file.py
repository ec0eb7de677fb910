"""Detects ns-2 and BonnMotion movement files, and reads them as a table of waypoints."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from fogsim.importers.bonnmotion_file import is_bonnmotion_text, parse_bonnmotion_text
from fogsim.importers.ns2_file import is_ns2_text, parse_ns2_text
from fogsim.importers.table import LazyColumns, Table
from fogsim.importers.table_file import MAX_BYTES, TABLE_SUFFIXES
from fogsim.importers.text import get_format_suffix, read_text


def read_movement_file(path: Path, has_table_keys: bool) -> tuple[Table, Counter[str]] | None:
    """Return `time, device, x, y` and the counts for notices, or None if the file has neither format.

    Two waypoints of a device at one time are a jump. With `has_table_keys`, lines of numbers are a table.
    """
    suffix = get_format_suffix(path)
    if suffix in TABLE_SUFFIXES:
        return None
    text = read_text(path, MAX_BYTES)
    counts: Counter[str] = Counter()
    if suffix == ".ns_movements" or is_ns2_text(text):
        tracks = parse_ns2_text(path.name, text, counts)
    elif suffix == ".movements" or (not has_table_keys and is_bonnmotion_text(text)):
        tracks = parse_bonnmotion_text(path.name, text)
    else:
        return None
    if not tracks:
        raise ValueError(f"{path.name} contains no node positions")
    counts["devices have a height, which is ignored"] = sum(bool(track[:, 3:].any()) for track in tracks.values())
    time, x, y = np.concatenate([track[:, :3] for track in tracks.values()]).T
    device = np.repeat(np.arange(len(tracks)), [len(track) for track in tracks.values()])
    columns = {
        "time": pa.array(time),
        "device": pa.array(list(tracks)).take(device),
        "x": pa.array(x),
        "y": pa.array(y),
    }
    read_column = LazyColumns(lambda name: pa.chunked_array([columns[name]]))
    return Table(path.name, list(columns), read_column, np.arange(len(time)) + 1), +counts
