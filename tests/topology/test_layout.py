import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small import make_small_scenario

import fogsim
from fogsim.topology.shortest_paths import ShortestPaths


def build_world(**options):
    return fogsim.Simulation(make_small_scenario(**options)).world


def get_backbone(world):
    return world.graph.subgraph(fog.name for fog in world.fogs)


def list_edges(world):
    return sorted((fog.index, other.index) for fog in world.fogs for other in fog.neighbors if fog.index < other.index)


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("ring", [(0, 1), (0, 4), (1, 2), (2, 3), (3, 4)]),
        ("star", [(0, 1), (0, 2), (0, 3), (0, 4)]),
        ("tree", [(0, 1), (0, 2), (1, 3), (1, 4)]),
        ({"tree": {"branching": 3}}, [(0, 1), (0, 2), (0, 3), (1, 4)]),
        ("grid", [(0, 1), (0, 3), (1, 2), (1, 4), (3, 4)]),
        ("complete", list(itertools.combinations(range(5), 2))),
        ({"edges": [[3, 1], [1, 3]]}, [(1, 3)]),
    ],
)
def test_generator_produces_expected_edges(topology, expected):
    assert list_edges(build_world(fogs={"count": 5}, topology=topology)) == expected


@pytest.mark.parametrize("topology", ["mesh", "waxman", "barabasi-albert", "ring", "grid"])
@pytest.mark.parametrize("count", [1, 2, 3, 60])
def test_generated_networks_are_connected(topology, count):
    assert nx.is_connected(get_backbone(build_world(fogs={"count": count}, topology=topology)))


@pytest.mark.parametrize("count", [10, 150])
def test_mesh_equals_spanning_tree_plus_two_nearest(count):
    points = np.random.default_rng(count).uniform(0, 500, (count, 2)) ** 2
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    expected = nx.minimum_spanning_tree(nx.from_numpy_array(distance))
    expected.add_edges_from((fog, int(other)) for fog in range(count) for other in distance[fog].argsort()[1:3])
    world = build_world(fogs={"count": count, "placement": points})
    assert list_edges(world) == sorted(tuple(sorted(edge)) for edge in expected.edges)
    for fog in world.fogs:
        assert np.all(np.diff([distance[fog.index, other.index] for other in fog.neighbors]) >= 0)


@pytest.mark.parametrize("points", [[[i, 2 * i] for i in range(50)], [[7, 7]] * 50, [[i % 5, 0] for i in range(50)]])
def test_mesh_connects_collinear_and_coincident_fogs(points):
    assert nx.is_connected(
        get_backbone(build_world(fogs={"count": 50, "placement": points}, topology={"mesh": {"nearest": 0}}))
    )


def test_device_links_to_nearest_fogs_in_range():
    fogs = {"count": 4, "placement": [[0, 0], [30, 40], [0, 20], [0, 51]]}
    for options, expected in (({}, [0, 2, 1]), ({"nearby": 9, "range": 50}, [0, 2, 1]), ({"range": 20}, [0, 2])):
        device = build_world(fogs=fogs, devices={"placement": [[0, 0]], **options}).devices[0]
        assert [fog.index for fog in device.neighbors] == expected


def test_around_fogs_assigns_round_robin_with_coincident_fogs():
    world = build_world(
        fogs={"count": 12, "placement": [[5, 5]] * 12}, devices={"count": 30, "placement": "around-fogs"}
    )
    assert [device.neighbors[0].index for device in world.devices] == [i % 12 for i in range(30)]
    assert all(len(set(device.neighbors)) == 3 for device in world.devices)


def test_grid_placement_centres_each_node_in_its_cell():
    graph = build_world(fogs={"count": 4, "placement": "grid"}, area={"width": 200, "height": 40}).graph
    assert [(graph.nodes[f"fog-{i}"]["x"], graph.nodes[f"fog-{i}"]["y"]) for i in range(4)] == [
        (50, 10),
        (150, 10),
        (50, 30),
        (150, 30),
    ]


def test_geographic_latency_is_great_circle_distance_in_fibre():
    # A quarter of the equator is 10,007.6 km on the mean sphere.
    fogs = {"count": 2, "placement": [{"latitude": 0, "longitude": 0}, {"latitude": 0, "longitude": 90}]}
    assert build_world(fogs=fogs, links={}).graph.edges["fog-0", "fog-1"]["latency"] == pytest.approx(
        10_007.6 / 200_000, rel=1e-5
    )
    assert build_world(fogs=fogs, links={"backbone": {"latency": 0.2}}).graph.edges["fog-0", "fog-1"]["latency"] == 0.2


def test_cloud_speed_defaults_to_fastest_fog():
    world = build_world(fogs={"count": 5, "cpu_speed": {"uniform": [1e9, 4e9]}})
    assert world.cloud.cpu_speed == max(fog.cpu_speed for fog in world.fogs) > min(fog.cpu_speed for fog in world.fogs)


@given(st.integers(0, 10_000), st.floats(0, 9))
def test_cached_routes_contain_fastest_route_for_every_size(seed, exponent):
    rng, size = np.random.default_rng(seed), 10**exponent
    graph = nx.connected_watts_strogatz_graph(12, 4, 0.5, seed=seed)
    for _, _, link in graph.edges(data=True):
        link.update(latency=10 ** rng.uniform(-4, -1), bandwidth=10 ** rng.uniform(5, 9))
    expected_time = nx.dijkstra_path_length(graph, 0, 6, lambda a, b, link: link["latency"] + size / link["bandwidth"])
    paths = ShortestPaths(len(graph))
    for a, b, link in graph.to_directed().edges(data=True):
        paths.add_edge(a, b, link["latency"], link["bandwidth"])
    assert min(route.get_time(size) for route in paths.list_fastest_routes(0, 6)) == pytest.approx(expected_time)
