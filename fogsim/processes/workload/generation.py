"""Generates or replays a scenario's tasks, in blocks."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fogsim.kernel.time_slots import TimeSlots
from fogsim.processes.workload.arrival_times import ArrivalBlock, check_sampled_count, iter_arrivals
from fogsim.processes.workload.replay import AssignedTrace, assign_replays
from fogsim.records.schema import REQUEST_COLUMNS, Columns
from fogsim.scenario.model import Scenario
from fogsim.scenario.rate_profile import RateProfile
from fogsim.scenario.runtime import compute_runtime
from fogsim.scenario.sections.apps import App, list_runtime_groups
from fogsim.scenario.sections.arrivals import BLOCK_SIZE, compute_arrival_horizon
from fogsim.scenario.streams import make_random_stream
from fogsim.scenario.workload_limits import MAX_TASKS


class _BlockSource(Protocol):
    def take_tasks(self, time: float) -> Columns:
        """Return the next tasks created before `time`, in order."""


class Workload:
    """Blocks of tasks in order of creation. `device` is a node's index, and `app` an index into `apps`.

    If any app has `runtimes`, so has each block: a row for each task, with a column for each of `runtime_groups`.
    """

    def __init__(self, scenario: Scenario, members: dict[str, range]) -> None:
        self.scenario, self.members = scenario, members
        task_names = dict.fromkeys(name for app in scenario.apps for name in app.task_names)
        self.apps = list(dict.fromkeys([*(app.name for app in scenario.apps if app.name in task_names), *task_names]))
        self.app_indices = {name: index for index, name in enumerate(self.apps)}
        self.runtime_groups = list_runtime_groups(scenario.apps)
        self.time_slots = TimeSlots(scenario.time_slot) if scenario.time_slot else None
        self.assigned_traces = assign_replays(scenario, members, self.app_indices)
        self.notices = [notice for trace in self.assigned_traces for notice in trace.notices]
        used_apps = {app.name for _, app in scenario.iter_sources()}
        horizon = compute_arrival_horizon(scenario.duration or 0.0, scenario.time_slot)
        horizon_text = "after the last slot boundary" if scenario.time_slot else "at or after the duration"
        for app in scenario.apps:
            times = app.arrivals.times if app.arrivals else None
            if count := sum(time >= horizon for time in times or ()):
                self.notices.append(f"apps.{app.name}: {count} arrival times {horizon_text} create no task")
            if app.arrivals and app.name not in used_apps:
                self.notices.append(f"apps.{app.name}: no device runs it")

    def __iter__(self) -> Iterator[Columns]:
        scenario, duration, task_count = self.scenario, self.scenario.duration or 0.0, 0
        sources: list[_BlockSource] = [
            _GeneratedSource(self, app, group.name) for group, app in scenario.iter_sources() if app.arrivals
        ]
        sources += [_ReplayedSource(self, trace) for trace in self.assigned_traces]
        window_count = math.ceil(scenario.expected_task_count / max(BLOCK_SIZE, 100 * len(sources))) or 1
        for end_time in _list_window_ends(scenario, window_count):
            if blocks := [block for source in sources if len((block := source.take_tasks(end_time))["created"])]:
                tasks = _merge_blocks(blocks)
                if self.time_slots:
                    tasks = _round_to_slots(tasks, self.time_slots, duration)
                task_count += len(tasks["created"])
                check_sampled_count(task_count, 2 * MAX_TASKS)
                if len(tasks["created"]):
                    yield tasks


def _list_window_ends(scenario: Scenario, window_count: int) -> list[float]:
    """Divide the run into `window_count` windows with equal expected numbers of tasks, which bounds a block's size."""
    duration = scenario.duration or 0.0
    rates: dict[RateProfile, float] = {}
    for group, app in scenario.iter_sources():
        if app.arrivals and (profile := app.arrivals.rate_profile):
            rates[profile] = rates.get(profile, 0.0) + (group.size or 0) * (app.arrivals.poisson or 0.0)
    if not rates or window_count == 1:
        return list(np.linspace(0, duration, window_count + 1)[1:].tolist())

    def count_profile_tasks(times: Any) -> Any:
        return sum(rate * profile.integrate_factor(times) for profile, rate in rates.items())

    task_count = scenario.expected_task_count
    constant_rate = max(task_count - count_profile_tasks(duration), 0.0) / duration
    targets = np.linspace(0, task_count, window_count + 1)[1:-1]
    lower_bounds, width = np.zeros(len(targets)), duration
    for _ in range(52):  # Bisection, to the precision of a float.
        width /= 2
        midpoints = lower_bounds + width
        is_below = count_profile_tasks(midpoints) + constant_rate * midpoints < targets
        lower_bounds = np.where(is_below, midpoints, lower_bounds)
    return [*lower_bounds.tolist(), duration]


def _round_to_slots(tasks: Columns, time_slots: TimeSlots, duration: float) -> Columns:
    """Move each task's creation to the next boundary, keeping the order. None is created from `duration` on."""
    created = time_slots.round_up_array(tasks["created"])
    # Only a replayed `due`, which is absolute, can precede the boundary.
    tasks = tasks | {"created": created, "due": np.maximum(time_slots.snap_array(tasks["due"]), created)}
    count = np.searchsorted(created, min(duration, time_slots.round_up(duration) or duration))
    return {key: column[:count] for key, column in tasks.items()}


