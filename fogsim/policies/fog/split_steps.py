"""The shares of `split`. Each part's completion is piecewise linear in its share, and times are relative to now.

For a target completion time and a sending order, each part in turn takes the largest share that completes by then.
Bisection finds the least target at which the shares sum to 1, and a local search improves the order.
"""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import i64

from fogsim.engine.choice import Answer, Split
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node
from fogsim.engine.world import World
from fogsim.policies.fog.candidates import choose_fallback_node
from fogsim.policies.fog.estimates import has_shared_cpu, predict_empty_arrival

_INFINITY: Final = math.inf
_TOLERANCE: Final = 1e-12  # Of the bisection, relative to the completion time.
_MIN_GAIN: Final = 1e-9  # The least relative improvement that justifies another order or more parts.
_MIN_SHARE: Final = 1e-9
_MIN_RUNTIME: Final = 1e-15  # Keeps the share of a task without work finite.
_SWAP_DISTANCE: Final = 4  # Bounds the local search among many choices.
_MAX_GUESS_FACTOR: Final = 1e6
_GOLDEN_RATIO: Final = 0.6180339887498949
_GOLDEN_STEP_COUNT: Final = 20
_REFINEMENT_COUNT: Final = 3  # On a shared CPU, the slowdown depends on the share.


@final
class Part:
    """One choice. A `_time` is that of the whole task and scales with the share; a `_delay` does not."""

    def __init__(self, node: Node, is_local: bool, completion: float, energy_cost: float) -> None:
        self.node, self.is_local = node, is_local
        self.completion, self.energy_cost = completion, energy_cost  # Of the whole task.
        self.upload_time = self.download_time = 0.0  # On the device's links, which the parts share.
        self.request_time = self.result_time = 0.0  # On other links.
        self.request_delay = self.result_delay = 0.0
        self.cpu_delay = 0.0  # Until the CPU could start it.
        self.runtime = self.share = 0.0

    def get_start(self, share: float) -> float:
        """Return the start of `share` if no other part is sent."""
        return max(self.cpu_delay, self.request_delay + share * (self.upload_time + self.request_time))


def _get_order_key(part: Part) -> tuple[bool, float, float]:
    """The fastest link first, as in divisible load theory; among equals, the longest delay and then the slowest CPU."""
    return (
        not part.is_local,
        part.upload_time + part.download_time,
        -part.request_delay - part.result_delay - part.runtime * _MIN_GAIN,
    )


def _have_equal_downlinks(parts: list[Part]) -> bool:
    return len({part.download_time for part in parts if not part.is_local}) <= 1


def _list_initial_orders(parts: list[Part]) -> list[list[Part]]:
    """Results are best collected with the fastest link last, so unequal downlinks add the reverse order."""
    order = sorted(parts, key=_get_order_key)
    first = 1 if order[0].is_local else 0
    return [order] if _have_equal_downlinks(parts) else [order, order[:first] + order[first:][::-1]]


def _get_energy_cost(part: Part) -> float:
    return part.energy_cost


