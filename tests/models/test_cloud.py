"""An absent cloud, and a finite one."""

from pathlib import Path

import jsonschema
import pytest
from builders import make_scenario
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim
from fogsim.scenario.loading.json_schema import build_json_schema
from fogsim.scenario.loading.resolved import format_scenario_yaml, serialize_scenario

NO_CLOUD = {"cloud": "none"}


def test_no_cloud_has_no_node_link_or_choice():
    class Checker(fogsim.Policy):
        def setup(self, world):
            assert world.cloud is None
            assert [device.name for device in world.devices] == ["device-0"]

        def at_device(self, decision):
            assert decision.cloud is None
            assert decision.choices == decision.fogs
            return decision.fogs[0]

    run = fogsim.run(make_small_scenario(), policy=Checker, overrides=NO_CLOUD)
    assert run.nodes["name"].tolist() == ["fog-0", "device-0"]
    assert run.links["kind"].tolist() == ["access"]
    assert run.tasks["completed"].tolist() == [1]


@pytest.mark.parametrize("cloud", ["none", "None", {"cpus": 2, "sharing": "fair", "power": {"kappa": 1e-27}}, {}])
def test_cloud_round_trips_through_resolved_yaml_and_schema(working_directory, cloud):
    scenario = fogsim.load_scenario(make_scenario(cloud=cloud))
    assert scenario.has_cloud == isinstance(cloud, dict)
    Path("resolved.yaml").write_text(format_scenario_yaml(scenario))
    assert serialize_scenario(fogsim.load_scenario("resolved.yaml")) == serialize_scenario(scenario)
    jsonschema.validate(serialize_scenario(scenario), build_json_schema())


def test_higher_layer_removes_or_restores_the_cloud(working_directory):
    Path("base.yaml").write_text(format_scenario_yaml(fogsim.load_scenario(make_small_scenario())))
    Path("none.yaml").write_text("extends: base.yaml\ncloud: none\n")
    assert not fogsim.load_scenario("none.yaml").has_cloud
    assert fogsim.load_scenario("none.yaml", overrides={"cloud.cpus": 4}).cloud.cpus == 4
    with pytest.raises(fogsim.ScenarioError, match=r"links\.cloud: has no effect with 'cloud: none'"):
        fogsim.load_scenario("none.yaml", overrides={"links.cloud.latency": 1})
    with pytest.raises(fogsim.ScenarioError, match=r"cloud\.startup: contradicts cloud=none"):
        fogsim.load_scenario("base.yaml", overrides={"cloud": "none", "cloud.startup": 1})


def test_manifest_without_cloud_reruns(working_directory):
    fogsim.run(make_small_scenario(), overrides=NO_CLOUD).save("stored")
    assert fogsim.run("stored/manifest.json").nodes["kind"].tolist() == ["fog", "device"]


@pytest.mark.parametrize(("retries", "completed"), [(0, []), (1, [9])])
def test_result_cannot_cross_a_disconnected_backbone(working_directory, retries, completed):
    # The device reaches fog-0 until 2.5 s, and then fog-1. The retry starts at 4 s, runs 4 s and returns in 1 s.
    Path("track.csv").write_text("device,time (s),x,y\na,0,0,0\na,5,100,0\n")
    document = make_small_scenario(
        fogs=make_linear_placement(2)["fogs"], app={"runtime": 4, "output": 1e6}, topology={"edges": []}
    )
    document |= {"devices": {"nearby": 1, "mobility": {"file": "track.csv"}}, "retries": retries}
    tasks = fogsim.run(document, overrides=NO_CLOUD).tasks
    assert tasks["completed"].dropna().tolist() == completed
    assert tasks["reason"].dropna().tolist() == ["out-of-range"] * (not retries)


def test_last_retry_fails_if_its_device_moves_to_another_component(working_directory):
    # The first attempt ends at 4 s on fog-0, and the retry at 8 s on fog-1, when the device is at fog-2 for good.
    Path("track.csv").write_text("device,time (s),x,y\na,0,0,0\na,8,200,0\n")
    document = make_small_scenario(
        fogs=make_linear_placement(3)["fogs"], app={"runtime": 4, "output": 1e6}, topology={"edges": []}
    )
    document |= {"devices": {"nearby": 1, "mobility": {"file": "track.csv"}}, "retries": 1}
    assert fogsim.run(document, overrides=NO_CLOUD).tasks["reason"].tolist() == ["out-of-range"]


TWO_TASKS = make_single_task_apps((0, {"runtime": 4, "memory": 6}), (1, {"runtime": 1, "memory": 6}))


@pytest.mark.parametrize(
    ("cloud", "started", "finished"),
    [
        ({}, [2, 6], [6, 7]),  # Start-up ends at 2 s and 3 s.
        ({"cpus": 2}, [2, 3], [6, 4]),
        ({"cpus": 2, "max_running": 1}, [2, 6], [6, 7]),
        ({"cpus": 2, "memory": 10}, [2, 6], [6, 7]),
        ({"cpus": 2, "memory": 9, "min_share": 0.5}, [2, 3], [6, 5]),
        ({"sharing": "fair"}, [2, 3], [7, 5]),
        ({"queue": {"discipline": "shortest-first", "preemptive": True}}, [2, 3], [7, 4]),
        ({"queue": {"limit": 0}}, [2], [6]),
    ],
)
def test_finite_cloud_schedules_after_startup(cloud, started, finished):
    document = make_small_scenario(apps=TWO_TASKS, cloud={"cpus": 1, "startup": 2} | cloud)
    tasks = fogsim.run(document, policy="cloud-only").tasks
    assert tasks["started"].dropna().tolist() == pytest.approx(started)
    assert tasks["finished"].dropna().tolist() == pytest.approx(finished)


@pytest.mark.parametrize("cpus", [None, 1])
def test_slotted_startup_ends_on_a_boundary(cpus):
    predictions = []

    class CloudPredictor(fogsim.Policy):
        def at_device(self, decision):
            predictions.extend([decision.predicted_start(decision.cloud), decision.predicted_finish(decision.cloud)])
            return decision.cloud

    document = make_small_scenario(app={"runtime": 0.5}, time_slot=1, cloud={"cpus": cpus, "startup": 1.2})
    tasks = fogsim.run(document, policy=CloudPredictor).tasks
    assert tasks[["started", "finished"]].iloc[0].tolist() == predictions == [2, 3]


@pytest.mark.parametrize(
    ("energy_keys", "joules"),
    [
        ({"power": {"idle": 10, "busy": 50}}, 20),  # One of two cores for 1 s.
        ({"power": {"kappa": 1e-27}}, 8),  # 2e9 cycles x 1e-27 x (2e9)^2.
        ({"power": {"idle": 10}, "energy_per_cycle": 3e-9}, 6),
    ],
)
def test_finite_cloud_energy(energy_keys, joules):
    document = make_small_scenario(cloud={"cpus": 2, "cpu_speed": 2e9} | energy_keys)
    assert fogsim.run(document, policy="cloud-only").tasks["energy_cloud"].tolist() == pytest.approx([joules])
