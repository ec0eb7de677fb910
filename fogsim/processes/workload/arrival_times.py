"""Draws the arrival times of one app on a group of devices, in blocks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fogsim.errors import Problem, ScenarioError
from fogsim.kernel.event_queue import ROUNDING_FACTOR
from fogsim.kernel.time_slots import TimeSlots
from fogsim.scenario.sections.arrivals import BLOCK_SIZE, Arrivals, count_slots
from fogsim.scenario.workload_limits import MAX_TOTAL_BURST_TASKS

_FIRST_BLOCK_SIZE = 256

ArrivalBlock = tuple[NDArray[np.float64], NDArray[Any]]  # Sorted times, and the device of each.


def check_sampled_count(task_count: int, limit: int) -> None:
    """Reject a sample far above the mean, which validation cannot predict."""
    if task_count > limit:
        cause = f"with this seed, the arrivals give over {limit:,} tasks, far above their mean; lower their variance"
        raise ScenarioError(Problem(cause, "apps"))


def iter_arrivals(
    arrivals: Arrivals, device_count: int, duration: float, time_slots: TimeSlots | None, rng: np.random.Generator
) -> Iterator[ArrivalBlock]:
    """Yield every arrival before `duration`, and perhaps later ones. Devices are numbered from 0."""
    rate = arrivals.compute_rate(duration)
    if arrivals.bernoulli and time_slots:
        yield from _iter_successes(arrivals.bernoulli, device_count, duration, time_slots, rng)
    elif rate and (profile := arrivals.rate_profile):
        constant_arrivals = Arrivals(poisson=arrivals.poisson)
        for times, devices in _iter_renewals(
            constant_arrivals, device_count, float(profile.integrate_factor(duration)), rng
        ):
            yield profile.invert_integral(times), devices
    elif arrivals.times is not None:
        times, step = np.sort(arrivals.times), max(1, BLOCK_SIZE // device_count)
        for start in range(0, len(times) if rate else 0, step):
            yield _repeat_for_devices(times[start : start + step], device_count)
    elif arrivals.gaps and arrivals.gaps.bounds[0] == arrivals.gaps.bounds[1]:
        # Multiples of the gap do not drift, and one that equals the duration but for rounding creates no task.
        gap, step = arrivals.gaps.mean, max(1, BLOCK_SIZE // device_count)
        stop = math.ceil(duration / gap / ROUNDING_FACTOR)
        for start in range(1, stop, step):
            yield _repeat_for_devices(np.arange(start, min(stop, start + step)) * gap, device_count)
    elif rate:
        yield from _iter_renewals(arrivals, device_count, duration, rng)


def _iter_successes(
    probability: float, device_count: int, duration: float, time_slots: TimeSlots, rng: np.random.Generator
) -> Iterator[ArrivalBlock]:
    """Yield the successes of Bernoulli trials, numbered by slot and then by device. The gaps are geometric."""
    trial_count = device_count * count_slots(duration, time_slots.length)
    # The floor of an exponential variable with this mean is geometric. The limit prevents overflow.
    mean_gap = min(-1 / math.log1p(-probability), 1e100) if probability < 1 else 0.0
    last_trial, block_size = -1.0, _FIRST_BLOCK_SIZE
    while last_trial < trial_count - 1:
        trials = last_trial + (np.floor(rng.exponential(mean_gap, block_size)) + 1).cumsum()
        slots, devices = np.divmod(np.minimum(trials, trial_count).astype(np.int64), device_count)
        yield time_slots.round_up_array(slots * time_slots.length), devices
        last_trial, block_size = trials[-1], min(2 * block_size, BLOCK_SIZE)


def _repeat_for_devices(times: NDArray[Any], device_count: int) -> ArrivalBlock:
    return times.repeat(device_count), np.tile(np.arange(device_count), len(times))


def _iter_renewals(
    arrivals: Arrivals, device_count: int, duration: float, rng: np.random.Generator
) -> Iterator[ArrivalBlock]:
    """Yield the arrivals of each device's independent renewal process, one time window at a time."""
    next_times, block_size = arrivals.sample_first_times(rng, device_count), _FIRST_BLOCK_SIZE
    while next_times.min() < duration:
        yield _draw_window(
            arrivals, next_times, max(block_size, device_count) / device_count, arrivals.compute_rate(duration), rng
        )
        block_size = min(2 * block_size, BLOCK_SIZE)


def _draw_window(
    arrivals: Arrivals, next_times: NDArray[np.float64], mean_count: float, rate: float, rng: np.random.Generator
) -> ArrivalBlock:
    """Draw about `mean_count` arrivals for each device, and advance `next_times`, each device's next arrival time."""
    end_time = np.nextafter(next_times.min() + mean_count / rate, math.inf)
    times, devices, task_count, gap_count = [], [], 0, math.ceil(mean_count + math.sqrt(mean_count))
    while len(active := np.flatnonzero(next_times < end_time)):
        future_times = np.column_stack(
            [next_times[active], arrivals.sample_gaps(rng, (len(active), gap_count))]
        ).cumsum(axis=1)
        is_in_window = future_times[:, :-1] < end_time
        counts = is_in_window.sum(axis=1)
        times.append(future_times[:, :-1][is_in_window])
        devices.append(active.repeat(counts))
        next_times[active] = future_times[np.arange(len(active)), counts]
        task_count += len(times[-1])
        check_sampled_count(task_count, 2 * (MAX_TOTAL_BURST_TASKS + len(next_times)))
        gap_count = max(gap_count, task_count // (4 * len(active)))  # A long burst takes few rounds.
    time, device = np.concatenate(times), np.concatenate(devices)
    order = _sort_stably(time)
    return time[order], device[order]


def _sort_stably(times: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the order of `times`. The default sort is several times faster, and agrees unless two are equal."""
    order = np.argsort(times)
    return order if np.diff(times[order]).all() else np.argsort(times, kind="stable")
