"""The offered loads of a placed network, in which each Wi-Fi channel's depends on the devices near it."""

import numpy as np

from fogsim.importers.table import Floats
from fogsim.scenario.model import Scenario
from fogsim.scenario.offered_load import OfferedLoad, compute_offered_load, list_peak_loads
from fogsim.topology.layout import Layout

_FAIR_STATION_COUNT = 1000  # With `sharing: fair`, each message of a backlog contends as a station.


def compute_resource_loads(scenario: Scenario, layout: Layout) -> dict[str, tuple[float, float | None]]:
    """Return each resource's mean offered load, and its peak if any app has a rate profile, by its description."""
    loads = [compute_offered_load(scenario), *list_peak_loads(scenario)]
    shares = [{"the fogs' CPU": load.cpu, "the fogs' memory": load.memory} for load in loads]
    channel_loads = [_compute_channel_loads(scenario, layout, load) for load in loads]
    busiest_fog = int(channel_loads[0].argmax())
    channel = f"the busiest Wi-Fi channel, at {layout.nodes['name'][busiest_fog]}, while all its stations contend"
    for load, load_shares, channels in zip(loads, shares, channel_loads, strict=True):
        if load.cpu_with_cloud is not None:
            load_shares["the CPU of the fogs and the cloud together"] = load.cpu_with_cloud
        load_shares |= load.links | ({channel: float(channels[busiest_fog])} if load.wifi_traffic else {})
    return {
        name: (mean, max((peak.get(name, 0.0) for peak in shares[1:]), default=None))
        for name, mean in shares[0].items()
    }


def _compute_channel_loads(scenario: Scenario, layout: Layout, load: OfferedLoad) -> Floats:
    """Return the load of each fog's Wi-Fi channel, if each device uses its nearest fog.

    The capacity is the goodput while all stations contend, which is the rate at which a backlog drains.
    """
    groups = [group for group in scenario.devices if group.name in load.wifi_traffic]
    if not groups:
        return np.zeros(scenario.fog_count)
    links = layout.links[layout.links["kind"] == "access"].drop_duplicates("source")
    nearest_fogs = np.full(len(layout.nodes), -1)
    nearest_fogs[links["source"].to_numpy()] = links["target"].to_numpy()
    bit_rates, station_counts = np.zeros((scenario.fog_count, 2)), np.zeros(scenario.fog_count, int)
    for group in groups:
        fogs, traffic = nearest_fogs[layout.members[group.name]], load.wifi_traffic[group.name]
        device_counts = np.bincount(fogs[fogs >= 0], minlength=len(station_counts))
        bit_rates += np.outer(device_counts, traffic)
        is_fair = scenario.get_access_link(group).sharing == "fair"
        station_counts += device_counts * (_FAIR_STATION_COUNT if is_fair else traffic[0] > 0)
    station_counts += bit_rates[:, 1] > 0  # The access point.
    access = scenario.get_access_link(groups[0])
    goodputs = [access.compute_channel_goodput(max(1, count)) for count in station_counts.tolist()]
    return np.asarray(bit_rates.sum(axis=1) / goodputs)
