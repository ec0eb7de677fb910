"""Fastest routes over wired links.

With store and forward, a route's time on idle links is linear in the message's size: its latencies, plus size times
its summed 1 / bandwidth. The fastest route can therefore depend on the size, and the few that ever are get cached.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final, final

_HUGE_SIZE: Final = 1e15  # Bits: above any real message.
_HOP_PENALTY: Final = 1e-12  # Seconds: of equally fast routes, the one with fewer hops wins.


@final
class Route:
    """A route's first hop, and its time on idle links."""

    def __init__(self, first_hop: int, latency: float, seconds_per_bit: float) -> None:
        self.first_hop, self.latency, self.seconds_per_bit = first_hop, latency, seconds_per_bit

    def get_time(self, size: float) -> float:
        return self.latency + size * self.seconds_per_bit

    def extend(self, first_hop: int, latency: float, seconds_per_bit: float) -> Route:
        """Return a route that begins with `first_hop`, and has one more link of `latency` and `seconds_per_bit`."""
        return Route(first_hop, self.latency + latency, self.seconds_per_bit + seconds_per_bit)


@final
class _Search:
    """Dijkstra's algorithm from one target, expanded only as far as the sources that are asked for."""

    def __init__(self, edges: list[dict[int, Route]], target: int, size: float) -> None:
        self.edges, self.size = edges, size
        self.routes = {target: Route(target, 0.0, 0.0)}  # The fastest found so far, by source.
        self.settled: set[int] = set()
        self.heap = [(0.0, 0, target)]
        self.sequence = 0

    def find_route(self, source: int) -> Route | None:
        routes, size = self.routes, self.size
        while source not in self.settled and self.heap:
            node = heappop(self.heap)[2]
            if node in self.settled:
                continue
            self.settled.add(node)
            route = routes[node]
            for neighbor, edge in self.edges[node].items():
                if neighbor not in self.settled:
                    longer = route.extend(node, edge.latency, edge.seconds_per_bit)
                    known = routes.get(neighbor)
                    if known is None or longer.get_time(size) < known.get_time(size):
                        routes[neighbor] = longer
                        self.sequence += 1
                        heappush(self.heap, (longer.get_time(size), self.sequence, neighbor))
        return routes.get(source)


@final
class ShortestPaths:
    """A symmetric graph of the nodes from 0 to `node_count` - 1, with its routes cached until an edge changes."""

    def __init__(self, node_count: int) -> None:
        self.edges: list[dict[int, Route]] = [{} for _ in range(node_count)]
        self.searches: dict[tuple[int, float], _Search] = {}
        self.route_cache: dict[int, list[Route]] = {}

    def add_edge(self, source: int, target: int, latency: float, bandwidth: float) -> None:
        """Add one direction of an edge. Of equally fast routes, the one through the edge added first wins."""
        if target not in self.edges[source]:
            self.edges[source][target] = Route(target, latency + _HOP_PENALTY, 1 / bandwidth)
            self._invalidate_routes()

    def remove_edge(self, source: int, target: int) -> None:
        if self.edges[source].pop(target, None) is not None:
            self._invalidate_routes()

    def _invalidate_routes(self) -> None:
        self.searches.clear()
        self.route_cache.clear()

    def find_next_hop(self, source: int, target: int, size: float) -> int:
        """Return the first hop of the fastest route for `size` bits, or -1 if the nodes are not connected."""
        key = source * len(self.edges) + target
        routes = self.route_cache.get(key)
        if routes is None:
            routes = self.route_cache[key] = self.list_fastest_routes(source, target)
        best: Route | None = None
        for route in routes:
            if best is None or route.get_time(size) < best.get_time(size):
                best = route
        return -1 if best is None else best.first_hop

    def list_fastest_routes(self, source: int, target: int) -> list[Route]:
        """Return every route that is the fastest for some size."""
        smallest = self._get_search(target, 0.0).find_route(source)
        if smallest is None:
            return []
        largest = self._get_search(target, _HUGE_SIZE).find_route(source)
        assert largest is not None
        return [smallest, *self._list_routes_between(source, target, smallest, largest)]

    def _get_search(self, target: int, size: float) -> _Search:
        search = self.searches.get((target, size))
        if search is None:
            search = self.searches[target, size] = _Search(self.edges, target, size)
        return search

    def _list_routes_between(self, source: int, target: int, small: Route, large: Route) -> list[Route]:
        """Any other route that is ever the fastest beats `small` and `large` at the size where they tie."""
        if small.seconds_per_bit <= large.seconds_per_bit * (1 + 1e-9):
            return []
        size = max(0.0, large.latency - small.latency) / (small.seconds_per_bit - large.seconds_per_bit)
        middle = _Search(self.edges, target, size).find_route(source)
        if middle is None or middle.get_time(size) >= small.get_time(size) * (1 - 1e-9):
            return [large]
        return self._list_routes_between(source, target, small, middle) + self._list_routes_between(
            source, target, middle, large
        )
