"""A scenario's choice of policy."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from fogsim.importers.quantities import describe_value

Kind = Literal["fog", "cell"]
UNMIGRATED_VERSION = "0.1.0"  # Its manifests lack the parameters that `migrate_policies` adds.


@dataclass(frozen=True)
class PolicySpec:
    """A policy's name and its constructor's arguments, or an object to copy."""

    name: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    written: Mapping[str, Any] = field(default_factory=dict)  # Every parameter, as a scenario file gives it.
    label: str | None = None
    instance: Any = None
    trained: bool = False  # Whether `parameters` also hold the stored policy's `file` and `frozen`.

    @property
    def stored_path(self) -> Path | None:
        return self.parameters["file"] if self.trained else None

    def serialize_spec(self) -> Any:
        keys = {**({"label": self.label} if self.label else {}), **self.written}
        return {"name": self.name, **keys} if keys else self.name


class Registry(Protocol):
    """The interface of the policy registry, which this package cannot import."""

    def get_policy_kind(self, policy: Any) -> Kind:
        """Return whether a policy's name, class or instance is for fogs or for a cell."""

    def validate_policy(self, policy: Any, parameters: Mapping[str, Any], kind: Kind) -> PolicySpec:
        """Validate a policy's name, class or instance with its parameters."""

    def migrate_parameters(self, policy: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Complete the parameters that 0.1.0 stored with those that select its behaviour."""


def migrate_policies(
    scenario: Mapping[str, Any], registry: Registry, only: Container[str] | None = None
) -> dict[str, Any]:
    """Return a scenario that 0.1.0 resolved, with its fog and cell policies migrated. `only` limits the names."""
    migrated = dict(scenario)
    if (entry := scenario.get("policy")) is not None:
        parameters = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        if isinstance(name := parameters.get("name"), str) and (only is None or name in only):
            completed = parameters | registry.migrate_parameters(name, parameters)
            migrated["policy"] = completed if completed != parameters else entry
    if isinstance(cells := scenario.get("cells"), Mapping):
        migrated["cells"] = migrate_policies(cells, registry, only)
    elif isinstance(cells, list):
        migrated["cells"] = [
            migrate_policies(cell, registry, only) if isinstance(cell, Mapping) else cell for cell in cells
        ]
    return migrated


def _make_policy_type(kind: Kind) -> Any:
    def parse_policy(value: Any, info: ValidationInfo) -> PolicySpec:
        if isinstance(value, PolicySpec):
            return value
        parameters = dict(value) if isinstance(value, Mapping) else {"name": value}
        name, label = parameters.pop("name", None), parameters.pop("label", None)
        if name is None or isinstance(name, list | tuple | dict | int | float):
            raise ValueError(f"expected a policy's name, or {{name: ..., parameter: ...}}, not {describe_value(name)}")
        registry: Registry | None = (info.context or {}).get("registry")
        spec = (
            registry.validate_policy(name, parameters, kind) if registry else PolicySpec(name, parameters, parameters)
        )
        return replace(spec, label=label and str(label))

    schema = {"anyOf": [{"type": "string"}, {"type": "object", "required": ["name"]}]}
    return Annotated[
        PolicySpec,
        PlainValidator(parse_policy),
        PlainSerializer(PolicySpec.serialize_spec),
        WithJsonSchema(schema),
        Field(validate_default=True),
    ]


if TYPE_CHECKING:
    FogPolicySpec = PolicySpec
    CellPolicySpec = PolicySpec
else:
    FogPolicySpec, CellPolicySpec = _make_policy_type("fog"), _make_policy_type("cell")
