"""Assumption 3 of the HFCO paper's section VI, and the latency branch of its Fig. 5."""

import pickle

import pytest
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim

DEADLINE_AWARE = {"name": "hfco", "deadline_aware": True}


def run_tasks(policy, *tasks, fog_count=1, fog=None, startup=5, **sections):
    """Run (time, attributes) tasks on fogs of two 1 GHz cores that grant half a demand or more."""
    layout = make_linear_placement(fog_count)
    layout["fogs"] |= {"cpus": 2, "min_share": 0.5} | (fog or {})
    config = make_small_scenario(**layout, apps=make_single_task_apps(*tasks), cloud={"startup": startup}) | sections
    return fogsim.run(config, policy=policy).tasks


def test_partial_grant_needs_admission_any():
    tasks = (0, {"runtime": 10}), (1, {"runtime": 1, "cpu": 2e9})
    assert run_tasks("hfco", *tasks).node.tolist() == ["fog-0", "cloud"]
    second = run_tasks({"name": "hfco", "admission": "any"}, *tasks).iloc[1]
    assert (second.node, second.cpu_granted) == ("fog-0", 1e9)


def test_fog_without_enough_memory_is_no_candidate():
    tasks = (0, {"runtime": 10, "memory": 60}), (1, {"runtime": 1, "memory": 60})
    assert run_tasks("hfco", *tasks, fog={"memory": 100}).node.tolist() == ["fog-0", "cloud"]


def test_cloud_is_chosen_only_when_every_fog_is_full():
    tasks = [(time, {"runtime": 10, "cpu": 2e9}) for time in range(4)]
    nodes = run_tasks("hfco", *tasks, fog_count=3, startup=0).node.tolist()
    assert (sorted(nodes[:3]), nodes[3]) == (["fog-0", "fog-1", "fog-2"], "cloud")


def test_fog_that_frees_before_arrival_is_candidate():
    # The fog is full until 2 s, and the upload takes from 1 s to 3 s.
    second = run_tasks("hfco", (0, {"runtime": 2, "cpu": 2e9}), (1, {"runtime": 1, "cpu": 2e9, "input": 2e6})).iloc[1]
    assert (second.node, second.started) == ("fog-0", 3)


def test_fog_that_filled_during_upload_sends_task_to_cloud():
    # Both devices see an idle fog at 0 s.
    devices = {"placement": [[0, 1], [0, 2]]}
    tasks = run_tasks("hfco", (0, {"runtime": 5, "cpu": 1.5e9, "input": 1e6}), devices=devices)
    assert (tasks.node.tolist(), tasks.started.tolist()) == (["fog-0", "cloud"], [1, 1 + 1 + 5])


@pytest.mark.parametrize(
    ("deadline", "expected_node", "expected_start"),
    [(6, "cloud", 6), (5, "fog-0", 4), (4, "fog-0", 4), (3.9, "cloud", 6)],
)
def test_deadline_aware_queues_only_if_cloud_is_late(deadline, expected_node, expected_start):
    # Created at 1 s, the task would finish at 7 s in the cloud, or at 5 s after queueing for a full grant.
    tasks = (0, {"runtime": 4}), (1, {"runtime": 1, "cpu": 2e9, "deadline": deadline})
    second = run_tasks(DEADLINE_AWARE, *tasks).iloc[1]
    assert (second.node, second.started, second.cpu_granted) == (expected_node, expected_start, 2e9)


def test_deadline_aware_counts_result_transfer():
    # The cloud finishes at 7 s, when the task is due, but the result needs the downlink for 1 s more.
    tasks = (0, {"runtime": 4}), (1, {"runtime": 1, "cpu": 2e9, "deadline": 6, "output": 1e6})
    second = run_tasks(DEADLINE_AWARE, *tasks).iloc[1]
    assert (second.node, second.completed, second.status) == ("fog-0", 6, "done")


def test_task_queues_while_cloud_is_unreachable():
    instant = {"bandwidth": 1e6, "latency": 0}
    links = {"access": instant, "cloud": instant | {"failures": {"outages": [{"at": 0, "lasts": 50}]}}}
    tasks = [(time, {"runtime": 4, "cpu": 2e9}) for time in (1, 2)]
    assert run_tasks("hfco", *tasks, links=links).started.tolist() == [1, 5]


@pytest.mark.parametrize("policy", ["hfco", DEADLINE_AWARE, {"name": "hfco", "mode": "online"}])
def test_overloaded_fogs_give_only_full_grants(policy):
    overrides = {"duration": 80, "fogs.count": 2, "devices.count": 40}
    tasks = fogsim.run("hfco", policy=policy, overrides=overrides).tasks
    at_fogs = tasks[tasks.tier == "fog"]
    assert (tasks.tier == "cloud").sum() > 50 < len(at_fogs)
    assert (at_fogs.cpu_granted == at_fogs.cpu).all()
    assert (at_fogs.started > at_fogs.arrived).any() == (policy is DEADLINE_AWARE)


def test_deadline_aware_requires_full_admission():
    with pytest.raises(fogsim.FogsimError, match="deadline_aware requires admission: full"):
        run_tasks(DEADLINE_AWARE | {"admission": "any"}, (0, {"runtime": 1}))


def test_unused_cloud_resources_gets_notice():
    run = fogsim.run(make_small_scenario(), policy={"name": "hfco", "cloud_resources": 2})
    assert "cloud_resources has no effect" in run.notices[0]
    assert not fogsim.run(
        make_small_scenario(), policy={"name": "hfco", "cloud_resources": 2, "admission": "any"}
    ).notices


def test_policy_can_be_pickled_after_run():
    policy = fogsim.run(make_small_scenario(), policy="hfco").policy
    assert pickle.loads(pickle.dumps(policy)).tables == policy.tables


def test_trained_policy_checks_node_names(working_directory):
    trained = fogsim.train(make_small_scenario(), policy="hfco", episodes=1)
    renamed = make_small_scenario(fogs={"name": "server"}, devices={"name": "robot"})
    for policy in (trained.policy, {"name": "hfco", "file": trained.save("trained.npz")}):
        with pytest.raises(fogsim.PolicyError, match="trained on nodes such as device-0"):
            fogsim.run(renamed, policy=policy)
        assert not fogsim.run(make_small_scenario(), policy=policy).notices
        larger = fogsim.run(make_small_scenario(devices={"count": 3}), policy=policy)
        assert "no trained table for 2 of the nodes that decided, such as device-1" in larger.notices[0]
