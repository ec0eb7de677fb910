"""The nodes among which a policy chooses, when the cloud, the fogs or a runtime may be missing."""

import math
from typing import Final

from fogsim.engine.decision import Decision
from fogsim.engine.views import Node, Task

_INFINITY: Final = math.inf


def list_edge_nodes(decision: Decision) -> list[Node]:
    """Return the permitted fogs, and then the peers."""
    return decision.fogs + decision.peers


def list_remote_nodes(decision: Decision) -> list[Node]:
    """Return every choice but `here`."""
    nodes, cloud = list_edge_nodes(decision), decision.cloud
    if cloud is not None:
        nodes.append(cloud)
    return nodes


def filter_runnable(task: Task, nodes: list[Node]) -> list[Node]:
    """Return `nodes` without those that the app's `runtimes` omit."""
    return [node for node in nodes if task.runtime_on(node) < _INFINITY]


def choose_fallback_node(decision: Decision) -> Node:
    """Return the cloud if it can run the task, else the first choice that can, else one that will drop it."""
    task, cloud = decision.task, decision.cloud
    if cloud is not None and task.fits(cloud):
        return cloud
    choices = decision.choices
    for node in choices:
        if task.fits(node):
            return node
    return choices[0]
