"""The base station: one SimPy process that runs a cell's slots."""

import math
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import simpy

from fogsim.cell import tables
from fogsim.cell.arrays import BoolArray, FloatArray, make_read_only_view
from fogsim.cell.draws import CellSamples
from fogsim.cell.policy import CellPolicy
from fogsim.cell.slot import Slot
from fogsim.errors import FogsimError, PolicyError, make_policy_error
from fogsim.scenario.sections.cell import Cell
from fogsim.scenario.streams import make_random_stream

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")


class BaseStation:
    """Runs the training episodes and then the evaluation, starting at construction."""

    def __init__(
        self, env: simpy.Environment, cell: Cell, policy: CellPolicy, seed: int, draws: CellSamples | None = None
    ) -> None:
        self.env, self.cell, self.policy = env, cell, policy
        self.draws = draws = draws or CellSamples(cell, seed)
        self._read_only_arrays = [
            make_read_only_view(values) for values in (draws.rx_power, draws.input, draws.cycles, draws.local_speed)
        ]
        shape = cell.slot_count, cell.users
        self._offloaded, self._rates, self._delays = np.zeros(shape, bool), np.zeros(shape), np.zeros(shape)
        self._decided_slot_count = 0
        policy.rng = make_random_stream(seed, "cell", cell.name, "policy")
        self._call_policy("in setup", policy.setup, self.draws.make_cell_view())
        self.process = env.process(self._run())
        self.process.callbacks.append(_raise_failure)

    @property
    def progress(self) -> float:
        return self._decided_slot_count / self.cell.slot_count

    @property
    def notices(self) -> list[str]:
        return [f"{self.cell.name}: {notice}" for notice in self._call_policy("in notices", self.policy.notices)]

    def build_tables(self) -> "dict[str, pd.DataFrame]":
        """Return the `slots` and `episodes` tables of the slots decided so far."""
        rows = slice(self._decided_slot_count)
        slots = tables.build_slot_table(
            self.cell, self.draws, self._offloaded[rows], self._rates[rows], self._delays[rows]
        )
        return {"slots": slots, "episodes": tables.build_episode_table(self.cell, slots)}

    def _run(self) -> Generator[simpy.Event, Any, None]:
        draws = self.draws
        for index in range(self.cell.slot_count):
            self.prepare_slot(index)
            slot = self._make_slot(index)
            action = self._call_policy(slot, self.policy.decide, slot)
            if isinstance(action, simpy.Event):
                action = yield action
            offloaded = self._validate_action(slot, action)
            rates, delays = slot.rates_and_delays(offloaded, draws.server_speed.item(index))
            if math.inf in delays.tolist():
                raise PolicyError(
                    f"{self._format_context(slot)} made user {delays.argmax()} offload, which has no signal: "
                    "its upload would never end. Keep it local, or check the cell's snr and distance"
                )
            self._offloaded[index], self._rates[index], self._delays[index] = offloaded, rates, delays
            self._decided_slot_count += 1
            yield from self.serve_slot(slot, offloaded, rates, delays)
            self._delays[index] = delays
            self._notify_policy(slot, offloaded, delays)

    def prepare_slot(self, index: int) -> None:
        """Hook called at the start of slot `index`, before the policy decides."""

    def serve_slot(
        self, slot: Slot, offloaded: BoolArray, rates: FloatArray, delays: FloatArray
    ) -> Generator[simpy.Event, Any, None]:
        """Advance the clock to the end of `slot`. An override may overwrite `delays` with simulated values."""
        yield self.env.timeout(max(slot.local_delays.tolist()))

    def _make_slot(self, index: int) -> Slot:
        cell = self.cell
        rx_power, bits, cycles, local_speed = self._read_only_arrays
        return Slot(
            index,
            min(index // cell.slots, cell.episodes) + 1,
            index < cell.training_slot_count and not self.policy.frozen,
            cell.bandwidth,
            cell.sic,
            rx_power[index],
            bits[index],
            cycles[index],
            local_speed,
            self.draws.server_speed.item(index) if self.policy.clairvoyant else None,
        )

    def _notify_policy(self, slot: Slot, offloaded: BoolArray, delays: FloatArray) -> None:
        self._call_policy(slot, self.policy.observe, slot, offloaded, delays)
        if slot.training:
            self._call_policy(slot, self.policy.learn, slot, offloaded, delays)

    def _validate_action(self, slot: Slot, action: object) -> BoolArray:
        try:
            flags = np.array(action)
        except ValueError:
            description = "a ragged list"
        else:
            if flags.shape != (slot.users,):
                description = f"an array of shape {flags.shape}" if flags.ndim else repr(action)[:60]
            elif flags.dtype == bool:
                return flags
            elif flags.dtype.kind in "iuf" and ((flags == 0) | (flags == 1)).all():
                return flags.astype(bool)
            else:
                description = f"values other than true and false, or 1 and 0: {repr(flags.tolist())[:60]}"
        raise PolicyError(
            f"{self._format_context(slot)} must return one boolean for each of {slot.users} users, not {description}"
        )

    def _call_policy(self, context: Slot | str, hook: Callable[..., Result], *arguments: object) -> Result:
        try:
            return hook(*arguments)
        except FogsimError:
            raise
        except Exception as error:
            raise make_policy_error(f"{self._format_context(context)} failed", error) from error

    def _format_context(self, context: Slot | str) -> str:
        location = context if isinstance(context, str) else f"in slot {context.index}"
        return f"policy {type(self.policy).__name__}, {location} of '{self.cell.name}',"


def _raise_failure(process: simpy.Event) -> None:
    # SimPy would raise a copy of the error, whose cause is no longer the policy's own exception.
    if isinstance(process.value, BaseException):
        raise process.value
