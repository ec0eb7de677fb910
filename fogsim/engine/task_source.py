"""Feeds the engine its tasks, a block of columns at a time."""

from collections.abc import Iterator
from typing import Any, Final, final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i32, i64

from fogsim.engine.deadlines import DeadlineTimer
from fogsim.engine.engine import Engine
from fogsim.engine.state import TaskState
from fogsim.kernel.event_queue import ARRIVAL_PRIORITY, INFINITY
from fogsim.kernel.heap import UNSCHEDULED, Event
from fogsim.records.schema import REQUEST_COLUMNS, Columns


@final
class AppSettings:
    def __init__(self, name: str, drops_at_deadline: bool, is_divisible: bool) -> None:
        self.name, self.drops_at_deadline, self.is_divisible = name, drops_at_deadline, is_divisible


@final
class TaskSource(Event):
    """Its event is the creation of the next task, which is scheduled when the previous one is created."""

    def __init__(self, engine: Engine, blocks: Iterator[Columns], apps: list[AppSettings]) -> None:
        """`blocks` are in order of creation. Their `device` column indexes the nodes, and `app` indexes `apps`.

        An optional column `runtimes` has a row of runtimes by group index for each task.
        """
        self.key = UNSCHEDULED
        self.engine: Final = engine
        self.apps: Final = apps
        self.blocks = blocks
        self.follows_drops = engine.event_queue.time_slots is not None or any(app.drops_at_deadline for app in apps)
        self.runtimes: list[list[float]] = []
        self.skipped_rows = vec[i64]()  # Among all blocks: those of devices with an empty battery.
        self.first_row: i64 = 0
        self.device_indices, self.app_indices = vec[i32](), vec[i32]()
        self.values = vec[float]()  # The block's REQUEST_COLUMNS, one after another.
        self.row: i64 = 0
        self.row_count: i64 = 0

    def schedule_next_arrival(self) -> None:
        if self.row == self.row_count and not self._load_block():
            return
        time = self.values[self.row + 7 * self.row_count]
        if self.follows_drops:
            self.engine.event_queue.schedule_priority_event(time, self, ARRIVAL_PRIORITY)
        else:
            self.engine.event_queue.schedule_short_event(time, self)

    def _load_block(self) -> bool:
        """Return False if no block is left."""
        block: Any = next(self.blocks, None)
        if block is not None:
            self.device_indices, self.app_indices = vec[i32](block["device"]), vec[i32](block["app"])
            self.values = vec[float](np.concatenate([block[key] for key in REQUEST_COLUMNS]))
            self.runtimes = block["runtimes"].tolist() if "runtimes" in block else []
            self.first_row += self.row_count
            self.row, self.row_count = 0, len(self.device_indices)
        return block is not None

    def list_skipped_rows(self) -> list[int]:
        return [int(row) for row in self.skipped_rows]

    def process_event(self) -> None:
        engine, values, row, stride = self.engine, self.values, self.row, self.row_count
        device, app = engine.router.nodes[self.device_indices[row]], self.apps[self.app_indices[row]]
        self.row += 1
        if device.battery is not None and device.battery.is_empty():
            self.skipped_rows = append(self.skipped_rows, self.first_row + row)
            self.schedule_next_arrival()
            return
        task = TaskState(
            device, app.name,
            values[row], values[row + stride], values[row + 2 * stride], values[row + 3 * stride],
            values[row + 4 * stride], values[row + 5 * stride], values[row + 6 * stride], values[row + 7 * stride],
            values[row + 8 * stride],
        )  # fmt: skip
        task.is_divisible = app.is_divisible
        if self.runtimes and not task.cycles >= 0 and not task.runtime >= 0:
            task.runtimes = self.runtimes[row]
        if app.drops_at_deadline and task.due < INFINITY:
            task.deadline_timer = DeadlineTimer(engine, task)
        engine.register_task(task)
        self.schedule_next_arrival()
        engine.release_task(task)
