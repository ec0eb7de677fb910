"""Maps a decision's choices to action indices that have the same meaning at every node."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fogsim.engine.choice import DROP, HOLD, Answer, Choice, Split
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node
from fogsim.errors import PolicyError

Options = list[Node | None]


def get_first_allowed_node(options: Options) -> Node:
    return next(node for node in options if node)


@dataclass(frozen=True)
class ActionEncoding:
    """The actions in order: the current node, `neighbor_count` fogs, the cloud, `peer_count` peers and the drop."""

    neighbor_count: int
    allow_drop: bool
    peer_count: int = 0

    @property
    def node_count(self) -> int:
        return self.neighbor_count + 2 + self.peer_count

    @property
    def count(self) -> int:
        return self.node_count + self.allow_drop

    def list_options(self, decision: Decision) -> Options:
        """Return the node of each action except the drop, or None if it is absent or not allowed."""
        current_node, neighbors, allowed = decision.here, decision.neighbors[: self.neighbor_count], decision.fogs
        options: Options = [current_node if current_node.capacity else None]
        options += neighbors if neighbors == allowed else [fog if fog in allowed else None for fog in neighbors]
        options += [None] * (self.neighbor_count - len(neighbors))
        options.append(decision.cloud)
        if self.peer_count:
            options += decision.peers[: self.peer_count]
            options += [None] * (self.node_count - len(options))
        return options

    def get_mask(self, options: Options) -> NDArray[np.int8]:
        return np.array([node is not None for node in options] + [True] * self.allow_drop, np.int8)

    def validate_action(self, action: Any) -> int:
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < self.count:
            raise PolicyError(f"action must be an integer from 0 to {self.count - 1}, not {repr(action)[:60]}")
        return index

    def encode_answer(self, answer: Answer, options: Options) -> int:
        """Return the action for a policy's `answer`.

        HOLD maps to the first allowed action, and a `Split` to its largest part that has an action.
        """
        if answer is DROP and self.allow_drop:
            return self.count - 1
        choices: list[Any] = [get_first_allowed_node(options) if answer is HOLD else answer]
        if isinstance(answer, Split):
            choices = sorted(answer.shares, key=answer.shares.__getitem__, reverse=True)
        for choice in choices:
            node = choice.node if isinstance(choice, Choice) else choice
            if node is not None and node in options:
                return options.index(node)
        hint = "; set allow_drop=True" if answer is DROP else "; for a distant node, raise max_neighbors or max_peers"
        raise PolicyError(f"no action corresponds to the policy's answer {answer!r}{hint}")
