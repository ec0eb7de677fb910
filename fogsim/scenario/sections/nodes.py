"""Fogs, devices and the cloud."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from fogsim.importers.quantities import (
    MAX_EXACT_FLOAT,
    Bits,
    Count,
    Hertz,
    Joules,
    Metres,
    Name,
    PerTime,
    Positive,
    Seconds,
    Share,
    describe_value,
)
from fogsim.importers.table import Floats
from fogsim.importers.validation import KeyedError, make_choice_validator, match_choice, normalize_name
from fogsim.scenario.code import import_object
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.failures import Failures
from fogsim.scenario.sections.links import Access, Uplink
from fogsim.scenario.sections.mobility import Mobility, Recording
from fogsim.scenario.sections.placement import PlacementField
from fogsim.scenario.sections.power import DevicePower, Power
from fogsim.scenario.sections.section import AlsoAccepts, Section, wrap_in_list

MAX_FOGS = 100_000
MAX_DEVICES = 2_000_000
NO_CLOUD = "none"
DISCIPLINES = ("fifo", "shortest-first", "earliest-deadline", "priority")


def _parse_discipline(value: Any) -> Any:
    if isinstance(value, str) and ":" in value:
        if not callable(import_object(value)):
            raise ValueError(f"{value} is not a function; give one that takes a task and returns its sort key")
        return value
    return value if callable(value) else match_choice(value, DISCIPLINES)


def _serialize_discipline(value: Any) -> str:
    return value if isinstance(value, str) else f"{value.__module__}:{getattr(value, '__name__', 'function')}"


class Queue(Section):
    """The order of waiting tasks, and how many may wait."""

    discipline: Annotated[
        str | Callable[[Any], Any],
        PlainValidator(_parse_discipline, json_schema_input_type=Annotated[str, Field(examples=list(DISCIPLINES))]),
        PlainSerializer(_serialize_discipline),
    ] = "fifo"
    limit: Count | None = Field(default=None, description="unlimited")
    preemptive: bool = False

    @model_validator(mode="after")
    def _check_preemption(self) -> Self:
        if self.preemptive and self.discipline == "fifo":
            cause = "with 'discipline: fifo' no task sorts ahead of a running one"
            raise KeyedError(f"{cause}; set discipline to {', '.join(DISCIPLINES[1:])} or a function", "preemptive")
        return self


class Scheduling(Section):
    """How a finite CPU serves its tasks."""

    memory: Annotated[Bits, Field(ge=1, le=MAX_EXACT_FLOAT)] | None = Field(default=None, description="unlimited")
    min_share: Annotated[Share, Positive] = 1.0
    queue: Queue = Field(default_factory=Queue)
    sharing: Annotated[Literal["none", "fair", "per-device"], make_choice_validator("none", "fair", "per-device")] = (
        "none"
    )
    max_running: Annotated[Count, Field(ge=1)] | None = Field(default=None, description="unlimited")

    @model_validator(mode="after")
    def _check_sharing(self) -> Self:
        if self.sharing != "none" and self.min_share < 1:
            cause = f"cannot be below 1 with 'sharing: {self.sharing}', which sets each task's share itself"
            raise KeyedError(f"{cause}; remove one of them", "min_share")
        if self.sharing != "none" and self.queue.preemptive:
            cause = f"with 'sharing: {self.sharing}' a task slows the running ones, and does not suspend them"
            raise KeyedError(f"{cause}; remove one of them", "queue", "preemptive")
        return self


class Group(Scheduling):
    """The keys common to fog groups and device groups."""

    name: Name
    count: Count | None = Field(default=None, description="as many as there are positions or nodes")
    placement: PlacementField = Field("uniform", validate_default=True)
    cpus: Annotated[Count, Field(le=1_000_000)]
    cpu_speed: Distribution[Hertz] | None = None

    @model_validator(mode="after")
    def _check_group(self) -> Self:
        points = self.placement.points
        if points is not None and self.count not in (None, len(points)):
            raise KeyedError(f"is {self.count}, but placement has {len(points)} positions; remove count", "count")
        if self.cpu_speed and self.cpus * self.cpu_speed.mean > MAX_EXACT_FLOAT / 10:
            raise KeyedError("cpus x cpu_speed is above the limit of 900,000 GHz a node", "cpu_speed")
        return self

    @property
    def size(self) -> int | None:
        """The number of nodes, or None if the topology determines it."""
        points = self.placement.points
        return self.count if points is None else len(points)

    @property
    def id_columns(self) -> list[list[str]]:
        """The columns of its placement or mobility file that identify its nodes, each in node order."""
        return self.placement.sites.id_columns if self.placement.sites else []

    @property
    def file_ids(self) -> list[str]:
        """Each node's id in its placement or mobility file; an empty list if there is none."""
        return self.id_columns[0] if self.id_columns else []

    def list_node_names(self, node_count: int) -> list[str]:
        names = self.placement.sites.names if self.placement.sites else [""] * node_count
        return [name or f"{self.name}-{index}" for index, name in enumerate(names)]

    def build_hardware_columns(
        self, node_count: int, imported: Mapping[str, Floats], speeds: Floats | None = None
    ) -> dict[str, Floats]:
        """Return each node's cpus, cpu_speed and memory: its value in `imported`, or else the group's.

        `speeds` are samples of the group's `cpu_speed`; the default is its mean.
        """
        speed = speeds if speeds is not None else self.cpu_speed.mean if self.cpu_speed else math.nan
        missing = np.full(node_count, math.nan)
        cpus = np.where(imported.get("cpu_speed", missing) > 0, self.cpus or 1, self.cpus)
        defaults = {"cpus": cpus, "cpu_speed": speed, "memory": self.memory or math.inf}
        columns = {key: imported.get(key, missing) for key in defaults}
        return {key: np.where(np.isnan(columns[key]), value, columns[key]) for key, value in defaults.items()}


