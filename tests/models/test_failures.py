import numpy as np
import pytest
from numpy.testing import assert_allclose
from small import TIME_COLUMNS, FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim
from fogsim.policies.fog import BUILT_IN


def make_outage(start_time, duration, *node_names):
    return {"outages": [{"at": start_time, "lasts": duration, "of": list(node_names)}]}


def test_outage_fails_running_queued_and_in_transit_tasks():
    # At 3.5 s one task runs, one is queued and one is uploading. The fourth has no fog, and the fifth an idle one.
    document = make_small_scenario(
        [0, 0, 3, 4, 6], fogs={"failures": make_outage(3.5, 2)}, app={"runtime": 5, "input": 1e6}, duration=10
    )
    run = fogsim.run(document)
    assert run.tasks["status"].tolist() == ["failed"] * 4 + ["done"]
    assert run.tasks["reason"].dropna().tolist() == ["node-down"] * 4
    assert_allclose(
        run.tasks[["started", "finished", "ended"]].fillna(-1),
        [[1, -1, 3.5], *[[-1, -1, 3.5]] * 2, [-1, -1, 4], [7, 12, 12]],
    )
    assert_allclose([run.metrics[key] for key in ("availability", "utilization")], [0.8, (2.5 + 3) / 10])
    assert run.events.query("event in ['down', 'up']")[["time", "node"]].values.tolist() == [
        [3.5, "fog-0"],
        [5.5, "fog-0"],
    ]
    assert_allclose(run.hops.loc[2, ["sent", "cleared", "received"]].astype(float), [3, 3.5, np.nan])


def test_retry_starts_at_device_and_avoids_failed_fog():
    sections = make_linear_placement(2)
    sections["fogs"] |= {"failures": make_outage(3, 50, "fog-0")}
    run = fogsim.run(
        make_small_scenario(**sections, app={"runtime": 5, "input": 1e6}, retries={"limit": 1, "delay": 0.5})
    )
    assert_allclose(run.tasks[TIME_COLUMNS], [[0, 4.5, 4.5, 9.5, 9.5]])
    assert run.tasks[["node", "retries", "status"]].values.tolist() == [["fog-1", 1, "done"]]
    assert run.breakdown.loc[0, ["lost", "transmission", "execution"]].tolist() == [3.5, 1, 5]
    assert run.events.query("task == 0")["event"].tolist() == [
        *["created", "sent", "received", "started", "lost"],
        *["sent", "received", "started", "finished", "completed"],
    ]
    assert run.fog_series(step=10).query("time == 0")["load"].tolist() == pytest.approx([0.2, 0.5])


def test_task_fails_at_retry_limit():
    run = fogsim.run(make_small_scenario([1], fogs={"failures": make_outage(0, 99)}, retries={"limit": 2, "delay": 3}))
    assert run.tasks[["status", "retries", "ended"]].values.tolist() == [["failed", 2, 7]]


def test_failed_link_reroutes_result_and_excludes_neighbour():
    class CandidateRecorder(FixedRoutePolicy):
        def at_fog(self, decision):
            self.candidates = [fog.name for fog in decision.fogs], len(decision.neighbors)
            return super().at_fog(decision)

    document = make_small_scenario(
        [0, 5], **make_linear_placement(3), app={"runtime": 2, "output": 1e6}, topology="complete"
    )
    document["links"] = document["links"] | {
        "backbone": {"bandwidth": 1e6, "latency": 0, "failures": make_outage(1, 50, "fog-1", "fog-0")}
    }
    run = fogsim.run(document, policy=FixedRoutePolicy("fog-0", "fog-1"), overrides={"duration": 4})
    assert run.hops["target"].tolist() == ["fog-0", "fog-1", "fog-2", "fog-0", "device-0"]
    assert run.metrics["link_availability"] == pytest.approx(1 - 3 / 4 / 3)
    assert fogsim.run(document, policy=CandidateRecorder("fog-0")).policy.candidates == (["fog-2"], 2)


