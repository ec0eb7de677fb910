"""Merges the layers of a document: `extends`, and dotted overrides."""

from collections.abc import Sequence
from typing import Any

from fogsim.errors import ScenarioError, format_suggestion
from fogsim.scenario.loading.document import (
    Key,
    LocatedList,
    LocatedMapping,
    SourceLocation,
    convert_to_document,
    normalize_key,
)
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.nodes import is_no_cloud
from fogsim.scenario.sections.topology import NETWORK_KEYS, Topology

GROUP_KEYS = ("fogs", "devices", "apps", "cells")
_UNMERGED_KEYS = ("policy", "topology", "placement", "arrivals", "vary", "mobility", "failures")


def merge_documents(base: LocatedMapping, overlay: LocatedMapping) -> LocatedMapping:
    """Merge `overlay` into `base` and return `base`. Sections merge key by key; any other value is replaced."""
    base.location = overlay.location
    for key, value in overlay.items():
        if key not in _UNMERGED_KEYS and _is_section(value) and _is_section(base.get(key)):
            value = merge_documents(base[key], value)
        base.set_entry(key, value, overlay.locations[key])
    return base


def _is_section(value: Any) -> bool:
    return isinstance(value, LocatedMapping) and not value.keys() & Distribution.list_kinds()


def apply_override(document: LocatedMapping, path: str, value: Any, location: SourceLocation) -> None:
    """Set the value at a dotted path, creating the missing parent sections."""
    key_parts = path.strip().split(".")
    if not all(key_parts):
        raise ScenarioError(location.make_problem("expected a dotted key, such as fogs.count", path))
    if normalize_key(key_parts[0], ()) == "policy" and set(GROUP_KEYS) & document.keys() == {"cells"}:
        for cell in list_groups(document, "cells"):
            _assign_value(cell, key_parts, value, location, path)
    else:
        _assign_value(document, key_parts, value, location, path)


def list_groups(document: LocatedMapping, key: str) -> list[LocatedMapping]:
    """Return the groups under one of `GROUP_KEYS`, whether one or a list was written."""
    value = document.get(key)
    return [
        group for group in (value if isinstance(value, LocatedList) else [value]) if isinstance(group, LocatedMapping)
    ]


def _assign_value(
    node: LocatedMapping | LocatedList,
    key_parts: list[str],
    value: Any,
    location: SourceLocation,
    path: str,
    key: Key = (),
) -> None:
    step: Any
    if isinstance(node, LocatedList):
        step, key_parts = _select_item(node, key_parts, location, path)
    else:
        is_group_selector = len(key) == 1 and key[0] in GROUP_KEYS and key_parts[0] in (str(node.get("name")), "0")
        if is_group_selector and len(key_parts) > 1:
            key_parts = key_parts[1:]
        step, key_parts = normalize_key(key_parts[0], key), key_parts[1:]
    child = node.get(step) if isinstance(node, LocatedMapping) else node[step]
    if key_parts and isinstance(child, LocatedMapping | LocatedList):
        _assign_value(child, key_parts, value, location, path, (*key, step))
        return
    if key_parts:
        if (*key, step) == ("cloud",) and is_no_cloud(child) and node.locations[step].layer == location.layer:
            raise ScenarioError(location.make_problem("contradicts cloud=none; remove one of them", path))
        section = LocatedMapping(location)
        if step == "policy" and child is not None:
            section.set_entry("name", child, node.locations[step])
        _assign_value(section, key_parts, value, location, path, (*key, step))
    node[step] = section if key_parts else convert_to_document(value, location, (*key, step))
    node.locations[step] = location


def _select_item(
    items: LocatedList, key_parts: list[str], location: SourceLocation, path: str
) -> tuple[int, list[str]]:
    """Return the index of the item that `key_parts` selects, and the remaining parts."""
    names = [
        str(item["name"]) if isinstance(item, LocatedMapping) and "name" in item else str(i)
        for i, item in enumerate(items)
    ]
    if key_parts[0] in names:
        return names.index(key_parts[0]), key_parts[1:]
    if key_parts[0].isdecimal() and int(key_parts[0]) < len(items):
        return int(key_parts[0]), key_parts[1:]
    if len(items) == 1 and isinstance(items[0], LocatedMapping):
        return 0, key_parts
    raise ScenarioError(
        location.make_problem(
            f"the list has no item named '{key_parts[0]}'; {format_suggestion(key_parts[0], names)}", path
        )
    )


def resolve_conflicts(document: LocatedMapping) -> None:
    """Move a top-level policy to the cells, and remove the inherited keys that a higher layer excludes."""
    if "policy" in document and set(GROUP_KEYS) & document.keys() == {"cells"}:
        policy, location = document.pop("policy"), document.locations["policy"]
        for cell in list_groups(document, "cells"):
            if "policy" in cell and cell.locations["policy"].layer == location.layer:
                raise ScenarioError(location.make_problem("the cell has a policy too; keep one of them", "policy"))
            cell.set_entry("policy", convert_to_document(policy, location, ("policy",)), location)
    topology, fogs = document.get("topology"), list_groups(document, "fogs")
    if isinstance(topology, LocatedMapping):
        _keep_highest_layer(topology, Topology.list_kinds())
        network_locations = [topology.locations[key] for key in topology.keys() & set(NETWORK_KEYS)]
    else:
        network_locations = [document.locations["topology"]] if hasattr(topology, "edges") else []
    # A network or a file defines its own nodes, which replace those inherited from a lower layer.
    if network_locations and len(fogs) == 1:
        _remove_inherited_keys(fogs[0], ("count", "placement"), network_locations[0].layer)
    for group in fogs + list_groups(document, "devices"):
        if isinstance(placement := group.get("placement"), LocatedMapping) and "file" in placement:
            _remove_inherited_keys(group, ("count",), placement.locations["file"].layer)
    for app in list_groups(document, "apps"):
        _keep_highest_layer(app, ("arrivals", "replay"))
    links = document.get("links")
    cloud_link = links.get("cloud") if isinstance(links, LocatedMapping) else None
    if is_no_cloud(document.get("cloud")) and isinstance(cloud_link, LocatedMapping):
        _remove_inherited_keys(cloud_link, list(cloud_link), document.locations["cloud"].layer)


def _keep_highest_layer(section: LocatedMapping, exclusive_keys: Sequence[str]) -> None:
    """Of the mutually exclusive keys, keep those of the highest layer."""
    if layers := [section.locations[key].layer for key in exclusive_keys if section.get(key) is not None]:
        _remove_inherited_keys(section, exclusive_keys, max(layers))


def _remove_inherited_keys(section: LocatedMapping, keys: Sequence[str], layer: int) -> None:
    for key in keys:
        if key in section and section.locations[key].layer < layer:
            del section[key]
