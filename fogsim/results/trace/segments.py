"""Partitions each task's lifetime into steps.

A task's lifetime is a sequence of segments: its request's hops, its residence at the node that accepted it, its
result's hops, and its end. Each segment has four steps, of which the first is the gap since the previous segment.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

BASE_PARTS = {
    "link_queueing": "Link queueing",
    "transmission": "Transmission",
    "propagation": "Propagation",
    "held": "Held by the policy",
    "node_queueing": "Node queueing",
    "startup": "Start-up",
    "execution": "Execution",
    "return": "Return",
    "lost": "Lost to failures",
}
# Only a run that records its executions has these.
PARTS = BASE_PARTS | {
    "suspended": "Suspended",
    "sharing": "Slowed by CPU sharing",
    "slot_wait": "Wait for a slot boundary",
}
WAITING_PARTS = ("held", "node_queueing", "suspended")  # At a node, and not running.
PART_CODES = {part: np.int8(code) for code, part in enumerate(PARTS)}
_REQUEST, _RESIDENCE, _RESULT, _END = range(4)


class Segments(NamedTuple):
    """One row per segment, by task and then in order. `step`, `part`, `node` and `peer` have a column per step."""

    row: NDArray[np.intp]  # The row index of its task.
    times: NDArray[np.float64]  # The bounds of its steps.
    step: NDArray[np.int8]  # The kind of step.
    part: NDArray[
        np.int8
    ]  # The breakdown part: equal to `step`, except for a result, a failed attempt or a start at a boundary.
    node: NDArray[np.int32]
    peer: NDArray[np.int32]  # The target node of a link, or -1.
    latency: NDArray[np.float64] | None = None  # Of a hop, in slotted time.


class Timing(NamedTuple):
    """The settings of a scenario that its tables do not show."""

    cloud_startup: float = 0.0
    has_cloud_queue: bool = False
    time_slot: float = 0.0

    def round_up(self, times: Any) -> Any:
        """Return the first slot boundary at or after each of `times`. One that is on a boundary stays as it is."""
        if not self.time_slot:
            return times
        tolerance = 1e-9 * self.time_slot + 1e-14 * times
        boundaries = np.ceil((times - tolerance) / self.time_slot) * self.time_slot
        return np.where(boundaries > times + tolerance, boundaries, times)


def build_segments(tasks: pd.DataFrame, hops: pd.DataFrame, timing: Timing) -> Segments:
    """Node columns hold indices.

    `tasks` may have `origin`, the node at which each begins, and `retry_time`, when a dropped one last lost an attempt.
    """
    device, execution_node, created, arrived, started, finished, ended = (
        tasks[key].to_numpy() for key in ("device", "node", "created", "arrived", "started", "finished", "ended")
    )
    hop_task_row, source, target = np.searchsorted(tasks["task"], hops["task"]), hops["source"], hops["target"]
    # Each attempt leaves the device once, or stays on it.
    departure_hops = np.flatnonzero(source.to_numpy() == device[hop_task_row])
    last_attempt = np.zeros(len(tasks), np.intp)
    last_attempt[hop_task_row[departure_hops]] = departure_hops
    is_lost_hop = (np.arange(len(hops)) < last_attempt[hop_task_row]) | (execution_node == device)[hop_task_row]
    retry_times = np.asarray(tasks.get("retry_time", np.full(len(tasks), np.nan)))
    is_lost_hop |= hops["queued"].to_numpy() < retry_times[hop_task_row]
    is_result_hop = (hops["destination"].to_numpy() == device[hop_task_row]) & ~is_lost_hop
    accepted_rows = np.flatnonzero(~np.isnan(arrived))
    in_cloud = (tasks["tier"] == "cloud").to_numpy()
    startup = timing.cloud_startup
    if timing.has_cloud_queue:  # The start-up precedes the queue.
        enqueued = np.where(in_cloud, np.fmin(arrived + startup, started), arrived)
    else:
        is_deferred = in_cloud & (started > timing.round_up(arrived + startup) + timing.time_slot / 2)
        enqueued = np.where(is_deferred, np.maximum(arrived, started - timing.round_up(startup)), arrived)

    row = np.concatenate([hop_task_row, accepted_rows, np.arange(len(tasks))])
    kind = np.concatenate([is_result_hop * _RESULT, np.full(len(accepted_rows), _RESIDENCE), np.full(len(tasks), _END)])
    order = np.argsort(4 * row + kind, kind="stable")
    row, kind = row[order], kind[order]

    def merge_columns(hop_values: Any, residence_values: NDArray[Any], end_values: NDArray[Any]) -> Any:
        return np.concatenate([hop_values, residence_values[accepted_rows], end_values])[order]

    residence_times = {"queued": arrived, "sent": enqueued, "cleared": started, "received": finished}
    times = np.column_stack(
        [created[row], *(merge_columns(hops[key], time, ended) for key, time in residence_times.items())]
    )
    is_end = kind == _END
    is_first = np.roll(is_end, 1)
    # A failure truncates a segment: its later times are NaN, or lie after the next segment's start.
    limit = np.where(is_end, ended[row], np.fmin(np.roll(times[:, 1], -1), ended[row]))
    np.fmin(times, limit[:, None], out=times)
    times[:, 0] = np.where(is_first, created[row], np.roll(times[:, -1], 1))

    start_node, end_node = merge_columns(source, execution_node, device), merge_columns(target, execution_node, device)
    previous_node = np.where(is_first, np.asarray(tasks.get("origin", device))[row], np.roll(end_node, 1))
    is_hop, all_false = (kind == _REQUEST) | (kind == _RESULT), np.zeros(len(tasks), bool)
    is_lost = merge_columns(is_lost_hop, all_false, all_false)
    is_return = (kind == _RESULT) | (is_end & ~np.isnan(finished)[row])
    may_be_retry = ~is_first | (np.asarray(tasks.get("retries", all_false)) > 0)[row]
    awaits_retry = ~np.isnan(retry_times)[row] & (is_first | np.roll(is_lost, 1))
    is_gap_lost = np.where(
        is_end, (tasks["status"] == "failed").to_numpy()[row] | awaits_retry, may_be_retry & (start_node == device[row])
    )
    # A cell's tasks cross their radio link with no hop.
    is_radio_transfer = (previous_node != start_node) & ~is_gap_lost & (~is_end | is_return)

    step = np.empty((len(row), 4), np.int8)
    step[:, 0] = np.select(
        [is_gap_lost, is_radio_transfer], [PART_CODES["lost"], PART_CODES["transmission"]], PART_CODES["held"]
    )
    step[:, 1] = np.select(
        [is_hop, in_cloud[row] & timing.has_cloud_queue],
        [PART_CODES["link_queueing"], PART_CODES["startup"]],
        PART_CODES["held"],
    )
    step[:, 2] = np.select(
        [is_hop, in_cloud[row] & (not timing.has_cloud_queue)],
        [PART_CODES["transmission"], PART_CODES["startup"]],
        PART_CODES["node_queueing"],
    )
    step[:, 3] = np.select([is_hop, is_end], [PART_CODES["propagation"], PART_CODES["held"]], PART_CODES["execution"])
    part = np.where(is_lost[:, None], PART_CODES["lost"], np.where(is_return[:, None], PART_CODES["return"], step))
    part[is_gap_lost, 0] = PART_CODES["lost"]
    node = np.column_stack([previous_node, *[start_node] * 3])
    peer = np.column_stack([np.where(is_radio_transfer, start_node, -1), *[np.where(is_hop, end_node, -1)] * 3])
    latency = merge_columns(hops["latency"], 0.0 * all_false, 0.0 * all_false) if timing.time_slot else None
    return Segments(row, times, step, part, node, peer, latency)
