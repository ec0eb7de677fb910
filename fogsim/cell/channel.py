"""The radio channel: path loss and Rayleigh fading. Powers are in units of the noise power."""

from typing import TypeVar

import numpy as np

from fogsim.cell.arrays import FloatArray

Distance = TypeVar("Distance", float, FloatArray)


def compute_mean_rx_power(snr: float, distance: Distance, reference_distance: float, exponent: float) -> Distance:
    power: Distance = snr * (distance / reference_distance) ** -exponent
    return power


def draw_rayleigh_gains(rng: np.random.Generator, size: int | tuple[int, ...]) -> FloatArray:
    """Return |h|^2 for a complex Gaussian h of unit variance."""
    return rng.standard_exponential(size)
