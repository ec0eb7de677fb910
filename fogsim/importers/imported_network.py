"""Converts a network's node and link tables to a simple graph of fogs and routers, in SI units."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from fogsim.errors import format_suggestion
from fogsim.importers import units
from fogsim.importers.columns import (
    ColumnReader,
    FieldMapping,
    FieldSpec,
    FieldSpecs,
    count_unread_columns,
    find_similar_labels,
    normalize_label,
)
from fogsim.importers.graph_file import NodeLink, Record
from fogsim.importers.sites import SITE_FIELDS, Sites, extract_sites
from fogsim.importers.table import Table, format_cell, normalize_header
from fogsim.importers.validation import KeyedError

ENDPOINT_FIELDS: FieldSpecs = {
    "source": FieldSpec(aliases=("src", "from", "node1", "u", "s")),
    "target": FieldSpec(aliases=("dst", "destination", "to", "node2", "v", "d")),
}
LINK_FIELDS: FieldSpecs = {
    "bandwidth": FieldSpec(units.BANDWIDTH, 1, aliases=("BW",)),
    "latency": FieldSpec(units.TIME, aliases=("delay", "PR")),
    "distance": FieldSpec(units.LENGTH),
}
# Metadata, and duplicates of LinkSpeedRaw, which the notice of unread attributes omits.
_ZOO_METADATA = re.compile(r"key|id|hyperedge|geocode_\w+|LinkSpeed|LinkSpeedUnits")

Selection = tuple[str, ...] | dict[str, tuple[str, ...]]  # Nodes by name or id, or by the values of attributes.


@dataclass(frozen=True, eq=False)
class ImportedNetwork:
    """The fogs are the first nodes, and the routers follow. Links have the attributes that the source gives."""

    graph: nx.Graph[int]
    fog_count: int
    sites: Sites


@dataclass(frozen=True)
class NetworkTables:
    """A network's two tables, and the attribute names and units that its format defines."""

    nodes: Table
    links: Table
    names: FieldMapping
    units: FieldMapping
    is_si: bool = False
    routers: Selection | None = None
    omitted_node_count: int = 0


def convert_edge_list(links: Table, names: FieldMapping) -> NetworkTables:
    ids = [node_id for pair in _read_endpoints(links, names) for node_id in pair]
    # A data frame's column of integers is written as 2.0 if it has a missing value.
    similar_ids = find_similar_labels(ids, lambda text: re.sub(r"^0*(\d+)(\.0+)?$", r"\1", normalize_label(text)))
    for index, _, first_id in similar_ids:
        cause = f"is nearly {first_id!r}; use identical or clearly distinct names"
        mask = np.arange(len(links)) == index // 2
        ColumnReader(links, ENDPOINT_FIELDS, names, None).reject_cells(
            list(ENDPOINT_FIELDS)[index % 2], mask, cause, skippable=False
        )
    nodes = [{"id": node_id} for node_id in dict.fromkeys(ids)]
    return NetworkTables(_make_node_table(links.source, nodes), links, {}, {})


def convert_node_link(data: NodeLink, source: str, mapping: FieldMapping, is_si: bool) -> NetworkTables:
    nodes, edges = data["nodes"], data["edges"]
    is_export = all("kind" in node and "capacity" in node for node in nodes)
    is_export = is_export and any(
        node.get("id") == "cloud" or (node["kind"] == "fog" and "group" in node) for node in nodes
    )
    if is_export:
        omitted_ids = {node.get("id") for node in nodes if node["kind"] in ("device", "cloud")}
        nodes = [node for node in nodes if node.get("id") not in omitted_ids]
        edges = [edge for edge in edges if omitted_ids.isdisjoint((edge.get("source"), edge.get("target")))]
    # The Topology Zoo writes an unknown speed as zero.
    edges = [edge | {"LinkSpeedRaw": ""} if edge.get("LinkSpeedRaw") in (0, "0", "0.0") else edge for edge in edges]
    links = Table.from_records(source, "link", [str(row) for row in range(len(edges))], edges)
    endpoints = _read_endpoints(links, mapping)
    links = replace(links, rows=[" - ".join(pair) for pair in endpoints])
    node_table = _make_node_table(source, _add_missing_ids(source, nodes, set().union(*endpoints)))
    if node_table.find_column("Internal"):
        for table in (node_table, links):
            table.read_columns.update(filter(_ZOO_METADATA.fullmatch, table.header))
    if is_export:
        node_table.read_columns.update(("kind", "group", "capacity", "parent"))
        links.read_columns.add("kind")
        names: FieldMapping = {"distance": "distance"} if edges else {}
        routers: Selection | None = {"kind": ("router",)} if any(node["kind"] == "router" for node in nodes) else None
        return NetworkTables(node_table, links, names, {}, True, routers, len(omitted_ids))
    names = {"name": "label"} if node_table.find_column("label") else {}
    explicit_units: FieldMapping = {}
    if links.find_column("LinkSpeedRaw"):  # The Topology Zoo.
        names, explicit_units = names | {"bandwidth": "LinkSpeedRaw"}, {"bandwidth": "bps"}
    if node_table.find_column("pos_x") and links.find_column(
        "dist"
    ):  # TopoHub, whose synthetic networks lie in a plane.
        links.read_columns.update(("ecmp_fwd", "ecmp_bwd"))  # Precomputed link loads.
        limits = {"pos_x": 180, "pos_y": 90}
        is_geographic = not any((abs(node_table.read_numbers(key)) > limit).any() for key, limit in limits.items())
        names |= dict(zip(("longitude", "latitude") if is_geographic else "xy", ("pos_x", "pos_y"), strict=True))
        names, explicit_units = names | {"distance": "dist"}, explicit_units | {"distance": "km", "x": "km", "y": "km"}
    elif node_table.find_column("pos_x") and is_si:
        names |= {"x": "pos_x", "y": "pos_y"}
    return NetworkTables(node_table, links, names, explicit_units, is_si)


