"""What a policy may answer, besides a node."""

import enum
import math
from collections.abc import Mapping
from typing import Any, Final, SupportsFloat, final

from fogsim.engine.views import Node


@final
class Choice:
    """A node with conditions, which apply if the task is kept there.

    The task joins the queue of `node` no earlier than the clock time `not_before`, and starts with at least
    `min_share` of its demands, if that is above the node's own minimum. `cpu` is the demand in hertz of a task that
    has cycles. `transmit_power` is the watts at which a device sends the request on a Shannon link.

    Raise ValueError if `cpu` is below 1 Hz, if `transmit_power` is not positive, or if either is not finite.
    """

    __slots__ = ("cpu", "min_share", "node", "not_before", "transmit_power")

    def __init__(
        self, node: Node, not_before: float = 0.0, min_share: float = 0.0, cpu: SupportsFloat | None = None,
        transmit_power: SupportsFloat | None = None,
    ) -> None:  # fmt: skip
        if cpu is not None and not 1 <= float(cpu) < math.inf:
            raise ValueError(f"a Choice's cpu is {cpu}; give a finite number of hertz, at least 1")
        if transmit_power is not None and not 0 < float(transmit_power) < math.inf:
            raise ValueError(f"a Choice's transmit_power is {transmit_power}; give a finite number of watts above 0")
        self.node: Final = node
        self.not_before: Final = not_before
        self.min_share: Final = min_share
        self.cpu: Final = None if cpu is None else float(cpu)  # Compiled code refuses numpy's scalars otherwise.
        self.transmit_power: Final = None if transmit_power is None else float(transmit_power)

    def __repr__(self) -> str:
        controls = {"cpu": self.cpu, "transmit_power": self.transmit_power}
        extra = "".join([f", {key}={value}" for key, value in controls.items() if value is not None])
        return f"Choice(node={self.node!r}, not_before={self.not_before}, min_share={self.min_share}{extra})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self._get_fields() == other._get_fields()

    def __hash__(self) -> int:
        return hash(self._get_fields())

    def __deepcopy__(self, memo: object) -> "Choice":
        return self

    def _get_fields(self) -> tuple[object, ...]:
        return self.node, self.not_before, self.min_share, self.cpu, self.transmit_power


@final
class Split:
    """Divides a task of a `divisible` app into parts, which run in parallel.

    `shares` maps each node, or `Choice`, to its share of the task's input, work and output. The parts are sent in
    this order, and one with a share of 0 is omitted. Raise ValueError unless the shares are at least 0 and sum to 1.
    """

    __slots__ = ("shares",)

    def __init__(self, shares: Mapping[Any, Any]) -> None:
        self.shares: Final[dict[Node | Choice, float]] = {}
        total = least_share = 0.0
        for key, value in shares.items():
            if not isinstance(key, (Node, Choice)):
                raise ValueError(f"a Split's keys must be nodes or Choices, but one is {key!r}")
            share = float(value)
            total, least_share = total + share, min(least_share, share)
            if share > 0:
                self.shares[key] = share
        if not abs(total - 1) <= 1e-6 or least_share < 0:  # The tolerance admits single precision.
            raise ValueError(f"a Split's shares must be at least 0 and sum to 1, but are {dict(shares)}")
        if total != 1:
            for key, share in self.shares.items():
                self.shares[key] = share / total

    def __repr__(self) -> str:
        return f"Split({self.shares})"

    def __deepcopy__(self, memo: object) -> "Split":
        return self


class Signal(enum.Enum):
    DROP = "drop the task"
    HOLD = "answer later, with decision.settle"


DROP, HOLD = Signal.DROP, Signal.HOLD
Answer = Node | Choice | Split | Signal
