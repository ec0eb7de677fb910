"""A piecewise-constant factor on an arrival rate."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fogsim.importers.table import Floats

_MAX_STEPS = 100_000  # Of one profile, in the search for the peaks of several.
_MAX_PEAKS = 32


class RateProfile:
    """`steps` are pairs of a start time and a factor, the first at time 0. They repeat every `period`, if given."""

    def __init__(self, steps: Sequence[tuple[float, float]], period: float | None) -> None:
        self.starts, self.factors = np.array(steps, float).T
        self.period = period or math.inf
        self.ends = np.append(self.starts[1:], self.period)
        areas = np.where(self.factors > 0, self.ends - self.starts, 0.0) * self.factors
        self.integrals = np.append(0.0, areas.cumsum())  # Up to each start, and then over a whole period.

    def _locate_times(self, times: ArrayLike) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """Return the number of whole periods before each of `times`, the remaining time, and the index of its step."""
        period_counts, offsets = np.divmod(np.asarray(times, float), self.period)
        return period_counts, offsets, np.asarray(np.searchsorted(self.starts, offsets, "right") - 1)

    def get_factors(self, times: ArrayLike) -> Floats:
        return np.asarray(self.factors[self._locate_times(times)[2]])

    def integrate_factor(self, times: ArrayLike) -> Floats:
        """Return the integral of the factor from 0 to each of `times`."""
        period_counts, offsets, indices = self._locate_times(times)
        integrals = self.integrals[indices] + self.factors[indices] * (offsets - self.starts[indices])
        return np.asarray(integrals + period_counts * self.integrals[-1] if self.period < math.inf else integrals)

    def invert_integral(self, integrals: Floats) -> Floats:
        """Return the times at which the factor's integral reaches `integrals`, or infinity if it never does.

        This maps a homogeneous Poisson process to one whose rate follows the profile. Some factor must be above zero.
        """
        period_starts, period_ends = np.zeros(1), np.full(1, math.inf)
        if self.period < math.inf:
            period_counts, integrals = np.divmod(integrals, self.integrals[-1])
            period_starts, period_ends = period_counts * self.period, (period_counts + 1) * self.period
        steps = np.flatnonzero(self.factors)
        indices = steps[np.searchsorted(self.integrals[steps], integrals, "right") - 1]
        offsets = self.starts[indices] + (integrals - self.integrals[indices]) / self.factors[indices]
        # The limits keep the times in order despite rounding.
        times = np.minimum(period_starts + np.minimum(offsets, self.ends[indices]), period_ends)
        return np.where(integrals < self.integrals[-1], times, math.inf)

    def list_step_times(self, duration: float) -> Floats:
        """Return the start of each step in the periods that start before `duration`."""
        period_starts = np.arange(0, duration, min(self.period, duration))
        return np.asarray(np.add.outer(period_starts, self.starts)).ravel()


def list_peak_factors(profiles: Sequence[RateProfile], duration: float) -> list[Floats]:
    """Return vectors with a factor for each of `profiles`, such that no time before `duration` exceeds them all.

    Each vector occurs at some time, except that an upper bound replaces those beyond `_MAX_STEPS` or `_MAX_PEAKS`.
    """
    if len({profile.period for profile in profiles}) == 1:
        duration = min(duration, profiles[0].period)
    step_count = sum(len(profile.starts) * max(duration / profile.period, 1) for profile in profiles)
    if step_count * len(profiles) > 100 * _MAX_STEPS or step_count > _MAX_STEPS:
        return [np.array([profile.factors[profile.starts < duration].max() for profile in profiles])]
    times = np.unique(np.concatenate([[duration], *(profile.list_step_times(duration) for profile in profiles)]))
    times = times[times <= duration]
    # Steps that coincide but for rounding do not overlap.
    midpoints = ((times[:-1] + times[1:]) / 2)[np.diff(times) > 1e-14 * times[1:]]
    factors = np.column_stack([profile.get_factors(midpoints) for profile in profiles])
    peaks: list[Floats] = []
    while len(factors):
        peaks.append(factors[factors.sum(axis=1).argmax()] if len(peaks) < _MAX_PEAKS else factors.max(axis=0))
        factors = factors[(factors > peaks[-1]).any(axis=1)]
    return peaks
