"""The metrics of a fog network's tasks."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.collection.task_table import GrowingColumns
from fogsim.results.tables import STATUSES, TIERS
from fogsim.scenario.model import Scenario

_DONE, _LOCAL, _FOG = STATUSES.index("done"), TIERS.index("local"), TIERS.index("fog")
_DROPPED = STATUSES.index("dropped")
PATH_COLUMNS = ("delay", "wait")  # Only a run with subtasks has these, since its other columns do not imply them.


class MetricAccumulator:
    """Accumulates batches of tasks, and stores two numbers per task. A mean over no tasks is NaN."""

    def __init__(self, device_count: int, expected_task_count: float, tiers: list[str]) -> None:
        self.tiers = tiers
        self.statuses, self.tier_counts = np.zeros(len(STATUSES), int), np.zeros(len(tiers), int)
        self.offloaded_counts, self.served_counts = np.zeros(device_count, int), np.zeros(device_count, int)
        self.durations = {name: GrowingColumns(expected_task_count) for name in ("delay", "response")}
        for name, columns in self.durations.items():
            columns.add_column(name, np.float64)
        self.total_wait = self.forward_count = 0.0

    def add_tasks(self, tasks: Mapping[str, NDArray[Any]]) -> None:
        """Add a batch of tasks. The columns `device`, `status` and `tier` are category codes."""
        status, tier, device = tasks["status"], tasks["tier"], tasks["device"].astype(np.intp)
        delay, wait = (tasks["delay"], tasks["wait"]) if "delay" in tasks else compute_delays_and_waits(tasks, status)
        is_served = ~np.isnan(delay)
        self.statuses += [np.count_nonzero(status == code) for code in range(len(STATUSES))]
        self.tier_counts += [np.count_nonzero(is_served & (tier == code)) for code in range(len(self.tiers))]
        np.add.at(self.offloaded_counts, device, (tier != _LOCAL).astype(int))
        np.add.at(self.served_counts, device, ((tier == _FOG) & (status == _DONE)).astype(int))
        self.total_wait += float(_drop_nan(wait).sum())
        self.forward_count += float(tasks["forwards"].sum())
        for name, values in (("delay", delay), ("response", tasks["completed"] - tasks["created"])):
            self.durations[name].append_rows({name: _drop_nan(values)})

    def take_metrics(self) -> dict[str, float]:
        """Return the metrics, and release the stored durations."""
        task_count, served_count, has_offloaded = (
            int(self.statuses.sum()),
            int(self.tier_counts.sum()),
            self.offloaded_counts > 0,
        )
        return {
            "tasks": task_count,
            **dict(zip(STATUSES, self.statuses.tolist(), strict=True)),
            **_summarize_distribution("delay", self.durations["delay"].take_columns()["delay"]),
            **_summarize_distribution("response", self.durations["response"].take_columns()["response"]),
            "wait_mean": _divide(self.total_wait, served_count),
            "blocking": _divide(task_count - self.statuses[_DONE], task_count),
            "non_served": _divide((self.offloaded_counts - self.served_counts).sum(), task_count),
            "beneficial_users": float((self.served_counts[has_offloaded] / self.offloaded_counts[has_offloaded]).sum()),
            **{
                f"{name}_share": _divide(count, served_count)
                for name, count in zip(self.tiers, self.tier_counts, strict=True)
            },
            "forwards_mean": _divide(self.forward_count, task_count),
        }


def compute_task_metrics(tasks: pd.DataFrame) -> dict[str, float]:
    """Return the metrics of any subset of a task table."""
    columns = {key: tasks[key].to_numpy() for key in ("created", "arrived", "started", "completed", "forwards")}
    columns |= {key: tasks[key].to_numpy() for key in PATH_COLUMNS if key in tasks}
    columns |= {key: tasks[key].cat.codes.to_numpy() for key in ("device", "status", "tier")}
    accumulator = MetricAccumulator(len(tasks["device"].cat.categories), len(tasks), list(tasks["tier"].cat.categories))
    accumulator.add_tasks(columns)
    return accumulator.take_metrics()


def compute_delays(tasks: pd.DataFrame) -> "pd.Series[float]":
    """Return each task's delay to start, or NaN if it was not served."""
    if "delay" in tasks:
        return tasks["delay"]
    started = mask_unserved(tasks["started"].to_numpy(), tasks["status"].cat.codes.to_numpy())
    return pd.Series(started - tasks["created"].to_numpy(), tasks.index)


def compute_delays_and_waits(
    tasks: Mapping[str, NDArray[Any]], status: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return started - created and started - arrived, which are the delay and the wait of a task with no subtasks."""
    started = mask_unserved(tasks["started"], status)
    return started - tasks["created"], started - tasks["arrived"]


def mask_unserved(values: NDArray[np.float64], status: NDArray[Any]) -> NDArray[np.float64]:
    """Return `values` with NaN for dropped and failed tasks, which count as not served even if they started."""
    is_unserved = status >= _DROPPED
    return np.where(is_unserved, np.nan, values) if is_unserved.any() else values


def compute_idle_energies(
    nodes: pd.DataFrame, depletions: pd.DataFrame | None, warmup: float, duration: float
) -> "pd.Series[float]":
    """Return each node's idle energy from `warmup` to `duration` or, if its battery ran out, to that time."""
    end_times: Any = duration
    if depletions is not None:
        end_times = depletions["time"].set_axis(depletions["device"].astype(str)).clip(lower=warmup)
        end_times = end_times.reindex(nodes["name"], fill_value=duration).to_numpy()
    energies: pd.Series[float] = nodes["idle_power"] * (end_times - warmup)
    return energies


def exclude_warmup(tasks: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    return tasks.iloc[int(np.searchsorted(tasks["created"].to_numpy(), scenario.warmup)) :]


def _drop_nan(values: NDArray[np.float64]) -> NDArray[np.float64]:
    is_nan = np.isnan(values)
    return values[~is_nan] if is_nan.any() else values


def _divide(total: float, count: int) -> float:
    return float(total / count) if count else math.nan


def _summarize_distribution(name: str, values: NDArray[np.float64]) -> dict[str, float]:
    mean = _divide(values.sum(), len(values))
    percentiles = np.percentile(values, (50, 95, 99), overwrite_input=True).tolist() if len(values) else [math.nan] * 3
    return dict(
        zip((f"{name}_{suffix}" for suffix in ("mean", "p50", "p95", "p99")), (mean, *percentiles), strict=True)
    )
