"""The built-in policies without a cloud, and with peers, runtimes, shared CPUs, slots and reports."""

import pytest
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim
from fogsim.policies.fog import BUILT_IN

ONLINE = sorted(set(BUILT_IN) - {"exact", "clairvoyant", "cloud-only"})
STATE_AWARE = ["bandit", "cog", "earliest-start", "energy-aware", "hfco", "least-loaded", "priced", "split"]
HFCO_VARIANTS = [{"name": "hfco", "admission": "any", "mode": "online"}, {"name": "hfco", "deadline_aware": True}]
PEERS = {"count": 3, "cpu_speed": 1e9, "peers": {"nearby": 2}}
FEATURES = {
    "cloud: none": {"cloud": "none"},
    "cloud.cpus": {"cloud.cpus": 1},
    "fogs.sharing": {"fogs.sharing": "fair"},
    "fogs.queue.preemptive": {"fogs.queue": {"discipline": "shortest-first", "preemptive": True}},
    "time_slot": {"time_slot": 0.25},
    "monitoring": {"monitoring": {"period": 2, "latency": 0.5}},
    "devices.peers": {"devices": PEERS},
    "apps.divisible": {"apps.divisible": True},
}


def make_busy_scenario():
    app = {"arrivals": {"poisson": 1.5}, "cycles": {"uniform": [1e8, 2e9]}, "input": 1e4, "output": 1e4, "deadline": 3}
    return make_small_scenario(fogs={"count": 2}, devices={"count": 3, "cpu_speed": 1e9}, app=app, duration=3)


def combine_features(*names):
    return {key: value for name in (*names, "devices.peers", "apps.divisible") for key, value in FEATURES[name].items()}


@pytest.mark.parametrize("policy", ONLINE + HFCO_VARIANTS, ids=str)
@pytest.mark.parametrize(
    "names", [("cloud: none", "fogs.sharing", "monitoring"), ("cloud.cpus", "fogs.queue.preemptive", "time_slot")]
)
def test_every_task_completes(policy, names):
    run = fogsim.run(make_busy_scenario(), policy=policy, overrides=combine_features(*names), record_decisions=True)
    assert len(run.tasks) > 5
    assert run.tasks.completed.notna().all()


@pytest.mark.parametrize("policy", sorted({*ONLINE} - {"local-only"}))
def test_device_without_fog_uses_peer(policy):
    devices = [
        {"name": "client", "count": 1, "placement": [[400, 0]], "range": 50, "peers": {"nearby": 1}},
        {"name": "server", "count": 1, "placement": [[401, 0]], "cpu_speed": 1e9, "apps": []},
    ]
    scenario = make_small_scenario([0, 2], fogs={"placement": [[0, 0]]}) | {"devices": devices}
    assert list(fogsim.run(scenario, policy=policy).tasks.tier) == ["peer", "peer"]


@pytest.mark.parametrize("policy", [*STATE_AWARE, "fran", "fsync"])
def test_nodes_without_runtime_are_avoided(policy):
    scenario = make_small_scenario(apps={"arrivals": {"times": [0, 0.1, 0.2]}, "runtimes": {"gpu": 1}})
    scenario["devices"] |= {"placement": [[0, 0]], "cpu_speed": 1e9}
    scenario["fogs"] = [
        {"name": name, "count": 1, "cpus": 1, "cpu_speed": 1e9, "placement": [[x, 0]]}
        for name, x in (("cpu", 1), ("gpu", 9))
    ]
    tasks = fogsim.run(scenario, policy=policy).tasks
    assert list(tasks.status) == ["done"] * 3
    assert tasks.node.astype(str).str.startswith("gpu").all()


@pytest.mark.parametrize("policy", ["energy-aware", "hfco", "priced", "split"])
def test_slowdown_on_shared_cpu_is_predicted(policy):
    # The second task would start at once on either fog, but take twice as long beside the first.
    sections = make_linear_placement(2)
    sections["fogs"]["sharing"] = "fair"
    apps = make_single_task_apps((0, {"runtime": 50}), (1, {"runtime": 5}))
    tasks = fogsim.run(make_small_scenario(**sections, apps=apps, cloud={"startup": 99}), policy=policy).tasks
    assert list(tasks.finished) == pytest.approx([50, 6])


def test_random_includes_local_on_request():
    scenario = make_small_scenario(range(90), devices={"cpu_speed": 1e9})
    assert set(fogsim.run(scenario, policy="random").tasks.tier) == {"fog", "cloud"}
    tiers = fogsim.run(scenario, policy={"name": "random", "include_local": True}).tasks.tier
    assert [(tiers == tier).sum() for tier in ("local", "fog", "cloud")] == pytest.approx([30] * 3, abs=13)


def test_probabilistic_uses_each_app_probability():
    apps = [{"name": name, "arrivals": {"times": list(range(0, 99, 3))}, "runtime": 1} for name in ("near", "far")]
    scenario, policy = make_small_scenario(apps=apps), {"name": "probabilistic"}
    tasks = fogsim.run(scenario, policy=policy | {"cloud_probability": {"near": 0, "far": "100%"}}).tasks
    assert set(zip(tasks.app, tasks.tier, strict=True)) == {("near", "fog"), ("far", "cloud")}
    assert (fogsim.run(scenario, policy=policy).tasks.tier == "cloud").sum() == pytest.approx(33, abs=12)
    for probabilities, message in (({"near": 0}, "no value for the app 'far'"), ({"naer": 0}, "no app 'naer'")):
        with pytest.raises(fogsim.FogsimError, match=message):
            fogsim.run(scenario, policy=policy | {"cloud_probability": probabilities})


def test_cloud_only_requires_cloud():
    with pytest.raises(fogsim.FogsimError, match="requires a cloud"):
        fogsim.run(make_small_scenario(), policy="cloud-only", overrides={"cloud": "none"})


@pytest.mark.parametrize("policy", ["exact", "clairvoyant"])
@pytest.mark.parametrize("name", FEATURES)
def test_offline_policy_refuses_feature_by_name(policy, name):
    with pytest.raises(fogsim.FogsimError, match=f"cannot foresee {name}"):
        fogsim.run(make_busy_scenario(), policy=policy, overrides=FEATURES[name])


def test_priced_with_outdated_reports_beats_random():
    overrides = {"fogs.count": 4, "devices.count": 30, "duration": 200, "monitoring.period": 1000}
    priced, random = (fogsim.run("hfco", policy=name, overrides=overrides).metrics for name in ("priced", "random"))
    assert priced["delay_mean"] < random["delay_mean"]
    assert priced["blocking"] < random["blocking"]
