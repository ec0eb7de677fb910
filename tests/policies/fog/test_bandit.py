"""The policy `bandit`, on networks whose best arm is known."""

import pytest
from builders import has_notice
from small import make_small_scenario

import fogsim
from fogsim.policies.fog.bandit import Bandit


def make_bandit_scenario(fast_fog=None, **sections):
    """Return 300 tasks that take 0.25 s on `fast`, 1 s on `slow`, and over 2 s in the cloud. None overlap."""
    scenario = make_small_scenario(range(0, 900, 3), app={"cycles": 1e9}, duration=900, cloud={"startup": 2})
    fogs = [
        {"name": "slow", "count": 1, "cpus": 1, "cpu_speed": 1e9},
        {"name": "fast", "count": 1, "cpus": 1, "cpu_speed": 4e9} | (fast_fog or {}),
    ]
    return scenario | {"fogs": fogs, "policy": "bandit"} | sections


def get_share(tasks, group):
    return tasks.node.astype(str).str.startswith(group).mean()


def test_converges_to_best_arm():
    tasks = fogsim.run(make_bandit_scenario()).tasks
    assert tasks.node[:3].nunique() == 3
    assert get_share(tasks[100:], "fast") > 0.9


def test_avoids_arm_that_drops_tasks():
    scenario = make_bandit_scenario({"queue": {"limit": 0}})
    scenario["apps"] = [
        scenario["apps"] | {"name": "short"},
        {"name": "long", "arrivals": {"times": [0]}, "runtime": 1e4},
    ]

    class OccupyingBandit(Bandit):
        def at_device(self, decision):
            if decision.task.app == "long":
                return next(fog for fog in decision.fogs if fog.group == "fast")
            return super().at_device(decision)

    tasks = fogsim.run(scenario, policy=OccupyingBandit).tasks[100:]
    assert get_share(tasks, "slow") > 0.85


def test_reports_do_not_change_decisions():
    scenario = make_bandit_scenario(apps={"arrivals": {"poisson": 3}, "cycles": 1e9}, duration=60)
    live, stale = (fogsim.run(scenario | keys) for keys in ({}, {"monitoring": {"period": 50}}))
    assert list(live.tasks.node) == list(stale.tasks.node)
    assert live.metrics["control_messages"] == 0


def test_stored_policy_chooses_best_arm_without_exploring(tmp_path):
    path = tmp_path / "bandit.npz"
    fogsim.train(make_bandit_scenario(), episodes=1).save(path)
    policy = {"name": "bandit", "file": str(path)}
    assert get_share(fogsim.run(make_bandit_scenario(policy=policy)).tasks, "fast") == 1
    assert has_notice(
        fogsim.run(make_bandit_scenario(policy=policy, devices={"count": 2}, duration=9)), "no trained arm"
    )
    with pytest.raises(fogsim.FogsimError, match="trained on devices"):
        fogsim.run(make_bandit_scenario(policy=policy, devices={"name": "other", "count": 1}))
