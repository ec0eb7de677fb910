import json
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import fogsim
from fogsim.topology.neighbours import MAX_ROUTED_NEIGHBOURS, find_fog_neighbours

BASE = {
    "duration": "2 s",
    "fogs": {"cpu_speed": "1 GHz"},
    "devices": {"count": 1},
    "apps": {"arrivals": {"times": [0]}, "runtime": "1 s", "input": 1000, "output": 2000},
}
ZOO = """graph [
  node [ id 0 label "A" Latitude 0 Longitude 0 Internal 1 ]
  node [ id 1 label "B" Latitude 0 Longitude 1 Internal 1 ]
  node [ id 2 label "B" Latitude 0 Longitude 1 Internal 0 ]
  node [ id 3 label "C" Internal 0 ]
  node [ id 4 label "D" Latitude 5 Longitude 5 Internal 1 ]
  edge [ source 0 target 1 LinkSpeedRaw 1000000.0 ]
  edge [ source 1 target 0 LinkSpeedRaw 5000000.0 ]
  edge [ source 1 target 1 ]
  edge [ source 1 target 2 ]
  edge [ source 2 target 3 LinkSpeedRaw 0.0 ]
]"""
METRES_PER_DEGREE = 111_195.08  # Metres along the equator.


def run_file(directory, name, text, **options):
    (directory / name).write_text(text, "utf-8")
    return fogsim.run(BASE | {"topology": {"file": name, **options}})


def get_backbone_links(run):
    links = run.links[run.links.kind == "backbone"]
    return {(link.source, link.target): (link.bandwidth, link.latency) for link in links.itertuples()}


