"""The links between fogs."""

import itertools
from collections.abc import Iterable

import networkx as nx
import numpy as np

from fogsim.scenario.sections.topology import Topology
from fogsim.topology.geometry import Plane, Points
from fogsim.topology.placement import count_grid_columns

Edges = Iterable[tuple[int, int]]


def generate_edges(topology: Topology, points: Points, space: Plane, rng: np.random.Generator) -> Edges:
    """Return pairs of fogs to link. They may repeat, or pair a fog with itself."""
    fog_count = len(points)
    if topology.mesh:
        nearest = space.find_nearest(points, points, topology.mesh.nearest + 1)[0].tolist()
        neighbours = [
            [other for other in row if other != fog][: topology.mesh.nearest] for fog, row in enumerate(nearest)
        ]
        return [
            *_build_spanning_tree(points, space),
            *((fog, other) for fog, row in enumerate(neighbours) for other in row),
        ]
    if topology.ring:
        return [(fog, (fog + 1) % fog_count) for fog in range(fog_count)]
    if topology.star:
        return [(0, fog) for fog in range(1, fog_count)]
    if topology.tree:
        return [((fog - 1) // topology.tree.branching, fog) for fog in range(1, fog_count)]
    if topology.grid:
        column_count = count_grid_columns(fog_count)
        row_edges = [(fog - 1, fog) for fog in range(fog_count) if fog % column_count]
        return row_edges + [(fog - column_count, fog) for fog in range(column_count, fog_count)]
    if topology.complete:
        return itertools.combinations(range(fog_count), 2)
    if topology.waxman:
        # Waxman, IEEE JSAC 1988. The spanning tree keeps the network connected.
        a, b = np.triu_indices(fog_count, 1)
        distance = space.compute_distance(points[a], points[b])
        probability = topology.waxman.beta * np.exp(
            -distance / (topology.waxman.alpha * (distance.max(initial=0) or 1))
        )
        is_linked = rng.random(len(a)) < probability
        return [*_build_spanning_tree(points, space), *zip(a[is_linked].tolist(), b[is_linked].tolist(), strict=True)]
    if topology.barabasi_albert and fog_count > 1:
        link_count = min(topology.barabasi_albert.links, fog_count - 1)
        return list(nx.barabasi_albert_graph(fog_count, link_count, seed=int(rng.integers(2**32))).edges)
    return topology.edges or ()


def _build_spanning_tree(points: Points, space: Plane) -> Edges:
    pairs = space.list_candidate_edges(points)
    lengths = space.compute_distance(points[pairs[:, 0]], points[pairs[:, 1]])
    graph: nx.Graph[int] = nx.Graph()
    graph.add_weighted_edges_from(zip(pairs[:, 0].tolist(), pairs[:, 1].tolist(), lengths.tolist(), strict=True))
    return [(edge[0], edge[1]) for edge in nx.minimum_spanning_edges(graph, data=False)]
