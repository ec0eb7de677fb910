"""The rates and delays of a slot (eq. 1 to 6), shared by the station, the solver and the policies.

They take lists, since a good action has about four offloaders, for which numpy's call overhead would dominate.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import inf, log, log1p

from fogsim.cell.arrays import FloatArray

_LN2 = log(2)


def compute_shannon_rate(bandwidth: float, sinr: float) -> float:
    # log1p keeps a deep fade from rounding to no signal.
    return bandwidth * log1p(sinr) / _LN2


def compute_uplink_rates(powers: Sequence[float], bandwidth: float, sic: bool) -> list[float]:
    """Return the rates of concurrent senders with descending `powers`: eq. 2 with SIC, eq. 1 without."""
    # Interference is summed from both ends, since subtracting a very strong signal from the total loses precision.
    stronger_power_sums = [0.0] * len(powers) if sic else [0.0, *accumulate(powers[:-1])]
    rates, weaker_power_sum = [], 0.0
    for power in reversed(powers):
        rates.append(compute_shannon_rate(bandwidth, power / (1.0 + stronger_power_sums.pop() + weaker_power_sum)))
        weaker_power_sum += power
    rates.reverse()
    return rates


def compute_upload_time(bits: float, rate: float) -> float:
    """Eq. 3. Return infinity if `rate` is 0."""
    return bits / rate if rate else inf


def compute_server_time(cycles: float, offloader_count: int, server_speed: float) -> float:
    """Eq. 4 and 5, with the server split equally."""
    return cycles * offloader_count / server_speed


def sort_by_decoding_order(rx_power: Sequence[float], users: Sequence[int]) -> list[int]:
    """Sort the ascending indices `users` by descending `rx_power`. Ties keep their order."""
    return sorted(users, key=rx_power.__getitem__, reverse=True)


def compute_local_time(cycles: FloatArray, local_speed: FloatArray) -> FloatArray:
    """Eq. 6."""
    return cycles / local_speed