def test_cloud_link_outage_reroutes_or_fails_task():
    document = make_small_scenario([1], **make_linear_placement(2), app={"output": 1}, policy="cloud-only")
    run = fogsim.run(document, overrides={"links.cloud.failures": make_outage(0, 50, "fog-0")})
    assert run.hops["target"].tolist() == ["fog-0", "fog-1", "cloud", "fog-1", "fog-0", "device-0"]
    assert fogsim.run(document, overrides={"links.cloud.failures": make_outage(0, 50)}).tasks["reason"].tolist() == [
        "link-down"
    ]


@pytest.mark.parametrize("link_settings", [{}, {"sharing": "fair"}, {"model": "wifi"}], ids=str)
def test_link_is_empty_after_recovery(link_settings):
    links = {"access": {"bandwidth": 1e6, "latency": 0, "failures": make_outage(1, 1), **link_settings}}
    tasks = fogsim.run(make_small_scenario([0, 0, 3], app={"input": 5e6}, links=links)).tasks
    baseline = fogsim.run(make_small_scenario([3], app={"input": 5e6}, links=links)).tasks
    assert tasks["reason"].dropna().tolist() == ["link-down"] * 2
    assert tasks["arrived"][2] == pytest.approx(baseline["arrived"][0])


def test_result_uses_another_fog_when_access_fog_is_down():
    sections = make_linear_placement(2)
    sections["fogs"] |= {"failures": make_outage(1, 50, "fog-0")}
    run = fogsim.run(
        make_small_scenario(**sections, app={"runtime": 5, "output": 1}), policy=FixedRoutePolicy("fog-0", "fog-1")
    )
    assert run.tasks[["status", "handovers"]].values.tolist() == [["done", 1]]


def test_propagating_message_is_unaffected_by_sender_outage():
    document = make_small_scenario(
        fogs={"failures": make_outage(5, 1)}, app={"output": 1}, links={"access": {"latency": 3}}
    )
    assert fogsim.run(document).tasks["status"].tolist() == ["done"]


def test_fog_outage_fails_deferred_task():
    class DeferringPolicy(FixedRoutePolicy):
        tick = 2

        def at_fog(self, decision):
            self.deferred_decision = decision
            return fogsim.HOLD

        def on_tick(self, world):
            if world.now == 2:
                self.deferred_decision.settle(self.deferred_decision.here)

    assert fogsim.run(make_small_scenario(fogs={"failures": make_outage(1, 5)}), policy=DeferringPolicy("fog-0")).tasks[
        "ended"
    ].tolist() == [1]


@pytest.mark.parametrize("down", [{"exponential": 20}, {"uniform": [10, 30]}], ids=str)
def test_availability_matches_renewal_theory(down):
    failures = {"up": {"exponential": 100}, "down": down}
    document = make_small_scenario(fogs={"count": 10, "failures": failures}, duration=30_000)
    metrics = fogsim.run(document, overrides={"links.cloud.failures": failures}).metrics
    assert [metrics["availability"], metrics["link_availability"]] == pytest.approx([100 / 120] * 2, abs=0.012)


@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name not in ("clairvoyant", "exact")])
def test_no_policy_selects_failed_fog(policy):
    overrides = {
        "duration": 60,
        "fogs.count": 4,
        "fogs.failures": {"up": {"exponential": 10}, "down": {"exponential": 5}},
    }
    run = fogsim.run("hfco", policy=policy, overrides=overrides)
    hops = run.hops.astype({"target": str}).merge(
        run.table("outages").astype({"node": str}), left_on="target", right_on="node"
    )
    assert not ((hops["down"] < hops["queued"]) & (hops["queued"] < hops["up"])).any()
    assert np.isnan(run.metrics["delay_lower_bound"])


@pytest.mark.parametrize("policy", ["clairvoyant", "exact"])
def test_offline_baselines_reject_failures(policy):
    with pytest.raises(fogsim.FogsimError, match="failures"):
        fogsim.run(make_small_scenario(fogs={"failures": make_outage(5, 1)}), policy=policy)


