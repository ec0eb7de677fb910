"""Finds a policy by name, validates its parameters, and creates a new instance for each run."""

import copy
import inspect
import typing
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, create_model

from fogsim.cell.policy import CellPolicy
from fogsim.engine.policy import Policy
from fogsim.errors import PolicyError, ResultsError, format_suggestion, make_policy_error
from fogsim.importers.quantities import ParsedFloat, ParsedInt
from fogsim.importers.validation import KeyedError, normalize_name
from fogsim.policies import cell, fog, stored
from fogsim.policies.learned import attach_state
from fogsim.policies.migration import add_missing_parameters
from fogsim.scenario.code import get_reference_file, import_object
from fogsim.scenario.sections.policy import Kind, PolicySpec
from fogsim.scenario.sections.section import Section

ENTRY_POINT_GROUP = "fogsim.policies"
BUILT_IN = fog.BUILT_IN | cell.BUILT_IN
_BASES: dict[Kind, tuple[type, str]] = {"fog": (Policy, "at_device"), "cell": (CellPolicy, "decide")}


def list_registered_policies() -> dict[str, str]:
    """Return the `module:Class` of each policy by name: the built-in ones, then those of entry points."""
    installed = {entry_point.name: entry_point.value for entry_point in entry_points(group=ENTRY_POINT_GROUP)}
    return BUILT_IN | {name: value for name, value in sorted(installed.items()) if name not in BUILT_IN}


def find_policy(policy: Any) -> tuple[str, type]:
    """Return the name and the class of a policy given by name, class or instance."""
    if isinstance(policy, str) and ":" not in policy:
        references = BUILT_IN if policy in BUILT_IN else list_registered_policies()
        name = next((name for name in references if normalize_name(name) == normalize_name(policy)), None)
        if name is None and policy.endswith(".py"):
            raise ValueError(f"name the class too, as in {policy}:MyPolicy")
        if name is None:
            prefix_matches = [name for name in references if name.startswith(f"{policy}-")]
            raise ValueError(f"unknown policy '{policy}'; {format_suggestion(policy, prefix_matches or references)}")
        policy_class = import_object(references[name])
    elif isinstance(policy, str):
        name, policy_class = policy, import_object(policy)
    else:
        policy_class = policy if isinstance(policy, type) else type(policy)
        reference = f"{policy_class.__module__}:{policy_class.__qualname__}"
        name = next((name for name, value in BUILT_IN.items() if value == reference), reference)
    if not (isinstance(policy_class, type) and issubclass(policy_class, Policy | CellPolicy)):
        raise ValueError(f"{name} is not a policy; make it a subclass of fogsim.Policy or fogsim.CellPolicy")
    return name, policy_class


def get_policy_kind(policy: Any) -> Kind:
    """Return "fog" or "cell". An unknown policy counts as "fog", so that validation reports it."""
    try:
        policy_class = find_policy(policy.get("name") if isinstance(policy, Mapping) else policy)[1]
        return "cell" if issubclass(policy_class, CellPolicy) else "fog"
    except ValueError:
        return "fog"


def validate_policy(policy: Any, parameters: Mapping[str, Any], kind: Kind) -> PolicySpec:
    name, policy_class = find_policy(policy)
    base, hook = _BASES[kind]
    if not issubclass(policy_class, base):
        target = "a cell" if kind == "fog" else "a fog network"
        raise ValueError(f"{name} is a policy for {target}, which this is not; 'fogsim list' shows each policy's kind")
    if getattr(policy_class, hook) is getattr(base, hook):
        raise ValueError(f"{name} has no {hook} method; add one")
    if not isinstance(policy, str | type):
        if parameters:
            raise ValueError("a policy given as an object takes no further parameters; pass them to its constructor")
        return PolicySpec(name, instance=policy, written=_get_instance_parameters(policy))
    model = get_parameter_model(policy_class)
    names = {normalize_name(key): key for key in model.model_fields}
    arguments = {names.get(normalize_name(key), key): value for key, value in parameters.items()}
    if "file" in arguments and "file" not in names:
        keys = {key: arguments.pop(key) for key in _StoredPolicyKeys.model_fields if key in arguments}
        return _validate_stored_policy(policy, arguments, kind, _StoredPolicyKeys.model_validate(keys))
    extra = {
        key: arguments.pop(key)
        for key in list(arguments)
        if key not in model.model_fields and _accepts_any_keyword(policy_class)
    }
    validated = model.model_validate(arguments)
    values = {
        key: _convert_to_builtin(value) for key, value in vars(validated).items() if key in validated.model_fields_set
    }
    written = validated.model_dump(mode="json", exclude_none=True, fallback=repr, warnings=False) | _convert_to_builtin(
        extra
    )
    return PolicySpec(
        name, values | _convert_to_builtin(extra), written, instance=policy_class if isinstance(policy, type) else None
    )


class _StoredPolicyKeys(Section):
    """The keys that name a trained policy, unless the policy has a `file` parameter of its own."""

    file: Path
    frozen: bool = True


