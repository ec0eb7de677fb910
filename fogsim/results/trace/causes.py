"""Classifies why each task was blocked."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fogsim.results.trace.breakdown import Journeys
from fogsim.results.trace.events import get_node_indices

IN_TIME, PARTIAL_GRANT = "done in time", "partial grant"


def format_late_cause(part: str) -> str:
    return f"late: {part.replace('_', ' ')}"


def compute_grant_fractions(journeys: Journeys) -> NDArray[np.float64]:
    """Return the CPU that each task held as a fraction of its demand, at most 1. With no `cpu`, it demands one core."""
    tasks = journeys.critical_paths.tasks
    cpu_held = tasks["cpu_granted"].to_numpy()
    if journeys.executions is not None:  # There, `cpu_granted` is of the last segment alone, and includes sharing.
        segments = journeys.list_final_executions()
        sums = segments[["cycles"]].assign(time=segments["cycles"] / segments["cpu"]).groupby(segments["task"]).sum()
        cpu_held = (sums["cycles"] / sums["time"]).reindex(tasks["task"]).round().to_numpy()
    core_speeds = journeys.nodes["cpu_speed"].to_numpy()[get_node_indices(tasks["node"], journeys.node_names)]
    fractions: NDArray[np.float64] = np.fmin(1.0, cpu_held / np.where(tasks["cpu"] > 0, tasks["cpu"], core_speeds))
    return fractions


def classify_causes(journeys: Journeys, breakdown: pd.DataFrame) -> "pd.Categorical[Any]":
    """Return each task's cause.

    A late task's cause is the largest addition to its runtime at a full grant, or `execution` if that runtime alone
    exceeds its deadline.
    """
    tasks = journeys.tasks
    labels = np.full(len(tasks), IN_TIME, object)
    is_late = (tasks["status"] == "late").to_numpy()
    late_tasks, parts = tasks[is_late], breakdown[is_late].drop(columns="total")
    full_grant_runtime = parts["execution"].to_numpy() * compute_grant_fractions(journeys)[is_late]
    parts = parts.assign(execution=parts["execution"] - full_grant_runtime).rename(columns={"execution": PARTIAL_GRANT})
    names = np.array([format_late_cause(part) for part in (*parts.columns, "execution")], object)
    labels[is_late] = names[
        np.where(full_grant_runtime > late_tasks["due"] - late_tasks["created"], -1, parts.to_numpy().argmax(axis=1))
    ]
    for status in ("dropped", "failed"):
        has_status = (tasks["status"] == status).to_numpy()
        reasons = tasks["reason"].cat
        names = np.array([*(f"{status}: {reason}" for reason in reasons.categories), status], object)
        labels[has_status] = names[reasons.codes.to_numpy()[has_status]]
    return pd.Categorical(labels)
