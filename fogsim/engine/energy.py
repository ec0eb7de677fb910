"""The formulas of energy and cost, for accounts and predictions alike."""

from __future__ import annotations

from typing import Final, final

from fogsim.resources.cpu import Cpu
from fogsim.resources.link import Link, Transfer


@final
class Meter:
    """A node's energy and price rates, and the energy of its ended activities. Omitted rates are zero."""

    def __init__(
        self, idle_power: float, cycle_energy: float, kappa: float, cycle_price: float, transmit_power: float,
        receive_power: float,
    ) -> None:  # fmt: skip
        self.idle_power, self.cycle_energy, self.kappa, self.cycle_price = idle_power, cycle_energy, kappa, cycle_price
        self.transmit_power, self.receive_power = transmit_power, receive_power
        self.activity_energy = 0.0
        self.peer_transfers: dict[Link, dict[Transfer, None]] = {}  # To this node, by the sending peer's uplink.

    def add_peer_transfer(self, transfer: Transfer) -> None:
        self.peer_transfers.setdefault(transfer.link, {})[transfer] = None

    def remove_peer_transfer(self, transfer: Transfer) -> None:
        transfers = self.peer_transfers[transfer.link]
        del transfers[transfer]
        if not transfers:
            del self.peer_transfers[transfer.link]

    def get_cycle_energy(self, cpu: Cpu, cpu_demand: float, square_share: float) -> float:
        """Return the joules of a cycle: kappa x f^2, where f is the granted rate of each core that the task uses."""
        return self.kappa * cpu.get_square_core_rate(cpu_demand) * square_share if self.kappa else self.cycle_energy

    def measure_energy(self, cpu: Cpu, uplink: Link, downlink: Link) -> float:
        """Return the joules that the node has used since time 0, including those of activities under way."""
        energy = self.activity_energy + self.idle_power * cpu.event_queue.now
        cycles, weighted_cycles = cpu.measure_running_cycles()
        energy += self.kappa * weighted_cycles if self.kappa else self.cycle_energy * cycles
        if self.transmit_power:
            for transfer in _list_sent_transfers(uplink):
                energy += self.transmit_power * transfer.power_scale * uplink.get_used_airtime(transfer)
        if self.receive_power:
            for transfer in _list_sent_transfers(downlink):
                energy += self.receive_power * downlink.get_used_airtime(transfer)
            for link, transfers in self.peer_transfers.items():
                for transfer in _list_sent_transfers(link):
                    energy += self.receive_power * link.get_used_airtime(transfer) if transfer in transfers else 0.0
        return energy


def _list_sent_transfers(link: Link) -> list[Transfer]:
    """Return the transfers whose first bit has left. They are the first of the list, except on Wi-Fi."""
    transfers, activity = [], link.first
    while activity is not None:
        assert isinstance(activity, Transfer)
        if activity.sent <= link.event_queue.now:
            transfers.append(activity)
        elif not link.waits_until_cleared:
            break
        activity = activity.next
    return transfers


NO_METER: Final = Meter(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
