"""Turns a fog network's records into metrics as they arrive and, with a trace, into tables."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.records.backlog_monitor import BacklogMonitor
from fogsim.records.load_monitor import LoadMonitor
from fogsim.records.outage_log import OUTAGE_COLUMNS, OutageLog
from fogsim.records.schema import (
    HANDOVER,
    LATE,
    LOSS,
    OUT_OF_RANGE,
    PATH,
    UNREACHABLE,
    USAGE_COLUMNS,
    Columns,
    RecordBatch,
)
from fogsim.results.collection.activity_tables import build_execution_table, build_hop_table, build_subtask_table
from fogsim.results.collection.bound import compute_delay_lower_bound
from fogsim.results.collection.hop_log import HopLog
from fogsim.results.collection.stability import list_stability_notices
from fogsim.results.collection.task_table import TaskTableBuilder
from fogsim.results.metrics import (
    PATH_COLUMNS,
    MetricAccumulator,
    compute_delays_and_waits,
    compute_idle_energies,
    exclude_warmup,
    mask_unserved,
)
from fogsim.results.run import Table
from fogsim.results.tables import (
    STATUS_BY_OUTCOME,
    build_link_table,
    get_node_names,
    get_reasons,
    get_subtask_names,
    get_tier_codes,
    list_tiers,
    mark_peers,
)
from fogsim.scenario.model import Scenario
from fogsim.topology.layout import Layout

_TIERS = ("device", "fog", "cloud")


class ResultCollector:
    """Without a trace it keeps two numbers for each task, its delay and its response time, in any scenario."""

    def __init__(self, layout: Layout, scenario: Scenario, trace: bool) -> None:
        self.layout, self.scenario, self.tiers = layout, scenario, get_tier_codes(layout)
        expected_task_count = scenario.expected_task_count + sum(
            cell.slot_count * cell.users for cell in scenario.hosted_cells
        )
        self.accumulator = MetricAccumulator(len(layout.nodes), expected_task_count, list_tiers(scenario))
        self.load_monitor = LoadMonitor(scenario.fog_count, scenario.warmup, scenario.duration or 0.0)
        self.backlog_monitor, self.outage_log = BacklogMonitor(scenario.duration or 0.0), OutageLog()
        self.usage_keys = [*USAGE_COLUMNS[:-1] * scenario.has_power_model, *USAGE_COLUMNS[-1:] * scenario.has_prices]
        self.usage_keys = [key for key in self.usage_keys if key != "energy_link" or scenario.has_link_energy]
        self.has_peers, self.has_subtasks = scenario.has_peers, scenario.has_subtasks
        self.has_changes = scenario.has_failures or scenario.has_mobility or scenario.has_batteries or self.has_peers
        self.has_chosen_cpu = False
        self.totals = dict.fromkeys(("retries", "handovers", "out_of_range", *self.usage_keys), 0.0)
        optional_keys = [*PATH_COLUMNS * self.has_subtasks, *self.usage_keys]
        self.task_table = TaskTableBuilder(expected_task_count, optional_keys) if trace else None
        self.depletion_times: dict[int, float] = {}
        self.executions: list[NDArray[np.void]] = []
        self.subtasks: list[NDArray[np.void]] = []
        self.hops = HopLog(len(layout.nodes))
        self.hop_subtasks: list[NDArray[np.int32]] = []
        self.losses, self.handovers = [np.empty(0, LOSS)], [np.empty(0, HANDOVER)]

    def record_depletion(self, device_index: int, time: float) -> None:
        self.depletion_times[device_index] = time

    def append_requests(self, block: Columns) -> None:
        if self.task_table:
            self.task_table.append_requests(block)

    def consume_batch(self, batch: RecordBatch) -> None:
        self.has_chosen_cpu = batch.has_chosen_cpu
        paths = _complete_paths(batch.tasks, batch.paths) if self.has_subtasks else batch.paths
        tasks, usages, losses, handovers, measured_paths = (
            records[records["task"] >= batch.warmup_task_count] if batch.warmup_task_count else records
            for records in (batch.tasks, batch.usages, batch.losses, batch.handovers, paths)
        )
        outcome = tasks["outcome"].astype(np.intp)
        columns = {key: tasks[key] for key in ("device", "created", "arrived", "started", "forwards")}
        columns["completed"] = (
            tasks["ended"] if outcome.max(initial=0) <= LATE else np.where(outcome <= LATE, tasks["ended"], np.nan)
        )
        columns |= {"status": STATUS_BY_OUTCOME.take(outcome), "tier": self.tiers.take(tasks["node"])}
        if self.has_peers:
            columns["tier"] = mark_peers(columns["tier"], tasks["node"], tasks["device"])
        if self.has_subtasks:
            columns |= {key: measured_paths[key] for key in PATH_COLUMNS}
        self.accumulator.add_tasks(columns)
        for key in self.usage_keys:
            self.totals[key] += float(usages[key].sum())
        if self.has_changes:
            self.totals["retries"] += np.count_nonzero(losses["retried"])
            self.totals["handovers"] += len(handovers)
            self.totals["out_of_range"] += np.count_nonzero((outcome == OUT_OF_RANGE) | (outcome == UNREACHABLE))
        if self.task_table:
            self.task_table.store_records(batch.tasks)
            self.task_table.store_records(batch.usages)
            self.hops.append_batch(batch.hops)
            self.executions.append(batch.executions)
            self.losses.append(batch.losses)
            self.handovers.append(batch.handovers)
            if self.has_subtasks:
                self.task_table.store_records(paths)
                self.subtasks.append(batch.subtasks)
                self.hop_subtasks.append(np.full(len(batch.hops), -1, np.int32))
                self.hop_subtasks[-1][batch.subtask_hops["row"]] = batch.subtask_hops["subtask"]

    def finish_run(
        self, apps: list[str], cell_requests: list[Columns], skipped_rows: list[int]
    ) -> tuple[dict[str, Table], dict[str, float], list[str]]:
        """Return the tables, the metrics and the notices of stability. The collector keeps no task data afterwards."""
        metrics = self.accumulator.take_metrics() | self.load_monitor.compute_metrics() | self._compute_usage_metrics()
        if self.has_changes:
            task_count = metrics["tasks"] or math.nan
            metrics |= {f"{key}_mean": self.totals[key] / task_count for key in ("retries", "handovers")}
            metrics["out_of_range"] = int(self.totals["out_of_range"])
        if self.scenario.has_failures:
            period = self.scenario.warmup, self.scenario.duration or 0.0
            metrics |= self.outage_log.compute_availability(self.scenario.fog_count, *period)
        if self.scenario.has_batteries:
            metrics |= self._compute_battery_metrics()
        tables: dict[str, Table] = {}
        if self.task_table:
            self.task_table.delete_requests(skipped_rows)
            changes, counts = self._build_change_tables(self.task_table.ends.length) if self.has_changes else ({}, {})
            tasks = self.task_table.build_table(self.layout, self.scenario, apps, cell_requests, counts)
            for key in self.usage_keys:
                if math.isnan(metrics[key]):
                    tasks[key] = math.nan
            metrics["delay_lower_bound"] = (
                math.nan  # The proof assumes the workload's demands.
                if self.has_chosen_cpu
                else compute_delay_lower_bound(exclude_warmup(tasks, self.scenario), self.layout, self.scenario)
            )
            tables = {"tasks": tasks, **self._take_activity_tables(tasks), **changes}
            self.losses, self.handovers = [], []
        tables |= {"nodes": self.layout.nodes, "links": partial(build_link_table, self.layout)}
        return tables, metrics, list_stability_notices(self.backlog_monitor, metrics, self.layout, self.scenario)

    def _take_activity_tables(self, tasks: pd.DataFrame) -> dict[str, Table]:
        layout, scenario = self.layout, self.scenario
        tables: dict[str, Table] = {"hops": partial(build_hop_table, self.hops, self.hop_subtasks, layout, scenario)}
        if not scenario.has_plain_executions:
            tables["executions"] = partial(build_execution_table, self.executions, layout, scenario)
        if self.has_subtasks:
            tables["subtasks"] = build_subtask_table(self.subtasks, tasks, layout)
        self.hops, self.hop_subtasks, self.executions, self.subtasks = HopLog(1), [], [], []
        return tables

    def _compute_battery_metrics(self) -> dict[str, float]:
        battery_count = sum(len(self.layout.members[group.name]) for group in self.scenario.devices if group.battery)
        return {
            "battery_depleted_share": len(self.depletion_times) / (battery_count or math.nan),
            "battery_lifetime_min": min(self.depletion_times.values(), default=math.nan),
        }

    def _build_depletion_table(self) -> pd.DataFrame:
        devices = get_node_names(np.array(list(self.depletion_times), np.int32), self.layout)
        return pd.DataFrame({"device": devices, "time": np.array(list(self.depletion_times.values()), float)})

    def _compute_usage_metrics(self) -> dict[str, float]:
        """Energy is idle power from the warm-up to the duration, plus all that the tasks after the warm-up add."""
        metrics, nodes = {key: self.totals[key] for key in self.usage_keys}, self.layout.nodes
        period = self.scenario.warmup, self.scenario.duration or 0.0
        depletions = self._build_depletion_table() if self.depletion_times else None
        for tier in _TIERS * self.scenario.has_power_model:
            rates = nodes[nodes["kind"] == tier]
            is_known = rates["cycle_energy"].notna().any()
            metrics[f"energy_{tier}"] += (
                float(compute_idle_energies(rates, depletions, *period).sum()) if is_known else math.nan
            )
        return metrics

    def _build_change_tables(self, task_count: int) -> tuple[dict[str, Table], Columns]:
        """Return the tables of losses, outages and handovers, and each task's count of retries and of handovers."""

        def build_table(records: Any, columns: list[str], *node_keys: str) -> pd.DataFrame:
            table = pd.DataFrame(records)[columns]
            table = table.assign(
                **{key: get_node_names(table[key].to_numpy(np.int32), self.layout) for key in node_keys}
            )
            if "task" not in columns:
                return table
            return table.astype({"task": int}).sort_values("task", kind="stable", ignore_index=True)

        loss_columns = ["time", "task", "outcome", "retried", "node", "arrived", "started", "stopped", "cpu_granted"]
        losses = build_table(np.concatenate(self.losses), [*loss_columns, "subtask"], "node").astype({"retried": bool})
        losses["reason"] = get_reasons(losses.pop("outcome").to_numpy(int), self.scenario)
        subtask_indices = losses.pop("subtask").to_numpy()
        if self.has_subtasks:
            losses["subtask"] = get_subtask_names(subtask_indices)
        handovers = build_table(
            np.concatenate(self.handovers), ["time", "task", "source", "target"], "source", "target"
        )
        outages = dict(zip(OUTAGE_COLUMNS, self.outage_log.get_rows().T, strict=True))
        counts = {
            key: np.bincount(task_ids, minlength=task_count).astype(np.int32)
            for key, task_ids in (("retries", losses.loc[losses["retried"], "task"]), ("handovers", handovers["task"]))
        }
        outage_table = build_table(outages, list(OUTAGE_COLUMNS), "node", "peer")
        tables: dict[str, Table] = {"losses": losses, "outages": outage_table, "handovers": handovers}
        if self.scenario.has_batteries:
            tables["depletions"] = self._build_depletion_table()
        return tables, counts


def _complete_paths(tasks: NDArray[np.void], paths: NDArray[np.void]) -> NDArray[np.void]:
    """Return a PATH record for each of `tasks`. Those of `paths` are in the same batch as their TASK records."""
    status, records = STATUS_BY_OUTCOME.take(tasks["outcome"]), np.empty(len(tasks), PATH)
    columns = {key: tasks[key] for key in ("created", "arrived", "started")}
    records["task"], (records["delay"], records["wait"]) = tasks["task"], compute_delays_and_waits(columns, status)
    rows = pd.Index(tasks["task"]).get_indexer(pd.Index(paths["task"]))
    for key in PATH_COLUMNS:
        records[key][rows] = mask_unserved(paths[key], status[rows])
    return records
