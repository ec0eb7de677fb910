"""Scenarios and helpers for tests of the offloading environment."""

import gymnasium

BUSY = {"duration": 15, "fogs.count": 4, "fogs.cpus": 6, "devices.count": 30, "apps.output": 1e5}
# Two fogs of one 1 GHz core. Requests take no time, and the cloud starts after 2 s.
ZERO_LATENCY = {"latency": 0}
THREE_TASKS = {
    "duration": 10,
    "fogs": {"cpu_speed": 1e9, "placement": [[0, 0], [100, 0]]},
    "devices": {"placement": [[1, 0]]},
    "cloud": {"startup": 2},
    "links": {"access": ZERO_LATENCY, "backbone": ZERO_LATENCY, "cloud": ZERO_LATENCY},
    "apps": {"arrivals": {"times": [0, 1, 5]}, "runtime": 4, "deadline": 6},
}
NEAR, FAR, CLOUD, DROP = 1, 2, 3, 4


def make_env(scenario="hfco", **options):
    options.setdefault("overrides", BUSY if scenario == "hfco" else None)
    return gymnasium.make("fogsim/Offloading-v0", scenario=scenario, **options).unwrapped


def run_episode(env, agent, seed=1):
    (observation, info), steps, terminated = env.reset(seed=seed), [], False
    while not terminated:
        observation, reward, terminated, truncated, info = env.step(agent(observation, info["action_mask"]))
        assert observation in env.observation_space and not truncated
        steps.append((reward, info))
    return steps


def make_scripted_agent(*actions):
    actions = iter(actions)
    return lambda *_: next(actions)
