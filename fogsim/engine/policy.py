"""The contract between the engine and a policy."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.engine import PolicyHooks
from fogsim.engine.views import Task
from fogsim.engine.world import World


class Policy:
    """Decides where tasks run. Its parameters are its constructor's arguments.

    Each run works on its own copy. Draw random numbers only from `self.rng`, or the run will not repeat.
    """

    rng: np.random.Generator  # Set before `setup`.
    tick: float | None = None  # Seconds between calls of `on_tick`; read once, after `setup`.
    clairvoyant: ClassVar[bool] = False  # Whether it may read `world.future()`.
    learned: ClassVar[tuple[str, ...]] = ()  # The attributes that training fills, and a stored policy holds.
    frozen = False  # Whether it was loaded to be evaluated; it then neither learns nor explores.

    def setup(self, world: World) -> None:
        """Called once with the read-only `world`, before the first event."""

    def at_device(self, decision: Decision) -> Answer:
        """Called when a device creates a task. Return one of `decision.choices`, a `Choice`, `DROP` or `HOLD`."""
        raise NotImplementedError

    def at_fog(self, decision: Decision) -> Answer:
        """Called when a task reaches a fog that it was sent to. Answer `decision` as in `at_device`."""
        return decision.here

    def on_outcome(self, task: Task) -> None:
        """Called when `task` ends, whatever its status."""

    def on_tick(self, world: World) -> None:
        """Called with `world` every `tick` seconds, until the run ends."""

    def notices(self) -> list[str]:
        """Return messages for the user about the run so far."""
        return []

    def metrics(self) -> dict[str, float]:
        """Return the policy's own metrics, which are added to the run's."""
        return {}


def bind_hooks(policy: Policy, name: str) -> PolicyHooks:
    at_fog = policy.at_fog if overrides_hook(policy, "at_fog") else None
    return PolicyHooks(
        name, policy.at_device, at_fog, policy.on_outcome if overrides_hook(policy, "on_outcome") else None
    )


def overrides_hook(policy: Policy, hook: str) -> bool:
    return getattr(getattr(policy, hook), "__func__", None) is not getattr(Policy, hook)
