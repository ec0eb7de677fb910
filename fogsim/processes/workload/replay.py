"""Converts the rows of replayed files to tasks: assigns their devices and applies the apps' defaults."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fogsim.importers.table import Floats, is_missing
from fogsim.kernel.time_slots import TimeSlots
from fogsim.processes.workload.device_ids import NO_DEVICE, DeviceResolver, make_replay_error
from fogsim.records.schema import Columns
from fogsim.scenario.model import Scenario
from fogsim.scenario.runtime import compute_runtime
from fogsim.scenario.sections.apps import ATTRIBUTES, App
from fogsim.scenario.sections.arrivals import compute_arrival_horizon
from fogsim.scenario.sections.replay import DEADLINE_KEYS, WORK_KEYS, Labels
from fogsim.scenario.streams import make_random_stream


@dataclass(frozen=True)
class AssignedTrace:
    """The rows that become tasks, in order of creation."""

    app: App
    created: NDArray[np.float64]
    devices: NDArray[np.int32]  # Node indices.
    apps: NDArray[np.int32]  # Indices into `Workload.apps`.
    values: Columns
    notices: list[str]


def assign_replays(scenario: Scenario, members: dict[str, range], app_indices: dict[str, int]) -> list[AssignedTrace]:
    """Return the tasks of each app that replays a file."""
    resolver = DeviceResolver(scenario, members)
    return [_assign_rows(scenario, app, resolver, app_indices) for app in scenario.apps if app.replay]


def _assign_rows(scenario: Scenario, app: App, resolver: DeviceResolver, app_indices: dict[str, int]) -> AssignedTrace:
    assert app.replay
    trace, rows = app.replay.trace, scenario.select_replayed_rows(app)
    unrounded_row_count = trace.count_rows_before(scenario.duration or 0.0)
    row_count = trace.count_rows_before(compute_arrival_horizon(scenario.duration or 0.0, scenario.time_slot))
    selected_rows: Any = slice(row_count) if len(rows) == row_count else rows
    counts = {
        "rows at or after the duration create no task": len(trace.created) - unrounded_row_count,
        "rows after the last slot boundary create no task": unrounded_row_count - row_count,
        "rows outside the window create no task": trace.excluded_count,
        "rows are left to the other apps that they name": row_count - len(rows),
    }
    task_apps = Labels(np.zeros(len(rows), np.intp), app.task_names)
    if labels := trace.labels.get("app"):
        task_apps = Labels(labels.codes[selected_rows], app.task_names)
        is_absent = np.array(list(map(is_missing, labels.names)))[task_apps.codes]
        counts[f"rows with a missing app belong to '{app.name}'"] = int(is_absent.sum())
    has_device_column = "device" in trace.labels
    devices = resolver.get_nodes(app)[selected_rows] if has_device_column else np.full(len(rows), NO_DEVICE)
    if unassigned_count := int(np.count_nonzero(devices == NO_DEVICE)):
        counts["rows with a missing device get a random one"] = unassigned_count * has_device_column
        _draw_missing_devices(devices, scenario.seed, app, resolver, task_apps)
    codes = np.array([app_indices[name] for name in task_apps.names], np.int32)[task_apps.codes]

    def sample_attribute(key: str) -> Floats:
        values: Floats = getattr(app, key).sample(make_random_stream(scenario.seed, "replay", key, app.name), len(rows))
        return values

    created, columns = (
        trace.created[selected_rows],
        {key: column[selected_rows] for key, column in trace.values.items()},
    )
    values = app.complete_attributes(columns, sample_attribute)
    start_times = TimeSlots(scenario.time_slot).round_up_array(created) if scenario.time_slot else created
    _convert_deadlines_to_due(app, start_times, values)
    if app.runtimes and not columns.keys().isdisjoint(WORK_KEYS):
        lacks_work = trace.find_rows_without_work()[selected_rows]
        counts["rows without work draw from the app's runtimes"] = int(lacks_work.sum())
        counts["rows have their own work, which replaces the app's runtimes"] = int((~lacks_work).sum())
    for key, column in columns.items():
        missing_count = int(np.count_nonzero(np.isnan(column)))
        if attribute := app.get_default_attribute(key):
            counts[f"rows with a missing {key} take the app's {attribute}"] = missing_count
        elif not trace.is_native and not (app.runtimes and key in WORK_KEYS):
            effect = "have no deadline" if key in DEADLINE_KEYS else f"take the default {key}"
            counts[f"rows with an empty cell {effect}"] = missing_count
    messages = [
        f"{count} {description}" for description, count in (counts | trace.counts).items() if count
    ] + resolver.notices[app.name]
    replaced_keys = [
        key
        for key in app.list_given_keys(*ATTRIBUTES)
        if key not in app.sampled_attributes and getattr(app, key).bounds != (0, 0)
    ]
    if replaced_keys and not trace.is_native:
        messages.append(f"the file's columns replace the app's {', '.join(replaced_keys)}")
    notices = [f"apps.{app.name}: {'; '.join(messages)}"] * bool(messages)
    return AssignedTrace(app, created, devices.astype(np.int32), codes, values, notices)


def _draw_missing_devices(
    devices: NDArray[np.intp], seed: int, app: App, resolver: DeviceResolver, task_apps: Labels
) -> None:
    """Replace each `NO_DEVICE` in `devices` with a random device that runs the row's app."""
    uniform_samples = make_random_stream(seed, "replay", "device", app.name).random(len(devices))
    # Names that no group lists all go to the same devices.
    effective_names = [name if name in resolver.listed_apps else app.name for name in task_apps.names]
    for name in dict.fromkeys(effective_names):
        if (
            rows := np.array([other == name for other in effective_names])[task_apps.codes] & (devices == NO_DEVICE)
        ).any():
            ranges = [resolver.members[group.name] for group in resolver.get_app_groups(app, name)]
            candidate_nodes = np.concatenate([np.arange(nodes.start, nodes.stop) for nodes in ranges])
            devices[rows] = candidate_nodes[(uniform_samples[rows] * len(candidate_nodes)).astype(np.intp)]


def _convert_deadlines_to_due(app: App, created: Floats, values: Columns) -> None:
    """Replace `deadline` and `slack` in `values` with `due`, since missing cells can mix the three."""
    missing = np.full(len(created), np.nan)
    due = values.get("due", missing)
    if "deadline" in values:
        due = np.where(np.isnan(due), created + values.pop("deadline"), due)
    if "slack" in values:
        slack, runtime = values.pop("slack"), values.get("runtime", missing)
        cpu = np.maximum(np.floor(values.get("cpu", missing)), 1)
        runtime = compute_runtime(runtime, values.get("cycles", missing), cpu)
        if count := int((np.isnan(runtime) & ~np.isnan(slack)).sum()):
            raise make_replay_error(app, f"slack with cycles needs cpu, which {count} rows lack; give the app a cpu")
        due = np.where(np.isnan(due), created + runtime + slack, due)
    values["due"] = due
