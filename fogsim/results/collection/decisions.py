"""Builds the table of decisions and their candidates."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SCORE_PREFIX = "score_"  # Precedes the name that the policy passed to `Decision.score`.
_DTYPES = dict.fromkeys(("task", "queued", "running"), int) | dict.fromkeys(("chosen", "allowed"), bool)


def build_decision_table(
    candidate_batches: list[NDArray[np.void]],
    decisions: NDArray[np.void],
    scores: dict[str, NDArray[np.void]],
    nodes: pd.DataFrame,
) -> pd.DataFrame:
    """Return a row per decision and candidate, by task and then in time order."""
    candidates = np.concatenate(candidate_batches)
    decision = np.arange(len(decisions)).repeat(decisions["candidate_count"])
    order = np.argsort(decisions["task"][decision], kind="stable")
    columns: dict[str, Any] = {"decision": decision[order]}
    columns |= {key: decisions[key][columns["decision"]] for key in ("task", "asked", "time", "node")}
    columns |= {key: candidates[key][order] for key in candidates.dtype.names or ()}
    columns |= {key: columns[key].astype(dtype) for key, dtype in _DTYPES.items()}
    for key in ("node", "candidate"):
        columns[key] = pd.Categorical.from_codes(columns[key], pd.Index(nodes["name"]))
    for name, records in scores.items():
        values = np.full(len(candidates), np.nan)
        values[records["row"]] = records["score"]
        columns[f"{SCORE_PREFIX}{name}"] = values[order]
    return pd.DataFrame(columns, copy=False)
