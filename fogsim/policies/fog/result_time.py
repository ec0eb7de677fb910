"""Estimates of a result's transfer time, for deadline-aware policies."""

import math

from fogsim.engine.views import Task
from fogsim.engine.world import World


def estimate_downlink_time(world: World, task: Task) -> float:
    """Return the time of the result of `task` on its device's idle downlink, or 0 if no deadline depends on it."""
    if not task.output or task.due == math.inf or not (fogs := task.device.neighbors):
        return 0.0
    link = world.link(fogs[0], task.device)
    return task.output / link.bandwidth + link.latency


def estimate_wired_time(task: Task, entry_time: float, arrival_time: float) -> float:
    """Return the time of the result of `task` on wired links, taken to equal that of the request.

    The request reaches its first fog at `entry_time`, and the node that runs it at `arrival_time`.
    """
    return arrival_time - entry_time if task.output > 0 else 0.0
