"""The single weight vector of COL's joint learner (section IV-B of Yilmaz et al., 2020)."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fogsim.cell.arrays import BoolArray, IndexArray


class SharedWeights:
    """A weight for each (user, tile, c), where c is 0 for a local user and otherwise the number of offloaders.

    The paper names no features of the action, so c is fogsim's choice. Methods take `active`, the indices of the active
    (user, tile) features, with a row for each user. Sums are products with sparse 0/1 matrices, which copy no weights.
    """

    def __init__(self, feature_count: int, user_count: int) -> None:
        self.actions: list[BoolArray] = []  # Those tried so far.
        self.weights = np.zeros((feature_count, 1), np.float32)  # A column for each c, up to the largest tried.
        self._action_indices: dict[bytes, int] = {}
        self._user_count = user_count
        # Features get rows of `weights` in order of first use, so that those active together are adjacent in memory.
        self._feature_rows = np.full(feature_count, -1, np.intp)
        self._used_row_count = 0
        # A row for each action, which selects its offloaders from the flattened (c, user) table.
        self._offloader_matrix = _make_selection_matrix(np.empty(0, np.intp), np.zeros(1, np.intp), user_count)
        # A row for each user, which selects the rows of its active features.
        self._feature_matrix = _make_selection_matrix(np.empty(0, np.intp), np.zeros(1, np.intp), feature_count)

    @staticmethod
    def count_bits(feature_count: int, user_count: int) -> int:
        """Return the largest size that `weights` can reach."""
        return 32 * feature_count * (user_count + 1)

    def compute_values(self, active: IndexArray) -> NDArray[np.float32]:
        """Return Q of each of `actions` (eq. 12)."""
        if self._feature_matrix.nnz != active.size:
            row_starts = np.arange(0, active.size + 1, active.shape[1])
            self._feature_matrix = _make_selection_matrix(active.flatten(), row_starts, len(self.weights))
        self._feature_matrix.indices[:] = self._find_rows(active).ravel()
        table = np.asarray(self._feature_matrix @ self.weights).T.copy()
        local_value = table[0].sum()
        table -= table[0].copy()  # Relative to local execution, so that only offloaders need a term.
        values: NDArray[np.float32] = local_value + self._offloader_matrix @ table.ravel()
        return values

    def update_weights(self, active: IndexArray, action: BoolArray, target: float, step: float) -> None:
        """Add `step` x (`target` - their sum) to each active weight of `action` (eq. 13)."""
        offloader_count = int(np.count_nonzero(action))
        if self._action_indices.setdefault(action.tobytes(), len(self.actions)) == len(self.actions):
            self._add_action(action, offloader_count)
        indices = self._find_rows(active) * self.weights.shape[1] + (action * offloader_count)[:, None]
        flat_weights = self.weights.ravel()
        weights = flat_weights[indices]
        weights += step * (target - float(weights.sum()))
        flat_weights[indices] = weights

    def _find_rows(self, active: IndexArray) -> IndexArray:
        rows = self._feature_rows.take(active)
        if rows.min() < 0:
            is_new = rows < 0
            new_rows = self._used_row_count + np.arange(np.count_nonzero(is_new))
            rows[is_new] = self._feature_rows[active[is_new]] = new_rows
            self._used_row_count += len(new_rows)
        return rows

    def _add_action(self, action: BoolArray, offloader_count: int) -> None:
        self.actions.append(action.copy())
        if offloader_count >= self.weights.shape[1]:
            self.weights = np.pad(self.weights, ((0, 0), (0, offloader_count + 1 - self.weights.shape[1])))
        matrix, columns = self._offloader_matrix, offloader_count * self._user_count + action.nonzero()[0]
        self._offloader_matrix = _make_selection_matrix(
            np.concatenate([matrix.indices, columns], dtype=np.int32),
            np.append(matrix.indptr, matrix.nnz + offloader_count),
            self.weights.shape[1] * self._user_count,
        )


def _make_selection_matrix(columns: NDArray[np.integer], row_starts: IndexArray, column_count: int) -> csr_array:
    """Return a matrix whose row i has ones at `columns[row_starts[i] : row_starts[i + 1]]`."""
    arrays = np.ones(len(columns), np.float32), columns.astype(np.int32, copy=False), row_starts.astype(np.int32)
    return csr_array(arrays, shape=(len(row_starts) - 1, column_count))
