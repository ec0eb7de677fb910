"""Checks the keys that name a group of fogs: `parent` and `attach`."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from fogsim.errors import format_suggestion
from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.nodes import DeviceGroup, FogGroup


def check_tiers(fogs: Sequence[FogGroup], devices: Sequence[DeviceGroup]) -> None:
    """Raise KeyedError for a reference to an unknown or empty group, and for a cycle of parents."""
    groups = {group.name: group for group in fogs}
    for index, group in enumerate(fogs):
        if group.parent == "cloud" and "cloud" not in groups:
            raise KeyedError("a fog with no parent links to the cloud; remove this", "fogs", index, "parent")
        _check_reference(group.parent, groups, "fogs", index, "parent")
    for index, device_group in enumerate(devices):
        _check_reference(device_group.attach, groups, "devices", index, "attach")
    try:
        TopologicalSorter({group.name: [group.parent] for group in fogs if group.parent is not None}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"forms the cycle {' -> '.join(cycle)}; the top tier must have no parent"
        raise KeyedError(cause, "fogs", list(groups).index(cycle[0]), "parent") from None


def _check_reference(name: str | None, groups: Mapping[str, FogGroup], *key: str | int) -> None:
    if name is None:
        return
    if name not in groups:
        raise KeyedError(f"no group of fogs is named '{name}'; {format_suggestion(name, groups)}", *key)
    if groups[name].size == 0:
        raise KeyedError(f"the group '{name}' has no fogs; raise its count, or name another group", *key)
