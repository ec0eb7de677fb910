"""The energy and price rates of each node."""

import math
from collections.abc import Sequence

import numpy as np

from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.power import DevicePower, Power
from fogsim.topology.layout import Layout

_RATE_COLUMNS = ("idle_power", "transmit_power", "receive_power", "cycle_energy", "price", "access_price")


def add_rate_columns(scenario: Scenario, layout: Layout) -> None:
    """Add the rate columns to `layout.nodes`. Rates that the scenario omits are NaN."""
    nodes = layout.nodes
    rates = {key: np.full(len(nodes), math.nan) for key in _RATE_COLUMNS}
    members, cloud = layout.members, scenario.cloud
    groups: list[tuple[Sequence[int], Power | None, float | None]] = [
        *((members[group.name], group.power, group.price) for group in scenario.fogs),
        *((members[group.name], group.power, None) for group in scenario.devices),
        *((members[cell.name], cell.power, None) for cell in scenario.hosted_cells),
    ]
    if cloud and layout.cloud is not None:
        groups.append(([layout.cloud], cloud.power, cloud.price))
    if any(power and power.kappa is not None for _, power, _ in groups):
        rates["kappa"] = np.full(len(nodes), math.nan)
    capacity = nodes["capacity"].to_numpy()
    for indices, power, price in groups:
        rows = np.array(indices, int)
        rates["price"][rows] = math.nan if price is None else price
        if power:
            # Power is linear in load, so each cycle costs the same.
            rates["cycle_energy"][rows] = power.dynamic_power / np.where(capacity[rows] > 0, capacity[rows], math.inf)
            rates["idle_power"][rows] = power.idle
            if power.kappa is not None:
                rates["kappa"][rows] = power.kappa
            if isinstance(power, DevicePower):
                rates["transmit_power"][rows], rates["receive_power"][rows] = power.transmit, power.receive
    if cloud and cloud.energy_per_cycle is not None:
        rates["cycle_energy"][layout.cloud] = cloud.energy_per_cycle
    for group in scenario.devices:
        price = scenario.get_access_link(group).price
        rates["access_price"][np.array(layout.members[group.name], int)] = math.nan if price is None else price
    for key, column in rates.items():
        nodes[key] = column