def _add_missing_ids(source: str, nodes: list[Record], endpoints: set[str]) -> list[Record]:
    """Identify a node without an `id` by its name, or by its index if the links' `endpoints` are indexes, as in D3."""
    if all("id" in node for node in nodes):
        return nodes
    indexes = [str(index) for index in range(len(nodes))]
    table = Table.from_records(source, "node", indexes, nodes)
    column = table.find_column("name", "label")
    labels = table.read_texts(column) if column else indexes
    by_name, by_index = (
        [node.get("id", text or index) for node, text, index in zip(nodes, texts, indexes, strict=True)]
        for texts in (labels, indexes)
    )
    is_ambiguous = any(name != index in endpoints for name, index in zip(by_name, by_index, strict=True))
    if is_ambiguous and endpoints <= set(by_name) & set(by_index):
        raise ValueError(f"{source}: the links may refer to the nodes' names or indexes; give each node an 'id'")
    ids = by_name if len(endpoints & set(by_name)) > len(endpoints & set(by_index)) else by_index
    return [node | {"id": node_id} for node, node_id in zip(nodes, ids, strict=True)]


def _make_node_table(source: str, nodes: list[Record]) -> Table:
    ids = [node["id"] for node in nodes]
    if not ids:
        raise ValueError(f"{source} has no nodes")
    if len(set(ids)) < len(ids):
        raise ValueError(f"{source} has two nodes with the id '{Counter(ids).most_common(1)[0][0]}'")
    table = Table.from_records(source, "node", ids, nodes)
    table.read_columns.update(name for name in table.header if normalize_header(name) == "id")
    return table


def _read_endpoints(links: Table, names: FieldMapping) -> list[tuple[str, str]]:
    if not len(links):
        return []
    columns = ColumnReader(links, ENDPOINT_FIELDS, names, None)
    for key in ENDPOINT_FIELDS:
        if key not in columns:
            hint = "; if the first row is a link, add 'header: false'" * (links.column_term == "column")
            raise ValueError(str(columns.make_missing_column_error(f"each link's {key}", "attributes")) + hint)
    sources, targets = map(columns.read_texts, ENDPOINT_FIELDS)
    for key, texts in (("source", sources), ("target", targets)):
        columns.reject_cells(key, np.array([not text for text in texts]), "is not a node")
    return list(zip(sources, targets, strict=True))


def import_network(
    source: NetworkTables,
    names: FieldMapping,
    explicit_units: FieldMapping,
    fogs: Selection | None,
    routers: Selection | None,
) -> ImportedNetwork:
    # A format's unit applies only to the format's own attribute.
    format_units = {key: unit for key, unit in source.units.items() if names.get(key) in (None, source.names.get(key))}
    names = source.names | names
    nodes = ColumnReader(source.nodes, SITE_FIELDS, names, format_units | explicit_units, source.is_si)
    links = ColumnReader(source.links, LINK_FIELDS, names, format_units | explicit_units, source.is_si)
    for columns in (nodes, links):
        columns.check_units(explicit_units, "attributes")
    ids: list[str] = source.nodes.rows
    in_metres = bool(names.get("x")) and not names.get("latitude")
    sites = extract_sites(nodes, ids, in_metres, requires_position=False)
    sites.notice_counts["nodes of the exported run left out (its devices and cloud)"] = source.omitted_node_count
    sites.notice_counts.update(_count_similar_ids(ids))
    if "distance" in links and not (source.is_si or names.get("distance") or _has_distance_unit(links)):
        # A distance is optional, so an unknown unit is not an error.
        column = links.column_names.pop("distance")
        sites.notice_counts[f"{links.table.column_term} not used: '{column}' has no unit (state it under 'units')"] = 1

    is_fog = np.ones(len(ids), bool) if fogs is None else _select_nodes(fogs, nodes, sites, "fogs")
    if routers := source.routers if fogs is None and routers is None else routers:
        is_fog &= ~_select_nodes(routers, nodes, sites, "routers")
    if not is_fog.any():
        raise KeyedError("leaves no node to be a fog", "routers" if routers else "fogs")
    order = np.argsort(~is_fog, kind="stable").tolist()
    hardware = {key: column[order] for key, column in sites.hardware.items()}
    sites = replace(sites, names=[sites.names[row] for row in order], points=sites.points[order], hardware=hardware)
    index = {ids[row]: node_index for node_index, row in enumerate(order)}
    return ImportedNetwork(_build_simple_graph(index, links, names, sites.notice_counts), int(is_fog.sum()), sites)


