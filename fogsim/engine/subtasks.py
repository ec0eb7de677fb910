"""Tasks that consist of subtasks. Each subtask passes through the engine like a task, under its root's id."""

from __future__ import annotations

from typing import final

from librt.vecs import append, vec
from mypy_extensions import i32, i64

from fogsim.engine.choice import Choice, Split
from fogsim.engine.decision import Decision
from fogsim.engine.engine import Engine, Splitter
from fogsim.engine.state import ENDED, WAITING_FOR_SUBTASKS, SubtaskGroup, TaskState, get_execution_index
from fogsim.engine.views import Node
from fogsim.errors import PolicyError
from fogsim.kernel.event_queue import INFINITY, NAN
from fogsim.records.schema import LATE


@final
class ForkJoin(SubtaskGroup):
    """The root completes with its last subtask. If one is dropped or fails, so is the root, and the others stop."""

    def __init__(self, engine: Engine, root: TaskState) -> None:
        super().__init__(root)
        self.engine, self.unfinished_count = engine, 0
        self.ready_times, self.shares = vec[float](), vec[float]()  # A share is of the root's work.
        self.largest_index: i64 = 0
        root.group, root.state = self, WAITING_FOR_SUBTASKS

    def add_subtask(self, subtask: TaskState, share: float) -> None:
        subtask.group, subtask.subtask_index = self, i32(len(self.subtasks))
        self.subtasks.append(subtask)
        self.ready_times, self.shares = (
            append(self.ready_times, self.engine.event_queue.now),
            append(self.shares, share),
        )
        if share > self.shares[self.largest_index]:
            self.largest_index = i64(subtask.subtask_index)
        self.unfinished_count += 1

    def end_subtask(self, subtask: TaskState) -> None:
        self._record_subtask(subtask)
        self.unfinished_count -= 1
        if subtask.outcome > LATE:
            self.engine.abort_task(self.root, subtask.outcome)
        elif not self.unfinished_count:
            self.engine.deliver_result(self.root)

    def _record_subtask(self, subtask: TaskState) -> None:
        index = i64(subtask.subtask_index)
        self.engine.recorder.record_subtask(
            subtask.id, i32(index), get_execution_index(subtask), self.shares[index], self.ready_times[index],
            subtask.arrived, subtask.started, subtask.finished, self.engine.event_queue.now,
        )  # fmt: skip

    def close_group(self) -> None:
        root = self.root
        largest = self.subtasks[self.largest_index]
        root.execution_node, root.cpu_granted = largest.execution_node, largest.cpu_granted
        critical = self.subtasks[0]  # The last to finish.
        for subtask in self.subtasks:
            if subtask.state != ENDED:
                subtask.state, subtask.outcome = ENDED, root.outcome
                subtask.finished = NAN if subtask.was_interrupted else subtask.finished
                self._record_subtask(subtask)
            root.arrived, root.started = (
                _min_time(root.arrived, subtask.arrived),
                _min_time(root.started, subtask.started),
            )
            root.retry_count += subtask.retry_count
            if critical.finished >= 0 and not subtask.finished <= critical.finished:
                critical = subtask
            subtask.view = subtask.group = None  # Breaks the reference cycles.
        root.finished, root.group = critical.finished, None
        self.engine.recorder.record_path(root.id, critical.started - root.created, critical.started - critical.arrived)


def _min_time(first: float, second: float) -> float:
    """Return the lesser of two times, of which NaN is the greatest."""
    return second if second < first or first != first else first


@final
class PartSplitter(Splitter):
    """Makes each part of a `Split` a subtask."""

    def split_task(self, engine: Engine, decision: Decision, split: Split) -> None:
        root = decision._task
        parts = [(root.make_part(share), choice, share) for choice, share in split.shares.items()]
        for part, choice, _ in parts:
            node: object = choice.node if isinstance(choice, Choice) else choice
            is_finite = not isinstance(choice, Choice) or choice.not_before < INFINITY
            if (
                not is_finite
                or not isinstance(node, Node)
                or not engine.router.is_allowed(part, root.node, node._state)
            ):
                raise PolicyError(f"{engine.make_invalid_choice_error(root, split)}, as each key of the Split")
        if engine.observer is not None:
            largest = max(parts, key=lambda part: part[2])[1]
            engine.observer.record_answer(decision, (largest.node if isinstance(largest, Choice) else largest)._state)
        group = ForkJoin(engine, root)
        for part, _, share in parts:
            group.add_subtask(part, share)
        for part, choice, _ in parts:
            if part.state != ENDED:  # An earlier part may have been dropped.
                engine.dispatch_task(part, engine.apply_conditions(part, choice))
