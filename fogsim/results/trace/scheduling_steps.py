"""Subdivides the steps of tasks by preemption, CPU sharing and slot boundaries."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.executions import compute_unshared_ends, snap_to_end
from fogsim.results.trace.segments import PART_CODES, Segments, Timing

_EXECUTION, _SUSPENDED, _SHARING, _SLOT_WAIT = (
    PART_CODES[part] for part in ("execution", "suspended", "sharing", "slot_wait")
)


class _Steps(NamedTuple):
    """One row per step, with the fields of `Segments`."""

    row: NDArray[np.intp]
    start: NDArray[np.float64]
    end: NDArray[np.float64]
    step: NDArray[np.int8]
    part: NDArray[np.int8]
    node: NDArray[np.int32]
    peer: NDArray[np.int32]

    def repeat_rows(self, counts: Any) -> "_Steps":
        return _Steps._make(column.repeat(counts) for column in self)

    def match_kinds(self, *kinds: str) -> NDArray[np.bool_]:
        return np.isin(self.step, [PART_CODES[kind] for kind in kinds])


def subdivide_steps(segments: Segments, tasks: pd.DataFrame, executions: pd.DataFrame, timing: Timing) -> Segments:
    """Return segments of one step each. `executions` are those of the last attempts at `tasks`."""
    row, times = segments.row.repeat(segments.step.shape[1]), segments.times
    columns = times[:, :-1], times[:, 1:], segments.step, segments.part, segments.node, segments.peer
    steps = _Steps._make([row, *(column.ravel() for column in columns)])
    if segments.latency is not None:
        steps = _add_slot_waits(steps, segments.latency.repeat(segments.step.shape[1]), timing)
    steps = _insert_executions(steps, np.searchsorted(tasks["task"], executions["task"]), executions)
    times = np.column_stack([steps.start, steps.end])
    return Segments(
        steps.row, times, steps.step[:, None], steps.part[:, None], steps.node[:, None], steps.peer[:, None]
    )


def _add_slot_waits(steps: _Steps, latency: NDArray[np.float64], timing: Timing) -> _Steps:
    """A wait for a boundary ends a propagation or a start-up, and begins a stay in a queue."""
    is_queue, is_propagation = steps.match_kinds("link_queueing", "node_queueing"), steps.match_kinds("propagation")
    cut_times = np.select(
        [is_queue, is_propagation, steps.match_kinds("startup")],
        [timing.round_up(steps.start), steps.start + latency, steps.start + timing.cloud_startup],
        steps.end,
    )
    cut_times = snap_to_end(cut_times, steps.start, steps.end)
    is_cut = np.where(is_queue, cut_times > steps.start, cut_times < steps.end)
    second = (np.cumsum(1 + is_cut) - 1)[is_cut]
    steps, is_queue = steps.repeat_rows(1 + is_cut), is_queue[is_cut]
    steps.end[second - 1] = steps.start[second] = cut_times[is_cut]
    waits = second - is_queue
    steps.part[waits] = np.where(steps.part[waits] == steps.step[waits], _SLOT_WAIT, steps.part[waits])
    steps.step[second[~is_queue]] = _SLOT_WAIT
    return steps


def _insert_executions(steps: _Steps, task_rows: NDArray[np.intp], executions: pd.DataFrame) -> _Steps:
    """Replace each execution step by four steps for each of its segments, and the suspension that follows the last."""
    start, end, cycles, cpu = (executions[key].to_numpy() for key in ("start", "end", "cycles", "cpu"))
    work_end = np.asarray(executions.get("work_end", end))
    cut_times = np.column_stack([start, compute_unshared_ends(start, work_end, cycles, cpu), work_end, end]).ravel()
    is_execution = steps.step == _EXECUTION
    steps.step[is_execution] = steps.part[is_execution] = _SUSPENDED
    cut_indices = np.flatnonzero(is_execution)[np.searchsorted(steps.row[is_execution], task_rows)].repeat(4)
    steps = steps.repeat_rows(1 + np.bincount(cut_indices, minlength=len(steps.row)))
    indices = cut_indices + np.arange(len(cut_indices))
    steps.end[indices] = steps.start[indices + 1] = cut_times
    steps.step[indices] = steps.part[indices] = np.tile([_SUSPENDED, _EXECUTION, _SHARING, _SLOT_WAIT], len(start))
    return steps
