"""Timelines worked by hand."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small import TIME_COLUMNS, FixedRoutePolicy, make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim


def test_tasks_queue_on_uplink_then_core():
    run = fogsim.run(Path(__file__).with_name("timeline.yaml"))
    assert_allclose(run.tasks[TIME_COLUMNS], [[0, 1.1, 1.1, 5.1, 5.7], [0.5, 2.1, 5.1, 9.1, 9.7]])
    first = run.events[run.events["task"] == 1]
    assert list(zip(first["event"], first["time"].round(9), strict=True)) == [
        *[("created", 0.5), ("sent", 1), ("received", 2.1), ("queued", 2.1), ("started", 5.1)],
        *[("finished", 9.1), ("sent", 9.1), ("received", 9.7), ("completed", 9.7)],
    ]


LINKS = {
    "access": {"bandwidth": 1e6, "latency": 0.01},
    "backbone": {"bandwidth": 1e7, "latency": 0.02},
    "cloud": {"bandwidth": 2e6, "latency": 0.1},
}
SIZES = {"input": 1e6, "output": 2e5}


def test_cloud_route_skips_fog_decision():
    class CloudWithoutFogDecision(fogsim.Policy):
        def at_device(self, decision):
            return decision.cloud

        def at_fog(self, decision):
            raise AssertionError

    config = make_small_scenario(
        **make_linear_placement(2), app={"cycles": 8e9, **SIZES}, links=LINKS, cloud={"startup": 2, "cpu_speed": 4e9}
    )
    run = fogsim.run(config, policy=CloudWithoutFogDecision())
    # Up 1.01 + 0.6; start-up 2; run 2; back 0.2 + 0.21.
    assert_allclose(run.tasks[TIME_COLUMNS], [[0, 1.61, 3.61, 5.61, 6.02]])
    assert run.hops["target"].tolist() == ["fog-0", "cloud", "fog-0", "device-0"]
    assert run.tasks[["tier", "forwards"]].values.tolist() == [["cloud", 0]]


def test_result_uses_fastest_route():
    edges = [[0, 1], [1, 2], [2, 3], [3, 0], [2, 4]]
    config = make_small_scenario(
        **make_linear_placement(5), app=SIZES, links=LINKS, topology={"edges": edges}, max_forwards=3
    )
    run = fogsim.run(config, policy=FixedRoutePolicy("fog-0", "fog-1", "fog-2", "fog-3"))
    # Up 1.01 and 3 x 0.12; run 1; back 0.04 and 0.21.
    assert_allclose(run.tasks[TIME_COLUMNS], [[0, 1.37, 1.37, 2.37, 2.62]])
    assert run.hops["target"].tolist() == ["fog-0", "fog-1", "fog-2", "fog-3", "fog-0", "device-0"]
    assert run.tasks["forwards"].tolist() == [3]
    assert run.events.query("event == 'forwarded'")["peer"].tolist() == ["fog-1", "fog-2", "fog-3"]


@pytest.mark.parametrize(("output", "return_route"), [(1e3, ["b", "a"]), (1e6, ["a"])])
def test_fastest_route_depends_on_size(output, return_route):
    import networkx as nx

    graph = nx.Graph()
    graph.add_edge("a", "b", bandwidth=1e5, latency=0.001)
    graph.add_edge("b", "c", bandwidth=1e5, latency=0.001)
    graph.add_edge("a", "c", bandwidth=1e9, latency=0.5)
    config = make_small_scenario(fogs={"count": 3}, app={"output": output}, topology=graph)
    assert fogsim.run(config, policy=FixedRoutePolicy("a", "c")).hops["target"].tolist() == [
        "a",
        "c",
        *return_route,
        "device-0",
    ]


def test_link_order_follows_arrival_time():
    # The second task is created later, but its small input reaches the cloud link first.
    apps = make_single_task_apps((0, {"runtime": 1, "input": 2e6}), (0.5, {"runtime": 1, "input": 1e6}))
    devices = [{"name": "p", "count": 1, "apps": ["a0"]}, {"name": "q", "count": 1, "apps": ["a1"]}]
    config = make_small_scenario(apps=apps, policy="cloud-only") | {"devices": devices}
    assert_allclose(fogsim.run(config).tasks["arrived"], [4.5, 2.5])


def test_device_links_are_shared_between_fogs():
    config = make_small_scenario(
        [0, 0], **make_linear_placement(2), app={"input": 1e6, "output": 3e6}, policy="round-robin"
    )
    tasks = fogsim.run(config).tasks
    assert tasks["node"].tolist() == ["fog-0", "fog-1"]
    assert_allclose(tasks[TIME_COLUMNS], [[0, 1, 1, 2, 5], [0, 2, 2, 3, 8]])


def test_empty_request_has_latency_and_empty_result_is_skipped():
    assert_allclose(fogsim.run(make_small_scenario(links=LINKS)).tasks[TIME_COLUMNS], [[0, 0.01, 0.01, 1.01, 1.01]])


def test_partial_grant_extends_runtime():
    apps = make_single_task_apps(
        (0, {"cpu": 7e9, "runtime": 10}), (1, {"cpu": 4e9, "runtime": 3}), (2, {"cpu": 1e9, "runtime": 1})
    )
    tasks = fogsim.run(make_small_scenario(fogs={"cpus": 10, "min_share": 0.5}, apps=apps)).tasks
    assert_allclose(tasks[["started", "finished", "cpu_granted"]], [[0, 10, 7e9], [1, 5, 3e9], [5, 6, 1e9]])


def test_memory_shortage_reduces_cpu_grant():
    apps = make_single_task_apps((0, {"memory": 60, "runtime": 10}), (1, {"memory": 80, "cycles": 1e9}))
    tasks = fogsim.run(make_small_scenario(fogs={"cpus": 4, "memory": 100, "min_share": 0.5}, apps=apps)).tasks
    assert_allclose(tasks.loc[1, ["started", "finished", "cpu_granted"]].tolist(), [1, 3, 5e8])


def test_head_of_line_blocking():
    apps = make_single_task_apps((0, {"runtime": 5}), (1, {"cpu": 2e9, "runtime": 1}), (2, {"runtime": 1}))
    assert fogsim.run(make_small_scenario(fogs={"cpus": 2}, apps=apps)).tasks["started"].tolist() == [0, 5, 6]


@pytest.mark.parametrize(
    ("discipline", "starts"),
    [
        ("fifo", [10, 13, 14]),
        ("shortest-first", [13, 10, 11]),
        ("earliest-deadline", [12, 15, 10]),
        ("priority", [11, 10, 14]),
        (lambda task: -task.created, [13, 12, 10]),
    ],
)
def test_queue_disciplines(discipline, starts):
    apps = make_single_task_apps(
        (0, {"runtime": 10}),
        (1, {"runtime": 3, "deadline": 50, "priority": 1}),
        (2, {"runtime": 1, "priority": -1}),
        (3, {"runtime": 2, "deadline": 20, "priority": 1}),
    )
    tasks = fogsim.run(make_small_scenario(fogs={"queue": {"discipline": discipline}}, apps=apps)).tasks
    assert tasks["started"].tolist() == [0, *starts]


@pytest.mark.parametrize(("limit", "done"), [(0, 1), (2, 3)])
def test_queue_limit_counts_waiting_tasks(limit, done):
    tasks = fogsim.run(make_small_scenario([0] * 4, fogs={"queue": {"limit": limit}})).tasks
    assert tasks["status"].tolist() == ["done"] * done + ["dropped"] * (4 - done)
    assert tasks["reason"].dropna().tolist() == ["queue-full"] * (4 - done)


def test_oversized_task_is_dropped_without_blocking():
    apps = make_single_task_apps((0, {"cpu": 2.1e9, "runtime": 1}), (0, {"cpu": 2e9, "runtime": 1}))
    tasks = fogsim.run(make_small_scenario(fogs={"min_share": 0.5}, apps=apps)).tasks
    assert tasks["reason"][0] == "never-fits"
    assert tasks["finished"][1] == 2


def test_deadline_applies_to_completion_time():
    apps = make_single_task_apps(
        (0.1, {"runtime": 0.2, "deadline": 0.6, "output": 4e5}),  # Exactly in time, whatever the rounding.
        (10, {"runtime": 1, "slack": 0.3, "output": 4e5}),
        (20, {"cycles": 1e9, "cpu": 5e8, "slack": 1}),
    )
    tasks = fogsim.run(make_small_scenario(apps=apps)).tasks
    assert tasks["status"].tolist() == ["done", "late", "done"]
    assert_allclose(tasks[["due", "completed"]], [[0.7, 0.7], [11.3, 11.4], [23, 22]])


def test_when_idle_runs_fitting_tasks_locally():
    apps = make_single_task_apps(
        (0, {"cpu": 2e9, "runtime": 1}), (1, {"runtime": 2}), (2, {"runtime": 1}), (4, {"runtime": 1})
    )
    devices = {"cpu_speed": 1e9, "run_locally": "when-idle"}
    tasks = fogsim.run(make_small_scenario(devices=devices, apps=apps, policy="cloud-only")).tasks
    assert tasks["tier"].tolist() == ["cloud", "local", "cloud", "local"]


def test_local_tasks_queue_without_transfers():
    run = fogsim.run(
        make_small_scenario([0, 1], devices={"cpu_speed": 5e8}, app={"cycles": 1e9, **SIZES}, policy="local-only")
    )
    assert_allclose(run.tasks[TIME_COLUMNS], [[0, 0, 0, 2, 2], [1, 1, 2, 4, 4]])
    assert run.hops.empty


def test_out_of_range_device_runs_locally_or_drops():
    devices = [
        {"name": n, "placement": [[900, 0]], "range": 100, **options}
        for n, options in (("p", {}), ("q", {"cpu_speed": 1e9}))
    ]
    run = fogsim.run(make_small_scenario(fogs={"placement": [[0, 0]]}) | {"devices": devices})
    assert run.tasks["status"].tolist() == ["dropped", "done"]
    assert run.tasks["reason"][0] == "out-of-range"
    assert "2 of 2 devices are out of every fog's range" in run.notices[0]


def test_choice_sets_not_before_and_min_share():
    class DelayedStartPolicy(fogsim.Policy):
        def at_device(self, decision):
            return fogsim.Choice(decision.fogs[0], not_before=2, min_share=1)

        def at_fog(self, decision):
            return decision.here

    config = make_small_scenario([0, 1], fogs={"cpus": 3, "min_share": 0.5}, app={"cpu": 2e9})
    assert_allclose(fogsim.run(config, policy=DelayedStartPolicy()).tasks[["arrived", "started"]], [[0, 2], [1, 3]])


def test_endless_user_process_interleaves_with_tasks():
    simulation = fogsim.Simulation(make_small_scenario([0.5, 0.5, 3.2], app={"runtime": 2}, duration=4))
    observed = []

    def monitor_fog(env, fog):
        while True:
            observed.append((env.now, fog.running, fog.queued))
            yield env.timeout(1)

    simulation.env.process(monitor_fog(simulation.env, simulation.world.fogs[0]))
    simulation.env.run(until=2.2)
    assert simulation.env.now == 2.2
    run = simulation.run()
    assert observed == [(0, 0, 0), (1, 1, 1), (2, 1, 1), (3, 1, 0), (4, 1, 1), (5, 1, 0), (6, 1, 0)]
    assert np.array_equal(run.tasks["finished"], [2.5, 4.5, 6.5])
