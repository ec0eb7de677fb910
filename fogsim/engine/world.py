"""The whole network, as a policy or a user's SimPy process sees it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NoReturn

import networkx as nx
import simpy

from fogsim.engine.decision import Decision
from fogsim.engine.engine import Engine
from fogsim.engine.router import get_peer_index
from fogsim.engine.state import DEVICE, FOG
from fogsim.engine.views import UNPICKLABLE_MESSAGE, Link, Node, Task, list_node_views
from fogsim.errors import PolicyError, format_suggestion
from fogsim.records.schema import Columns
from fogsim.scenario.model import Scenario
from fogsim.topology.graph import build_graph
from fogsim.topology.layout import Layout
from fogsim.topology.shortest_paths import Route as Route  # For offline planners.


class World:
    """The network of one run, read-only."""

    def __init__(
        self,
        env: simpy.Environment,
        engine: Engine,
        scenario: Scenario,
        layout: Layout,
        future: Iterable[Columns] | None,
    ) -> None:
        self._env, self._engine, self._scenario, self._layout, self._future = env, engine, scenario, layout, future

    def __reduce__(self) -> NoReturn:
        raise TypeError(UNPICKLABLE_MESSAGE)

    def __deepcopy__(self, memo: object) -> World:
        return self

    @property
    def env(self) -> simpy.Environment:
        """The SimPy environment, for processes of your own."""
        return self._env

    @property
    def now(self) -> float:
        """The clock time."""
        return self._env.now

    @property
    def scenario(self) -> Scenario:
        """The validated scenario."""
        return self._scenario

    @property
    def fogs(self) -> list[Node]:
        """Every fog, by index."""
        return list_node_views(self._engine.router.nodes[: self._fog_count])

    @cached_property
    def _fog_count(self) -> int:
        return self._scenario.fog_count

    @property
    def devices(self) -> list[Node]:
        """Every device, by index."""
        return list_node_views(self._engine.router.nodes[self._layout.first_device :])

    @property
    def cloud(self) -> Node | None:
        """The cloud, or None if the scenario has none."""
        cloud: Node | None = self._engine.router.cloud.view
        return cloud

    @cached_property
    def graph(self) -> nx.Graph[str]:
        """Devices, fogs and the cloud by name, with their links, at time 0.

        It shows no movement and no failure; `node.neighbors`, `node.up` and `link` are live.
        """
        return build_graph(self._layout.nodes, self._layout.links)

    @cached_property
    def _nodes_by_name(self) -> dict[str, Node]:
        return {node.name: node.view for node in self._engine.router.nodes}

    def node(self, name: str) -> Node:
        """Return the node called `name`. Raise KeyError if there is none."""
        if name not in self._nodes_by_name:
            raise KeyError(f"no node is named '{name}'; {format_suggestion(name, self._nodes_by_name)}")
        return self._nodes_by_name[name]

    def link(self, source: Node | str, target: Node | str) -> Link:
        """Return the link from `source` to `target`, given as nodes or by name. Raise ValueError if there is none."""
        start, end = ((self.node(node) if isinstance(node, str) else node)._state for node in (source, target))
        if end.tier == DEVICE and start in end.get_neighbors():
            return Link(end.downlink, start.index)
        peers = start.peer_coverage.find_peers() if start.peer_coverage else []
        if end in start.links or (start.tier == DEVICE and end in start.get_neighbors()) or end in peers:
            link = self._engine.router.get_link(start, end)
            return Link(link, get_peer_index(start, end, link))
        raise ValueError(f"{end.name} is not in reach of {start.name}")

    def reconsider(self, task: Task) -> Decision:
        """Open a decision about `task`, which keeps its position in the queue unless `settle` sends it elsewhere.

        Raise PolicyError if `task` does not wait in the queue of a fog or of its own device, or if it has started.
        """
        state, execution = task._state, task._state.execution
        if execution is None or not execution.is_waiting or (state.node.tier != FOG and state.node is not state.device):
            raise PolicyError(f"task {state.id} does not wait in a fog's queue or its device's, so it cannot be moved")
        if execution.started >= 0:
            raise PolicyError(f"task {state.id} is suspended at {state.node.name}, and moving it would lose its work")
        decision = Decision(self._engine, state)
        decision._is_open, decision._execution = True, state.execution
        return decision

    def future(self) -> list[Columns]:
        """Return every task of the run, in blocks of columns. Raise PolicyError unless the policy is `clairvoyant`."""
        if self._future is None:
            raise PolicyError("only a policy with 'clairvoyant = True' may read the future")
        return list(self._future)
