"""What the offloading environment needs of the engine beyond the policy API."""

import math
from typing import cast

from fogsim.engine.decision import Decision
from fogsim.engine.engine import Engine
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World


def _get_engine(source: Decision | World) -> Engine:
    return cast(Engine, source._context) if isinstance(source, Decision) else source._engine


def get_reference_runtime(task: Task, source: Decision | World) -> float:
    """Return the runtime of `task` in the cloud, which is the time unit of observations and rewards.

    Without a cloud, it is the runtime at the fastest fog's speed. If the app's `runtimes` omit the cloud, it is the
    shortest of them.
    """
    cpu, state = _get_engine(source).router.cloud.cpu, task._state
    runtime = cpu.get_runtime(state, cpu.get_demand(state))
    return min(state.runtimes) if runtime == math.inf and state.runtimes else runtime


def has_plain_executions(decision: Decision) -> bool:
    """Return `Scenario.has_plain_executions` of the run of `decision`."""
    return not _get_engine(decision).records_executions


def get_drop_time(task: Task) -> float:
    """Return `task.due` if the task's app has `on_deadline: drop`, and otherwise infinity."""
    return task._state.drop_time


class LiveView:
    """Shows the live state of `node` in place of its last report until `restore_report`, as during a policy's hook."""

    def __init__(self, node: Node) -> None:
        self._state, self._report = node._state, node._state.report
        self._state.report = None

    def restore_report(self) -> None:
        self._state.report = self._report
