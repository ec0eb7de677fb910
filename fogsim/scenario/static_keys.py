"""The keys that the offline baselines and the delay's lower bound support. Any other must have its default."""

from collections.abc import Mapping, Sequence

from fogsim.scenario.sections.links import MODEL_KEYS
from fogsim.scenario.sections.section import Section

_GROUP_KEYS = {"name", "count", "placement", "cpus", "cpu_speed", "memory", "min_share", "queue", "power"}
_QUEUE_KEYS = {"discipline", "limit"}
_LINK_KEYS = {"bandwidth", "latency", "price", "energy_per_bit"}
_SUPPORTED_KEYS = {
    "": {
        *("seed", "duration", "warmup", "area", "topology", "fogs", "cloud", "links", "apps", "devices"),
        *("max_forwards", "retries", "policy", "cells", "sweep"),
    },
    "fogs": {*_GROUP_KEYS, "price"},
    "fogs.queue": _QUEUE_KEYS,
    "devices": {*_GROUP_KEYS, "nearby", "range", "apps", "run_locally", "access"},
    "devices.queue": _QUEUE_KEYS,
    "cloud": {"startup", "cpu_speed", "energy_per_cycle", "price"},
    "apps": {
        *("name", "arrivals", "replay", "cpu", "memory", "runtime", "cycles", "cycles_per_bit", "input", "output"),
        *("priority", "deadline", "slack"),
    },
    "links.access": _LINK_KEYS.union(*MODEL_KEYS.values()),  # The default `model` reads none of MODEL_KEYS.
    "links.backbone": _LINK_KEYS,
    "links.cloud": _LINK_KEYS,
}


def list_unsupported_keys(sections: Mapping[str, Sequence[Section]]) -> list[str]:
    """Return the unsupported keys that differ from their defaults. `sections` has the sections at each dotted path."""
    keys = [
        f"{path}.{key}".lstrip(".")
        for path, members in sections.items()
        for section in members
        for key, field in type(section).model_fields.items()
        if key not in _SUPPORTED_KEYS[path] and getattr(section, key) != field.get_default(call_default_factory=True)
    ]
    return list(dict.fromkeys(keys))
