"""The tables and metrics of sharing, preemption, deadline drops, slots, split tasks and batteries, by hand."""

import math

import pytest
from model_results import HalvingPolicy, get_rows, make_preemption_scenario, make_split_scenario
from small import make_single_task_apps, make_small_scenario

import fogsim


def test_plain_executions_are_derived():
    run = fogsim.run(make_small_scenario([0, 0.5]))
    assert get_rows(run.executions, "task", "node", "start", "end", "cycles", "cpu") == [
        (0, "fog-0", 0, 1, 1e9, 1e9),
        (1, "fog-0", 1, 2, 1e9, 1e9),
    ]
    assert run.table_names == ["tasks", "hops", "nodes", "links"] and run.subtasks.empty
    assert list(run.tasks["tier"].cat.categories) == ["local", "fog", "cloud"] and "peer_share" not in run.metrics
    assert not {"battery", "deadline"} & set(run.tasks["reason"].cat.categories)


def test_preemption_records_each_segment():
    run = fogsim.run(make_preemption_scenario(), policy="nearest")
    assert get_rows(run.executions, "task", "start", "end", "cycles") == [
        (0, 0, 1, 1e9),
        (0, 3, 6, 3e9),
        (1, 1, 3, 2e9),
    ]


def test_started_and_dropped_task_is_not_served():
    run = fogsim.run(make_small_scenario([0, 0.25], app={"deadline": 1.5, "on_deadline": "drop"}), policy="nearest")
    assert run.tasks["started"].tolist() == [0, 1] and run.metrics["dropped"] == 1
    assert (run.metrics["delay_mean"], run.metrics["wait_mean"]) == (0, 0)


def test_split_task_has_the_delay_of_its_last_part():
    config = make_split_scenario([0, 1])
    run, untraced = (fogsim.run(config, policy=HalvingPolicy(), trace=trace) for trace in (True, False))
    assert get_rows(run.subtasks, "subtask", "node", "ready", "arrived", "started", "finished", "critical")[2:] == [
        ("part-0", "device-0", 1, 1, 1, 2, False),
        ("part-1", "fog-0", 1, 3, 4.5, 7.5, True),
    ]
    assert run.hops["subtask"].tolist() == ["part-1"] * 4
    for metrics in (run.metrics, untraced.metrics, run.metrics_by("app").iloc[0]):
        assert (metrics["delay_mean"], metrics["wait_mean"]) == (2.5, 0.75)


def test_slotted_shared_execution_has_its_work_end():
    apps = make_single_task_apps((0, {"runtime": 0.25}), (0, {"runtime": 1.25}))
    run = fogsim.run(make_small_scenario(fogs={"sharing": "fair"}, apps=apps, time_slot=1), policy="nearest")
    assert run.executions["end"].tolist() == [1, 2]
    assert run.executions["work_end"].tolist() == pytest.approx([0.5, 1.75])


def test_depleted_device_uses_exactly_its_battery():
    device = {"count": 1, "cpus": 1, "cpu_speed": 1e9, "power": {"idle": 1, "busy": 3}}
    config = make_small_scenario([0, 7.5, 50])
    config["devices"] = [device | {"name": "small", "battery": 11}, device | {"name": "large", "battery": 1000}]
    run = fogsim.run(config, policy="local-only")
    assert run.metrics["battery_lifetime_min"] == pytest.approx(8) and run.metrics["battery_depleted_share"] == 0.5
    assert run.metrics["energy_device"] == pytest.approx(11 + 100 + 3 * 2)
    assert run.changes["losses"]["reason"].tolist() == ["battery"]
    config["devices"] = config["devices"][1]
    assert math.isnan(fogsim.run(config, policy="local-only").metrics["battery_lifetime_min"])


def test_fog_energy_under_kappa_follows_the_shared_rate():
    run = fogsim.run(make_small_scenario([0, 0], fogs={"sharing": "fair", "power": {"kappa": 1e-27}}), policy="nearest")
    assert run.metrics_by("node").at["fog-0", "energy_fog"] == pytest.approx(2e9 * 1e-27 * 5e8**2)


def test_attempt_lost_while_suspended_has_not_finished():
    config = make_preemption_scenario() | {"retries": {"limit": 1, "delay": 2}}
    run = fogsim.run(config, policy="nearest", overrides={"fogs.failures": {"up": 2, "down": 50}})
    assert run.trace(task=0, end=2)["event"].tolist()[-2:] == ["suspended", "lost"]
    assert run.fog_series(2, end=2)["queued"].tolist() == [0.5]


def test_chosen_cpu_has_no_lower_bound():
    class HalfCorePolicy(fogsim.Policy):
        def at_device(self, decision):
            return fogsim.Choice(decision.fogs[0], cpu=5e8)

    config = make_small_scenario(app={"cycles": 1e9})
    assert fogsim.run(config, policy="nearest").metrics["delay_lower_bound"] == 0
    assert math.isnan(fogsim.run(config, policy=HalfCorePolicy()).metrics["delay_lower_bound"])
