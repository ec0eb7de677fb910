import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from small import FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim

POLICY_SOURCE = """
import fogsim

class Custom(fogsim.Policy):
    def __init__(self, wait: fogsim.Seconds = 1.0, Weights=None, rounds=2):
        self.parameters = wait, Weights, rounds

    def at_device(self, decision):
        return decision.cloud
"""


def test_policy_file_accepts_parameters_with_units(working_directory):
    (working_directory / "custom_policy.py").write_text(POLICY_SOURCE)
    (working_directory / "s.yaml").write_text(
        "extends: hfco\nduration: 1 s\npolicy: {name: custom_policy.py:Custom, wait: 5 ms, weights: {A: 1}}"
    )
    assert fogsim.run("s.yaml").policy.parameters == (0.005, {"A": 1}, 2)


def test_edited_policy_file_is_reloaded(working_directory):
    for rounds in (2, 3):
        (working_directory / "custom_policy.py").write_text(POLICY_SOURCE.replace("rounds=2", f"rounds={rounds}"))
        assert fogsim.run(make_small_scenario(), policy="custom_policy.py:Custom").policy.parameters[2] == rounds


def test_policy_loads_from_module_or_entry_point(working_directory, monkeypatch):
    (working_directory / "plugin_package.py").write_text(POLICY_SOURCE)
    (working_directory / "plugin-1.dist-info").mkdir()
    (working_directory / "plugin-1.dist-info" / "METADATA").write_text("Name: plugin\nVersion: 1")
    (working_directory / "plugin-1.dist-info" / "entry_points.txt").write_text(
        "[fogsim.policies]\ncustom = plugin_package:Custom"
    )
    monkeypatch.syspath_prepend(working_directory)
    for name in ("plugin_package:Custom", "custom"):
        assert fogsim.run(make_small_scenario(), policy=name).metrics["cloud_share"] == 1


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (POLICY_SOURCE, "custom_policy.py:Custon", "has no 'Custon'; did you mean 'Custom'"),
        (POLICY_SOURCE, "custom_policy.py", "name the class too"),
        (POLICY_SOURCE, "missing.py:Custom", "cannot read"),
        (POLICY_SOURCE.replace("(fogsim.Policy)", ""), "custom_policy.py:Custom", "subclass of fogsim.Policy"),
        (POLICY_SOURCE.replace("at_device", "decide"), "custom_policy.py:Custom", "has no at_device"),
        ("\nimport no_such_module", "custom_policy.py:Custom", "line 2: ModuleNotFoundError"),
        ("class Custom(:", "custom_policy.py:Custom", "SyntaxError"),
    ],
)
def test_unloadable_policy_raises_scenario_error(working_directory, source, name, message):
    (working_directory / "custom_policy.py").write_text(source)
    with pytest.raises(fogsim.ScenarioError, match=message):
        fogsim.load_scenario(make_small_scenario(), policy=name)


class OutcomeRecorder(fogsim.Policy):
    def __init__(self):
        self.outcomes = []

    def setup(self, world):
        self.world = world

    def at_device(self, decision):
        return decision.fogs[0]

    def on_outcome(self, task):
        self.outcomes.append((self.world.now, task.status, task.node.name, task.started, task.completed))


def test_policy_is_copied_per_run_and_receives_outcomes():
    policy, config = OutcomeRecorder(), make_small_scenario([0, 0], fogs={"queue": {"limit": 0}}, app={"output": 1e6})
    run = fogsim.run(config, policy=policy)
    assert policy.outcomes == []
    assert run.policy.outcomes == [(0, "dropped", "fog-0", None, None), (2, "done", "fog-0", 0, 2)]
    assert len(fogsim.run(config, policy=run.policy).policy.outcomes) == 4


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (["fog-3"], "<fog fog-3> for task 0 at device-0.*: fog-0, fog-1, fog-2, cloud"),
        (["device-0"], "<device device-0> for task 0"),
        (["fog-0", "fog-1", "fog-0"], "<fog fog-0> for task 0 at fog-1.*: fog-1, fog-2, fog-3, cloud"),
        (["fog-0", "fog-1", "fog-2", "fog-3"], "<fog fog-3> for task 0 at fog-2.*: fog-2, cloud"),
    ],
)
def test_invalid_choice_raises_policy_error(route, message):
    with pytest.raises(fogsim.PolicyError, match=f"policy small:FixedRoutePolicy returned {message}"):
        fogsim.run(
            make_small_scenario(**make_linear_placement(4), topology="complete"), policy=FixedRoutePolicy(*route)
        )


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda decision: None, "returned None"),
        (lambda decision: "fog-0", "returned 'fog-0'"),
        (lambda decision: fogsim.HOLD, "never settled 1 of the decisions"),
        (lambda decision: setattr(decision.fogs[0], "free_cpu", 0), "AttributeError"),
        (lambda decision: setattr(decision.task, "runtime", 0), "AttributeError"),
    ],
)
def test_api_misuse_raises_policy_error(hook, message):
    policy = type("InvalidPolicy", (fogsim.Policy,), {"at_device": staticmethod(hook)})
    with pytest.raises(fogsim.PolicyError, match=message):
        fogsim.run(make_small_scenario(), policy=policy)


def test_decision_exposes_node_and_link_state():
    class ViewRecorder(fogsim.Policy):
        def at_device(self, decision):
            fog = decision.fogs[0]
            self.observed = [
                fog.running,
                fog.queued,
                fog.queued_cpu,
                fog.inbound_cpu,
                fog.free_cpu,
                fog.free_memory,
                fog.load,
            ]
            self.observed += [decision.link(fog).backlog, decision.predicted_start(fog), decision.predicted_wait(fog)]
            decision.fogs.clear()
            return fog

    fogs, app = {"cpus": 4, "memory": 100}, {"cpu": 3e9, "memory": 30, "runtime": 10, "input": 1e6}
    run = fogsim.run(make_small_scenario([0, 0, 0, 2.5], fogs=fogs, app=app), policy=ViewRecorder)
    assert run.policy.observed == [1, 1, 3e9, 3e9, 1e9, 70, 0.75, 0.5, 21, 17]


def test_views_accept_numpy_integers_names_and_copying():
    class NumpyCountPolicy(fogsim.Policy):
        def setup(self, world):
            self.latency = world.link("fog-0", "cloud").latency

        def at_device(self, decision):
            decision.count_messages(np.int64(3))
            self.task = copy.copy(decision.task)
            return decision.fogs[0]

    run = fogsim.run(make_small_scenario(links={"cloud": {"latency": 0.25}}), policy=NumpyCountPolicy)
    assert (run.metrics["control_messages"], run.policy.latency, run.policy.task.status) == (3, 0.25, "done")
    with pytest.raises(TypeError, match="keep names and ids"):
        pickle.dumps(run.policy.task)


def test_frozen_dataclass_raises_policy_error():
    @dataclass(frozen=True)
    class FrozenPolicy(fogsim.Policy):
        def at_device(self, decision):
            return decision.cloud

    with pytest.raises(fogsim.PolicyError, match="frozen=True"):
        fogsim.run(make_small_scenario(), policy=FrozenPolicy)
