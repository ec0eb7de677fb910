import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from offloading_episodes import BUSY, CLOUD, DROP, FAR, NEAR, THREE_TASKS, make_env, make_scripted_agent, run_episode
from pandas.testing import assert_frame_equal

import fogsim
from fogsim.gym import as_policy
from fogsim.gym.rewards import predicted_reward
from fogsim.policies.fog import BUILT_IN
from fogsim.testing import check_policy


def select_earliest_start(observation, mask):
    return int(np.where(mask, observation[4:].reshape(-1, 8)[:, 6], 2).argmin())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("decide_at", ["both", "devices", "fogs"])
def test_gymnasium_checker_passes(decide_at):
    check_env(make_env(decide_at=decide_at))


@pytest.mark.parametrize(
    ("policy", "decide_at"), [(name, "both") for name in BUILT_IN] + [("hfco", "devices"), ("hfco", "fogs")]
)
def test_suggested_actions_reproduce_run(policy, decide_at):
    small = {"duration": 6, "devices.count": 10, "fogs.min_share": 1, "apps.output": 0, "devices.run_locally": None}
    overrides = BUSY | (small if policy == "exact" else {}) | ({"devices.cpus": 0} if policy == "local-only" else {})
    env = make_env(policy=policy, decide_at=decide_at, overrides=overrides, allow_drop=True)
    info = run_episode(env, lambda *_: env.suggest(), seed=5)[-1][1]
    expected = fogsim.Simulation("hfco", policy=policy, seed=5, overrides=overrides).run()
    assert_frame_equal(env.run.tasks, expected.tasks, check_exact=True)
    assert_frame_equal(env.run.hops, expected.hops, check_exact=True)
    np.testing.assert_equal(info["metrics"], expected.metrics)


def test_suggestion_supports_held_decision():
    class DelayedPolicy(fogsim.Policy):
        def setup(self, world):
            self.env = world.env

        def at_device(self, decision):
            self.env.timeout(0.5).callbacks.append(lambda _: decision.settle(decision.cloud))
            return fogsim.HOLD

    env = make_env(THREE_TASKS, policy=DelayedPolicy)
    run_episode(env, lambda *_: env.suggest())
    assert env.run.tasks["started"].tolist() == [2.5, 3.5, 7.5]
    env.reset(seed=1)
    with pytest.raises(fogsim.PolicyError, match="pass the action from suggest"):
        env.step(env.suggest() + 1)


def test_outcomes_list_rewards_and_steps():
    steps = run_episode(make_env(THREE_TASKS, decide_at="devices"), make_scripted_agent(NEAR, NEAR, CLOUD))
    # Task 0 runs from 0 to 4. Task 1 waits for it and ends at 8, a second late. Task 2 runs from 7 to 11.
    late, remote = 4 / 7 - 1 - 1, 4 / 6 - 1
    assert [info["outcomes"] for _, info in steps] == [[], [(0, [0], 0)], [(1, [1], late), (2, [2], remote)]]
    assert [reward for reward, _ in steps] == [0, 0, late + remote]
    assert [info["time"] for _, info in steps] == [1, 5, 11]
    assert ["metrics" in info for _, info in steps] == [False, False, True]


def test_outcome_lists_every_step_of_task():
    env = make_env(THREE_TASKS, overrides={"apps.arrivals": {"times": [0]}})
    steps = run_episode(env, make_scripted_agent(NEAR, NEAR, 0))
    assert steps[-1][1]["outcomes"] == [(0, [0, 1, 2], 0)]
    # The device has no CPU, and the second fog may not send the task back.
    assert [info["action_mask"].tolist() for _, info in steps[:2]] == [[1, 1, 0, 1], [1, 0, 0, 1]]
    assert env.action_masks().tolist() == [True, False, False, True]


def test_default_observation():
    env = make_env(THREE_TASKS, decide_at="devices")
    env.reset(seed=1)
    observation = env.step(NEAR)[0]
    task, masked = [0, 0, 2 / 3, 2 / 6], [0] * 8
    busy, idle, cloud = [1, 0, 1, 0, 0, 0.5, 3 / 7, 0], [1, 1, 1, 0, 0, 0.5, 0, 1], [1, 1, 1, 0, 0, 0, 2 / 6, 1]
    assert observation.tolist() == pytest.approx(task + masked + busy + idle + cloud)


def test_decision_reward_is_immediate():
    env = make_env(THREE_TASKS, decide_at="devices", reward=None, decision_reward=predicted_reward, allow_drop=True)
    assert [reward for reward, _ in run_episode(env, make_scripted_agent(NEAR, NEAR, DROP))] == [0, 4 / 7 - 2, -2]
    assert env.run.tasks["status"].tolist() == ["done", "late", "dropped"]


def test_custom_observation_and_reward():
    env = make_env(
        observation=lambda decision, _: [decision.now, decision.task.id], reward=lambda task, _: task.runtime
    )
    assert env.observation_space.shape == (2,)
    steps = run_episode(env, lambda _, mask: mask.argmax())
    assert sum(reward for reward, _ in steps) == pytest.approx(env.run.tasks["runtime"].sum())