@pytest.mark.parametrize(
    ("failures", "cause"),
    [
        (make_outage(1, 1, "fog0"), "did you mean 'fog-0'"),
        ({"up": 5}, "give both up and down"),
        ({"up": 1e-9, "down": 1e-9}, "above the limit"),
    ],
)
def test_invalid_failure_settings_are_rejected(failures, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        fogsim.run(make_small_scenario(fogs={"failures": failures}))


def test_task_exceeding_device_capacity_is_retried_after_outage():
    document = make_small_scenario(
        [1], fogs={"failures": make_outage(0, 2)}, devices={"cpu_speed": 1e8}, app={"cpu": 1e9}
    )
    assert fogsim.run(document).tasks[["status", "reason"]].values.tolist() == [["failed", "node-down"]]
    no_delay, delayed = (fogsim.run(document | {"retries": {"limit": 3, "delay": delay}}) for delay in (0, 0.75))
    assert no_delay.tasks[["status", "ended", "retries"]].values.tolist() == [["failed", 1, 3]]
    assert delayed.tasks[["started", "retries"]].values.tolist() == [[2.5, 2]]


@pytest.fixture
def small_outage_limit(monkeypatch):
    monkeypatch.setattr("fogsim.processes.failures.outage_limit.MAX_EXCESS_OUTAGES", 500)


PERIODIC = {"up": 1, "down": 1}


@pytest.mark.parametrize(
    "overrides",
    [
        {"apps.runtime": 1e9, "policy": "cloud-only", "fogs.failures": PERIODIC},
        {"apps.runtime": 1e9, "links.access.failures": PERIODIC},
        {"apps.runtime": 2, "fogs.failures": PERIODIC, "retries": {"limit": 1, "delay": 1e9}},
        {"fogs.failures": PERIODIC | make_outage(0.5, 1e9), "retries": 1},
    ],
    ids=["cloud-runtime", "fog-runtime", "retry-delay", "listed-outage"],
)
def test_random_outages_in_long_drain_are_rejected(small_outage_limit, overrides):
    with pytest.raises(fogsim.ScenarioError, match=r"failures: .* limit of 500 outages after the duration of 100 s"):
        fogsim.run(make_small_scenario(), overrides=overrides)


def test_provably_long_drain_is_rejected_early():
    simulation = fogsim.Simulation(
        make_small_scenario(fogs={"failures": PERIODIC}, app={"runtime": 1e9}, policy="cloud-only")
    )
    with pytest.raises(fogsim.ScenarioError, match=r"until at least 1e\+09 s"):
        simulation.run()
    assert simulation.env.now < 200


def test_long_task_terminated_by_outages_is_accepted():
    run = fogsim.run(make_small_scenario(fogs={"failures": PERIODIC}, app={"runtime": 1e9}, retries=100))
    assert run.tasks[["status", "ended"]].values.tolist() == [["failed", 201]]


def test_outages_far_beyond_expected_count_are_rejected(small_outage_limit):
    heavy_tail = {"lognormal": {"mean": 100, "std": 1e16}}
    with pytest.raises(fogsim.ScenarioError, match="variance"):
        fogsim.run(make_small_scenario(fogs={"failures": {"up": heavy_tail, "down": heavy_tail}}))


def test_outages_before_duration_are_not_excess(small_outage_limit):
    run = fogsim.run(make_small_scenario(fogs={"failures": PERIODIC}, duration=4000))
    assert run.metrics["availability"] == pytest.approx(0.5)


def test_listed_outages_are_valid_at_any_time():
    run = fogsim.run(make_small_scenario(fogs={"failures": make_outage(1e15, 8)}, app={"runtime": 2e15}, retries=1))
    assert run.tasks[["status", "started"]].values.tolist() == [["done", 1e15 + 8]]
    run = fogsim.run(make_small_scenario(fogs={"failures": {"up": 5, "down": 5} | make_outage(50, 1e15)}))
    assert run.metrics["availability"] == pytest.approx(0.25)
