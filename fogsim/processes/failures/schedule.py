"""Starts a SimPy process for each fog or link that can fail."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np
from simpy.events import ProcessGenerator

from fogsim.engine.engine import Engine
from fogsim.engine.outages import set_fog_state, set_link_state
from fogsim.engine.state import FOG, NodeState
from fogsim.errors import Problem, ScenarioError, format_suggestion
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.processes.failures.outage_limit import Interval, OutageLimit
from fogsim.records.outage_log import OutageLog
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.failures import Failures
from fogsim.scenario.streams import make_random_stream
from fogsim.topology.layout import Layout

# A fog, a device for its access link, or the two ends of a wired link.
Component = tuple[NodeState, NodeState | None]


class FailureProcesses:
    def __init__(
        self, env: SimulationEnvironment, engine: Engine, scenario: Scenario, layout: Layout, log: OutageLog
    ) -> None:
        self.env, self.engine, self.seed, self.log = env, engine, scenario.seed, log
        self.limit = OutageLimit(engine, scenario.duration or 0.0)
        self.known_names: dict[tuple[str, frozenset[str]], list[str]] = {}  # By key and an outage's `of`.
        self.matched_selectors: set[tuple[str, frozenset[str]]] = set()
        nodes = engine.router.nodes
        for fogs in scenario.fogs:
            if fogs.failures:
                components = [(nodes[index], None) for index in layout.members[fogs.name]]
                self._start_processes(fogs.failures, f"fogs.{fogs.name}", components)
        for kind, settings in (("backbone", scenario.links.backbone), ("cloud", scenario.links.cloud)):
            if settings.failures:
                ends = layout.links.loc[layout.links["kind"] == kind, ["source", "target"]].to_numpy().tolist()
                self._start_processes(settings.failures, f"links.{kind}", [(nodes[a], nodes[b]) for a, b in ends])
        for devices in scenario.devices:
            if failures := scenario.get_access_link(devices).failures:
                components = [(nodes[index], None) for index in layout.members[devices.name]]
                self._start_processes(failures, "links.access", components)
        self._check_names()

    def _start_processes(self, failures: Failures, key: str, components: Iterable[Component]) -> None:
        listed: dict[frozenset[str], list[Interval]] = {}
        for outage in failures.outages:
            listed.setdefault(frozenset(outage.of), []).append((outage.at, outage.at + outage.lasts))
        all_names = []
        for node, other in components:
            names = [node.name] if other is None else [node.name, other.name]
            # A link is selected by both its ends, or by one for all the links there.
            selectors = {frozenset(), frozenset(names), *(frozenset([name]) for name in names)}
            self.matched_selectors |= {(key, selector) for selector in selectors if selector in listed}
            all_names += names
            intervals: Iterable[Interval] = sorted(each for selector in selectors for each in listed.get(selector, ()))
            if failures.up and failures.down:
                random_intervals = _draw_intervals(failures, make_random_stream(self.seed, "failures", *names))
                intervals = heapq.merge(intervals, self.limit.watch_intervals(random_intervals, failures, key))
            if other is None and node.tier == FOG:
                node.used_links, self.engine.tracks_links = {}, True
            else:
                self.log.fallible_link_count += 1
            self.env.process(self._run_outages(node, other, iter(intervals)))
        for selector in listed:
            self.known_names.setdefault((key, selector), []).extend(all_names)

    def _check_names(self) -> None:
        for (key, selector), names in self.known_names.items():
            if selector and (key, selector) not in self.matched_selectors:
                unknown_names = sorted(selector - set(names))
                hint = (
                    format_suggestion(unknown_names[0], dict.fromkeys(names))
                    if unknown_names
                    else "no link joins these two"
                )
                cause = f"nothing here is named {' and '.join(sorted(selector))}; {hint}"
                raise ScenarioError(Problem(cause, f"{key}.failures"))

    def _set_state(self, node: NodeState, other: NodeState | None, is_up: bool) -> None:
        if other is None and node.tier == FOG:
            set_fog_state(self.engine, node, is_up)
        else:
            set_link_state(self.engine, node, other, is_up)

    def _run_outages(self, node: NodeState, other: NodeState | None, intervals: Iterator[Interval]) -> ProcessGenerator:
        env, interval = self.env, next(intervals, None)
        while interval is not None:
            down, up = interval
            if down > env.now:
                yield env.timeout(down - env.now)
            if env.end_time is not None:
                return
            index = self.log.record_start(node.index, -1 if other is None else other.index, env.now)
            self._set_state(node, other, False)
            yield env.timeout(max(0.0, up - env.now))
            # Overlapping intervals merge as time passes, since a listed outage can cover any number of random ones.
            while env.end_time is None and (interval := next(intervals, None)) is not None and interval[0] <= up:
                if interval[1] > up:
                    up = interval[1]
                    yield env.timeout(max(0.0, up - env.now))
            if env.end_time is not None:
                return
            self.log.record_end(index, env.now)
            self._set_state(node, other, True)


def _draw_intervals(failures: Failures, rng: np.random.Generator) -> Iterator[Interval]:
    assert failures.up and failures.down
    time = 0.0
    while True:
        periods = np.column_stack([failures.up.sample(rng, 16), failures.down.sample(rng, 16)])
        times = (time + periods.cumsum()).reshape(-1, 2).tolist()
        yield from map(tuple, times)
        time = times[-1][1]
