"""Combinatorial offloading learning: Algorithm 1 of Yilmaz, Ortiz and Klein (IEEE Globecom, 2020).

Every learner estimates a cost, so where the paper takes the highest Q this takes the lowest.
"""

import math
from abc import abstractmethod
from bisect import insort
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from fogsim.cell.arrays import BoolArray, FloatArray, IndexArray
from fogsim.cell.policy import CellPolicy, CellView, Slot
from fogsim.errors import PolicyError
from fogsim.importers.quantities import Bits, Count, Number, Positive, Share
from fogsim.importers.validation import make_choice_validator
from fogsim.policies.cell.action_table import ActionTable
from fogsim.policies.cell.shared_weights import SharedWeights
from fogsim.policies.cell.tiles import TileCoder

OFFSET_SLOT_COUNT, OFFSET_QUANTILE = 500, 0.02
# Shared weights average over far more slots, so they tolerate a higher cap, which penalizes deep fades more.
_DEFAULT_CAPS = {"shared": 4.0, "per-action": 2.0}

StepSize = Annotated[Share, Positive]
GridCount = Annotated[Count, Field(ge=1, le=256)]
TileCount = Annotated[Count, Field(ge=2, le=16)]
DelayCap = Annotated[Number, Field(ge=1)]


class State(NamedTuple):
    slot: Slot
    tiles: IndexArray  # a row for each user, a column for each grid
    features: IndexArray  # the same tiles, with a separate index range for each user


class ExploringPolicy(CellPolicy):
    """Algorithm 1 and the per-user learners. A subclass supplies the joint learner."""

    scales_per_user = True  # see `TileCoder`

    def __init__(
        self,
        alpha: StepSize = 0.001,
        epsilon: Share = 0.9,
        epsilon_mu: Share = 0.9,
        grids: GridCount = 32,
        tiles: TileCount = 3,
        cap: DelayCap = 2.0,
    ) -> None:
        if alpha * grids > 1:
            raise ValueError(f"alpha x grids is {alpha * grids:g}; above 1, each step overshoots its target")
        self.alpha, self.epsilon, self.epsilon_mu = alpha, epsilon, epsilon_mu
        self.grids, self.tiles, self.cap = grids, tiles, cap

    def setup(self, cell: CellView) -> None:
        self.coder = TileCoder(cell, self.grids, self.tiles, self.scales_per_user)
        self.user_weights = np.zeros((2, cell.users * self.coder.size))  # for local, and for offload
        self._feature_offsets = np.arange(cell.users)[:, None] * self.coder.size
        self._cached_state: State | None = None

    def decide(self, slot: Slot) -> BoolArray:
        state = self.encode_state(slot)
        if not slot.training or self.rng.random() >= self.epsilon**slot.episode:
            return self.choose_joint_action(state)  # line 7
        local_values, offload_values = self.compute_user_values(state)  # lines 9 to 12; ties stay local
        exploration_draws, action_draws = self.rng.random((2, slot.users))
        offloaded: BoolArray = np.where(
            exploration_draws < self.epsilon_mu**slot.episode, action_draws < 0.5, offload_values < local_values
        )
        return offloaded

    @abstractmethod
    def choose_joint_action(self, state: State) -> BoolArray:
        """Return the action with the joint learner's lowest Q."""

    def encode_state(self, slot: Slot) -> State:
        if self._cached_state is None or self._cached_state.slot is not slot:
            tiles = self.coder.find_active_tiles(slot)
            self._cached_state = State(slot, tiles, tiles + self._feature_offsets)
        return self._cached_state

    def cap_delays(self, slot: Slot, delays: FloatArray) -> FloatArray:
        """Limit `delays` to `cap` times the longest local delay: under Rayleigh fading their mean is infinite."""
        capped_delays: FloatArray = np.minimum(delays, self.cap * max(slot.local_delays.tolist()))
        return capped_delays

    def compute_user_values(self, state: State) -> FloatArray:
        """Return each user's Q: a row for local and a row for offload."""
        values: FloatArray = self.user_weights.take(state.features, axis=1).sum(axis=2)
        return values

    def update_user_weights(self, state: State, offloaded: BoolArray, targets: FloatArray) -> None:
        """Move each user's Q towards its entry of `targets` (eq. 14)."""
        active = state.features + (offloaded * self.user_weights.shape[1])[:, None]
        flat_weights = self.user_weights.ravel()
        weights = flat_weights[active]
        weights += (self.alpha * (targets - weights.sum(axis=1)))[:, None]
        flat_weights[active] = weights


