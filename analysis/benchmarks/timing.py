"""What the benchmarks share."""

import gc
import logging
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import fogsim

SPEED = Path(__file__).with_name("speed.yaml")
SPEED_RATE = 0.12  # Its tasks a second on each device.

logging.getLogger("fogsim").setLevel(logging.ERROR)  # Some of the work is unstable on purpose.


def measure_cpu_time(work, *arguments, **options):
    """CPU time."""
    gc.collect()
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def measure_task_rate(work, *arguments, **options):
    """Tasks per CPU second, of a function that returns how many it simulated."""
    counts = []
    cpu_time = measure_cpu_time(lambda: counts.append(work(*arguments, **options)))
    return counts[0] / cpu_time


def run_scenario(scenario, overrides=None, **options):
    """From the call to the finished task table and metrics."""
    return len(fogsim.run(scenario, overrides=overrides, **options).tasks)


def get_size_overrides(devices, fogs, tasks):
    """The overrides that give speed.yaml this size."""
    return {"devices.count": devices, "fogs.count": fogs, "duration": round(tasks / (SPEED_RATE * devices), 3)}


class Usage(NamedTuple):
    seconds: float
    gigabytes: float


def measure_python(*arguments):
    """The CPU time and peak memory of a new Python process."""
    command = [sys.executable, "-P", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {' '.join(command)}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def measure_command(*arguments):
    return measure_python("-m", "fogsim", *arguments)
