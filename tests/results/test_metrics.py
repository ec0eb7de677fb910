import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_scenarios import SCENARIOS
from small import make_linear_placement, make_small_scenario

import fogsim
from fogsim.records.load_monitor import LoadMonitor
from fogsim.report.network_charts import build_distribution_charts


def test_metrics_match_hand_calculation():
    class ScriptedPolicy(fogsim.Policy):
        def at_device(self, decision):
            return {3: decision.cloud, 4: decision.here}.get(decision.task.id, decision.fogs[0])

    # Warm-up task 0 runs 0-4. Then: waits and is late (4-8); dropped; cloud (5-9); local (5-9); in time (9-13).
    row = make_linear_placement(2)
    row["fogs"] |= {"queue": {"limit": 1}}
    row["devices"] |= {"cpu_speed": 1e9}
    app = {"runtime": 4, "deadline": 5}
    config = make_small_scenario([0, 2, 3, 4, 5, 9], **row, app=app, cloud={"startup": 1}, warmup=2, duration=10)
    metrics = fogsim.run(config, policy=ScriptedPolicy).metrics
    expected = {"tasks": 5, "done": 3, "late": 1, "dropped": 1, "failed": 0, "blocking": 0.4, "non_served": 0.6}
    expected |= {"delay_mean": 0.75, "delay_p50": 0.5, "response_mean": 4.75, "response_p99": 5.97, "wait_mean": 0.75}
    expected |= {"beneficial_users": 0.25, "local_share": 0.25, "fog_share": 0.5, "cloud_share": 0.25}
    expected |= {"utilization": 7 / 16, "load_variance": 0.25 * 7 / 8, "load_difference": 7 / 8, "forwards_mean": 0}
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)


def test_metrics_of_empty_run(working_directory):
    run = fogsim.run(make_small_scenario(app={"arrivals": {"poisson": 0}}))
    assert (run.metrics["tasks"], run.metrics["utilization"]) == (0, 0)
    assert math.isnan(run.metrics["blocking"])
    assert fogsim.load(run.save("out")).events.empty


@given(st.integers(0, 1000), st.sampled_from([1, 3, 16, 17, 300]), st.sampled_from([0, 5, 700]))
def test_load_statistics_match_direct_integration(seed, fogs, runs):
    rng = np.random.default_rng(seed)
    fog, cpu, capacity = (
        rng.integers(fogs, size=runs),
        rng.integers(1, 9, runs) * 1.0,
        rng.integers(50, 99, fogs) * 1.0,
    )
    started = rng.integers(0, 40, runs) / 2
    finished = started + rng.integers(0, 30, runs) / 2
    rows = []
    for start, _ in itertools.pairwise(np.arange(3, 18.5, 0.5)):
        loads = np.bincount(fog, cpu * ((started <= start) & (finished > start)), fogs) / capacity
        rows.append((loads.mean(), loads.var(), np.ptp(loads)))
    monitor = LoadMonitor(fogs, 3.0, 18.0)
    for time, index in sorted(zip(np.append(started, finished).tolist(), np.tile(fog, 2).tolist(), strict=True)):
        is_running = (fog == index) & (started <= time) & (finished > time)
        monitor.record_load(index, float(cpu[is_running].sum() / capacity[index]), time)
    assert list(monitor.compute_metrics().values()) == pytest.approx(np.mean(rows, axis=0))


@pytest.mark.parametrize("trace", [True, False])
def test_failed_task_is_not_served(trace):
    # Task 0 runs 0-2. Task 1 waits, starts at 2 and fails at 3. Task 2 starts in the cloud after 1 s.
    class ThirdToCloudPolicy(fogsim.Policy):
        def at_device(self, decision):
            return decision.cloud if decision.task.id == 2 else decision.fogs[0]

    fogs = {"failures": {"outages": [{"at": 3, "lasts": 1}]}}
    config = make_small_scenario([0, 0, 5], fogs=fogs, app={"runtime": 2}, cloud={"startup": 1})
    run = fogsim.run(config, policy=ThirdToCloudPolicy, trace=trace)
    expected = {
        "failed": 1,
        "delay_mean": 0.5,
        "delay_p99": 0.99,
        "wait_mean": 0.5,
        "fog_share": 0.5,
        "cloud_share": 0.5,
    }
    expected |= {"beneficial_users": 1 / 3}
    assert {key: run.metrics[key] for key in expected} == pytest.approx(expected)
    if trace:
        assert run.metrics_by("node").loc["fog-0", "delay_mean"] == 0
        assert run.metrics_by("status").loc["failed", ["delay_mean", "fog_share"]].isna().all()
        assert run.task_series(step=5, end=10)["delay_mean"].tolist() == [0, 1]
        assert max(build_distribution_charts(run)[0].traces[0]["x"]) == 1


