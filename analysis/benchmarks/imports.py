"""Replay beside generating the same tasks, and set-up time as imported sites and networks grow. In CPU time.

python analysis/benchmarks/imports.py
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import SPEED, measure_cpu_time

import fogsim

ROWS = 1_000_000
SITES = (125, 1250, 12_500)
USERS_PER_SITE = 816 / 125  # As in the Melbourne data.
SMALL = {
    "duration": "1 s",
    "fogs": {"cpu_speed": "1 GHz"},
    "apps": {"arrivals": {"poisson": "1/s"}, "runtime": "1 ms"},
}


def print_replay_table(directory):
    scenario = fogsim.load_scenario(SPEED)
    long = {"duration": scenario.duration * ROWS / scenario.expected_task_count}
    run = fogsim.run(SPEED, overrides=long)
    run.save(directory / "run", overwrite=True)
    table = run.tasks[["created", "device", "runtime", "cycles", "input", "output"]].dropna(axis=1, how="all")
    table.to_csv(directory / "tasks.csv", index=False)
    units = {"created": "s", "runtime": "s", "input": "bit", "output": "bit"}
    cases = {
        "generated": long,
        "replayed from tasks.parquet": long | {"apps.replay": {"file": directory / "run/tasks.parquet"}},
        "replayed from CSV": long | {"apps.replay": {"file": directory / "tasks.csv", "units": units}},
    }
    del run
    rounds = [
        {name: measure_cpu_time(fogsim.run, SPEED, overrides=case) for name, case in cases.items()} for _ in range(2)
    ]
    best = pd.DataFrame(rounds).min()
    print(f"| {len(table):,} tasks | CPU seconds | Ratio |\n|---|---|---|")
    for name, cpu_time in best.items():
        print(f"| {name} | {cpu_time:.2f} | {cpu_time / best['generated']:.2f} |")


def make_site_scenario(directory, count):
    """Sites and users at one density, over a square that grows."""
    rng = np.random.default_rng(count)
    for name, rows in (("sites", count), ("users", round(count * USERS_PER_SITE))):
        points = (-37.8, 145) + rng.random((rows, 2)) * 0.0015 * math.sqrt(count)
        pd.DataFrame(points, columns=["latitude", "longitude"]).to_csv(directory / f"{name}.csv", index=False)
    fogs = SMALL["fogs"] | {"placement": {"file": directory / "sites.csv"}}
    return SMALL | {"fogs": fogs, "devices": {"placement": {"file": directory / "users.csv"}, "range": "150 m"}}


def make_router_scenario(directory, count):
    """Fogs that hang off a tree of routers, so that any two are joined through routers alone."""
    nodes = [{"id": node, "role": "fog" if node >= count else "router"} for node in range(2 * count)]
    edges = [{"source": node, "target": node // 4 if node < count else node - count} for node in range(1, 2 * count)]
    (directory / "net.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    return SMALL | {"topology": {"file": directory / "net.json", "fogs": {"role": "fog"}}, "devices": {"count": count}}


def print_setup_table(directory):
    print("| Set-up | Fogs | CPU seconds | Time a fog, relative to the smallest |\n|---|---|---|---|")
    for name, make in (
        ("sites and users from CSV", make_site_scenario),
        ("fogs and as many routers from JSON", make_router_scenario),
    ):
        times = {}
        for count in SITES:
            scenario = make(directory, count)
            times[count] = cpu_time = min(measure_cpu_time(fogsim.Simulation, scenario) for _ in range(2))
            print(f"| {name} | {count:,} | {cpu_time:.3f} | {cpu_time / count / (times[SITES[0]] / SITES[0]):.2f} |")


def main():
    with tempfile.TemporaryDirectory() as directory:
        print_replay_table(Path(directory))
        print()
        print_setup_table(Path(directory))


if __name__ == "__main__":
    main()
