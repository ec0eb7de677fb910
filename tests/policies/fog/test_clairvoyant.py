import pytest
from hypothesis import given
from small_networks import generate_networks, make_single_fog_scenario

import fogsim


def run_clairvoyant(scenario, **overrides):
    return fogsim.run(scenario, policy="clairvoyant", overrides=overrides).tasks


def test_short_tasks_evict_long_task():
    tasks = run_clairvoyant(make_single_fog_scenario([(0, 50), (1, 1), (20, 1)]))
    assert list(tasks.tier) == ["cloud", "fog", "fog"]
    assert list(tasks.started) == [11, 2, 21]


def test_task_waits_for_gap_before_cloud_start():
    tasks = run_clairvoyant(make_single_fog_scenario([(0, 4), (1, 5), (20, 1)]))
    assert list(tasks.started) == [1, 5, 21]
    assert list(tasks.arrived) == [1, 2, 21]


def test_routes_use_up_to_max_forwards():
    line = {"count": 4, "placement": [[0, 0], [100, 0], [200, 0], [300, 0]]}
    topology = {"edges": [[0, 1], [1, 2], [2, 3]]}
    scenario = make_single_fog_scenario(
        [(t, 50) for t in range(4)], fog=line, device={"nearby": 1, "placement": [[0, 0]]}, topology=topology
    )
    assert sorted(run_clairvoyant(scenario).query("tier == 'fog'").forwards) == [0, 1, 2]


def test_idle_device_runs_task_locally():
    tasks = run_clairvoyant(make_single_fog_scenario([(0, 5)], device={"cpu_speed": 1e9}))
    assert (tasks.tier[0], tasks.started[0]) == ("local", 0)


def test_start_times_match_plan():
    overrides = {"duration": 100, "fogs.count": 3, "devices.count": 40}
    overrides |= {"links.backbone.bandwidth": 1e15, "links.cloud.bandwidth": 1e15}
    run = fogsim.run("hfco", policy="clairvoyant", overrides=overrides)
    assert list(run.tasks.started) == pytest.approx(run.policy._planned_start_times, abs=1e-6)
    assert (run.tasks.cpu_granted == run.tasks.cpu).all()
    assert run.metrics["delay_mean"] < fogsim.run("hfco", policy="cog", overrides=overrides).metrics["delay_mean"]


@given(generate_networks())
def test_every_task_in_range_starts(scenario):
    scenario["devices"].pop("range", None)
    assert run_clairvoyant(scenario).started.notna().all()
