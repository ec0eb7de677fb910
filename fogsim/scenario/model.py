"""The `Scenario` model, and the validation that spans its sections."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from fogsim.errors import format_suggestion
from fogsim.importers.quantities import MAX_EXACT_FLOAT, Count, Hertz, Positive, Seconds
from fogsim.importers.table import Floats
from fogsim.importers.validation import KeyedError
from fogsim.scenario.access_checks import check_access_links
from fogsim.scenario.app_checks import check_apps
from fogsim.scenario.clock_checks import check_report_count, check_time_slot
from fogsim.scenario.code import get_reference_file
from fogsim.scenario.sections.apps import App
from fogsim.scenario.sections.arrivals import compute_arrival_horizon
from fogsim.scenario.sections.cell import Cell
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.sections.failures import MAX_OUTAGES, Failures, Retries
from fogsim.scenario.sections.links import Access, Link, Links
from fogsim.scenario.sections.monitoring import Monitoring
from fogsim.scenario.sections.nodes import MAX_DEVICES, MAX_FOGS, Cloud, CloudField, DeviceGroup, FogGroup, Group
from fogsim.scenario.sections.placement import Area
from fogsim.scenario.sections.policy import FogPolicySpec, PolicySpec
from fogsim.scenario.sections.section import AlsoAccepts, Section, make_group_list_type, wrap_in_list
from fogsim.scenario.sections.sweep import Sweep
from fogsim.scenario.sections.topology import TopologyField
from fogsim.scenario.static_keys import list_unsupported_keys
from fogsim.scenario.tier_checks import check_tiers
from fogsim.scenario.workload_limits import check_source_count, check_task_count

MAX_PAIRWISE_FOGS = 2_000  # For the generators that examine every pair of fogs.
MAX_ACCESS_LINKS = 50_000_000  # Pairs of a device and a nearby fog.

if TYPE_CHECKING:
    Apps = tuple[App, ...]
    Fogs = tuple[FogGroup, ...]
    Devices = tuple[DeviceGroup, ...]
    Cells = tuple[Cell, ...]
else:
    Apps, Fogs, Devices, Cells = map(make_group_list_type, (App, FogGroup, DeviceGroup, Cell))


class Scenario(Section):
    """A validated, immutable scenario: a fog network, MEC cells, or both.

    `fogsim.load_scenario` returns one. Each attribute is the scenario key of the same name, in SI units.
    """

    seed: Annotated[Count, Field(lt=2**63)] = 1
    duration: Annotated[Seconds, Positive, Field(le=1e10)] | None = None
    warmup: Seconds = 0.0
    time_slot: Annotated[Seconds, Positive] | None = Field(default=None, description="continuous time")
    area: Area | None = Field(
        default=None, description="500 m x 500 m, or the extent of fogs from a file or on the globe"
    )
    topology: TopologyField = Field("mesh", validate_default=True)
    fogs: Fogs = ()
    cloud: CloudField = Field(default_factory=Cloud)
    links: Links = Field(default_factory=Links)
    apps: Apps = ()
    devices: Devices = ()
    max_forwards: Count = 2
    retries: Annotated[Retries, AlsoAccepts({"type": "integer", "minimum": 0})] = Field(default_factory=Retries)
    monitoring: Monitoring | None = Field(default=None, description="policies see the live state")
    policy: FogPolicySpec = "nearest"  # type: ignore[assignment]
    cells: Cells = ()
    sweep: Sweep | None = None

    _document: Any = PrivateAttr(None)  # The source document, to which the loader applies further overrides.

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        """With any `parent`, the default topology has no links of its own."""
        if not isinstance(value, Mapping) or value.get("topology") is not None:
            return value
        groups = [vars(group) if isinstance(group, FogGroup) else group for group in wrap_in_list(value.get("fogs"))]
        has_parent = any(isinstance(group, Mapping) and group.get("parent") is not None for group in groups)
        return {**value, "topology": {"edges": []}} if has_parent else value

    @field_validator("warmup")
    @classmethod
    def _check_warmup(cls, warmup: float, info: ValidationInfo) -> float:
        if (duration := info.data.get("duration")) and warmup >= duration:
            raise ValueError(f"must be shorter than the duration of {duration:g} s, or no task is measured")
        return warmup

    @field_validator("fogs")
    @classmethod
    def _check_fog_groups(cls, fogs: Fogs, info: ValidationInfo) -> Fogs:
        if (topology := info.data.get("topology")) is None:
            return fogs
        network_fog_count = topology.network.fog_count if topology.network else None
        for index, group in enumerate(fogs):
            if group.size is None and (network_fog_count is None or len(fogs) > 1):
                raise KeyedError("is required; add the number of fogs", index, "count")
            if network_fog_count and group.placement.rule != "uniform":
                raise KeyedError("the topology places the fogs; remove this", index, "placement")
        fog_count = sum(network_fog_count or 0 if group.size is None else group.size for group in fogs)
        if network_fog_count not in (None, fog_count):
            raise KeyedError(f"the topology has {network_fog_count} fogs, not {fog_count}; remove count", 0, "count")
        limit = MAX_PAIRWISE_FOGS if topology.kind in ("complete", "waxman") else MAX_FOGS
        if not 1 <= fog_count <= limit:
            raise KeyedError(f"a {topology.kind} topology takes 1 to {limit:,} fogs, not {fog_count:,}", 0, "count")
        return fogs

    @field_validator("devices")
    @classmethod
    def _check_device_groups(cls, devices: Devices, info: ValidationInfo) -> Devices:
        names = dict.fromkeys(name for app in info.data.get("apps", ()) for name in (app.name, *app.task_names))
        for index, group in enumerate(devices):
            for app in group.apps or ():
                if names and app not in names:
                    raise KeyedError(f"no app is named '{app}'; {format_suggestion(app, names)}", index, "apps")
        if (device_count := sum(group.size or 0 for group in devices)) > MAX_DEVICES:
            raise KeyedError(f"{device_count:,} devices are above the limit of {MAX_DEVICES:,}", 0, "count")
        return devices

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        if self.cells and not (self.fogs or self.devices or self.apps):
            for key in self.model_fields_set - {"seed", "cells", "sweep"}:
                raise KeyedError("has no effect on a cell; remove it, or add fogs, devices and apps", key)
            for index in [index for index, cell in enumerate(self.cells) if cell.host]:
                raise KeyedError(
                    "there are no fogs to host it; add a fog network, or remove this", "cells", index, "host"
                )
            return self
        if missing := [key for key in ("duration", "fogs", "devices", "apps") if not getattr(self, key)]:
            raise ValueError(f"a fog network needs {' and '.join(missing)}; 'fogsim new NAME' writes an example")
        fog_count = self.fog_count
        for index, edge in enumerate(self.topology.edges or ()):
            if max(edge) >= fog_count or edge[0] == edge[1]:
                cause = f"an edge joins two different fogs, numbered 0 to {fog_count - 1}"
                raise KeyedError(cause, "topology", "edges", index)
        self._check_group_names()
        check_tiers(self.fogs, self.devices)
        if not self.cloud and self.links.cloud.model_fields_set:
            raise KeyedError("has no effect with 'cloud: none'; remove one of them", "links", "cloud")
        check_source_count(self.iter_sources())
        self._check_nodes()
        self._check_peers()
        self._check_periods()
        self._check_replays()
        access_links = [self.get_access_link(group) for group in self.devices]
        check_access_links(self.links.access, self.devices, access_links)
        self._check_outage_count(access_links)
        if sum((group.size or 0) * min(group.nearby, fog_count) for group in self.devices) > MAX_ACCESS_LINKS:
            raise KeyedError(f"devices x nearby is above the limit of {MAX_ACCESS_LINKS:,}; lower one", "devices")
        check_apps(self)
        check_task_count(self.iter_sources(), self.apps, self.duration or 0.0, self.expected_task_count)
        return self

    def _check_group_names(self) -> None:
        names = {group.name for group in self.fogs}
        for index, group in enumerate(self.devices):
            if group.name in names:
                raise KeyedError("a group of fogs has this name too; choose another", "devices", index, "name")
            names.add(group.name)
        for index, cell in enumerate(self.cells):
            if cell.host and cell.name in names:
                raise KeyedError("a group of nodes has this name too; choose another", "cells", index, "name")

    def _check_outage_count(self, access_links: list[Access]) -> None:
        units: list[tuple[Failures | None, int, tuple[str | int, ...]]]
        units = [(group.failures, self.get_group_size(group), ("fogs", index)) for index, group in enumerate(self.fogs)]
        for group, access in zip(self.devices, access_links, strict=True):
            units.append((access.failures, self.get_group_size(group), ("links", "access")))
        units.append((self.links.backbone.failures, 2 * self.fog_count, ("links", "backbone")))
        units.append((self.links.cloud.failures, self.fog_count, ("links", "cloud")))
        for failures, unit_count, key in units:
            if failures and (count := unit_count * failures.estimate_outage_count(self.duration or 0.0)) > MAX_OUTAGES:
                cause = f"gives about {count:.3g} outages, above the limit of {MAX_OUTAGES:,}; lengthen up and down"
                raise KeyedError(cause, *key, "failures")

    def _check_nodes(self) -> None:
        is_geographic = self.is_geographic
        frame = "latitude and longitude" if is_geographic else "metres"
        frame_error = f"the fogs' positions are in {frame}; use the same coordinates here"
        for key, members in (("fogs", self.fogs), ("devices", self.devices)):
            for index, group in enumerate(members):
                if group.size and not group.placement.rule and group.placement.geographic != is_geographic:
                    raise KeyedError(frame_error, key, index, "placement")
                if self.get_imported_hardware(group) or (key == "fogs" and not group.cpu_speed):
                    self._check_hardware(group, key, index)
        if self.cloud and self.cloud.cpus:
            self._check_cloud_capacity(self.cloud.cpus, self.cloud.cpu_speed)
        for index, devices in enumerate(self.devices):
            if devices.mobility:
                devices.mobility.check_times(self.duration or 0.0, "devices", index, "mobility")
                fog_counts = {
                    fogs.name: self.get_group_size(fogs) for fogs in self.fogs if devices.attach in (None, fogs.name)
                }
                devices.mobility.check_jumps(
                    fog_counts, devices.size or 0, self.duration or 0.0, "devices", index, "mobility"
                )
            if devices.recording and devices.recording.geographic != is_geographic:
                raise KeyedError(frame_error, "devices", index, "mobility")

    def _check_cloud_capacity(self, cpus: int, cpu_speed: Distribution[Hertz] | None) -> None:
        speeds = [cpu_speed] if cpu_speed else [group.cpu_speed for group in self.fogs if group.cpu_speed]
        if any(cpus * speed.mean > MAX_EXACT_FLOAT / 10 for speed in speeds):
            raise KeyedError("cpus x cpu_speed is above the limit of 900,000 GHz a node", "cloud", "cpus")

    def _check_hardware(self, group: Group, *key: str | int) -> None:
        nodes = group.build_hardware_columns(self.get_group_size(group), self.get_imported_hardware(group))
        cpus, speed = nodes["cpus"], nodes["cpu_speed"]
        if not self.get_imported_hardware(group):
            raise KeyedError("is required; add it", *key, "cpu_speed")
        if missing_count := int(((cpus > 0) & np.isnan(speed)).sum()):
            cause = f"is required, since the file gives none for {missing_count} nodes; add it"
            raise KeyedError(cause, *key, "cpu_speed")
        for is_invalid, cause in (
            ((cpus == 0) & isinstance(group, FogGroup), "has 0 cpus; a fog needs at least 1"),
            ((cpus > 0) & ((speed < 1) | (nodes["memory"] < 1)), "has cpus, but a cpu_speed or memory of 0"),
            (cpus * speed > MAX_EXACT_FLOAT / 10, "has cpus x cpu_speed above the limit of 900,000 GHz"),
        ):
            if is_invalid.any():
                raise KeyedError(f"node {is_invalid.argmax() + 1} of this group in the file {cause}", *key)

    def _check_peers(self) -> None:
        if not self.has_peers:
            return
        cpu_count, pair_count = self._count_cpu_devices(), 0
        for index, group in enumerate(self.devices):
            if group.peers and group.size:
                # A device is not its own peer.
                if cpu_count <= (group.size == 1 and group.count_cpu_devices()):
                    cause = "no other device has a CPU; give a group of devices a cpu_speed, or remove this"
                    raise KeyedError(cause, "devices", index, "peers")
                pair_count += group.size * min(group.peers.nearby, cpu_count)
                if pair_count > MAX_ACCESS_LINKS:
                    cause = f"devices x peers.nearby is above the limit of {MAX_ACCESS_LINKS:,}; lower one"
                    raise KeyedError(cause, "devices", index, "peers")

    def _count_cpu_devices(self) -> int:
        return sum(group.count_cpu_devices() for group in self.devices)

    def _check_periods(self) -> None:
        if self.time_slot and self.hosted_cells:
            cause = (
                f"the hosted cell '{self.hosted_cells[0].name}' has slots of its own, which last as long as its tasks"
            )
            raise KeyedError(f"{cause}; remove time_slot, or the cell's host", "time_slot")
        if self.time_slot:
            check_time_slot(self.time_slot, self.duration or 0.0)
        if self.monitoring:
            node_count = self.fog_count + self.has_finite_cloud + self.has_peers * self._count_cpu_devices()
            check_report_count(self.monitoring, self.duration or 0.0, node_count)

    def _check_replays(self) -> None:
        for index, app in enumerate(self.apps):
            if app.replay and not app.replay.trace.count_rows_before(self._arrival_horizon):
                end = "the last slot boundary before the duration" if self.time_slot else "the duration"
                cause = f"the first task is created at {app.replay.trace.created[0]:.10g} s, after {end}"
                raise KeyedError(f"{cause}; check the unit of time, or add 'origin: first'", "apps", index, "replay")

    def get_group_size(self, group: Group) -> int:
        """Return the number of nodes in `group`."""
        return self.fog_count if (node_count := group.size) is None else node_count

    def get_fog_indices(self, group_name: str | None) -> range:
        """Return the node indices of the fog group `group_name`, or of all fogs if it is None."""
        start = 0
        for group in self.fogs:
            if group.name == group_name:
                return range(start, start + self.get_group_size(group))
            start += self.get_group_size(group)
        return range(start)

    def get_imported_hardware(self, group: Group) -> dict[str, Floats]:
        """Return the cpus, cpu_speed and memory columns that a file gives for the nodes of `group`."""
        if (network := self.topology.network) and isinstance(group, FogGroup):
            indices = self.get_fog_indices(group.name)
            return {key: column[indices.start : indices.stop] for key, column in network.sites.hardware.items()}
        return group.placement.sites.hardware if group.placement.sites else {}

    @property
    def is_geographic(self) -> bool:
        """Whether positions are (longitude, latitude) and not metres. Fogs without positions follow the devices."""
        network = self.topology.network
        if network and not np.isnan(network.sites.points).all():
            return network.sites.is_geographic
        if any(not group.placement.rule for group in self.fogs):
            return any(group.placement.geographic for group in self.fogs)
        return any((group.recording or group.placement).geographic for group in self.devices)

    @property
    def is_static(self) -> bool:
        """Whether the offline baselines and the delay's lower bound support every feature that the network uses."""
        return not self.list_non_static_keys()

    def list_non_static_keys(self) -> list[str]:
        """Return the dotted keys, such as `fogs.sharing`, whose values make `is_static` false."""
        devices = [group for group in self.devices if group.size]
        sections: dict[str, Sequence[Section]] = {
            "": [self],
            "fogs": self.fogs,
            "fogs.queue": [group.queue for group in self.fogs],
            "devices": devices,
            "devices.queue": [group.queue for group in devices],
            "cloud": self._clouds,
            "apps": self.apps,
            "links.access": [self.get_access_link(group) for group in devices],
            "links.backbone": [self.links.backbone],
            "links.cloud": [self.links.cloud],
        }
        keys = list_unsupported_keys(sections)
        return keys + ["cloud: none"] * (not self.cloud) + ["cells.host"] * bool(self.hosted_cells)

    @property
    def _links(self) -> list[Link]:
        return [self.links.backbone, self.links.cloud, *map(self.get_access_link, self.devices)]

    @property
    def has_failures(self) -> bool:
        """Whether any fog or link has failures."""
        return any(group.failures for group in self.fogs) or any(link.failures for link in self._links)

    @property
    def has_peers(self) -> bool:
        """Whether any device may send tasks to other devices."""
        return any(group.peers for group in self.devices)

    @property
    def has_cloud(self) -> bool:
        """Whether the network has a cloud."""
        return self.cloud is not None

    @property
    def has_finite_cloud(self) -> bool:
        """Whether the cloud has a limited number of cores."""
        return self.cloud is not None and self.cloud.cpus is not None

    @property
    def has_tiers(self) -> bool:
        """Whether any fog has a parent."""
        return any(group.parent is not None for group in self.fogs)

    @property
    def _clouds(self) -> list[Cloud]:
        return [self.cloud] if self.cloud else []

    @property
    def has_batteries(self) -> bool:
        """Whether any device has a battery."""
        return any(group.battery for group in self.devices)

    @property
    def has_deadline_drops(self) -> bool:
        """Whether any app drops its tasks at their deadlines."""
        return any(app.on_deadline == "drop" for app in self.apps)

    @property
    def has_subtasks(self) -> bool:
        """Whether any task can consist of subtasks."""
        return any(app.divisible for app in self.apps)

    @property
    def has_link_energy(self) -> bool:
        """Whether any link has an `energy_per_bit`."""
        return any(link.energy_per_bit is not None for link in self._links)

    @property
    def has_plain_executions(self) -> bool:
        """Whether every attempt runs at most once, at one rate, for just as long as its work takes.

        It is also false where `kappa` makes a server's power depend on each execution's rate.
        """
        groups = (*self.fogs, *self.devices, *self._clouds)
        has_scheduling = any(group.sharing != "none" or group.queue.preemptive for group in groups)
        powers = [group.power for group in self.fogs] + [cloud.power for cloud in self._clouds]
        has_kappa = any(power and power.kappa is not None for power in powers)
        has_interruptions = self.has_deadline_drops or self.has_batteries
        return not (has_scheduling or has_kappa or has_interruptions or self.time_slot or self.has_subtasks)

    @property
    def has_mobility(self) -> bool:
        """Whether any device moves."""
        return any(group.mobility and group.size for group in self.devices)

    @property
    def hosted_cells(self) -> list[Cell]:
        """The cells whose server is a fog."""
        return [cell for cell in self.cells if cell.host]

    @property
    def has_power_model(self) -> bool:
        """Whether any node has a power model."""
        powers = [group.power for groups in (self.fogs, self.devices, self.hosted_cells) for group in groups]
        has_cloud_energy = any(cloud.power or cloud.energy_per_cycle is not None for cloud in self._clouds)
        return any(powers) or has_cloud_energy or self.has_link_energy

    @property
    def has_prices(self) -> bool:
        """Whether any fog, link or the cloud has a price."""
        return any(item.price is not None for items in (self.fogs, self._links, self._clouds) for item in items)

    @property
    def fog_count(self) -> int:
        """The number of fogs in all groups."""
        network = self.topology.network
        return network.fog_count if network else sum(group.size or 0 for group in self.fogs)

    def iter_sources(self) -> Iterator[tuple[DeviceGroup, App]]:
        """Yield each non-empty device group with each app that it runs, in the order of `devices` and `apps`."""
        app_indices: dict[str, list[int]] = {}
        for index, app in enumerate(self.apps):
            for name in (app.name, *app.task_names):
                app_indices.setdefault(name, []).append(index)
        for group in (group for group in self.devices if group.size):
            names = app_indices if group.apps is None else group.apps
            for index in sorted({index for name in names for index in app_indices[name]}):
                yield group, self.apps[index]

    @property
    def expected_task_count(self) -> float:
        """The mean number of tasks that the devices create before `duration`."""
        duration, sources = self.duration or 0.0, self.iter_sources()
        count = sum(
            self.get_group_size(group) * app.arrivals.compute_mean_count(duration, self.time_slot)
            for group, app in sources
            if app.arrivals
        )
        return count + sum(len(self.select_replayed_rows(app)) for app in self.apps if app.replay)

    @property
    def _arrival_horizon(self) -> float:
        return compute_arrival_horizon(self.duration or 0.0, self.time_slot)

    def select_replayed_rows(self, app: App) -> NDArray[np.intp]:
        """Return the rows of the trace of `app` that become tasks: those before `duration` that name no other app."""
        assert app.replay
        trace = app.replay.trace
        count = trace.count_rows_before(self._arrival_horizon)
        if labels := trace.labels.get("app"):
            other_names = {other.name for other in self.apps if other is not app}
            return np.flatnonzero(np.array([name not in other_names for name in labels.names])[labels.codes[:count]])
        return np.arange(count)

    def get_access_link(self, group: DeviceGroup) -> Access:
        """Return the access link of `group`: `links.access`, overridden by the group's `access`."""
        overrides = {key: getattr(group.access, key) for key in group.access.model_fields_set} if group.access else {}
        return self.links.access.model_copy(update=overrides)

    @property
    def files(self) -> list[Path]:
        """The data and code files that the scenario names."""
        return list(dict.fromkeys(_iter_files(self)))


def _iter_files(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, str) and (path := get_reference_file(value)):
        yield path
    elif isinstance(value, PolicySpec):
        yield from _iter_files((value.name, *value.parameters.values()))
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_files(item)
    elif isinstance(value, BaseModel) and not isinstance(value, Sweep):
        yield from _iter_files(tuple(vars(value).values()))
