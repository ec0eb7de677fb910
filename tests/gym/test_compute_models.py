"""The offloading environment under each compute and offloading model."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from model_scenarios import MODEL_OVERRIDES, NETWORK, EarliestCompletionPolicy
from offloading_episodes import CLOUD, FAR, NEAR, THREE_TASKS, make_env, make_scripted_agent, run_episode
from pandas.testing import assert_frame_equal

import fogsim
from fogsim.gym import as_policy
from fogsim.gym.rewards import predicted_reward

PEER = 4
TWO_DEVICES = {
    "devices": [
        {"name": "phone", "placement": [[1, 0]], "peers": {"nearby": 1}},
        {"name": "laptop", "placement": [[2, 0]], "cpu_speed": 1e9, "apps": []},
    ]
}


def list_rewards(steps):
    return [reward for reward, _ in steps]


def list_task_rewards(steps):
    return [reward for _, _, reward in sorted(outcome for _, info in steps for outcome in info["outcomes"])]


@pytest.mark.parametrize("model", MODEL_OVERRIDES)
def test_suggested_actions_reproduce_run(model):
    overrides = MODEL_OVERRIDES[model]
    env = make_env(NETWORK, overrides=overrides, policy=EarliestCompletionPolicy, decision_reward=predicted_reward)
    steps = run_episode(env, lambda *_: env.suggest(), seed=2)
    expected = fogsim.Simulation(NETWORK, policy=EarliestCompletionPolicy, seed=2, overrides=overrides).run()
    assert_frame_equal(env.run.tasks, expected.tasks, check_exact=True)
    assert_frame_equal(env.run.hops, expected.hops, check_exact=True)
    assert np.isfinite(list_rewards(steps)).all() and len(list_task_rewards(steps)) == len(expected.tasks)


@pytest.mark.filterwarnings("error")
def test_gymnasium_checker_passes():
    check_env(make_env(NETWORK, overrides=MODEL_OVERRIDES["combined"]))


def test_absent_cloud_is_masked_and_fastest_fog_is_reference():
    fogs = [
        {"name": "slow", "cpu_speed": 1e9, "placement": [[0, 0]]},
        {"name": "fast", "cpu_speed": 4e9, "placement": [[100, 0]]},
    ]
    overrides = {"cloud": "none", "links.cloud": None, "fogs": fogs, "apps.runtime": None, "apps.cycles": 1e9}
    env = make_env(THREE_TASKS, overrides=overrides, decide_at="devices")
    steps = run_episode(env, make_scripted_agent(NEAR, FAR, CLOUD))
    assert steps[0][1]["action_mask"].tolist() == [0, 1, 1, 0]
    assert list_task_rewards(steps) == [-0.75, 0, -0.75]


def test_peer_action_follows_cloud_action():
    env = make_env(THREE_TASKS, overrides=TWO_DEVICES, decide_at="devices", allow_drop=True)
    run_episode(env, make_scripted_agent(PEER, CLOUD, PEER + 1))
    assert env.action_space.n == 6 and env.observation_space.shape == (4 + 5 * 8,)
    assert env.run.tasks["tier"].tolist()[:2] == ["peer", "cloud"] and env.run.tasks["reason"][2] == "by-policy"


def test_device_that_reaches_only_peers():
    overrides = TWO_DEVICES | {"devices.phone.range": 0.5}
    env = make_env(THREE_TASKS, overrides=overrides, decide_at="devices")
    steps = run_episode(env, make_scripted_agent(CLOUD, PEER, PEER))
    assert steps[0][1]["action_mask"].tolist() == [0, 0, 0, 0, 1] and set(env.run.tasks["tier"]) == {"peer"}


def test_policy_decides_if_no_action_selects_node():
    overrides = TWO_DEVICES | {"devices.phone.range": 0.5}
    env = make_env(THREE_TASKS, overrides=TWO_DEVICES, max_peers=0, policy=EarliestCompletionPolicy)
    run = fogsim.Simulation(THREE_TASKS, policy=as_policy(env, lambda *_: 0), overrides=overrides).run()
    assert set(run.tasks["tier"]) == {"peer"}
    assert "raise max_peers" in run.notices[-2] and "made 3 decisions" in run.notices[-1]


def test_deadline_drop_is_predicted_and_rewarded_as_loss():
    options = {"overrides": {"apps.on_deadline": "drop"}, "decide_at": "devices"}
    predicted = make_env(THREE_TASKS, reward=None, decision_reward=predicted_reward, **options)
    # Task 1 would end at 8, after its deadline at 7. Task 2 completes exactly at its deadline.
    expected = [0, -2, 4 / 6 - 1]
    assert list_rewards(run_episode(predicted, make_scripted_agent(NEAR, NEAR, CLOUD))) == expected
    steps = run_episode(make_env(THREE_TASKS, **options), make_scripted_agent(NEAR, NEAR, CLOUD))
    assert list_task_rewards(steps) == expected


def test_empty_battery_fails_and_skips_tasks():
    overrides = {"devices.battery": 4.5, "devices.power": {"idle": 1}}
    env = make_env(THREE_TASKS, overrides=overrides, decide_at="devices", skipped_task_reward=-10)
    steps = run_episode(env, make_scripted_agent(NEAR, NEAR))
    assert list_task_rewards(steps) == [0, -2] and list_rewards(steps) == [0, -12]


def test_prediction_includes_sharing():
    overrides = {"fogs.sharing": "fair", "apps.arrivals": {"times": [0, 1]}}
    env = make_env(THREE_TASKS, overrides=overrides, decide_at="devices", reward=None, decision_reward=predicted_reward)
    env.reset(seed=1)
    # Task 1 starts at once, shares the core until 7 and ends at 8, a second late.
    near_features = env.step(NEAR)[0][4:].reshape(-1, 8)[NEAR]
    assert near_features[-2:].tolist() == [0, 0] and env.step(NEAR)[1] == pytest.approx(4 / 7 - 2)


def test_shortest_runtime_is_reference_if_cloud_has_none():
    overrides = {"apps.runtime": None, "apps.runtimes": {"fog": 4}}
    env = make_env(THREE_TASKS, overrides=overrides, decide_at="devices")
    assert env.reset(seed=1)[0][:4].tolist() == pytest.approx([0, 0, 2 / 3, 2 / 6])
    assert list_task_rewards(run_episode(env, make_scripted_agent(NEAR, CLOUD, FAR))) == [0, -2, 0]


def test_only_deciding_node_is_live_under_monitoring():
    env = make_env(
        THREE_TASKS,
        overrides={"monitoring.period": 100},
        observation=lambda decision, _: [decision.here.running, decision.task.device.neighbors[0].running],
    )
    env.reset(seed=1)
    # Task 1 is decided at its device, at fog-0, which runs task 0, and at fog-1.
    observations = [env.step(action)[0].tolist() for action in (NEAR, 0, NEAR)]
    assert observations[1:] == [[0, 0], [1, 1]] and env.decision.here.running == 1
    assert env.step(NEAR)[0].tolist() == [0, 0]


def test_suggestion_for_split_is_largest_part():
    class SplitPolicy(fogsim.Policy):
        def at_device(self, decision):
            return fogsim.Split({decision.fogs[0]: 0.25, decision.fogs[1]: 0.75})

    options = {"overrides": {"apps.divisible": True}, "policy": SplitPolicy}
    env = make_env(THREE_TASKS, **options)
    env.reset(seed=1)
    assert env.suggest() == FAR
    run_episode(env, lambda *_: env.suggest())
    assert env.run.tasks["completed"].tolist() == [3, 6, 9]
    with pytest.raises(fogsim.FogsimError, match="parts of a Split"):
        make_env(THREE_TASKS, decide_at="fogs", **options).reset(seed=1)


@pytest.mark.parametrize("options", [{"max_peers": -1}, {"skipped_task_reward": "-2"}])
def test_invalid_argument_raises_error(options):
    with pytest.raises(fogsim.FogsimError, match=f"{next(iter(options))} must be"):
        make_env(**options)
