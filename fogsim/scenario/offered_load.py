"""The offered load of a scenario, computed from the means of its distributions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fogsim.scenario.model import Scenario
from fogsim.scenario.rate_profile import list_peak_factors
from fogsim.scenario.sections.apps import list_runtime_groups
from fogsim.scenario.sections.nodes import DeviceGroup, Scheduling
from fogsim.scenario.task_demands import TaskClass, iter_task_classes

Floats = NDArray[np.float64]
_ALL_CHANNELS = "all Wi-Fi channels together, at their peak goodput"
_PEAK_STATION_COUNT = 10  # The goodput of Bianchi's model peaks at fewer stations.


@dataclass(frozen=True)
class OfferedLoad:
    """Each load is a fraction of capacity. A queue with a load of 1 or more is unstable."""

    tasks: float
    cpu: float  # Of all fogs together, if every task that a fog can run does. With `runtimes`, of the busiest group.
    memory: float  # Likewise; 0 where memory is unlimited.
    cpu_with_cloud: float | None  # Of the fogs and the cloud together, if the cloud is finite.
    links: dict[str, float]  # By a description of the access link, if every task is sent. Excludes Shannon links.
    wifi_traffic: dict[str, Floats]  # By group on Wi-Fi: one device's bits per second, up and down.


@dataclass
class _Pool:
    """Nodes on which a task has the same usage."""

    group_name: str | None  # None unless an app's `runtimes` names it.
    holds_slots: bool
    core_count: float = 0.0
    capacity: float = 0.0
    memory: float = 0.0

    def compute_loads(self, task_class: TaskClass) -> list[float]:
        """Return the loads of CPU and memory at one task per second."""
        cycles, memory_time = task_class.compute_usage(
            self.group_name, self.capacity / self.core_count, self.holds_slots
        )
        has_free_memory = self.memory == math.inf and not math.isnan(memory_time)
        return [cycles / self.capacity, 0.0 if has_free_memory else memory_time / self.memory]


def compute_offered_load(scenario: Scenario) -> OfferedLoad:
    """Return the load at the mean arrival rates of the whole run."""
    return _LoadModel(scenario).compute_load({})


def list_peak_loads(scenario: Scenario) -> list[OfferedLoad]:
    """Return the loads at the peaks of the rate profiles. Two resources may peak at different times."""
    profiles = {
        app.name: app.arrivals.rate_profile for app in scenario.apps if app.arrivals and app.arrivals.rate_profile
    }
    if not profiles:
        return []
    model, peaks = _LoadModel(scenario), list_peak_factors(list(profiles.values()), scenario.duration or 0.0)
    return [model.compute_load(dict(zip(profiles, factors.tolist(), strict=True))) for factors in peaks]


class _LoadModel:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.groups_by_app: dict[str, list[DeviceGroup]] = {app.name: [] for app in scenario.apps}
        for group, app in scenario.iter_sources():
            self.groups_by_app[app.name].append(group)
        fog_pools, cloud_pools = _list_pools(scenario)
        self.fog_pool_count, self.pools = len(fog_pools), fog_pools + cloud_pools
        self.server_names = {group.name for group in scenario.fogs} | ({"cloud"} if scenario.has_cloud else set())
        self.access_links = {group.name: scenario.get_access_link(group) for group in scenario.devices}

    def compute_load(self, profile_factors: Mapping[str, float]) -> OfferedLoad:
        """`profile_factors` replaces the mean factor of an app's profile, by the app's name."""
        scenario, duration = self.scenario, self.scenario.duration or 0.0
        pool_loads = []
        traffic = {group.name: np.zeros(2) for group in scenario.devices}
        for app in scenario.apps:
            groups = self.groups_by_app[app.name]
            device_count = sum(map(scenario.get_group_size, groups))
            if not app.arrivals:  # A trace counts as evenly distributed over the app's devices.
                rate = len(scenario.select_replayed_rows(app)) / duration / (device_count or 1)
            elif app.name in profile_factors:
                rate = (app.arrivals.poisson or 0.0) * profile_factors[app.name]
            else:
                rate = app.arrivals.compute_rate(duration, scenario.time_slot)
            for task_class in iter_task_classes(scenario, app) if rate and device_count else ():
                unit_loads = np.array([pool.compute_loads(task_class) for pool in self.pools])
                pool_loads.append(device_count * rate * task_class.share * unit_loads)
                if not task_class.runtimes or self.server_names.intersection(task_class.runtimes):
                    self._add_traffic(traffic, groups, rate * task_class.share, task_class)
        cpu, memory = np.reshape(pool_loads, (-1, len(self.pools), 2)).transpose(2, 0, 1)
        return OfferedLoad(
            scenario.expected_task_count,
            _balance_loads(cpu[:, : self.fog_pool_count]),
            _balance_loads(memory[:, : self.fog_pool_count]),
            _balance_loads(cpu) if scenario.has_finite_cloud else None,
            *self._compute_link_loads(traffic),
        )

    def _add_traffic(
        self, traffic: dict[str, Floats], groups: list[DeviceGroup], rate: float, task_class: TaskClass
    ) -> None:
        """Add to each group's bits per second, counting those that the rest of a slot could have carried."""
        sizes = task_class.compute_sizes()
        for group in groups:
            access = self.access_links[group.name]
            traffic[group.name] += rate * sizes
            if self.scenario.time_slot and (access.model, access.sharing) == ("fixed", "fifo"):
                traffic[group.name] += rate * access.bandwidth * task_class.compute_link_padding(access.bandwidth)

    def _compute_link_loads(self, traffic: dict[str, Floats]) -> tuple[dict[str, float], dict[str, Floats]]:
        scenario = self.scenario
        links: dict[str, float] = {}
        wifi_traffic: dict[str, Floats] = {}
        for group in (group for group in scenario.devices if traffic[group.name].any()):
            access = self.access_links[group.name]
            if access.model == "fixed" and access.sharing != "unlimited":
                for link, bits in zip(("an uplink", "a downlink"), traffic[group.name].tolist(), strict=True):
                    links[f"{link} of '{group.name}'"] = bits / access.bandwidth
            elif access.model == "wifi":
                wifi_traffic[group.name] = traffic[group.name]
        wifi_groups = [group for group in scenario.devices if group.name in wifi_traffic]
        channel_count = sum(len(scenario.get_fog_indices(name)) for name in {group.attach for group in wifi_groups})
        for group in wifi_groups:
            access = self.access_links[group.name]
            station_counts = range(1, len(access.goodput or ()) + _PEAK_STATION_COUNT)
            peak = min(channel_count, scenario.fog_count) * max(map(access.compute_channel_goodput, station_counts))
            bits = scenario.get_group_size(group) * traffic[group.name].sum()
            links[_ALL_CHANNELS] = links.get(_ALL_CHANNELS, 0.0) + bits / peak
        return links, wifi_traffic


