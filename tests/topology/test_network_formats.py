"""Network file formats and their variants."""

import bz2
import gzip
import json
import lzma
from decimal import Decimal
from pathlib import Path

import networkx as nx
import pytest
from builders import has_notice, make_scenario

import fogsim

pytestmark = pytest.mark.usefixtures("working_directory")
FORMATS = ["gml", "graphml", "json", "yafs", "csv", "networkx"]


def run_topology(topology):
    return fogsim.run(make_scenario(fogs={"cpu_speed": 1e9}, topology=topology))


def run_file(name, content, **keys):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return run_topology({"file": name} | keys)


def write_link(file_format, **attributes):
    """Return a `topology` with one link from a to b."""
    graph, path = nx.Graph([("a", "b", attributes)]), Path(f"net.{file_format.replace('yafs', 'json')}")
    nodes = [{"id": "a"}, {"id": "b"}]
    if file_format == "networkx":
        return {"graph": graph}
    if file_format in ("gml", "graphml"):
        getattr(nx, f"write_{file_format}")(graph, path)
    elif file_format == "json":
        path.write_text(json.dumps({"nodes": nodes, "edges": [{"source": "a", "target": "b"} | attributes]}))
    elif file_format == "yafs":
        path.write_text(json.dumps({"entity": nodes, "link": [{"s": "a", "d": "b"} | attributes]}))
    else:
        path.write_text(f"source,target,{','.join(attributes)}\na,b,{','.join(map(str, attributes.values()))}\n")
    return {"file": str(path)}


def get_links(run):
    links = run.links[run.links.kind == "backbone"]
    return {f"{link.source}-{link.target}": link.latency for link in links.itertuples()}


@pytest.mark.parametrize("file_format", FORMATS)
def test_attribute_unit_is_read_and_units_override_it(file_format):
    topology = write_link(file_format, latency_ms=4, bandwidth_Mbps=3, distance_km=2)
    link = run_topology(topology).topology["a"]["b"]
    assert (link["latency"], link["bandwidth"], link["distance"]) == (0.004, 3e6, 2000)
    assert get_links(run_topology(topology | {"units": {"latency": "us"}})) == {"a-b": 4e-6}


@pytest.mark.parametrize("file_format", FORMATS)
def test_unread_attributes_are_listed_with_near_match(file_format):
    run = run_topology(write_link(file_format, latncy=4, owner="x"))
    [notice] = [notice for notice in run.notices if "latncy" in notice]
    assert "owner" in notice
    assert "'latency'" in notice
    assert "source" not in notice


@pytest.mark.parametrize("file_format", FORMATS[:-1])
@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_network_is_read(file_format, suffix, library):
    path = Path(write_link(file_format, latency="4 ms")["file"])
    assert get_links(run_file(f"{path}.{suffix}", library.compress(path.read_bytes()))) == {"a-b": 0.004}


def test_distance_is_read_only_with_a_unit():
    assert get_links(run_topology(write_link("csv", distance="200 km"))) == {"a-b": 0.001}
    run = run_topology(write_link("csv", distance=200))
    assert get_links(run) == {"a-b": 0.005}
    assert has_notice(run, "'distance'")


@pytest.mark.parametrize("number", ["5e-05", "5E-5", "+5e-5", "50e-6", "0.5e-4", ".5e-4", "5.e-5", '"5e-05"'])
def test_gml_reads_exponent(number):
    text = f"""# a 19" rack
    Creator "x" graph [ node [ id 0 label "1e5 # graph [" ] node [ id 1 label "b" port1e2 3 ]
    edge [ source 0 target 1 latency {number} bandwidth 1e9 ] edge [ source 0 target 1 ] ]"""
    link = run_file("net.gml", text, units={"latency": "s", "bandwidth": "bps"}).topology["1e5 # graph ["]["b"]
    assert (link["latency"], link["bandwidth"]) == (5e-5, 1e9)


@pytest.mark.parametrize(
    ("encoding", "name"), [("ISO-8859-2", "Łódź"), ("windows-1251", "Москва"), ("UTF-16", "東京"), ("UTF-8", "Łódź")]
)
def test_graphml_uses_declared_encoding(encoding, name):
    text = (
        f'<?xml version="1.0" encoding="{encoding}"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        f'<graph><node id="{name}"/><node id="b"/><edge source="{name}" target="b"/></graph></graphml>'
    )
    assert name in run_file("net.graphml", text.encode(encoding)).topology


