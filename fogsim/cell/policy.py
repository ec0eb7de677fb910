"""The interface between a base station and the policy that selects the offloading users."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.slot import CellView, Slot

if TYPE_CHECKING:
    import simpy

__all__ = ["CellPolicy", "CellView", "Slot"]


class CellPolicy(ABC):
    """Base class of the policies that select the offloading users in each slot. Only `decide` is required.

    The constructor's arguments are the policy's parameters. An exception in a method stops the run with a PolicyError.

    Attributes:
        clairvoyant: Set it to True in a subclass to make `Slot.server_speed` readable.
        learned: The names of the attributes that training updates and that a stored policy contains.
        frozen: Whether the policy was loaded for evaluation only. If so, `Slot.training` is always False.
        rng: The seeded random generator, set before `setup`. Use no other, so that runs are reproducible.
    """

    clairvoyant: ClassVar[bool] = False
    learned: ClassVar[tuple[str, ...]] = ()
    frozen = False
    rng: np.random.Generator

    def setup(self, cell: CellView) -> None:  # noqa: B027
        """Initialize the policy for `cell`. Called once, before the first slot."""

    @abstractmethod
    def decide(self, slot: Slot) -> "BoolArray | Sequence[bool] | simpy.Event":
        """Select the users that offload in `slot`. Explore only if `slot.training` is True.

        Returns:
            One boolean per user, True to offload; or, to decide asynchronously, a SimPy event with that value. Any
            other result, or offloading a user whose rate is 0, stops the run with a PolicyError.
        """

    def learn(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:  # noqa: B027
        """Update the policy at the end of a training slot. Called after `observe`.

        Args:
            slot: The slot that ended. Read the state from it, not from the last call of `decide`.
            offloaded: For each user, whether it offloaded.
            delays: Each user's delay in seconds.
        """

    def observe(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:  # noqa: B027
        """Like `learn`, with the same arguments, but called in evaluation slots too, to track a changing server."""

    def notices(self) -> list[str]:
        """Return messages to add to the run's notices. Called after the run."""
        return []

    def metrics(self) -> dict[str, float]:
        """Return metrics, by name, to add to the run's. Values of the same name from several cells are averaged."""
        return {}
