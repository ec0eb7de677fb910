import networkx as nx
import numpy as np
import pytest
from builders import has_notice
from small import TIME_COLUMNS, FixedRoutePolicy, make_small_scenario

import fogsim


def make_link(bandwidth, latency):
    return {"bandwidth": bandwidth, "latency": latency}


def make_outage(start_time, duration, *node_names):
    return {"outages": [{"at": start_time, "lasts": duration, "of": list(node_names)}]}


def make_group(name, xs, **keys):
    return {"name": name, "placement": [[x, 0] for x in xs], "cpu_speed": 1e9} | keys


def make_tiered_scenario(times=(0,), **sections):
    """Return four edge fogs under two metro fogs under one core fog. The device is nearest to metro-0, then edge-0."""
    fogs = [
        make_group("core", [900]),
        make_group("metro", [1, 800], parent="core"),
        make_group("edge", [10, 100, 200, 300], parent="metro", uplink=make_link(2e6, 0.1)),
    ]
    document = make_small_scenario(times, app={"input": 1e6, "output": 2e6})
    links = {"access": make_link(1e6, 0), "backbone": make_link(4e6, 0.2), "cloud": make_link(1e7, 1)}
    return document | {"fogs": fogs, "links": links, "devices": {"placement": [[0, 0]], "attach": "edge"}} | sections


def list_links(run, kind):
    links = run.links[run.links["kind"] == kind]
    return sorted(tuple(sorted(pair)) for pair in zip(links["source"], links["target"], strict=True))


def list_route(run, task=0):
    return run.hops.loc[run.hops["task"] == task, "target"].tolist()


def test_children_link_to_parents_in_blocks_and_only_roots_link_to_cloud():
    run = fogsim.run(make_tiered_scenario())
    uplinks = [("edge-0", "metro-0"), ("edge-1", "metro-0"), ("edge-2", "metro-1"), ("edge-3", "metro-1")]
    assert list_links(run, "backbone") == [("core-0", "metro-0"), ("core-0", "metro-1"), *uplinks]
    assert list_links(run, "cloud") == [("cloud", "core-0")]
    assert run.nodes["parent"].dropna().tolist() == ["core-0"] * 2 + ["metro-0"] * 2 + ["metro-1"] * 2
    assert not run.notices


def test_parent_and_children_are_neighbors():
    class Checker(fogsim.Policy):
        def setup(self, world):
            metro = world.node("metro-0")
            assert [fog.name for fog in metro.neighbors] == ["edge-0", "edge-1", "core-0"]
            assert (metro.parent, metro.parent.parent) == (world.node("core-0"), None)
            assert [fog.name for fog in world.devices[0].neighbors] == ["edge-0", "edge-1", "edge-2"]

        def at_device(self, decision):
            return decision.fogs[0]

    assert fogsim.run(make_tiered_scenario(), policy=Checker).tasks["node"].tolist() == ["edge-0"]


def test_cloud_route_passes_every_tier_and_matches_predictions():
    predictions = []

    class CloudPredictor(fogsim.Policy):
        def at_device(self, decision):
            predictions.extend(
                [decision.predicted_arrival(decision.cloud), decision.predicted_completion(decision.cloud)]
            )
            return decision.cloud

    run = fogsim.run(make_tiered_scenario(), policy=CloudPredictor)
    # Up: 1 + (0.5 + 0.1) + (0.25 + 0.2) + (0.1 + 1). Down: (0.2 + 1) + (0.5 + 0.2) + (1 + 0.1) + 2.
    assert run.tasks[TIME_COLUMNS].iloc[0].tolist() == pytest.approx([0, 3.15, 3.15, 4.15, 9.15])
    assert list_route(run) == ["edge-0", "metro-0", "core-0", "cloud", "core-0", "metro-0", "edge-0", "device-0"]
    assert predictions == pytest.approx([3.15, 9.15])


