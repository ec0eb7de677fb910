"""COL with a joint learner whose weights all users share. It is not in the paper.

COL has separate weights for each user, although most actions differ only by a permutation of the users. Here

    Q(S, A) = the sum over local users of their own learner's Q for staying local
            + the sum over offloaders of the shared weights of their tiles, for that number of offloaders.

For each number J, the lowest Q then comes from sorting the users by what they would save and taking the first J.
Both sums are learned from observed delays: no decision uses a rate or delay equation.
"""

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.policy import CellView, Slot
from fogsim.policies.cell.col import ExploringPolicy, State


class ColSorted(ExploringPolicy):
    """COL with weights shared between users, who are sorted in each slot by what offloading would save them."""

    learned = ("user_weights", "shared_weights", "visits")
    scales_per_user = False  # shared weights need one scale for near and far users

    def setup(self, cell: CellView) -> None:
        super().setup(cell)
        self.shared_weights = np.zeros((cell.users, self.coder.size))  # row J - 1 is for J offloaders
        self.visits = np.zeros(cell.users, dtype=np.int64)

    def choose_joint_action(self, state: State) -> BoolArray:
        user_count, local_values = state.slot.users, self.compute_user_values(state)[0]
        max_offloader_count = 8
        while True:  # Try larger numbers of offloaders only while the best is among the larger ones.
            changes = self.shared_weights[:max_offloader_count].take(state.tiles, axis=1).sum(axis=2) - local_values
            totals = np.sort(changes).cumsum(axis=1).diagonal()
            row = int(totals.argmin())
            if max_offloader_count >= user_count or row < max_offloader_count * 3 // 4:
                break
            max_offloader_count *= 2
        offloaded = np.zeros(user_count, dtype=bool)
        offloaded[changes[row].argsort(kind="stable")[: row + 1]] = totals[row] < 0
        return offloaded

    def learn(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        state, delays = self.encode_state(slot), self.cap_delays(slot, delays)
        self.update_user_weights(state, offloaded, delays)
        tiles = state.tiles[offloaded]
        if offloader_count := len(tiles):
            weights = self.shared_weights[offloader_count - 1]
            self.visits[offloader_count - 1] += 1
            errors = delays[offloaded] - weights.take(tiles).sum(axis=1)
            # Large steps at first, so that the Q of a poor offloader count rises quickly.
            step = max(self.alpha, self.visits[offloader_count - 1] ** -0.5 / self.grids) / offloader_count
            np.add.at(weights, tiles, step * errors[:, None])
