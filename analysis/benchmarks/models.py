"""The time that each optional model adds to the same tasks, as medians of alternating rounds."""

import statistics
import sys

from rows import print_header, print_row
from timing import SPEED, SPEED_RATE, get_size_overrides, measure_cpu_time, run_scenario

import fogsim

ROUNDS = 3
OUTAGES = {"up": {"exponential": "100 s"}, "down": {"exponential": "20 s"}}
POWER = {"idle": "50 W", "busy": "130 W"}
MODELS = {
    "Wi-Fi": {"links.access.model": "wifi"},
    "Shannon rates with fading": {"links.access.model": "shannon", "links.access.fading": True},
    "Fair sharing on every link": {f"links.{kind}.sharing": "fair" for kind in ("access", "backbone", "cloud")},
    "Energy": {"fogs.power": POWER, "devices.power": {"transmit": "1 W"}, "cloud.energy_per_cycle": "1 nJ"},
    "Cost": {"fogs.price": "0.05/h", "links.access.price": "0.09/GB"},
    "An outage that never occurs": {"fogs.failures": {"outages": [{"at": "1e9 s", "lasts": "1 s"}]}},
    "Failures of fogs, with retries": {"fogs.failures": OUTAGES, "retries": 1},
    "Failures of backbone links": {"links.backbone.failures": OUTAGES},
    "Mobility": {"devices.mobility": {"speed": "15 m/s"}},
    "Nomadic mobility": {"devices.mobility": {"model": "nomadic", "dwell": {"exponential": "100 s"}}},
    "Fair sharing of CPUs": {"fogs.sharing": "fair", "fogs.min_share": 1},
    "Per-device sharing": {"fogs.sharing": "per-device", "fogs.min_share": 1},
    "SRPT": {"fogs.queue": {"discipline": "shortest-first", "preemptive": True}},
    "Deadline drops": {"apps.slack": "3 s", "apps.on_deadline": "drop"},
    "Time slots": {"time_slot": "100 ms"},
    "Peers": {"devices.cpu_speed": "1 GHz", "devices.peers": {"nearby": 2}},
    "A finite cloud": {"cloud.cpus": 1000},
    "Batteries": {"devices.power": {"idle": "0.1 W", "transmit": "1 W"}, "devices.battery": "100 kJ"},
    "Reports every second": {"monitoring": {"period": "1 s", "latency": "10 ms"}},
    "A hosted cell": {
        "cells": {
            **{"host": "fog-0", "server_speed": "free", "users": 8, "episodes": 0, "evaluation_slots": 400},
            **{"local_speed": "1 GHz", "tasks": {"input": "4 Mbit", "cycles_per_bit": 1900}, "policy": "greedy"},
        }
    },
}
SIZE = get_size_overrides(100, 10, 200_000)
UNCONGESTED = SIZE | {"fogs.cpus": 100}  # No feature causes long queues here.
WORKLOADS = {
    "`hfco`": ("hfco", {}),
    "speed.yaml": (SPEED, SIZE),
    "speed.yaml with 100 cores a fog": (SPEED, UNCONGESTED),
}


def measure_slowdown(scenario, size, overrides, **options):
    return statistics.median(
        measure_cpu_time(run_scenario, scenario, size | overrides, **options)
        / measure_cpu_time(run_scenario, scenario, size)
        for _ in range(ROUNDS)
    )


class Halves(fogsim.Policy):
    def at_device(self, decision):
        return fogsim.Split(dict.fromkeys(decision.fogs[:2], 0.5))


class Whole(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0]


def print_split_times():
    """A split task has two parts, so each is compared with twice as many whole tasks of half the work."""
    halves = UNCONGESTED | {"apps.arrivals.poisson": 2 * SPEED_RATE, "apps.runtime": {"uniform": [0.5, 15]}}
    for name, policy in (("A fixed `Split` in two", Halves), ("The `split` policy", "split")):
        rounds = [
            measure_cpu_time(run_scenario, SPEED, UNCONGESTED | {"apps.divisible": True}, policy=policy)
            / measure_cpu_time(run_scenario, SPEED, halves, policy=Whole)
            for _ in range(ROUNDS)
        ]
        print_row(name, "", "", f"{statistics.median(rounds):.2f}x")


def main():
    run_scenario("hfco", {"duration": 10})  # Loads the libraries.
    print_header("Feature", *(f"Time on {name}" for name in WORKLOADS))
    cases = [(name, overrides, {}) for name, overrides in MODELS.items()]
    for name, overrides, options in [*cases, ("Recording decisions", {}, {"record_decisions": True})]:
        if all(word in name for word in sys.argv[1:]):
            print_row(name, *(f"{measure_slowdown(*load, overrides, **options):.2f}x" for load in WORKLOADS.values()))
    if not sys.argv[1:]:
        print_split_times()


if __name__ == "__main__":
    main()
