"""The prices and costs of `priced` (docs/results/priced.md). Costs are in seconds; no constant has a unit."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from fogsim.engine.choice import Answer, Choice
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node, Task
from fogsim.engine.world import World
from fogsim.policies.fog.candidates import choose_fallback_node
from fogsim.policies.fog.estimates import estimate_finish_time, has_shared_cpu
from fogsim.policies.fog.result_time import estimate_downlink_time, estimate_wired_time

_INFINITY: Final = math.inf
_MEAN_WINDOW: Final = 1024.0  # A fog's means are over about this many requests.
_RECENT_WEIGHT: Final = 1 / 64  # The weight of one request in a recent mean.
_STEEPNESS: Final = 0.6  # Of the price in the demand, per square root of a mean task's share.
_EXCESS_SHARE_WEIGHT: Final = 2.0  # For a task's excess over that share, since a large task fragments the pool.
_BACKLOG_WEIGHT: Final = 0.5  # How much more demand a fog aims at when tasks can afford to wait.
_GAIN: Final = 0.3  # The change of the price's logarithm, per mean runtime and unit of excess demand.
_INITIAL_LOG_PRICE: Final = -0.3  # That logarithm at first, and its limits.
_MIN_LOG_PRICE: Final = -2.4
_MAX_LOG_PRICE: Final = 3.0
_MAX_EXPONENT: Final = 30.0  # Keeps `exp` finite behind a long queue.
_WAIT_WEIGHT: Final = 1.5  # A task that waits also holds up those behind it.
_SPREAD: Final = 3.0  # Of the noise on an outdated demand, per square root of a mean task's share.
_MARGIN: Final = 0.999  # Of the time left that a partial grant may use, since grants are rounded.


@final
class PriceLevel:
    """The part of a price that follows the fog's demand."""

    def __init__(self, recent_demand: float, log_price: float, update_time: float) -> None:
        self.recent_demand = recent_demand  # The recent mean of the demand, up to 1.
        self.log_price, self.update_time = log_price, update_time
        self.delivery_time = 0.0  # Of the report that carries this copy.


