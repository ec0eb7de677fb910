"""The optimal policy, which is the reference for the others."""

from typing import Annotated

from fogsim.cell.arrays import BoolArray
from fogsim.cell.policy import CellPolicy, Slot
from fogsim.cell.solver import solve_slot
from fogsim.errors import PolicyError
from fogsim.importers.quantities import Count, Positive


class Optimal(CellPolicy):
    """The exact minimum of each slot's total delay, knowing the server's speed.

    A slot that needs more than `max_steps` raises PolicyError. With `allow_unproved`, the best action found is used.
    """

    clairvoyant = True

    def __init__(self, max_steps: Annotated[Count, Positive] = 2_000_000, allow_unproved: bool = False) -> None:
        self.max_steps, self.allow_unproved = max_steps, allow_unproved
        self.unproved_count = 0

    def decide(self, slot: Slot) -> BoolArray:
        offloaded, proved = solve_slot(slot, slot.server_speed, self.max_steps)
        if not proved and not self.allow_unproved:
            raise PolicyError(
                f"policy optimal could not prove the optimum of slot {slot.index} in {self.max_steps:,} steps: the "
                f"server is fast enough for many of the {slot.users} users at once. Raise its max_steps, or lower "
                "them and set allow_unproved to true to take the best choice found"
            )
        self.unproved_count += not proved
        return offloaded

    def notices(self) -> list[str]:
        if not self.unproved_count:
            return []
        return [f"policy optimal left {self.unproved_count:,} slots unproved, so its delay may be above the optimum"]
