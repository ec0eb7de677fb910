"""The metrics of a run's cells."""

from typing import TYPE_CHECKING

from fogsim.cell.tables import summarize_slots

if TYPE_CHECKING:
    import pandas as pd


def compute_cell_metrics(slots: "pd.DataFrame") -> dict[str, float]:
    """Return the metrics of the evaluation slots, pooled over all cells."""
    return summarize_slots(slots[slots["phase"] == "evaluate"])
