"""Small scenarios for the tests of the offline baselines and the lower bound."""

from hypothesis import strategies as st


def make_single_fog_scenario(tasks, *, fog=None, device=None, **sections):
    """Each task is (created, runtime, other attributes), from its own device. Uploads take 1 s; the cloud 10 more."""
    return {
        "duration": 100,
        "fogs": {"count": 1, "cpus": 1, "cpu_speed": 1e9, **(fog or {})},
        "cloud": {"startup": 10},
        "links": {"access": {"latency": 1}, "cloud": {"latency": 0}},
        "apps": [
            {"name": f"a{index}", "arrivals": {"times": [created]}, "runtime": runtime, **dict(*attributes)}
            for index, (created, runtime, *attributes) in enumerate(tasks)
        ],
        "devices": [{"name": f"d{i}", "count": 1, "apps": [f"a{i}"], **(device or {})} for i in range(len(tasks))],
    } | sections


@st.composite
def generate_networks(draw, tasks=60, shares=(1, 0.5)):
    """Draw an overloaded network with about `tasks` tasks and a random set of features."""

    def draw_value(*values):
        return draw(st.sampled_from(values))

    def draw_queue():
        return {
            "discipline": draw_value("fifo", "shortest-first", "earliest-deadline"),
            "limit": draw_value(None, None, 0, 2),
        }

    def draw_fog_group(name):
        sizes = {
            "count": draw_value(1, 2),
            "cpus": draw_value(1, 3),
            "cpu_speed": draw_value(1e9, 3e9),
            "memory": draw_value(None, 4e9),
        }
        return {"name": name, "min_share": draw_value(*shares), "queue": draw_queue(), **sizes}

    device_cpu = {
        "cpu_speed": 1e9,
        "min_share": draw_value(*shares),
        "run_locally": draw_value("by-policy", "when-idle"),
    }
    return {
        "seed": draw(st.integers(0, 1000)),
        "duration": tasks / 4,
        "warmup": draw_value(0, tasks / 16),
        "fogs": [draw_fog_group(name) for name in draw_value("f", "fg")],
        "cloud": {"startup": draw_value(0, 1, 5)},
        "devices": {
            "count": 4,
            "nearby": draw_value(1, 3),
            **draw_value({}, {}, device_cpu, device_cpu | {"range": 200}),
        },
        "max_forwards": draw_value(0, 2),
        "apps": {
            "arrivals": draw_value({"poisson": 1}, {"periodic": 1}),
            "cpu": draw_value(None, {"uniform": [5e8, 4e9]}),
            "memory": draw_value(None, {"uniform": [1e9, 3e9]}),
            **draw_value({"runtime": {"exponential": 3}}, {"runtime": 2}, {"cycles": {"uniform": [1e9, 9e9]}}),
            "input": draw_value(0, {"uniform": [1e5, 1e6]}),
            "output": draw_value(0, 1e5),
            "deadline": draw_value(None, 5),
        },
    }
