"""The trace analyses under the compute models: hand-calculated timelines, and invariants of busy networks."""

import numpy as np
import pandas as pd
import pytest
from model_results import HalvingPolicy, get_rows, make_preemption_scenario, make_split_scenario
from model_scenarios import MODEL_OVERRIDES, NETWORK, EarliestCompletionPolicy
from small import make_single_task_apps, make_small_scenario

import fogsim

DROP = {"on_deadline": "drop"}


def get_nonzero_parts(run, task=0):
    row = run.breakdown.loc[task].drop("total")
    return pytest.approx(row[row != 0].to_dict())


def test_suspension_is_a_part_an_event_and_a_wait():
    run = fogsim.run(make_preemption_scenario(deadline=5), policy="nearest")
    assert get_nonzero_parts(run) == {"execution": 4, "suspended": 2}
    assert run.causes[0] == "late: suspended" and "is suspended" in repr(run.explain(0))
    events = run.trace(event=["started", "suspended", "resumed", "finished"])
    assert get_rows(events, "time", "event", "task") == [
        *((0, "started", 0), (1, "suspended", 0), (1, "started", 1)),
        *((3, "finished", 1), (3, "resumed", 0), (6, "finished", 0)),
    ]
    assert get_rows(run.fog_series(2, end=6), "load", "running", "queued") == [(1, 1, 0.5), (1, 1, 0.5), (1, 1, 0)]


def test_task_dropped_while_suspended():
    run = fogsim.run(make_preemption_scenario(deadline=2.5, **DROP), policy="nearest")
    assert get_nonzero_parts(run) == {"execution": 1, "suspended": 1.5}
    assert run.trace(task=0)["event"].tolist()[-2:] == ["suspended", "dropped"]
    assert run.causes[0] == "dropped: deadline" and "its deadline passed" in repr(run.explain(0))


def test_sharing_is_a_part_and_load_is_at_most_one():
    config = make_small_scenario([0, 1], fogs={"sharing": "fair"}, app={"runtime": 2, "deadline": 2.5})
    run = fogsim.run(config, policy="nearest")
    assert get_nonzero_parts(run) == {"execution": 2, "sharing": 1}
    assert run.causes.tolist() == ["late: sharing"] * 2 and "of its demand" not in repr(run.explain(0))
    assert get_rows(run.fog_series(2, end=6), "load", "running") == [(1, 1.5), (1, 1.5), (0, 0)]


def test_slot_waits_follow_propagation_startup_and_execution():
    link = {"bandwidth": 1e6, "latency": 0.1}
    config = make_small_scenario(
        app={"input": 3e5, "runtime": 1.25}, links={"access": link, "cloud": link | {"latency": 0.2}}, time_slot=1
    )
    run = fogsim.run(config | {"cloud": {"startup": 0.5}}, policy="cloud-only")
    expected = {"transmission": 0.6, "propagation": 0.3, "startup": 0.5, "execution": 1.25}
    assert get_nonzero_parts(run) == expected | {"slot_wait": 0.6 + 0.5 + 0.5 + 0.75}
    assert run.link_series(1, end=1)["utilization"].max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("deadline", "expected"),
    [
        (0.5, {"link_queueing": 0.5}),
        (1.5, {"link_queueing": 1, "transmission": 0.5}),
        (2.25, {"link_queueing": 1, "transmission": 1, "propagation": 0.25}),
        (3, {"link_queueing": 1, "transmission": 1, "propagation": 0.5, "node_queueing": 0.5}),
        (4, {"link_queueing": 1, "transmission": 1, "propagation": 0.5, "node_queueing": 1, "execution": 0.5}),
        (6, dict(link_queueing=1, transmission=1, propagation=0.5, node_queueing=1, execution=2, **{"return": 0.5})),
    ],
)
def test_breakdown_ends_at_the_deadline(deadline, expected):
    task = {"runtime": 2, "input": 1e6}
    apps = make_single_task_apps((0, task), (0, task | DROP | {"output": 1e6, "deadline": deadline}))
    config = make_small_scenario(apps=apps, links={"access": {"bandwidth": 1e6, "latency": 0.5}})
    run = fogsim.run(config, policy="nearest")
    assert get_nonzero_parts(run, 1) == expected
    assert run.link_series(10, end=10)["queued"].sum() * 10 == pytest.approx(expected["link_queueing"])


