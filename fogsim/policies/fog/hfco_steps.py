"""The equations of HFCO (Aljanabi and Chalechale, IEEE Access, 2021). An action is a fog's index, or last the cloud."""

import math
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64

from fogsim.engine.choice import Answer, Choice
from fogsim.engine.decision import Decision
from fogsim.engine.views import Node
from fogsim.engine.world import World
from fogsim.policies.fog.candidates import choose_fallback_node
from fogsim.policies.fog.estimates import estimate_finish_time, has_shared_cpu
from fogsim.policies.fog.result_time import estimate_downlink_time, estimate_wired_time

_INFINITY: Final = math.inf
_DRAW_COUNT: Final = 4096

_SLOWDOWN_FACTOR: Final = 1 + 1e-12  # A finish time within it differs only by rounding.
QTables = dict[str, dict[tuple[int, ...], list[float]]]  # Q by node, state and action.


@final
class Report:
    """What the nearby fogs answer to one request: their resources Psi and response times Theta (eq. 3).

    A fog is accepting if the task may go to it and it would not drop it. `sufficient` holds those accepting actions
    whose fog would start it on arrival with a full grant (assumption 3 of section VI). One report serves all requests.
    """

    def __init__(self, scarce: float, plentiful: float, long_wait: float) -> None:
        self.scarce, self.plentiful, self.long_wait = scarce, plentiful, long_wait
        self.resources, self.times, self.rewards = vec[float](), vec[float](), vec[float]()
        self.is_accepting = vec[i64]()
        self.sufficient: list[int] = []
        self.levels: list[int] = []  # The state (eq. 4 and 6).
        self.cloud_time = 0.0

    def query_fogs(self, decision: Decision, fogs: list[Node], first_peer_action: int) -> None:
        """`fogs` ends with the peers, from `first_peer_action` on."""
        task, here, cloud, permitted = decision.task, decision.here, decision.cloud, decision.fogs
        created = task.created
        if len(self.rewards) <= len(fogs):
            zeros = [0.0] * (len(fogs) + 1)
            self.resources, self.times, self.rewards = vec[float](zeros), vec[float](zeros), vec[float](zeros)
            self.is_accepting = vec[i64]([0] * len(zeros))
        if len(self.levels) != len(fogs):
            self.levels = [0] * len(fogs)
        self.sufficient = []
        permitted_index = 0  # `permitted` is a subsequence of `fogs`.
        for action, fog in enumerate(fogs):
            is_permitted = fog is here or action >= first_peer_action
            if permitted_index < len(permitted) and permitted[permitted_index] is fog:
                is_permitted, permitted_index = True, permitted_index + 1
            arrival = decision.predicted_arrival(fog)
            start = decision._predict_start(fog, arrival, 0.0)
            psi = theta = 0.0
            if start < _INFINITY:  # A fog that would drop the task offers nothing, and adds nothing to the sums.
                if has_shared_cpu(fog) and fog.free_cpu < min(task.cpu_on(fog), fog.capacity):
                    finish, runtime = decision.predicted_finish(fog), task.runtime_on(fog)
                    if finish > (start + runtime) * _SLOWDOWN_FACTOR:  # The slowdown counts as a wait.
                        start = finish - runtime
                theta = start - created
                if not fog.queued:
                    memory_share = fog.free_memory / fog.memory if fog.memory < _INFINITY else 1.0
                    psi = min(fog.free_cpu / fog.capacity, memory_share)
                if (
                    is_permitted
                    and start <= arrival
                    and (fog.min_share == 1 or decision._predict_start(fog, arrival, 1.0) <= arrival)
                ):
                    self.sufficient.append(action)
            self.is_accepting[action] = i64(is_permitted and start < _INFINITY)
            self.resources[action] = psi
            self.times[action] = theta
            level = 0 if psi < self.scarce else 3 if psi < self.plentiful else 6
            self.levels[action] = (
                level if start <= arrival else level + 1 if start - arrival <= self.long_wait else level + 2
            )
        self.cloud_time = _INFINITY if cloud is None else decision.predicted_start(cloud) - created

    def list_accepting(self) -> list[int]:
        return [action for action in range(len(self.levels)) if self.is_accepting[action]]

    def compute_rewards(self, cap: float, floor: float, cloud_resources: float) -> None:
        """Fill `rewards` by eq. 11, with each ratio bounded since the other fogs' sum can be zero."""
        fog_count: i64 = len(self.levels)
        total_resources = total_time = 0.0
        for action in range(fog_count):
            total_resources += self.resources[action]
            total_time += self.times[action]
        for action in range(fog_count):
            psi, theta = self.resources[action], self.times[action]
            resource_ratio = _compute_ratio(psi, total_resources - psi, cap, floor)
            self.rewards[action] = resource_ratio - _compute_ratio(theta, total_time - theta, cap, floor)
        self.rewards[fog_count] = cloud_resources - _compute_ratio(self.cloud_time, total_time, cap, floor)


