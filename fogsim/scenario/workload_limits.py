"""Rejects workloads that would exhaust memory."""

from collections.abc import Iterable, Sequence
from itertools import islice

from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.apps import App
from fogsim.scenario.sections.nodes import DeviceGroup

MAX_TASKS = 100_000_000
MAX_BURST_TASKS = 500_000  # Of one device. A burst's tasks are all in memory at once.
MAX_TOTAL_BURST_TASKS = 5_000_000
MAX_SOURCES = 50_000  # Pairs of a device group and an app. Each has random streams and a block of tasks.
MAX_DEVICE_APPS = 20_000_000  # Pairs of a device and an app. Each has a next arrival time.


def check_source_count(sources: Iterable[tuple[DeviceGroup, App]]) -> None:
    """Raise KeyedError if `sources` exceeds `MAX_SOURCES`, or its devices exceed `MAX_DEVICE_APPS`."""
    sizes = [group.size or 0 for group, _ in islice(sources, MAX_SOURCES + 1)]
    hint = "lower one, or list each group's apps"
    if len(sizes) > MAX_SOURCES:
        raise KeyedError(f"device groups x apps is above the limit of {MAX_SOURCES:,}; {hint}", "devices")
    if (pair_count := sum(sizes)) > MAX_DEVICE_APPS:
        cause = f"devices x apps is {pair_count:,}, above the limit of {MAX_DEVICE_APPS:,}; {hint}"
        raise KeyedError(cause, "devices")


def check_task_count(
    sources: Iterable[tuple[DeviceGroup, App]], apps: Sequence[App], duration: float, task_count: float
) -> None:
    """Raise KeyedError if the expected `task_count`, or the bursts that the arrivals' variance adds, exceed a limit."""
    if task_count > MAX_TASKS:
        cause = f"gives about {task_count:.3g} tasks, above the limit of {MAX_TASKS:,}"
        raise KeyedError(f"{cause}; shorten it or lower the arrivals", "duration")
    total_burst_size = 0.0
    for group, app in sources:
        if not (arrivals := app.arrivals):
            continue
        device_count = group.size or 0
        # Bursty devices start in the steady state. The others all start a burst at the same time.
        burst_count = 1 if arrivals.bursty else device_count
        burst_size = arrivals.estimate_burst_size(device_count, duration)
        total_burst_size += burst_count * burst_size
        task_count += burst_count * arrivals.estimate_excess(duration)
        for subject, count, limit in (
            ("one device's burst has", burst_size, MAX_BURST_TASKS),
            ("the bursts of all devices and apps have", total_burst_size, MAX_TOTAL_BURST_TASKS),
            ("with its bursts, the run has", task_count, MAX_TASKS),
        ):
            if count > limit:
                hints = {"bursty": "lower rate or busy", "gaps": "lower the gaps' variance"}
                cause = f"{subject} about {count:.3g} tasks, above the limit of {limit:,}"
                cause += f"; {hints.get(arrivals.kind, 'list fewer equal times')}"
                raise KeyedError(cause, "apps", apps.index(app), "arrivals", arrivals.kind)
