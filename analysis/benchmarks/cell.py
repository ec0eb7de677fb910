"""The cell's speed beside plain Python, in CPU time. The tests use the plain versions as independent references.

python analysis/benchmarks/cell.py
"""

import itertools
import math
import time

import numpy as np

import fogsim
from fogsim.policies.cell.col import Col


def compute_plain_delays(slot, offloaded, server_speed):
    """Eq. 1 to 8, user by user."""
    power, bits, cycles, speed = slot
    senders = [user for user, flag in enumerate(offloaded) if flag]
    delays = [work / local for work, local in zip(cycles, speed, strict=True)]
    for k in senders:
        if slot.sic:
            others = sum(power[j] for j in senders if power[j] < power[k] or (power[j] == power[k] and j > k))
        else:
            others = sum(power[j] for j in senders if j != k)
        rate = slot.bandwidth * math.log2(1 + power[k] / (1 + others))
        delays[k] = (bits[k] / rate if rate else math.inf) + cycles[k] / (server_speed / len(senders))
    return delays


class PlainSlot(list):
    """A slot's arrays as lists."""

    def __init__(self, slot):
        super().__init__(values.tolist() for values in (slot.rx_power, slot.input, slot.cycles, slot.local_speed))
        self.bandwidth, self.sic = slot.bandwidth, slot.sic


def enumerate_best(slot, server_speed):
    plain = PlainSlot(slot)
    actions = itertools.product((False, True), repeat=slot.users)
    return min(actions, key=lambda action: sum(compute_plain_delays(plain, action, server_speed)))


class Enumeration(fogsim.CellPolicy):
    clairvoyant = True

    def decide(self, slot):
        return enumerate_best(slot, slot.server_speed)


class DenseTable:
    """A list of weights for each of the 2^K joint actions."""

    def __init__(self, users, features):
        self.actions = list(itertools.product((False, True), repeat=users))
        self.weights = {action: [0.0] * features for action in self.actions}

    def compute_values(self, active):
        active = active.ravel().tolist()
        return np.array([sum(weights[feature] for feature in active) for weights in self.weights.values()])

    def update_weights(self, active, action, target, step):
        active, weights = active.ravel().tolist(), self.weights[tuple(action.tolist())]
        error = target - sum(weights[feature] for feature in active)
        for feature in active:
            weights[feature] += step * error


class SparseVector:
    """A dict of weights by (user, tile, c), summed anew for each action that has been tried."""

    def __init__(self):
        self.actions, self.weights = [], {}

    def list_keys(self, active, action):
        flags = list(action)
        return [(tile, sum(flags) * flag) for tiles, flag in zip(active.tolist(), flags, strict=True) for tile in tiles]

    def compute_value(self, active, action):
        return sum(self.weights.get(key, 0.0) for key in self.list_keys(active, action))

    def compute_values(self, active):
        return np.array([self.compute_value(active, action) for action in self.actions])

    def update_weights(self, active, action, target, step):
        action = action.tolist()
        if action not in self.actions:
            self.actions.append(action)
        error = target - self.compute_value(active, action)
        for key in self.list_keys(active, action):
            self.weights[key] = self.weights.get(key, 0.0) + step * error


class PlainCol(Col):
    def setup(self, cell):
        super().setup(cell)
        self.joint = SparseVector()


def measure_slot_rate(policy, **settings):
    """From the first slot to the finished tables and metrics."""
    overrides = {f"cells.{key}": value for key, value in {"users": 10, **settings}.items()}
    simulation = fogsim.Simulation("col", policy=policy, overrides=overrides)
    start = time.process_time()
    simulation.run()
    return simulation.scenario.cells[0].slot_count / (time.process_time() - start)


def main():
    # The plain learner keeps the 50 episodes, and so the same share of greedy steps. With fewer slots in each, it has
    # fewer tried actions to compare, which is in its favour.
    training = {"evaluation_slots": 1}
    pairs = {
        "`col` training": (measure_slot_rate("col", **training), measure_slot_rate(PlainCol, slots=40, **training))
    }
    for sic, words in ((True, "with"), (False, "without")):
        pairs[f"`optimal` {words} SIC"] = (
            measure_slot_rate("optimal", sic=sic, episodes=0, evaluation_slots=20_000),
            measure_slot_rate(Enumeration, sic=sic, episodes=0, evaluation_slots=200),
        )
    print("| Cell of 10 users | Slots per CPU second | In plain Python | Ratio |\n|---|---|---|---|")
    for name, (fogsim_rate, plain) in pairs.items():
        print(f"| {name} | {fogsim_rate:,.0f} | {plain:,.0f} | {fogsim_rate / plain:.0f} |")
    print("\n| Cell of 1,000 users | Slots per CPU second |\n|---|---|")
    for policy in ("optimal", "predictive"):
        print(f"| `{policy}` | {measure_slot_rate(policy, users=1000, episodes=0, evaluation_slots=500):,.0f} |")


if __name__ == "__main__":
    main()
