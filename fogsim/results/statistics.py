"""95% confidence intervals and hypothesis tests over seeds. NaN values are excluded."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # Loads a submodule on first use, so a run without statistics never loads scipy.stats.
from numpy.typing import ArrayLike, NDArray

CONFIDENCE_LEVEL = 0.95
MIN_SEEDS_FOR_MEDIAN = 6  # With fewer seeds, even the sample range covers the median in under 95% of samples.
_TAIL_PROBABILITY = (1 - CONFIDENCE_LEVEL) / 2


class Estimate(NamedTuple):
    seeds: int
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def clip_interval(self, minimum: float, maximum: float) -> "Estimate":
        """Intersect the interval with the range of the true value, which leaves its coverage unchanged."""
        low, high = np.clip([self.low, self.high], min(minimum, self.value), max(maximum, self.value)).tolist()
        return self._replace(low=low, high=high)


def _drop_nan(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    return np.compress(~np.isnan(array), array)


def _compute_standard_error(values: NDArray[np.float64]) -> float:
    if len(values) < 2 or not np.isfinite(values).all():
        return math.nan
    return float((values - values[0]).std(ddof=1)) / math.sqrt(len(values))  # Exactly 0 for equal values.


def compute_mean_interval(values: ArrayLike) -> Estimate:
    """Return the mean of `values`, with Student's t interval."""
    samples = _drop_nan(values)
    if not len(samples):
        return Estimate(0)
    mean, half_width = (
        float(samples.mean()),
        float(scipy.special.stdtrit(len(samples) - 1, 1 - _TAIL_PROBABILITY)) * _compute_standard_error(samples),
    )
    return Estimate(len(samples), mean, mean - half_width, mean + half_width)


def compute_median_interval(values: ArrayLike) -> Estimate:
    """Return the median of `values`, with a bootstrap percentile interval."""
    samples = np.sort(_drop_nan(values))
    median = float(np.median(samples)) if len(samples) else math.nan
    if len(samples) < MIN_SEEDS_FOR_MEDIAN:
        return Estimate(len(samples), median)
    rank = _compute_lower_rank(len(samples))
    return Estimate(len(samples), median, float(samples[rank - 1]), float(samples[-rank]))


@cache
def _compute_lower_rank(count: int) -> int:
    """Return the rank, from 1, of the interval's lower limit among `count` sorted values."""
    ranks = np.arange(1, count + 1)
    # A resample's median is at most the k-th value when half its draws are, so no resample need be drawn.
    bootstrap_rank = np.argmax(scipy.special.bdtrc((count - 1) // 2, count, ranks / count) >= _TAIL_PROBABILITY) + 1
    # That interval covers as little as 87% (at 7 seeds); it is widened to where the sign test guarantees 95%.
    guaranteed_rank = np.count_nonzero(scipy.special.bdtr(ranks - 1, count, 0.5) <= _TAIL_PROBABILITY)
    return min(int(bootstrap_rank), int(guaranteed_rank))


def run_t_test(differences: ArrayLike) -> float:
    """Return the two-sided p-value for a mean difference of zero."""
    samples = _drop_nan(differences)
    standard_error = _compute_standard_error(samples)
    if standard_error == 0:
        return 0.0 if samples[0] else 1.0
    # `ttest_1samp` would warn about differences that are equal up to rounding.
    return (
        float(2 * scipy.stats.t.sf(abs(samples.mean()) / standard_error, len(samples) - 1))
        if standard_error > 0
        else math.nan
    )


def run_sign_test(differences: ArrayLike) -> float:
    """Return the two-sided p-value for a median difference of zero."""
    samples = _drop_nan(differences)
    if len(samples) < MIN_SEEDS_FOR_MEDIAN:
        return math.nan
    return float(scipy.stats.binomtest(int(sum(samples > 0)), int(sum(samples != 0))).pvalue) if samples.any() else 1.0


def is_sign_test_underpowered(seeds: ArrayLike, comparisons: int) -> NDArray[np.bool_]:
    """Whether even a difference of one sign on every seed would fail the first step of Holm's correction."""
    return np.asarray(comparisons * 2 * 0.5 ** np.asarray(seeds, dtype=float) >= 1 - CONFIDENCE_LEVEL)


def adjust_holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Return `p_values` adjusted to control the family-wise error rate (Holm, 1979)."""
    adjusted = np.array(p_values, dtype=float)
    count = np.count_nonzero(~np.isnan(adjusted))
    order = np.argsort(adjusted)[:count]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(count, 0, -1)).clip(max=1)
    return adjusted
