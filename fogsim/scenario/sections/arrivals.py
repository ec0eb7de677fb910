"""Arrival processes. All except `times` and `bernoulli` are renewal processes: a first time, then independent gaps."""

import math
from collections import Counter
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from fogsim.importers.quantities import Number, PerSecond, Positive, Seconds, Share
from fogsim.importers.validation import KeyedError
from fogsim.scenario.rate_profile import RateProfile
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.section import OneOf, Section

BLOCK_SIZE = 16_384  # Tasks drawn at once; enough to amortize numpy's overhead.


def count_slots(duration: float, time_slot: float) -> int:
    """Return the number of slot boundaries before `duration`, from time 0."""
    return max(1, math.ceil(min(duration / time_slot, 1e300) * (1 - 1e-14) - 1e-9))


def compute_arrival_horizon(duration: float, time_slot: float | None) -> float:
    """Return the time from which an arrival creates no task: `duration`, or just after its last slot boundary."""
    return (
        min(duration, (count_slots(duration, time_slot) - 1 + 1e-9) * time_slot * (1 + 1e-14))
        if time_slot
        else duration
    )


class Bursts(Section):
    """Poisson at `rate` during busy periods. Busy and idle periods are exponential, with these means."""

    rate: Annotated[PerSecond, Positive]
    busy: Annotated[Seconds, Positive]
    idle: Seconds


class Arrivals(OneOf):
    """The arrivals of one device."""

    options: ClassVar[tuple[str, ...]] = ("profile", "repeat")

    poisson: PerSecond | None = None
    periodic: Annotated[Seconds, Positive] | None = None
    gaps: Distribution[Seconds] | None = None
    times: tuple[Seconds, ...] | None = None
    bursty: Bursts | None = None
    bernoulli: Share | None = None  # The probability of a task in each slot.
    profile: tuple[tuple[Seconds, Number], ...] | None = None  # Each start time, with its factor on `poisson`.
    repeat: Annotated[Seconds, Positive] | None = None  # The period of `profile`.

    @model_validator(mode="after")
    def _check_mean_gap(self) -> Self:
        if self.gaps and not self.gaps.mean:
            raise KeyedError("the mean gap must be above zero", "gaps")
        return self

    @model_validator(mode="after")
    def _check_profile(self) -> Self:
        if self.profile is None:
            if self.repeat:
                raise KeyedError("is the period of a profile; add profile, or remove this", "repeat")
            return self
        if self.poisson is None:
            raise KeyedError(f"multiplies the rate of poisson, and does not apply to {self.kind}", "profile")
        if not self.profile or self.profile[0][0]:
            raise KeyedError("must start with the factor at time 0, as in [[0 s, 0.2], [1 h, 3]]", "profile")
        times = [time for time, _ in self.profile]
        for index in range(1, len(times)):
            if times[index] <= times[index - 1]:
                cause = f"the times must increase, but {times[index]:g} s follows {times[index - 1]:g} s"
                raise KeyedError(cause, "profile", index)
        if self.repeat and self.repeat <= times[-1]:
            raise KeyedError(f"must be longer than the profile's last time, {times[-1]:g} s", "repeat")
        return self

    @cached_property
    def rate_profile(self) -> RateProfile | None:
        return RateProfile(self.profile, self.repeat) if self.profile else None

    def compute_mean_count(self, duration: float, time_slot: float | None) -> float:
        """Return the mean number of tasks that are created before `duration`."""
        if self.bernoulli is not None and time_slot:
            return self.bernoulli * count_slots(duration, time_slot)
        horizon = compute_arrival_horizon(duration, time_slot)
        return self.compute_rate(horizon) * horizon

    def compute_rate(self, duration: float, time_slot: float | None = None) -> float:
        """Return the mean number of tasks per second up to `duration`. Gaps with no finite mean give an upper bound.

        `bernoulli` has no rate without `time_slot`, and gives 0.
        """
        if self.bernoulli is not None:
            return self.bernoulli / time_slot if time_slot else 0.0
        if self.rate_profile:
            return (self.poisson or 0.0) * float(self.rate_profile.integrate_factor(duration)) / duration
        if self.times is not None:
            return sum(time < duration for time in self.times) / duration
        if self.gaps:
            return 1 / (self.gaps.mean if self.gaps.mean < math.inf else self.gaps.bounds[0])
        if self.bursty:
            return self.bursty.rate * self.bursty.busy / (self.bursty.busy + self.bursty.idle)
        return 1 / self.periodic if self.periodic else self.poisson or 0.0

    def estimate_excess(self, interval: float) -> float:
        """Return the tasks above the mean rate that a device creates within `interval` seconds of an arrival."""
        if (bursts := self.bursty) and bursts.idle:
            # The probability of the busy state decays from 1 to its mean with this time constant.
            idle_share = bursts.idle / (bursts.busy + bursts.idle)
            time_constant = bursts.busy * idle_share
            return bursts.rate * idle_share * time_constant * -math.expm1(-interval / max(time_constant, 1e-300))
        if self.gaps and self.gaps.mean < math.inf:
            # By Wald's identity for gaps capped at t, the mean count up to t is 1 to 2 times t / E[min(gap, t)].
            count = interval / max(self.gaps.compute_limited_mean(interval), 1e-300)
            return max(count - 1 - interval / self.gaps.mean, 0.0)
        return 0.0

    def estimate_burst_size(self, device_count: int, duration: float) -> float:
        """Return the tasks above the mean rate that one of `device_count` devices adds to a block."""
        if self.times is not None:
            return max(Counter(time for time in self.times if time < duration).values(), default=1) - 1
        rate = self.compute_rate(duration)
        return self.estimate_excess(min(max(BLOCK_SIZE / device_count, 1) / rate, 1e300)) if rate else 0.0

    def sample_first_times(self, rng: np.random.Generator, device_count: int) -> NDArray[np.float64]:
        """Draw each device's first arrival."""
        if self.periodic:
            return rng.uniform(0, self.periodic, device_count)
        times = self.sample_gaps(rng, (device_count,))
        if bursts := self.bursty:
            # A device starts idle with the steady-state probability.
            is_idle = rng.random(device_count) < bursts.idle / (bursts.busy + bursts.idle)
            times += is_idle * rng.exponential(bursts.idle, device_count)
        return times

    def sample_gaps(self, rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float64]:
        if self.gaps:
            return self.gaps.sample(rng, shape)
        if self.periodic:
            return np.full(shape, self.periodic)
        if bursts := self.bursty:
            # Each busy interval ends with an arrival or with an idle period, whichever exponential comes first.
            exit_rate = bursts.rate + 1 / bursts.busy
            period_counts = rng.geometric(bursts.rate / exit_rate, shape)
            return rng.gamma(period_counts, 1 / exit_rate) + rng.gamma(period_counts - 1, bursts.idle)
        return rng.exponential(1 / self.poisson if self.poisson else math.inf, shape)
