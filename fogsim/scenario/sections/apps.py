"""The applications that create tasks."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from fogsim.importers.quantities import Bits, Cycles, Hertz, Name, Number, Seconds, Signed
from fogsim.importers.table import Floats, is_missing
from fogsim.importers.validation import KeyedError, attach_error_key, make_choice_validator
from fogsim.scenario.sections.arrivals import Arrivals
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.replay import DEADLINE_KEYS, WORK_KEYS, Replay
from fogsim.scenario.sections.section import Section

# The keys whose value is a distribution.
ATTRIBUTES = ("cpu", "memory", *WORK_KEYS, "input", "output", "priority", "deadline", "slack")


class App(Section):
    """One kind of task. The columns of `replay` replace distributions.

    Its work is one of `runtime`, `cycles`, `cycles_per_bit` and `runtimes`.
    """

    name: Name = "app"
    arrivals: Arrivals | None = None
    replay: Replay | None = None
    cpu: Distribution[Hertz] | None = Field(default=None, description="one core of the node that runs the task")
    memory: Distribution[Bits] | None = Field(default=None, description="no memory")
    runtime: Distribution[Seconds] | None = None
    cycles: Distribution[Cycles] | None = None
    cycles_per_bit: Distribution[Number] | None = None
    runtimes: dict[str, Distribution[Seconds]] | None = None  # By the name of a node group, or `cloud`.
    input: Distribution[Bits] = Field(0, validate_default=True)
    output: Distribution[Bits] = Field(0, validate_default=True)
    priority: Distribution[Signed] = Field(0, validate_default=True)
    deadline: Distribution[Seconds] | None = Field(default=None, description="no deadline, unless slack gives one")
    slack: Distribution[Seconds] | None = None
    on_deadline: Annotated[Literal["continue", "drop"], make_choice_validator("continue", "drop")] = "continue"
    divisible: bool = False

    @field_validator("runtimes", mode="before")
    @classmethod
    def _normalize_runtimes(cls, runtimes: Any) -> Any:
        """Remove the null entries, with which a scenario removes inherited ones."""
        if not isinstance(runtimes, Mapping) or all(runtime is None for runtime in runtimes.values()):
            raise ValueError("expected a runtime for at least one node group, as in {gpu: 20 ms, cloud: 5 ms}")
        return {unicodedata.normalize("NFC", str(name)): item for name, item in runtimes.items() if item is not None}

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        if not self.list_given_keys("arrivals", "replay"):
            raise KeyedError("is required, unless replay gives a file of tasks; add it", "arrivals")
        for alternatives in (("arrivals", "replay"), (*WORK_KEYS, "runtimes"), ("deadline", "slack")):
            if len(given_keys := self.list_given_keys(*alternatives)) > 1:
                first, second = given_keys[:2]
                raise KeyedError(
                    f"give {first} or {second}, not both; '{first}: null' removes an inherited one", second
                )
        known_attributes = {*self.sampled_attributes, *self.replayed_attributes}
        if known_attributes.isdisjoint(WORK_KEYS) and not self.runtimes:
            message = "a task needs work; add runtime (such as 2 s), cycles (such as 8e9), cycles_per_bit or runtimes"
            if self.replay:
                header = ", ".join(name[:40] for name in self.replay.trace.header[:20])
                message += f", or name its column under replay.columns; {self.replay.file.name} has: {header}"
            raise ValueError(message)
        self._check_deadline(known_attributes)
        if "input" not in self.replayed_attributes and not self.input.mean:
            if "cycles_per_bit" in self.replayed_attributes:
                cause = "cycles_per_bit needs an input; name its column, or give the app one"
                raise KeyedError(cause, "replay", "columns")
            if self.cycles_per_bit:
                raise KeyedError("is multiplied by input, which is 0; add an input, such as 2 Mbit", "cycles_per_bit")
        if self.replay:
            self._require_cells_without_default(self.replay)
        return self

    def _check_deadline(self, known_attributes: set[str]) -> None:
        if self.runtimes and (self.slack or "slack" in known_attributes):
            cause = "slack is added to the runtime, which with runtimes depends on the node; give a deadline instead"
            raise KeyedError(cause, "slack" if self.slack else "runtimes")
        if "slack" in known_attributes and known_attributes.isdisjoint(("runtime", "cpu")):
            raise KeyedError("slack with cycles needs cpu, to know the runtime; add cpu, or give a deadline", "slack")
        if self.on_deadline == "drop" and known_attributes.isdisjoint(DEADLINE_KEYS):
            raise KeyedError("drop requires a deadline; add deadline or slack, or remove this", "on_deadline")

    def _require_cells_without_default(self, replay: Replay) -> None:
        """Reject the rows whose work is unknown even with the app's values. `Replay` alone cannot identify them."""
        if replay.trace.is_native:  # Its rows without work may belong to another app, which `check_apps` knows.
            if replay.skip_invalid and not self.runtimes and replay.trace.find_rows_without_work().any():
                with attach_error_key("replay"):
                    self.__dict__["replay"] = replay.require_cells(WORK_KEYS)
            return
        keys = [] if self.list_given_keys(*WORK_KEYS, "runtimes") else list(WORK_KEYS)
        if "cycles_per_bit" in (*self.replayed_attributes, *self.sampled_attributes) and not self.input.mean:
            keys.append("input")
        if any(np.isnan(replay.trace.values[key]).any() for key in keys if key in self.replayed_attributes):
            try:
                self.__dict__["replay"] = replay.require_cells(tuple(keys))
            except KeyedError as error:
                hint = "give the app a value for missing cells, or add 'skip_invalid: true'"
                raise KeyedError(f"{error}; {hint}", "replay", "file") from None

    @property
    def replayed_attributes(self) -> list[str]:
        """The attributes that come from a file."""
        return list(self.replay.trace.values) if self.replay else []

    @property
    def sampled_attributes(self) -> list[str]:
        """The attributes that come from distributions."""
        replaced = set(self.replayed_attributes)
        replaced |= {
            key
            for alternatives in (WORK_KEYS, DEADLINE_KEYS)
            if replaced.intersection(alternatives)
            for key in alternatives
        }
        return [key for key in self.list_given_keys(*ATTRIBUTES) if key not in replaced]

    @property
    def task_names(self) -> list[str]:
        """The values of the `app` column of its tasks."""
        labels = self.replay.trace.labels.get("app") if self.replay else None
        return [self.name if is_missing(name) else name for name in labels.names] if labels else [self.name]

    def get_default_attribute(self, column: str) -> str | None:
        """Return the attribute that a missing cell of a replayed `column` takes, if the app has one."""
        if self.replay and self.replay.trace.is_native and column not in ("input", "output", "priority"):
            return None  # In fogsim's own table, an empty cell is a value that the task did not have.
        alternatives = next((keys for keys in (WORK_KEYS, DEADLINE_KEYS) if column in keys), (column,))
        return next(iter(self.list_given_keys(*(key for key in alternatives if key in ATTRIBUTES))), None)

    def complete_attributes(self, columns: dict[str, Floats], draw: Callable[[str], Floats]) -> dict[str, Floats]:
        """Return replayed `columns` with the app's values for the absent columns and the missing cells.

        `draw(attribute)` returns a value for each row. `cycles_per_bit` becomes `cycles`.
        """
        values = columns | {key: draw(key) for key in self.sampled_attributes}
        for key, column in columns.items():
            if (attribute := self.get_default_attribute(key)) and (is_absent := np.isnan(column)).any():
                values[attribute] = np.where(is_absent, draw(attribute), values.get(attribute, np.nan))
        if "cycles_per_bit" in values:
            cycles = values.pop("cycles_per_bit") * values["input"]
            values["cycles"] = np.where(np.isnan(cycles), values.get("cycles", np.nan), cycles)
        return values


def list_runtime_groups(apps: Iterable[App]) -> list[str]:
    """Return the names in the `runtimes` of `apps`, each once."""
    return list(dict.fromkeys(name for app in apps for name in app.runtimes or ()))
