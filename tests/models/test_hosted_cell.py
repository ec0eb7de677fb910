import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small import make_linear_placement, make_small_scenario

import fogsim

CELL = {
    "users": 5,
    "episodes": 2,
    "slots": 30,
    "evaluation_slots": 30,
    "local_speed": {"uniform": [9e8, 1.1e9]},
    "tasks": [{"input": 4e6, "cycles_per_bit": 330}, {"input": 5e5, "cycles_per_bit": 2100}],
}
HOSTED = {"host": "fog-0", "server_speed": "free"}


@pytest.mark.parametrize("policy", ["all-offload", "col", "optimal", "predictive"])
@pytest.mark.parametrize("speed", ["free", {"uniform": [3e9, 6e9]}], ids=str)
def test_delays_on_idle_host_equal_standalone_cell(policy, speed):
    standalone = fogsim.run({"cells": CELL | {"server_speed": 6e9 if speed == "free" else speed, "policy": policy}})
    hosted = fogsim.run(
        make_small_scenario([], fogs={"cpus": 6}, cells=CELL | HOSTED | {"server_speed": speed, "policy": policy})
    )
    pd.testing.assert_frame_equal(hosted.slots, standalone.slots, rtol=1e-7)
    assert_allclose(hosted.tasks["completed"] - hosted.tasks["created"], standalone.slots["delay"], rtol=1e-7)
    assert ((hosted.tasks["tier"] == "fog") == standalone.slots["offloaded"]).all()


class DelayRecorder(fogsim.CellPolicy):
    def setup(self, cell):
        self.observed_delays = []

    def decide(self, slot):
        return [True, True, False]

    def learn(self, slot, offloaded, delays):
        self.observed_delays.append(delays.tolist())


# Tasks have no input, and take 6 s on the device.
MINIMAL_CELL = HOSTED | {
    "users": 3,
    "episodes": 1,
    "slots": 2,
    "evaluation_slots": 1,
    "local_speed": 1e9,
    "policy": DelayRecorder,
}
MINIMAL_CELL["tasks"] = {"input": 0, "cycles": 6e9}


def test_offloaded_tasks_share_free_host_capacity():
    # The first slot has 6 GHz. A device's task allocates 4 GHz from 5 s to 11 s, so the second has 2 GHz.
    simulation = fogsim.Simulation(
        make_small_scenario([5], fogs={"cpus": 6}, app={"cpu": 4e9, "runtime": 6}, cells=MINIMAL_CELL)
    )
    run = simulation.run()
    assert_allclose(simulation.stations[0].policy.observed_delays, [[2, 2, 6], [6, 6, 6]])
    assert run.slots["server_speed"][::3].tolist() == [6e9, 2e9, 6e9]
    assert run.tasks["device"].tolist() == [
        "cell-0",
        "cell-1",
        "cell-2",
        "device-0",
        *["cell-0", "cell-1", "cell-2"] * 2,
    ]
    assert run.tasks["created"].tolist() == [0, 0, 0, 5, 6, 6, 6, 12, 12, 12]


def test_fog_policy_forwards_cell_task():
    class CloudForwardingPolicy(fogsim.Policy):
        def at_device(self, decision):
            raise AssertionError

        def at_fog(self, decision):
            return decision.cloud

    simulation = fogsim.Simulation(
        make_small_scenario([], cloud={"startup": 4, "cpu_speed": 2e9}, cells=MINIMAL_CELL),
        policy=CloudForwardingPolicy,
    )
    assert simulation.run().tasks["created"].unique().tolist() == [0, 7, 14]
    assert simulation.stations[0].policy.observed_delays[0] == [7, 7, 6]


def test_failed_task_delay_is_elapsed_time_plus_local_runtime():
    fogs = {"cpus": 6, "failures": {"outages": [{"at": 1, "lasts": 6}]}}
    simulation = fogsim.Simulation(make_small_scenario([], fogs=fogs, cells=MINIMAL_CELL, retries=3))
    assert simulation.run().tasks["status"].tolist() == ["failed", "failed", "done"] * 2 + ["done"] * 3
    assert simulation.stations[0].policy.observed_delays == [[7, 7, 6], [6, 6, 6]]


def test_each_cell_uses_its_host():
    cells = [MINIMAL_CELL | {"name": name, "host": f"fog-{index}"} for index, name in enumerate(("north", "south"))]
    run = fogsim.run(make_small_scenario([], **make_linear_placement(2), cells=cells))
    offloaded_tasks = run.tasks[run.tasks["tier"] == "fog"]
    assert set(zip(offloaded_tasks["app"], offloaded_tasks["node"], strict=True)) == {
        ("north", "fog-0"),
        ("south", "fog-1"),
    }
    assert np.array_equal(run.slots["cell"].value_counts(), [9, 9])


def test_cell_exceeding_duration_adds_notice():
    assert "lengthen" in fogsim.run(make_small_scenario(cells=MINIMAL_CELL, duration=5)).notices[0]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (make_small_scenario(cells=MINIMAL_CELL | {"host": "fog-7"}), "no fog is named 'fog-7'"),
        ({"cells": MINIMAL_CELL}, "there are no fogs"),
        (make_small_scenario(cells=MINIMAL_CELL | {"host": None}), "needs a host"),
    ],
)
def test_invalid_host_is_rejected(document, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        fogsim.run(document)


def test_hosted_slot_explanation_notes_standalone_optimum():
    overrides = {"duration": 60, "warmup": 0, "cells.episodes": 0, "cells.evaluation_slots": 2}
    assert "stands alone" in fogsim.run("hybrid", overrides=overrides).explain_slot(1).format_summary()[-1]
    standalone = fogsim.run("col", overrides={"cells.episodes": 0, "cells.evaluation_slots": 2})
    assert "stands alone" not in standalone.explain_slot(1).format_summary()[-1]
