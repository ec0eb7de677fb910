"""The runtime of tasks whose work is given as a runtime or as cycles."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def compute_runtime(runtime: ArrayLike, cycles: ArrayLike, demand: ArrayLike) -> NDArray[np.float64]:
    """Return `runtime` in seconds, or `cycles / demand` where `runtime` is NaN. `demand` is in hertz."""
    return np.where(np.isnan(runtime), np.divide(cycles, demand), runtime)
