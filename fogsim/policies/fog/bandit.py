"""Discounted UCB (Garivier and Moulines, ALT 2011) with delayed outcomes. Each device learns for each app alone."""

import math
from typing import Annotated, Final

from pydantic import Field

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World
from fogsim.errors import PolicyError
from fogsim.importers.quantities import Number, Share
from fogsim.policies.fog.candidates import choose_fallback_node

# An arm is a list of discounted sums, so that it can be stored. These are its indices.
_SENT, _ENDED, _SUCCESS, _COMPLETED, _COST = range(5)
_SUCCESS_BY_STATUS: Final = {"done": 1.0, "late": 0.5}  # A late result still ranks arms when all are late.


class Bandit(Policy):
    """Each device learns from its own tasks' outcomes which choice is best, and reads no other node's state.

    An arm's value is its mean success x m / (m + its mean cost), where m is the mean cost over all arms, so no constant
    has a unit. A task's cost is its response time, less its `runtime` if that is the same on every node.
    """

    learned = ("arms",)

    def __init__(self, exploration: Number = 0.2, discount: Annotated[Share, Field(gt=0)] = 0.99) -> None:
        self.exploration, self.discount = exploration, discount
        self.arms: dict[tuple[str, str], dict[str, list[float]]] = {}  # By device and app, and then by node.

    def setup(self, world: World) -> None:
        self._pending_arms: dict[int, list[float]] = {}  # By task id.
        self._untrained_devices: set[str] = set()

    def check_learned(self, world: World) -> None:
        """Raise PolicyError if the stored arms are frozen and belong to no device of `world`."""
        trained_devices = {device for device, _ in self.arms}
        if self.frozen and trained_devices and trained_devices.isdisjoint(device.name for device in world.devices):
            raise PolicyError(
                f"policy bandit was trained on devices such as {min(trained_devices)}, and this network has none of "
                "them; train it on this scenario"
            )

    def notices(self) -> list[str]:
        if not self._untrained_devices:
            return []
        return [
            f"bandit has no trained arm for some tasks of {len(self._untrained_devices):,} devices, such as "
            f"{min(self._untrained_devices)}; they chose at random"
        ]

    def at_device(self, decision: Decision) -> Answer:
        task = decision.task
        nodes = [node for node in decision.choices if task.fits(node)]
        if not nodes:
            return choose_fallback_node(decision)
        if self.frozen:
            return self._choose_frozen(decision, nodes)
        if (lost_arm := self._pending_arms.get(task.id)) is not None:  # This is a retry.
            lost_arm[_ENDED] += 1
        table = self.arms.setdefault((decision.here.name, task.app), {})
        arms = [table.setdefault(node.name, [0.0] * 5) for node in nodes]
        log_count = math.log1p(sum(arm[_SENT] for arm in arms))
        scores = [
            value + self.exploration * math.sqrt(log_count / arm[_SENT]) if arm[_SENT] else math.inf
            for arm, value in zip(arms, _compute_values(arms), strict=True)
        ]
        index = self._select_best(decision, nodes, scores)
        for arm in arms:
            arm[:] = [total * self.discount for total in arm]
        arms[index][_SENT] += 1  # Counted now, so that a burst does not all explore one arm.
        self._pending_arms[task.id] = arms[index]
        return nodes[index]

    def _choose_frozen(self, decision: Decision, nodes: list[Node]) -> Node:
        table = self.arms.get((decision.here.name, decision.task.app), {})
        if trained_nodes := [node for node in nodes if node.name in table and table[node.name][_ENDED]]:
            values = _compute_values([table[node.name] for node in trained_nodes])
            return trained_nodes[self._select_best(decision, trained_nodes, values)]
        self._untrained_devices.add(decision.here.name)
        return nodes[int(self.rng.random() * len(nodes))]

    def _select_best(self, decision: Decision, nodes: list[Node], scores: list[float]) -> int:
        """Return the index of the highest score. Ties are broken at random, so that devices do not herd."""
        if decision.recorded:
            decision.score("index", dict(zip(nodes, scores, strict=True)))
        best_score = max(scores)
        indices = [index for index, score in enumerate(scores) if score == best_score]
        return indices[int(self.rng.random() * len(indices))] if len(indices) > 1 else indices[0]

    def on_outcome(self, task: Task) -> None:
        if (arm := self._pending_arms.pop(task.id, None)) is None:
            return
        arm[_ENDED] += 1
        if task.completed is not None and task.status in _SUCCESS_BY_STATUS:
            arm[_SUCCESS] += _SUCCESS_BY_STATUS[task.status]
            arm[_COMPLETED] += 1
            arm[_COST] += max(0.0, task.completed - task.created - (task.runtime or 0.0))


def _compute_values(arms: list[list[float]]) -> list[float]:
    """Return each arm's value in [0, 1]. One with no outcome yet has the value of a mean cost."""
    completed_count = sum(arm[_COMPLETED] for arm in arms)
    mean_cost = sum(arm[_COST] for arm in arms) / completed_count if completed_count else 0.0
    values = []
    for _, ended, success, completed, cost in arms:
        speed = mean_cost / (mean_cost + cost / completed) if completed and mean_cost else 1.0
        values.append(success / ended * speed if ended else 0.5)
    return values
