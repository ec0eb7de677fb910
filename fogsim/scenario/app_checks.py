"""The validation of apps against a scenario's other sections."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fogsim.errors import format_suggestion
from fogsim.importers.quantities import MAX_EXACT_FLOAT
from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.apps import App, list_runtime_groups
from fogsim.scenario.sections.nodes import DeviceGroup, FogGroup

MAX_RUNTIME_GROUPS = 256  # Every task of a block has a runtime for each.


class _Scenario(Protocol):
    @property
    def duration(self) -> float | None: ...
    @property
    def time_slot(self) -> float | None: ...
    @property
    def apps(self) -> Sequence[App]: ...
    @property
    def fogs(self) -> Sequence[FogGroup]: ...
    @property
    def devices(self) -> Sequence[DeviceGroup]: ...
    @property
    def has_cloud(self) -> bool: ...
    def select_replayed_rows(self, app: App) -> NDArray[np.intp]: ...


def check_apps(scenario: _Scenario) -> None:
    """Raise KeyedError if an app does not fit the time slots or the node groups, or replays tasks without work."""
    for index, app in enumerate(scenario.apps):
        if app.arrivals and app.arrivals.bernoulli is not None:
            _check_trial_count(scenario, "apps", index, "arrivals", "bernoulli")
        if app.runtimes:
            _check_runtime_groups(scenario, list(app.runtimes), "apps", index, "runtimes")
        elif app.replay and app.replay.trace.is_native:
            trace, rows = app.replay.trace, scenario.select_replayed_rows(app)
            if len(row_numbers := trace.rows[rows][trace.find_rows_without_work()[rows]]):
                cause = f"{app.replay.file.name}, row {row_numbers.min()}: the task has neither runtime nor cycles"
                hint = "a task table does not store runtimes by node group, so give the app its runtimes"
                raise KeyedError(f"{cause}; {hint}", "apps", index, "replay", "file")
    if (group_count := len(list_runtime_groups(scenario.apps))) > MAX_RUNTIME_GROUPS:
        raise KeyedError(f"runtimes name {group_count:,} groups, above the limit of {MAX_RUNTIME_GROUPS}", "apps")


def _check_trial_count(scenario: _Scenario, *key: str | int) -> None:
    if not scenario.time_slot:
        raise KeyedError("is a probability per slot, so it requires time_slot; add one, such as 100 ms", *key)
    device_count = max(group.size or 0 for group in scenario.devices)
    if device_count * (scenario.duration or 0.0) / scenario.time_slot > MAX_EXACT_FLOAT:
        raise KeyedError(f"devices x slots is above the limit of {MAX_EXACT_FLOAT:.0e}; lengthen time_slot", *key)


def _check_runtime_groups(scenario: _Scenario, names: list[str], *key: str | int) -> None:
    has_cpu = {group.name: True for group in scenario.fogs}
    has_cpu |= {group.name: bool(group.cpus or group.count_cpu_devices()) for group in scenario.devices}
    for name in names:
        if name == "cloud" and scenario.has_cloud:
            if name in has_cpu:
                raise KeyedError("is both the cloud and a group of nodes; rename the group", *key, name)
        elif name == "cloud" and name not in has_cpu:
            raise KeyedError("the scenario has 'cloud: none'; remove this runtime", *key, name)
        elif name not in has_cpu:
            suggestion = format_suggestion(name, [*has_cpu, *["cloud"] * scenario.has_cloud])
            raise KeyedError(f"no group of nodes is named '{name}'; {suggestion}", *key, name)
        elif not has_cpu[name]:
            raise KeyedError(f"the devices of '{name}' have no CPU; give them a cpu_speed, or remove this", *key, name)
