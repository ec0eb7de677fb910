"""The mean demands of an app's tasks, for the offered load."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fogsim.importers.table import Floats
from fogsim.scenario.model import Scenario
from fogsim.scenario.runtime import compute_runtime
from fogsim.scenario.sections.apps import App
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.streams import make_random_stream

_MAX_SAMPLE_COUNT = 16_384  # Of one app. The mean time to the next boundary is then within about 0.002 slots.
_TOTAL_SAMPLE_COUNT = 2**21


@dataclass(frozen=True)
class TaskClass:
    """The tasks of an app that can run on the same nodes."""

    share: float  # Of the app's tasks.
    means: dict[str, Floats]  # Each attribute's mean, or its value in each replayed row.
    samples: dict[str, Floats]  # Only in slotted time, where rounding up depends on the whole distribution.
    runtimes: dict[str, Distribution[float]] | None
    time_slot: float

    def compute_usage(self, group_name: str | None, core_speed: float, holds_slots: bool) -> tuple[float, float]:
        """Return a task's mean cycles and memory x time on a group of nodes, or NaN if that cannot run it.

        With `holds_slots`, a task holds its resources until a slot boundary.
        """
        if self.runtimes and group_name not in self.runtimes:
            return math.nan, math.nan
        distribution = self.runtimes[group_name or ""] if self.runtimes else None
        runtime, demand, memory = _get_demands(self.means, core_speed)
        runtime = np.asarray(distribution.mean) if distribution else runtime
        cycles, memory_time = np.mean(runtime * demand), np.mean(runtime * memory) if memory.any() else 0.0
        if holds_slots and self.samples:
            runtime, demand, memory = _get_demands(self.samples, core_speed)
            if distribution:
                runtime = distribution.sample(make_random_stream(0, "runtimes"), len(self.samples["input"]))
            padding = self._compute_padding(runtime)
            cycles, memory_time = cycles + np.mean(padding * demand), memory_time + np.mean(padding * memory)
        return float(cycles), float(memory_time)

    def compute_sizes(self) -> Floats:
        """Return the mean input and output."""
        return np.array([np.mean(self.means[key]) for key in ("input", "output")])

    def compute_link_padding(self, bandwidth: float) -> Floats:
        """Return the mean times for which the input and the output hold a FIFO link after their last bit."""
        return np.array([self._compute_padding(self.samples[key] / bandwidth).mean() for key in ("input", "output")])

    def _compute_padding(self, durations: Floats) -> Floats:
        """Return the time from the end of each of `durations` to the next slot boundary."""
        slot_counts = np.minimum(durations / self.time_slot, 1e15)
        return np.asarray(np.maximum(np.ceil(slot_counts - 1e-9) - slot_counts, 0.0) * self.time_slot)


def _get_demands(task: dict[str, Floats], core_speed: float) -> tuple[Floats, Floats, Floats]:
    """Return the runtime, the CPU demand and the memory."""

    def get_column(key: str, default: float) -> Floats:
        values = task.get(key, np.nan)
        return np.where(np.isnan(values), default, values)

    demand = get_column("cpu", core_speed)
    return (
        compute_runtime(task.get("runtime", np.nan), get_column("cycles", 0.0), demand),
        demand,
        get_column("memory", 0.0),
    )


def iter_task_classes(scenario: Scenario, app: App) -> Iterator[TaskClass]:
    """Yield one class, or two if only some replayed rows take the app's `runtimes`."""
    if not app.replay:
        yield _make_task_class(scenario, app, {}, 1, 1.0, True)
        return
    trace, rows = app.replay.trace, scenario.select_replayed_rows(app)
    takes_runtimes = trace.find_rows_without_work()[rows] if app.runtimes else np.zeros(len(rows), bool)
    for has_runtimes in (False, True):
        if len(class_rows := rows[takes_runtimes == has_runtimes]):
            columns = {key: column[class_rows] for key, column in trace.values.items()}
            yield _make_task_class(scenario, app, columns, len(class_rows), len(class_rows) / len(rows), has_runtimes)


def _make_task_class(
    scenario: Scenario, app: App, columns: dict[str, Floats], row_count: int, share: float, has_runtimes: bool
) -> TaskClass:
    means = app.complete_attributes(columns, lambda key: np.full(row_count, getattr(app, key).mean))
    samples = {}
    if scenario.time_slot:
        copy_count = math.ceil(min(_MAX_SAMPLE_COUNT, _TOTAL_SAMPLE_COUNT / len(scenario.apps)) / row_count)
        samples = app.complete_attributes(
            {key: np.tile(column, copy_count) for key, column in columns.items()},
            lambda key: getattr(app, key).sample(make_random_stream(0, key), row_count * copy_count),
        )
    return TaskClass(share, means, samples, app.runtimes if has_runtimes else None, scenario.time_slot or 0.0)
