"""The weights of COL's joint learner with `weights: per-action`."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fogsim.cell.arrays import BoolArray, IndexArray

_MAX_BLOCK_WIDTH = 1024


class ActionTable:
    """A weight vector for each joint action tried so far, so that memory grows with the slots and not as 2^K.

    The vectors are columns, which makes all actions' values a sum of whole rows. They are kept in blocks, so that
    growing copies nothing.
    """

    def __init__(self, feature_count: int, active_count: int, expected_action_count: int) -> None:
        self.actions: list[BoolArray] = []
        self.blocks: list[NDArray[np.float32]] = []
        self._columns: dict[bytes, int] = {}
        self._features, self._width = feature_count, min(expected_action_count, _MAX_BLOCK_WIDTH)
        # The feature vector f of eq. 12. As a sparse row, it sums the weights without first copying them.
        self._vector = csr_array(
            (np.ones(active_count, np.float32), np.arange(active_count), [0, active_count]), shape=(1, feature_count)
        )

    @staticmethod
    def count_bits(feature_count: int, action_count: int) -> int:
        """Return the size of a table of `action_count` actions."""
        width = min(action_count, _MAX_BLOCK_WIDTH)
        return 32 * feature_count * width * math.ceil(action_count / width)

    def compute_values(self, active: IndexArray) -> NDArray[np.float32]:
        """Return the sum of the active weights, for each of `actions`."""
        self._vector.indices[:] = active.ravel()
        return np.concatenate([(self._vector @ block)[0] for block in self.blocks])[: len(self.actions)]

    def update_weights(self, active: IndexArray, action: BoolArray, target: float, step: float) -> None:
        """Add `step` x (`target` - their sum) to each active weight of `action`."""
        block, column = divmod(self._columns.setdefault(action.tobytes(), len(self.actions)), self._width)
        if len(self._columns) > len(self.actions):
            self.actions.append(action.copy())
            if block == len(self.blocks):
                self.blocks.append(np.zeros((self._features, self._width), np.float32))
        indices = active.ravel() * self._width + column
        weights = self.blocks[block].take(indices)
        weights += step * (target - float(weights.sum()))
        self.blocks[block].put(indices, weights)
