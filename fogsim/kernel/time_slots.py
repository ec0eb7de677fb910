"""The boundaries of slotted time."""

import math
from fractions import Fraction
from typing import Any, Final, final

import numpy as np

# A time this little after a boundary is on it but for rounding: 1e-9 slots, plus 1e-14 of the time.
_ABSOLUTE_TOLERANCE: Final = 1e-9
_RELATIVE_FACTOR: Final = 1 - 1e-14


@final
class TimeSlots:
    """Boundary k is k x `length`, computed from a decimal fraction, so that 3 slots of 0.1 s are exactly 0.3 s."""

    def __init__(self, length: float) -> None:
        ratio = Fraction(f"{length:.15g}")
        self.length, self.numerator, self.denominator = length, float(ratio.numerator), float(ratio.denominator)

    def round_up(self, time: float) -> float:
        """Return the first boundary at or after `time`."""
        if not time < math.inf:
            return time
        index = math.ceil(time / self.length * _RELATIVE_FACTOR - _ABSOLUTE_TOLERANCE)
        return float(index) * self.numerator / self.denominator

    def round_up_array(self, times: Any) -> Any:
        """Return `round_up` of each element of `times`."""
        indices = np.ceil(times / self.length * _RELATIVE_FACTOR - _ABSOLUTE_TOLERANCE) + 0.0  # No negative zero.
        return indices * self.numerator / self.denominator

    def snap_array(self, times: Any) -> Any:
        """Return `times`, with those that differ from a boundary only by rounding set to it."""
        boundaries = self.round_up_array(times)
        is_near = boundaries * _RELATIVE_FACTOR - times <= _ABSOLUTE_TOLERANCE * self.length
        return np.where(is_near, boundaries, times)
