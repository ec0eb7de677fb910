"""The conformance test for fog and cell policies. Every built-in policy passes it."""

import pickle
import random
import traceback
from collections.abc import Iterable, Iterator
from typing import Any

import cloudpickle
import numpy as np

from fogsim.errors import FogsimError, format_suggestion
from fogsim.experiment.scenarios import load_scenario
from fogsim.experiment.simulation import Simulation
from fogsim.policies.registry import get_policy_kind
from fogsim.results.run import Run
from fogsim.scenario.loading.loader import Source
from fogsim.scenario.model import Scenario

_REPEAT_COUNT = 3  # The number of scenarios that run again, after all the others.
# About a dozen tasks, so that the exact solver is fast too.
_NETWORK = {
    "duration": 4,
    "fogs": {"count": 3, "cpus": 2, "cpu_speed": 2e9, "memory": 32e9},
    "cloud": {"startup": 1},
    "devices": {"count": 3, "nearby": 2},
    "apps": {
        "arrivals": {"periodic": 1},
        "cpu": {"uniform": [1e9, 3e9]},
        "memory": {"uniform": [4e9, 16e9]},
        "runtime": {"uniform": [1, 3]},
        "input": 1e5,
        "slack": 1,
    },
}
_NETWORK_CASES: dict[str, dict[str, Any]] = {
    "a busy network": {},
    "one fog": {"fogs.count": 1},
    "partial grants": {"fogs.min_share": 0.3},
    "no forwarding and a queue limit of 0": {"max_forwards": 0, "fogs.queue.limit": 0},
    "unequal fogs with sorted queues": {
        "fogs.cpu_speed": {"uniform": [1e9, 6e9]},
        "fogs.queue.discipline": "shortest-first",
    },
    "tasks that fit no fog": {"apps.cpu": 1e10},
    "devices with a CPU, and results to send back": {"devices.cpu_speed": 2e9, "apps.output": 1e5},
    "devices out of range": {"devices.range": 150},
    "tasks with only cycles": {"apps": {"arrivals": {"periodic": 1}, "cycles": 3e9}, "fogs.memory": None},
    "tasks at the same instant": {"apps.arrivals": {"times": [0, 0, 1]}},
    "no tasks": {"apps.arrivals": {"poisson": 1e-9}},
    "shared CPUs": {"fogs.sharing": "fair", "fogs.max_running": 3},
    "time slots and deadline drops": {"time_slot": 0.25, "apps.on_deadline": "drop", "fogs.sharing": "per-device"},
    "divisible tasks and batteries that run empty": {
        "apps.divisible": True,
        "devices.cpu_speed": 2e9,
        "devices.power": {"idle": 1, "busy": 2, "transmit": 1},
        "devices.battery": 3,
    },
    "two tiers of fogs and a finite cloud": {
        "fogs": [
            {"name": "edge", "count": 2, "cpus": 2, "cpu_speed": 2e9, "parent": "core"},
            {"name": "core", "count": 1, "cpus": 4, "cpu_speed": 2e9},
        ],
        "devices.attach": "edge",
        "cloud.cpus": 2,
    },
}
_PEERS = {"devices.cpu_speed": 3e9, "devices.peers": {"nearby": 2}}
# Each of these breaks an assumption that a policy may otherwise make, so it is checked only on request.
_FEATURE_CASES: dict[str, dict[str, dict[str, Any]]] = {
    "no-cloud": {
        "no cloud": {"cloud": "none"},
        "no cloud, and tasks that fit no fog": {"cloud": "none", "apps.cpu": 1e10},
    },
    "peers": {"peers": _PEERS, "devices that reach only peers": _PEERS | {"devices.range": 1}},
    "preemption": {"preemption": {"fogs.queue": {"discipline": "shortest-first", "preemptive": True}}},
    "monitoring": {"stale reports": {"monitoring": {"period": 1.5, "latency": 0.1}}},
    "runtimes": {"runtimes for fogs only": {"apps": {"arrivals": {"periodic": 1}, "runtimes": {"fog": 2}}}},
}
_CELL = {
    "cells": {
        "users": 4,
        "episodes": 2,
        "slots": 10,
        "evaluation_slots": 10,
        "local_speed": 1e9,
        "server_speed": {"uniform": [5e9, 7e9]},
        "tasks": [{"input": 4e6, "cycles_per_bit": 330}, {"input": 5e5, "cycles_per_bit": 2100}],
    }
}
_CELL_CASES: dict[str, dict[str, Any]] = {
    "a cell": {},
    "one user": {"cells.users": 1},
    "no training": {"cells.episodes": 0},
    "no interference cancellation": {"cells.sic": False},
    "near and far users": {"cells.distance": {"uniform": [20, 400]}},
    "one kind of task": {"cells.tasks": {"input": 1e6, "cycles": 1e9}},
    "a slow server": {"cells.server_speed": 1e8},
}


