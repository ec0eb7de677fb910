"""Small scenarios and policies for tests with hand-computed timelines."""

import fogsim

TIME_COLUMNS = ["created", "arrived", "started", "finished", "completed"]


def make_small_scenario(times=(0,), *, fogs=None, devices=None, app=None, **sections):
    """Return one device and one fog with one 1 GHz core, on zero-latency links. Each task runs for 1 s."""
    link = {"bandwidth": 1e6, "latency": 0}
    work = {} if app and "cycles" in app else {"runtime": 1}
    return {
        "duration": 100,
        "fogs": {"count": 1, "cpus": 1, "cpu_speed": 1e9} | (fogs or {}),
        "devices": {"count": 1} | (devices or {}),
        "links": {"access": link, "backbone": link, "cloud": link},
        "apps": {"arrivals": {"times": list(times)}} | work | (app or {}),
    } | sections


def make_single_task_apps(*tasks):
    """Return one single-task app for each (time, attributes)."""
    return [{"name": f"a{i}", "arrivals": {"times": [time]}, **task} for i, (time, task) in enumerate(tasks)]


def make_linear_placement(count):
    """Return the placement of `count` fogs 100 m apart, with the device next to the first."""
    return {
        "fogs": {"count": count, "placement": [[100 * i, 0] for i in range(count)]},
        "devices": {"placement": [[0, 1]]},
    }


class FixedRoutePolicy(fogsim.Policy):
    """Forwards every task through the named nodes, and executes it at the last."""

    def __init__(self, *names):
        self.names = names

    def setup(self, world):
        self.nodes = [world.node(name) for name in self.names]

    def at_device(self, decision):
        return self.nodes[0]

    def at_fog(self, decision):
        return self.nodes[min(decision.task.forwards + 1, len(self.nodes) - 1)]
