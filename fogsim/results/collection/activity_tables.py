"""Builds the tables of hops, executions and subtasks from their records."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.collection.hop_log import NODE_KEYS, HopLog
from fogsim.results.executions import compute_work_ends
from fogsim.results.tables import get_node_names, get_subtask_names
from fogsim.scenario.model import Scenario
from fogsim.topology.layout import Layout

Batches = list[NDArray[np.void]]


def build_hop_table(
    hop_log: HopLog, subtask_batches: list[NDArray[np.int32]], layout: Layout, scenario: Scenario
) -> pd.DataFrame:
    """Return one row per message and link: by task, by subtask, and then in order of travel. This empties `hop_log`."""
    columns: dict[str, Any] = hop_log.take_columns(
        {"subtask": np.concatenate(subtask_batches)} if subtask_batches else {}
    )
    if scenario.has_subtasks:
        order = np.lexsort((columns["subtask"], columns["task"]))
        columns = {key: column[order] for key, column in columns.items()}
    subtasks = columns.pop("subtask", None)
    if scenario.time_slot:
        columns["latency"] = _get_latencies(columns["source"], columns["target"], layout, scenario)
    if subtasks is not None:
        columns["subtask"] = get_subtask_names(subtasks)
    for key in NODE_KEYS:
        columns[key] = get_node_names(columns[key], layout)
    return pd.DataFrame(columns, copy=False)


def _get_latencies(source: NDArray[Any], target: NDArray[Any], layout: Layout, scenario: Scenario) -> NDArray[Any]:
    """A hop between two devices has the latency of the sender's access link."""
    access_latencies = np.where(layout.nodes["kind"] == "device", 0.0, np.nan)
    for group in scenario.devices:
        access_latencies[np.array(layout.members[group.name], int)] = scenario.get_access_link(group).latency
    latencies: NDArray[Any] = np.where(
        np.isnan(access_latencies[source]), access_latencies[target], access_latencies[source]
    )

    def get_pair_keys(first: Any, second: Any) -> Any:
        return np.minimum(first, second).astype(np.int64) * len(layout.nodes) + np.maximum(first, second)

    links, is_wired = layout.links[layout.links["kind"] != "access"], np.isnan(latencies)
    wired_latencies = links["latency"].groupby(get_pair_keys(links["source"], links["target"])).last()
    latencies[is_wired] = wired_latencies.reindex(get_pair_keys(source[is_wired], target[is_wired]))
    return latencies


def build_execution_table(batches: Batches, layout: Layout, scenario: Scenario) -> pd.DataFrame:
    """Return one row per segment: by task, by subtask, and then in time order."""
    records = np.concatenate(batches)
    records = records[np.lexsort((records["subtask"], records["task"]))]
    table = _convert_records(records, layout)
    if scenario.time_slot:
        table["work_end"] = compute_work_ends(records, layout.nodes["capacity"].to_numpy(float))
    unused_columns = ["subtask"] * (not scenario.has_subtasks) + ["energy"] * (not scenario.has_power_model)
    return table.drop(columns=unused_columns)


def build_subtask_table(batches: Batches, tasks: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return one row per subtask. A task's `critical` subtask is the one with which it ended."""
    records = np.concatenate(batches)
    # Of those that end together, a subtask that is dropped or fails is recorded before those that it cancels.
    has_culprit = (tasks["reason"].notna() & (tasks["reason"] != "deadline")).to_numpy()[records["task"]]
    finished = np.where(has_culprit, 0.0, np.nan_to_num(records["finished"], nan=np.inf))
    ranking = np.lexsort((-finished, -records["ended"], records["task"]))
    is_critical = np.zeros(len(records), bool)
    is_critical[ranking[np.unique(records["task"][ranking], return_index=True)[1]]] = True
    order = np.lexsort((records["subtask"], records["task"]))
    table = _convert_records(records[order], layout)
    table["share"] = table.pop("share")
    return table.assign(critical=is_critical[order])


def _convert_records(records: NDArray[np.void], layout: Layout) -> pd.DataFrame:
    return pd.DataFrame(records).assign(
        task=records["task"].astype(int),
        subtask=get_subtask_names(records["subtask"]),
        node=get_node_names(records["node"], layout),
    )