def test_task_dropped_during_retry_delay_is_lost():
    config = make_small_scenario(
        app={"input": 1e6, "runtime": 5, "deadline": 4, **DROP},
        fogs={"failures": {"up": 2, "down": 50}},
        retries={"limit": 1, "delay": 10},
    )
    assert get_nonzero_parts(fogsim.run(config, policy="nearest")) == {"lost": 4}


def test_finite_cloud_starts_up_and_then_queues():
    run = fogsim.run(make_small_scenario([0, 0.25], cloud={"cpus": 1, "startup": 2}), policy="cloud-only")
    assert get_nonzero_parts(run, 1) == {"startup": 2, "node_queueing": 0.75, "execution": 1}


def test_split_task_follows_its_critical_part():
    run = fogsim.run(make_split_scenario(), policy=HalvingPolicy(), record_decisions=True)
    assert get_nonzero_parts(run) == {"transmission": 1.5, "execution": 3, "return": 0.75}
    spans = run.journeys().spans(["execution"], all_subtasks=True)
    assert get_rows(spans, "subtask", "node", "start", "end") == [
        ("part-1", "fog-0", 1.5, 4.5),
        ("part-0", "device-0", 0, 1),
    ]
    assert get_rows(run.events, "event", "node")[:2] == [("created", "device-0"), ("split", "device-0")]
    assert run.decisions.loc[run.decisions["chosen"], "candidate"].tolist() == ["fog-0"]
    assert "was done on device-0 and fog-0 in 5.25 s" in repr(run.explain(0))
    assert "its largest part is marked" in repr(run.explain(0))


def test_series_steps_are_whole_slots():
    config = make_small_scenario(app={"arrivals": {"bernoulli": 1}, "runtime": 0.05}, duration=5, time_slot=0.1)
    assert fogsim.run(config, policy="nearest").task_series(end=4)["arrival_rate"][:-1].tolist() == pytest.approx(
        [10] * 39
    )


def test_peer_has_its_own_tier_and_uses_the_senders_uplink():
    class PeerPolicy(fogsim.Policy):
        def at_device(self, decision):
            return decision.peers[0]

    devices = {"count": 2, "cpu_speed": 1e9, "placement": [[0, 0], [0, 5]], "peers": {"nearby": 1}}
    config = make_small_scenario(devices=devices, app={"input": 1e6, "output": 5e5})
    run = fogsim.run(config, policy=PeerPolicy(), record_decisions=True)
    assert run.tasks["tier"].tolist() == ["peer"] * 2 and run.metrics["peer_share"] == 1
    assert get_nonzero_parts(run) == {"transmission": 1, "execution": 1, "return": 0.5}
    assert get_rows(run.link_series(2.5, end=2.5), "link", "utilization") == [
        ("device-0 uplink", 0.6),
        ("device-1 uplink", 0.6),
    ]
    assert run.metrics_by("node").at["(peer)", "tasks"] == 2
    assert run.decisions.loc[run.decisions["chosen"], "candidate"].tolist() == ["device-1", "device-0"]


@pytest.mark.parametrize("model", ["preemption", "slots", "tiers", "split", "combined"])
def test_analyses_agree_with_metrics_and_survive_storage(model, tmp_path):
    options = {"policy": EarliestCompletionPolicy(), "overrides": MODEL_OVERRIDES[model] | {"warmup": 1}}
    run = fogsim.run(NETWORK, **options)
    untraced = fogsim.run(NETWORK, trace=False, **options).metrics
    assert untraced == pytest.approx({key: run.metrics[key] for key in untraced}, nan_ok=True)
    by_app = run.metrics_by("app").iloc[0].drop(["energy_device", "energy_fog", "energy_cloud"], errors="ignore")
    assert by_app.filter(run.metrics).to_dict() == pytest.approx(pd.Series(run.metrics).filter(by_app.index).to_dict())
    parts = run.breakdown.drop(columns="total")
    assert (parts >= 0).all(axis=None)
    assert (parts.sum(axis=1) == run.tasks["ended"] - run.tasks["created"]).all()
    assert run.fog_series(0.5, start=1, end=6)["load"].mean() == pytest.approx(run.metrics["utilization"])
    assert np.isnan(run.metrics["delay_lower_bound"])

    stored = fogsim.load(run.save(tmp_path / "run"))
    assert stored.manifest["format_version"] == 2
    slowest = stored.slowest(3)
    assert (slowest[parts.columns].to_numpy() == parts.loc[slowest["task"]].to_numpy()).all()
    assert repr(stored.explain(slowest["task"][0])) == repr(run.explain(slowest["task"][0]))
    assert stored.events.equals(run.events) and stored.executions.equals(run.executions)
