"""Checks the two periods of a scenario, `time_slot` and `monitoring.period`, against its duration."""

from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.monitoring import Monitoring

MAX_SLOTS = 100_000_000_000  # Up to here, the clock's rounding tolerance stays below a thousandth of a slot.
MAX_REPORTS = 100_000_000
MAX_REPORTS_IN_TRANSIT = 1_000_000  # Each holds a copy of its node's tasks.


def check_time_slot(time_slot: float, duration: float) -> None:
    """Raise KeyedError unless `duration` has 1 to `MAX_SLOTS` slots."""
    if time_slot > duration:
        raise KeyedError(f"is longer than the duration of {duration:g} s; shorten it", "time_slot")
    if (slot_count := duration / time_slot) > MAX_SLOTS:
        raise KeyedError(f"gives {slot_count:.3g} slots, above the limit of {MAX_SLOTS:,}; lengthen it", "time_slot")


def check_report_count(monitoring: Monitoring, duration: float, node_count: int) -> None:
    """Raise KeyedError if `node_count` nodes publish too many reports, in all or within one `latency`."""
    if (count := node_count * duration / monitoring.period) > MAX_REPORTS:
        cause = f"gives {count:.3g} reports in all, above the limit of {MAX_REPORTS:,}"
        raise KeyedError(f"{cause}; lengthen it, or remove monitoring for live state", "monitoring", "period")
    if (count := node_count * (monitoring.latency // monitoring.period)) > MAX_REPORTS_IN_TRANSIT:
        cause = f"keeps {count:.3g} reports in transit, above the limit of {MAX_REPORTS_IN_TRANSIT:,}"
        raise KeyedError(f"{cause}; shorten it, or lengthen period", "monitoring", "latency")