class FogGroup(Group):
    name: Name = "fog"
    cpus: Annotated[Count, Field(ge=1, le=1_000_000)] = 1
    power: Power | None = None
    price: PerTime | None = None  # Of one core.
    failures: Failures | None = None
    parent: Name | None = Field(default=None, description="no parent, and a link to the cloud")
    uplink: Uplink | None = Field(default=None, description="links.backbone")

    @model_validator(mode="after")
    def _check_fogs(self) -> Self:
        if self.placement.rule == "around-fogs":
            raise KeyedError("around-fogs is for devices; give uniform, grid, positions or a file", "placement")
        if self.uplink and self.parent is None:
            raise KeyedError("is the link to a parent; add 'parent: GROUP', or use links.cloud", "uplink")
        return self


class Peers(Section):
    """The other devices to which a device may send tasks: the `nearby` nearest that have a CPU, within `range`."""

    nearby: Annotated[Count, Field(ge=1, le=1000)] = 2
    range: Annotated[Metres, Positive] | None = Field(default=None, description="unlimited")


class DeviceGroup(Group):
    name: Name = "device"
    cpus: Annotated[Count, Field(le=1_000_000)] = 0
    nearby: Annotated[Count, Field(ge=1, le=1000)] = 3
    range: Annotated[Metres, Positive] | None = Field(default=None, description="unlimited")
    attach: Name | None = Field(default=None, description="every group of fogs")
    peers: Peers | None = None
    apps: Annotated[tuple[Name, ...] | None, AlsoAccepts({"type": "string"})] = Field(
        default=None, description="every app"
    )
    run_locally: Annotated[Literal["by-policy", "when-idle"], make_choice_validator("by-policy", "when-idle")] = (
        "by-policy"
    )
    access: Access | None = Field(default=None, description="links.access")
    power: DevicePower | None = None
    battery: Annotated[Joules, Positive] | None = Field(default=None, description="unlimited")
    mobility: Mobility | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict):
            value = dict(value)
            if value.get("cpu_speed") is not None and value.get("cpus") is None:
                value["cpus"] = 1
            if value.get("apps") is not None:
                value["apps"] = wrap_in_list(value["apps"])
        return value

    @model_validator(mode="after")
    def _check_devices(self) -> Self:
        if self.recording and (self.count not in (None, self.size) or self.placement.rule != "uniform"):
            raise KeyedError(
                f"the file has {self.size} devices and places them; remove count and placement", "mobility"
            )
        if self.size is None:
            raise KeyedError("is required, unless placement gives the positions; add it", "count")
        if self.cpus and not self.cpu_speed and not self.placement.file:
            raise KeyedError("a device with cpus needs a cpu_speed, such as 2 GHz", "cpus")
        if self.battery and not (self.power and self.power.draws_power):
            raise KeyedError("never drains, since the device draws no power; add power, such as {idle: 1 W}", "battery")
        if not (self.cpus or self.count_cpu_devices()):
            self._reject_cpu_keys()
        return self

    def _reject_cpu_keys(self) -> None:
        for key, is_given in {
            "sharing": self.sharing != "none",
            "max_running": self.max_running is not None,
            "queue.preemptive": self.queue.preemptive,
            "power.kappa": self.power and self.power.kappa is not None,
        }.items():
            if is_given:
                raise KeyedError("these devices have no CPU; add cpu_speed, or remove this", *key.split("."))

    def count_cpu_devices(self) -> int:
        """Return the number of its devices that have a CPU."""
        if not (self.placement.sites and self.placement.sites.hardware):
            return (self.size or 0) * bool(self.cpus)
        return int(np.count_nonzero(self.build_hardware_columns(self.size or 0, self.placement.sites.hardware)["cpus"]))

    @property
    def recording(self) -> Recording | None:
        """Its positions over time, if a file gives them."""
        return self.mobility.recording if self.mobility else None

    @property
    def size(self) -> int | None:
        return len(self.recording.names) if self.recording else super().size

    @property
    def id_columns(self) -> list[list[str]]:
        return [self.recording.names] if self.recording else super().id_columns

    def runs_app(self, *names: str) -> bool:
        return self.apps is None or not set(names).isdisjoint(self.apps)