def _compute_ratio(own: float, others: float, cap: float, floor: float) -> float:
    ratio = own / (others if others > floor else floor)
    return ratio if ratio < cap else cap


def find_timely_fogs(world: World, decision: Decision, fogs: list[Node], actions: list[int]) -> list[int]:
    """Return those of `actions` whose fog meets the deadline with a full grant, or none if the cloud meets it.

    This is the latency branch of Fig. 5, for which the paper gives no rule.
    """
    if not actions:
        return []
    due = decision.task.due - estimate_downlink_time(world, decision.task)
    entry_time = decision.predicted_arrival(fogs[actions[0]])
    cloud = decision.cloud
    if cloud is not None and _meets_deadline(decision, cloud, entry_time, due):
        return []
    return [action for action in actions if _meets_deadline(decision, fogs[action], entry_time, due)]


def _meets_deadline(decision: Decision, node: Node, entry_time: float, due: float) -> bool:
    task, arrival = decision.task, decision.predicted_arrival(node)
    finish = estimate_finish_time(decision, node, decision.predicted_start(node, arrival, 1.0), task.runtime_on(node))
    return finish < _INFINITY and finish + estimate_wired_time(task, entry_time, arrival) <= due


@final
class QLearner:
    """Updates the Q values of one state. `rng` supplies the uniform draws of the exploration."""

    def __init__(self, alpha: float, beta: float, epsilon: float, rng: Any) -> None:
        self.alpha, self.beta, self.epsilon, self.rng = alpha, beta, epsilon, rng
        self.draws = vec[float]()
        self.values, self.rewards = vec[float](), vec[float]()  # Those of the allowed actions, unboxed.
        self.unused_draw_count: i64 = 0

    def take_draws(self, count: i64) -> i64:
        """Return the index in `draws` of the first of `count` new ones."""
        if self.unused_draw_count < count:
            self.unused_draw_count = max(count, _DRAW_COUNT)
            self.draws = vec[float](self.rng.random(self.unused_draw_count))
        self.unused_draw_count -= count
        return self.unused_draw_count

    def explore_index(self, greedy_index: i64, count: i64, draw_index: i64) -> i64:
        """Choose epsilon-greedily. Below epsilon, draw / epsilon is uniform again, so one draw serves twice."""
        draw = self.draws[draw_index]
        return i64(draw / self.epsilon * float(count)) if draw < self.epsilon else greedy_index

    def update_value(self, value: float, reward: float, next_value: float) -> float:
        """Return the new Q by eq. 20."""
        return (1 - self.alpha) * value + self.alpha * (reward + self.beta * next_value)

    def run_updates(self, q: list[float], rewards: vec[float], allowed: list[int], update_count: i64) -> int:
        """Run Algorithm 1: epsilon-greedy updates on the reported state. Return the greedy action."""
        count: i64 = len(allowed)
        first_draw = self.take_draws(update_count)
        if count == 1:  # Exploration has no other action to try.
            action = allowed[0]
            value, reward = q[action], rewards[action]
            for _ in range(update_count):
                value = self.update_value(value, reward, value)
            q[action] = value
            return action
        if len(self.values) < count:
            self.values, self.rewards = vec[float]([0.0] * int(count)), vec[float]([0.0] * int(count))
        values, allowed_rewards = self.values, self.rewards
        for index in range(count):
            action = allowed[index]
            values[index], allowed_rewards[index] = q[action], rewards[action]
        best = _find_best_index(values, count)
        best_value, runner_up_value = values[best], _find_runner_up_value(values, count, best)
        for draw_index in range(first_draw, first_draw + update_count):
            index = self.explore_index(best, count, draw_index)
            values[index] = value = self.update_value(values[index], allowed_rewards[index], best_value)
            if index == best:
                best_value = value
            elif value > runner_up_value:
                runner_up_value = value
            if best_value <= runner_up_value:  # Only then can the greedy action change.
                best = _find_best_index(values, count)
                best_value, runner_up_value = values[best], _find_runner_up_value(values, count, best)
        for index in range(count):
            q[allowed[index]] = values[index]
        return allowed[best]


def find_greedy_action(q: list[float], allowed: list[int]) -> int:
    """Eq. 19. Ties go to the first action: the node itself, then the nearest."""
    best = allowed[0]
    for action in allowed:
        if q[action] > q[best]:
            best = action
    return best


def _find_best_index(values: vec[float], count: i64) -> i64:
    """`find_greedy_action` on the first `count` of the unboxed `values`."""
    best: i64 = 0
    for index in range(1, count):
        if values[index] > values[best]:
            best = index
    return best


