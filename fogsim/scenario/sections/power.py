"""The power that a node draws."""

from typing import Self

from pydantic import Field, model_validator

from fogsim.importers.quantities import Number, Watts
from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.section import Section


class Power(Section):
    """Linear in load, from `idle` with no CPU allocated to `busy` with all of it."""

    idle: Watts = 0.0
    busy: Watts | None = Field(default=None, description="the same as idle")
    kappa: Number | None = None  # A cycle at the frequency f costs kappa x f^2 joules.

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.kappa is not None and self.busy is not None:
            cause = "give busy or kappa, not both, since each sets the energy of a cycle"
            raise KeyedError(f"{cause}; 'busy: null' removes an inherited one", "busy")
        if self.dynamic_power < 0:
            raise KeyedError("is below idle; give the whole power at full load", "busy")
        return self

    @property
    def dynamic_power(self) -> float:
        return 0.0 if self.busy is None else self.busy - self.idle


class DevicePower(Power):
    """The radio's power is added while a message is transmitted or received."""

    transmit: Watts = 0.0
    receive: Watts = 0.0

    @property
    def draws_power(self) -> bool:
        """Whether any of its values is above zero."""
        return any(vars(self).values())
