"""The saturation goodput of IEEE 802.11's DCF with basic access.

Bianchi, IEEE JSAC, 2000, with the correction for back-to-back frames of Bianchi and Tinnirello, IEEE Communications
Letters, 2005. Frames carry 1,500 bytes, and a collision lasts as long as a success.
"""

import math
from functools import cache

_PAYLOAD = 1500 * 8
_FRAME = _PAYLOAD + 36 * 8  # The LLC and MAC headers and the checksum.
_ACK = 14 * 8
# Slot time, SIFS, the minimum contention window W, and the maximum backoff stage m.
_TIMING = {"b": (20e-6, 10e-6, 32, 5), "a": (9e-6, 16e-6, 16, 6)}


def _compute_exchange_time(standard: str, rate: float) -> float:
    """Return the airtime of a frame and its acknowledgement, which is sent at a basic rate."""
    if standard == "b":
        return 2 * 192e-6 + _FRAME / rate + _ACK / min(rate, 2e6)
    basic_rate = 24e6 if rate >= 24e6 else 12e6 if rate >= 12e6 else min(rate, 6e6)
    symbol_count = math.ceil((_FRAME + 22) / (4e-6 * rate)) + math.ceil((_ACK + 22) / (4e-6 * basic_rate))
    return 2 * 20e-6 + 4e-6 * symbol_count


def compute_saturation_goodput(station_count: int, standard: str, rate: float) -> float:
    """Return the total bits per second that `station_count` saturated stations deliver."""
    # Past a few hundred stations the model's goodput falls towards zero, and a message would never arrive.
    return _solve_goodput(min(station_count, 500), standard, rate)


@cache
def _solve_goodput(station_count: int, standard: str, rate: float) -> float:
    from scipy.optimize import brentq  # Slow to import, and only Wi-Fi needs it.

    slot, sifs, window, max_stage = _TIMING[standard]

    def compute_residual(tau: float) -> float:
        p_collision = 1 - (1 - tau) ** (station_count - 1)
        return tau - 2 / (1 + window + p_collision * window * sum((2 * p_collision) ** i for i in range(max_stage)))

    tau = brentq(compute_residual, 0, 1)  # The probability that a station sends in a slot.
    p_idle = (1 - tau) ** station_count
    p_success = station_count * tau * (1 - tau) ** (station_count - 1)
    busy_time = _compute_exchange_time(standard, rate) + sifs + (sifs + 2 * slot)  # The last term is DIFS.
    frame_count = window / (window - 1)  # A successful sender that draws a backoff of zero sends again at once.
    return (
        p_success
        * frame_count
        * _PAYLOAD
        / (p_idle * slot + p_success * (frame_count * busy_time + slot) + (1 - p_idle - p_success) * busy_time)
    )
