"""Explains one task."""

from typing import Any

import numpy as np
import pandas as pd

from fogsim.results.collection.decisions import SCORE_PREFIX
from fogsim.results.glossary import format_metric
from fogsim.results.metrics import PATH_COLUMNS
from fogsim.results.text import format_duration, format_number
from fogsim.results.trace.breakdown import PARTS, Journeys
from fogsim.results.trace.causes import compute_grant_fractions
from fogsim.results.trace.display import Explanation

_STEP_DESCRIPTIONS = {
    "link_queueing": "waits for the link",
    "transmission": "is transmitted",
    "propagation": "propagates",
    "held": "is held",
    "node_queueing": "waits in the queue",
    "startup": "starts up",
    "execution": "runs",
    "suspended": "is suspended",
    "sharing": "runs longer, as it shares the CPU",
    "slot_wait": "waits for a slot boundary",
    "lost": "is lost to a failure",
}
_REASON_DESCRIPTIONS = {
    "queue-full": "the queue was full",
    "never-fits": "it can never fit there",
    "out-of-range": "no fog was in range",
    "by-policy": "the policy returned DROP",
    "node-down": "a fog was down",
    "link-down": "a link was down",
    "battery": "its device's battery was empty",
    "deadline": "its deadline passed",
}
_PEER_DESCRIPTIONS = {"out-of-range": "its peer was out of range", "node-down": "its peer was down"}
_DEMAND_UNITS = {"cpu": ("GHz", 1e9), "memory": ("MB", 8e6), "runtime": ("s", 1), "cycles": ("million", 1e6)}
_DEMAND_UNITS |= dict.fromkeys(("input", "output"), ("kB", 8e3))