@final
class SplitPlanner:
    def __init__(self, world: World, energy_weight: float) -> None:
        scenario = world.scenario
        self.world, self.energy_weight = world, energy_weight
        self.cloud_startup: float = scenario.cloud.startup if scenario.cloud else 0.0
        self.is_slotted = bool(scenario.time_slot)
        self.sharing: dict[str, str] = {
            group.name: scenario.get_access_link(group).sharing for group in scenario.devices
        }
        self.is_fair = self.is_unlimited = False  # The sharing of the deciding device's links.
        self.downlink_start = 0.0  # Of the first result, if the parts' downlinks differ in rate; otherwise 0.

    def __deepcopy__(self, memo: object) -> SplitPlanner:
        return self  # A copy of the policy replaces it in `setup`.

    def choose_shares(self, decision: Decision) -> Answer:
        parts = self._list_parts(decision)
        if not parts:
            return choose_fallback_node(decision)
        whole = parts[0]
        for part in parts:
            if part.completion + part.energy_cost < whole.completion + whole.energy_cost:
                whole = part
        if not decision.task.divisible or len(parts) == 1 or whole.completion <= 0:
            return whole.node
        sharing = self.sharing[decision.here.group]
        self.is_fair, self.is_unlimited = sharing == "fair", sharing == "unlimited"
        for part in parts:
            self._measure_part(decision, part)
        # Energy is linear in the shares, so the candidates are the fastest splits among the k choices of least energy.
        parts = sorted(parts, key=_get_energy_cost) if self.energy_weight else parts
        best_cost = whole.completion + whole.energy_cost
        best_shares: dict[Node, float] = {}
        for count in range(2, len(parts) + 1):
            if count == len(parts) or parts[count].energy_cost > parts[count - 1].energy_cost * (1 + _MIN_GAIN):
                for order in _list_initial_orders(parts[:count]):
                    cost = self._optimize_shares(decision, order)
                    if cost < best_cost * (1 - _MIN_GAIN):
                        best_cost, best_shares = cost, {part.node: part.share for part in order if part.share}
        return Split(best_shares) if len(best_shares) > 1 else whole.node

    def _list_parts(self, decision: Decision) -> list[Part]:
        """Return a part for each choice that would complete the task."""
        parts, costs = [], {}
        for node in decision.choices:
            completion = decision.predicted_completion(node) - decision.now
            if completion < _INFINITY:
                energy = decision.predicted_device_energy(node) if self.energy_weight else 0.0
                parts.append(Part(node, node is decision.here, completion, self.energy_weight * energy))
                if decision.recorded:
                    costs[node] = completion + self.energy_weight * energy
        decision.score("cost", costs)
        return parts

    def _measure_part(self, decision: Decision, part: Part) -> None:
        """Fit the times and delays of `part` to the predictions for the whole task and for an empty one."""
        task, node, now = decision.task, part.node, decision.now
        arrival, empty_arrival = decision.predicted_arrival(node), predict_empty_arrival(decision, node)
        start = decision.predicted_start(node, arrival)
        finish = decision.predicted_finish(node) if task.output else now + part.completion
        is_exact = self.is_slotted and node.min_share == 1 and not has_shared_cpu(node)
        part.runtime = max(_MIN_RUNTIME, task.runtime_on(node) if is_exact else finish - start)
        part.cpu_delay = min(start, decision.predicted_start(node, empty_arrival)) - now
        if part.is_local:
            return
        part.request_delay = empty_arrival - now + (self.cloud_startup if node is decision.cloud else 0.0)
        upload_time = task.input / decision.link(node).bandwidth
        part.upload_time = 0.0 if self.is_unlimited else upload_time
        part.request_time = max(upload_time, arrival - empty_arrival) - part.upload_time
        if task.output:
            return_time = now + part.completion - finish
            empty_completion = decision.predicted_completion(node, _MIN_SHARE)
            part.result_delay = min(return_time, empty_completion - decision.predicted_finish(node, _MIN_SHARE))
            part.result_time = return_time - part.result_delay
            if node.kind != "device" and not self.is_unlimited:  # A peer's result takes the peer's uplink.
                downlink = self.world.link(decision.fogs[0] if node is decision.cloud else node, decision.here)
                part.download_time = task.output / downlink.bandwidth
                part.result_time = max(0.0, part.result_time - part.download_time)

    def _optimize_shares(self, decision: Decision, parts: list[Part]) -> float:
        """Set the shares of `parts`, sort them into sending order, and return the cost."""
        self._select_downlink_start(parts)
        completion = self._optimize_order(parts)
        if completion == _INFINITY:
            return _INFINITY
        for _ in range(_REFINEMENT_COUNT):
            if not self._refine_runtimes(decision, parts):
                break
            completion = self._optimize_order(parts)
        energy_cost = 0.0
        for part in parts:
            energy_cost += part.share * part.energy_cost
            if self.is_slotted and part.share:  # Rounding to boundaries can cancel the gain.
                completion = max(completion, decision.predicted_completion(part.node, part.share) - decision.now)
        return completion + energy_cost

    def _select_downlink_start(self, parts: list[Part]) -> None:
        """Set `downlink_start` by golden-section search. At equal rates, it follows from the shares."""
        self.downlink_start = 0.0
        if _have_equal_downlinks(parts):
            return
        low = high = _INFINITY
        for part in parts:
            high = min(high, part.completion)
            if part.download_time:
                low = min(low, part.get_start(0.0) + part.result_delay)
        for _ in range(_GOLDEN_STEP_COUNT):
            step = _GOLDEN_RATIO * (high - low)
            self.downlink_start = high - step
            lower_completion = self._find_completion(parts, parts[0].completion)
            self.downlink_start = low + step
            if lower_completion < _INFINITY and lower_completion <= self._find_completion(parts, parts[0].completion):
                high = low + step
            else:
                low = high - step
        self.downlink_start = high

    def _refine_runtimes(self, decision: Decision, parts: list[Part]) -> bool:
        """Fit the runtimes on shared CPUs to the current shares, and return whether any has changed."""
        has_changed = False
        for part in parts:
            if part.share and has_shared_cpu(part.node) and not self.is_slotted:
                finish = decision.predicted_finish(part.node, part.share) - decision.now
                runtime = (finish - part.get_start(part.share)) / part.share
                if part.runtime * (1 + _MIN_GAIN) < runtime < _INFINITY or 0 < runtime < part.runtime * (1 - _MIN_GAIN):
                    part.runtime, has_changed = runtime, True
        return has_changed

    def _optimize_order(self, parts: list[Part]) -> float:
        """Return the least completion time found, with `parts` in that order and their shares set."""
        part_count: i64 = len(parts)
        completion = self._find_completion(parts, parts[0].completion)
        if completion == _INFINITY:
            return _INFINITY
        first: i64 = 1 if parts[0].is_local else 0
        for _ in range(0 if self.is_unlimited else part_count):
            last_completion = completion
            for index in range(first, part_count):
                for other in range(index + 1, min(part_count, index + 1 + _SWAP_DISTANCE)):
                    parts[index], parts[other] = parts[other], parts[index]
                    if self._assign_shares(parts, completion * (1 - _MIN_GAIN)) >= 1:
                        completion = self._find_completion(parts, completion)
                    else:
                        parts[index], parts[other] = parts[other], parts[index]
            if completion == last_completion:
                break
        self._assign_shares(parts, completion)
        total = 0.0
        for part in parts:  # The bisection leaves an excess, which is large only where a part takes no time.
            part.share = min(part.share, max(0.0, 1 - total))
            total += part.share
            part.share = part.share if part.share > _MIN_SHARE else 0.0
        return completion

    def _find_completion(self, parts: list[Part], guess: float) -> float:
        low, high = 0.0, guess
        while self._assign_shares(parts, high) < 1:
            if high > _MAX_GUESS_FACTOR * guess:  # `downlink_start` is too early.
                return _INFINITY
            low, high = high, 2 * high
        while high - low > _TOLERANCE * high:
            middle = (low + high) / 2
            if self._assign_shares(parts, middle) >= 1:
                high = middle
            else:
                low = middle
        return high

    def _assign_shares(self, parts: list[Part], completion: float) -> float:
        """Give each of `parts` in turn the largest share that completes by `completion`, and return their sum."""
        total = upload_end = 0.0
        budget = max(0.0, completion - self.downlink_start)  # The downlink time that is left.
        flow_count = 0.0  # On a fair uplink, a part is sent together with all later ones, which are no smaller.
        if self.is_fair:
            for part in parts:
                flow_count += 1.0 if self._is_usable(part, completion) else 0.0
        for part in parts:
            # The downlink must still carry this result and all later ones.
            has_budget = self.downlink_start > 0 and part.download_time > 0
            downlink_time = budget if has_budget else part.download_time * max(0.0, 1 - total)
            time_left = completion - part.result_delay - downlink_time
            slope = part.runtime + part.result_time
            share = (time_left - part.cpu_delay) / slope
            if not part.is_local:
                slope += part.upload_time * max(1.0, flow_count) + part.request_time
                share = min(share, (time_left - part.request_delay - upload_end) / slope)
            part.share = max(0.0, min(share, budget / part.download_time) if has_budget else share)
            budget -= part.share * part.download_time
            total += part.share
            upload_end += part.share * part.upload_time
            if self.is_fair and self._is_usable(part, completion):
                flow_count -= 1.0
        return total

    def _is_usable(self, part: Part, completion: float) -> bool:
        return not part.is_local and part.get_start(0.0) + part.result_delay < completion
