"""Baseline policies that do not learn."""

import numpy as np

from fogsim.cell.arrays import BoolArray
from fogsim.cell.policy import CellPolicy, Slot


class Greedy(CellPolicy):
    """Only the user with the strongest channel offloads."""

    def decide(self, slot: Slot) -> BoolArray:
        offloaded = np.zeros(slot.users, dtype=bool)
        offloaded[slot.rx_power.argmax()] = True
        return offloaded


class AllLocal(CellPolicy):
    """No user offloads."""

    def decide(self, slot: Slot) -> BoolArray:
        return np.zeros(slot.users, dtype=bool)


class AllOffload(CellPolicy):
    """Every user offloads."""

    def decide(self, slot: Slot) -> BoolArray:
        return np.ones(slot.users, dtype=bool)


class CoinFlip(CellPolicy):
    """Each user offloads with probability one half."""

    def decide(self, slot: Slot) -> BoolArray:
        return self.rng.random(slot.users) < 0.5
