"""Holds a run's hop records compactly, and sorts them by task without a second copy."""

import numpy as np
from numpy.typing import NDArray

from fogsim.records.schema import HOP, Columns

NODE_KEYS = ("source", "target", "destination")
_BLOCK_LENGTH = 1_000_000  # Large enough that the C library returns a freed block to the operating system.


class HopLog:
    def __init__(self, node_count: int) -> None:
        node_dtype = np.min_scalar_type(-node_count)
        self.dtype = np.dtype([(key, node_dtype if key in NODE_KEYS else HOP[key]) for key in HOP.names or ()])
        self.blocks: list[NDArray[np.void]] = []
        self.batches: list[NDArray[np.void]] = []  # Those that are in no block yet.
        self.batched_count = 0

    def append_batch(self, batch: NDArray[np.void]) -> None:
        self.batches.append(batch)
        self.batched_count += len(batch)
        if self.batched_count >= _BLOCK_LENGTH:
            self._merge_batches()

    def _merge_batches(self) -> None:
        if self.batched_count:
            self.blocks.append(np.concatenate(self.batches, dtype=self.dtype, casting="unsafe"))
        self.batches, self.batched_count = [], 0

    def take_columns(self, extra: Columns) -> Columns:
        """Empty the log, and return its columns and the parallel `extra` ones after a counting sort by task."""
        self._merge_batches()
        task_count = max((int(block["task"].max()) + 1 for block in self.blocks), default=0)
        row_count, start = sum(map(len, self.blocks)), 0
        next_rows = np.zeros(task_count + 1, np.min_scalar_type(-row_count - 1))
        for index in range(len(self.blocks)):
            tasks, counts = np.unique(self.blocks[index]["task"], return_counts=True)
            next_rows[tasks + 1] += counts.astype(next_rows.dtype)
        next_rows.cumsum(out=next_rows, dtype=next_rows.dtype)
        columns = {key: np.empty(row_count, self.dtype[key]) for key in HOP.names or ()}
        sorted_extra = {key: np.empty_like(values) for key, values in extra.items()}
        while self.blocks:
            block = self.blocks.pop(0)
            order = np.argsort(block["task"], kind="stable")
            tasks, first_indices, counts = np.unique(block["task"][order], return_index=True, return_counts=True)
            rows = np.empty_like(order)
            rows[order] = (next_rows[tasks] - first_indices).repeat(counts) + np.arange(len(block))
            next_rows[tasks] += counts.astype(next_rows.dtype)
            for key, column in columns.items():
                column[rows] = block[key].copy()  # A contiguous source is twice as fast.
            for key, column in sorted_extra.items():
                column[rows] = extra[key][start : start + len(block)]
            start += len(block)
        return columns | sorted_extra
