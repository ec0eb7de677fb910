"""The outages of a run, and the availability that follows from them."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

OUTAGE_COLUMNS = ("node", "peer", "down", "up")  # `peer` is the other end of a wired link, or -1.


class OutageLog:
    def __init__(self) -> None:
        self.values = array("d")
        self.fallible_link_count = 0

    def record_start(self, node: int, peer: int, time: float) -> int:
        """Return the index that `record_end` takes."""
        self.values.extend((node, peer, time, math.nan))
        return len(self.values) - 1

    def record_end(self, index: int, time: float) -> None:
        self.values[index] = time

    def get_rows(self) -> NDArray[np.float64]:
        return np.array(self.values).reshape(-1, len(OUTAGE_COLUMNS))

    def compute_availability(self, fog_count: int, start_time: float, end_time: float) -> dict[str, float]:
        node, peer, down, up = self.get_rows().T
        downtime = np.nan_to_num(up, nan=math.inf).clip(start_time, end_time) - down.clip(start_time, end_time)
        share_down, is_fog = downtime / (end_time - start_time), (peer < 0) & (node < fog_count)
        metrics = {"availability": float(1 - share_down[is_fog].sum() / fog_count)}
        if self.fallible_link_count:
            metrics["link_availability"] = float(1 - share_down[~is_fog].sum() / self.fallible_link_count)
        return metrics
