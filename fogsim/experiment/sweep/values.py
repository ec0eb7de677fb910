"""Converts a swept key's values to the numbers and labels of tables and figures."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import networkx as nx

from fogsim.errors import ScenarioError
from fogsim.importers import units
from fogsim.importers.validation import normalize_name
from fogsim.policies import registry
from fogsim.results.study import VariedKey
from fogsim.scenario.code import get_reference_file
from fogsim.scenario.sections.sweep import Axis


def describe_axis(axis: Axis, resolved_scenario: Mapping[str, Any], follows: str | None) -> VariedKey:
    """Return the values, labels and unit of `axis`. `resolved_scenario` supplies the unit of plain numbers."""
    policies = None
    is_policy = normalize_name(axis.key).rpartition(".")[2] == "policy"
    for use_short_names in (True, False):  # Use file names, or full paths if the names are not unique.
        if is_policy:
            policies, texts = map(
                list, zip(*(_describe_policy(value, use_short_names) for value in axis.values), strict=True)
            )
        else:
            texts = [format_value(value, use_short_names) for value in axis.values]
        if len(set(texts)) == len(texts):
            break
    values, unit = (
        None if policies else _parse_numbers(axis.values, _get_resolved_value(resolved_scenario, axis.key))
    ) or (texts, "")
    if unit not in ("", "share"):
        pairs = zip(values, texts, strict=True)
        texts = [f"{value:.12g} {unit}" if re.fullmatch(units.NUMBER, text) else text for value, text in pairs]
    # A key that follows another in lockstep may repeat a value.
    if not follows and (duplicates := [value for value, count in Counter(values).items() if count > 1]):
        hint = "set distinct labels, as in {name: ..., label: ...}" if policies else "remove it"
        raise ScenarioError(
            axis.location.make_problem(f"'{texts[values.index(duplicates[0])]}' is a duplicate; {hint}", axis.key)
        )
    return VariedKey(axis.key, values, texts, unit, follows, policies)


def _describe_policy(value: Any, use_short_names: bool) -> tuple[str, str]:
    """Return a policy's name and label. The default label is the name with the explicit parameters."""
    arguments = dict(value) if isinstance(value, Mapping) else {"name": value}
    policy, label = arguments.pop("name", None), arguments.pop("label", None)
    if policy is None:
        return "default", "default"
    name, policy_class = registry.find_policy(policy)
    if not isinstance(policy, str | type):
        defaults = registry.get_default_parameters(policy_class)
        serialized = registry.validate_policy(policy, {}, registry.get_policy_kind(policy)).written
        arguments = {key: item for key, item in serialized.items() if item != defaults.get(key)}
    name = policy_class.__name__ if ":" in name and use_short_names else name
    parameters = ", ".join(f"{key}={format_value(item, use_short_names)}" for key, item in arguments.items())
    return name, str(label or (f"{name}({parameters})" if parameters else name))


def format_value(value: Any, use_short_names: bool = True) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {format_value(item, use_short_names)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(format_value(item, use_short_names) for item in value) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, nx.Graph):
        return str(value.name or f"graph of {len(value)} nodes and {value.number_of_edges()} edges")
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", str(getattr(value, "__name__", value)))
    is_file = use_short_names and Path(text).is_absolute() and (get_reference_file(text) or Path(text).suffix)
    return Path(text).name if is_file else text


def _get_resolved_value(data: Any, path: str) -> Any:
    """Return the value at the dotted key `path` of a resolved scenario, if it exists."""
    for segment in path.split("."):
        if isinstance(data, list):
            matches = [item for item in data if isinstance(item, dict) and item.get("name") == segment]
            data = (
                matches[0]
                if matches
                else data[int(segment)]
                if segment.isdecimal() and int(segment) < len(data)
                else None
            )
        elif isinstance(data, dict):
            # A key may omit the name or index of a single group, and `cells` before `policy`.
            data = data.get(
                normalize_name(segment),
                data["cells"].get(normalize_name(segment)) if isinstance(data.get("cells"), dict) else data,
            )
    return data


def _parse_numbers(values: Sequence[Any], resolved_value: Any) -> tuple[list[Any], str] | None:
    """Return the values in SI units and that unit, or None if any is not numeric. Ratios are returned in dB."""
    if any(isinstance(value, bool) or not isinstance(value, Real | str) for value in values):
        return None
    texts = [value.strip() for value in values if isinstance(value, str)]
    quantities = [text for text in texts if not re.fullmatch(units.NUMBER, text)]
    if quantities and all(re.fullmatch(rf"{units.NUMBER}\s*%", text) for text in quantities):
        return [float(str(value).strip("% ")) / (100 if "%" in str(value) else 1) for value in values], "share"
    for dimension in units.DIMENSIONS if quantities or isinstance(resolved_value, str) else ():
        try:
            dimension.parse(resolved_value if isinstance(resolved_value, str) and not quantities else quantities[0])
            numbers = [dimension.parse(value) if isinstance(value, str) else float(value) for value in values]
        except ValueError:
            continue
        if dimension is units.RATIO:
            return [float(dimension.format(number).split()[0]) for number in numbers], "dB"
        return numbers, dimension.display_units[0]
    if quantities:
        return None
    return [int(value) if isinstance(value, int) else float(value) for value in values], ""