def compute_metrics_from_tables(run, warmup):
    tasks = run.tasks[run.tasks.created >= warmup]
    served = tasks[tasks.started.notna() & (tasks.status != "failed")]
    delay, response = served.started - served.created, tasks.completed - tasks.created
    metrics = {status: (tasks.status == status).sum() for status in ("done", "late", "dropped", "failed")}
    metrics |= {"delay_mean": delay.mean(), "delay_p95": delay.quantile(0.95), "response_p50": response.median()}
    metrics |= {"wait_mean": (served.started - served.arrived).mean(), "fog_share": (served.tier == "fog").mean()}
    metrics |= {f"{key}_mean": tasks[key].mean() for key in ("forwards", "retries", "handovers") if key in tasks}
    if "cost" in tasks:
        metrics["cost"] = tasks.cost.sum()
    if "energy_device" in tasks:
        idle_power = run.nodes.query("kind == 'device'").idle_power.sum()
        period = fogsim.load_scenario(run.scenario).duration - warmup
        metrics["energy_device"] = tasks.energy_device.sum() + idle_power * period
    return metrics


def check_untraced_metrics(config, **options):
    simulation = fogsim.Simulation(config, **options)
    traced, untraced = simulation.run(), fogsim.Simulation(config, trace=False, **options).run()
    expected = compute_metrics_from_tables(traced, simulation.scenario.warmup)
    assert {key: untraced.metrics[key] for key in expected} == pytest.approx(expected, rel=1e-9, nan_ok=True)
    assert untraced.metrics.keys() == traced.metrics.keys() - {"delay_lower_bound"}
    assert (untraced.notices, untraced.table_names) == (traced.notices, ["nodes", "links"])
    return expected


@given(SCENARIOS, st.sampled_from(["nearest", "fran"]))
def test_untraced_metrics_match_task_table(config, policy):
    check_untraced_metrics(config, policy=policy)


def test_untraced_metrics_match_task_table_across_batches():
    overrides = {"duration": 110, "warmup": 10, "retries": 1, "devices.mobility": {"speed": 50}, "devices.count": 160}
    overrides |= {
        "fogs.failures": {"up": {"exponential": 20}, "down": 2},
        "fogs.price": 1,
        "apps.arrivals": {"poisson": 1},
    }
    overrides |= {"devices.power": {"idle": 1, "busy": 2, "transmit": 1}, "apps.runtime": 1, "apps.output": 1e4}
    expected = check_untraced_metrics("hfco", policy="nearest", overrides=overrides)
    assert min(expected[key] for key in ("failed", "retries_mean", "handovers_mean", "cost", "energy_device")) > 0


def test_untraced_run_keeps_no_records():
    simulation = fogsim.Simulation("vehicular", overrides={"duration": 5, "warmup": 0}, trace=False)
    simulation.env.run(until=5)
    simulation.model.engine.recorder.flush_records()
    collector = simulation.model.collector
    assert collector.accumulator.statuses.sum() > 0
    assert (collector.task_table, collector.hops.batches, collector.hops.blocks) == (None, [], [])


def test_trace_of_untraced_run_names_no_trace_option(cli):
    assert cli("run", "hfco", "--set", "duration=10 s", "--no-trace", "--out", "out").status == 0
    assert cli("report", "out").status == 0
    assert "--no-trace" in cli("trace", "out").err


def test_task_columns_are_not_aliased():
    tasks = fogsim.run(make_small_scenario()).tasks
    tasks.loc[0, ["cpu", "ended"]] = 7
    assert tasks.loc[0, ["memory", "due", "completed"]].fillna(-1).tolist() == [-1, -1, 1]
