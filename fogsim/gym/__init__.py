"""Gymnasium environments on fogsim's engine. Importing this registers them."""

from fogsim.extras import import_optional_module

_gymnasium = import_optional_module("gymnasium", "rl")

from fogsim.gym.adapter import as_policy  # noqa: E402
from fogsim.gym.cell import CellEnv  # noqa: E402
from fogsim.gym.offloading import OffloadingEnv  # noqa: E402

__all__ = ["CellEnv", "OffloadingEnv", "as_policy"]

_gymnasium.register("fogsim/Offloading-v0", "fogsim.gym:OffloadingEnv")
_gymnasium.register("fogsim/Cell-v0", "fogsim.gym:CellEnv")