class Col(ExploringPolicy):
    """Combinatorial offloading learning (Yilmaz et al., 2020): per-user learners explore for a joint learner.

    `epsilon` and `epsilon_mu` are raised to the episode's number. Delays are learned up to `cap` times the slot's
    longest local time. `discount` weighs the next-state term of eq. 13 and 14. The joint learner has one weight
    vector with `weights="shared"`, and one for each joint action with `weights="per-action"`.
    """

    learned = ("user_weights", "joint", "offset", "_first_costs")

    def __init__(
        self,
        alpha: StepSize = 0.001,
        epsilon: Share = 0.9,
        epsilon_mu: Share = 0.9,
        grids: GridCount = 32,
        tiles: TileCount = 3,
        cap: DelayCap | None = None,
        discount: Share = 0.0,
        max_memory: Bits = 64e9,
        weights: Annotated[Literal["shared", "per-action"], make_choice_validator("shared", "per-action")] = "shared",
    ) -> None:
        super().__init__(alpha, epsilon, epsilon_mu, grids, tiles, _DEFAULT_CAPS[weights] if cap is None else cap)
        self.discount, self.max_memory, self.weights = discount, max_memory, weights

    def setup(self, cell: CellView) -> None:
        feature_count = cell.users * TileCoder.count_features(self.grids, self.tiles)
        # Only exploring can try a new action.
        exploring_slot_count = cell.slots * (self.epsilon ** np.arange(1, cell.episodes + 1)).sum()
        action_count = min(2**cell.users, math.ceil(exploring_slot_count) + 1)
        shared = self.weights == "shared"
        bits = (
            SharedWeights.count_bits(feature_count, cell.users)
            if shared
            else ActionTable.count_bits(feature_count, action_count)
        )
        if bits > self.max_memory:
            raise PolicyError(
                f"policy col would need {bits / 8e9:.3g} GB for {cell.users} users, and its max_memory is "
                f"{self.max_memory / 8e9:.3g} GB. Raise max_memory, or use col-sorted"
            )
        super().setup(cell)
        self.joint = (
            SharedWeights(feature_count, cell.users)
            if shared
            else ActionTable(feature_count, cell.users * self.grids, action_count)
        )
        self.offset = 0.0  # The part of Q that all actions share; only per-action weights use it.
        self._first_costs: list[float] = []
        self._pending_update: tuple[State, BoolArray, FloatArray] | None = None

    def choose_joint_action(self, state: State) -> BoolArray:
        if not self.joint.actions:
            return np.zeros(state.slot.users, dtype=bool)
        return self.joint.actions[self.joint.compute_values(state.features).argmin()]

    def learn(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        outcome = self.encode_state(slot), offloaded, self.cap_delays(slot, delays)
        if not self.discount:
            self._update_learners(*outcome)
            return
        if self._pending_update:  # An update is deferred until the next state is known.
            self._update_learners(*self._pending_update, next_state=outcome[0])
        self._pending_update = outcome

    def _update_learners(
        self, state: State, offloaded: BoolArray, delays: FloatArray, next_state: State | None = None
    ) -> None:
        cost = sum(delays.tolist())  # eq. 10
        if self.weights == "per-action":
            cost /= sum(state.slot.local_delays.tolist())
            self._update_offset(cost)
        if next_state:
            delays = delays + self.discount * self.compute_user_values(next_state).min(axis=0)
            if self.joint.actions:
                cost += self.discount * (self.offset + float(self.joint.compute_values(next_state.features).min()))
        self.update_user_weights(state, offloaded, delays)
        # Eq. 13. All active weights move, so a step above 1 / their number would overshoot.
        self.joint.update_weights(
            state.features, offloaded, cost - self.offset, min(self.alpha, 1 / state.features.size)
        )

    def _update_offset(self, cost: float) -> None:
        """Set the initial Q of unvisited tiles to a low quantile of the first costs, and at most 1, the all-local cost.

        The offset is then fixed, since lowering it would bias Q in favour of actions that are no longer updated.
        """
        if len(self._first_costs) < OFFSET_SLOT_COUNT:
            insort(self._first_costs, cost)
            self.offset = min(1.0, self._first_costs[int(OFFSET_QUANTILE * len(self._first_costs))])
