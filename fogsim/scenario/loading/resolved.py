"""Serializes a validated scenario, including every default."""

import io
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.nodes import NO_CLOUD
from fogsim.scenario.sections.policy import PolicySpec


def serialize_scenario(scenario: Scenario) -> dict[str, Any]:
    """Return plain data that loads as the same scenario, without its sweep."""
    data = scenario.model_dump(mode="json", exclude={"sweep"}, exclude_none=True)
    for group, group_data in zip(scenario.devices, data["devices"], strict=True):
        if group.access:
            group_data["access"] = scenario.get_access_link(group).model_dump(mode="json", exclude_none=True)
    if not scenario.has_cloud:
        data["cloud"] = NO_CLOUD
        del data["links"]["cloud"]
    if not scenario.fogs:
        data = {key: data[key] for key in ("seed", "cells")}
    for key in ("fogs", "devices", "apps", "cells"):
        if key in data and len(members := data.pop(key)):
            data[key] = members if len(members) > 1 else members[0]
    return {key: data[key] for key in Scenario.model_fields if key in data}


def format_scenario_yaml(scenario: Scenario) -> str:
    """Return the resolved scenario as YAML, with each default marked."""
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(_annotate_defaults(serialize_scenario(scenario), scenario), text)
    return text.getvalue()


def _annotate_defaults(data: Any, value: Any) -> Any:
    if isinstance(value, tuple) and isinstance(data, dict):
        value = value[0]
    if isinstance(data, list) and isinstance(value, tuple) and value and hasattr(value[0], "name"):
        return [_annotate_defaults(item, member) for item, member in zip(data, value, strict=True)]
    if isinstance(data, dict) and isinstance(value, PolicySpec):
        defaults = {key: "default" for key in value.written if key not in value.parameters}
    elif isinstance(data, dict) and isinstance(value, BaseModel) and not isinstance(value, Distribution):
        fields = type(value).model_fields
        descriptions = {
            key: field.description for key, field in fields.items() if key not in data and field.description
        }
        defaults = {key: "default" for key in data if key not in value.model_fields_set}
        defaults |= {
            key: f"default: {description}" for key, description in descriptions.items() if getattr(value, key) is None
        }
        data = {key: data.get(key) for key in fields if key in data or key in defaults}
    else:
        return _apply_flow_style(data)
    annotated = CommentedMap({key: _annotate_defaults(item, getattr(value, key, None)) for key, item in data.items()})
    for key, comment in defaults.items():
        annotated.yaml_add_eol_comment(comment, key, column=40)
    return annotated


def _apply_flow_style(data: Any) -> Any:
    if not isinstance(data, dict | list):
        return data
    inline = CommentedMap(data) if isinstance(data, dict) else CommentedSeq(data)
    inline.fa.set_flow_style()
    return inline
