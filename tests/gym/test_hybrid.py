"""A hosted cell and its fog network interact, so environments and training simulate both."""

import gymnasium
import pytest

import fogsim
import fogsim.gym

SHORT = {"duration": 400, "warmup": 0, "cells.episodes": 2, "cells.slots": 15, "cells.evaluation_slots": 10}


@pytest.mark.parametrize(("name", "policy"), [("Cell", "col"), ("Offloading", "hfco")])
def test_suggested_actions_reproduce_run(name, policy):
    env = gymnasium.make(f"fogsim/{name}-v0", scenario="hybrid", overrides=SHORT, policy=policy)
    env.reset(seed=3)
    while not env.step(env.unwrapped.suggest())[2]:
        pass
    run = fogsim.run("hybrid", overrides=SHORT, seed=3)
    assert env.unwrapped.run.tasks.equals(run.tasks) and env.unwrapped.run.slots.equals(run.slots)


def test_hosted_cell_trains_on_simulated_delays():
    trained = fogsim.train("hybrid", policy="col", overrides=SHORT)
    run = fogsim.run("hybrid", overrides=SHORT, seed=int(trained.curve["seed"][0]))
    assert trained.curve["normalized_delay"].tolist() == run.episodes["normalized_delay"].tolist()
