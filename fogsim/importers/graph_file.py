"""Reads each network format into one representation: networkx's node-link data."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from fogsim.errors import format_suggestion
from fogsim.extras import import_optional_module
from fogsim.importers.table import format_cell, normalize_header
from fogsim.importers.text import DEPTH_LIMIT_MESSAGE, MAX_DEPTH, get_format_suffix, read_text, read_xml

MAX_BYTES = 100_000_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".parquet", ".pq")
_GML_TOKEN = re.compile(
    r'"[^"]*+"?|(?P<comment>#.*)|(?P<graph>\bgraph\s*+\[)|(?<![\w.])(?P<mantissa>\d++)(?=[eE][-+]?\d)'
)

Record = dict[str, Any]
NodeLink = dict[str, list[Record]]  # The attributes of the `nodes` and of the `edges`.


def read_graph(path: Path) -> NodeLink | None:
    """Return the network in `path`, or None if the file is to be read as a table of links."""
    readers: dict[str, Callable[[Path], Any]] = dict.fromkeys((".graphml", ".xml"), _read_graphml)
    readers |= {".gml": _read_gml, ".json": _read_json}
    readers |= dict.fromkeys((".edgelist", ".edges", ".txt"), _read_networkx_edge_list)
    reader = readers.get(suffix := get_format_suffix(path))
    if not reader and suffix not in _TABLE_SUFFIXES:
        suffixes = ", ".join([*readers, *_TABLE_SUFFIXES])
        raise ValueError(f"the format of {path.name} is unknown; its name must end in one of {suffixes}")
    data = reader(path) if reader else None
    return None if data is None and suffix != ".json" else convert_to_node_link(data, path.name)


def read_topohub_network(name: str) -> NodeLink:
    topohub = import_optional_module("topohub", "topohub")
    data_directory = Path(topohub.__file__).parent / "data"
    paths = data_directory.rglob("*.json")
    keys = sorted(path.relative_to(data_directory).with_suffix("").as_posix() for path in paths)
    key = {key.lower(): key for key in keys}.get(name.lower())
    if key is None:
        suffix_matches = [key for key in keys if key.lower().endswith(f"/{name.lower()}")]
        raise ValueError(f"topohub has no network '{name}'; {format_suggestion(name, suffix_matches or keys)}")
    return convert_to_node_link(topohub.get(key), key)


def convert_to_node_link(data: Any, source: str) -> NodeLink:
    """Convert a networkx graph, node-link data or a YAFS network to node-link data with only JSON values."""
    if isinstance(data, nx.Graph):
        data = {
            "nodes": [attributes | {"id": node} for node, attributes in data.nodes(data=True)],
            "edges": [attributes | {"source": u, "target": v} for u, v, attributes in data.edges(data=True)],
        }
    sections = {normalize_header(key): items for key, items in data.items()} if isinstance(data, Mapping) else {}
    nodes = sections.get("nodes", sections.get("entity"))
    edges = sections.get("edges", sections.get("links", sections.get("link")))
    if not (isinstance(nodes, list) and isinstance(edges, list) and all(isinstance(x, Mapping) for x in nodes + edges)):
        raise ValueError(f"{source} is not a network; expected lists of nodes and edges, or YAFS's entity and link")
    return {
        "nodes": [_make_record(node, "id") for node in nodes],
        "edges": [_make_record(edge, "source", "target") for edge in edges],
    }


def _make_record(attributes: Mapping[Any, Any], *id_keys: str) -> Record:
    record: Record = {}
    for raw_key, value in attributes.items():
        key = str(raw_key).lower()
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if key in id_keys:
            record[key] = format_cell(attributes.get(key, value))
        elif key == "pos" and isinstance(value, list | tuple) and len(value) >= 2:
            record |= {"pos_x": format_cell(value[0]), "pos_y": format_cell(value[1])}
        elif isinstance(value, str | int):
            record[str(raw_key)] = value
        elif isinstance(value, Real | Decimal):
            record[str(raw_key)] = float(value) if math.isfinite(value) else format_cell(float(value))
        elif value is not None:  # The placeholder is reported as unread, or rejected where a number is required.
            record[str(raw_key)] = f"<{type(value).__name__}>"
    return record


def _read_graphml(path: Path) -> NodeLink:
    root = read_xml(path, MAX_BYTES)
    if len(root.findall("{*}graph")) != 1 or root.find(".//{*}hyperedge") is not None:
        raise ValueError(f"{path.name} is not GraphML with one graph and no hyperedges")
    keys = root.findall("{*}key")
    names = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}
    graphics_keys = {key.get("id") for key in keys if key.get("yfiles.type")}

    def iter_records(tag: str, *id_keys: str) -> Iterable[Record]:
        applicable_keys = [key for key in keys if key.get("for", "all") in (tag, "all")]
        defaults = {names[key.get("id")]: text for key in applicable_keys if (text := key.findtext("{*}default"))}
        for element in root.iterfind(f".//{{*}}{tag}"):
            items = [item for item in element.iterfind("{*}data") if item.get("key") not in graphics_keys]
            data = {names.get(item.get("key"), item.get("key", "")): "".join(item.itertext()) for item in items}
            data = {name: text for name, text in (defaults | data).items() if name.lower() not in id_keys}
            if label := element.findtext("{*}data/*/{*}NodeLabel"):  # yEd stores the label in its graphics data.
                data = {"label": label} | data
            yield data | {key: element.get(key) for key in id_keys}

    return {"nodes": list(iter_records("node", "id")), "edges": list(iter_records("edge", "source", "target"))}


def _read_bracketed_text(path: Path, literal_pattern: str) -> str:
    """Return the text if its depth is within the limit. Brackets in a match of `literal_pattern` do not count."""
    text = read_text(path, MAX_BYTES)
    characters = np.frombuffer(re.sub(literal_pattern, "", text).encode(), np.uint8)
    brackets = characters[np.isin(characters, list(b"[]{}"))]
    if np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1)).cumsum().max(initial=0) > MAX_DEPTH:
        raise ValueError(f"{path.name} is {DEPTH_LIMIT_MESSAGE}")
    return text


def _normalize_gml_token(token: re.Match[str]) -> str:
    if token["graph"]:  # The Topology Zoo has parallel edges, but does not declare a multigraph.
        return f"{token[0]} multigraph 1 "
    if token["mantissa"]:  # networkx reads 5e-05 as the integer 5, followed by an attribute e of -5.
        return f"{token[0]}.0"
    return "" if token["comment"] else token[0]


def _read_gml(path: Path) -> Any:
    text = _GML_TOKEN.sub(_normalize_gml_token, _read_bracketed_text(path, r'"[^"]*+"?|#.*'))
    try:
        return nx.parse_gml(text, label="id")
    except (nx.NetworkXError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path.name} is not valid GML: {str(error)[:200]}") from None


def _read_networkx_edge_list(path: Path) -> Any:
    """Return the graph if lines are `source target {attributes}`, as `networkx.write_edgelist` writes, else None."""
    text = read_text(path, MAX_BYTES)
    if not re.match(r"(?:\s|#.*+)*+\S++[ \t]\S++[ \t]\{", text):
        return None
    try:
        return nx.parse_edgelist(text.splitlines(), create_using=nx.MultiGraph)
    except TypeError as error:
        raise ValueError(f"{path.name} is not a valid networkx edge list: {str(error)[:200]}") from None


def _read_json(path: Path) -> Any:
    try:
        return json.loads(_read_bracketed_text(path, r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path.name} is not valid JSON: {error}") from None
