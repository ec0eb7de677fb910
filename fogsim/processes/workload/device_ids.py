"""Maps the ids in the `device` columns of all replayed files to nodes, so that one id is one device."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fogsim.errors import Problem, ScenarioError, format_suggestion
from fogsim.importers.columns import normalize_label, remove_zero_fraction
from fogsim.importers.table import is_missing
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.apps import App
from fogsim.scenario.sections.nodes import DeviceGroup
from fogsim.scenario.sections.replay import Labels

NO_DEVICE = -1
_INDEX = re.compile(r"0|[1-9]\d{0,8}")
_DIGITS = re.compile(r"\d+")


def make_replay_error(app: App, cause: str) -> ScenarioError:
    return ScenarioError(Problem(cause, f"apps.{app.name}.replay"))


class _Assignment(NamedTuple):
    """The nodes that indices or new ids denote for the apps that run on `groups`."""

    nodes: dict[str, int]
    groups: frozenset[str]
    app_name: str


class DeviceResolver:
    """An id is a file id or a node name; else an index into the app's devices; else it gets an unused device."""

    def __init__(self, scenario: Scenario, members: dict[str, range]) -> None:
        self.scenario, self.members = scenario, members
        self.listed_apps = {name for group in scenario.devices for name in group.apps or ()}
        self.groups_by_app: dict[str, list[DeviceGroup]] = {app.name: [] for app in scenario.apps}
        for group, app in scenario.iter_sources():
            self.groups_by_app[app.name].append(group)
        self.nodes_by_app: dict[str, dict[str, int]] = {}
        self.notices: dict[str, list[str]] = {app.name: [] for app in scenario.apps}
        self.ids_by_app: dict[str, list[str]] = {}  # The canonical text of each label.
        self.assignments: list[_Assignment] = []
        new_ids: dict[frozenset[str], dict[str, list[str]]] = {}
        for app in scenario.apps:
            if app.replay and "device" in app.replay.trace.labels and (ids := self._resolve_known_ids(app)):
                groups = frozenset(group.name for group in self._get_groups(app) if not group.file_ids)
                new_ids.setdefault(groups, {})[app.name] = ids
        for groups in sorted(new_ids, key=len):  # An id that two apps share needs a device that runs both.
            self._assign_new_ids(groups, new_ids[groups])

    def get_nodes(self, app: App) -> NDArray[np.intp]:
        """Return the node of each row of the app's trace, or `NO_DEVICE` for a missing id."""
        nodes = self.nodes_by_app[app.name]
        label_nodes = np.array([nodes.get(name, NO_DEVICE) for name in self.ids_by_app[app.name]], np.intp)
        return label_nodes[_get_device_labels(app).codes]

    @cached_property
    def node_names(self) -> dict[int, str]:
        pairs = (zip(self.members[g.name], g.list_node_names(g.size or 0), strict=True) for g in self.scenario.devices)
        return dict(chain.from_iterable(pairs))

    @cached_property
    def nodes_by_name(self) -> dict[str, int]:
        return {_canonicalize_id(name): node for node, name in self.node_names.items()}

    @cached_property
    def nodes_by_file_id(self) -> dict[str, list[int]]:
        nodes: dict[str, list[int]] = {}
        for group in self.scenario.devices:
            for ids in group.id_columns:
                for node, file_id in zip(self.members[group.name], ids, strict=True):
                    if file_id:
                        nodes.setdefault(_canonicalize_id(file_id), []).append(node)
        return nodes

    def get_app_groups(self, app: App, *task_names: str) -> list[DeviceGroup]:
        """Return the groups that run `app`, or one of the `task_names` of its `app` column."""
        groups = [group for group in self.groups_by_app[app.name] if group.runs_app(app.name, *task_names)]
        if not groups:
            raise make_replay_error(app, f"no device runs '{task_names[0]}'; add it to the apps of a group of devices")
        return groups

    def _get_groups(self, app: App) -> list[DeviceGroup]:
        return self.get_app_groups(app, *app.task_names)

    def _make_id_error(self, app: App, name: str, cause: str) -> ScenarioError:
        assert app.replay
        is_named = np.array([other == name for other in self.ids_by_app[app.name]])
        rows = app.replay.trace.rows[is_named[_get_device_labels(app).codes]]
        location = f", row {rows.min()}" if len(rows) else ""
        return make_replay_error(app, f"{app.replay.file.name}{location}, the column of devices: {cause}")

    def _make_unknown_id_error(self, app: App, name: str) -> ScenarioError:
        known_names = [*list(self.nodes_by_file_id)[:1000], *list(self.nodes_by_name)[:1000]]
        return self._make_id_error(
            app, name, f"no device is named '{name[:40]}'; {format_suggestion(name, dict.fromkeys(known_names))}"
        )

    def _match_numeric_ids(self, app: App, ids: list[str], used_codes: list[int]) -> None:
        """Replace each unknown item of `ids` by the file id that differs only in leading zeros, which Excel removes."""
        groups = self._get_groups(app)
        file_ids_by_number: dict[str, set[str]] = {}
        for file_id in (_canonicalize_id(text) for group in groups for texts in group.id_columns for text in texts):
            if file_id.isdecimal():
                file_ids_by_number.setdefault(file_id.lstrip("0"), set()).add(file_id)
        taken_ids, has_only_file_ids = set(ids), all(group.file_ids for group in groups)
        for code in used_codes if file_ids_by_number else ():
            name = ids[code]
            matches = sorted(file_ids_by_number.get(name.lstrip("0"), ())) if name.isdecimal() else []
            if not matches or name in self.nodes_by_file_id or name in self.nodes_by_name:
                continue
            if len(matches) > 1 or matches[0] in taken_ids or not has_only_file_ids:
                cause = f"'{name[:40]}' is nearly '{matches[0][:40]}'; write ids with the same leading zeros"
                raise self._make_id_error(app, name, cause)
            ids[code] = matches[0]
            taken_ids.add(matches[0])

    def _resolve_known_ids(self, app: App) -> list[str]:
        """Resolve file ids, node names and indices, and return the other ids."""
        assert app.replay
        labels, is_native = _get_device_labels(app), app.replay.trace.is_native
        ids = self.ids_by_app[app.name] = list(map(_canonicalize_id, labels.names))
        used_codes = np.flatnonzero(np.bincount(labels.codes[self.scenario.select_replayed_rows(app)])).tolist()
        if not is_native:
            self._match_numeric_ids(app, ids, used_codes)
        used_names = {ids[code] for code in used_codes}
        by_name, by_file_id = self.nodes_by_name, {} if is_native else self.nodes_by_file_id
        known_names = [name for name in ids if name in by_name or name in by_file_id]
        names = list(dict.fromkeys([*known_names, *(name for name in ids if not is_missing(name))]))
        groups = [] if is_native else self._get_groups(app)
        app_nodes = list(chain.from_iterable(self.members[group.name] for group in groups))
        app_node_set = set(app_nodes)
        nodes = self.nodes_by_app[app.name] = {}
        for name in known_names:
            if name not in by_file_id:
                nodes[name] = by_name[name]
                continue
            candidates = {*by_file_id[name], by_name.get(name, by_file_id[name][0])}
            matches = sorted(candidates & app_node_set or candidates)
            if len(matches) > 1 and name in used_names:
                devices = " or ".join(self.node_names[node] for node in matches[:2])
                raise self._make_id_error(app, name, f"'{name[:40]}' may be {devices}; give each device a unique id")
            nodes[name] = matches[0]
        unknown_names = [name for name in names if name not in nodes and (name in used_names or not nodes)]

        are_indices = all(_INDEX.fullmatch(name) and int(name) < len(app_nodes) for name in names)
        if are_indices and (unknown_names or not app_node_set.issuperset(nodes.values())):
            for name in (name for name, node in nodes.items() if node != app_nodes[int(name)]):
                cause = f"'{name}' may be the id of {self.node_names[nodes[name]]}, or the index of "
                cause += f"{self.node_names[app_nodes[int(name)]]}; use only ids that the devices' files have"
                raise self._make_id_error(app, name, cause)
            nodes.update((name, app_nodes[int(name)]) for name in names)
            group_names = frozenset(group.name for group in groups)
            for name, node in self._get_assigned_nodes(group_names).items():
                if nodes.get(name, node) != node:
                    raise self._make_conflict_error(app, name)
            self.assignments.append(_Assignment(nodes, group_names, app.name))
            if any(group.file_ids for group in groups):
                self.notices[app.name].append("the device numbers match no file id, and are read as indices from 0")
            return []

        uses_node_names = any(name not in self.nodes_by_file_id for name in nodes)
        if unknown_names and (uses_node_names or all(group.file_ids for group in groups)):
            raise self._make_unknown_id_error(
                app, next((n for n in unknown_names if n in used_names), unknown_names[0])
            )
        return unknown_names

    def _get_assigned_nodes(self, groups: frozenset[str]) -> dict[str, int]:
        """Return the node of each index and new id of the apps that share one of `groups`."""
        return dict(chain.from_iterable(other.nodes.items() for other in self.assignments if other.groups & groups))

    def _make_conflict_error(self, app: App, name: str) -> ScenarioError:
        nodes, _, other_app = next(other for other in self.assignments if name in other.nodes)
        cause = f"'{name[:40]}' is {self.node_names[nodes[name]]} in the app '{other_app}', but would be another device"
        return self._make_id_error(app, name, f"{cause} here; use node names, or run both apps on the same groups")

    def _assign_new_ids(self, groups: frozenset[str], ids_by_app: dict[str, list[str]]) -> None:
        """Give each id an unused device of `groups`, in natural sort order."""
        apps = [app for app in self.scenario.apps if app.name in ids_by_app]
        group_nodes = [node for name, nodes in self.members.items() if name in groups for node in nodes]
        group_node_set = set(group_nodes)
        used_nodes = {node for assignment in self.assignments for node in assignment.nodes.values()}
        free_nodes = (node for node in group_nodes if node not in used_nodes)
        first_apps = {name: app for app in reversed(apps) for name in ids_by_app[app.name]}
        assigned_nodes = self._get_assigned_nodes(groups)
        if len(apps) > 1 or assigned_nodes or self.nodes_by_file_id:  # One file's ids are checked when it is read.
            ids_by_fuzzy_key = {_make_fuzzy_key(name): name for name in chain(self.nodes_by_file_id, assigned_nodes)}
            for name, app in first_apps.items():
                other = ids_by_fuzzy_key.setdefault(_make_fuzzy_key(name), name)
                if other != name and name not in assigned_nodes and first_apps.get(other) is not app:
                    raise self._make_id_error(app, name, f"'{name[:40]}' is nearly '{other[:40]}'; write the two alike")
        nodes: dict[str, int] = {}
        for name in _sort_naturally(first_apps):
            app, node = first_apps[name], assigned_nodes[name] if name in assigned_nodes else next(free_nodes, None)
            if node is None:
                files = " and ".join(dict.fromkeys(app.replay.file.name for app in apps if app.replay))
                id_count = len(first_apps) + len(used_nodes & group_node_set)
                cause = (
                    f"{files}: {id_count:,} different devices, but {len(group_nodes):,} without a file id run the app"
                )
                raise make_replay_error(app, f"{cause}; raise devices.count, or leave the device column out")
            if node not in group_node_set:
                raise self._make_conflict_error(app, name)
            nodes[name] = node
        self.assignments.append(_Assignment(nodes, groups, apps[0].name))
        for app in apps:
            ids = ids_by_app[app.name]
            self.nodes_by_app[app.name].update((name, nodes[name]) for name in ids)
            example_id = min(ids, key=nodes.__getitem__)
            example = f"'{example_id[:20]}' is {self.node_names[nodes[example_id]]}"
            self.notices[app.name].append(
                f"the file's {len(ids)} device ids get a device each, in sorted order ({example})"
            )


def _get_device_labels(app: App) -> Labels:
    assert app.replay
    return app.replay.trace.labels["device"]


def _canonicalize_id(name: str) -> str:
    return remove_zero_fraction(name.strip())


def _make_fuzzy_key(name: str) -> str:
    return normalize_label(name).lstrip("0")


def _sort_naturally(names: Iterable[str]) -> list[str]:
    """Sort n2 before n10."""
    return sorted(names, key=lambda name: _DIGITS.sub(lambda digits: digits[0].zfill(30), name))
