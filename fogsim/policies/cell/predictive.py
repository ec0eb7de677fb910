"""A model-based policy: it uses the delay equations, and estimates the hidden server speed.

The total delay is linear in 1 / server speed, so the exact solution for that value's mean has the least expected
delay. Each offloader's delay minus its upload time gives a sample of the value.
"""

from typing import Annotated

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.equations import compute_server_time, compute_shannon_rate, compute_upload_time
from fogsim.cell.policy import CellPolicy, CellView, Slot
from fogsim.cell.solver import solve_slot
from fogsim.importers.quantities import Count, Positive


class AdaptiveMean:
    """Exponential moving averages with several gains. `value` is the one with the lowest recent squared error."""

    GAINS = np.array([0.0, *(2.0 ** -np.arange(8, -1, -1))])
    ERROR_DECAY = 0.998

    def __init__(self) -> None:
        self.count = 0
        self.means, self.errors = np.zeros(len(self.GAINS)), np.zeros(len(self.GAINS))

    def add_sample(self, value: float) -> None:
        self.count += 1
        residuals = value - self.means
        self.errors = self.ERROR_DECAY * self.errors + residuals**2
        self.means += np.maximum(self.GAINS, 1 / self.count) * residuals

    @property
    def value(self) -> float:
        return float(self.means[self.errors.argmin()])


class Predictive(CellPolicy):
    """Solves each slot exactly for the server speed estimated from past delays.

    With `track`, the estimate is also updated during the evaluation. A slot without offloaders gives no sample, so
    after `probe_after` such slots one user offloads as a probe. `max_steps` limits the solver in each slot.
    """

    learned = ("cycle_time",)

    def __init__(
        self,
        track: bool = True,
        probe_after: Annotated[Count, Positive] = 20,
        max_steps: Annotated[Count, Positive] = 20_000,
    ) -> None:
        self.track, self.probe_after, self.max_steps = track, probe_after, max_steps

    def setup(self, cell: CellView) -> None:
        self.cycle_time = AdaptiveMean()  # of 1 / server speed
        self.unproved_count = self._unobserved_slot_count = 0

    def decide(self, slot: Slot) -> BoolArray:
        if not self.cycle_time.count:
            return self._choose_probe_action(slot)
        offloaded, proved = solve_slot(slot, 1 / self.cycle_time.value, self.max_steps)
        self.unproved_count += not proved
        if self._unobserved_slot_count >= self.probe_after and self._is_tracking(slot) and not offloaded.any():
            return self._choose_probe_action(slot)
        return offloaded

    def observe(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        if not self._is_tracking(slot):
            return
        self._unobserved_slot_count += 1
        offloaders = offloaded.nonzero()[0]
        if len(offloaders):
            _, upload_delays = slot.rates_and_delays(offloaded, server_speed=np.inf)
            execution_time = (delays - upload_delays)[offloaders].sum()
            if execution_time > 0:  # else it was lost in the rounding of a far longer upload
                self.cycle_time.add_sample(
                    execution_time / compute_server_time(slot.cycles[offloaders].sum(), len(offloaders), 1.0)
                )
                self._unobserved_slot_count = 0

    def notices(self) -> list[str]:
        if not self.unproved_count:
            return []
        return [f"policy predictive reached max_steps in {self.unproved_count:,} slots, and took the best choice found"]

    def _is_tracking(self, slot: Slot) -> bool:
        return slot.training or self.track

    def _choose_probe_action(self, slot: Slot) -> BoolArray:
        """Of the tasks whose upload is shorter than their local delay, offload the one with the fewest cycles."""
        rates = [compute_shannon_rate(slot.bandwidth, power) for power in slot.rx_power.tolist()]
        can_benefit = np.array(list(map(compute_upload_time, slot.input.tolist(), rates))) < slot.local_delays
        offloaded = np.zeros(slot.users, dtype=bool)
        offloaded[np.where(can_benefit, slot.cycles, np.inf).argmin()] = can_benefit.any()
        return offloaded
