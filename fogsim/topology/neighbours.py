"""Finds each fog's neighbours in a backbone that has routers."""

from __future__ import annotations

import heapq

import networkx as nx

MAX_ROUTED_NEIGHBOURS = 8  # A fog has at most this many neighbours that it shares no link with.

PathLength = tuple[float, float]  # Latency, then distance.


def find_fog_neighbours(backbone: nx.Graph[int], fog_count: int) -> list[list[int]]:
    """Return for each fog its adjacent fogs and the nearest ones connected only through routers, sorted by latency.

    One Dijkstra search runs from all fogs at once. A node propagates only the first few fogs that reach it, since they
    dominate any later one. So the time is proportional to the links, and not to the pairs of fogs.
    """
    adjacency = [
        {other: (link["latency"], link["distance"]) for other, link in backbone[node].items()} for node in backbone
    ]
    reached: list[dict[int, PathLength]] = [{} for _ in backbone]
    heap = [
        (length, fog, node) for fog in range(fog_count) for node, length in adjacency[fog].items() if node >= fog_count
    ]
    heapq.heapify(heap)
    while heap:
        (latency, distance), fog, node = heapq.heappop(heap)
        # A router keeps one more, because a fog is not its own neighbour.
        if fog == node or fog in reached[node] or len(reached[node]) >= MAX_ROUTED_NEIGHBOURS + (node >= fog_count):
            continue
        reached[node][fog] = latency, distance
        for other, (link_latency, link_distance) in adjacency[node].items() if node >= fog_count else ():
            heapq.heappush(heap, ((latency + link_latency, distance + link_distance), fog, other))
    lengths = [
        reached[fog] | {node: length for node, length in adjacency[fog].items() if node < fog_count}
        for fog in range(fog_count)
    ]
    return [[fog for _, fog in sorted(zip(fog_lengths.values(), fog_lengths, strict=True))] for fog_lengths in lengths]
