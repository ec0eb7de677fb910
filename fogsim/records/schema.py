"""The layout of each kind of record, and the outcome codes. A time that was never reached is NaN."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

DONE: Final = 0
LATE: Final = 1
QUEUE_FULL: Final = 2
NEVER_FITS: Final = 3
OUT_OF_RANGE: Final = 4
DROPPED_BY_POLICY: Final = 5
NODE_DOWN: Final = 6
LINK_DOWN: Final = 7
UNREACHABLE: Final = 8
BATTERY_EMPTY: Final = 9
DEADLINE_PASSED: Final = 10
# The status and the reason of each outcome code.
OUTCOMES: Final = (
    ("done", None),
    ("late", None),
    ("dropped", "queue-full"),
    ("dropped", "never-fits"),
    ("dropped", "out-of-range"),
    ("dropped", "by-policy"),
    ("failed", "node-down"),
    ("failed", "link-down"),
    ("failed", "out-of-range"),
    ("failed", "battery"),
    ("dropped", "deadline"),
)
# What the workload gives each task, besides its device and app.
REQUEST_COLUMNS: Final = ("cpu", "memory", "runtime", "cycles", "input", "output", "priority", "created", "due")
USAGE_COLUMNS: Final = ("energy_device", "energy_fog", "energy_cloud", "energy_link", "cost")


def _make_dtype(integer_fields: str, float_fields: str) -> np.dtype[np.void]:
    return np.dtype(
        [(name, "<i4") for name in integer_fields.split()] + [(name, "<f8") for name in float_fields.split()]
    )


TASK: Final = _make_dtype(
    "task device node forwards outcome padding", "created arrived started finished ended cpu_granted"
)
HOP: Final = _make_dtype("task source target destination", "queued sent cleared received")
USAGE: Final = _make_dtype("task", " ".join(USAGE_COLUMNS))
LOSS: Final = _make_dtype("task subtask outcome retried node", "time arrived started stopped cpu_granted")
# `subtask` is an index among the task's subtasks, or -1. `cpu` is what the segment adds to its node's load.
EXECUTION: Final = _make_dtype("task subtask node", "start end cycles cpu energy")
SUBTASK: Final = _make_dtype("task subtask node", "share ready arrived started finished ended")
SUBTASK_HOP: Final = _make_dtype("row subtask", "")  # `row` indexes the batch's HOP records.
PATH: Final = _make_dtype("task", "delay wait")  # Along the critical path of a task that has subtasks.
HANDOVER: Final = _make_dtype("task source target", "time")
DECISION: Final = _make_dtype("task node candidate_count", "asked time")
CANDIDATE: Final = _make_dtype(
    "candidate chosen allowed queued running",
    "load free_cpu free_memory queued_cpu inbound_cpu backlog predicted_arrival predicted_start",
)
SCORE: Final = _make_dtype("row", "score")  # `row` indexes the CANDIDATE records.


class RecordBatch(NamedTuple):
    """The records since the previous batch. Tasks with an id below `warmup_task_count` precede the warm-up's end."""

    tasks: NDArray[np.void]
    hops: NDArray[np.void]
    usages: NDArray[np.void]
    losses: NDArray[np.void]
    handovers: NDArray[np.void]
    executions: NDArray[np.void]
    subtasks: NDArray[np.void]
    subtask_hops: NDArray[np.void]
    paths: NDArray[np.void]
    warmup_task_count: int
    has_chosen_cpu: bool  # Whether a policy has set a task's demand so far.