@pytest.mark.parametrize(
    ("nodes", "link", "expected"),
    [
        ([{"name": "a"}, {"name": "b"}], {"source": "a", "destination": "b"}, "a-b"),
        ([{"Label": "a"}, {"Label": "b"}], {"from": "a", "to": "b"}, "a-b"),
        ([{"name": "a"}, {"name": "b"}, {"name": "c"}], {"source": 1, "target": 2}, "b-c"),
        ([{"name": 1}, {"name": 2}, {"name": 3}], {"source": 1, "target": 3}, "1-3"),
        ([{}, {}], {"source": 0, "target": 1}, "0-1"),
        ([{"ID": 7, "name": "a"}, {"name": "b"}], {"Source": 7, "Target": "b"}, "a-b"),
    ],
)
def test_json_links_refer_to_nodes_without_id(nodes, link, expected):
    data = {"nodes": nodes, "links": [link | {"latency": "4 ms"}]}
    run = run_file("net.json", json.dumps(data))
    assert get_links(run) == get_links(fogsim.run(run_topology({"graph": data}).scenario)) == {expected: 0.004}


@pytest.mark.parametrize(
    ("nodes", "link", "cause"),
    [
        ([{"name": 1}, {"name": 2}, {"name": 3}], {"source": 1, "target": 2}, "names or indexes"),
        ([{"name": "Bern"}, {"name": "Olten"}], {"source": "Bern", "target": "olten"}, "did you mean 'Olten'"),
        ([{"id": 0}, {"id": 1}], {"source": 0, "target": 1, "latency": [1, 2]}, "attribute 'latency'"),
        ([{"id": 0}, {"id": 1}], {"a": 0, "b": 1}, "no attribute for each link's source"),
    ],
)
def test_ambiguous_json_is_rejected(nodes, link, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        run_file("net.json", json.dumps({"nodes": nodes, "links": [link]}))


def test_networkx_graph_keeps_decimals_and_its_own_ids():
    graph = nx.Graph([((0, 0), (0, 1), {"source": "survey", "Source": "map", "latency": Decimal("0.25")})])
    assert get_links(run_topology(graph)) == {"(0, 0)-(0, 1)": 0.25}


@pytest.mark.parametrize(
    ("rows", "spelling"),
    [
        ("Bern,Olten\nBasel,olten", "olten"),
        ("Bern,Olten\nOLTEN,Basel", "OLTEN"),
        ("Bern,St Gallen\nSt  Gallen,Basel", "St  Gallen"),
        ("1,2.0\n2,3.0", "2.0"),
    ],
)
def test_edge_list_rejects_two_spellings_of_a_name(rows, spelling):
    with pytest.raises(fogsim.ScenarioError, match=f"row 3.*'{spelling}'"):
        run_file("links.csv", f"source,target\n{rows}\n")


def test_declared_ids_that_differ_in_case_are_distinct_and_reported():
    run = run_topology({"graph": nx.path_graph(["Bern", "Olten", "olten"]), "routers": ["olten"]})
    assert run.nodes.query("kind == 'fog'").name.tolist() == ["Bern", "Olten"]
    assert has_notice(run, "'olten'")


@pytest.mark.parametrize(
    ("name", "text", "keys"),
    [
        ("links.txt", "source  target latency\n1   2  4\n2 3   5\n", {}),
        ("links.csv", "1,2,4\n2,3,5\n", {"header": False, "attributes": {"latency": 2}}),
        ("links.edges", "1 2 4\n2 3 5\n", {"header": False, "attributes": {"latency": 2}}),
        ("links.dat", "4\t1\t2\n5\t2\t3\n", {"header": False, "attributes": {"latency": 0, "source": 1, "target": 2}}),
        ("links.edgelist", "1 2 {'latency': 4, 'type': 'a b'}\n2 3 {'latency': 5}\n", {}),
    ],
)
def test_edge_list_layouts(name, text, keys):
    run = run_file(name, text, units={"latency": "ms"}, **keys)
    assert get_links(run) == get_links(fogsim.run(run.scenario)) == {"1-2": 0.004, "2-3": 0.005}


def test_headerless_edge_list_requires_header_false():
    with pytest.raises(fogsim.ScenarioError, match="header: false"):
        run_file("links.txt", "a b\nb c\n")


def test_header_is_rejected_for_other_formats():
    with pytest.raises(fogsim.ScenarioError, match=r"topology\.header"):
        run_topology(write_link("gml") | {"header": False})
