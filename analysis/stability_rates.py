"""Measures how often a run reports a growing queue: the table of docs/results/validation.md."""

import fogsim

FIRST_SEED = 1000


def make_fog_queues(count, load, **app):
    """Return `count` M/M/1 queues; `app` changes the arrivals or the runtime."""
    return {
        "duration": 400,
        "fogs": {"count": count, "cpus": 1, "cpu_speed": 1e9},
        "devices": {"count": count, "placement": "around-fogs", "nearby": 1},
        "apps": {"arrivals": {"poisson": load}, "runtime": {"exponential": 1}} | app,
    }


def make_bursty_queues(load):
    return make_fog_queues(10, load, arrivals={"bursty": {"rate": 3 * load, "busy": 5, "idle": 10}})


def make_one_loaded_queue(load):
    """Return 29 queues at a load of 0.8, and one at `load`."""
    scenario = make_fog_queues(30, 0.8, runtime=None, cycles={"exponential": 1e9})
    fogs = scenario["fogs"]
    slow = fogs | {"name": "slow", "count": 1, "cpu_speed": 0.8e9 / load}
    return scenario | {"fogs": [fogs | {"name": "fast", "count": 29}, slow]}


def make_wifi_channel(load):
    """Return 200 devices on one channel of 1 Mbps."""
    apps = {"arrivals": {"poisson": load / 200}, "runtime": 0, "input": {"exponential": 1e6}}
    links = {"access": {"model": "wifi", "goodput": [1e6]}}
    return make_fog_queues(1, load) | {"devices": {"count": 200}, "apps": apps, "links": links}


CASES = {  # The scenario at a load, and the number of seeds.
    "1 M/M/1 queue": (lambda load: make_fog_queues(1, load), 100),
    "1 M/M/1 queue, 4,000 s": (lambda load: make_fog_queues(1, load) | {"duration": 4000}, 20),
    "10 M/M/1 queues": (lambda load: make_fog_queues(10, load), 20),
    "100 M/M/1 queues": (lambda load: make_fog_queues(100, load), 6),
    "1 queue among 29 at 0.8": (make_one_loaded_queue, 10),
    "10 queues with bursty arrivals": (make_bursty_queues, 20),
    "1 Wi-Fi channel, 200 devices": (make_wifi_channel, 20),
}
LOADS = (0.8, 0.9, 1.0, 1.2, 1.5)


def count_detections(scenario, seed_count):
    """Odd seeds run with a trace and even seeds without."""
    seeds = range(FIRST_SEED, FIRST_SEED + seed_count)
    runs = (fogsim.Simulation(scenario, seed=seed, trace=bool(seed % 2)).run() for seed in seeds)
    return sum(any("kept growing" in notice for notice in run.notices) for run in runs)


def main():
    print("| Queues | Runs |", " | ".join(f"Load {load}" for load in LOADS), "|")
    print("|---" * (2 + len(LOADS)) + "|")
    for name, (make_scenario, seed_count) in CASES.items():
        counts = (str(count_detections(make_scenario(load), seed_count)) for load in LOADS)
        print(f"| {name} | {seed_count} |", " | ".join(counts), "|", flush=True)


if __name__ == "__main__":
    main()
