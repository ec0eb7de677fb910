"""Tasks per CPU second, over plain SimPy's. All are timed in turn, and the ratios are medians of the rounds."""

import argparse
import statistics
import subprocess
from functools import partial

import peers
from plain_simpy import simulate_tasks
from rows import print_header, print_row
from timing import SPEED, get_size_overrides, measure_task_rate, run_scenario

import fogsim

TASKS = 400_000
# Devices stand anywhere, so some fogs get twice their share; and memory, not CPU, limits a fog.
LONG_QUEUES = {"devices.placement": "uniform", "fogs.memory": "128 GB", "apps.memory": {"uniform": ["2 GB", "10 GB"]}}
SYSTEM_PYTHON = "/usr/bin/python3"  # The one for which Debian's python3-simgrid is built.


class ShortestQueue(fogsim.Policy):
    def at_device(self, decision):
        return min(decision.fogs, key=lambda fog: fog.queued)


def measure_simgrid():
    command = [SYSTEM_PYTHON, peers.__file__, "100", "10", "1000"]
    tasks, _, cpu_time = map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split())
    return tasks / cpu_time


def has_simgrid():
    try:
        return subprocess.run([SYSTEM_PYTHON, "-c", "import simgrid"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def list_cases():
    cases = {}
    for devices in (100, 1000):
        size = get_size_overrides(devices, devices // 10, TASKS)
        cases[f"speed.yaml, {devices:,} devices"] = partial(measure_task_rate, run_scenario, SPEED, size)
        cases[f"Long queues, {devices:,} devices"] = partial(measure_task_rate, run_scenario, SPEED, size | LONG_QUEUES)
    cases["speed.yaml with the README's Python policy"] = partial(
        measure_task_rate, run_scenario, SPEED, policy=ShortestQueue
    )
    for policy in ("fran", "priced", "hfco"):
        cases[f"`hfco` with `{policy}`"] = partial(measure_task_rate, run_scenario, "hfco", policy=policy)
    slotted = {"devices.count": 150, "duration": 400}
    cases["slotted.yaml, 150 devices"] = partial(measure_task_rate, run_scenario, "slotted", slotted)
    cases["Ciw, the fogs' queues alone"] = partial(measure_task_rate, lambda: len(peers.simulate_in_ciw(100, 10, 1000)))
    return cases | ({"SimGrid's Python bindings": measure_simgrid} if has_simgrid() else {})


def measure_plain_simpy(devices):
    return measure_task_rate(lambda: len(simulate_tasks(devices, devices // 10, 400_000 / devices)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of the names of the rows to measure")
    options = parser.parse_args()
    run_scenario("hfco", {"duration": 10})  # Loads the libraries.
    print_header("Work", "Tasks per CPU second", "Plain SimPy's", "Ratio")
    for name, work in list_cases().items():
        if options.only in name:
            rounds = [(work(), measure_plain_simpy(1000 if "1,000" in name else 100)) for _ in range(options.rounds)]
            fogsim_rate, baseline_rate = map(statistics.median, zip(*rounds, strict=True))
            print_row(
                name,
                f"{fogsim_rate:,.0f}",
                f"{baseline_rate:,.0f}",
                f"{statistics.median(a / b for a, b in rounds):.3g}",
            )


if __name__ == "__main__":
    main()