@final
class FogPrice:
    """One fog's price for its CPU and memory, and the scales that it learns from the requests that it receives."""

    def __init__(self, fog: Node, headroom: float, lateness: float, now: float) -> None:
        self.lateness, self.headroom = lateness, headroom
        self.capacity, self.memory, self.is_shared = fog.capacity, fog.memory, has_shared_cpu(fog)
        self.request_count = 0.0
        self.share = self.runtime = self.work = self.cloud_cost = self.mean_usable_slack = 0.0  # Means over requests.
        self.share_root = 0.0
        self.level = PriceLevel(0.0, _INITIAL_LOG_PRICE, now)
        # With `monitoring`: the level that other nodes know, the copies in transit, and the time of the next one.
        self.reported_level = PriceLevel(0.0, _INITIAL_LOG_PRICE, now)
        self.pending_levels: list[PriceLevel] = []
        self.report_time = 0.0
        self.cpu_demand = self.memory_demand = 0.0  # Running and waiting, as shares of the fog.

    def update_means(self, share: float, runtime: float, detour: float, slack: float) -> None:
        count = self.request_count = min(self.request_count + 1.0, _MEAN_WINDOW)
        self.share += (share - self.share) / count
        self.share_root = math.sqrt(self.share)
        self.runtime += (runtime - self.runtime) / count
        self.work += (share * runtime - self.work) / count
        cloud_cost = detour * (1 + self.lateness) if slack < detour else detour
        self.cloud_cost += (cloud_cost - self.cloud_cost) / count
        self.mean_usable_slack += (min(detour, max(0.0, slack)) - self.mean_usable_slack) / count

    def read_demand(self, fog: Node) -> None:
        waiting = fog.queued_cpu / self.capacity
        held = fog.running_cpu / self.capacity if self.is_shared else 1 - fog.free_cpu / self.capacity
        self.cpu_demand = held + waiting
        self.memory_demand = 1 - fog.free_memory / self.memory + waiting if self.memory < _INFINITY else 0.0

    def update_level(self, level: PriceLevel, now: float, freshness: float) -> None:
        """Move `level` so that the demand nears its target. `freshness`, from 0 to 1, is the weight of this reading."""
        demand = max(self.cpu_demand, self.memory_demand)
        weight = freshness * max(1 / self.request_count, _RECENT_WEIGHT)
        level.recent_demand += (min(1.0, demand) - level.recent_demand) * weight
        elapsed = now - level.update_time
        if self.runtime > 0:
            # Square-root staffing: the more tasks a fog holds at once, the nearer to full it can run.
            target = 1 + self.share_root * (
                _BACKLOG_WEIGHT * math.sqrt(self.mean_usable_slack / self.runtime) - self.headroom
            )
            log_price = level.log_price + freshness * _GAIN * min(1.0, elapsed / self.runtime) * (demand - target)
            level.log_price = min(_MAX_LOG_PRICE, max(_MIN_LOG_PRICE, log_price))
        level.update_time = now - (1 - freshness) * elapsed

    def publish_level(self, now: float, period: float, latency: float) -> None:
        """Bring `reported_level` up to `now`. It must be called before each change of `level`."""
        if now >= self.report_time:
            copy = PriceLevel(self.level.recent_demand, self.level.log_price, self.level.update_time)
            copy.delivery_time = self.report_time + latency
            self.pending_levels.append(copy)
            self.report_time = (now // period + 1) * period
        while self.pending_levels and self.pending_levels[0].delivery_time <= now:
            self.reported_level = self.pending_levels.pop(0)

    def extrapolate_demand(self, freshness: float, draw: float) -> None:
        """Move the reported demand towards its mean. The uniform `draw` keeps nodes from all choosing one fog."""
        guess = self.reported_level.recent_demand + _SPREAD * self.share_root * (2 * draw - 1)
        shift = (1 - freshness) * (guess - max(self.cpu_demand, self.memory_demand))
        self.cpu_demand += shift
        self.memory_demand += shift if self.memory < _INFINITY else 0.0

    def compute_base_price(self, runtime: float) -> float:
        """The price of the whole fog for `runtime` seconds, such that a mean task pays what the cloud would cost it."""
        return self.cloud_cost * runtime / self.work if self.work > 0 else 0.0

    def compute_scarcity(self, level: PriceLevel, share: float, demand: float) -> float:
        """The factor on the base price for this part of a resource. A fog that is never busy charges nothing."""
        if not share > 0:
            return 0.0
        excess = _STEEPNESS * (demand - 1 + _EXCESS_SHARE_WEIGHT * (share - self.share)) / self.share_root
        return share * level.recent_demand * math.exp(min(_MAX_EXPONENT, level.log_price + excess))


@final
class Pricing:
    """The prices of one run. The attributes from `now` on belong to the current decision, which allocates nothing."""

    def __init__(
        self,
        world: World,
        lateness: float,
        headroom: float,
        balance: float,
        stretch: float,
        draw_uniform: Callable[[], float],
    ) -> None:
        self.world, self.lateness, self.headroom = world, lateness, headroom
        self.balance, self.stretch = balance, stretch
        self.draw_uniform, monitoring = draw_uniform, world.scenario.monitoring
        self.report_period: float = monitoring.period if monitoring else 0.0
        self.report_latency: float = monitoring.latency if monitoring else 0.0
        self.has_peers: bool = world.scenario.has_peers
        self.fog_prices: Final[list[FogPrice | None]] = [None for _ in world.fogs]
        self.now = self.detour = 0.0
        self.entry_time = self.due = 0.0  # The arrival at the first fog, and the deadline for leaving it.
        self.offer_share = 0.0  # The least grant of the latest offer.
        self.best_node: Node | None = None
        self.best_cost = self.best_share = 0.0
        self.best_rank = 0.0  # Among fogs: the cost, and a charge for uneven load that must send no task to the cloud.
        self.costs: dict[Node, float] | None = None  # If decisions are recorded.

    def __deepcopy__(self, memo: object) -> Pricing:
        return self  # A copy of the policy replaces it in `setup`.

    def choose_node(self, decision: Decision, at_fog: bool) -> Answer:
        here, cloud, task, fogs = decision.here, decision.cloud, decision.task, decision.fogs
        decision.count_messages(len(fogs) + (3 if at_fog else 2))
        self.now = now = decision.now
        self.entry_time = now if at_fog or not fogs else decision.predicted_arrival(fogs[0])
        self.due = task.due - estimate_downlink_time(self.world, task)
        self._clear_best_offer()
        self.costs = {} if decision.recorded else None
        cloud_cost = self._evaluate_cloud(decision, task, cloud)
        if at_fog:
            self._evaluate_fog(decision, task, here, now, True)
        is_entry_fog = not at_fog
        for fog in fogs:
            arrival = self.entry_time if is_entry_fog else decision.predicted_arrival(fog)
            self._evaluate_fog(decision, task, fog, arrival, at_fog)
            is_entry_fog = False
        if not at_fog:
            if self.has_peers:
                for peer in decision.peers:
                    decision.count_messages(1)
                    self._evaluate_device(decision, task, peer, self.due, cloud_cost)
            self._evaluate_device(decision, task, here, task.due, cloud_cost)
        if self.costs is not None:
            decision.score("cost", self.costs if cloud is None else {**self.costs, cloud: cloud_cost})

        # The way to the cloud passes a fog anyway, so the choice of the cloud is left to one, which sees more.
        if at_fog and cloud is not None and cloud_cost < self.best_cost:
            return cloud
        node = self.best_node
        if node is None:
            return here if at_fog else fogs[0] if fogs else choose_fallback_node(decision)
        is_final = node is here or (self.has_peers and node.kind == "device")
        return Choice(node, 0.0, self.best_share) if is_final and self.best_share > node.min_share else node

    def _clear_best_offer(self) -> None:
        self.best_node, self.best_cost, self.best_rank, self.best_share = None, _INFINITY, _INFINITY, 0.0

    def _evaluate_cloud(self, decision: Decision, task: Task, cloud: Node | None) -> float:
        """Set `detour`, and return the cost of the cloud."""
        if cloud is not None:
            arrival = decision.predicted_arrival(cloud)
            start = decision._predict_start(cloud, arrival, 0.0)
            if start < _INFINITY:
                self.detour = max(0.0, start - self.entry_time)
                due = self.due - estimate_wired_time(task, self.entry_time, arrival)
                return self._compute_cost(estimate_finish_time(decision, cloud, start, task.runtime_on(cloud)), due)
        # Without a cloud that takes the task, its shortest runtime is the scale of lateness and prices.
        runtime = min([task.runtime_on(node) for node in decision.choices])
        self.detour = runtime if runtime < _INFINITY else 0.0
        return _INFINITY

    def _compute_cost(self, end: float, due: float) -> float:
        return end - self.now + (self.lateness * self.detour if end > due else 0.0)

    def _evaluate_device(self, decision: Decision, task: Task, device: Node, due: float, cloud_cost: float) -> None:
        """A device charges no price. It must also beat the cloud, since it cannot forward the task."""
        if task.fits(device):
            cost = self._make_offer(decision, device, task.runtime_on(device), decision.predicted_arrival(device), due)
            if self.costs is not None:
                self.costs[device] = cost
            if cost <= min(self.best_cost, cloud_cost):
                self.best_node, self.best_cost, self.best_share = device, cost, self.offer_share

    def _evaluate_fog(self, decision: Decision, task: Task, fog: Node, arrival: float, at_fog: bool) -> None:
        if not task.fits(fog):
            return
        now, index = self.now, i64(fog.index)
        due = self.due - estimate_wired_time(task, self.entry_time, arrival)
        fog_price = self.fog_prices[index]
        if fog_price is None:
            fog_price = self.fog_prices[index] = FogPrice(fog, self.headroom, self.lateness, now)
        cpu, memory = task.cpu_on(fog) / fog_price.capacity, task.memory / fog_price.memory
        runtime = task.runtime_on(fog)
        fog_price.update_means(max(cpu, memory), runtime, self.detour, due - arrival - runtime)
        fog_price.read_demand(fog)
        level, freshness = fog_price.level, 1.0
        if self.report_period:
            fog_price.publish_level(now, self.report_period, self.report_latency)
            if fog is not decision.here:
                # A fog's load decorrelates as its tasks end.
                freshness = math.exp(-fog.report_age / fog_price.runtime) if fog_price.runtime > 0 else 1.0
                level = fog_price.reported_level
        fog_price.update_level(fog_price.level, now, freshness)
        if level is not fog_price.level:
            fog_price.update_level(level, now, freshness)
            fog_price.extrapolate_demand(freshness, self.draw_uniform())
        # Tasks in flight will be there before one that is still on its device, but after one that is at a fog.
        inbound = 0.0 if at_fog else freshness * fog.inbound_cpu / fog_price.capacity
        base, demand = fog_price.compute_base_price(runtime), fog_price.cpu_demand + inbound
        imbalance_cost = base * self.balance * cpu * (demand + cpu / 2)  # Half the rise of the squared load.
        # Stop as soon as the fog could not rank first even with no wait.
        min_time, limit = arrival + runtime - now, self.best_rank
        scarcity = fog_price.compute_scarcity(level, cpu, demand)
        if self.costs is None and min_time + base * scarcity + imbalance_cost >= limit:
            return
        price = base * (scarcity + fog_price.compute_scarcity(level, memory, fog_price.memory_demand + inbound))
        if self.costs is None and min_time + price + imbalance_cost >= limit:
            return
        cost = self._make_offer(decision, fog, runtime, arrival, due) + price
        if self.costs is not None:
            self.costs[fog] = cost
        if cost + imbalance_cost < self.best_rank:
            self.best_node, self.best_cost, self.best_share = fog, cost, self.offer_share
            self.best_rank = cost + imbalance_cost

    def _make_offer(self, decision: Decision, node: Node, runtime: float, arrival: float, due: float) -> float:
        """Set `offer_share` to the least grant that still meets the deadline, and return the cost without the price."""
        share = self._compute_min_share(runtime, due - arrival)
        start = decision._predict_start(node, arrival, share)
        if share < 1 and start + runtime / max(share, node.min_share) > due:  # A wait leaves less time.
            share, first = self._compute_min_share(runtime, due - start), start
            start = decision._predict_start(node, arrival, share)
            if share < 1 and start > first:
                share, start = 1.0, decision._predict_start(node, arrival, 1.0)
        self.offer_share = share
        cost = self._compute_cost(estimate_finish_time(decision, node, start, runtime), due)
        return cost + (_WAIT_WEIGHT - 1) * (start - arrival)

    def _compute_min_share(self, runtime: float, time_left: float) -> float:
        extra_time = _MARGIN * min(time_left - runtime, self.stretch * self.detour)
        return runtime / (runtime + extra_time) if extra_time > 0 and runtime > 0 else 1.0
