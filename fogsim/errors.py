"""The exceptions that fogsim raises for invalid input, as opposed to internal errors."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class FogsimError(Exception):
    """The base class of errors in user input. The message is complete without a traceback."""


@dataclass(frozen=True)
class Problem:
    """One validation error in a scenario.

    Attributes:
        cause: The description of the error.
        key: The dotted scenario key, or "".
        source: The file, or the option that set the value.
        line: The line number in `source`, if known.
    """

    cause: str
    key: str = ""
    source: str = ""
    line: int | None = None

    def __str__(self) -> str:
        location = f"{self.source}:{self.line}" if self.line else self.source
        return ": ".join(part for part in (location, self.key, self.cause) if part)


class ScenarioError(FogsimError):
    """A scenario is invalid.

    Attributes:
        problems: All validation errors, each with a `cause`, `key`, `source` and `line`.
    """

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class PolicyError(FogsimError):
    """A policy returned an invalid choice, or raised an exception, which is then the `__cause__`."""


class ResultsError(FogsimError):
    """A results directory or a stored policy cannot be read or written."""


def format_exception(error: BaseException) -> str:
    """Return the type and the message of `error`, as in `KeyError: 'x'`."""
    return f"{type(error).__name__}: {error}"


def make_policy_error(context: str, error: BaseException) -> PolicyError:
    """Wrap an exception from user code. `context` names the call that failed. Raise the result `from error`."""
    return PolicyError(f"{context}: {format_exception(error)}")


def format_suggestion(name: object, valid_names: Iterable[str]) -> str:
    """Return an error message's suffix: the closest match of `name` in `valid_names`, or else the valid names."""
    names = list(valid_names)
    names_by_lowercase = {valid_name.lower(): valid_name for valid_name in names}
    if matches := get_close_matches(str(name).lower(), names_by_lowercase, n=1):
        return f"did you mean '{names_by_lowercase[matches[0]]}'?"
    return "choose from " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
