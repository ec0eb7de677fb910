import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fogsim.topology.shortest_paths import ShortestPaths

NODES = st.integers(0, 7)
EDGES = st.lists(st.tuples(NODES, NODES, st.sampled_from([0, 0.001, 0.02]), st.sampled_from([1e5, 1e6, 1e9])))


@given(EDGES, st.lists(st.tuples(NODES, NODES), max_size=3), st.sampled_from([0.0, 100.0, 1e4, 1e7]))
def test_next_hop_lies_on_networkx_shortest_path(edges, removed_edges, size):
    graph, paths = nx.empty_graph(8), ShortestPaths(8)
    for a, b, latency, bandwidth in edges:
        if a != b and not graph.has_edge(a, b):
            graph.add_edge(a, b, weight=latency + size / bandwidth)
            paths.add_edge(a, b, float(latency), bandwidth)
            paths.add_edge(b, a, float(latency), bandwidth)
    for a, b in [(0, 0), *removed_edges]:
        graph.remove_edges_from([(a, b)])
        paths.remove_edge(a, b)
        paths.remove_edge(b, a)
        times = dict(nx.all_pairs_dijkstra_path_length(graph))
        for source, target in nx.complete_graph(8, nx.DiGraph).edges:
            hop = paths.find_next_hop(source, target, size)
            if target not in times[source]:
                assert hop == -1
            else:
                assert graph[source][hop]["weight"] + times[hop][target] == pytest.approx(
                    times[source][target], abs=1e-9
                )
