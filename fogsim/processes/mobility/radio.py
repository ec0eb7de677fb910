"""Wireless rates from distance, path loss and fading."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final

from mypy_extensions import i32
from scipy.special import exp1

from fogsim.cell.channel import compute_mean_rx_power
from fogsim.cell.equations import compute_shannon_rate
from fogsim.processes.mobility.positions import Point, Track
from fogsim.resources.link import RateModel

MIN_RATE: Final = 1.0  # In bit/s, so that every message arrives.


class Radio(RateModel):
    """One device's radio."""

    def __init__(self, settings: Any, track: Track, fogs: list[Point], get_track: Callable[[int], Track]) -> None:
        """`get_track` takes the node index of another device."""
        self.spectrum: float = settings.spectrum
        self.path_loss: tuple[float, float, float] = (
            settings.snr,
            settings.reference_distance,
            settings.path_loss_exponent,
        )
        self.compute_rate: Callable[[float, float], float] = (
            compute_ergodic_rate if settings.fading else compute_shannon_rate
        )
        self.track, self.fogs, self.get_track = track, fogs, get_track
        self.last_distance = self.last_power = self.last_rate = -1.0

    def _update_distance(self, peer: i32) -> None:
        position = self.fogs[peer] if peer < len(self.fogs) else self.get_track(int(peer)).get_position()
        # Below 1 m, the power law does not hold.
        distance = max(1.0, self.track.get_position().compute_distance(position))
        if distance != self.last_distance:
            snr, reference, exponent = self.path_loss
            self.last_distance, self.last_power = distance, compute_mean_rx_power(snr, distance, reference, exponent)
            self.last_rate = max(MIN_RATE, self.compute_rate(self.spectrum, self.last_power))

    def get_mean_power(self, peer: i32) -> float:
        """Return the mean received power at the current distance to `peer`, in units of the noise power."""
        self._update_distance(peer)
        return self.last_power

    def get_mean_rate(self, peer: i32) -> float:
        """Return the rate at the current distance to `peer`, averaged over the fading."""
        self._update_distance(peer)
        return self.last_rate

    def get_scaled_rate(self, peer: i32, power_scale: float) -> float:
        if power_scale == 1:
            return self.get_mean_rate(peer)
        return max(MIN_RATE, self.compute_rate(self.spectrum, self.get_mean_power(peer) * power_scale))


def compute_ergodic_rate(spectrum: float, mean_power: float) -> float:
    """Return the mean Shannon rate under Rayleigh fading: spectrum x exp(1/p) E1(1/p) / ln 2.

    This is the ergodic capacity, the integral of log2(1 + p g) exp(-g) over the gain g, with p = `mean_power`.
    """
    if mean_power < 0.002:  # exp(1/p) would overflow. The asymptote has a relative error below p^2.
        return spectrum * mean_power / (1 + mean_power) / math.log(2)
    return spectrum * math.exp(1 / mean_power) * float(exp1(1 / mean_power)) / math.log(2)


def compute_instant_rate(spectrum: float, power: float) -> float:
    return max(MIN_RATE, compute_shannon_rate(spectrum, power))
