"""The base classes and annotations of a scenario's sections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, GetJsonSchemaHandler, model_validator

from fogsim.importers.quantities import describe_value
from fogsim.importers.validation import KeyedError


@dataclass(frozen=True)
class UnknownKey:
    """A placeholder for an unknown key's value, which passes the valid keys to the error message."""

    valid_keys: tuple[str, ...]


class Section(BaseModel):
    """An immutable section of a scenario. A null value counts as omitted."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """Convert a shorthand form of this section to a mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _normalize_input(cls, value: Any) -> Any:
        if isinstance(value, cls):
            return value
        value = cls.expand_shorthand(value)
        if not isinstance(value, Mapping):
            raise ValueError(
                f"expected keys such as {', '.join(list(cls.model_fields)[:4])}, not {describe_value(value)}"
            )
        unknown = UnknownKey(tuple(cls.model_fields))
        return {
            str(key): item if key in cls.model_fields else unknown
            for key, item in value.items()
            if item is not None or key not in cls.model_fields
        }

    def list_given_keys(self, *keys: str) -> list[str]:
        """Return those of `keys` that have a value."""
        return [key for key in keys if getattr(self, key) is not None]


class OneOf(Section):
    """A section of which exactly one key is given, such as `{poisson: 2/s}`."""

    options: ClassVar[tuple[str, ...]] = ()  # Keys that may accompany the exclusive key.

    @classmethod
    def list_kinds(cls) -> list[str]:
        return [key for key in cls.model_fields if key not in cls.options]

    @model_validator(mode="after")
    def _check_exactly_one(self) -> Self:
        given_keys = self.list_given_keys(*self.list_kinds())
        if len(given_keys) != 1:
            found = f", not {' and '.join(given_keys)}" if given_keys else ""
            raise ValueError(f"give exactly one of {', '.join(self.list_kinds())}{found}")
        return self

    @property
    def kind(self) -> str:
        return self.list_given_keys(*self.list_kinds())[0]


class AlsoAccepts:
    """Adds the shorthand forms of a value to its JSON Schema."""

    def __init__(self, *schemas: dict[str, Any]) -> None:
        self.schemas = schemas

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [handler(schema), *self.schemas]}


def wrap_in_list(value: Any) -> Any:
    """Return `value` if it is a list or a tuple, and `[value]` otherwise."""
    return value if isinstance(value, list | tuple) else [value]


def _check_unique_names(sections: tuple[Any, ...]) -> tuple[Any, ...]:
    if not sections:
        raise ValueError("give at least one group")
    seen_names = set()
    for index, section in enumerate(sections):
        if section.name in seen_names:
            raise KeyedError(f"two groups are named '{section.name}'; give each its own name", index, "name")
        seen_names.add(section.name)
    return sections


def make_group_list_type(section: type[Section]) -> Any:
    """Return the type of a key that takes one group or a list of named groups."""
    input_type = section | list[section]  # type: ignore[valid-type]
    tuple_type = tuple[section, ...]  # type: ignore[valid-type]
    return Annotated[
        tuple_type,
        BeforeValidator(wrap_in_list, json_schema_input_type=input_type),
        AfterValidator(_check_unique_names),
    ]
