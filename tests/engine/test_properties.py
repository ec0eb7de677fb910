"""Seeded property tests over random scenarios and every registered policy."""

import hashlib
import json

import invariants
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_scenarios import REQUEST_COLUMNS, SCENARIOS, RandomChoicePolicy
from small import make_small_scenario

import fogsim
from fogsim.policies.fog import BUILT_IN

POLICIES = [*(name for name in BUILT_IN if name != "exact"), {"name": "hfco", "mode": "online"}, RandomChoicePolicy]


@pytest.mark.parametrize("policy", POLICIES, ids=str)
@settings(max_examples=12)
@given(SCENARIOS)
def test_runs_satisfy_invariants(policy, config):
    simulation = fogsim.Simulation(config, policy=policy)
    run = simulation.run()
    invariants.check_each_task_ends_once(run)
    invariants.check_node_capacity(run)
    invariants.check_resources_are_released(simulation.world)
    invariants.check_links_are_fifo(run)
    assert (run.tasks["forwards"] <= simulation.scenario.max_forwards).all()


@given(SCENARIOS, st.sampled_from(POLICIES), st.integers(1, 9))
def test_workload_is_independent_of_policy_and_fogs(config, policy, fogs):
    first = fogsim.Simulation(config).run()
    second = fogsim.Simulation(config, policy=policy, overrides={"fogs.f0.count": fogs}).run()
    pd.testing.assert_frame_equal(first.tasks[REQUEST_COLUMNS], second.tasks[REQUEST_COLUMNS])


@given(SCENARIOS, st.sampled_from(POLICIES[:-1]))
def test_resolved_scenario_reproduces_run(config, policy):
    first = fogsim.Simulation(config, policy=policy).run()
    second = fogsim.Simulation(json.loads(json.dumps(first.scenario))).run()
    pd.testing.assert_frame_equal(first.tasks, second.tasks, check_exact=True)


def test_longer_duration_keeps_task_prefix():
    short, long = (fogsim.run("factory", overrides={"duration": time}).tasks for time in (20, 100))
    pd.testing.assert_frame_equal(
        short[REQUEST_COLUMNS], long[REQUEST_COLUMNS].head(len(short)), check_categorical=False
    )


SCRIPT = """
import hashlib, sys, fogsim
for policy in sys.argv[1:]:
    tasks = fogsim.run("hfco", policy=policy, seed=5, overrides={"duration": 60, "fogs.count": 3}).tasks
    print(hashlib.sha256(tasks.to_csv().encode()).hexdigest())
"""


def test_task_table_is_equal_across_processes(spawn):
    names = [name for name in POLICIES if isinstance(name, str)]
    processes = [spawn("-c", SCRIPT, *names, PYTHONHASHSEED=seed) for seed in ("1", "2")]
    tables = [
        fogsim.run("hfco", policy=name, seed=5, overrides={"duration": 60, "fogs.count": 3}).tasks for name in names
    ]
    expected_digests = [hashlib.sha256(tasks.to_csv().encode()).hexdigest() for tasks in tables]
    assert [process.communicate()[0].split() for process in processes] == [expected_digests, expected_digests]


class PredictionRecorder(fogsim.Policy):
    def setup(self, world):
        self.predicted = []

    def at_device(self, decision):
        nodes = [*decision.fogs, decision.cloud]
        starts = [decision.predicted_start(node) for node in nodes]
        chosen = 0 if decision.task.id % 7 else -1
        self.predicted.append(starts[chosen])
        return nodes[chosen]


@pytest.mark.parametrize("limit", [None, 0, 3])
@pytest.mark.parametrize("min_share", [1, 0.4])
@pytest.mark.parametrize("rate", [0.5, 2])
def test_fifo_prediction_is_exact_without_inbound_tasks(limit, min_share, rate):
    app = {"cpu": {"uniform": [5e8, 3e9]}, "memory": {"exponential": 30}, "runtime": {"choice": [1, 2, 4]}}
    fogs = {"cpus": 4, "memory": 100, "min_share": min_share, "queue": {"limit": limit}}
    app |= {"arrivals": {"periodic": 1 / rate}, "input": {"uniform": [0, 2e5]}}
    run = fogsim.Simulation(
        make_small_scenario(fogs=fogs, app=app, duration=300, cloud={"startup": 1}), policy=PredictionRecorder
    ).run()
    assert run.policy.predicted == pytest.approx(run.tasks["started"].fillna(float("inf")).tolist(), abs=1e-9)


@pytest.mark.parametrize("tasks", [40, 1500])
def test_priority_queue_prediction_and_order(tasks):
    # On one core the fluid estimate past the forecast's horizon is exact too.
    app = {"runtime": {"uniform": [1, 2]}, "priority": {"uniform": [0, 1]}, "arrivals": {"times": [0] * tasks}}
    last = {"name": "last", "runtime": 1, "priority": 0.8, "arrivals": {"times": [0.5]}}

    class LastPredictionRecorder(fogsim.Policy):
        def at_device(self, decision):
            self.predicted = decision.predicted_start(decision.fogs[0])
            return decision.fogs[0]

    config = make_small_scenario(fogs={"queue": {"discipline": "priority"}}, apps=[app, last])
    run = fogsim.Simulation(config, policy=LastPredictionRecorder).run()
    assert run.policy.predicted == pytest.approx(run.tasks["started"].iloc[-1])
    assert run.tasks[1:].sort_values("started")["priority"].is_monotonic_increasing
