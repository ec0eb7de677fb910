"""Finds the nearest other devices, static or moving, in a k-d tree that is updated only when it is queried."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from fogsim.engine.state import NodeState, PeerCoverage
from fogsim.kernel.event_queue import INFINITY, EventQueue
from fogsim.processes.mobility.positions import Point, Track

_LEAF_SIZE: Final = 8
_MIN_MARGIN: Final = 1.0  # In metres.


@final
class DeviceSite:
    """A device that is present from `entry_time` to `exit_time`."""

    def __init__(self, node: NodeState, track: Track, entry_time: float, exit_time: float) -> None:
        self.node, self.track, self.entry_time, self.exit_time = node, track, entry_time, exit_time
        self.index = i64(node.index)
        self.leaf: TreeNode | None = None
        self.distance = 0.0  # From the point of the last query that selected it.

    def is_present(self) -> bool:
        return self.entry_time <= self.track.event_queue.now <= self.exit_time


@final
class TreeNode:
    """A leaf with `sites`, or two children on either side of `split`. Its box contains every site below it."""

    def __init__(self) -> None:
        self.low, self.high = Point(INFINITY, INFINITY, INFINITY), Point(-INFINITY, -INFINITY, -INFINITY)
        self.min_index: i64 = 1 << 62  # A lower bound, which prunes ties among sites that coincide.
        self.sites: list[DeviceSite] = []
        self.margin = _MIN_MARGIN  # How far a site of this leaf may move before it is reinserted.
        self.children: list[TreeNode] = []
        self.axis: i64 = 0
        self.split = 0.0

    def expand_box(self, point: Point, margin: float, index: i64) -> None:
        low, high = self.low, self.high
        low.x, high.x = min(low.x, point.x - margin), max(high.x, point.x + margin)
        low.y, high.y = min(low.y, point.y - margin), max(high.y, point.y + margin)
        low.z, high.z = min(low.z, point.z - margin), max(high.z, point.z + margin)
        self.min_index = min(self.min_index, index)

    def compute_distance(self, point: Point) -> float:
        dx = max(max(self.low.x - point.x, point.x - self.high.x), 0.0)
        dy = max(max(self.low.y - point.y, point.y - self.high.y), 0.0)
        dz = max(max(self.low.z - point.z, point.z - self.high.z), 0.0)
        return math.sqrt(dx * dx + dy * dy + dz * dz)

    def select_child(self, point: Point) -> TreeNode:
        return self.children[1 if _get_coordinate(point, self.axis) > self.split else 0]


def _get_coordinate(point: Point, axis: i64) -> float:
    return point.x if axis == 0 else point.y if axis == 1 else point.z


@final
class PeerTree:
    """The devices that have a CPU.

    A site is reinserted when it may have left its leaf's box: after it has moved by the margin, or at a waypoint.
    The tree is rebuilt after twice as many reinsertions as it has sites, so each costs O(log^2 n) amortized.
    """

    def __init__(self, event_queue: EventQueue, sites: list[DeviceSite], is_static: bool) -> None:
        self.event_queue, self.is_static = event_queue, is_static
        self.pending_sites = sorted(sites, key=lambda site: -site.entry_time)  # Not yet present, the next one last.
        self.inserted_sites: dict[int, DeviceSite] = {}  # By node index.
        self.expiries: list[tuple[float, int]] = []  # A heap of the time of a reinsertion and the node index.
        self.root = TreeNode()
        self.remaining_insertions: i64 = 0

    def find_nearest(self, origin: DeviceSite, count: i64, max_distance: float) -> list[NodeState]:
        """Return up to `count` devices within `max_distance` of `origin`, nearest and then lowest index first."""
        self._update_sites()
        nearest: list[DeviceSite] = []
        self._search_node(self.root, 0.0, origin.track.get_position(), origin.index, count, max_distance, nearest)
        return [site.node for site in nearest]

    def _search_node(
        self, node: TreeNode, box_distance: float, point: Point, own_index: i64, count: i64, max_distance: float,
        nearest: list[DeviceSite],
    ) -> None:  # fmt: skip
        if box_distance > max_distance:
            return
        if len(nearest) == count and not _precedes_site(box_distance, node.min_index, nearest[-1]):
            return
        if node.children:
            near, far = node.children[0], node.children[1]
            near_distance, far_distance = near.compute_distance(point), far.compute_distance(point)
            if far_distance < near_distance or (far_distance == near_distance and far.min_index < near.min_index):
                near, far, near_distance, far_distance = far, near, far_distance, near_distance
            self._search_node(near, near_distance, point, own_index, count, max_distance, nearest)
            self._search_node(far, far_distance, point, own_index, count, max_distance, nearest)
            return
        for site in node.sites:
            distance = point.compute_distance(site.track.get_position())
            if distance > max_distance or site.index == own_index:
                continue
            rank = len(nearest)
            while rank and _precedes_site(distance, site.index, nearest[rank - 1]):
                rank -= 1
            if rank < count:
                site.distance = distance
                nearest.insert(rank, site)
                if len(nearest) > count:
                    nearest.pop()

    def _update_sites(self) -> None:
        now, expiries, pending_sites = self.event_queue.now, self.expiries, self.pending_sites
        due_sites: list[DeviceSite] = []
        while pending_sites and pending_sites[-1].entry_time <= now:
            site = pending_sites.pop()
            self.inserted_sites[site.index] = site
            due_sites.append(site)
        while expiries and expiries[0][0] <= now:
            due_sites.append(self.inserted_sites[heapq.heappop(expiries)[1]])
        self.remaining_insertions -= len(due_sites)
        if self.remaining_insertions < 0:
            self._rebuild_tree()
            return
        for site in due_sites:
            if site.leaf is not None:
                site.leaf.sites.remove(site)
            if site.is_present():
                self._insert_site(site)
            else:
                del self.inserted_sites[site.index]

    def _rebuild_tree(self) -> None:
        sites = [site for site in self.inserted_sites.values() if site.is_present()]
        self.inserted_sites = {site.index: site for site in sites}
        self.remaining_insertions = 2 * len(sites) + _LEAF_SIZE
        self.expiries.clear()
        for site in sites:
            site.track.get_position()
        self.root = self._build_node(sites)

    def _build_node(self, sites: list[DeviceSite]) -> TreeNode:
        node = TreeNode()
        for site in sites:
            node.expand_box(site.track.position, 0.0, site.index)
        sizes = [node.high.x - node.low.x, node.high.y - node.low.y, node.high.z - node.low.z]
        if len(sites) <= _LEAF_SIZE:
            node.margin = max(_MIN_MARGIN, max(sizes) / 4)
            for site in sites:
                node.expand_box(site.track.position, self._add_to_leaf(site, node), site.index)
            return node
        axis = node.axis = sizes.index(max(sizes))
        sites.sort(key=lambda site: _get_coordinate(site.track.position, axis))
        middle = len(sites) // 2
        node.split = _get_coordinate(sites[middle - 1].track.position, axis)
        node.children = [self._build_node(sites[:middle]), self._build_node(sites[middle:])]
        for child in node.children:
            node.expand_box(child.low, 0.0, child.min_index)
            node.expand_box(child.high, 0.0, child.min_index)
        return node

    def _insert_site(self, site: DeviceSite) -> None:
        point, path = site.track.get_position(), [self.root]
        while path[-1].children:
            path.append(path[-1].select_child(point))
        margin = self._add_to_leaf(site, path[-1])
        for node in path:
            node.expand_box(point, margin, site.index)

    def _add_to_leaf(self, site: DeviceSite, leaf: TreeNode) -> float:
        """Schedule the reinsertion of `site`, and return how far it can move until then."""
        site.leaf = leaf
        leaf.sites.append(site)
        expiry_time, speed = min(site.track.end_time, site.exit_time), site.track.compute_max_speed()
        if speed:
            expiry_time = min(expiry_time, self.event_queue.now + leaf.margin / speed)
        if expiry_time < INFINITY:
            heapq.heappush(self.expiries, (expiry_time, int(site.index)))
        return leaf.margin if speed else 0.0


def _precedes_site(distance: float, index: i64, site: DeviceSite) -> bool:
    return distance < site.distance or (distance == site.distance and index < site.index)


@final
class NearestPeers(PeerCoverage):
    """The `nearby_count` nearest devices of `tree` within `radio_range` of `site`."""

    def __init__(
        self, site: DeviceSite, is_moving: bool, tree: PeerTree, sites: dict[NodeState, DeviceSite], nearby_count: i64,
        radio_range: float, find_fog_index: Callable[[int], int],
    ) -> None:  # fmt: skip
        self.site, self.tree, self.sites = site, tree, sites
        self.nearby_count, self.radio_range, self.find_fog_index = nearby_count, radio_range, find_fog_index
        self.is_constant = tree.is_static and not is_moving
        self.peers: list[NodeState] = []
        self.update_time = -1.0

    def find_peers(self) -> list[NodeState]:
        site = self.site
        now = 0.0 if self.is_constant else self.tree.event_queue.now
        if now != self.update_time:
            self.peers = self.tree.find_nearest(site, self.nearby_count, self.radio_range) if site.is_present() else []
            self.update_time = now
        return self.peers

    def is_in_range(self, peer: NodeState) -> bool:
        site, other = self.site, self.sites[peer]
        if not (site.is_present() and other.is_present()):
            return False
        return site.track.get_position().compute_distance(other.track.get_position()) <= self.radio_range

    def find_nearest_fog(self, device: NodeState) -> int:
        return self.find_fog_index(int(device.index))
