import math

import pytest
from builders import FOG, make_scenario
from numpy.testing import assert_allclose
from small import FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim

DEVICE_POWER = {"idle": 1, "busy": 5, "transmit": 2, "receive": 0.5}


def make_energy_scenario(times=(0,), **options):
    """A task uploads for 1 s, runs for 4 s on one of a fog's two cores, and downloads for 2 s. Locally it takes 8 s."""
    fogs = {"cpus": 2, "power": {"idle": "50 W", "busy": "130 W"}, "price": "1800/h"}
    document = make_small_scenario(
        times,
        fogs=fogs,
        devices={"cpu_speed": 5e8, "power": DEVICE_POWER},
        app={"cycles": 4e9, "input": 1e6, "output": 2e6},
    )
    document["links"] = document["links"] | {"cloud": {"bandwidth": 1e6, "latency": 0, "price": "8/MB"}}
    return document | {"cloud": {"energy_per_cycle": "2 nJ", "price": "2/s"}, "duration": 10} | options


ENERGY_COLUMNS = ["energy_device", "energy_fog", "energy_cloud"]


@pytest.mark.parametrize(
    ("node", "energies", "cost"), [("fog-0", [3, 160, 0], 2), ("cloud", [3, 0, 8], 8 + 3), ("device-0", [32, 0, 0], 0)]
)
def test_energy_and_cost_match_hand_calculation_and_prediction(node, energies, cost):
    class PredictionRecorder(FixedRoutePolicy):
        def at_device(self, decision):
            predictors = decision.predicted_device_energy, decision.predicted_energy, decision.predicted_cost
            self.predicted = [predict(self.nodes[0]) for predict in predictors]
            return self.nodes[0]

    run = fogsim.run(make_energy_scenario(), policy=PredictionRecorder(node))
    assert_allclose(run.tasks.loc[0, [*ENERGY_COLUMNS, "cost"]].tolist(), [*energies, cost])
    assert_allclose(
        [run.metrics[key] for key in (*ENERGY_COLUMNS, "cost")],
        [energies[0] + 10, energies[1] + 500, energies[2], cost],
    )
    assert_allclose(run.policy.predicted, [energies[0], sum(energies), cost])


@pytest.mark.parametrize("trace", [True, False])
def test_energy_counts_whole_tasks_created_after_warmup(trace):
    # Idle from 3 s to 10 s. The first task is excluded; the second counts in full, although it ends at 16 s.
    metrics = fogsim.run(make_energy_scenario([0, 9], warmup=3), trace=trace).metrics
    assert_allclose([metrics[key] for key in ("energy_fog", "energy_device", "cost")], [7 * 50 + 160, 7 + 3, 2])


def test_energy_includes_failed_attempt():
    fogs = FOG | {"cpus": 1, "power": {"idle": 0, "busy": 100}, "failures": {"outages": [{"at": 100, "lasts": 1}]}}
    run = fogsim.run(make_scenario(duration=10, fogs=fogs, apps={"arrivals": {"times": [9]}, "runtime": 200}))
    assert run.metrics["energy_fog"] == pytest.approx(100 * 90.998)


def test_idle_energy_covers_warmup_to_duration():
    fogs = FOG | {"power": {"idle": 50, "busy": 130}}
    run = fogsim.run(make_scenario(duration=10, fogs=fogs, cloud={"startup": 100}), policy="cloud-only")
    assert run.metrics["energy_fog"] == 500


@pytest.mark.parametrize("sharing", ["fifo", "fair"])
def test_interrupted_upload_incurs_energy_and_cost(sharing):
    document = make_energy_scenario()
    document["links"]["access"] = document["links"]["access"] | {"sharing": sharing, "price": "8/MB"}
    document["fogs"]["failures"] = {"outages": [{"at": 0.5, "lasts": 5}]}
    metrics = fogsim.run(document).metrics
    assert_allclose([metrics[key] for key in ("energy_device", "energy_fog", "cost")], [10 + 0.5 * 2, 500, 1])


def test_energy_by_node_charges_lost_attempt_to_its_fog():
    # 1 s on fog-0 until it fails, and then 4 s on fog-1, at 40 W above idle. The upload is sent twice.
    document = make_energy_scenario(retries={"limit": 1, "delay": 1})
    document["fogs"] |= make_linear_placement(2)["fogs"] | {
        "failures": {"outages": [{"at": 2, "lasts": 50, "of": ["fog-0"]}]}
    }
    document["devices"] |= make_linear_placement(2)["devices"]
    run = fogsim.run(document)
    assert_allclose(run.metrics_by("node")[["energy_fog", "energy_idle"]], [[40, 500], [160, 500]])
    assert_allclose(
        run.metrics_by("group")[["energy_device", "energy_idle", "energy_fog", "cost"]], [[5, 10, 200, 2.5]]
    )
    assert_allclose([run.metrics["energy_fog"], run.metrics["energy_device"]], [1200, 15])


def test_hosted_cell_energy_counts_slots_after_duration():
    cell = {"host": "fog-0", "users": 2, "episodes": 0, "evaluation_slots": 20, "policy": "all-local"}
    cell |= {"local_speed": 1e9, "server_speed": 1e9, "tasks": [{"input": 1e6, "cycles_per_bit": 100}]}
    run = fogsim.run(make_small_scenario([], duration=1, cells=cell | {"power": {"idle": 1, "busy": 3}}))
    assert run.tasks["created"].max() > 1
    assert run.metrics["energy_device"] == pytest.approx(2 * 1 + 2 * run.slots["delay"].sum())


def test_lost_attempt_incurs_energy_and_cost():
    document = make_energy_scenario(retries={"limit": 1, "delay": 1})
    document["fogs"]["failures"] = {"outages": [{"at": 2, "lasts": 0.5}]}
    assert_allclose(fogsim.run(document).tasks.loc[0, ["energy_fog", "energy_device", "cost"]].tolist(), [200, 5, 2.5])


def test_energy_metric_requires_power_model():
    assert "energy_fog" not in fogsim.run(make_small_scenario()).metrics
    metrics = fogsim.run(make_small_scenario(**make_linear_placement(2)), overrides={"fogs.power.idle": 1}).metrics
    assert metrics["energy_fog"] == 200 and math.isnan(metrics["energy_device"]) and "cost" not in metrics


@pytest.mark.parametrize(("name", "key"), [("energy-aware", "weight"), ("cog", "energy_weight")])
def test_energy_weight_changes_selected_tier(name, key):
    # With a 50 W radio, offloading ends 3 s sooner and takes 51 J against 32 J.
    def get_tier(weight):
        return fogsim.run(
            make_energy_scenario(), policy={"name": name, key: weight}, overrides={"devices.power.transmit": 50}
        ).tasks["tier"][0]

    assert [get_tier(0.15), get_tier(0.17)] == ["fog", "local"]
