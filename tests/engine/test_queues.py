import numpy as np
import pytest
from small import make_small_scenario

import fogsim


@pytest.mark.parametrize("seed", range(2))
def test_long_sorted_queue_prediction_matches_sorted_list(seed):
    """On one core, the fluid approximation beyond the replayed tasks is exact."""

    class PredictionRecorder(fogsim.Policy):
        def setup(self, world):
            self.observed = []

        def at_device(self, decision):
            fog, task = decision.fogs[0], decision.task
            if fog.queued and task.id % 7 == 0:
                ahead = [other.runtime for other in fog.waiting if other.runtime <= task.runtime]
                self.observed.append((decision.now, decision.predicted_start(fog) - sum(ahead), len(ahead)))
            return fog

    app = {"arrivals": {"poisson": 10}, "runtime": {"uniform": [0.1, 2]}}
    config = make_small_scenario(fogs={"queue": {"discipline": "shortest-first"}}, app=app, duration=200)
    run = fogsim.run(config, policy=PredictionRecorder, seed=seed)
    decision_times, core_free_times, ahead = np.array(run.policy.observed).T
    finish_times = np.sort(run.tasks["finished"])
    assert ahead.max() > 1000
    np.testing.assert_allclose(core_free_times, finish_times[np.searchsorted(finish_times, decision_times)], atol=1e-7)
    assert run.tasks.query("started > 200").sort_values("started")["runtime"].is_monotonic_increasing
