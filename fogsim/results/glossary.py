"""The label and unit of each metric."""

import math
from typing import NamedTuple

from fogsim.results.text import format_number


class MetricDefinition(NamedTuple):
    label: str
    unit: str  # "s", "J", "share" (0 to 1), "count", or "" for a plain number.


def _define_distribution(name: str, label: str) -> dict[str, MetricDefinition]:
    prefixes = {"mean": "Mean", "p50": "Median", "p95": "95th percentile of", "p99": "99th percentile of"}
    return {f"{name}_{suffix}": MetricDefinition(f"{prefix} {label}", "s") for suffix, prefix in prefixes.items()}


METRICS = {
    "tasks": MetricDefinition("Tasks", "count"),
    "done": MetricDefinition("Done in time", "count"),
    "late": MetricDefinition("Done late", "count"),
    "dropped": MetricDefinition("Dropped", "count"),
    "failed": MetricDefinition("Failed", "count"),
    "blocking": MetricDefinition("Blocking", "share"),
    **_define_distribution("delay", "delay to start"),
    "delay_lower_bound": MetricDefinition("Lower bound on mean delay", "s"),
    "optimum_proved": MetricDefinition("Proved optimal", ""),
    "optimum_lower_bound": MetricDefinition("Solver's bound on mean delay", "s"),
    **_define_distribution("response", "response time"),
    "wait_mean": MetricDefinition("Mean wait at the node", "s"),
    "non_served": MetricDefinition("Offloaded, not served by a fog in time", "share"),
    "beneficial_users": MetricDefinition("Beneficial users", ""),
    "utilization": MetricDefinition("Fog utilization", "share"),
    "load_variance": MetricDefinition("Load variance", ""),
    "load_difference": MetricDefinition("Load difference", "share"),
    "local_share": MetricDefinition("Ran on the device", "share"),
    "peer_share": MetricDefinition("Ran on another device", "share"),
    "fog_share": MetricDefinition("Ran on a fog", "share"),
    "cloud_share": MetricDefinition("Ran in the cloud", "share"),
    "forwards_mean": MetricDefinition("Forwards per task", ""),
    "control_messages": MetricDefinition("Control messages", "count"),
    "energy_device": MetricDefinition("Energy of the devices", "J"),
    "energy_fog": MetricDefinition("Energy of the fogs", "J"),
    "energy_cloud": MetricDefinition("Energy of the cloud", "J"),
    "energy_link": MetricDefinition("Energy of the wired links", "J"),
    "battery_depleted_share": MetricDefinition("Batteries depleted", "share"),
    "battery_lifetime_min": MetricDefinition("Shortest battery lifetime", "s"),
    "cost": MetricDefinition("Cost", ""),
    "availability": MetricDefinition("Availability of fogs", "share"),
    "link_availability": MetricDefinition("Availability of links that can fail", "share"),
    "retries_mean": MetricDefinition("Retries per task", ""),
    "handovers_mean": MetricDefinition("Handovers per task", ""),
    "out_of_range": MetricDefinition("Dropped or failed out of range", "count"),
    "normalized_delay": MetricDefinition("Normalized delay", ""),
    "cell_delay_mean": MetricDefinition("Mean delay in the cell", "s"),
    "cell_offloaders_mean": MetricDefinition("Offloaders per slot", ""),
    "cell_beneficial_users": MetricDefinition("Beneficial users per slot", ""),
}
MAIN_METRICS = (  # The default of a sweep's tables and figures.
    *("delay_mean", "blocking", "response_mean", "load_variance", "load_difference", "beneficial_users"),
    *("energy_device", "energy_fog", "energy_cloud", "energy_link", "battery_depleted_share", "cost", "handovers_mean"),
    *("normalized_delay", "cell_delay_mean", "cell_beneficial_users"),
)
POLICY_METRICS = {"optimum_proved", "optimum_lower_bound"}  # Reported by a policy, not computed by fogsim.
UNSTABLE = "unstable"  # The prefix of a run's notice, and the column that a sweep derives from it.
_UPPER_BOUNDS = {"optimum_proved": 1.0, "load_variance": 0.25}  # Loads lie in [0, 1] (Popoviciu's inequality).


def get_metric_definition(key: str) -> MetricDefinition:
    return METRICS.get(key, MetricDefinition(key, ""))


def get_metric_range(key: str) -> tuple[float, float]:
    """Return the least and greatest value of a metric in any scenario. A policy's own metric has no known range."""
    if key not in METRICS:
        return -math.inf, math.inf
    return 0.0, 1.0 if METRICS[key].unit == "share" else _UPPER_BOUNDS.get(key, math.inf)


def sort_metrics(metrics: dict[str, float]) -> dict[str, float]:
    return {key: metrics[key] for key in METRICS if key in metrics} | metrics


def format_metric(key: str, value: float) -> str:
    """Return `value` formatted for display, with the unit of the metric `key`."""
    unit = get_metric_definition(key).unit
    if math.isnan(value):
        return "n/a"
    if unit == "count":
        return f"{value:,.0f}"
    if unit == "share":
        return f"{100 * value:.3g} %"
    return f"{format_number(value)} {unit}".strip()
