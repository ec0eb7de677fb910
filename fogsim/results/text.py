"""Formats names, numbers and durations for display."""

import math


def escape_control_characters(text: object) -> str:
    """Return `text` with tabs, line breaks and control characters escaped."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def format_number(value: float) -> str:
    """Format `value` to four significant digits, or as an integer from 1,000."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def format_duration(seconds: float) -> str:
    """Format a duration to four significant digits, with its unit."""
    if math.isnan(seconds):
        return ""
    if seconds == math.inf:
        return "never"
    for unit, scale in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)):
        if 0 < abs(seconds) < 999.95 * scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{format_number(seconds)} s"
