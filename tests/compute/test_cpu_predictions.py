"""A prediction assumes that no other task arrives, so for the last task of a run it must be exact."""

import math

import numpy as np
import pytest

import fogsim

SCHEDULING = {
    "fifo": {},
    "partial grants": {"min_share": 0.4},
    "max_running": {"max_running": 2},
    "queue limit": {"queue": {"limit": 3}},
    "sorted": {"queue": {"discipline": "earliest-deadline"}},
    "fair": {"sharing": "fair"},
    "fair with max_running": {"sharing": "fair", "max_running": 3, "queue": {"discipline": "shortest-first"}},
    "per-device": {"sharing": "per-device"},
    "srpt": {"queue": {"discipline": "shortest-first", "preemptive": True}},
    "preemptive priority": {"min_share": 0.4, "queue": {"discipline": "priority", "preemptive": True}},
}
OPTIONS = {
    "plain": {},
    "slots": {"time_slot": 0.25},
    "drops": {"apps.app.on_deadline": "drop"},
    "slots and drops": {"time_slot": 0.25, "apps.app.on_deadline": "drop"},
    "reports": {"monitoring": {"period": 0.9}},
}


class Predictor(fogsim.Policy):
    def at_device(self, decision):
        fog = decision.fogs[0]
        self.predictions = [decision.predicted_start(fog), decision.predicted_finish(fog)]
        self.predictions.append(decision.predicted_completion(fog))
        return fog


def make_scenario(scheduling, seed):
    rng = np.random.default_rng(seed)
    demands = {
        "cpu": {"uniform": [5e8, 3e9]},
        "memory": {"uniform": [0, 500]},
        "runtime": {"uniform": [0.1, 4]},
        "priority": {"choice": [0, 1, 2]},
    }
    return {
        "seed": seed,
        "duration": 10,
        "fogs": {"count": 1, "cpus": 4, "cpu_speed": 1e9, "memory": 1000, **scheduling},
        "devices": [{"name": "many", "count": 3, "apps": "app"}, {"name": "one", "count": 1, "apps": ["app", "last"]}],
        "links": {"access": {"bandwidth": 1e6, "latency": 0.01}},
        "apps": [
            {
                "name": "app",
                "arrivals": {"times": rng.uniform(0, 4, 3).tolist()},
                "deadline": {"uniform": [1, 9]},
                **demands,
            },
            {"name": "last", "arrivals": {"times": [5]}, "deadline": 4, "input": 3e5, "output": 1e5, **demands},
        ],
    }


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("scheduling", SCHEDULING)
def test_last_task_follows_its_prediction(scheduling, options):
    waited_count = 0
    for seed in (0, 1, 7):
        run = fogsim.run(make_scenario(SCHEDULING[scheduling], seed), overrides=OPTIONS[options], policy=Predictor())
        task = run.tasks.iloc[-1]
        actual = task[["started", "finished", "completed"]].astype(float).fillna(math.inf).tolist()
        assert run.policy.predictions == pytest.approx(actual, abs=1e-9), seed
        waited_count += not task["finished"] <= task["arrived"] + task["runtime"] + 0.25
    assert waited_count or "limit" in scheduling or "drops" in options


@pytest.mark.parametrize("scheduling", [{"sharing": "fair"}, {"sharing": "per-device", "max_running": 3}])
def test_shared_prediction_without_queue_equals_simulation(scheduling):
    """A deadline drop, though it never occurs, makes the CPU simulate a copy of itself for every prediction."""

    class Recorder(fogsim.Policy):
        def setup(self, world):
            self.predictions = []

        def at_device(self, decision):
            fog = decision.fogs[0]
            self.predictions += [decision.predicted_start(fog), decision.predicted_finish(fog)]
            return decision.cloud if fog.queued else fog

    overrides = {"duration": 60, "apps.app.arrivals": {"poisson": 0.3}, "apps.app.input": 4e5, "apps.app.deadline": 1e6}
    direct, simulated = (
        fogsim.run(make_scenario(scheduling, 1), overrides=overrides | extra, policy=Recorder()).policy.predictions
        for extra in ({}, OPTIONS["drops"])
    )
    assert len(direct) > 100 and direct == pytest.approx(simulated, abs=1e-9)