def _concatenate_blocks(blocks: list[Columns]) -> Columns:
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]} if blocks[1:] else blocks[0]


def _merge_blocks(blocks: list[Columns]) -> Columns:
    if len(blocks) == 1:
        return blocks[0]
    tasks = _concatenate_blocks(blocks)
    order = np.argsort(tasks["created"], kind="stable")
    return {key: column[order] for key, column in tasks.items()}


class _RuntimeSampler:
    """Draws the `runtimes` column of one source. Each node group has its own random stream."""

    def __init__(self, workload: Workload, app: App, *stream_names: str) -> None:
        seed, self.group_count = workload.scenario.seed, len(workload.runtime_groups)
        self.samplers = [
            (index, app.runtimes[name], make_random_stream(seed, "runtimes", name, *stream_names))
            for index, name in enumerate(workload.runtime_groups)
            if app.runtimes and name in app.runtimes
        ]

    def sample_columns(self, sample_count: int, row_count: int) -> Columns:
        """Return the first `row_count` of `sample_count` rows, or no column if no app has `runtimes`."""
        if not self.group_count:
            return {}
        runtimes = np.full((row_count, self.group_count), math.inf)
        for index, distribution, rng in self.samplers:
            runtimes[:, index] = distribution.sample(rng, sample_count)[:row_count]
        return {"runtimes": runtimes}


class _GeneratedSource:
    """One app on one group of devices. Its samples depend neither on the block boundaries nor on the duration."""

    def __init__(self, workload: Workload, app: App, group_name: str) -> None:
        assert app.arrivals
        seed, self.duration = workload.scenario.seed, workload.scenario.duration or 0.0
        self.app, self.app_index, self.devices = app, workload.app_indices[app.name], workload.members[group_name]
        self.time_slots = workload.time_slots
        self.runtime_sampler = _RuntimeSampler(workload, app, group_name, app.name)
        self.streams = {name: make_random_stream(seed, name, group_name, app.name) for name in app.sampled_attributes}
        rng = make_random_stream(seed, "arrivals", group_name, app.name)
        self.arrival_blocks = iter_arrivals(app.arrivals, len(self.devices), self.duration, self.time_slots, rng)
        self.buffered_tasks = self._sample_tasks((np.empty(0), np.empty(0, int)))

    def take_tasks(self, time: float) -> Columns:
        blocks = [self.buffered_tasks]
        while not len(blocks[-1]["created"]) or blocks[-1]["created"][-1] < time:
            if (arrival_block := next(self.arrival_blocks, None)) is None:
                break
            blocks.append(self._sample_tasks(arrival_block))
        tasks = _concatenate_blocks(blocks)
        split_index = np.searchsorted(tasks["created"], time)
        self.buffered_tasks = {key: column[split_index:] for key, column in tasks.items()}
        return {key: column[:split_index] for key, column in tasks.items()}

    def _sample_tasks(self, arrival_block: ArrivalBlock) -> Columns:
        created, device = arrival_block
        # Tasks after the duration are drawn too, so that the others do not depend on it, but they are not stored.
        sample_count, count = len(created), int(np.searchsorted(created, self.duration))
        attributes = self.app.complete_attributes(
            {}, lambda name: getattr(self.app, name).sample(self.streams[name], sample_count)[:count].copy()
        )
        created, device = created[:count].copy(), device[:count]
        app = np.full(len(created), self.app_index, np.int32)
        nodes = (device + self.devices.start).astype(np.int32)
        tasks = make_request_columns(created, nodes, app, attributes, self.time_slots)
        return tasks | self.runtime_sampler.sample_columns(sample_count, count)


class _ReplayedSource:
    """One app's rows of a file."""

    def __init__(self, workload: Workload, trace: AssignedTrace) -> None:
        self.tasks, self.next_row = make_request_columns(trace.created, trace.devices, trace.apps, trace.values), 0
        row_count = len(trace.created)
        self.tasks |= _RuntimeSampler(workload, trace.app, trace.app.name).sample_columns(row_count, row_count)

    def take_tasks(self, time: float) -> Columns:
        start, self.next_row = self.next_row, int(np.searchsorted(self.tasks["created"], time))
        return {key: column[start : self.next_row] for key, column in self.tasks.items()}


def make_request_columns(
    created: NDArray[np.float64],
    device: NDArray[Any],
    app: NDArray[Any],
    attributes: Columns,
    time_slots: TimeSlots | None = None,
) -> Columns:
    """Make the task table's first columns from an app's `attributes`.

    With `time_slots`, a deadline counts from the boundary to which `created` will be rounded.
    """
    start_times = time_slots.round_up_array(created) if time_slots else created
    missing = np.full(len(created), math.nan)
    tasks = {"device": device, "app": app} | {name: attributes.get(name, missing) for name in REQUEST_COLUMNS[:-2]}
    # Whole hertz and bits, rounded down so that three thirds of a capacity never exceed it.
    tasks["cpu"], tasks["memory"] = np.maximum(np.floor(tasks["cpu"]), 1), np.floor(tasks["memory"])
    if "due" in attributes:
        due = attributes["due"]
    elif "slack" in attributes:
        due = start_times + compute_runtime(tasks["runtime"], tasks["cycles"], tasks["cpu"]) + attributes["slack"]
    else:
        due = start_times + attributes.get("deadline", missing)
    return tasks | {"created": created, "due": due}
