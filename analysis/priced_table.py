"""The tables of docs/results/priced.md: means over ten seeds that `priced` was not tuned on.

python analysis/priced_table.py [fogs] [policies] [scenarios]
"""

import logging
import sys

import pandas as pd
from benchmarks.rows import print_header, print_row

import fogsim

SEEDS = range(1, 11)  # It was tuned on 101 to 104.
COMPARED = "priced", "hfco", {"name": "hfco", "deadline_aware": True}
PLAIN_POLICIES = (
    "earliest-start",
    "least-loaded",
    "nearest",
    "round-robin",
    "random",
    "cloud-only",
)
SHORT = {"duration": 400, "warmup": 60}
FOG = {"cpu_speed": "3.8 GHz", "min_share": 0.5}


def compute_means(policy, overrides, scenario="hfco"):
    runs = (fogsim.run(scenario, policy=policy, seed=seed, overrides=overrides) for seed in SEEDS)
    return pd.DataFrame(run.metrics for run in runs).mean(skipna=False)


def scale_task_times(factor):
    """Tasks, and the gaps between them, last `factor` times as long. The network and the cloud stay as they are."""
    return {
        "duration": 400 * factor,
        "warmup": 60 * factor,
        "apps.arrivals": {"poisson": 0.15 / factor},
        "apps.runtime": {"uniform": [factor, 30 * factor]},
        "apps.slack": {"uniform": [factor, 5 * factor]},
        "apps.input": {"uniform": [2e5 * min(1, factor), 1e6 * min(1, factor)]},
    }


def scale_all_times(factor):
    links = {"access": 0.002, "backbone": 0.005, "cloud": 0.1}
    return (
        scale_task_times(factor)
        | {"cloud.startup": 1.9 * factor, "apps.input": {"uniform": [2e5 * factor, 1e6 * factor]}}
        | {f"links.{link}.latency": latency * factor for link, latency in links.items()}
    )


SCENARIOS = {
    "Everything 100x faster": scale_all_times(0.01),
    "Everything 100x slower": scale_all_times(100),
    "Tasks 100x faster": scale_task_times(0.01),
    "Tasks 100x slower": scale_task_times(100),
    "Lognormal runtime, std 3x the mean": {"apps.runtime": {"lognormal": {"mean": 15.5, "std": 46.5}}},
    "Pareto runtime, shape 1.5": {"apps.runtime": {"pareto": {"min": 5.2, "shape": 1.5}}},
    "2 fogs of 80 cores, 8 of 11": {
        "fogs": [
            {"name": "big", "count": 2, "cpus": 80, "memory": "410 GB", **FOG},
            {"name": "small", "count": 8, "cpus": 11, "memory": "56 GB", **FOG},
        ]
    },
    "Bursts at 10x the mean rate": {"apps.arrivals": {"bursty": {"rate": 1.5, "busy": 10, "idle": 90}}},
    "Cloud startup 0.1 s": {"cloud.startup": 0.1},
    "Cloud startup 20 s": {"cloud.startup": 20},
    "Full grants only": {"fogs.min_share": 1},
    "Fogs of one core": {
        "duration": 3000,
        "fogs.cpus": 1,
        "apps.cpu": None,
        "apps.memory": None,
        "apps.arrivals": {"poisson": 0.008},
        "devices.cpus": 0,
    },
}


def format_cell(results, key, scale=1.0, form=".3g"):
    return " / ".join(f"{scale * result[key]:{form}}" for result in results)


def print_comparison(title, cases):
    """Print a row for each (name, scenario, overrides). Each cell has the policies of COMPARED."""
    print_header(title, "Delay, s", "Blocking, %", "Load variance x 1000")
    for name, scenario, overrides in cases:
        results = [compute_means(policy, overrides, scenario) for policy in COMPARED]
        blocking, variance = (
            format_cell(results, "blocking", 100, ".2f"),
            format_cell(results, "load_variance", 1000, ".1f"),
        )
        print_row(name, format_cell(results, "delay_mean"), blocking, variance)


def print_fog_table():
    print_comparison("Fogs", [(count, "hfco", {"fogs.count": count}) for count in (5, 10, 15)])


def print_policy_table():
    print_header("Policy", "Delay, s, at 5 / 10 / 15 / 30 fogs", "Blocking, %, at 5 / 10 / 15 / 30 fogs")
    for policy in ("priced", *PLAIN_POLICIES):
        results = [compute_means(policy, SHORT | {"fogs.count": count}) for count in (5, 10, 15, 30)]
        print_row(f"`{policy}`", format_cell(results, "delay_mean"), format_cell(results, "blocking", 100, ".1f"))


def print_scenario_table():
    cases = [(name, "hfco", SHORT | changes) for name, changes in SCENARIOS.items()]
    cases += [(f"`{name}`", name, {"duration": duration}) for name, duration in (("factory", 40), ("hospital", 150))]
    print_comparison("Scenario", cases)


def main():
    logging.getLogger("fogsim").setLevel(logging.ERROR)  # Several baselines are unstable here, and say so each run.
    tables = {"fogs": print_fog_table, "policies": print_policy_table, "scenarios": print_scenario_table}
    for name in sys.argv[1:] or tables:
        tables[name]()


if __name__ == "__main__":
    main()
