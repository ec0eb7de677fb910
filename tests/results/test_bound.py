import math

import pytest
from hypothesis import given, settings
from small_networks import generate_networks, make_single_fog_scenario

import fogsim
from fogsim.policies.fog import BUILT_IN
from fogsim.results.collection import bound


def get_bound(scenario, policy="cloud-only"):
    return fogsim.run(scenario, policy=policy).metrics["delay_lower_bound"]


def test_bound_equals_upload_time_with_spare_capacity():
    assert get_bound(make_single_fog_scenario([(0, 1, {"input": 2e6}), (5, 1)])) == pytest.approx((2 + 1) / 2)


def test_excess_tasks_add_cloud_delay():
    # All arrive at once. In the 10 + 20 s until the last could end, the one core has capacity for one task.
    assert get_bound(make_single_fog_scenario([(0, 20)] * 4)) == pytest.approx(1 + 10 * 3 / 4)


def test_memory_capacity_raises_bound():
    tasks = [(0, 20, {"memory": 8})] * 4
    assert get_bound(make_single_fog_scenario(tasks, fog={"cpus": 4, "memory": 8})) == pytest.approx(1 + 10 * 3 / 4)


def test_partial_grants_lower_bound():
    # Two start at once on half a core each; the proof allows 10 + 40 s of the core.
    assert get_bound(make_single_fog_scenario([(0, 20)] * 4, fog={"min_share": 0.5})) == pytest.approx(1 + 10 * 2 / 4)


def test_locally_feasible_task_adds_no_delay():
    tasks = [(0, 1, {"cpu": 1e9}), (0, 1, {"cpu": 2e9})]
    assert get_bound(make_single_fog_scenario(tasks, fog={"cpus": 2}, device={"cpu_speed": 1e9})) == pytest.approx(
        1 / 2
    )
    assert get_bound(make_single_fog_scenario(tasks, fog={"cpus": 2}, device={"cpu_speed": 1e9, "min_share": 0.5})) == 0


@pytest.mark.parametrize("chunk_size", [1, 2, 4])
def test_bound_is_independent_of_chunk_size(monkeypatch, chunk_size):
    # Two tasks fit the device. The others arrive at 1 s, and 2 cores x (10 + 20 s) fit three of them but not four.
    monkeypatch.setattr(bound, "_CHUNK_SIZE", chunk_size)
    tasks = [(0, 20, {"cpu": 1e8})] * 2 + [(0, 20, {"cpu": 1e9})] * 5
    assert get_bound(make_single_fog_scenario(tasks, fog={"cpus": 2}, device={"cpu_speed": 5e8})) == pytest.approx(
        (5 + 10 * 2) / 7
    )


def test_bound_excludes_warmup():
    assert get_bound(make_single_fog_scenario([(0, 20)] * 4 + [(50, 1)], warmup=10)) == pytest.approx(1)


def test_bound_is_nan_outside_proof_assumptions(monkeypatch):
    assert math.isnan(get_bound(make_single_fog_scenario([(0, 20)] * 2, fog={"queue": {"limit": 0}}), "nearest"))
    assert math.isnan(get_bound(make_single_fog_scenario([(0, 1)], warmup=10)))
    monkeypatch.setattr(fogsim.Scenario, "is_static", False)
    assert math.isnan(get_bound(make_single_fog_scenario([(0, 1)])))


@settings(max_examples=25)
@given(generate_networks())
def test_bound_is_below_mean_delay_of_every_policy(scenario):
    runs = [fogsim.run(scenario, policy=name).metrics for name in ("clairvoyant", "earliest-start", "hfco")]
    complete = [metrics for metrics in runs if not metrics["dropped"] and metrics["tasks"]]
    assert all(metrics["delay_lower_bound"] <= metrics["delay_mean"] for metrics in complete)
    assert len({metrics["delay_lower_bound"] for metrics in complete}) <= 1


@pytest.mark.parametrize("policy", sorted(set(BUILT_IN) - {"exact", "local-only"}))
def test_bound_holds_on_overloaded_network(policy):
    overrides = {"duration": 200, "fogs.count": 2, "fogs.cpus": 5, "devices.count": 15}
    metrics = fogsim.run("hfco", policy=policy, overrides=overrides).metrics
    assert 0.9 < metrics["delay_lower_bound"] < metrics["delay_mean"]  # Uploads alone give 0.3 s.
