"""The scenario and the form of a case in `queueing.py`."""

from collections.abc import Callable
from typing import NamedTuple

import fogsim

INSTANT = {"bandwidth": 1e6, "latency": 0}
EXPONENTIAL = {"exponential": 1}


def make_one_fog_scenario(tasks, rate, runtime, cpus=1, queue=None, fogs=None, **app):
    """A scenario of about `tasks` Poisson arrivals, from four devices."""
    return {
        "duration": tasks / rate,
        "warmup": 0.05 * tasks / rate,
        "fogs": {"count": 1, "cpus": cpus, "cpu_speed": 1e9, "queue": queue} | (fogs or {}),
        "devices": {"count": 4},
        "links": {"access": INSTANT, "backbone": INSTANT, "cloud": INSTANT},
        "apps": {"arrivals": {"poisson": rate / 4}, "runtime": runtime, **app},
    }


def make_metric_reader(key, *arguments, **options):
    return lambda tasks, seed: fogsim.run(make_one_fog_scenario(tasks, *arguments, **options), seed=seed).metrics[key]


class Check(NamedTuple):
    name: str
    measure: Callable[[int, int], float]  # Of the number of tasks and the seed.
    expected: float | Callable[[int, int], float]
