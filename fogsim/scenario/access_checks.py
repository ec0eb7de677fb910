"""Checks the access links of all device groups against `links.access` and against each other."""

from collections.abc import Sequence

from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.links import MODEL_KEYS, WIFI_RATES, Access
from fogsim.scenario.sections.nodes import DeviceGroup


def check_access_links(default: Access, devices: Sequence[DeviceGroup], merged: list[Access]) -> None:
    """Raise KeyedError for an invalid access link. `merged` has each group's settings applied to `default`."""
    _check_unused_keys(default, [default, *merged], "links", "access")
    for index, (group, access) in enumerate(zip(devices, merged, strict=True)):
        if group.access:
            _check_unused_keys(group.access, [access], "devices", index, "access")
    if len({access.goodput or access.wifi for access in merged if access.model == "wifi"}) > 1:
        cause = "groups that share Wi-Fi need the same bandwidth and standard, or the same goodput"
        raise KeyedError(cause, "links", "access")
    for index, (group, access) in enumerate(zip(devices, merged, strict=True)):
        is_overridden = group.access and group.access.model_fields_set & {"model", "standard", "bandwidth"}
        _check_wifi_rate(access, *(("devices", index) if is_overridden else ("links",)), "access")
        has_own_sharing = group.access and "sharing" in group.access.model_fields_set
        _check_sharing(access, *(("devices", index) if has_own_sharing else ("links",)), "access")


def _check_sharing(access: Access, *key: str | int) -> None:
    if access.sharing == "unlimited" and (access.model == "wifi" or (access.model == "shannon" and access.fading)):
        channel = "'model: wifi', whose stations contend" if access.model == "wifi" else "'fading: true'"
        raise KeyedError(f"cannot be unlimited with {channel}; choose fifo or fair", *key, "sharing")


def _check_wifi_rate(access: Access, *key: str | int) -> None:
    standard, rate = access.wifi
    if access.model == "wifi" and not access.goodput and rate / 1e6 not in WIFI_RATES[standard]:
        valid_rates = " or ".join(
            f"802.11{name} ({', '.join(map(str, rates))} Mbps)"
            for name, rates in WIFI_RATES.items()
            if access.standard in (name, None)
        )
        raise KeyedError(
            f"{rate / 1e6:g} Mbps is not a rate of {valid_rates}; choose one of those, or give a station's rate "
            "for 1, 2, ... stations, such as goodput: [88 Mbps, 45 Mbps]",
            *key,
            "bandwidth",
        )


def _check_unused_keys(section: Access, merged: list[Access], *key: str | int) -> None:
    """Reject a key of `section` that none of the `merged` links reads."""
    for model, names in MODEL_KEYS.items():
        for name in names:
            if name in section.model_fields_set and all(access.model != model for access in merged):
                raise KeyedError(f"is only for 'model: {model}'; add that, or remove this", *key, name)
    if section.energy_per_bit is not None:
        cause = "is only for wired links; devices.power.transmit and receive give the energy of an access link"
        raise KeyedError(cause, *key, "energy_per_bit")
    if "coherence_time" in section.model_fields_set and not any(access.fading for access in merged):
        raise KeyedError("is only for 'fading: true'; add that, or remove this", *key, "coherence_time")
