"""Packs a run's records into bytes, which the garbage collector never visits. `schema` gives each one's fields."""

from collections.abc import Callable
from typing import Any, Final, final

import numpy as np
from librt.strings import BytesWriter, write_f64_le, write_i32_le
from mypy_extensions import i32, i64

from fogsim.records.backlog_monitor import BacklogMonitor
from fogsim.records.load_monitor import LoadMonitor
from fogsim.records.schema import EXECUTION, HANDOVER, HOP, LOSS, PATH, SUBTASK, SUBTASK_HOP, TASK, USAGE, RecordBatch

_BATCH_SIZE: Final = 8192  # Ended attempts; enough to amortize numpy's overhead, and few enough to stay in the cache.
_HOP_SIZE: Final[int] = HOP.itemsize


def take_records(writer: BytesWriter, dtype: Any) -> Any:
    """Empty `writer`, and return its records as an array of `dtype`."""
    records = np.frombuffer(writer.getvalue(), dtype)
    writer.truncate(0)
    return records


@final
class Recorder:
    """Passes its records to `consume_batch` as the run proceeds. The engine never reads them."""

    def __init__(
        self, load_monitor: LoadMonitor, backlog_monitor: BacklogMonitor, consume_batch: Callable[[RecordBatch], None]
    ) -> None:
        self.backlog_monitor: Final = backlog_monitor
        self.load_monitor, self.consume_batch = load_monitor, consume_batch
        self.tasks: Final = BytesWriter()
        self.hops: Final = BytesWriter()
        self.usages, self.losses, self.handovers = BytesWriter(), BytesWriter(), BytesWriter()
        self.executions, self.subtasks = BytesWriter(), BytesWriter()
        self.subtask_hops, self.paths = BytesWriter(), BytesWriter()
        self.attempt_count: i64 = 0  # Since the last batch.
        self.warmup_task_count: i64 = 0
        self.control_message_count = 0
        self.has_chosen_cpu = False

    def record_task(
        self, task: i32, device: i32, node: i32, forward_count: i32, outcome: i32,
        created: float, arrived: float, started: float, finished: float, ended: float, cpu_granted: float,
    ) -> None:  # fmt: skip
        writer = self.tasks
        write_i32_le(writer, task)
        write_i32_le(writer, device)
        write_i32_le(writer, node)
        write_i32_le(writer, forward_count)
        write_i32_le(writer, outcome)
        write_i32_le(writer, 0)  # Aligns the floats, which numpy then reads much faster.
        write_f64_le(writer, created)
        write_f64_le(writer, arrived)
        write_f64_le(writer, started)
        write_f64_le(writer, finished)
        write_f64_le(writer, ended)
        write_f64_le(writer, cpu_granted)
        self._count_attempt()

    def record_transfer(
        self, task: i32, source: i32, target: i32, destination: i32,
        queued: float, sent: float, cleared: float, received: float,
    ) -> None:  # fmt: skip
        writer = self.hops
        write_i32_le(writer, task)
        write_i32_le(writer, source)
        write_i32_le(writer, target)
        write_i32_le(writer, destination)
        write_f64_le(writer, queued)
        write_f64_le(writer, sent)
        write_f64_le(writer, cleared)
        write_f64_le(writer, received)

    def record_subtask_transfer(self, subtask: i32) -> None:
        """Attribute the transfer that was recorded last to `subtask`."""
        write_i32_le(self.subtask_hops, i32(len(self.hops) // _HOP_SIZE - 1))
        write_i32_le(self.subtask_hops, subtask)

    def record_execution(
        self, task: i32, subtask: i32, node: i32, start: float, end: float, cycles: float, cpu: float, energy: float
    ) -> None:
        writer = self.executions
        write_i32_le(writer, task)
        write_i32_le(writer, subtask)
        write_i32_le(writer, node)
        write_f64_le(writer, start)
        write_f64_le(writer, end)
        write_f64_le(writer, cycles)
        write_f64_le(writer, cpu)
        write_f64_le(writer, energy)

    def record_subtask(
        self, task: i32, subtask: i32, node: i32,
        share: float, ready: float, arrived: float, started: float, finished: float, ended: float,
    ) -> None:  # fmt: skip
        writer = self.subtasks
        write_i32_le(writer, task)
        write_i32_le(writer, subtask)
        write_i32_le(writer, node)
        write_f64_le(writer, share)
        write_f64_le(writer, ready)
        write_f64_le(writer, arrived)
        write_f64_le(writer, started)
        write_f64_le(writer, finished)
        write_f64_le(writer, ended)

    def record_path(self, task: i32, delay: float, wait: float) -> None:
        write_i32_le(self.paths, task)
        write_f64_le(self.paths, delay)
        write_f64_le(self.paths, wait)

    def record_usage(
        self, task: i32, device_energy: float, fog_energy: float, cloud_energy: float, link_energy: float, cost: float
    ) -> None:
        write_i32_le(self.usages, task)
        write_f64_le(self.usages, device_energy)
        write_f64_le(self.usages, fog_energy)
        write_f64_le(self.usages, cloud_energy)
        write_f64_le(self.usages, link_energy)
        write_f64_le(self.usages, cost)

    def record_loss(
        self, task: i32, subtask: i32, outcome: i32, is_retried: bool, node: i32,
        time: float, arrived: float, started: float, stopped: float, cpu_granted: float,
    ) -> None:  # fmt: skip
        for integer in (task, subtask, outcome, i32(is_retried), node):
            write_i32_le(self.losses, integer)
        for value in (time, arrived, started, stopped, cpu_granted):
            write_f64_le(self.losses, value)
        self._count_attempt()

    def record_handover(self, task: i32, source: i32, target: i32, time: float) -> None:
        write_i32_le(self.handovers, task)
        write_i32_le(self.handovers, source)
        write_i32_le(self.handovers, target)
        write_f64_le(self.handovers, time)

    def _count_attempt(self) -> None:
        self.attempt_count += 1
        if self.attempt_count == _BATCH_SIZE:
            self.flush_records()

    def flush_records(self) -> None:
        self.attempt_count = 0
        batch = RecordBatch(
            take_records(self.tasks, TASK),
            take_records(self.hops, HOP),
            take_records(self.usages, USAGE),
            take_records(self.losses, LOSS),
            take_records(self.handovers, HANDOVER),
            take_records(self.executions, EXECUTION),
            take_records(self.subtasks, SUBTASK),
            take_records(self.subtask_hops, SUBTASK_HOP),
            take_records(self.paths, PATH),
            self.warmup_task_count,
            self.has_chosen_cpu,
        )
        self.consume_batch(batch)
