"""Failures of fogs and links, and retries of the tasks that they lose."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fogsim.importers.quantities import Count, Name, Positive, Seconds
from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.section import Section, wrap_in_list

MAX_OUTAGES = 10_000_000  # Expected before `duration`.


class Outage(Section):
    at: Seconds
    lasts: Annotated[Seconds, Positive]
    # A fog, a device, or the ends of a link. If omitted, all of them.
    of: Annotated[
        tuple[Name, ...], Field(max_length=2), BeforeValidator(wrap_in_list, json_schema_input_type=str | list[str])
    ] = ()


class Failures(Section):
    """Each fog or link is initially up, and then alternates between down and up. Scheduled `outages` add to that."""

    up: Distribution[Seconds] | None = None
    down: Distribution[Seconds] | None = None
    outages: tuple[Outage, ...] = ()

    @model_validator(mode="after")
    def _check_periods(self) -> Self:
        if len(self.list_given_keys("up", "down")) == 1 or not (self.up or self.outages):
            raise ValueError("give both up and down, or outages such as [{at: 60 s, lasts: 20 s}]")
        for key in self.list_given_keys("up", "down"):
            if not getattr(self, key).mean:
                raise KeyedError("the mean must be above zero", key)
        return self

    @property
    def rate(self) -> float:
        """The random outages per second of one fog or link."""
        return 1 / (self.up.mean + self.down.mean) if self.up and self.down else 0.0

    def estimate_outage_count(self, duration: float) -> float:
        """Return the expected number of outages of one fog or link within `duration`."""
        return len(self.outages) + duration * self.rate


class Retries(Section):
    """The maximum number of times that a lost task restarts from its device, and the delay after each loss."""

    limit: Annotated[Count, Field(le=1000)] = 0
    delay: Seconds | None = Field(default=None, description="none, and a retry waits for an outage that blocks it")

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"limit": value}
