"""Runs a few listed tasks, for comparison with a timeline that was worked out by hand."""

import math

import pytest
from small import make_single_task_apps, make_small_scenario

import fogsim

NAN = math.nan


class ScriptedPolicy(fogsim.Policy):
    """Answers with `choose(decision)` at devices, by default the nearest fog, and with `choose_at_fog` at fogs."""

    def __init__(self, choose=None, choose_at_fog=None):
        self.choose, self.choose_at_fog = choose, choose_at_fog

    def at_device(self, decision):
        return self.choose(decision) if self.choose else decision.fogs[0]

    def at_fog(self, decision):
        return self.choose_at_fog(decision) if self.choose_at_fog else decision.here


def make_simulation(tasks, choose=None, choose_at_fog=None, *, app=None, access=None, overrides=None, **sections):
    """Each task is (created, runtime), optionally followed by a dict of app keys. `app` has those of all tasks."""
    apps = [(created, {"runtime": runtime} | (app or {}) | dict(*keys)) for created, runtime, *keys in tasks]
    scenario = make_small_scenario(apps=make_single_task_apps(*apps), **sections)
    scenario["links"]["access"] = scenario["links"]["access"] | (access or {})
    return fogsim.Simulation(scenario, policy=ScriptedPolicy(choose, choose_at_fog), overrides=overrides)


def run_tasks(*arguments, **options):
    return make_simulation(*arguments, **options).run()


def sample_world(simulation, times, read):
    """Run `simulation`, and return `read(world)` at each of `times`."""
    samples = []

    def take_samples(env):
        for time in times:
            yield env.timeout(time - env.now)
            samples.append(read(simulation.world))

    simulation.env.process(take_samples(simulation.env))
    simulation.run()
    return samples


def assert_columns(table, **expected):
    """Compare numbers within rounding, and names exactly. A missing name is None."""
    for column, values in expected.items():
        if table[column].dtype.kind in "fi":
            assert table[column].tolist() == pytest.approx(values, rel=1e-9, abs=1e-12, nan_ok=True), column
        else:
            assert [value if isinstance(value, str) else None for value in table[column]] == values, column


def list_segments(run):
    """Return the (task, start, end) of each execution segment, by task and time."""
    return sorted(map(tuple, run.executions[["task", "start", "end"]].round(9).to_numpy().tolist()))