def test_topology_zoo_irregularities_are_normalized_and_counted(working_directory):
    run = run_file(working_directory, "zoo.gml", ZOO)
    assert get_backbone_links(run) == {
        ("A", "B (1)"): (5e6, pytest.approx(METRES_PER_DEGREE / 2e8)),
        ("B (1)", "B (2)"): (1e8, 0),
        ("B (2)", "C"): (1e8, 0.005),
    }
    [notice] = run.manifest["notices"]
    counts = "2 repeated, 1 parallel, 1 self-loops, 1 nodes without coord, 1 zero-length, 2 components"
    assert [count for count in counts.split(", ") if count not in notice] == []
    assert (run.links.kind == "cloud").sum() == 5


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="edge" attr.name="Rate"><default>3</default></key><key id="l" for="edge" attr.name="latency"/>
<graph><node id="1"/><node id="2"/><edge source="1" target="2"><data key="l">4</data></edge></graph></graphml>"""
NODE_LINK_DATA = {"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 1, "target": 2, "rate": 3, "latency": 4}]}


@pytest.mark.parametrize(
    ("name", "text"),
    [("n.graphml", GRAPHML), ("n.json", json.dumps(NODE_LINK_DATA)), ("n.csv", "From;To;Rate;Latency\n1;2;3,0;4\n")],
)
def test_formats_agree(working_directory, name, text):
    run = run_file(
        working_directory, name, text, attributes={"bandwidth": "Rate"}, units={"bandwidth": "Mbps", "latency": "ms"}
    )
    assert get_backbone_links(run) == {("1", "2"): (3e6, 0.004)}
    assert get_backbone_links(fogsim.run(run.scenario)) == get_backbone_links(run)


def test_yafs_requires_units(working_directory):
    nodes = [{"id": 0, "IPT": 500, "RAM": 2}, {"id": 1}]
    text = json.dumps({"entity": nodes, "link": [{"s": 0, "d": 1, "BW": 7, "PR": 2}]})
    with pytest.raises(fogsim.ScenarioError, match="does not say which unit 'IPT'"):
        run_file(working_directory, "n.json", text)
    units = {"cpu_speed": "MHz", "bandwidth": "Mbps", "latency": "ms"}
    run = run_file(working_directory, "n.json", text, units=units, attributes={"memory": None})
    assert (run.nodes.cpu_speed[:2].tolist(), get_backbone_links(run)) == ([5e8, 1e9], {("0", "1"): (7e6, 0.002)})
    pd.testing.assert_frame_equal(fogsim.run(run.scenario).nodes, run.nodes)


def test_named_network():
    pytest.importorskip("topohub")
    run = fogsim.run("hfco", overrides={"topology.named": "topozoo/abilene", "duration": "1 s", "links": {}})
    assert get_backbone_links(run)["New York", "Chicago"][1] == pytest.approx(1146e3 / 2e8, rel=0.01)
    with pytest.raises(fogsim.ScenarioError, match="did you mean 'topozoo/Abilene'"):
        fogsim.run(BASE | {"topology": {"named": "topozoo/Abilen"}})


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("n.json", "[" * 40, {}, "nested deeper"),
        ("n.gml", "graph [" + "a [" * 40, {}, "nested deeper"),
        ("n.json", '{"nodes": [{"id": 1}], "edges": [{"source": 1, "target": 2}]}', {}, "no node has the id '2'"),
        ("n.json", '{"nodes": [{"id": 1}, {"id": 1}], "edges": []}', {}, "two nodes with the id '1'"),
        ("n.csv", "source,target,latency\na,b,1 ms\nb,c,soon\n", {}, "row 3, column 'latency'"),
        ("n.gml", ZOO.replace("Latitude 5", "Latitude 95"), {}, "node 4, attribute 'Latitude'"),
        ("n.gml", ZOO, {"fogs": ["E"]}, "topology.fogs: no node has the name or id 'E'"),
        ("n.gml", ZOO, {"routers": {"Internal": [0, 1]}}, "leaves no node"),
    ],
)
def test_invalid_network_is_rejected(working_directory, name, text, options, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        run_file(working_directory, name, text, **options)


class ForwardOncePolicy(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0]

    def at_fog(self, decision):
        if decision.task.forwards:
            return decision.here
        self.predicted = decision.predicted_start(decision.fogs[0])
        return decision.fogs[0]


def test_routers_relay_requests_and_results():
    graph = nx.Graph()
    graph.add_nodes_from([("r", {"pos": (50, 0)}), ("a", {"pos": (0, 0)}), ("b", {"pos": (99, 0), "cpus": 3})])
    nx.add_path(graph, "arsb", bandwidth=1e4, latency=0.01)
    nx.add_path(graph, "rtb", bandwidth=1e4, latency=0.5)
    document = {
        "topology": {"graph": graph, "fogs": ["a", "b"]},
        "devices": {"placement": [[0, 0]]},
        "links": {"access": {"bandwidth": 1e3, "latency": 0}},
    }
    run = fogsim.run(BASE | document, policy=ForwardOncePolicy())
    assert run.nodes.kind.tolist() == ["fog"] * 2 + ["router"] * 3 + ["cloud", "device"]
    assert run.nodes.capacity[:3].tolist() == [1e9, 3e9, 0]
    assert run.links[run.links.kind == "cloud"].source.tolist() == ["a", "b"]
    assert run.hops.target.tolist() == [*"arsbsra", "device-0"]
    task = run.tasks.iloc[0]
    assert (task.started, run.policy.predicted) == pytest.approx((1 + 3 * 0.11,) * 2)
    assert (task.completed, task.forwards) == pytest.approx((1.33 + 1 + 3 * 0.21 + 2, 1))
    pd.testing.assert_frame_equal(fogsim.run(run.scenario | {"policy": ForwardOncePolicy()}).hops, run.hops)


@pytest.mark.parametrize("seed", range(5))
def test_neighbours_match_dijkstra(seed):
    graph, fogs = nx.gnm_random_graph(60, 130, seed), 20
    for index, (_, _, link) in enumerate(graph.edges(data=True)):
        link.update(latency=(index * 0.618034) ** 1.5 % 1, distance=0)
    for fog, actual in enumerate(find_fog_neighbours(graph, fogs)):
        route_graph = nx.DiGraph((a, b, link) for a, b, link in graph.to_directed().edges(data=True) if a >= fogs)
        route_graph.add_node(fog)
        route_graph.add_edges_from((fog, b, link) for b, link in graph[fog].items() if b >= fogs)
        lengths = nx.single_source_dijkstra_path_length(route_graph, fog, weight="latency")
        expected = [node for node in lengths if node < fogs and node != fog][:MAX_ROUTED_NEIGHBOURS]
        assert set(actual) == {*expected, *(node for node in graph[fog] if node < fogs)}


@pytest.mark.parametrize("source", ["factory", "zoo"])
def test_exported_graph_round_trip(working_directory, source):
    if source == "zoo":
        original = run_file(working_directory, "zoo.gml", ZOO, fogs={"Internal": 1})
    else:
        original = fogsim.run(source, overrides={"duration": "11 s"})
    original.export_topology(working_directory / "net.graphml")
    for topology in ({"file": "net.graphml"}, original.topology):
        reloaded = fogsim.run(BASE | {"topology": topology, "seed": 9})
        node_tables = [
            run.nodes[run.nodes.kind.isin(["fog", "router"])].drop(columns="group") for run in (reloaded, original)
        ]
        pd.testing.assert_frame_equal(*node_tables, check_exact=True)
        assert get_backbone_links(reloaded) == get_backbone_links(original)


def test_version_1_export_loads():
    run = fogsim.run(BASE | {"topology": {"file": Path(__file__).with_name("export_v1.graphml")}})
    assert run.nodes[["kind", "capacity"]][:3].to_numpy().tolist() == [["fog", 4e9], ["fog", 4e9], ["router", 0]]
    assert get_backbone_links(run) == {("a", "r"): (1e6, 0.003), ("b", "r"): (1e6, 0.003)}


def test_geographic_sites_set_distances_and_hardware(working_directory):
    (working_directory / "sites.csv").write_text("Name,LAT,LON,cpus,memory\nwest,60,0,8,2\neast,60,2,,\n")
    (working_directory / "users.csv").write_text("latitude,longitude,cpu_speed\n60.001,0,\n0,0,\n0,0,1 GHz\n")
    fogs = {"placement": {"file": "sites.csv", "units": {"memory": "GB"}}, "cpus": 2, "cpu_speed": "1 GHz"}
    run = fogsim.run(BASE | {"fogs": fogs, "devices": {"placement": {"file": "users.csv"}, "range": "200 m"}})
    assert run.nodes[["name", "cpus", "memory"]][:2].to_numpy().tolist() == [
        ["west", 8, 16e9],
        ["east", 2, float("inf")],
    ]
    assert run.links.distance.dropna().tolist() == pytest.approx(
        [METRES_PER_DEGREE, METRES_PER_DEGREE / 1000], rel=1e-4
    )
    assert run.tasks.node.astype(object).fillna("-").tolist() == ["west", "-", "device-2"]
    assert run.tasks.reason[1] == "out-of-range"
    assert "2 of 3 devices are out of every fog's range" in run.notices[-1]
    pd.testing.assert_frame_equal(fogsim.run(run.scenario).nodes, run.nodes)


def test_sites_override_inherited_count_and_set_area(working_directory):
    (working_directory / "sites.csv").write_text("x,y\n1000,2000\n1300,2400\n")
    run = fogsim.run("hfco", overrides={"fogs.placement.file": "sites.csv", "area": None, "duration": "1 s"})
    assert run.links.distance[0] == 500
    assert run.nodes.x.dropna().between(1000, 1300).all()
