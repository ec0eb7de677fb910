"""With no `retries.delay`, a retry that an outage blocks waits for its end."""

from pathlib import Path

import invariants
import pytest
from builders import FOG, make_scenario
from small import FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim


def make_outages(*intervals, of=()):
    return {"outages": [{"at": start, "lasts": end - start, "of": list(of)} for start, end in intervals]}


def run_with_retry(document, overrides, policy=None):
    simulation = fogsim.Simulation(document, policy=policy, overrides={"retries": 1} | overrides)
    run = simulation.run()
    invariants.check_resources_are_released(simulation.world)
    assert simulation.env.event_queue.sequence < 5000
    return run


def get_outcome(run):
    return run.tasks.loc[0, ["status", "retries", "ended"]].tolist()


@pytest.mark.parametrize(
    "sections",
    [
        {"fogs": FOG | {"failures": make_outages((0.5, 5.5))}},
        {"links": {"cloud": {"failures": make_outages((0, 5))}}, "policy": "cloud-only"},
    ],
    ids=["fog", "cloud-link"],
)
def test_retry_waits_for_end_of_outage(sections):
    run = fogsim.run(make_scenario(retries=1, **sections))
    assert run.tasks.status.tolist() == ["done"]
    assert not run.notices


@pytest.mark.parametrize(
    ("overrides", "completion_time"),
    [
        ({"fogs.failures": make_outages((0.5, 5))}, 7),
        ({"links.access.failures": make_outages((0.5, 5))}, 7),
        ({"fogs.failures": make_outages((0.5, 5), (4, 8))}, 10),
        ({"fogs.failures": make_outages((0.5, 5), (7, 9)), "links.access.failures": make_outages((4, 8))}, 11),
        ({"fogs.failures": make_outages((0.5, 5)), "links.access.failures": make_outages((5, 8))}, 10),
        ({"fogs.failures": make_outages((0.5, 1e12))}, 1e12 + 2),
        # The retry reaches the fog at 2 s, and waits there for the cloud link.
        ({"links.cloud.failures": make_outages((0, 5)), "policy": "cloud-only"}, 7),
    ],
    ids=["fog", "access", "overlapping", "chained", "adjacent", "long", "cloud-link"],
)
def test_blocked_retry_resumes_when_outages_end(overrides, completion_time):
    run = run_with_retry(make_small_scenario(app={"input": 1e6}), overrides)
    assert get_outcome(run) == ["done", 1, completion_time]
    assert len(run.table("losses")) == 1
    assert run.breakdown.loc[0, "held"] == 0


def test_result_of_retry_waits_for_access_link():
    overrides = {"fogs.failures": make_outages((0.5, 1)), "links.access.failures": make_outages((1.5, 9))}
    run = run_with_retry(make_small_scenario(app={"output": 1e6}), overrides)
    assert get_outcome(run) == ["done", 1, 10]
    assert run.breakdown.loc[0, ["lost", "execution", "return"]].tolist() == [1, 1, 8]


def test_result_of_retry_waits_for_backbone():
    # The retry runs on fog-1 from 1 s to 2 s, and then has no route to fog-0, the only fog in its device's range.
    overrides = {
        "devices.nearby": 1,
        "fogs.failures": make_outages((0.5, 1), of=["fog-0"]),
        "links.access.failures": make_outages((0, 0.75)),
        "links.backbone.failures": make_outages((1.5, 6)),
        "links.cloud.failures": make_outages((0, 50)),
    }
    run = run_with_retry(
        make_small_scenario(**make_linear_placement(2), app={"output": 1e6}),
        overrides,
        FixedRoutePolicy("fog-0", "fog-1"),
    )
    assert get_outcome(run) == ["done", 1, 8]


def test_new_outage_fails_waiting_retry():
    overrides = {"links.cloud.failures": make_outages((0, 5)), "fogs.failures": make_outages((3, 4))}
    assert get_outcome(run_with_retry(make_small_scenario(), overrides, "cloud-only")) == ["failed", 1, 3]


def test_blocked_retries_keep_their_order():
    run = run_with_retry(make_small_scenario([1, 2, 3]), {"fogs.failures": make_outages((0, 5))})
    assert run.tasks["started"].tolist() == [5, 6, 7]


def test_held_retry_is_decided_again_after_outage():
    class CloudAtNextTick(fogsim.Policy):
        tick, decision = 2, None

        def at_device(self, decision):
            self.decision = decision
            return fogsim.HOLD

        def on_tick(self, world):
            if decision := self.decision:
                self.decision = None
                decision.settle(world.cloud)

    # Settled at 2 s and lost at 2.5 s; the retry is held, and then blocked from 4 s to 7 s.
    overrides = {"links.cloud.failures": make_outages((2.5, 2.75)), "links.access.failures": make_outages((3, 7))}
    overrides["links.cloud.latency"] = 1
    assert get_outcome(run_with_retry(make_small_scenario(), overrides, CloudAtNextTick)) == ["done", 1, 10]


@pytest.mark.parametrize(("fog_x", "reason"), [(1000, None), (5000, "out-of-range")], ids=["other-fog", "out-of-range"])
def test_blocked_retry_resumes_after_device_moves(working_directory, fog_x, reason):
    # At 5 s the device leaves the range of fog-0, and enters that of a fog at 1000 m.
    Path("track.csv").write_text("time,device,x,y\n0,car,0,0\n10,car,1000,0\n99,car,1000,0\n")
    mobility = {"file": "track.csv", "units": {"time": "s", "x": "m", "y": "m"}}
    fogs = {"count": 2, "placement": [[0, 0], [fog_x, 0]], "failures": make_outages((0, 1e9), of=["fog-0"])}
    document = make_small_scenario(
        fogs=fogs, devices={"count": None, "range": 500, "mobility": mobility}, app={"runtime": 0}
    )
    tasks = run_with_retry(document, {}).tasks
    assert 5 <= tasks["ended"][0] <= 5.25
    assert tasks["reason"].dropna().tolist() == ([reason] if reason else [])


@pytest.mark.parametrize(("retries", "status"), [(1, "done"), ({"limit": 1, "delay": "0 s"}, "failed")])
def test_resolved_scenario_keeps_delay_or_its_absence(retries, status):
    run = fogsim.run(make_small_scenario(fogs={"failures": make_outages((0.5, 5))}, retries=retries))
    assert [*run.tasks["status"], *fogsim.run(run.scenario).tasks["status"]] == [status] * 2