class TaskExplanation(Explanation):
    """The timeline of one task.

    Attributes:
        task: Its row of the task table.
        steps: Its time spans, as `Journeys.spans` returns them.
        parts: Its row of the breakdown.
        subtasks: Its rows of the subtask table. `steps` and `parts` follow the critical one.
        decisions: Its rows of the decision table, or None if decisions were not recorded.
    """

    def __init__(self, journey: Journeys, decisions: pd.DataFrame | None) -> None:
        self.task, self.steps, self.parts = journey.tasks.iloc[0], journey.spans(), journey.compute_breakdown().iloc[0]
        self.decisions, self._hops, self._path = (
            decisions,
            journey.critical_paths.hops,
            journey.critical_paths.tasks.iloc[0],
        )
        self.subtasks = pd.DataFrame() if journey.subtasks is None else journey.subtasks
        self._grant_fraction = compute_grant_fractions(journey)[0]
        split_events = journey.build_events(["split"])[["time", "node"]].to_numpy() if len(self.subtasks) else ()
        self._splits = [(time, node) for time, node in split_events]
        self._reasons = _REASON_DESCRIPTIONS | (_PEER_DESCRIPTIONS if self.task["tier"] == "peer" else {})

    def format_summary(self) -> list[str]:
        task = self.task
        demands = [
            f"{key} {format_number(task[key] / scale)} {unit}"
            for key, (unit, scale) in _DEMAND_UNITS.items()
            if task[key] > 0
        ]
        lines = [f"Task {task['task']} ({task['app']}) from {task['device']} {self._describe_outcome()}."]
        lines.append(f"It requested {', '.join(demands) or 'nothing'}.")
        if len(self.subtasks):
            lines.append(
                f"It was split into {len(self.subtasks)} parts, and the timeline follows {self._path['subtask']}."
            )
        if (fraction := self._grant_fraction) < 1:
            lines.append(f"It started with {fraction:.1%} of its demand, so it ran {1 / fraction:.3g} times as long.")
        if extra_values := task.iloc[list(task.index).index("ended") + 1 :].dropna().to_dict():
            lines.append(", ".join(f"{key}: {_format_value(str(key), value)}" for key, value in extra_values.items()))
        if self.decisions is None:
            lines.append("To see each decision's candidates, run again with --record-decisions.")
        return lines

    def _describe_outcome(self) -> str:
        task, total = self.task, format_duration(self.parts["total"])
        nodes = " and ".join(self.subtasks["node"].dropna().unique()) if len(self.subtasks) else task["node"]
        if task["status"] == "late":
            deadline, lateness = task["due"] - task["created"], task["completed"] - task["due"]
            timing = f"took {total}, of {format_duration(deadline)} allowed"
            return f"was {format_duration(lateness)} late: it ran on {nodes} and {timing}"
        if task["status"] == "done":
            slack = (
                f", {format_duration(task['due'] - task['completed'])} before its deadline"
                if np.isfinite(task["due"])
                else ""
            )
            return f"was done on {nodes} in {total}{slack}"
        reason = "" if pd.isna(task["reason"]) else f": {self._reasons.get(task['reason'], task['reason'])}"
        return f"{'was dropped' if task['status'] == 'dropped' else task['status']} after {total}{reason}"

    def build_tables(self) -> dict[str, pd.DataFrame]:
        parts = self.parts[self.parts.index.isin(["total"]) | (self.parts > 0)]
        breakdown = {
            "part": [PARTS.get(str(part), "Total") for part in parts.index],
            "took": parts.to_numpy(),
            "share": parts.to_numpy() / (parts["total"] or np.nan),
        }
        tables = {"Timeline": self._build_step_table(), "Breakdown": pd.DataFrame(breakdown)}
        if len(self.subtasks):
            tables["Parts"] = self.subtasks.drop(columns=["task", "ready"])
        if self.decisions is not None:
            for index, (_, rows) in enumerate(self.decisions.groupby("decision"), 1):
                node, time = rows["node"].iloc[0], rows["time"].iloc[0]
                note = " (a split; its largest part is marked)" * ((time, node) in self._splits)
                tables[f"Decision {index}, at {node} at {time:.6f} s{note}"] = _build_candidate_table(rows)
        return tables

    def _build_step_table(self) -> pd.DataFrame:
        task, steps = self._path, self.steps.drop(columns="subtask", errors="ignore")
        rows = [(task["created"], -1, task["device"], "is created", np.nan)]
        rows += [(time, -1, node, "is split", np.nan) for time, node in self._splits]
        # A decision appears in the hops as a change of destination.
        previous_destination = None
        for queued, source, destination in self._hops[["queued", "source", "destination"]].itertuples(index=False):
            if destination != task["device"] and (destination != previous_destination or source == task["device"]):
                rows.append((queued, 0, source, f"is sent to {destination}", np.nan))
            previous_destination = destination
        if not np.isnan(task["arrived"]):
            rows.append((task["arrived"], 0, task["node"], "is kept", np.nan))
        for _, step, part, node, peer, start, end in steps.itertuples(index=False):
            location = node if pd.isna(peer) else f"{node} > {peer}"
            description = _STEP_DESCRIPTIONS[part if part == "slot_wait" else step]
            rows.append((start, 1, location, "its result " * (part == "return") + description, end - start))
        ends_at_device = task["status"] in ("done", "late") or pd.isna(task["node"])
        last_node = task["device"] if ends_at_device else task["node"]
        if task["status"] == "dropped" and pd.isna(task["node"]) and len(self._hops):
            last_node = self._hops["target"].iloc[-1]
        rows.append((task["ended"], 2, last_node, f"ends as {task['status']}", np.nan))
        table = pd.DataFrame(rows, columns=["time", "order", "where", "what", "took"])
        return table.sort_values(["time", "order"]).drop(columns="order")


def _format_value(key: str, value: Any) -> str:
    if key in PATH_COLUMNS:
        return format_duration(value)
    return format_metric(key, value) if isinstance(value, float) else str(value)


def _build_candidate_table(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows[["candidate", "queued", "running", "load"]].assign(start_in=rows["predicted_start"] - rows["time"])
    table.insert(1, "choice", np.select([rows["chosen"], ~rows["allowed"]], ["chosen", "barred"], ""))
    scores = rows[[key for key in rows.columns if key.startswith(SCORE_PREFIX)]].dropna(axis="columns", how="all")
    return table.join(scores)