def _find_runner_up_value(values: vec[float], count: i64, best: i64) -> float:
    value = -_INFINITY
    for index in range(count):
        if index != best and values[index] > value:
            value = values[index]
    return value


@final
class HfcoAgents:
    """The agents of all nodes in one run of `policy`, whose parameters they copy and whose tables they update."""

    def __init__(self, policy: Any, world: World) -> None:
        self.world, self.report = world, Report(policy.scarce, policy.plentiful, policy.long_wait)
        self.learner = QLearner(policy.alpha, policy.beta, policy.epsilon, policy.rng)
        self.tables: QTables = policy.tables
        self.cap: float = policy.cap
        self.floor: float = policy.floor
        self.cloud_resources: float = policy.cloud_resources
        self.update_count: i64 = policy.updates
        self.is_frozen, self.is_online = bool(policy.frozen), bool(policy.mode == "online")
        self.admits_any, self.is_deadline_aware = bool(policy.admission == "any"), bool(policy.deadline_aware)
        self.has_peers: bool = world.scenario.has_peers
        self.untrained_nodes: set[str] = policy.untrained_nodes
        self.last_steps: dict[str, tuple[list[float], int, float]] = {}  # Online: each node's Q row, action and reward.

    def choose_node(self, decision: Decision, at_fog: bool) -> Answer:
        report, fogs, cloud = self.report, decision.neighbors, decision.cloud
        if at_fog:
            fogs.insert(0, decision.here)
        first_peer_action = len(fogs)
        if self.has_peers:
            fogs += decision.peers
        report.query_fogs(decision, fogs, first_peer_action)
        report.compute_rewards(self.cap, self.floor, self.cloud_resources)
        allowed, needs_full_grant = report.sufficient, False
        if self.admits_any:
            allowed = report.list_accepting() + ([] if self._is_cloud_excluded(decision) else [len(fogs)])
        elif not allowed:
            if self.is_deadline_aware:
                allowed = find_timely_fogs(self.world, decision, fogs, report.list_accepting())
                needs_full_grant = bool(allowed)
            if not allowed and report.cloud_time == _INFINITY:  # The cloud is absent, cut off or full.
                allowed = report.list_accepting()
            if not allowed and not self._is_cloud_excluded(decision):
                allowed = [*report.list_accepting(), len(fogs)] if cloud is not None and cloud.queued else [len(fogs)]
        decision.count_messages(len(fogs) + 2)
        if not allowed:
            return choose_fallback_node(decision)
        q = self._get_q_values(decision.here.name)
        action = self._choose_action(decision.here.name, q, allowed)
        if decision.recorded:
            nodes = fogs if cloud is None else [*fogs, cloud]
            reward_scores, q_scores = decision._begin_scores("reward"), decision._begin_scores("q")
            for index, scored_node in enumerate(nodes):
                reward_scores.add_score(scored_node, report.rewards[index])
            for index in allowed:
                q_scores.add_score(nodes[index], q[index])
        node = cloud if action == len(fogs) and cloud is not None else fogs[action]
        return Choice(node, 0.0, 1.0) if needs_full_grant else node

    def _is_cloud_excluded(self, decision: Decision) -> bool:
        """Return whether the cloud is absent, or would drop the task on arrival."""
        cloud = decision.cloud
        return cloud is None or (self.report.cloud_time == _INFINITY and decision.predicted_arrival(cloud) < _INFINITY)

    def _get_q_values(self, name: str) -> list[float]:
        table, state = self.tables.get(name), tuple(self.report.levels)
        q = None if table is None else table.get(state)
        if q is not None:
            return q
        if not self.is_frozen:
            return self.tables.setdefault(name, {}).setdefault(state, [0.0] * (len(state) + 1))
        if table is None:
            self.untrained_nodes.add(name)
        return [self.report.rewards[action] for action in range(len(state) + 1)]  # All that is known of a new state.

    def _choose_action(self, name: str, q: list[float], allowed: list[int]) -> int:
        learner = self.learner
        if self.is_frozen:
            return find_greedy_action(q, allowed)
        if not self.is_online:
            return learner.run_updates(q, self.report.rewards, allowed, self.update_count)
        if name in self.last_steps:
            last_q, last_action, reward = self.last_steps[name]
            last_q[last_action] = learner.update_value(last_q[last_action], reward, q[find_greedy_action(q, allowed)])
        greedy_index = allowed.index(find_greedy_action(q, allowed))
        action = allowed[learner.explore_index(greedy_index, len(allowed), learner.take_draws(1))]
        self.last_steps[name] = q, action, self.report.rewards[action]
        return action
