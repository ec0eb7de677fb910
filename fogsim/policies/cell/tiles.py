"""Tile coding of a user's state: the features f of eq. 12 in Yilmaz et al. (2020)."""

import numpy as np

from fogsim.cell.arrays import FloatArray, IndexArray
from fogsim.cell.policy import CellView, Slot

FADING_DB = (-20.0, 5.0)  # holds 95% of Rayleigh fading


class TileCoder:
    """Finds each user's tile in each of `grids` shifted grids over input, cycles and channel.

    With a state u scaled to [0, 1], the tile of grid n along dimension d is
    floor((tiles - 1) u_d + (c_d n mod grids) / grids), with c = (1, 3, 5).
    """

    def __init__(self, cell: CellView, grids: int, tiles: int, scales_per_user: bool) -> None:
        """With `scales_per_user`, the channel's range is relative to each user's mean power; otherwise it is shared."""
        self.size = self.count_features(grids, tiles)
        mean_db = _convert_to_decibels(cell.mean_rx_power)
        min_db, max_db = (mean_db, mean_db) if scales_per_user else (mean_db.min(), mean_db.max())
        self._low, high = np.empty((2, 3, cell.users))
        self._low[0], high[0] = cell.input_range
        self._low[1], high[1] = cell.cycles_range
        self._low[2], high[2] = min_db + FADING_DB[0], max_db + FADING_DB[1]
        # Tiles change only at whole multiples of 1 / _max_level, so they are looked up by that level.
        self._max_level = (tiles - 1) * grids
        self._span = np.where(high > self._low, high - self._low, np.inf)
        levels, grid = np.arange(self._max_level + 1)[:, None], np.arange(grids)
        table = np.array([(levels + shift * grid % grids) // grids * tiles**d for d, shift in enumerate((1, 3, 5))])
        table[0] += grid * tiles**3
        self._table = table.reshape(-1, grids)
        self._row_offsets = np.arange(3)[:, None] * (self._max_level + 1)

    @staticmethod
    def count_features(grids: int, tiles: int) -> int:
        """Return one user's number of features."""
        return grids * tiles**3

    def find_active_tiles(self, slot: Slot) -> IndexArray:
        """Return the active features, each below `size`: a row for each user and a column for each grid."""
        state = np.array((slot.input, slot.cycles, _convert_to_decibels(slot.rx_power)))
        levels = np.minimum(np.maximum((state - self._low) / self._span, 0.0), 1.0) * self._max_level
        active: IndexArray = np.add.reduce(self._table.take(levels.astype(np.intp) + self._row_offsets, axis=0))
        return active


def _convert_to_decibels(power: FloatArray) -> FloatArray:
    return 10 * np.log10(np.maximum(power, 1e-300))
