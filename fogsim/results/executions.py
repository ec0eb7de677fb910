"""The executions of a run: one row per uninterrupted segment of a task on a CPU."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class DemandProfile(NamedTuple):
    """The total demand on each node as a step function, by node and then in time order."""

    node: NDArray[Any]
    start: Floats
    end: Floats
    demand: Floats
    first_step: NDArray[np.intp]  # For each execution, the index of the step that its start begins.


def derive_executions(tasks: pd.DataFrame, losses: pd.DataFrame | None, node_names: "pd.Index[Any]") -> pd.DataFrame:
    """Return the executions of a run in which every attempt runs at most once, and at one rate."""

    def select_started(table: pd.DataFrame, end_key: str) -> pd.DataFrame:
        names = {"task": "task", "node": "node", "started": "start", end_key: "end", "cpu_granted": "cpu"}
        table = table.loc[table["started"].notna(), list(names)].rename(columns=names)
        return table.assign(node=table["node"].cat.set_categories(node_names))

    if losses is None or losses.empty:
        table = select_started(tasks, "finished")
    else:  # A failed task's last attempt is in both tables.
        attempts = select_started(losses, "stopped"), select_started(tasks[tasks["status"] != "failed"], "finished")
        table = pd.concat(attempts).sort_values("task", kind="stable")
    table.insert(4, "cycles", table["cpu"] * (table["end"] - table["start"]))
    return table.reset_index(drop=True)


def compute_demand_profile(node: NDArray[Any], start: Floats, end: Floats, cpu: Floats) -> DemandProfile:
    """Demands are whole hertz, so their running sum is exact, and returns to 0 at each node's last time."""
    nodes, times = np.append(node, node), np.append(start, end)
    order = np.lexsort((times, nodes))
    nodes, times = nodes[order], times[order]
    end_times = np.where(np.roll(nodes, -1) == nodes, np.maximum(np.roll(times, -1), times), times)
    steps = np.empty_like(order)
    steps[order] = np.arange(len(order))
    return DemandProfile(nodes, times, end_times, np.append(cpu, -cpu)[order].cumsum(), steps[: len(node)])


def compute_unshared_ends(start: Floats, end: Floats, cycles: Floats, cpu: Floats) -> Floats:
    """Return when each segment would have done its `cycles` at the rate `cpu`."""
    return snap_to_end(start + np.divide(cycles, cpu, out=np.zeros(len(cpu)), where=cpu > 0), start, end)


def snap_to_end(times: Floats, start: Floats, end: Floats) -> Floats:
    """Return `times` within [start, end], and exactly `end` where they differ from it only by rounding."""
    return np.where(times < end - 1e-9 * (end - start) - 1e-14 * end, np.maximum(times, start), end)


def compute_work_ends(records: NDArray[np.void], capacities: Floats) -> Floats:
    """Return when the work of each EXECUTION record ended. In slotted time, it holds its CPU until a later `end`."""
    node, start, end, cycles, cpu = (records[key] for key in ("node", "start", "end", "cycles", "cpu"))
    unshared_ends, profile = (
        compute_unshared_ends(start, end, cycles, cpu),
        compute_demand_profile(node, start, end, cpu),
    )
    if not (is_overcommitted := profile.demand > capacities[profile.node]).any():
        return unshared_ends
    # Virtual time advances at the rate of a node's executions, relative to their demand.
    rates = np.divide(capacities[profile.node], profile.demand, out=np.ones(2 * len(node)), where=is_overcommitted)
    virtual_times = np.append(0, ((profile.end - profile.start) * rates).cumsum(dtype=np.longdouble))
    targets = virtual_times[profile.first_step] + (unshared_ends - start) * (1 - 1e-12)
    step = (np.searchsorted(virtual_times, targets) - 1).clip(profile.first_step, len(rates) - 1)
    work_ends = profile.start[step] + ((targets - virtual_times[step]) / rates[step]).astype(float)
    work_ends = np.where(profile.node[step] == node, snap_to_end(work_ends, start, end), end)
    return np.where(snap_to_end(unshared_ends, start, work_ends) == work_ends, unshared_ends, work_ends)
