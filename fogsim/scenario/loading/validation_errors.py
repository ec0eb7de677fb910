"""Converts pydantic's validation errors to problems with a source location and a hint."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from fogsim.errors import Problem, format_suggestion
from fogsim.importers.quantities import describe_value
from fogsim.importers.validation import KeyedError
from fogsim.scenario.loading.document import LocatedMapping, find_location
from fogsim.scenario.sections.section import UnknownKey

_BOUNDS = {
    "greater_than": ("above", "gt"),
    "greater_than_equal": ("at least", "ge"),
    "less_than": ("below", "lt"),
    "less_than_equal": ("at most", "le"),
}


def convert_validation_error(validation_error: ValidationError, document: LocatedMapping) -> list[Problem]:
    problems = []
    for error in validation_error.errors():
        exception = error.get("ctx", {}).get("error")
        location, key = find_location(
            document, (*error["loc"], *(exception.key if isinstance(exception, KeyedError) else ()))
        )
        problems.append(location.make_problem(str(exception) if exception else _format_cause(error), key))
    return problems


def _format_cause(error: ErrorDetails) -> str:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if isinstance(value, UnknownKey):
        hint = format_suggestion(error["loc"][-1], value.valid_keys) if value.valid_keys else "none is taken here"
        return f"unknown key; {hint}"
    if kind == "missing":
        return "is required; add it"
    if kind in _BOUNDS:
        comparison, bound = _BOUNDS[kind]
        return f"must be {comparison} {context[bound]:,.16g}, not {describe_value(value)}"
    if kind in ("tuple_type", "list_type"):
        return f"expected a list such as [a, b], not {describe_value(value)}"
    if kind == "too_short" and not value:
        return "is an empty list; add a value, or remove this"
    if kind == "too_long":
        return f"takes at most {context['max_length']:,} values, not {context['actual_length'] or len(value):,}"
    return f"{error['msg'].replace('Input should be', 'expected')}, not {describe_value(value)}"
