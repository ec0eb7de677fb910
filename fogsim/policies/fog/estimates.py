"""Predictions that the built-in policies need beyond those of `Decision`."""

from fogsim.engine.decision import Decision
from fogsim.engine.prediction import predict_arrival_time
from fogsim.engine.views import Node


def has_shared_cpu(node: Node) -> bool:
    return node._state.cpu.is_shared


def estimate_finish_time(decision: Decision, node: Node, start_time: float, runtime: float) -> float:
    """Return the end of the execution on `node`, from its start and runtime if that is exact, since it is cheaper."""
    if has_shared_cpu(node) or decision._context.event_queue.time_slots is not None:
        return decision.predicted_finish(node)
    return start_time + runtime


def predict_empty_arrival(decision: Decision, node: Node) -> float:
    """Return `predicted_arrival(node)` for a request of 0 bits."""
    router, request = decision._context.router, decision._task.make_part(0.0)
    return predict_arrival_time(router, request, decision._node, node._state, decision.now, 1.0)
