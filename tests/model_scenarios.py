"""A small, busy network, with the overrides that enable each compute and offloading model."""

import fogsim

NETWORK = {
    "duration": 6,
    "fogs": {"count": 3, "cpus": 1, "cpu_speed": 2e9},
    "cloud": {"startup": 1},
    "devices": {"count": 6, "nearby": 2, "cpu_speed": 5e8},
    "apps": {"arrivals": {"poisson": 1}, "cycles": {"exponential": 1e9}, "input": 1e6, "output": 2e5, "deadline": 1.5},
}
_TIERS = [
    {"name": "edge", "count": 4, "cpu_speed": 1e9, "parent": "core"},
    {"name": "core", "count": 2, "cpu_speed": 2e9},
]
_FAILURES = {"fogs.failures": {"up": {"exponential": 3}, "down": 0.5}, "retries": 2}
_BATTERY = {"devices.battery": 6, "devices.power": {"idle": 0.5, "kappa": 1e-27, "transmit": 1}}
_PEERS = {"devices.peers": {"nearby": 2}, "devices.cpu_speed": {"uniform": [2e8, 2e9]}, "fogs.cpu_speed": 1e9}
MODEL_OVERRIDES = {
    "sharing": {"fogs.sharing": "fair", "fogs.max_running": 3},
    "preemption": {"fogs.queue": {"discipline": "shortest-first", "preemptive": True}},
    "slots": {"time_slot": 0.1, "apps.on_deadline": "drop", "fogs.sharing": "per-device"},
    "tiers": {"fogs": _TIERS, "devices.attach": "edge", "cloud.cpus": 1},
    "peers": {"cloud": "none", "devices.range": 300, **_PEERS},
    "runtimes": {"apps.cycles": None, "apps.runtimes": {"fog": 0.5}},
    "split": {"apps.divisible": True, **_FAILURES},
    "battery": {**_BATTERY, "links.cloud.energy_per_bit": 1e-8},
    "monitoring": {"monitoring": {"period": 1, "latency": 0.1}},
    "combined": {
        "cloud": "none",
        "time_slot": 0.05,
        "monitoring.period": 0.5,
        "fogs.sharing": "fair",
        **_PEERS,
        "devices.queue": {"discipline": "shortest-first", "preemptive": True},
        "apps.divisible": True,
        "apps.on_deadline": "drop",
        **_BATTERY,
        **_FAILURES,
    },
}


class EarliestCompletionPolicy(fogsim.Policy):
    """Chooses the earliest predicted completion, and splits every other divisible task over the three best nodes."""

    def at_device(self, decision):
        nodes = sorted(decision.choices, key=decision.predicted_completion)
        if decision.task.divisible and decision.task.id % 2 and len(nodes) > 2:
            return fogsim.Split(dict(zip(nodes, (0.5, 0.3, 0.2), strict=False)))
        return nodes[0]

    at_fog = at_device