def test_dict_observation():
    space = gymnasium.spaces.Dict(task=gymnasium.spaces.Discrete(3))
    env = make_env(
        THREE_TASKS,
        decide_at="devices",
        observation=lambda decision, _: {"task": decision.task.id},
        observation_space=space,
    )
    run_episode(env, lambda observation, _: observation["task"] + 1)
    assert env.run.tasks["node"].tolist() == ["fog-0", "fog-1", "cloud"]


def test_discrete_observation_is_int():
    space = gymnasium.spaces.Discrete(3)
    env = make_env(
        THREE_TASKS,
        decide_at="devices",
        observation=lambda decision, _: np.array(decision.task.id),
        observation_space=space,
    )
    assert type(env.reset(seed=1)[0]) is int

    def agent(observation, mask):
        return np.array({0: NEAR, 1: FAR, 2: CLOUD}[observation])  # A 0-d action, as `model.predict` returns.

    run_episode(env, agent)
    assert env.run.tasks["node"].tolist() == ["fog-0", "fog-1", "cloud"]
    assert_frame_equal(fogsim.run(THREE_TASKS, policy=as_policy(env, agent)).tasks, env.run.tasks)


def test_composite_observation_has_subspace_types():
    spaces = gymnasium.spaces
    pair = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 5])])
    space = spaces.Dict(pair=pair, flags=spaces.MultiBinary(2), load=spaces.Box(0, 1, (1,)))
    raw = {"pair": [np.float32(-1), [1, 4]], "flags": [True, False], "load": [0.5]}
    observation, _ = make_env(THREE_TASKS, observation=lambda *_: raw, observation_space=space).reset(seed=1)
    number, numbers = observation["pair"]
    assert observation in space and type(observation["pair"]) is tuple and type(number) is int and number == -1
    assert (numbers.dtype, observation["flags"].dtype, observation["load"].dtype) == (np.int64, np.int8, np.float32)


@pytest.mark.parametrize("observation", [1.5, 3, -1, np.nan])
def test_value_outside_discrete_space_raises_error(observation):
    with pytest.raises(fogsim.FogsimError, match=r"is not in Discrete\(3\)"):
        make_env(THREE_TASKS, observation=lambda *_: observation, observation_space=gymnasium.spaces.Discrete(3)).reset(
            seed=1
        )


def test_masked_action_is_replaced_and_reported():
    env = make_env(THREE_TASKS, decide_at="devices", max_neighbors=1)
    run_episode(env, make_scripted_agent(0, 0, 2))
    assert env.run.tasks["node"].tolist() == ["fog-0", "fog-0", "cloud"]
    assert env.run.notices[0].startswith("2 masked actions")
    assert "nearest 1 of up to 2" in env.run.notices[1]


def test_reset_is_reproducible_and_draws_training_seeds():
    env = make_env()
    first = run_episode(env, select_earliest_start, seed=3)
    seeds = [env.reset()[1]["seed"] for _ in range(2)]
    env.step(1)
    assert [reward for reward, _ in run_episode(env, select_earliest_start, seed=3)] == [reward for reward, _ in first]
    assert env.reset()[1]["seed"] == seeds[0] != seeds[1] > 10**15


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments(mode):
    envs = gymnasium.make_vec("fogsim.gym:fogsim/Offloading-v0", 2, mode, scenario=THREE_TASKS, decide_at="devices")
    envs.reset(seed=1)
    for _ in range(2):
        for _ in range(3):
            *_, terminated, _, info = envs.step([NEAR, CLOUD])
        assert terminated.all() and info["metrics"]["cloud_share"].tolist() == [0, 1]
        assert envs.step([0, 0])[4]["action_mask"].shape == (2, 4)
    envs.close()


@pytest.mark.parametrize("decide_at", ["both", "fogs"])
def test_as_policy_matches_environment(decide_at):
    env = make_env(decide_at=decide_at)
    run_episode(env, select_earliest_start, seed=8)
    run = fogsim.Simulation("hfco", policy=as_policy(env, select_earliest_start), seed=8, overrides=BUSY).run()
    assert_frame_equal(run.tasks, env.run.tasks, check_exact=True)


def test_as_policy_conforms():
    assert check_policy(as_policy(make_env(), select_earliest_start), THREE_TASKS) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"decide_at": "fog"}, "did you mean 'fogs'"),
        ({"max_neighbors": -1}, "must be an integer"),
        ({"scenario": "col"}, "no fog network"),
        ({"decide_at": "fogs", "policy": "cloud-only"}, "anything to decide"),
        ({"observation": lambda *_: [1, 2], "observation_space": gymnasium.spaces.Box(0, 9, (3,))}, "shape"),
    ],
)
def test_invalid_argument_raises_error(options, cause):
    with pytest.raises(fogsim.FogsimError, match=cause):
        make_env(**options).reset(seed=1)


def test_invalid_step_keeps_episode_state():
    env = make_env(THREE_TASKS, decide_at="devices", policy="local-only")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(NEAR)
    env.reset(seed=1)
    for action in (-1, 4, 1.5, None):
        with pytest.raises(fogsim.PolicyError, match="from 0 to 3"):
            env.step(action)
    with pytest.raises(fogsim.PolicyError, match="allow_drop"):
        env.suggest()
    assert [env.step(np.array(FAR))[2] for _ in range(3)] == [False, False, True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(NEAR)
