"""Trains Stable-Baselines3 agents on a small network, and compares them with built-in policies in a sweep.

It needs `pip install stable-baselines3 sb3-contrib`, and about six minutes of one core.
"""

import time

import gymnasium
import torch
from sb3_contrib import MaskablePPO

import fogsim
import fogsim.gym
from fogsim.gym.rewards import predicted_reward

# The tasks of `hfco` on three small fogs, which cannot serve them all.
SCENARIO = {
    "extends": "hfco",
    "duration": "600 s",
    "fogs": {"count": 3, "cpus": 8, "memory": "40 GB"},
    "devices": {"count": 10},
    "policy": "nearest",  # At fogs, it keeps what the agent sends.
}
REWARDS = {"ppo-outcome": {}, "ppo-predicted": {"reward": None, "decision_reward": predicted_reward}}
BASELINES = ["random", "earliest-start", "hfco", "cog", "cloud-only", "priced"]
STEPS = 120_000
TRAINING_SEED = 1_000_000  # Of the first episode too, so it must be none of the sweep's.


def train_agent(rewards: dict) -> fogsim.Policy:
    env = gymnasium.make("fogsim/Offloading-v0", scenario=SCENARIO, decide_at="devices", **rewards)
    model = MaskablePPO("MlpPolicy", env, batch_size=256, learning_rate=1e-3, seed=TRAINING_SEED, device="cpu")
    network = model.learn(STEPS).policy
    return fogsim.gym.as_policy(
        env, lambda observation, mask: network.predict(observation, action_masks=mask, deterministic=True)[0]
    )


def main() -> None:
    torch.set_num_threads(1)
    start = time.process_time()
    agents = [{"name": train_agent(rewards), "label": label} for label, rewards in REWARDS.items()]
    print(f"Trained {len(agents)} agents for {STEPS:,} steps each, in {time.process_time() - start:.0f} CPU seconds.\n")
    study = fogsim.sweep(SCENARIO, vary={"policy": agents + BASELINES}, seeds=10, jobs=1)
    print("| Policy | `delay_mean`, s | `blocking`, % |\n|---|---|---|")
    for policy, runs in study.runs.groupby("policy", sort=False, observed=True):
        delay, blocking = runs["delay_mean"], 100 * runs["blocking"]
        print(f"| `{policy}` | {delay.mean():.2f} ± {delay.std():.2f} | {blocking.mean():.1f} ± {blocking.std():.1f} |")


if __name__ == "__main__":
    main()
