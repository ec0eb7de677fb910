import pytest
from priced_table import scale_all_times
from small_networks import make_single_fog_scenario

import fogsim


def run_priced(scenario, **overrides):
    return fogsim.run(scenario, policy="priced", overrides=overrides)


def test_only_long_wait_selects_cloud():
    assert list(run_priced(make_single_fog_scenario([(0, 2), (1, 2)])).tasks.started) == [1, 3]
    assert list(run_priced(make_single_fog_scenario([(0, 50), (1, 2)])).tasks.tier) == ["fog", "cloud"]


def test_idle_fog_accepts_any_runtime():
    assert list(run_priced(make_single_fog_scenario([(0, 1), (5, 1), (10, 1000)])).tasks.tier) == ["fog"] * 3


def test_overloaded_fog_prefers_short_tasks():
    scenario = make_single_fog_scenario([], fog={"cpus": 10}, devices={"count": 1})
    scenario["apps"] = {"arrivals": {"poisson": 2}, "runtime": {"choice": [2, 30]}}
    tasks = run_priced(scenario, duration=600, warmup=100, cloud={"startup": 2}).tasks.query("created > 100")
    # Of 10 cores, short tasks need 2 and long ones 30. A size-agnostic policy would accept equal shares.
    fog_share = (tasks.tier == "fog").groupby(tasks.runtime).mean()
    assert fog_share[2] > 2 * fog_share[30] > 0.3


@pytest.mark.parametrize(("deadline", "started", "granted"), [(9, 2, 1e9), (7, 4, 2e9)])
def test_partial_grant_requires_meeting_deadline(deadline, started, granted):
    # At 2 s, one of two cores is free, and the other from 4 s. The task needs 3.5 s on both, or 7 s on one.
    tasks = [(0, 3), (1, 3.5, {"cpu": 2e9, "deadline": deadline})]
    second = run_priced(make_single_fog_scenario(tasks, fog={"cpus": 2, "min_share": 0.5})).tasks.iloc[1]
    assert (second.started, second.cpu_granted, second.status) == (started, granted, "done")


@pytest.mark.parametrize(("output", "started"), [(0, 2), (1, 4)])
def test_deadline_includes_result_transfer(output, started):
    # As above. On half a grant it ends at 9 s, which is too late only if a result takes 1 s more.
    tasks = [(0, 3), (1, 3.5, {"cpu": 2e9, "deadline": 8.5, "output": output})]
    second = run_priced(make_single_fog_scenario(tasks, fog={"cpus": 2, "min_share": 0.5})).tasks.iloc[1]
    assert (second.started, second.status) == (started, "done")


def test_local_execution_only_if_faster():
    task = [(0, None, {"cycles": 1e9})]
    assert run_priced(make_single_fog_scenario(task, device={"cpu_speed": 1e9})).tasks.tier[0] == "local"
    assert run_priced(make_single_fog_scenario(task, device={"cpu_speed": 1e7})).tasks.tier[0] == "fog"


def test_no_task_is_dropped():
    tasks = [(0, 5), (0, 5), (1, 0), (1, 1, {"cpu": 9e9})]
    assert run_priced(make_single_fog_scenario(tasks, fog={"queue": {"limit": 0}})).metrics["dropped"] == 0


@pytest.mark.parametrize("factor", [2**-7, 2**7])
def test_decisions_are_time_scale_invariant(factor):
    overrides = {"fogs.count": 3, "devices.count": 30}
    unscaled, scaled = (run_priced("hfco", **scale_all_times(scale) | overrides).tasks for scale in (1, factor))
    assert list(scaled.node) == list(unscaled.node)
    assert list(scaled.started) == pytest.approx(list(factor * unscaled.started))


def test_outperforms_hfco_under_overload():
    overrides = {"fogs.count": 4, "devices.count": 40, "duration": 400}
    priced_metrics, hfco_metrics = (
        fogsim.run("hfco", policy=name, overrides=overrides).metrics for name in ("priced", "hfco")
    )
    assert 4 * priced_metrics["blocking"] < hfco_metrics["blocking"]
    assert priced_metrics["delay_mean"] < hfco_metrics["delay_mean"]


def test_prices_recover_after_the_cloud_was_unreachable():
    outage = {"links.cloud.failures": {"outages": [{"at": 5, "lasts": 2}]}}
    run = fogsim.run("hfco", policy="priced", overrides={"duration": 15} | outage, record_decisions=True)
    costs = run.decisions.query("time > 7 and chosen")["score_cost"]
    assert len(costs) > 100 and costs.between(0, 100).all()
