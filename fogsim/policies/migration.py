"""Completes the policy parameters that fogsim 0.1.0 stored in manifests and trained policies."""

import inspect
from collections.abc import Mapping
from typing import Any

# By class: each parameter that 0.1.0 lacks, with the value that selects its behaviour.
_ADDED_PARAMETERS: dict[str, dict[str, Any]] = {
    "fogsim.policies.fog.hfco.Hfco": {"admission": "any"},
    "fogsim.policies.fog.plain.Random": {"include_local": False},
    "fogsim.policies.cell.col.Col": {"weights": "per-action"},
}


def add_missing_parameters(policy_class: type, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored `parameters` with the 0.1.0 value of each one that they lack. Later versions store them all."""
    accepted = inspect.signature(policy_class).parameters
    added = {
        key: value
        for base in policy_class.__mro__
        for key, value in _ADDED_PARAMETERS.get(f"{base.__module__}.{base.__qualname__}", {}).items()
        if key in accepted
    }
    return added | dict(parameters)
