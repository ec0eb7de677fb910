import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pandas.testing import assert_frame_equal

import fogsim
from fogsim.gym import as_policy
from fogsim.policies.cell import BUILT_IN

SHORT = {"cells.users": 3, "cells.episodes": 2, "cells.slots": 15, "cells.evaluation_slots": 10}


def make_env(scenario="col", overrides=SHORT, **options):
    return gymnasium.make("fogsim/Cell-v0", scenario=scenario, overrides=overrides, **options).unwrapped


def run_episode(env, agent, seed=4):
    (observation, info), rewards, terminated = env.reset(seed=seed), [], False
    while not terminated:
        observation, reward, terminated, _, info = env.step(agent(observation, info["action_mask"]))
        assert observation in env.observation_space
        rewards.append(reward)
    return rewards, info


def select_strongest_channel(observation, mask):
    return observation[:, 0] == observation[:, 0].max()


@pytest.mark.filterwarnings("error")
def test_gymnasium_checker_passes():
    check_env(make_env())


@pytest.mark.parametrize("policy", BUILT_IN)
def test_suggested_actions_reproduce_run(policy):
    env = make_env(policy=policy)
    _, info = run_episode(env, lambda *_: env.suggest())
    expected = fogsim.run("col", policy=policy, seed=4, overrides=SHORT)
    assert_frame_equal(env.run.slots, expected.slots, check_exact=True)
    assert info["metrics"] == expected.metrics


def test_step_returns_reward_of_its_slot():
    env = make_env(reward=lambda slot, offloaded, delays: -delays.sum())
    rewards, _ = run_episode(env, select_strongest_channel)
    assert rewards == pytest.approx((-env.run.slots.groupby("slot")["delay"].sum()).tolist())


def test_default_reward_is_normalized_and_capped():
    identical_users = SHORT | {
        "cells.local_speed": 1e9,
        "cells.tasks": {"input": 1e6, "cycles": 1e9},
        "cells.server_speed": 1e6,
    }
    assert run_episode(make_env(overrides=identical_users), lambda *_: [0, 0, 0])[0] == [-1] * 40
    assert run_episode(make_env(overrides=identical_users), lambda *_: [1, 0, 0])[0] == pytest.approx([-4 / 3] * 40)


def test_server_speed_is_hidden():
    with pytest.raises(AttributeError, match="hidden"):
        make_env(observation=lambda slot: [slot.server_speed])


def test_users_without_signal_are_masked():
    env = make_env(
        overrides=SHORT | {"cells.distance": 1e29, "cells.reference_distance": 1e-9, "cells.path_loss_exponent": 10}
    )
    assert env.reset(seed=1)[1]["action_mask"].tolist() == [0, 0, 0]
    assert env.action_masks().tolist() == [True, False] * 3
    assert run_episode(env, lambda *_: [1, 1, 1])[1]["metrics"]["normalized_delay"] == 1


def test_strongest_channel_agent_matches_greedy():
    env = make_env()
    greedy = fogsim.run("col", policy="greedy", seed=4, overrides=SHORT)
    assert run_episode(env, select_strongest_channel)[1]["metrics"] == greedy.metrics
    assert (
        fogsim.run("col", policy=as_policy(env, select_strongest_channel), seed=4, overrides=SHORT).metrics
        == greedy.metrics
    )


def test_vector_environments():
    envs = gymnasium.make_vec("fogsim/Cell-v0", 2, "sync", overrides=SHORT)
    observations, _ = envs.reset(seed=[7, 7])
    assert (observations[0] == observations[1]).all()
    for _ in range(40):
        *_, terminated, _, info = envs.step(np.array([[0, 0, 0], [1, 0, 1]]))
    assert terminated.all() and info["metrics"]["cell_offloaders_mean"].tolist() == [0, 2]


def test_cell_argument_selects_cell():
    cell = {"local_speed": 1e9, "server_speed": 5e9, "tasks": {"input": 1e6, "cycles": 1e9}}
    scenario = {"cells": [cell | {"name": "east", "users": 2}, cell | {"name": "west", "users": 5}]}
    assert make_env(scenario, None, cell="west").action_space.n == 5
    with pytest.raises(fogsim.FogsimError, match="choose from east, west"):
        make_env(scenario, None)


@pytest.mark.parametrize("action", [[0, 1], [0, 2, 0], [0.5, 0, 0], "yes", None])
def test_invalid_action_keeps_episode_state(action):
    env = make_env()
    env.reset(seed=1)
    with pytest.raises(fogsim.PolicyError, match="each of 3 users"):
        env.step(action)
    env.step([0, 1, 0])
    assert env.slot.index == 1
