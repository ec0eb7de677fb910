"""Cancellation of transfers on failure, and decisions that become stale."""

from pathlib import Path

import pytest
from builders import make_scenario

import fogsim


class FogByTaskId(fogsim.Policy):
    def at_device(self, decision):
        return decision.neighbors[decision.task.id % 2]


def run_with_outage(times, outage_time, **access):
    """Tasks go to fog-0 and fog-1 in turn over one uplink, which each holds for 10 s. fog-0 fails."""
    outage = {"at": outage_time, "lasts": 50, "of": "fog-0"}
    fogs = {"cpu_speed": 1e9, "placement": [[0, 0], [9, 0]], "failures": {"outages": [outage]}}
    apps = {"arrivals": {"times": times}, "runtime": 1, "input": 1e7}
    links = {"access": {"bandwidth": 1e6, "latency": 0} | access}
    scenario = make_scenario(fogs=fogs, devices={"placement": [[0, 0]]}, apps=apps, links=links)
    return fogsim.run(scenario, policy=FogByTaskId)


def test_cancelled_transfer_frees_fifo_link():
    assert run_with_outage([0, 0.5], 1).tasks.arrived[1] == 11


def test_fifo_link_closes_gaps_between_remaining_transfers():
    # At 15 s, task 1 is half sent. Tasks 2 and 4 are cancelled, so tasks 3 and 5 follow it directly.
    run = run_with_outage([0] * 6, 15)
    assert run.tasks.status.tolist() == ["done", "done", "failed", "done", "failed", "done"]
    assert run.hops.set_index("task").sent.dropna().to_dict() == {0: 0, 1: 10, 3: 20, 5: 30}
    assert run.tasks.arrived[[1, 3, 5]].tolist() == [20, 30, 40]


def test_cancelled_transfer_frees_fair_link():
    # Each has sent 2 s of its 10 s when the other is cancelled at 4 s.
    assert run_with_outage([0, 0], 4, sharing="fair").tasks.arrived[1] == 12


def test_cancelled_transfers_free_wifi_station():
    run = run_with_outage([0] * 4, 4, model="wifi", goodput=[1e6], bandwidth=None)
    assert run.tasks.arrived[[1, 3]].tolist() == [14, 24]


def test_prediction_for_held_task_out_of_range(working_directory):
    class PeriodicBatch(fogsim.Policy):
        tick = 1.0

        def at_device(self, decision):
            self.decision = decision
            return fogsim.HOLD

        def on_tick(self, world):
            if world.now == 1:
                self.decision.settle(min(self.decision.choices, key=self.decision.predicted_start))

    Path("cars.csv").write_text("time,device,x,y\n0,a,0,0\n1,a,200,0\n")
    devices = {"range": 100, "mobility": {"file": "cars.csv", "units": {"time": "s", "x": "m", "y": "m"}}}
    run = fogsim.run(
        make_scenario(fogs={"cpu_speed": 1e9, "placement": [[0, 0]]}, devices=devices), policy=PeriodicBatch
    )
    assert run.tasks.reason.tolist() == ["out-of-range"]


@pytest.mark.parametrize(
    "method", ["predicted_arrival", "predicted_start", "predicted_wait", "predicted_energy", "predicted_cost", "settle"]
)
def test_stale_reconsider_decision_raises_policy_error(method):
    class StaleDecisionUser(fogsim.Policy):
        tick = 1.0

        def at_device(self, decision):
            return decision.fogs[0]

        def on_tick(self, world):
            if world.now == 1:
                self.decision = world.reconsider(world.fogs[0].waiting[0])
            elif world.now == 3:
                getattr(self.decision, method)(world.fogs[0])

    scenario = make_scenario(fogs={"count": 1, "cpu_speed": 1e9}, apps={"arrivals": {"times": [0, 0]}, "runtime": 2})
    with pytest.raises(fogsim.PolicyError, match="task 1 no longer waits at fog-0"):
        fogsim.run(scenario, policy=StaleDecisionUser)
