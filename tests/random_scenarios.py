"""Hypothesis strategies for small scenarios that use every feature."""

from hypothesis import strategies as st

import fogsim
from fogsim.scenario.sections.nodes import DISCIPLINES
from fogsim.scenario.sections.topology import GENERATORS

REQUEST_COLUMNS = [
    "device",
    "app",
    "cpu",
    "memory",
    "runtime",
    "cycles",
    "input",
    "output",
    "priority",
    "created",
    "due",
]


class RandomChoicePolicy(fogsim.Policy):
    """Selects a random allowed choice, to reach states that the built-in policies do not."""

    def setup(self, world):
        self.can_fail = world.scenario.has_failures or world.scenario.has_mobility

    def at_device(self, decision):
        return decision.choices[self.rng.integers(len(decision.choices))]

    at_fog = at_device

    def on_outcome(self, task):
        assert task.status in ("done", "late", "dropped") or (self.can_fail and task.status == "failed")


def sample_values(*values):
    return st.sampled_from(values)


def sample_distribution(mean):
    return sample_values(
        mean,
        {"uniform": [mean / 2, mean * 2]},
        {"exponential": mean},
        {"normal": {"mean": mean, "std": mean}},
        {"lognormal": {"mean": mean, "std": mean}},
        {"pareto": {"min": mean / 2, "shape": 2}},
        {"choice": [mean / 2, mean * 3], "weights": [3, 1]},
    )


def generate_dicts(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


def make_named_groups(prefix, group, max_count):
    lists = st.lists(group, min_size=1, max_size=max_count)
    return lists.map(lambda groups: [{"name": f"{prefix}{i}", **group} for i, group in enumerate(groups)])


def merge_dict_strategies(*strategies):
    return st.tuples(*strategies).map(lambda dicts: {key: value for mapping in dicts for key, value in mapping.items()})


ARRIVALS = sample_values(
    {"poisson": 0.8},
    {"periodic": 1},
    {"gaps": {"uniform": [0.1, 2]}},
    {"times": [0, 0, 1, 1, 2, 5, 5, 5]},
    {"bursty": {"rate": 3, "busy": 1, "idle": 2}},
)
APP = merge_dict_strategies(
    generate_dicts(
        {"arrivals": ARRIVALS},
        memory=sample_distribution(3e9),
        input=sample_distribution(1e5),
        output=sample_distribution(1e5),
        priority=sample_distribution(1),
    ),
    generate_dicts({"runtime": sample_distribution(1)}, cpu=sample_distribution(1.5e9), slack=sample_distribution(1))
    | generate_dicts({"cycles": sample_distribution(1e9)}, deadline=sample_distribution(2)),
)
QUEUE = generate_dicts({}, discipline=sample_values(*DISCIPLINES), limit=sample_values(0, 1, 5))
FOGS = generate_dicts(
    {"count": st.integers(1, 4), "cpus": st.integers(1, 4), "cpu_speed": sample_values(1e9, {"uniform": [5e8, 3e9]})},
    memory=sample_values(4e9, 1e10),
    min_share=sample_values(0.3, 0.5, 1),
    queue=QUEUE,
    placement=sample_values("uniform", "grid"),
)
DEVICES = generate_dicts(
    {"count": st.integers(1, 4)},
    cpu_speed=sample_values(5e8, 2e9),
    memory=sample_values(4e9),
    nearby=st.integers(1, 4),
    range=sample_values(200, 400),
    run_locally=sample_values("when-idle", "by-policy"),
    placement=sample_values("uniform", "grid", "around-fogs"),
)
LINK = generate_dicts({}, bandwidth=sample_values(5e5, 1e8), latency=sample_values(0, 0.01))

SCENARIOS = generate_dicts(
    {
        "seed": st.integers(0, 1000),
        "duration": sample_values(12),
        "fogs": make_named_groups("f", FOGS, 2),
        "devices": make_named_groups("d", DEVICES, 2),
        "apps": make_named_groups("a", APP, 2),
    },
    warmup=sample_values(3),
    topology=sample_values(*GENERATORS, {"edges": []}),
    cloud=generate_dicts({}, startup=sample_values(0.5), cpu_speed=sample_values(4e9)),
    links=generate_dicts({}, access=LINK, backbone=LINK, cloud=LINK),
    max_forwards=st.integers(0, 3),
)
