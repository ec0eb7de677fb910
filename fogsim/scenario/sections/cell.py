"""A cell: users who share one NOMA uplink to a server, slot by slot."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fogsim.importers.quantities import Bits, Count, Cycles, Hertz, Metres, Name, Number, Positive, Ratio, Share
from fogsim.importers.validation import KeyedError, normalize_name
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.policy import CellPolicySpec
from fogsim.scenario.sections.power import DevicePower
from fogsim.scenario.sections.section import AlsoAccepts, Section, wrap_in_list

MAX_USERS = 10_000
MAX_ROWS = 50_000_000  # of the slot table, which takes about 70 bytes a row


def _check_nonzero(distribution: Distribution[Any]) -> Distribution[Any]:
    low, high = distribution.bounds
    if high == 0 or (low == 0 and distribution.choice):
        raise ValueError("must be above zero")
    return distribution


_Nonzero = AfterValidator(_check_nonzero)


class CellTask(Section):
    """One kind of task. Its work is given in cycles, or in proportion to its input."""

    input: Distribution[Bits]
    cycles: Annotated[Distribution[Cycles], _Nonzero] | None = None
    cycles_per_bit: Annotated[Distribution[Number], _Nonzero] | None = None
    cycles_per_byte: Annotated[Distribution[Number], _Nonzero] | None = None

    @model_validator(mode="after")
    def _check_work(self) -> Self:
        if len(self.list_given_keys("cycles", "cycles_per_bit", "cycles_per_byte")) != 1:
            raise ValueError("give exactly one of cycles, cycles_per_bit, cycles_per_byte")
        if self.cycles is None:
            try:
                _check_nonzero(self.input)
            except ValueError:
                raise KeyedError("a task with no input would have no work; give its cycles instead", "input") from None
        return self

    @property
    def work(self) -> Distribution[Number]:
        """The one of `cycles`, `cycles_per_bit` and `cycles_per_byte` that is set."""
        work = self.cycles or self.cycles_per_bit or self.cycles_per_byte
        assert work is not None
        return work


class Drift(Section):
    """Draws from `around`, times 1 + `by` x sin(2 pi x slot / `period_slots`)."""

    around: Distribution[Hertz]
    by: Annotated[Share, Field(lt=1)]
    period_slots: Annotated[Count, Positive, Field(le=10**12)]


class Switch(Section):
    """Draws from one of `levels`, starting with the first, and moves to another after `mean_slots` on average."""

    levels: tuple[Distribution[Hertz], ...]
    mean_slots: Annotated[Number, Field(ge=1)]

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len(self.levels) < 2:
            raise KeyedError("give at least two levels to switch between", "levels")
        return self


class ServerSpeed(Distribution[Hertz]):
    """A distribution, sampled in each slot, or a time-varying one."""

    drift: Drift | None = None
    switch: Switch | None = None
    free: Literal[True] | None = (
        None  # Written `server_speed: free`: the capacity that the host's other tasks leave unused.
    )

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return (
            {"free": True}
            if isinstance(value, str) and normalize_name(value) == "free"
            else super().expand_shorthand(value)
        )


class Cell(Section):
    """A base station with its server and its users."""

    name: Name = "cell"
    users: Annotated[Count, Positive, Field(le=MAX_USERS)]
    episodes: Count = 50
    slots: Annotated[Count, Positive, Field(le=MAX_ROWS)] = 500  # per episode
    evaluation_slots: Annotated[Count, Positive] = 5000
    bandwidth: Hertz = 20e6
    snr: Ratio = 10.0  # the mean, at the reference distance
    sic: bool = True
    distance: Annotated[Distribution[Metres], _Nonzero] | None = None  # the reference distance if omitted
    reference_distance: Annotated[Metres, Positive] = 100.0
    path_loss_exponent: Annotated[Number, Field(le=10)] = 3.0
    local_speed: Distribution[Hertz]
    server_speed: Annotated[ServerSpeed, AlsoAccepts({"const": "free"})]
    host: Name | None = None  # The fog that is its server.
    power: DevicePower | None = None  # Of each user of a hosted cell.
    tasks: Annotated[
        tuple[CellTask, ...], BeforeValidator(wrap_in_list, json_schema_input_type=CellTask | list[CellTask])
    ]
    policy: CellPolicySpec = "col"  # type: ignore[assignment]

    @model_validator(mode="after")
    def _check_cell(self) -> Self:
        if not self.host and (self.server_speed.free or self.power):
            raise KeyedError("needs a host; name a fog, as in 'host: fog-0'", "power" if self.power else "server_speed")
        if not self.tasks:
            raise KeyedError("give at least one task", "tasks")
        if self.slot_count * self.users > MAX_ROWS:
            raise ValueError(
                f"{self.slot_count:,} slots of {self.users:,} users are more than the {MAX_ROWS:,} tasks that a cell "
                "may have; lower users, episodes, slots or evaluation_slots"
            )
        return self

    @property
    def training_slot_count(self) -> int:
        return self.episodes * self.slots

    @property
    def slot_count(self) -> int:
        return self.training_slot_count + self.evaluation_slots
