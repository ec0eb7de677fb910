"""The SimPy processes of a fog network, from its policy's setup until its last task has ended."""

import math
from collections.abc import Callable
from typing import TypeVar

from simpy.events import ProcessGenerator

from fogsim.engine.engine import Engine
from fogsim.engine.policy import Policy
from fogsim.engine.task_source import TaskSource
from fogsim.engine.world import World
from fogsim.errors import FogsimError, PolicyError
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.scenario.streams import make_random_stream

T = TypeVar("T")

# A user's process may settle a decision at any time, so a deadlock is assumed only after this many SimPy events.
_STALL_EVENT_COUNT = 20_000


class FogNetwork:
    def __init__(
        self, env: SimulationEnvironment, engine: Engine, world: World, policy: Policy, source: TaskSource
    ) -> None:
        self.env, self.engine, self.world, self.policy, self.source = env, engine, world, policy, source
        self.duration = world.scenario.duration or 0.0
        self.is_set_up = False
        self.process = env.process(self._run_process())

    @property
    def progress(self) -> float:
        return min(1.0, self.env.now / self.duration)

    @property
    def notices(self) -> list[str]:
        return [str(notice) for notice in self._call_hook("in notices", self.policy.notices)] if self.is_set_up else []

    def get_policy_metrics(self) -> dict[str, float]:
        return self._call_hook(
            "in metrics", lambda: {str(key): float(value) for key, value in self.policy.metrics().items()}
        )

    def _run_process(self) -> ProcessGenerator:
        self.policy.rng = make_random_stream(self.world.scenario.seed, "policy")
        self._call_hook("in setup", self.policy.setup, self.world)
        self.is_set_up = True
        if self.policy.tick is not None:
            self.env.process(self._run_ticks(self.policy.tick))
        end_of_arrivals = self.env.timeout(self.duration)
        self.source.schedule_next_arrival()
        yield end_of_arrivals
        yield from self._wait_for_drain()

    def _wait_for_drain(self) -> ProcessGenerator:
        """Periodic processes keep the event queue non-empty, so a deadlock is detected by the lack of progress."""
        env, engine, drained = self.env, self.engine, self.env.event()
        engine.drain_callback = drained.succeed
        stall_timeout = 10 * max(self.duration, self.policy.tick or 0.0)
        last_counts, last_event_count = (0, 0), 0
        while engine.unfinished_count and not drained.triggered:
            counts = engine.unfinished_count, engine.held_count
            if counts != last_counts or engine.unfinished_count > engine.held_count:
                last_counts, last_event_count = counts, env.simpy_event_count
            elif env.peek() == math.inf or env.simpy_event_count > last_event_count + _STALL_EVENT_COUNT:
                raise self.make_stall_error()
            yield drained | env.timeout(max(stall_timeout, env.now))

    def _run_ticks(self, interval: float) -> ProcessGenerator:
        if not 0 < interval < math.inf:
            raise PolicyError(f"policy {self.engine.hooks.name} has a tick of {interval}; it must be above zero")
        yield self.env.timeout(interval)
        while self.env.end_time is None:
            self._call_hook("in on_tick", self.policy.on_tick, self.world)
            yield self.env.timeout(interval)

    def _call_hook(self, context: str, hook: Callable[..., T], *arguments: object) -> T:
        try:
            return hook(*arguments)
        except FogsimError:
            raise
        except Exception as error:
            raise self.engine.wrap_policy_error(error, context) from error

    def make_stall_error(self) -> PolicyError:
        return PolicyError(
            f"policy {self.engine.hooks.name} never settled {self.engine.held_count} of the decisions that it held; "
            "call decision.settle for each, as from on_tick"
        )
