"""The default rewards. They are dimensionless, so they apply to scenarios of any time scale."""

import math

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.slot import Slot
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World
from fogsim.gym.engine_access import get_drop_time, get_reference_runtime, has_plain_executions
from fogsim.kernel.event_queue import ROUNDING_FACTOR

LOSS_REWARD = -2.0  # Below the reward of any completed task, so that dropping is never optimal.


def _compute_reward(task: Task, reference_runtime: float, completion_time: float, is_late: bool) -> float:
    response_time = completion_time - task.created
    return (reference_runtime / response_time - 1 if response_time else 0.0) - is_late


def outcome_reward(task: Task, world: World) -> float:
    """Return reference runtime / response time - 1 for `task`, and 1 less if it is late; -2 if dropped or failed."""
    completion_time = task.completed
    return (
        LOSS_REWARD
        if completion_time is None
        else _compute_reward(task, get_reference_runtime(task, world), completion_time, task.status == "late")
    )


def predicted_reward(decision: Decision, node: Node | None) -> float:
    """Return the predicted reward of a decision, for use as `decision_reward`.

    Args:
        decision: The decision about the task.
        node: The selected node, or None for a drop.

    Returns:
        The `outcome_reward` if the whole task runs at `node`. In a scenario with CPU sharing, preemption, time slots,
        deadline drops, divisible tasks or batteries, it follows `decision.predicted_completion`. In any other, it
        assumes a full grant and omits the transfer of the result.
    """
    if node is None:
        return LOSS_REWARD
    task = decision.task
    if has_plain_executions(decision):
        completion_time, tolerance = decision.predicted_start(node) + task.runtime_on(node), 1.0
    else:
        completion_time, tolerance = decision.predicted_completion(node), ROUNDING_FACTOR
    if completion_time == math.inf or completion_time > get_drop_time(task) * tolerance:
        return LOSS_REWARD
    is_late = completion_time > task.due * tolerance
    return _compute_reward(task, get_reference_runtime(task, decision), completion_time, is_late)


def slot_reward(slot: Slot, offloaded: BoolArray, delays: FloatArray) -> float:
    """Return -sum(delays) / sum(local delays). As in COL, a delay is capped at twice the longest local delay."""
    local_delays = slot.local_delays
    return -float(np.minimum(delays, 2 * local_delays.max()).sum() / local_delays.sum())
