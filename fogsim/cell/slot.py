"""The read-only inputs of a cell policy."""

from dataclasses import dataclass, field

import numpy as np

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.equations import (
    compute_local_time,
    compute_server_time,
    compute_uplink_rates,
    compute_upload_time,
    sort_by_decoding_order,
)


@dataclass(frozen=True, slots=True, eq=False)
class CellView:
    """The constant properties of a cell, passed to `CellPolicy.setup`. They exclude the server's speed.

    Attributes:
        users: The number of users.
        episodes: The number of training episodes.
        slots: The number of slots per episode.
        mean_rx_power: Each user's received power before fading, in units of the noise power.
        input_range: The minimum and maximum input size in bits. An unbounded distribution contributes its 1% and 99%
            quantiles.
        cycles_range: The minimum and maximum CPU cycles of a task, defined likewise.
    """

    users: int
    episodes: int
    slots: int
    mean_rx_power: FloatArray
    input_range: tuple[float, float]
    cycles_range: tuple[float, float]


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """One slot's tasks and channels. Arrays are read-only and have one entry per user.

    Attributes:
        index: The slot's index in the whole run, from 0.
        episode: The episode's number, from 1. The evaluation has the number after the last training episode.
        training: Whether the policy may explore, and `CellPolicy.learn` will be called.
        bandwidth: The uplink's bandwidth in Hz.
        sic: Whether the receiver uses successive interference cancellation.
        rx_power: The received powers, in units of the noise power.
        input: The tasks' input sizes in bits.
        cycles: The tasks' CPU cycles.
        local_speed: The devices' CPU speeds in Hz.
    """

    index: int
    episode: int
    training: bool
    bandwidth: float
    sic: bool
    rx_power: FloatArray
    input: FloatArray
    cycles: FloatArray
    local_speed: FloatArray
    _server_speed: float | None = field(default=None, repr=False)

    @property
    def users(self) -> int:
        """The number of users."""
        return len(self.rx_power)

    @property
    def local_delays(self) -> FloatArray:
        """Each task's execution time on its own device, in seconds."""
        return compute_local_time(self.cycles, self.local_speed)

    @property
    def server_speed(self) -> float:
        """The server's speed in Hz. Raises AttributeError unless the policy's class sets `clairvoyant = True`."""
        if self._server_speed is None:
            raise AttributeError("server_speed is hidden from a policy unless its class sets `clairvoyant = True`")
        return self._server_speed

    def rates_and_delays(self, offloaded: BoolArray, server_speed: float) -> tuple[FloatArray, FloatArray]:
        """Evaluate an action without executing it (eq. 7 and 8).

        Args:
            offloaded: For each user, whether it offloads.
            server_speed: The assumed speed of the server in Hz.

        Returns:
            Each user's uplink rate in bit/s, which is 0 for a local user, and each user's delay in seconds.
        """
        rates, delays = np.zeros(self.users), self.local_delays
        powers = self.rx_power.tolist()
        offloaders = sort_by_decoding_order(powers, np.asarray(offloaded).nonzero()[0].tolist())
        offloader_rates = compute_uplink_rates([powers[user] for user in offloaders], self.bandwidth, self.sic)
        for user, rate in zip(offloaders, offloader_rates, strict=True):
            rates[user] = rate
            execution_time = compute_server_time(self.cycles.item(user), len(offloaders), server_speed)
            delays[user] = compute_upload_time(self.input.item(user), rate) + execution_time
        return rates, delays