def test_uplink_has_the_sharing_price_and_energy_of_backbone():
    overrides = {"links.backbone.sharing": "fair", "links.backbone.price": 1e-6, "links.backbone.energy_per_bit": 3e-6}
    overrides |= {"links.access.sharing": "unlimited", "apps.output": 0}
    run = fogsim.run(make_tiered_scenario([0, 0]), policy=FixedRoutePolicy("edge-0", "metro-0"), overrides=overrides)
    assert run.tasks["arrived"].tolist() == pytest.approx([2.1, 2.1])  # 1 s of access, 1 Mbit at 1 Mbps each, 0.1 s.
    assert run.tasks["cost"].tolist() == pytest.approx([1, 1])
    assert run.tasks["energy_link"].tolist() == pytest.approx([3, 3])


@pytest.mark.parametrize(
    "overrides",
    [
        {"fogs.metro.failures": make_outage(0, 5, "metro-0")},
        {"links.backbone.failures": make_outage(0, 5, "edge-0", "metro-0")},
    ],
)
def test_outage_of_parent_or_uplink_blocks_the_cloud_route_until_it_ends(overrides):
    run = fogsim.run(make_tiered_scenario(), policy="cloud-only", overrides=overrides)
    assert run.tasks["reason"].tolist() == ["link-down"]
    # The retry reaches edge-0 at 2 s and waits there. From 5 s it takes 2.15 s to the cloud, 1 s there and 5 s back.
    run = fogsim.run(make_tiered_scenario(retries=1), policy="cloud-only", overrides=overrides)
    assert run.tasks[["started", "completed"]].iloc[0].tolist() == pytest.approx([7.15, 13.15])


def test_explicit_topology_adds_a_detour_around_a_failed_parent():
    document = make_tiered_scenario(topology={"edges": [[3, 5]]})
    run = fogsim.run(document, policy="cloud-only", overrides={"fogs.metro.failures": make_outage(0, 50, "metro-0")})
    upward = ["edge-0", "edge-2", "metro-1", "core-0"]
    assert list_route(run) == [*upward, "cloud", *reversed(upward), "device-0"]


def test_detour_to_the_cloud_never_returns_to_a_node():
    # From root-0, whose cloud link is down, the lowest latency is through the child, and the least time is direct.
    graph = nx.Graph()
    graph.add_nodes_from(["root-0", "root-1", "child"])
    graph.add_edge("root-0", "root-1", **make_link(1e9, 0.1))
    graph.add_edge("root-0", "child", **make_link(1e9, 0.001))
    graph.add_edge("child", "root-1", **make_link(1e3, 0.001))
    fogs = [{"name": "root", "count": 2}, {"name": "leaf", "count": 1, "parent": "root"}]
    document = make_small_scenario(app={"input": 1e6}, devices={"attach": "leaf"}, topology=graph)
    document["fogs"] = [group | {"cpu_speed": 1e9} for group in fogs]
    run = fogsim.run(document, policy="cloud-only", overrides={"links.cloud.failures": make_outage(0, 50, "root-0")})
    assert list_route(run) == ["child", "root-0", "root-1", "cloud"]


def test_uplink_overrides_only_the_given_values_of_an_imported_link():
    graph = nx.Graph([("a", "b", make_link(5e6, 0.3))])
    fogs = [{"name": "top", "count": 1}, {"name": "low", "count": 1, "parent": "top", "uplink": {"latency": 0.7}}]
    document = make_small_scenario(topology=graph) | {"fogs": [group | {"cpu_speed": 1e9} for group in fogs]}
    links = fogsim.run(document).links.query("kind == 'backbone'")
    assert links[["bandwidth", "latency"]].to_numpy().tolist() == [[5e6, 0.7]]


def test_uneven_blocks_differ_by_one_and_give_a_notice():
    run = fogsim.run(make_tiered_scenario(), overrides={"fogs.edge.placement": "grid", "fogs.edge.count": 5})
    assert run.nodes.query("group == 'edge'")["parent"].tolist() == ["metro-0"] * 3 + ["metro-1"] * 2
    assert has_notice(run, "each parent has 2 or 3")


def test_around_fogs_uses_only_the_attached_group():
    groups = [{"name": name, "count": 3, "placement": "around-fogs", "attach": "edge", "nearby": 1} for name in "ab"]
    run = fogsim.run(make_tiered_scenario(devices=groups))
    access = run.links[run.links["kind"] == "access"]
    assert access["target"].tolist() == [f"edge-{index}" for index in (0, 1, 2, 3, 0, 1)]
    assert np.all(access["distance"] < 50)
