"""The metrics that policies add to a run."""

import re
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from fogsim.errors import PolicyError, make_policy_error
from fogsim.results.glossary import METRICS, POLICY_METRICS, UNSTABLE

# Every metric that fogsim computes in some scenario, and the columns that a sweep adds.
_RESERVED_NAMES = METRICS.keys() - POLICY_METRICS | {UNSTABLE, "seed", "seeds"}
_SUMMARY_SUFFIX = re.compile(r"(_median)?(_low|_high)?$")


def check_metric_names(metrics: Mapping[str, float], policy_name: str) -> None:
    for name in metrics:
        if name in _RESERVED_NAMES or _SUMMARY_SUFFIX.sub("", name) in METRICS.keys() - {name}:
            raise PolicyError(
                f"policy {policy_name} returned '{name}' from metrics(), which is the name of a built-in metric or "
                f"sweep column; rename it, as in 'policy_{name}'"
            )


def collect_cell_policy_metrics(policies: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Return each metric's mean over the cells that report it. `policies` has each cell's policy name and object."""
    values: dict[str, list[float]] = {}
    for policy_name, policy in policies:
        if not callable(getattr(policy, "metrics", None)):
            continue
        try:
            metrics = {str(name): float(value) for name, value in policy.metrics().items()}
        except Exception as error:
            raise make_policy_error(f"policy {policy_name} failed in metrics", error) from error
        check_metric_names(metrics, policy_name)
        for name, value in metrics.items():
            values.setdefault(name, []).append(value)
    return {name: fmean(cell_values) for name, cell_values in values.items()}