class Cloud(Scheduling):
    """Unlimited, unless `cpus` is given."""

    startup: Seconds = 0.0
    cpus: Annotated[Count, Field(ge=1, le=1_000_000)] | None = Field(default=None, description="unlimited")
    cpu_speed: Distribution[Hertz] | None = Field(default=None, description="the fastest fog's")
    energy_per_cycle: Joules | None = None
    power: Power | None = None
    price: PerTime | None = None  # Of one core.

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise ValueError(f"expected '{NO_CLOUD}', or keys such as startup and cpus, not {describe_value(value)}")
        if value.get("failures") is not None:
            raise KeyedError("the cloud does not fail; links.cloud.failures makes it unreachable", "failures")
        return value

    @model_validator(mode="after")
    def _check_cloud(self) -> Self:
        for key in _FINITE_CLOUD_KEYS:
            if self.cpus is None and key in self.model_fields_set:
                raise KeyedError("is only for a finite cloud; add cloud.cpus, or remove this", key)
        if self.energy_per_cycle is not None and self.power and self.power.list_given_keys("busy", "kappa"):
            raise KeyedError("power.busy or power.kappa gives the energy of a cycle too; keep one", "energy_per_cycle")
        return self

    @model_serializer(mode="wrap")
    def _serialize(self, handler: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in handler(self).items() if self.cpus or key not in _FINITE_CLOUD_KEYS}


_FINITE_CLOUD_KEYS = (*Scheduling.model_fields, "power")


def is_no_cloud(value: Any) -> bool:
    """Return whether `value`, as written for the key `cloud`, removes the cloud."""
    return isinstance(value, str) and normalize_name(value) == NO_CLOUD


CloudField = Annotated[
    Cloud | None,
    BeforeValidator(lambda value: None if is_no_cloud(value) else value),
    AlsoAccepts({"const": NO_CLOUD}),
]
