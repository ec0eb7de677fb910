"""Which nodes are in reach, and which link a message takes next."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i32, i64

from fogsim.engine.state import CLOUD, DEVICE, FOG, NodeState, TaskState
from fogsim.records.schema import DONE, LINK_DOWN, UNREACHABLE
from fogsim.resources.link import Link
from fogsim.topology.shortest_paths import ShortestPaths

_NO_FOGS: Final[list[NodeState]] = []


def contains_node(nodes: list[NodeState], node: NodeState) -> bool:
    for other in nodes:  # noqa: SIM110  # Compiled, this loop is several times faster than `in` or `any`.
        if other is node:
            return True
    return False


def get_peer_index(source: NodeState, target: NodeState, link: Link) -> i32:
    """Return the index of the node whose distance, or Wi-Fi channel, sets the rate from `source` to `target`."""
    if target.tier != DEVICE:
        return target.index
    if source.tier != DEVICE:
        return source.index
    if not link.waits_until_cleared:
        return target.index
    if fogs := source.get_neighbors():  # Peers contend on the channel of the sender's nearest fog.
        return fogs[0].index
    coverage = source.peer_coverage or target.peer_coverage
    assert coverage is not None
    return i32(coverage.find_nearest_fog(source))


@final
class Router:
    """Routes around what is down. A method that returns a next hop returns None if there is none."""

    cloud: NodeState

    def __init__(self) -> None:
        self.nodes: Final[list[NodeState]] = []
        self.max_forwards: i64 = 0
        self.down_count: i64 = 0  # Of fogs and links.
        self.backbone = self.backbone_with_cloud = ShortestPaths(0)
        self.components: dict[NodeState, int] = {}  # Of each fog and router, if no cloud joins several components.

    def set_nodes(self, nodes: list[NodeState], cloud: NodeState, max_forwards: i64) -> None:
        """Take the fogs, the routers, the cloud and then the devices. Their resources need the engine to exist first.

        Without a cloud, `cloud` is a placeholder that is not in `nodes`, is down, and has no links and no view.
        """
        self.nodes.extend(nodes)
        self.cloud, self.max_forwards = cloud, max_forwards
        self.backbone = ShortestPaths(int(cloud.index))
        self.backbone_with_cloud = ShortestPaths(int(cloud.index) + 1)

    def update_routes(self, node: NodeState, other: NodeState) -> None:
        """Take note of the current state of the wired link from `node` to `other`, and of its ends."""
        link, is_usable = node.links[other], self._is_usable(node, other)
        touches_cloud = node is self.cloud or other is self.cloud
        for paths in [self.backbone_with_cloud] if touches_cloud else [self.backbone_with_cloud, self.backbone]:
            if is_usable:
                paths.add_edge(int(node.index), int(other.index), link.latency, link.bandwidth)
            else:
                paths.remove_edge(int(node.index), int(other.index))

    def _is_usable(self, node: NodeState, other: NodeState) -> bool:
        link = node.links.get(other)
        return link is not None and link.is_up and node.is_up and other.is_up

    def list_reachable_fogs(self, node: NodeState) -> list[NodeState]:
        """Return the neighbors of `node` that can take a task now. The caller must not change the list."""
        return node.neighbors if node.coverage is None and not self.down_count else self._find_reachable_fogs(node)

    def _find_reachable_fogs(self, node: NodeState) -> list[NodeState]:
        neighbors = node.get_neighbors()
        if not self.down_count:
            return neighbors
        if node.tier == DEVICE:
            return [fog for fog in neighbors if fog.is_up] if node.uplink.is_up else _NO_FOGS
        return [fog for fog in neighbors if self._can_forward(node, fog)]

    def _can_forward(self, node: NodeState, fog: NodeState) -> bool:
        """Return whether `node` reaches its neighbor `fog` over their own link, or else across routers."""
        if fog in node.links:
            return self._is_usable(node, fog)
        hop = self.find_fastest_next_hop(node, fog, 0.0)
        return hop is not None and hop is not self.cloud

    def list_candidates(self, task: TaskState, node: NodeState) -> list[NodeState]:
        """Return the fogs to which `node` may send `task`. The caller must not change the list."""
        return self.list_reachable_fogs(node) if node is task.device else self._list_forward_candidates(task, node)

    def _list_forward_candidates(self, task: TaskState, node: NodeState) -> list[NodeState]:
        fogs = self.list_reachable_fogs(node)
        if len(task.forwarders) >= self.max_forwards:
            return _NO_FOGS
        return [fog for fog in fogs if not contains_node(task.forwarders, fog)] if task.forwarders else fogs

    def list_peers(self, node: NodeState) -> list[NodeState]:
        """Return the other devices that can take a task from `node` now."""
        if node.peer_coverage is None or not node.uplink.is_up:
            return _NO_FOGS
        return [peer for peer in node.peer_coverage.find_peers() if peer.is_up and peer.uplink.is_up]

    def can_choose_cloud(self, node: NodeState) -> bool:
        """A device that reaches only peers has no route to the cloud."""
        return self.cloud.is_up and (node.peer_coverage is None or bool(self.list_reachable_fogs(node)))

    def list_choices(self, task: TaskState, node: NodeState) -> list[NodeState]:
        choices = [node] if node.cpu.capacity else []
        for fog in self.list_candidates(task, node):
            choices.append(fog)  # Compiled, this is faster than `extend` for a few items.
        if node.peer_coverage is not None:
            choices += self.list_peers(node)
        if self.can_choose_cloud(node):
            choices.append(self.cloud)
        return choices

    def is_allowed(self, task: TaskState, node: NodeState, choice: NodeState) -> bool:
        """Return whether `choice` is in `list_choices(task, node)`."""
        if choice is node:
            return node.cpu.capacity > 0
        if choice.tier == FOG:
            return contains_node(self.list_candidates(task, node), choice)
        return self.can_choose_cloud(node) if choice is self.cloud else contains_node(self.list_peers(node), choice)

    def select_exit_fog(self, task: TaskState) -> NodeState:
        """Return the fog that sends the result to the device: the entry fog, unless only other fogs are reachable."""
        fogs = self.list_reachable_fogs(task.device)
        if not fogs or contains_node(fogs, task.entry_fog):
            return task.entry_fog
        for fog in fogs:
            if self.is_connected(task.entry_fog, fog):
                return fog
        return fogs[0]

    def is_connected(self, node: NodeState, other: NodeState) -> bool:
        """Return whether wired links join two fogs or routers while nothing is down."""
        return not self.components or self.components.get(node) == self.components.get(other)

    def find_next_hop(self, node: NodeState, destination: NodeState, size: float) -> NodeState | None:
        """Return a request's next node. A device reaches the cloud through its nearest fog, and routers relay."""
        if node.tier == DEVICE:
            fogs = self.list_reachable_fogs(node)
            if destination.tier == CLOUD:
                return fogs[0] if fogs else None
            reachable = self.list_peers(node) if destination.tier == DEVICE else fogs
            return destination if contains_node(reachable, destination) else None
        if node.tier == FOG and self._is_usable(node, destination):
            return destination
        return self.find_fastest_next_hop(node, destination, size)

    def find_fastest_next_hop(self, node: NodeState, destination: NodeState, size: float) -> NodeState | None:
        """Return the next node on the fastest wired route. It passes the cloud only if no other route exists."""
        if not destination.is_up or destination.tier == DEVICE:
            return None
        hop = destination
        if node is not self.cloud and destination is not self.cloud:
            index = self.backbone.find_next_hop(int(node.index), int(destination.index), size)
            hop = self.nodes[index] if index >= 0 else self.cloud
        if self._is_usable(node, hop):
            return hop
        # A fog that has no link to the cloud, or whose link is down, uses another fog's.
        # Every node on a route must rank routes for the same size, or a message could return to a node that it left.
        size = 0.0 if len(self.cloud.links) == self.cloud.index else size
        index = self.backbone_with_cloud.find_next_hop(int(node.index), int(destination.index), size)
        return self.nodes[index] if index >= 0 else None

    def find_result_next_hop(self, task: TaskState, exit_fog: NodeState) -> NodeState | None:
        if task.node is not exit_fog:
            return self.find_fastest_next_hop(task.node, exit_fog, task.output)
        return task.device if self.list_reachable_fogs(task.device) else None

    def get_peer_failure(self, task: TaskState) -> i32:
        """Return DONE if the result of `task` can go from the peer where it is to its device, or the failure code."""
        device, peer = task.device, task.node
        if device.peer_coverage is None or not device.peer_coverage.is_in_range(peer):
            return UNREACHABLE
        return DONE if device.uplink.is_up and peer.uplink.is_up else LINK_DOWN

    def get_link(self, source: NodeState, target: NodeState) -> Link:
        if source.tier == DEVICE:
            return source.uplink
        return target.downlink if target.tier == DEVICE else source.links[target]