def count_unread_attributes(source: NetworkTables) -> Counter[str]:
    """Return the notice counts for a network that `import_network` has read."""
    counts = source.nodes.notice_counts + source.links.notice_counts
    for table, values in ((source.nodes, SITE_FIELDS), (source.links, LINK_FIELDS)):
        counts += count_unread_columns(replace(table, column_term=f"{table.row_term} attribute"), values)
    return counts


def _count_similar_ids(ids: list[str]) -> Counter[str]:
    pairs = [(first_id, node_id) for _, node_id, first_id in find_similar_labels(ids)]
    description = "ids differ from another only in case or spacing, and are separate nodes"
    return Counter({f"{description}, such as {a[:40]!r} and {b[:40]!r}": len(pairs) for a, b in pairs[:1]})


def _has_distance_unit(links: ColumnReader) -> bool:
    cells = links.read_texts("distance")
    return links.has_unit("distance") or any(re.search(r"\d\s*[^\W\d_]+$", cell) for cell in cells)


def _select_nodes(selection: Selection, nodes: ColumnReader, sites: Sites, key: str) -> NDArray[np.bool_]:
    table = nodes.table

    def match_nodes(requested_values: tuple[str, ...], description: str, *columns: list[str]) -> NDArray[np.bool_]:
        rows: dict[str, set[int]] = {}
        for texts in reversed(columns):  # An earlier column's text takes precedence over the same text in a later one.
            rows |= nx.utils.groups(dict(enumerate(map(str.casefold, texts))))  # type: ignore[no-untyped-call]
        mask = np.zeros(len(table), bool)
        for text in map(format_cell, requested_values):
            if not (matches := list(rows.get(text.casefold(), ()))):
                suggestion = format_suggestion(text, dict.fromkeys(columns[0]))
                raise KeyedError(f"no node has the {description} '{text}'; {suggestion}", key)
            exact_matches = [row for row in matches if any(texts[row] == text for texts in columns)]
            mask[matches if isinstance(selection, dict) else exact_matches or matches] = True
        return mask

    if not isinstance(selection, dict):
        labels = [nodes.read_texts("name")] if "name" in nodes else []
        return match_nodes(selection, "name or id", sites.names, *labels, table.rows)
    mask = np.ones(len(table), bool)
    for attribute, requested_values in selection.items():
        if not (column := table.find_column(attribute)):
            raise KeyedError(
                f"no node has the attribute '{attribute}'; {format_suggestion(attribute, table.header)}", key
            )
        mask &= match_nodes(requested_values, column, table.read_texts(column))
    return mask


def _build_simple_graph(
    index: dict[str, int], links: ColumnReader, names: FieldMapping, counts: Counter[str]
) -> nx.Graph[int]:
    graph: nx.Graph[int] = nx.empty_graph(len(index))
    values = {key: links.read_values(key, allow_missing=True).tolist() for key in links.column_names}
    for row, endpoints in enumerate(_read_endpoints(links.table, names)):
        for endpoint in endpoints:
            if endpoint not in index:
                location = f"{links.table.source}, link {links.table.rows[row]}"
                raise ValueError(f"{location}: no node has the id '{endpoint}'; {format_suggestion(endpoint, index)}")
        u, v = (index[endpoint] for endpoint in endpoints)
        link = {key: column[row] for key, column in values.items() if not math.isnan(column[row])}
        if u == v:
            counts["self-loops left out"] += 1
        elif graph.has_edge(u, v):
            counts["parallel links merged into the fastest"] += 1
            if _rank_link(link) > _rank_link(graph[u][v]):
                graph[u][v].clear()
                graph[u][v].update(link)
        else:
            graph.add_edge(u, v, **link)
    return graph


def _rank_link(link: dict[str, Any]) -> tuple[float, float, float]:
    return link.get("bandwidth", 0), -link.get("latency", math.inf), -link.get("distance", math.inf)
