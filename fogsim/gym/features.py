"""The default observations. Every value lies in [0, 1], whatever the scenario's scales."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fogsim.cell.slot import Slot
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node
from fogsim.gym.engine_access import get_reference_runtime, has_plain_executions
from fogsim.kernel.event_queue import ROUNDING_FACTOR

TASK_FEATURES = ("at_fog", "forwards", "runtime", "slack")
NODE_FEATURES = ("allowed", "free_cpu", "free_memory", "queued", "inbound", "demand", "delay", "in_time")
USER_FEATURES = ("channel", "work", "upload", "local_speed")
_MASKED_FEATURES = (0.0,) * len(NODE_FEATURES)


def _normalize_value(value: float, scale: float) -> float:
    """Map `value` to [0, 1] as value / (value + scale)."""
    return 0.0 if value <= 0 else 1.0 if value == math.inf else value / (value + scale)


def observe_decision(decision: Decision, options: Sequence[Node | None]) -> NDArray[np.float32]:
    """Return the `TASK_FEATURES`, followed by the `NODE_FEATURES` of each node in `options`."""
    task, now = decision.task, decision.now
    runtime, due, is_plain = get_reference_runtime(task, decision), task.due, has_plain_executions(decision)
    values = [
        float(decision.here.kind == "fog"),
        _normalize_value(task.forwards, 1.0),
        _normalize_value(math.sqrt(runtime), 1.0),  # The root avoids saturation from milliseconds to hours.
        _normalize_value(due - now - runtime, runtime),
    ]
    for node in options:
        if node is None:
            values += _MASKED_FEATURES
            continue
        capacity, memory, start_time = node.capacity, node.memory, decision.predicted_start(node)
        finish_time = start_time + task.runtime_on(node) if is_plain else decision.predicted_finish(node)
        values += (
            1.0,
            1.0 - node.load,
            node.free_memory / memory if memory < math.inf else 1.0,
            _normalize_value(node.queued_cpu, capacity),
            _normalize_value(node.inbound_cpu, capacity),
            _normalize_value(task.cpu_on(node), capacity),
            _normalize_value(start_time - now, runtime),
            float(finish_time < math.inf and finish_time <= (due if is_plain else due * ROUNDING_FACTOR)),
        )
    return np.array(values, np.float32)


def observe_slot(slot: Slot) -> NDArray[np.float32]:
    """Return one row of `USER_FEATURES` for each user."""
    local_delays, speed = slot.local_delays, slot.local_speed
    efficiency = np.log2(1 + slot.rx_power)  # In bit/s/Hz, without interference.
    transmittable_bits = efficiency * slot.bandwidth * local_delays + np.finfo(float).tiny
    features = np.empty((slot.users, len(USER_FEATURES)), np.float32)
    features[:, 0] = efficiency / (efficiency + 4)
    features[:, 1] = local_delays / local_delays.max()
    features[:, 2] = slot.input / (slot.input + transmittable_bits)
    features[:, 3] = speed / speed.max()
    return features
