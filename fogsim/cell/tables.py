"""A cell's slot and episode tables, and the metrics computed from them."""

from typing import TYPE_CHECKING

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.draws import CellSamples
from fogsim.cell.equations import compute_local_time
from fogsim.scenario.sections.cell import Cell

if TYPE_CHECKING:
    import pandas as pd


def build_slot_table(
    cell: Cell, draws: CellSamples, offloaded: BoolArray, rates: FloatArray, delays: FloatArray
) -> "pd.DataFrame":
    """Return a table with a row for each user and slot."""
    import pandas as pd

    slot_count, user_count = offloaded.shape
    slots = np.arange(slot_count, dtype=np.int32)
    phase_codes = (slots >= cell.training_slot_count).astype(np.int8)
    columns = {
        "cell": pd.Categorical.from_codes(np.zeros(slot_count * user_count, np.int8), pd.Index([cell.name])),
        "phase": pd.Categorical.from_codes(phase_codes.repeat(user_count), pd.Index(["train", "evaluate"])),
        "episode": (np.minimum(slots // cell.slots, cell.episodes) + 1).repeat(user_count),
        "slot": slots.repeat(user_count),
        "user": np.tile(np.arange(user_count, dtype=np.int32), slot_count),
        "rx_power": draws.rx_power[:slot_count].ravel(),
        "input": draws.input[:slot_count].ravel(),
        "cycles": draws.cycles[:slot_count].ravel(),
        "local_speed": np.tile(draws.local_speed, slot_count),
        "server_speed": draws.server_speed[:slot_count].repeat(user_count),
        "offloaded": offloaded.ravel(),
        "rate": rates.ravel(),
        "delay": delays.ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def build_episode_table(cell: Cell, slots: "pd.DataFrame") -> "pd.DataFrame":
    """Return the learning curve: a row for each training episode."""
    import pandas as pd

    episode_row_count = cell.slots * cell.users
    starts = range(0, min(len(slots), cell.episodes * episode_row_count), episode_row_count)
    episode_metrics = [summarize_slots(slots.iloc[start : start + episode_row_count]) for start in starts]
    table = pd.DataFrame(episode_metrics, columns=list(METRIC_NAMES), dtype=float)
    table.insert(0, "episode", np.arange(1, len(table) + 1, dtype=np.int32))
    table.insert(0, "cell", pd.Series(cell.name, table.index, "category"))
    return table


METRIC_NAMES = ("normalized_delay", "cell_delay_mean", "cell_offloaders_mean", "cell_beneficial_users")


def summarize_slots(slots: "pd.DataFrame") -> dict[str, float]:
    """Return the metrics of `slots`, which holds complete slots of one or more cells."""
    if slots.empty:
        return dict.fromkeys(METRIC_NAMES, np.nan)
    delay, offloaded = slots["delay"].to_numpy(), slots["offloaded"].to_numpy()
    local_delays = compute_local_time(slots["cycles"].to_numpy(), slots["local_speed"].to_numpy())
    slot_count = (slots["user"].to_numpy() == 0).sum()
    beneficial = offloaded & (delay < local_delays)
    values = delay.sum() / local_delays.sum(), delay.mean(), offloaded.sum() / slot_count, beneficial.sum() / slot_count
    return dict(zip(METRIC_NAMES, map(float, values), strict=True))
