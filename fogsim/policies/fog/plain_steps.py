"""The compiled rules of the baselines."""

import math

from fogsim.engine.decision import Decision
from fogsim.engine.views import Node
from fogsim.policies.fog.candidates import choose_fallback_node


def choose_nearest_fog(decision: Decision) -> Node:
    """Return the nearest fog, or the nearest peer if no fog is in reach."""
    return decision._get_nearest_node()


def keep_or_forward_task(decision: Decision, threshold: float) -> Node:
    """Return `here` if the wait is at most `threshold`, else the fog with the earliest start, else the cloud."""
    if decision.predicted_wait(decision.here) <= threshold:
        return decision.here
    best_node: Node | None = None
    earliest_start = math.inf
    for fog in decision.fogs:
        if (start := decision.predicted_start(fog)) < earliest_start:
            best_node, earliest_start = fog, start
    return choose_fallback_node(decision) if best_node is None else best_node
