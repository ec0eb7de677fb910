import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_networks import generate_networks, make_single_fog_scenario

import fogsim
from fogsim.errors import FogsimError

pytest.importorskip("ortools")


def solve_by_brute_force(tasks, fogs):
    """Enumerate all orders and assignments, starting each task as early as its order allows. Uploads take 1 s."""
    best = math.inf
    for assignment in itertools.product(range(fogs + 1), repeat=len(tasks)):
        for order in itertools.permutations(index for index, node_index in enumerate(assignment) if node_index < fogs):
            total, running = 11 * assignment.count(fogs), [[] for _ in range(fogs)]
            last_start_times = [0] * fogs
            for index in order:
                (created, runtime, cpu, memory), fog = tasks[index], assignment[index]
                start = max(last_start_times[fog], created + 1)
                while any(
                    sum(run[resource_index] for run in running[fog] if run[0] > start) + demand > 3
                    for resource_index, demand in ((1, cpu), (2, memory))
                ):
                    start += 1
                running[fog].append((start + runtime, cpu, memory))
                last_start_times[fog] = start
                total += start - created
            best = min(best, total)
    return best / len(tasks)


TASK = st.tuples(st.integers(0, 5), st.integers(1, 20), st.integers(1, 3), st.integers(1, 3))


@settings(max_examples=25)
@given(st.lists(TASK, min_size=3, max_size=5), st.integers(1, 2))
def test_optimum_matches_brute_force(tasks, fogs):
    task_specs = [(created, runtime, {"cpu": cpu * 1e9, "memory": memory}) for created, runtime, cpu, memory in tasks]
    run = fogsim.run(make_single_fog_scenario(task_specs, fog={"count": fogs, "cpus": 3, "memory": 3}), policy="exact")
    assert run.metrics["optimum_proved"] == 1
    assert run.metrics["delay_mean"] == pytest.approx(solve_by_brute_force(tasks, fogs), abs=1e-4)


@settings(max_examples=25)
@given(generate_networks(tasks=6, shares=(1,)))
def test_lower_bound_holds_for_other_policies(scenario):
    scenario["devices"].pop("range", None)
    exact = fogsim.run(scenario, policy="exact").metrics
    for policy in ("exact", "clairvoyant", "earliest-start"):
        metrics = fogsim.run(scenario, policy=policy).metrics if policy != "exact" else exact
        if metrics["tasks"] and not metrics["dropped"]:
            assert exact["optimum_lower_bound"] <= metrics["delay_mean"]
            assert not exact["optimum_proved"] or exact["delay_mean"] <= metrics["delay_mean"] + 1e-4


def test_small_upload_is_sent_before_large_one():
    scenario = make_single_fog_scenario(
        [(0, 1, {"input": 16e6}), (1, 1, {"input": 2e6})], fog={"cpus": 2}, devices={"count": 1}
    )
    run = fogsim.run(scenario, policy="exact")
    assert list(run.tasks.started) == pytest.approx([11, 3], abs=1e-4)
    assert (run.metrics["optimum_proved"], run.notices) == (1, [])


def test_when_idle_forces_local_execution():
    device = {"count": 1, "cpu_speed": 1e9, "run_locally": "when-idle"}
    scenario = make_single_fog_scenario([(0, 50), (1, 1), (3, 1)], devices=device)
    when_idle = fogsim.run(scenario, policy="exact").metrics
    by_policy = fogsim.run(scenario, policy="exact", overrides={"devices.run_locally": "by-policy"}).metrics
    assert (when_idle["optimum_proved"], by_policy["optimum_proved"]) == (1, 1)
    assert (when_idle["delay_mean"], by_policy["delay_mean"]) == pytest.approx((2 / 3, 1 / 3), abs=1e-4)


def test_link_contention_leaves_optimum_unproved():
    # Neither fits the fog, and each holds the link to the cloud for 1 s.
    scenario = make_single_fog_scenario([(0, 1, {"cpu": 2e9, "input": 2e6})] * 2)
    run = fogsim.run(scenario, policy="exact", overrides={"links.cloud.bandwidth": 2e6})
    assert (run.metrics["optimum_proved"], run.metrics["delay_mean"]) == (0, pytest.approx(13.5))
    assert "at most 0.5 s above" in run.notices[0]


def test_time_limit_adds_notice_and_falls_back_to_heuristic():
    overrides = {"fogs.count": 2, "fogs.cpus": 4, "fogs.min_share": 1, "devices.count": 10, "duration": 30}
    run = fogsim.run("hfco", policy={"name": "exact", "time_limit": "50 ms"}, overrides=overrides)
    heuristic = fogsim.run("hfco", policy="clairvoyant", overrides=overrides)
    assert run.metrics["optimum_proved"] == 0
    assert "time_limit of 0.05 s" in run.notices[0]
    assert run.metrics["delay_mean"] <= heuristic.metrics["delay_mean"] + 1e-3


def test_empty_run_has_nan_optimum():
    assert math.isnan(fogsim.run(make_single_fog_scenario([(200, 1)]), policy="exact").metrics["optimum_proved"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "set min_share to 1"),
        ({"fogs.min_share": 1}, "at most 100 tasks"),
        ({"duration": 1e6}, "at most 100 tasks"),
        ({"fogs.count": 51}, "at most 50 fogs"),
        ({"fogs.min_share": 1, "duration": 2, "devices.range": 1}, "reaches no fog"),
    ],
)
def test_unsupported_scenario_raises_error(overrides, message):
    with pytest.raises(FogsimError, match=message):
        fogsim.run("hfco", policy="exact", overrides=overrides)
