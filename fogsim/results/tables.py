"""The tables of a fog network's run."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.records.schema import OUTCOMES
from fogsim.scenario.model import Scenario
from fogsim.topology.layout import Layout

_CHUNK_SIZE = 1 << 18
STATUSES = ["done", "late", "dropped", "failed"]
TIERS = ["local", "fog", "cloud", "peer"]
_LOCAL, _PEER = TIERS.index("local"), TIERS.index("peer")
STATUS_BY_OUTCOME = np.array([STATUSES.index(status) for status, _ in OUTCOMES], np.int8)  # Indexed by outcome code.


def get_tier_codes(layout: Layout) -> NDArray[np.int8]:
    """Return each node's index in TIERS, followed by -1 for the node index -1."""
    return np.append(pd.Index(["device", "fog", "cloud"]).get_indexer(pd.Index(layout.nodes["kind"])), -1).astype(
        np.int8
    )


def list_tiers(scenario: Scenario) -> list[str]:
    return TIERS if scenario.has_peers else TIERS[:_PEER]


def mark_peers(tier: NDArray[np.int8], node: NDArray[Any], device: NDArray[Any]) -> NDArray[np.int8]:
    """Return the codes `tier`, with `peer` for each task whose `node` is a device other than its own."""
    return np.where((tier == _LOCAL) & (node != device), np.int8(_PEER), tier)


def get_reasons(outcome: NDArray[Any], scenario: Scenario) -> pd.Categorical:
    """Return the reason of each outcome code. A model that `scenario` lacks adds no category."""
    is_possible = {"battery": scenario.has_batteries, "deadline": scenario.has_deadline_drops}
    reasons = pd.Categorical([reason if is_possible.get(reason or "", True) else None for _, reason in OUTCOMES])
    return pd.Categorical.from_codes(reasons.codes.take(outcome), reasons.categories, validate=False)


def get_subtask_names(indices: NDArray[Any]) -> "pd.Categorical[Any]":
    """Return the names of the subtasks at `indices`, with -1 as missing."""
    names = [f"part-{index}" for index in range(indices.max(initial=0) + 1)]
    return pd.Categorical.from_codes(indices, pd.Index(names), validate=False)


def build_link_table(layout: Layout) -> pd.DataFrame:
    endpoints = {key: get_node_names(layout.links[key].to_numpy(), layout) for key in ("source", "target")}
    return layout.links.assign(**endpoints)


def get_node_names(nodes: NDArray[Any], layout: Layout) -> pd.Categorical:
    """Return the names of the node indices `nodes`, with -1 as missing. Only names that occur become categories."""
    is_used = np.zeros(len(layout.nodes) + 1, bool)
    chunks = np.array_split(nodes, len(nodes) // _CHUNK_SIZE + 1)  # Indexing makes a 64-bit copy of its indices.
    for chunk in chunks:
        is_used[chunk] = True
    is_used[0] |= not is_used[:-1].any()  # Parquet cannot store a category column that has no categories.
    codes = np.append(np.cumsum(is_used[:-1], dtype=np.int32) - 1, np.int32(-1)).astype(
        np.min_scalar_type(-len(is_used))
    )
    return pd.Categorical.from_codes(
        np.concatenate([codes[chunk] for chunk in chunks]),
        pd.Index(layout.nodes["name"].array[is_used[:-1]]),
        validate=False,
    )
