"""The tables of docs/results/cell-policies.md: median normalized delays over ten seeds, and gaps to the optimum.

python analysis/col_gaps.py
"""

from statistics import median

import fogsim

SEEDS = range(1, 11)  # The policies' constants were chosen on seeds from 101.
DEFAULT_SERVER_SPEED = {"uniform": ["5 GHz", "7 GHz"]}
PAPER = {
    "8 users, SIC": {"users": 8},
    "10 users, SIC": {"users": 10},
    "10 users, no SIC": {"users": 10, "sic": False},
}
OTHER = {
    "Drifting server": {"server_speed": {"drift": {"around": DEFAULT_SERVER_SPEED, "by": 0.5, "period_slots": 2000}}},
    "Switching server": {
        "server_speed": {"switch": {"levels": [DEFAULT_SERVER_SPEED, "2.5 GHz", "12 GHz"], "mean_slots": 200}}
    },
    "Other tasks": {
        "tasks": [
            {"input": {"uniform": ["1 Mbit", "20 Mbit"]}, "cycles_per_bit": 200},
            {"input": "200 kbit", "cycles": {"lognormal": {"mean": 2e9, "std": 1e9}}},
        ]
    },
    "50 users": {"users": 50},
}


def compute_median_delay(policy, settings):
    overrides = {f"cells.{key}": value for key, value in settings.items()}
    if policy in ("optimal", "greedy") and "server_speed" not in settings:
        overrides["cells.episodes"] = 0  # They learn nothing, and the evaluation's slots stay the same.
    runs = (fogsim.run("col", policy=policy, seed=seed, overrides=overrides) for seed in SEEDS)
    return median(run.metrics["normalized_delay"] for run in runs)


def print_table(policies, columns):
    best = [compute_median_delay("optimal", settings) for settings in columns.values()]
    print("| Policy |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    print("| `optimal` |", " | ".join(f"{delay:.3f}" for delay in best), "|", flush=True)
    for policy in policies:
        delays = [compute_median_delay(policy, settings) for settings in columns.values()]
        cells = [f"{delay:.3f} (+{delay / least - 1:.1%})" for delay, least in zip(delays, best, strict=True)]
        print(f"| `{policy}` |", " | ".join(cells), "|", flush=True)


def main():
    print_table(["predictive", "col-sorted", "col", {"name": "col", "weights": "per-action"}, "greedy"], PAPER)
    print()
    print_table(["predictive"], {name: {"episodes": 2, **settings} for name, settings in OTHER.items()})


if __name__ == "__main__":
    main()
