"""The steady state of random waypoint speeds.

A leg lasts in proportion to 1/v, so speeds drawn from the density f(v) are observed over time with a density
proportional to f(v)/v. It exists only if E[1/v] is finite; otherwise the mean speed decays to zero
(Yoon, Liu and Noble, INFOCOM 2003; Navidi and Camp, IEEE Transactions on Mobile Computing 2004).
"""

import numpy as np

from fogsim.importers.table import Floats
from fogsim.scenario.sections.distributions import Distribution


def has_steady_state(speed: Distribution[float]) -> bool:
    """Return whether E[1/v] is finite. A normal is truncated at zero, where its density is positive."""
    return bool(speed.bounds[0] > 0 or speed.lognormal or (speed.normal and not speed.normal.std))


def sample_stationary_speeds(speed: Distribution[float], rng: np.random.Generator, count: int) -> Floats:
    """Draw `count` speeds from the density proportional to f(v)/v."""
    if speed.uniform:
        low, high = speed.uniform
        return low * (high / low) ** rng.random(count)
    if speed.lognormal:
        # The factor 1/v lowers the mean of log v by its variance, which is log(1 + (std / mean)^2).
        return speed.sample(rng, count) / (1 + (speed.lognormal.std / speed.lognormal.mean) ** 2)
    if speed.pareto:
        return speed.pareto.min * (1 + rng.pareto(speed.pareto.shape + 1, count))
    if speed.choice:
        weights = speed.weights or (1.0,) * len(speed.choice)
        weights = tuple(weight and weight / value for weight, value in zip(weights, speed.choice, strict=True))
        return speed.model_copy(update={"weights": weights}).sample(rng, count)
    return speed.sample(rng, count)
