"""Explains one slot of a cell by comparison with its optimum."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from fogsim.cell.slot import Slot
from fogsim.cell.solver import solve_slot
from fogsim.errors import FogsimError, format_suggestion
from fogsim.importers.units import FREQUENCY
from fogsim.results.run_data import RunData
from fogsim.results.text import format_duration
from fogsim.results.trace.display import Explanation

_MAX_STEPS = 2_000_000


class SlotExplanation(Explanation):
    """The policy's choice in one slot, and the optimal choice.

    Attributes:
        users: The slot's rows, with `local_delay`, `optimal_offloaded`, `optimal_rate` and `optimal_delay`.
        proved: False if the search reached its step limit; the `optimal_` columns then have the best choice found.
    """

    def __init__(self, run: RunData, slot: int, cell: str | None) -> None:
        cells = {settings["name"]: settings for settings in run.cells}
        if not cells:
            raise FogsimError("this run has no cell, so it has no slots")
        if cell is None and len(cells) == 1:
            [cell] = cells
        if cell not in cells:
            cause = "this run has several cells" if cell is None else f"there is no cell '{cell}'"
            raise FogsimError(f"{cause}; {format_suggestion(cell or '', cells)}")
        settings = cells[cell]
        self._host = settings.get("host")
        slot_count = settings["episodes"] * settings["slots"] + settings["evaluation_slots"]
        if not 0 <= slot < slot_count:
            raise FogsimError(f"there is no slot {slot}; '{cell}' has slots 0 to {slot_count - 1}")
        read_rows = run.read_rows("slots", slot=(slot, slot))
        read_rows = read_rows[read_rows["cell"] == cell].reset_index(drop=True)
        self._first_row = first_row = read_rows.iloc[0]
        arrays: Any = {key: read_rows[key].to_numpy() for key in ("rx_power", "input", "cycles", "local_speed")}
        slot_state = Slot(
            slot,
            first_row["episode"],
            first_row["phase"] == "train",
            FREQUENCY.parse(settings["bandwidth"]),
            settings["sic"],
            **arrays,
        )
        best, self.proved = solve_slot(slot_state, first_row["server_speed"], _MAX_STEPS)
        rates, delays = slot_state.rates_and_delays(best, first_row["server_speed"])
        self.users = read_rows.assign(
            local_delay=slot_state.local_delays, optimal_offloaded=best, optimal_rate=rates, optimal_delay=delays
        )

    def format_summary(self) -> list[str]:
        first_row, users = self._first_row, self.users
        chosen, best, local = (users[key].sum() for key in ("delay", "optimal_delay", "local_delay"))
        phase = f"training episode {first_row['episode']}" if first_row["phase"] == "train" else "the evaluation"
        name = "the optimum" if self.proved else "the best choice found, which is not proved optimal,"
        host_note = (
            "That choice is for a cell that stands alone at this speed. "
            f"The policy's delays are real, with any wait, forwarding or loss at {self._host}."
        )
        return [
            f"Slot {first_row['slot']} of '{first_row['cell']}', in {phase}; the server ran at "
            f"{first_row['server_speed'] / 1e9:.4g} GHz.",
            f"The delays add up to {format_duration(chosen)} with {users['offloaded'].sum()} of {len(users)} "
            f"users offloading; {name} has {format_duration(best)} with {users['optimal_offloaded'].sum()}.",
            f"That is {chosen / best:.4g} times as much. Staying local takes {format_duration(local)}.",
            *([host_note] if self._host else []),
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        users = self.users
        with np.errstate(divide="ignore"):
            tasks = {"snr (dB)": 10 * np.log10(users["rx_power"]), "input (Mbit)": users["input"] / 1e6}
        tasks |= {"cycles (million)": users["cycles"] / 1e6, "local_delay": users["local_delay"]}

        def get_choice_columns(prefix: str) -> dict[str, object]:
            is_offloaded = users[f"{prefix}offloaded"]
            rate = (users[f"{prefix}rate"] / 1e6).where(is_offloaded)
            return {"offloads": is_offloaded, "rate (Mbps)": rate, "delay": users[f"{prefix}delay"]}

        best = "optimal" if self.proved else "best"
        comparison = get_choice_columns("") | dict(
            zip((best, f"{best} rate", f"{best}_delay"), get_choice_columns("optimal_").values(), strict=True)
        )
        return {
            "Channels and tasks": pd.DataFrame({"user": users["user"], **tasks}),
            f"The policy's choice, and the {best} one": pd.DataFrame({"user": users["user"], **comparison}),
        }
