"""The exact minimum of a slot's total delay (eq. 9), by branch and bound.

The cost of a set of offloaders is its total delay minus that of local execution. Removing a user from a set never
delays the others, which gives three pruning rules:

- Every member of a best set gains by offloading, even when interference is left out.
- In a best set of J users no removal helps. Summed over the members, this reads J <= (f / f_min + 1) / 2 for a
  server of speed f and a slowest device of speed f_min.
- Adding users to a set adds at least their costs without interference.
"""

from collections.abc import Iterator
from itertools import accumulate
from math import comb, inf, log1p, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from fogsim.cell.arrays import BoolArray
from fogsim.cell.equations import (
    compute_server_time,
    compute_shannon_rate,
    compute_uplink_rates,
    compute_upload_time,
    sort_by_decoding_order,
)
from fogsim.cell.slot import Slot

UserCosts: TypeAlias = list[tuple[float, int]]  # (cost, user)


class Solution(NamedTuple):
    offloaded: BoolArray
    proved: bool  # False if the search reached `max_steps`; `offloaded` is then the best action found.


def solve_slot(slot: Slot, server_speed: float, max_steps: int) -> Solution:
    """Return the optimal action of `slot` in at most about 2 `max_steps` steps. A step computes one user's rate."""
    search = _Search(slot, server_speed, max_steps)
    proved = search.run_branch_and_bound()
    if not proved:
        search.run_local_search(max_steps)
    offloaded = np.zeros(slot.users, dtype=bool)
    for user in search.best_users:
        offloaded[search.order[user]] = True
    return Solution(offloaded, proved)