def check_policy(policy: Any, *scenarios: Source, features: str | Iterable[str] = ()) -> list[str]:
    """Test that a fog or cell policy conforms to the policy interface.

    The policy must return valid choices, draw random numbers only from `self.rng`, give equal results for equal seeds,
    and be picklable for a sweep's workers. It may reject a scenario by raising a FogsimError in `setup`.

    Args:
        policy: A name, a dict with `name` and parameters, a class or an instance.
        *scenarios: The scenarios to run. The default is a set of small edge cases.
        features: Adds the edge cases of models for which a fog policy may need code of its own: "all", or any of
            "no-cloud", "peers", "preemption", "monitoring" and "runtimes".

    Returns:
        One message for each scenario that the policy rejected.

    Raises:
        AssertionError: The policy does not conform, or rejected every scenario. The message names the cause.
        ScenarioError: A scenario or the policy's parameters are invalid.
        FogsimError: `features` has an unknown name, or is given for a cell policy.
    """
    rejections, passed = [], []
    for case, scenario in _iter_cases(policy, scenarios, _select_feature_cases(policy, features)):
        states = _get_global_random_states()
        try:
            passed.append((case, scenario, Simulation(scenario).run()))
        except FogsimError as error:
            if not _is_rejection(error):
                raise AssertionError(f"with {case}: {error}") from error
            rejections.append(f"{case}: {error}")
        if _get_global_random_states() != states:
            raise AssertionError(f"with {case}: the policy used a global random generator; draw from self.rng")
    if not passed:
        raise AssertionError(f"the policy rejected every scenario, such as {rejections[0]}")
    for case, scenario, first_run in passed[:_REPEAT_COUNT]:
        if not _have_equal_results(first_run, Simulation(_copy_by_pickle(scenario)).run()):
            raise AssertionError(
                f"with {case}: the same seed gave two results; draw only from self.rng, "
                "and keep state on self, not on the class or the module"
            )
    return rejections


def _select_feature_cases(policy: Any, features: str | Iterable[str]) -> dict[str, dict[str, Any]]:
    names, valid_names = [features] if isinstance(features, str) else list(features), [*_FEATURE_CASES, "all"]
    for name in names:
        if name not in valid_names:
            raise FogsimError(f"features cannot include {name!r}; {format_suggestion(str(name), valid_names)}")
    if names and get_policy_kind(policy) == "cell":
        raise FogsimError("features applies to fog policies, and this is a cell policy; remove features")
    selected = _FEATURE_CASES if "all" in names else names
    return {case: overrides for name in selected for case, overrides in _FEATURE_CASES[name].items()}


def _iter_cases(
    policy: Any, scenarios: tuple[Source, ...], feature_cases: dict[str, dict[str, Any]]
) -> Iterator[tuple[str, Scenario]]:
    for number, source in enumerate(scenarios, 1):
        yield f"scenario {number}", load_scenario(source, policy=policy)
    if not scenarios:
        base, cases = (_CELL, _CELL_CASES) if get_policy_kind(policy) == "cell" else (_NETWORK, _NETWORK_CASES)
        for case, overrides in cases.items():
            yield case, load_scenario(base, policy=policy, overrides=overrides)
    for case, overrides in feature_cases.items():
        yield case, load_scenario(_NETWORK, policy=policy, overrides=overrides)


def _get_global_random_states() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _is_rejection(error: BaseException | None) -> bool:
    """Return whether `error` is a FogsimError from a policy's `setup`."""
    if not isinstance(error, FogsimError):
        return False
    function_names = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    return "setup" in function_names or _is_rejection(
        error.__cause__
    )  # SimPy raises a copy, with the original as its cause.


def _copy_by_pickle(scenario: Scenario) -> Scenario:
    """Return `scenario` after a pickle round trip, as a sweep's worker receives it."""
    try:
        copy: Scenario = pickle.loads(cloudpickle.dumps(scenario))
    except Exception as error:
        raise AssertionError(f"the policy cannot be sent to a sweep's workers: {error}") from error
    return copy


def _have_equal_results(first: Run, second: Run) -> bool:
    return first.tasks.equals(second.tasks) and first.slots.equals(second.slots)
