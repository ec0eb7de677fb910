"""Detects queues that grow throughout a run."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fogsim.records.backlog_monitor import (
    CHANNEL_QUEUE,
    CPU_QUEUE,
    DOWNLINK_QUEUE,
    STEP_COUNT,
    UPLINK_QUEUE,
    BacklogMonitor,
)
from fogsim.results.glossary import UNSTABLE
from fogsim.scenario.model import Scenario
from fogsim.scenario.offered_load import compute_offered_load
from fogsim.topology.layout import Layout

UNSTABLE_EXPLANATION = "mean delay then depends on the run's length"
_FALSE_POSITIVE_RATE = 0.05  # Per run, if every queue has a load of exactly 1.
_MIN_BACKLOG = 10
_MIN_TASK_COUNT = 100  # Below this, the tasks drawn may differ much from the offered load.
_QUEUE_NAMES = {
    CPU_QUEUE: "{}",
    UPLINK_QUEUE: "the uplink of {}",
    DOWNLINK_QUEUE: "the downlink of {}",
    CHANNEL_QUEUE: "the Wi-Fi channel of {}",
}


def list_stability_notices(
    monitor: BacklogMonitor, metrics: Mapping[str, float], layout: Layout, scenario: Scenario
) -> list[str]:
    if metrics["dropped"] and all(app.on_deadline == "drop" for app in scenario.apps):
        return []  # No task outlives its deadline, which bounds every queue.
    queues, wait_counts, lengths = monitor.compute_lengths()
    if growing_queues := find_growing_queues(wait_counts, lengths):
        names = ", ".join(_format_queue(*queues[index], layout) for index in growing_queues[:3])
        suffix = f" and {len(growing_queues) - 3} more" * (len(growing_queues) > 3)
        return [f"{UNSTABLE}: the queue kept growing at {names}{suffix}; {UNSTABLE_EXPLANATION}"]
    all_completed = metrics["done"] + metrics["late"] == metrics["tasks"] >= _MIN_TASK_COUNT
    mean_backlog = lengths.sum() / STEP_COUNT  # 0 for periodic work at a load of 1.
    # Otherwise the fogs and the access links get less than the offered load, whatever the tasks' tiers are.
    is_load_offered = not (scenario.has_subtasks or metrics.get("peer_share") or metrics.get("battery_depleted_share"))
    if all_completed and is_load_offered and metrics["local_share"] == 0 and mean_backlog >= 1:
        load = compute_offered_load(scenario)
        if metrics["fog_share"] == 1 and (fog_load := max(load.cpu, load.memory)) >= 1:
            return [
                f"{UNSTABLE}: the fogs kept every task, at an offered load of {fog_load:.3g}; {UNSTABLE_EXPLANATION}"
            ]
        for link, link_load in load.links.items():
            if link_load >= 1:
                cause = f"every task was sent, at an offered load of {link_load:.3g} of {link}"
                return [f"{UNSTABLE}: {cause}; {UNSTABLE_EXPLANATION}"]
    return []


def find_growing_queues(wait_counts: NDArray[np.int64], all_lengths: NDArray[np.float64]) -> list[int]:
    """Return the indices of the queues that grew more than a random walk does at a load of 1, longest first."""
    queues = np.flatnonzero(all_lengths[:, -1] >= _MIN_BACKLOG)
    lengths = all_lengths[queues]
    increments = np.diff(lengths)
    growth = increments.sum(axis=1)
    # Increments of a random walk's step means have 2/3 of the variance of its increments (Working, 1960).
    standard_error = increments.std(axis=1, ddof=1) * math.sqrt(1.5 * increments.shape[1])
    # Weighted Bonferroni correction. The test is two-sided, because a queue is a random walk reflected at 0.
    levels = _FALSE_POSITIVE_RATE * wait_counts[queues] / wait_counts.sum()
    is_significant = growth > -special.stdtrit(increments.shape[1] - 1, levels / 2) * standard_error
    # Linear growth puts half in the second half of the run; a queue that has reached its limit puts none there.
    is_sustained = increments[:, STEP_COUNT // 2 - 1 :].sum(axis=1) > growth / 4
    order = np.argsort(-lengths[:, -1], kind="stable")
    return list(queues[order][(is_significant & is_sustained)[order]])


def _format_queue(source: int, target: int, layout: Layout) -> str:
    names = layout.nodes["name"]
    if target < 0:
        return _QUEUE_NAMES[target].format(names[source])
    return f"the link from {names[source]} to {names[target]}"
