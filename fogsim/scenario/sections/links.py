"""The three kinds of link."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer

from fogsim.importers.quantities import BitsPerSecond, Hertz, Joules, Metres, Number, PerBit, Positive, Ratio, Seconds
from fogsim.importers.validation import make_choice_validator
from fogsim.scenario.sections.bianchi import compute_saturation_goodput
from fogsim.scenario.sections.failures import Failures
from fogsim.scenario.sections.section import Section, wrap_in_list

BACKBONE_LATENCY = 0.005
# The keys that only one model of access reads.
MODEL_KEYS = {
    "wifi": ("standard", "goodput"),
    "shannon": ("spectrum", "snr", "reference_distance", "path_loss_exponent", "fading", "coherence_time"),
}
# The data rates in Mbps of IEEE 802.11a (OFDM) and 802.11b (DSSS and CCK).
WIFI_RATES = {"a": (6, 9, 12, 18, 24, 36, 48, 54), "b": (1, 2, 5.5, 11)}

_Rates = Annotated[
    tuple[BitsPerSecond, ...],
    Field(min_length=1),
    BeforeValidator(wrap_in_list, json_schema_input_type=str | list[str]),
]


class Link(Section):
    bandwidth: BitsPerSecond = 100e6
    latency: Seconds | None = None
    sharing: Annotated[Literal["fifo", "fair", "unlimited"], make_choice_validator("fifo", "fair", "unlimited")] = (
        "fifo"
    )
    failures: Failures | None = None
    price: PerBit | None = None
    energy_per_bit: Joules | None = None


class Access(Link):
    """A device's uplink and downlink."""

    bandwidth: BitsPerSecond = 2e6
    latency: Seconds = 0.002
    model: Annotated[Literal["fixed", "wifi", "shannon"], make_choice_validator("fixed", "wifi", "shannon")] = "fixed"
    standard: Annotated[Literal["a", "b"], make_choice_validator("a", "b")] | None = None
    goodput: _Rates | None = None  # Of one Wi-Fi station, while 1, 2, ... stations send.
    spectrum: Hertz = 1e6
    snr: Ratio = 10.0  # The mean, at the reference distance.
    reference_distance: Annotated[Metres, Positive] = 100.0
    path_loss_exponent: Annotated[Number, Field(le=10)] = 3.0
    fading: bool = False
    coherence_time: Annotated[Seconds, Field(ge=1e-9)] = 0.05  # The length of a fading block.

    @property
    def wifi(self) -> tuple[str, float]:
        """The 802.11 standard, which the rate implies if it is omitted, and the rate."""
        is_dsss_rate = self.bandwidth <= 11e6 and self.bandwidth not in (6e6, 9e6)
        return self.standard or ("b" if is_dsss_rate else "a"), self.bandwidth

    def compute_channel_goodput(self, station_count: int) -> float:
        """Return the total bits per second of a Wi-Fi channel on which `station_count` >= 1 stations send.

        Past the end of `goodput`, the total stays at that of its last entry.
        """
        if self.goodput is None:
            return compute_saturation_goodput(station_count, *self.wifi)
        station_count = min(station_count, len(self.goodput))
        return station_count * self.goodput[station_count - 1]

    @model_serializer(mode="wrap")
    def _serialize(self, handler: SerializerFunctionWrapHandler) -> Any:
        unused_keys = [key for model, keys in MODEL_KEYS.items() if model != self.model for key in keys]
        unused_keys += [] if self.fading else ["coherence_time"]
        return {key: value for key, value in handler(self).items() if key not in unused_keys}


class Backbone(Link):
    """The links between fogs."""

    latency: Seconds | None = Field(default=None, description="5 ms, or distance at 200,000 km/s on the globe")


class Uplink(Section):
    """A fog's link to its parent. It is a backbone link in every other respect."""

    bandwidth: BitsPerSecond | None = Field(default=None, description="that of links.backbone")
    latency: Seconds | None = Field(default=None, description="that of links.backbone")


class CloudLink(Link):
    """The link to the cloud of each fog that has no parent."""

    latency: Seconds = 0.1


class Links(Section):
    access: Access = Field(default_factory=Access)
    backbone: Backbone = Field(default_factory=Backbone)
    cloud: CloudLink = Field(default_factory=CloudLink)