def _list_pools(scenario: Scenario) -> tuple[list[_Pool], list[_Pool]]:
    """Return the pools of the fogs, and that of a finite cloud."""

    def check_holds_slots(group: Scheduling) -> bool:
        # The share that a finished task holds on a shared CPU shrinks as the load grows, so it limits no throughput.
        return bool(scenario.time_slot) and (group.sharing == "none" or group.max_running == 1)

    runtime_groups, max_speed = set(list_runtime_groups(scenario.apps)), 0.0
    pools: dict[tuple[str | None, bool], _Pool] = {}
    for group in scenario.fogs:
        key = group.name if group.name in runtime_groups else None, check_holds_slots(group)
        pool = pools.setdefault(key, _Pool(*key))
        fogs = group.build_hardware_columns(scenario.get_group_size(group), scenario.get_imported_hardware(group))
        pool.core_count += float(fogs["cpus"].sum())
        pool.capacity += float((fogs["cpus"] * fogs["cpu_speed"]).sum())
        pool.memory += float(fogs["memory"].sum())
        max_speed = max(max_speed, fogs["cpu_speed"].max(initial=0))
    cloud_pools = []
    if (cloud := scenario.cloud) and cloud.cpus:
        capacity = cloud.cpus * (cloud.cpu_speed.mean if cloud.cpu_speed else max_speed)
        cloud_pools.append(_Pool("cloud", check_holds_slots(cloud), cloud.cpus, capacity, cloud.memory or math.inf))
    return [pool for pool in pools.values() if pool.core_count], cloud_pools


def _balance_loads(loads: Floats) -> float:
    """Return the load of the busiest pool, under the division of each class among the pools that minimizes it.

    `loads[c, p]` is the load of pool p if it runs all of class c, and NaN if it cannot. A class that no pool can run
    adds no load.
    """
    loads = loads[~np.isnan(loads).all(axis=1)]
    min_loads = np.fmin.reduce(loads, axis=1)
    scale = float(min_loads.sum())
    if loads.shape[1] == 1 or not 0 < scale < math.inf:
        return scale
    from scipy import optimize, sparse  # Slow to import, and most scenarios have one pool.

    # The variables are the share of each pair of a class and a pool, and then the busiest pool's load.
    classes, pools = np.nonzero(loads <= 1e9 * scale)
    variables, (class_count, pool_count) = np.arange(len(classes)), loads.shape
    usages = sparse.coo_array((loads[classes, pools] / scale, (pools, variables)), (pool_count, len(variables)))
    peak_column = sparse.coo_array(np.full((pool_count, 1), -1.0))
    excess_loads: Any = sparse.hstack([usages, peak_column])
    shares: Any = sparse.coo_array((np.ones(len(variables)), (classes, variables)), (class_count, len(variables) + 1))
    solution = optimize.linprog(
        np.append(np.zeros(len(variables)), 1.0),
        A_ub=excess_loads,
        b_ub=np.zeros(pool_count),
        A_eq=shares,
        b_eq=np.ones(class_count),
    )
    assert solution.fun is not None, solution.message  # Every class has a pool, so the program is feasible.
    return float(solution.fun) * scale
