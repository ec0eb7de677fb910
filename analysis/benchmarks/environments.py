"""Decisions per CPU second in the Gymnasium environments, against a direct policy that reads the same observations."""

import time

import gymnasium
import numpy as np

import fogsim
import fogsim.gym
from fogsim.gym.features import observe_decision, observe_slot

ROUNDS = 3
NETWORK = {"duration": 300, "policy": "nearest"}
LARGE = {"duration": 30, "policy": "nearest", "fogs.count": 100, "devices.count": 1000}
CELL = {"cells.episodes": 0, "cells.evaluation_slots": 5000}


def observe_time(decision, options):
    """The cheapest observation, which leaves the environment's own cost the least to hide behind."""
    return np.array([decision.now], np.float32)


class DirectPolicy(fogsim.Policy):
    def __init__(self, observation, actions):
        self.observation, self.actions = observation, actions

    def at_device(self, decision):
        options = self.actions.options(decision)
        self.observation(decision, options)
        return options[0] or options[1]

    at_fog = at_device


class DirectCellPolicy(fogsim.CellPolicy):
    def decide(self, slot):
        observe_slot(slot)
        return np.arange(slot.users) == 0


def run_episode(env, agent):
    info, steps, ended = env.reset(seed=1)[1], 0, False
    while not ended:
        _, _, ended, _, info = env.step(agent(info))
        steps += 1
    return steps, info["metrics"]


def compare_rates(title, env, agent, scenario, overrides, policy):
    stepped, direct = [], []
    for _ in range(ROUNDS):
        start = time.process_time()
        steps, metrics = run_episode(env, agent)
        middle = time.process_time()
        run = fogsim.Simulation(scenario, policy=policy, seed=1, overrides=overrides).run()
        stepped.append(middle - start)
        direct.append(time.process_time() - middle)
        np.testing.assert_equal(metrics, run.metrics)  # Both did the same work.
    print(f"| {title} | {steps / min(stepped):,.0f} | {steps / min(direct):,.0f} | {min(direct) / min(stepped):.2f} |")


def choose_first_allowed(info):
    return 0 if info["action_mask"][0] else 1


def main():
    print("| Environment | Steps a second | Direct decisions a second | Ratio |\n|---|---|---|---|")
    for title, overrides, observation in (
        ("`hfco`", NETWORK, observe_decision),
        ("`hfco`, 100 fogs", LARGE, observe_decision),
        ("`hfco`, an observation of one number", NETWORK, observe_time),
    ):
        overrides = overrides | {"devices.cpus": 0}
        env = gymnasium.make("fogsim/Offloading-v0", overrides=overrides, observation=observation)
        policy = DirectPolicy(observation, env.unwrapped.role.actions)
        compare_rates(f"Offloading, {title}", env, choose_first_allowed, "hfco", overrides, policy)
    for users in (8, 80):
        overrides = CELL | {"cells.users": users}
        env = gymnasium.make("fogsim/Cell-v0", overrides=overrides)
        compare_rates(
            f"Cell, {users} users",
            env,
            lambda _, users=users: np.arange(users) == 0,
            "col",
            overrides,
            DirectCellPolicy,
        )


if __name__ == "__main__":
    main()
