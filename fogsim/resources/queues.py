"""The waiting executions of a CPU, in the order of its discipline."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import chain, islice
from math import fsum
from typing import Any, Final, cast, final

from mypy_extensions import i64

from fogsim.resources.activity import ActivityList, TaskDemand
from fogsim.resources.cpu import Execution
from fogsim.resources.prefix_sums import PrefixSums

SortKey = Callable[[TaskDemand, float], Any]  # Of a task and its remaining runtime at this node; the lowest goes first.

SORT_KEYS: Final[dict[str, SortKey]] = {
    "shortest-first": lambda task, runtime: runtime,
    "earliest-deadline": lambda task, runtime: task.due,
    "priority": lambda task, runtime: task.priority,
}
_BUCKET_SIZE: Final = 128
REPLAY_LIMIT: Final = 100  # Of waiting executions, where every prediction replays them anew.


class FifoQueue(ActivityList):
    """First in, first out. A rank is the number of executions ahead."""

    def push_execution(self, execution: Execution) -> i64:
        """Add `execution`, and return its rank."""
        self.append_activity(execution)
        return self.size - 1

    def get_head(self) -> Execution:
        return cast(Execution, self.first)

    def remove_execution(self, execution: Execution) -> None:
        self.remove_activity(execution)

    def get_rank(self, task: TaskDemand, runtime: float) -> i64:
        """Return the rank that `task` would get."""
        return self.size

    def list_range(self, start: i64, stop: i64) -> list[Execution]:
        """Return the executions with these ranks. A later range is read from the tail, where new ones are."""
        executions: list[Execution] = []
        if not start:
            activity = self.first
            while activity is not None and len(executions) < stop:
                executions.append(cast(Execution, activity))
                activity = activity.next
            return executions
        activity, rank = self.last, self.size
        while activity is not None and rank > start:
            if rank <= stop:
                executions.append(cast(Execution, activity))
            activity, rank = activity.previous, rank - 1
        executions.reverse()
        return executions

    def get_replay_limit(self) -> i64:
        """Return how many executions a forecast may replay. No newcomer displaces one here, so each replays once."""
        return self.size

    def get_prefix_work(self, rank: i64) -> float:
        """Return the seconds of the whole CPU that the first `rank` executions take, beyond the replay limit."""
        raise NotImplementedError


@final
class SortedQueue(FifoQueue):
    """Lowest key first; equal keys keep their order of arrival. Buckets keep every operation fast in a long queue."""

    def __init__(self, get_sort_key: SortKey) -> None:
        super().__init__()
        self.get_sort_key = get_sort_key
        self.buckets: list[list[Execution]] = [[]]
        self.keys: list[list[Any]] = [[]]
        self.works: list[list[float]] = [[]]
        self.bucket_works = [0.0]
        self.last_keys: list[Any] = []  # Of every bucket but the last.
        self.count_sums, self.work_sums = PrefixSums([0.0]), PrefixSums([0.0])

    def _find_position(self, key: Any, precedes_equals: bool) -> tuple[int, int, int]:
        bisect = bisect_left if precedes_equals else bisect_right
        bucket = bisect(self.last_keys, key)
        index = bisect(self.keys[bucket], key)
        return bucket, index, index + int(self.count_sums.get_prefix_sum(bucket))

    def push_execution(self, execution: Execution) -> i64:
        key, work = self.get_sort_key(execution.task, execution.runtime), execution.get_work()
        # A suspended execution arrived before the waiting ones with its key.
        bucket, index, rank = self._find_position(key, execution.started >= 0)
        execution.bucket = self.buckets[bucket]
        self.buckets[bucket].insert(index, execution)
        self.keys[bucket].insert(index, key)
        self.works[bucket].insert(index, work)
        self._update_sums(bucket, 1, work)
        if len(self.buckets[bucket]) > 2 * _BUCKET_SIZE:
            self._split_bucket(bucket)
        return rank

    def _update_sums(self, bucket: int, count: int, work: float) -> None:
        self.size += count
        self.bucket_works[bucket] += work
        self.count_sums.add_amount(bucket, float(count))
        self.work_sums.add_amount(bucket, work)

    def _split_bucket(self, bucket: int) -> None:
        columns: tuple[list[Any], ...] = (self.buckets, self.keys, self.works)
        for column in columns:
            column[bucket : bucket + 1] = [column[bucket][:_BUCKET_SIZE], column[bucket][_BUCKET_SIZE:]]
        for executions in self.buckets[bucket : bucket + 2]:
            for execution in executions:
                execution.bucket = executions
        self.bucket_works[bucket : bucket + 1] = [fsum(self.works[bucket]), fsum(self.works[bucket + 1])]
        self.last_keys.insert(bucket, self.keys[bucket][-1])
        self._rebuild_sums()

    def _rebuild_sums(self) -> None:
        self.count_sums = PrefixSums([float(len(bucket)) for bucket in self.buckets])
        self.work_sums = PrefixSums(self.bucket_works)

    def get_head(self) -> Execution:
        return self.buckets[0][0]

    def get_head_key(self) -> Any:
        return self.keys[0][0]

    def remove_execution(self, execution: Execution) -> None:
        bucket = 0
        while self.buckets[bucket] is not execution.bucket:
            bucket += 1
        execution.bucket = None
        index = self.buckets[bucket].index(execution)
        del self.buckets[bucket][index], self.keys[bucket][index]
        self._update_sums(bucket, -1, -self.works[bucket].pop(index))
        if not self.buckets[bucket] and self.last_keys:
            del self.buckets[bucket], self.keys[bucket], self.works[bucket], self.bucket_works[bucket]
            del self.last_keys[min(bucket, len(self.last_keys) - 1)]
            self._rebuild_sums()

    def get_rank(self, task: TaskDemand, runtime: float) -> i64:
        return self._find_position(self.get_sort_key(task, runtime), False)[2] if self.size else 0

    def list_range(self, start: i64, stop: i64) -> list[Execution]:
        return list(islice(chain.from_iterable(self.buckets), start, stop))

    def get_replay_limit(self) -> i64:
        return REPLAY_LIMIT

    def get_prefix_work(self, rank: i64) -> float:
        bucket = min(self.count_sums.find_prefix_length(float(rank)), len(self.buckets) - 1)
        count_in_bucket = rank - int(self.count_sums.get_prefix_sum(bucket))
        return self.work_sums.get_prefix_sum(bucket) + fsum(self.works[bucket][:count_in_bucket])
