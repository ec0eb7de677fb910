"""A scenario before validation: plain data with the source location of each value."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fogsim.errors import Problem, ScenarioError
from fogsim.importers.text import DEPTH_LIMIT_MESSAGE, MAX_DEPTH
from fogsim.importers.validation import normalize_name

Key = tuple[str | int, ...]
_CODE_FILE = re.compile(r"(.+\.py):(\w+)")


@dataclass(frozen=True)
class SourceLocation:
    """The file and line of a value. A file has a higher `layer` than one that it extends; overrides are highest."""

    source: str
    line: int | None = None
    layer: int = 0

    def make_problem(self, cause: str, key: str = "") -> Problem:
        return Problem(cause, key, self.source, self.line)


class LocatedMapping(dict[str, Any]):
    """A mapping, with the source location of each entry."""

    def __init__(self, location: SourceLocation) -> None:
        self.location = location
        self.locations: dict[str, SourceLocation] = {}

    def set_entry(self, key: str, value: Any, location: SourceLocation) -> None:
        self[key], self.locations[key] = value, location


class LocatedList(list[Any]):
    """A list, with the source location of each item."""

    def __init__(self) -> None:
        self.locations: list[SourceLocation] = []

    def add_item(self, value: Any, location: SourceLocation) -> None:
        self.append(value)
        self.locations.append(location)


def normalize_key(key: object, parents: Key) -> str:
    """Normalize `key`, unless it is user-defined: a swept path, a group's name, or a key in a policy's parameter."""
    is_user_defined = "policy" in parents[:-1] or parents[-1:] in (("vary",), ("runtimes",))
    return str(key) if is_user_defined else normalize_name(key)


def resolve_string(text: str, key: Key, base_directory: Path) -> str:
    """Return `text` with any path made absolute, so that `extends` and a change of directory do not affect it."""
    last_key = next((part for part in reversed(key) if isinstance(part, str)), "")
    if last_key.rpartition(".")[2] == "file":
        return _make_absolute(text, base_directory)
    if match := _CODE_FILE.fullmatch(text):
        return f"{_make_absolute(match[1], base_directory)}:{match[2]}"
    return unicodedata.normalize("NFC", text)  # As in data files, so that names with accents match.


def _make_absolute(path: str, base_directory: Path) -> str:
    return str((base_directory / Path(path.replace("\\", "/").replace("\0", "")).expanduser()).resolve())


def convert_to_document(value: Any, location: SourceLocation, key: Key = ()) -> Any:
    """Copy Python data into a document. Values that belong to a document already keep their locations."""
    if len(key) > MAX_DEPTH:
        raise ScenarioError(location.make_problem(DEPTH_LIMIT_MESSAGE))
    if isinstance(value, Mapping):
        mapping = LocatedMapping(value.location if isinstance(value, LocatedMapping) else location)
        for name, item in value.items():
            item_location = value.locations[name] if isinstance(value, LocatedMapping) else location
            mapping.set_entry(
                normalize_key(name, key),
                convert_to_document(item, item_location, (*key, normalize_key(name, key))),
                item_location,
            )
        return mapping
    if isinstance(value, np.ndarray | np.generic):
        return convert_to_document(value.tolist(), location, key)
    if isinstance(value, list | tuple | range):
        items = LocatedList()
        for index, item in enumerate(value):
            item_location = value.locations[index] if isinstance(value, LocatedList) else location
            items.add_item(convert_to_document(item, item_location, (*key, index)), item_location)
        return items
    return resolve_string(str(value), key, Path.cwd()) if isinstance(value, str | Path) else value


def find_location(document: LocatedMapping, path: Sequence[str | int]) -> tuple[SourceLocation, str]:
    """Return the location nearest to a validation error's `path`, and that path as a dotted key."""
    node: Any = document
    location = document.location
    key_parts: list[str] = []
    for part in path:
        if isinstance(node, LocatedMapping) and part in node:
            location, node = node.locations[str(part)], node[str(part)]
        elif isinstance(node, LocatedList) and isinstance(part, int) and part < len(node):
            location, node = node.locations[part], node[part]
            part = (
                node["name"] if isinstance(node, LocatedMapping) and len(key_parts) == 1 and node.get("name") else part
            )
        elif part in (0, "constant") or (isinstance(node, LocatedList) and part == "positions"):
            continue  # The user wrote the short form, which has no such level.
        else:
            node = None
        key_parts.append(str(part))
    return location, ".".join(key_parts)
