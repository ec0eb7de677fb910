"""The networkx graph of devices, fogs and the cloud."""

from __future__ import annotations

from typing import IO

import networkx as nx
import pandas as pd

FORMAT_VERSION = 1


def build_graph(nodes: pd.DataFrame, links: pd.DataFrame) -> nx.Graph[str]:
    """Return a frozen graph on node names. `links` refers to nodes by row or by name."""
    graph: nx.Graph[str] = nx.Graph()
    names = nodes["name"].tolist()
    graph.add_nodes_from(zip(names, _list_attributes(nodes.drop(columns="name")), strict=True))
    endpoints = [
        [end if isinstance(end, str) else names[end] for end in links[key].tolist()] for key in ("source", "target")
    ]
    graph.add_edges_from(zip(*endpoints, _list_attributes(links.drop(columns=["source", "target"])), strict=True))
    nx.freeze(graph)
    return graph


def write_graphml(graph: nx.Graph[str], stream: IO[bytes]) -> None:
    """Write a run's graph in SI units. `topology: {file: ...}` loads it as the same fogs, routers and links."""
    versioned_graph = nx.Graph(graph)
    versioned_graph.graph["fogsim_format_version"] = FORMAT_VERSION
    nx.write_graphml(versioned_graph, stream, named_key_ids=True)


def _list_attributes(table: pd.DataFrame) -> list[dict[str, object]]:
    """Return each row, without its missing values."""
    return [{str(key): value for key, value in row.items() if value == value} for row in table.to_dict("records")]
