"""Finds the unit in a column's header: `Deadline (s)`, `deadline [ms]`, `deadline_ms`, `deadlineMs`."""

import re
from unicodedata import normalize

_BRACKETED = re.compile(r"(.+?)\s*[(\[{]\s*(?:in )?([^()\[\]{}]+?)\s*[)\]}]")
_WORD_BOUNDARY = re.compile(r"[\s_.,/-]+(?:in[\s_]+)?|(?<=[a-z])(?=[A-Z])")


def get_bracketed_unit(header: str) -> str | None:
    match = _BRACKETED.fullmatch(normalize("NFKC", header[:200]))
    return match[2] if match else None


def split_header(header: str) -> list[tuple[str, str]]:
    """Return each way to read `header` as (name, unit), longest unit first. The units are not validated."""
    header = normalize("NFKC", header[:200])
    if match := _BRACKETED.fullmatch(header):
        return [(match[1], match[2])]
    splits = [(header[: match.start()], header[match.end() :]) for match in _WORD_BOUNDARY.finditer(header)]
    return [(name, re.sub("_per_|_", "/", unit)) for name, unit in splits[-3:] if name and unit]