class _Search:
    """Users are indexed in decoding order here, so that a sorted set is valid input for `compute_uplink_rates`."""

    def __init__(self, slot: Slot, server_speed: float, remaining_steps: int) -> None:
        power, bits, cycles = slot.rx_power.tolist(), slot.input.tolist(), slot.cycles.tolist()
        local_delays = slot.local_delays.tolist()
        self.order = order = sort_by_decoding_order(power, range(len(power)))
        self.power: list[float] = [power[k] for k in order]
        self.bits: list[float] = [bits[k] for k in order]
        self.local_delays: list[float] = [local_delays[k] for k in order]
        self.server_times = [compute_server_time(cycles[k], 1, server_speed) for k in order]
        self.bandwidth, self.sic = slot.bandwidth, slot.sic
        self.max_size = int(min(len(order), (server_speed / min(slot.local_speed.tolist()) + 1) / 2))
        self.remaining_steps = remaining_steps
        self.best_users: list[int] = []
        self.best_cost = 0.0

    def compute_cost(self, users: list[int], size: int) -> float:
        """Return the cost of `users` if no other user sends, and `size` tasks share the server."""
        self.remaining_steps -= len(users)
        users = sorted(users)
        power, total = self.power, 0.0
        rates = compute_uplink_rates([power[k] for k in users], self.bandwidth, self.sic)
        for index, user in enumerate(users):
            total += (
                compute_upload_time(self.bits[user], rates[index])
                + self.server_times[user] * size
                - self.local_delays[user]
            )
        return total

    def run_branch_and_bound(self) -> bool:
        """Search the sets of every size. Return False if the step limit was reached."""
        server_times, candidates, size_bounds = self.server_times, self._list_single_user_costs(), []
        for size in range(1, self.max_size + 1):
            # Costs without interference. Each additional offloader adds the user's unshared server time.
            is_shared = size > 1
            candidates = [
                (shared_cost, user)
                for cost, user in candidates
                if (shared_cost := cost + is_shared * server_times[user]) < 0
            ]
            if len(candidates) < size:
                break
            self.remaining_steps -= len(candidates)
            if self.remaining_steps < 0:
                return False
            candidates.sort()
            cost_sums = [0.0, *accumulate([cost for cost, _ in candidates])]
            size_bounds.append((cost_sums[size], size, candidates, cost_sums))
        if self.sic:  # Lowest bound first. Without SIC, the bounds of large sets are loose, so small sets go first.
            size_bounds.sort()
        return all(
            bound >= self.best_cost or self._search_sets(size, candidates, cost_sums)
            for bound, size, candidates, cost_sums in size_bounds
        )

    def _search_sets(self, size: int, candidates: UserCosts, cost_sums: list[float]) -> bool:
        """Search the sets of one size, depth first. `cost_sums` are prefix sums of the ascending `candidates`."""
        if size == 1:  # There is no interference.
            self._update_best([candidates[0][1]], candidates[0][0])
            return True
        # With few sets, the tangent bound costs more than it saves.
        has_many_sets = not self.sic and comb(len(candidates), size) > 300
        user_bounds, bound_sums, max_slope = (
            self._compute_tangent_bounds(size, candidates) if has_many_sets else (cost_sums, cost_sums, inf)
        )
        stack: list[tuple[list[int], float, float, int]] = [([], 0.0, -max_slope, 0)]
        while stack:
            users, cost, tangent_bound, start = stack.pop()
            end = start + size - len(users)
            # Both bounds rise with `start`, so pruning these candidates also prunes all later ones.
            if (
                end > len(candidates)
                or cost + cost_sums[end] - cost_sums[start] >= self.best_cost
                or tangent_bound + bound_sums[end] - bound_sums[start] >= self.best_cost
            ):
                continue
            if self.remaining_steps < 0:
                return False
            stack.append((users, cost, tangent_bound, start + 1))
            candidate_cost, user = candidates[start]
            extended_users = [*users, user]
            extended_cost = self.compute_cost(extended_users, size) if users else candidate_cost
            if len(extended_users) == size:
                self._update_best(extended_users, extended_cost)
            else:
                stack.append((extended_users, extended_cost, tangent_bound + user_bounds[start], start + 1))
        return True

    def _compute_tangent_bounds(self, size: int, candidates: UserCosts) -> tuple[list[float], list[float], float]:
        """Return a bound without SIC: a set of `size` costs at least the sum of its `user_bounds` minus `max_slope`.

        A user with a share x of all received power sends a bit in t(x) = 1 / rate(x / (1 - x)). Any tangent to t at
        x <= 1/2 lies below it. The shares sum to under 1, so the tangents' linear terms sum to less than `max_slope`.
        The second result holds the prefix sums of the suffix minima of `user_bounds`.
        """
        self.remaining_steps -= len(candidates)
        max_bits = max(self.bits[user] for _, user in candidates)
        user_bounds, max_slope = [], 0.0
        for _, user in candidates:
            bits, intercept = self.bits[user], 0.0
            if bits:
                share = sqrt(bits / max_bits) / size  # Near the optimal split, which has equal slopes.
                time = compute_upload_time(bits, compute_shannon_rate(self.bandwidth, share / (1 - share)))
                slope = time / ((share - 1) * log1p(-share))
                intercept, max_slope = time + slope * share, max(max_slope, slope)
            user_bounds.append(intercept + self.server_times[user] * size - self.local_delays[user])
        suffix_minima = list(accumulate(reversed(user_bounds), min))
        return user_bounds, [0.0, *accumulate(reversed(suffix_minima))], max_slope

    def run_local_search(self, remaining_steps: int) -> None:
        """Starting from the empty set, add, remove or swap a user while that lowers the cost."""
        self.remaining_steps = remaining_steps
        ranked_users = [user for _, user in sorted(self._list_single_user_costs())]
        users: list[int] = []
        cost = 0.0
        while True:
            for neighbor in _iter_neighbor_sets(users, ranked_users):
                if self.remaining_steps < 0:
                    return
                if (new_cost := self.compute_cost(neighbor, len(neighbor))) < cost:
                    users, cost = neighbor, new_cost
                    self._update_best(users, cost)
                    break
            else:
                return

    def _update_best(self, users: list[int], cost: float) -> None:
        if cost < self.best_cost:
            self.best_users, self.best_cost = users, cost

    def _list_single_user_costs(self) -> UserCosts:
        """Return each user's cost as the only offloader."""
        bandwidth, bits, server_times, local_delays = self.bandwidth, self.bits, self.server_times, self.local_delays
        return [
            (
                compute_upload_time(bits[user], compute_shannon_rate(bandwidth, power))
                + server_times[user]
                - local_delays[user],
                user,
            )
            for user, power in enumerate(self.power)
        ]


def _iter_neighbor_sets(users: list[int], ranked_users: list[int]) -> Iterator[list[int]]:
    members = set(users)
    non_members = [user for user in ranked_users if user not in members]
    for user in non_members:
        yield [*users, user]
    subsets = [[other for other in users if other != user] for user in users]
    yield from subsets
    for user in non_members:
        for subset in subsets:
            yield [*subset, user]
