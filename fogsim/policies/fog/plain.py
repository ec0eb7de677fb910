"""Baselines that decide once, at the device."""

from collections import Counter

from fogsim.engine.choice import DROP, Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.world import World
from fogsim.errors import FogsimError, format_suggestion
from fogsim.importers.quantities import Share
from fogsim.policies.fog.candidates import choose_fallback_node, filter_runnable, list_edge_nodes, list_remote_nodes
from fogsim.policies.fog.plain_steps import choose_nearest_fog


class Nearest(Policy):
    """The nearest fog, or the nearest peer if no fog is in reach."""

    at_device = staticmethod(choose_nearest_fog)


class Random(Policy):
    """A nearby fog, a peer or the cloud, with equal probability; with `include_local`, also a device with a CPU."""

    include_local = False  # For a subclass with its own constructor.

    def __init__(self, include_local: bool = False) -> None:
        self.include_local = include_local

    def at_device(self, decision: Decision) -> Answer:
        nodes = decision.choices if self.include_local else list_remote_nodes(decision)
        return nodes[int(self.rng.random() * len(nodes))]


class Probabilistic(Policy):
    """The cloud with `cloud_probability`, one value or one for each app by name, and otherwise the nearest fog."""

    def __init__(self, cloud_probability: Share | dict[str, Share] = 0.5) -> None:
        self.cloud_probability = cloud_probability

    def setup(self, world: World) -> None:
        apps, value = [app.name for app in world.scenario.apps], self.cloud_probability
        self._probabilities = value if isinstance(value, dict) else dict.fromkeys(apps, value)
        self._default_probability = 0.0 if isinstance(value, dict) else value  # For the tasks of hosted cells.
        if unknown := [name for name in self._probabilities if name not in apps]:
            raise FogsimError(f"cloud_probability names no app '{unknown[0]}'; {format_suggestion(unknown[0], apps)}")
        if missing := [name for name in apps if name not in self._probabilities]:
            raise FogsimError(f"cloud_probability has no value for the app '{missing[0]}'; add one")
        self._lacks_cloud = world.cloud is None and any(self._probabilities.values())

    def notices(self) -> list[str]:
        return ["cloud_probability has no effect, since the scenario has no cloud"] if self._lacks_cloud else []

    def at_device(self, decision: Decision) -> Answer:
        probability = self._probabilities.get(decision.task.app, self._default_probability)
        if self.rng.random() < probability and decision.cloud is not None:
            return decision.cloud
        return choose_nearest_fog(decision)


class RoundRobin(Policy):
    """Each device cycles through its nearby fogs and peers."""

    def setup(self, world: World) -> None:
        self.sent_counts: Counter[int] = Counter()

    def at_device(self, decision: Decision) -> Answer:
        nodes, device = list_edge_nodes(decision), decision.here.index
        self.sent_counts[device] += 1
        return nodes[(self.sent_counts[device] - 1) % len(nodes)]


class LeastLoaded(Policy):
    """The nearby fog or peer with the least running and waiting demand relative to its capacity."""

    def at_device(self, decision: Decision) -> Answer:
        if nodes := filter_runnable(decision.task, list_edge_nodes(decision)):
            return min(nodes, key=lambda node: (node.running_cpu + node.queued_cpu) / node.capacity)
        return choose_fallback_node(decision)


class EarliestStart(Policy):
    """The nearby fog, the peer or the cloud with the earliest predicted start."""

    def at_device(self, decision: Decision) -> Answer:
        nodes = filter_runnable(decision.task, list_remote_nodes(decision))
        return min(nodes, key=decision.predicted_start) if nodes else choose_fallback_node(decision)


class CloudOnly(Policy):
    """The cloud. A device that reaches only peers runs its task if it can, and otherwise drops it."""

    def setup(self, world: World) -> None:
        if world.cloud is None:
            raise FogsimError("cloud-only requires a cloud; remove 'cloud: none', or choose another policy")

    def at_device(self, decision: Decision) -> Answer:
        return decision.cloud or (decision.here if decision.task.fits(decision.here) else DROP)


class LocalOnly(Policy):
    """The device itself; one with no CPU drops its tasks."""

    def at_device(self, decision: Decision) -> Answer:
        return decision.here if decision.here.capacity else DROP
