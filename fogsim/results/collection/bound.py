"""A lower bound on the mean delay of any policy that starts every task. The manual has the proof."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.scenario.model import Scenario
from fogsim.scenario.runtime import compute_runtime
from fogsim.topology.layout import Layout

_CHUNK_SIZE = 32_768  # Tasks per chunk, so that temporary arrays stay in the CPU cache.
_COLUMNS = ("created", "input", "cpu", "memory", "runtime", "cycles")

Values = Any  # An array with one element per task, or a scalar if all tasks have the same value.


class _Chunk(NamedTuple):
    """Tasks that cannot start on their own device."""

    input: Values
    upload_time: Values
    arrival_time: NDArray[np.float64]
    usages: list[tuple[Values, Values]]  # Demand and holding time: of CPU and, if it is limited, of memory.

    def sum_values(self, values: Values) -> float:
        return float(values.sum() if np.ndim(values) else values * len(self.arrival_time))


class _OffloadedTasks:
    """Iterates over the tasks that must be offloaded, in chunks."""

    def __init__(self, tasks: pd.DataFrame, layout: Layout, scenario: Scenario) -> None:
        fogs = layout.nodes[layout.nodes["kind"] == "fog"]
        self.min_share = min((group.min_share for group in scenario.fogs), default=1.0)
        self.min_speed, self.max_speed = fogs["cpu_speed"].min(), fogs["cpu_speed"].max()
        self.capacities = [float(total) for key in ("capacity", "memory") if (total := fogs[key].sum()) < math.inf]
        self.columns = {key: _collapse_constant(tasks[key].to_numpy(float)) for key in _COLUMNS}
        self.device_codes = tasks["device"].array.codes

        device_rows = pd.Index(layout.nodes["name"]).get_indexer(tasks["device"].cat.categories)
        devices, access_links = layout.nodes.iloc[device_rows], layout.links[layout.links["kind"] == "access"]
        uplinks = access_links.groupby("source").agg({"bandwidth": "max", "latency": "min"}).reindex(device_rows)
        shares = devices["group"].map({group.name: group.min_share for group in scenario.devices}).to_numpy(float)
        device_columns = {key: uplinks[key].to_numpy(float) for key in ("bandwidth", "latency")} | {
            f"max_local_{key}": devices[column].to_numpy() / shares * (1 + 1e-9)
            for key, column in (("cpu", "capacity"), ("memory", "memory"))
        }
        self.device_columns = {key: _collapse_constant(values) for key, values in device_columns.items()}

    def __iter__(self) -> Iterator[_Chunk]:
        for start in range(0, len(self.device_codes), _CHUNK_SIZE):
            rows = slice(start, start + _CHUNK_SIZE)
            codes = self.device_codes[rows]
            columns = _select_rows(self.columns, rows) | _select_rows(self.device_columns, codes)
            columns["created"] = np.broadcast_to(columns["created"], len(codes))
            if np.any(has_cpu := columns["max_local_cpu"] > 0):
                # A NaN demand is one core, or no memory, and exceeds no limit.
                exceeds = (columns["cpu"] > columns["max_local_cpu"]) | (
                    columns["memory"] > columns["max_local_memory"]
                )
                columns = _select_rows(columns, np.flatnonzero(np.broadcast_to(~has_cpu | exceeds, len(codes))))
            if len(columns["created"]):
                upload_time = columns["input"] / columns["bandwidth"] + columns["latency"]
                yield _Chunk(
                    columns["input"], upload_time, columns["created"] + upload_time, self._list_usages(columns)
                )

    def _list_usages(self, columns: dict[str, Values]) -> list[tuple[Values, Values]]:
        def compute_usage(demand: Values, core_speed: float) -> tuple[Values, Values]:
            if self.min_share < 1:  # A partial grant is rounded to whole hertz and bits.
                demand = np.maximum(demand - 0.5 / self.min_share, 0)
            if not np.ndim(columns["cycles"]) and math.isnan(columns["cycles"]):
                return demand, columns["runtime"]
            return demand, compute_runtime(columns["runtime"], columns["cycles"], _fill_nan(columns["cpu"], core_speed))

        usages = [compute_usage(_fill_nan(columns["cpu"], self.min_speed), self.min_speed)]
        if len(self.capacities) > 1:
            # On a faster core, a task given in cycles holds its memory for less time.
            usages.append(compute_usage(_fill_nan(columns["memory"], 0.0), self.max_speed))
        return usages


def compute_delay_lower_bound(tasks: pd.DataFrame, layout: Layout, scenario: Scenario) -> float:
    """Return the bound for `tasks`, whatever other load the network has; NaN where the proof does not apply."""
    if not scenario.is_static or not scenario.cloud or tasks.empty or math.isnan(tasks["started"].to_numpy().min()):
        return math.nan
    offloaded = _OffloadedTasks(tasks, layout, scenario)
    task_count, total_upload_time, min_input, first_arrival, last_arrival = 0, 0.0, math.inf, math.inf, 0.0
    total_work, max_runtimes = np.zeros((2, len(offloaded.capacities)))
    for chunk in offloaded:
        task_count += len(chunk.arrival_time)
        total_upload_time += chunk.sum_values(chunk.upload_time)
        min_input = min(min_input, chunk.input.min())
        first_arrival = min(first_arrival, chunk.arrival_time.min())
        last_arrival = max(last_arrival, chunk.arrival_time.max())
        total_work += [chunk.sum_values(demand * runtime) for demand, runtime in chunk.usages]
        max_runtimes = np.maximum(max_runtimes, [runtime.max() for _, runtime in chunk.usages])
    if not task_count:
        return 0.0

    cloud_links = layout.links[layout.links["kind"] == "cloud"]
    cloud_delay = min_input / cloud_links["bandwidth"].max() + cloud_links["latency"].min() + scenario.cloud.startup
    period = last_arrival + cloud_delay - first_arrival
    early_count = task_count  # The maximum number of tasks that start on a fog within `cloud_delay` of their arrival.
    for resource, capacity in enumerate(offloaded.capacities):
        if total_work[resource] > capacity * period:
            for extension in (0.0, max_runtimes[resource] / offloaded.min_share):
                budget = capacity * (period + extension) * (1 + 1e-7)
                count = _count_within_budget(offloaded, task_count, resource, last_arrival + extension, budget)
                early_count = min(early_count, count)
    # A run's delays are differences of clock times, so they have the clock's rounding error.
    rounding_error = 8 * math.ulp(last_arrival + cloud_delay)
    return max(0.0, float(total_upload_time + cloud_delay * (task_count - early_count)) / len(tasks) - rounding_error)


def _count_within_budget(tasks: _OffloadedTasks, task_count: int, resource: int, horizon: float, budget: float) -> int:
    """Return the largest number of `tasks` whose use of `resource` before `horizon` sums to at most `budget`."""
    work, start = np.empty(task_count), 0  # The only full-length temporary array.
    for chunk in tasks:
        (demand, runtime), stop = chunk.usages[resource], start + len(chunk.arrival_time)
        np.multiply(demand, np.minimum(runtime, tasks.min_share * (horizon - chunk.arrival_time)), work[start:stop])
        start = stop
    if work.sum() <= budget:
        return task_count
    work.sort()
    return int(np.searchsorted(work.cumsum(out=work), budget, "right"))


def _collapse_constant(values: NDArray[np.float64]) -> Values:
    """Return a scalar if all `values` are identical, which includes all being NaN; otherwise `values`."""
    bits = values.view(np.int64)
    is_constant = all(
        (bits[start : start + _CHUNK_SIZE] == bits[0]).all() for start in range(0, len(bits), _CHUNK_SIZE)
    )
    return values[0] if is_constant else values


def _select_rows(columns: dict[str, Values], rows: Any) -> dict[str, Values]:
    return {key: values[rows] if np.ndim(values) else values for key, values in columns.items()}


def _fill_nan(values: Values, default: float) -> Values:
    return np.where(np.isnan(values), default, values)
