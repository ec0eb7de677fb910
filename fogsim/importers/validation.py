"""Normalization of names, and validation errors that carry the path of the invalid key."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BeforeValidator

from fogsim.errors import format_suggestion
from fogsim.importers.quantities import describe_value


def normalize_name(value: object) -> str:
    """Return the canonical form of a key: `cpu_speed` for `CPU-Speed`."""
    return str(value).strip().lower().replace("-", "_").replace(" ", "_")


class KeyedError(ValueError):
    """A validation error at the path `key`, relative to the section that raises it."""

    def __init__(self, cause: str, *key: str | int) -> None:
        super().__init__(cause)
        self.key = key


@contextmanager
def attach_error_key(key: str) -> Iterator[None]:
    """Convert a ValueError that has no key to a validation error at `key`."""
    try:
        yield
    except KeyedError:
        raise
    except ValueError as error:
        raise KeyedError(str(error), key) from None


def match_choice(value: Any, names: tuple[str, ...]) -> str:
    """Return the item of `names` that equals `value` after normalization, or raise a ValueError."""
    for name in names:
        if normalize_name(name) == normalize_name(value):
            return name
    raise ValueError(f"unknown choice {describe_value(value)}; {format_suggestion(value, names)}")


def make_choice_validator(*names: str) -> BeforeValidator:
    """Return a validator for a `Literal` that ignores letter case and suggests the closest of `names`."""
    return BeforeValidator(lambda value: match_choice(value, names))