def _validate_stored_policy(policy: Any, arguments: dict[str, Any], kind: Kind, keys: _StoredPolicyKeys) -> PolicySpec:
    try:
        header = stored.read_header(keys.file)
    except ResultsError as error:
        raise KeyedError(str(error), "file") from None
    if header.policy != (expected := find_policy(policy)[1].__name__):
        raise KeyedError(f"{keys.file.name} contains a trained {header.policy}, not {expected}", "file")
    trained_parameters = migrate_parameters(policy, header.parameters)
    spec = validate_policy(policy, trained_parameters | arguments, kind)
    for key, value in trained_parameters.items():
        if spec.written.get(key, value) != value:  # The learned state is valid only for the training parameters.
            raise KeyedError(f"{keys.file.name} was trained with {value}; remove this, or train again", key)
    written = {**spec.written, **keys.model_dump(mode="json")}
    return replace(spec, parameters={**spec.parameters, **vars(keys)}, written=written, trained=True)


def migrate_parameters(policy: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored `parameters` of `policy`, completed with the values that select its 0.1.0 behaviour."""
    try:
        return add_missing_parameters(find_policy(policy)[1], parameters)
    except ValueError:
        return dict(parameters)  # Validation reports the unknown policy.


def get_storable_parameters(spec: PolicySpec, policy: Any) -> dict[str, Any]:
    """Return the parameters that can be serialized, which excludes objects written as their `repr`."""
    written = {
        key: value
        for key, value in spec.written.items()
        if not (spec.trained and key in _StoredPolicyKeys.model_fields)
    }
    return {
        key: value
        for key, value in written.items()
        if value != repr(spec.parameters.get(key, getattr(policy, key, "")))
    }


def create_policy(spec: PolicySpec) -> Any:
    """Return a new policy instance that shares no state with other runs."""
    if file := spec.stored_path:
        constructor_parameters = {
            key: value for key, value in spec.parameters.items() if key not in _StoredPolicyKeys.model_fields
        }
        policy = create_policy(replace(spec, parameters=constructor_parameters, trained=False))
        return attach_state(policy, stored.read_learned(file), spec.parameters["frozen"])
    try:
        if spec.instance is not None and not isinstance(spec.instance, type):
            policy = copy.deepcopy(spec.instance)
        else:
            policy = (spec.instance or find_policy(spec.name)[1])(**copy.deepcopy(dict(spec.parameters)))
    except Exception as error:
        raise make_policy_error(f"policy {spec.name} could not be created", error) from error
    if getattr(getattr(policy, "__dataclass_params__", None), "frozen", False):
        raise PolicyError(f"policy {spec.name} is a frozen dataclass, so its rng cannot be set; remove frozen=True")
    return policy


def get_policy_source(spec: PolicySpec) -> str | None:
    """Return the source of the policy's module, or else of its class, or None if neither is available."""
    if path := get_reference_file(spec.name):
        return path.read_text("utf-8", errors="replace")
    policy_class = find_policy(spec.name if spec.instance is None else spec.instance)[1]
    for owner in (inspect.getmodule(policy_class), policy_class):
        try:
            return inspect.getsource(owner or policy_class)
        except (OSError, TypeError):
            continue
    return None


class _Parameters(Section):
    model_config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=True, protected_namespaces=())


def get_parameter_model(policy: type) -> type[Section]:
    """Return a pydantic model with one field for each parameter of the constructor."""
    return _build_parameter_model(typing.cast(Any, policy))


@lru_cache(maxsize=256)
def _build_parameter_model(policy: Any) -> type[Section]:
    try:
        hints = typing.get_type_hints(policy.__init__, include_extras=True)
    except NameError as error:
        raise ValueError(f"cannot read the constructor's annotations: {error}") from None
    fields: dict[str, Any] = {}
    for name, argument in inspect.signature(policy).parameters.items():
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY):
            default = ... if argument.default is argument.empty else argument.default
            inferred_type = (
                type(default) if isinstance(default, bool | str) else float if isinstance(default, float) else Any
            )
            fields[name] = (hints.get(name, inferred_type), default)
    return create_model(policy.__name__, __base__=_Parameters, **fields)


def _accepts_any_keyword(policy: type) -> bool:
    return any(argument.kind == argument.VAR_KEYWORD for argument in inspect.signature(policy).parameters.values())


def _get_instance_parameters(policy: object) -> dict[str, Any]:
    """Return the constructor parameters that `policy` stores in attributes of the same name."""
    model = get_parameter_model(type(policy))
    return _serialize_parameters(
        model, {key: getattr(policy, key) for key in model.model_fields if hasattr(policy, key)}
    )


def get_default_parameters(policy: type) -> dict[str, Any]:
    """Return each parameter's default, in the notation of a scenario file."""
    model = get_parameter_model(policy)
    written = _serialize_parameters(
        model, {key: field.default for key, field in model.model_fields.items() if not field.is_required()}
    )
    return {key: written.get(key, "?" if field.is_required() else "auto") for key, field in model.model_fields.items()}


def _serialize_parameters(model: type[Section], values: dict[str, Any]) -> dict[str, Any]:
    written = model.model_construct(**values).model_dump(mode="json", exclude_none=True, fallback=repr, warnings=False)
    return {key: value for key, value in written.items() if key in values}


def _convert_to_builtin(value: Any) -> Any:
    """Return `value` with the YAML reader's subclasses converted to built-in types."""
    if isinstance(value, dict):
        return {key: _convert_to_builtin(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_to_builtin(item) for item in value]
    return int(value) if isinstance(value, ParsedInt) else float(value) if isinstance(value, ParsedFloat) else value
