"""Exact time averages of the fogs' loads. Sampling would alias with periodic work."""

from typing import final

from librt.vecs import vec
from mypy_extensions import i64


@final
class LoadMonitor:
    """Integrates the mean, variance and range of load across fogs, from `start_time` to `end_time`."""

    def __init__(self, fog_count: i64, start_time: float, end_time: float) -> None:
        self.fog_count, self.fog_weight = fog_count, 1 / float(fog_count)
        self.start_time, self.end_time, self.last_update_time = start_time, end_time, start_time
        # Tournament trees: index 1 is the root, and the leaves start at `fog_count`.
        self.maxima, self.minima = vec[float]([0.0] * (2 * fog_count)), vec[float]([0.0] * (2 * fog_count))
        self.load_sum = self.square_sum = 0.0
        self.mean_integral = self.variance_integral = self.range_integral = 0.0

    def record_load(self, fog_index: i64, load: float, time: float) -> None:
        self._integrate_until(time)
        maxima, minima = self.maxima, self.minima
        index = self.fog_count + fog_index
        previous_load = maxima[index]
        self.load_sum += load - previous_load
        self.square_sum += load * load - previous_load * previous_load
        maxima[index] = minima[index] = high = low = load
        while index > 1:
            sibling_high, sibling_low = maxima[index ^ 1], minima[index ^ 1]
            high = sibling_high if sibling_high > high else high
            low = sibling_low if sibling_low < low else low
            index >>= 1
            maxima[index] = high
            minima[index] = low
        if high == low:  # The sums are then known, which clears their rounding errors.
            self.load_sum, self.square_sum = load * float(self.fog_count), load * load * float(self.fog_count)

    def _integrate_until(self, time: float) -> None:
        time = time if time < self.end_time else self.end_time
        elapsed = time - self.last_update_time
        if elapsed > 0:
            weight = self.fog_weight
            mean = self.load_sum * weight
            self.mean_integral += mean * elapsed
            self.variance_integral += (self.square_sum * weight - mean * mean) * elapsed
            self.range_integral += (self.maxima[1] - self.minima[1]) * elapsed
            self.last_update_time = time

    def compute_metrics(self) -> dict[str, float]:
        self._integrate_until(self.end_time)
        period = self.end_time - self.start_time
        return {
            "utilization": self.mean_integral / period,
            "load_variance": max(0.0, self.variance_integral) / period if self.range_integral else 0.0,
            "load_difference": self.range_integral / period,
        }
