import random
import threading

import numpy as np
import pytest

import fogsim
from fogsim.cli.templates.policy import ShortestQueue
from fogsim.policies.registry import list_registered_policies
from fogsim.testing import check_policy


@pytest.mark.parametrize("name", list_registered_policies())
def test_registered_policy_conforms(name):
    check_policy(name)


class AssumesNeighborPolicy(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0]

    def at_fog(self, decision):
        return decision.fogs[0] if decision.task.forwards == 0 else decision.here


class UnseededPolicy(fogsim.Policy):
    def at_device(self, decision):
        return decision.choices[np.random.default_rng().integers(len(decision.choices))]


class GlobalRandomPolicy(fogsim.Policy):
    def at_device(self, decision):
        return random.choice(decision.choices)


class ClassStatePolicy(fogsim.Policy):
    call_count = 0

    def at_device(self, decision):
        ClassStatePolicy.call_count += 1
        return decision.cloud if ClassStatePolicy.call_count < 5 else decision.fogs[0]


class NeverSettlingPolicy(fogsim.Policy):
    def at_device(self, decision):
        return fogsim.HOLD


class UnpicklablePolicy(fogsim.Policy):
    lock = threading.Lock()

    def __init__(self):
        self.helper = lambda lock=self.lock: lock

    def at_device(self, decision):
        return decision.cloud


class MinFogCountPolicy(fogsim.Policy):
    def __init__(self, fogs=2):
        self.fogs = fogs

    def setup(self, world):
        if len(world.fogs) < self.fogs:
            raise fogsim.FogsimError("needs more fogs")

    def at_device(self, decision):
        return decision.cloud


class AssumesTwoUsersPolicy(fogsim.CellPolicy):
    def decide(self, slot):
        return slot.rx_power > slot.rx_power[1]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (AssumesNeighborPolicy, "with one fog: .*IndexError"),
        (UnseededPolicy, "same seed gave two results"),
        (GlobalRandomPolicy, "global random generator"),
        (ClassStatePolicy, "same seed gave two results"),
        (NeverSettlingPolicy, "never settled"),
        (UnpicklablePolicy(), "cannot be sent"),
        (MinFogCountPolicy(fogs=9), "rejected every scenario"),
        ({"name": AssumesTwoUsersPolicy}, "with one user: .*IndexError"),
    ],
)
def test_violation_raises_assertion_error(policy, cause):
    with pytest.raises(AssertionError, match=cause):
        check_policy(policy)


def test_rejected_scenario_is_returned():
    (rejection,) = check_policy(MinFogCountPolicy)
    assert rejection.startswith("one fog: ")


def test_explicit_scenarios_replace_defaults():
    assert check_policy(AssumesNeighborPolicy, {"extends": "hfco", "duration": 2}) == []


class NearestOrCloudPolicy(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0] if decision.task.id % 2 else decision.cloud


@pytest.mark.parametrize(("features", "case"), [("no-cloud", "no cloud"), (["peers"], "devices that reach only peers")])
def test_features_add_cases(features, case):
    assert check_policy(NearestOrCloudPolicy, {"extends": "hfco", "duration": 1}) == []
    with pytest.raises(AssertionError, match=f"with {case}: "):
        check_policy(NearestOrCloudPolicy, {"extends": "hfco", "duration": 1}, features=features)


def test_template_policy_conforms_with_all_features():
    assert check_policy(ShortestQueue, features="all") == []


@pytest.mark.parametrize(
    ("policy", "features", "cause"), [("random", "peer", "did you mean 'peers'"), ("col", "all", "cell policy")]
)
def test_invalid_features_raise_error(policy, features, cause):
    with pytest.raises(fogsim.FogsimError, match=cause):
        check_policy(policy, features=features)
