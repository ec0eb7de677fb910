"""Constructs a scenario's fog network, and collects its results when it has ended."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from fogsim.cell.draws import CellSamples
from fogsim.cell.station import BaseStation
from fogsim.engine.battery import Battery
from fogsim.engine.decision_log import DecisionLog
from fogsim.engine.engine import Engine
from fogsim.engine.policy import bind_hooks
from fogsim.engine.subtasks import PartSplitter
from fogsim.engine.task_source import AppSettings, TaskSource
from fogsim.engine.world import World
from fogsim.experiment.node_builder import NodeBuilder
from fogsim.kernel.environment import SimulationEnvironment
from fogsim.kernel.time_slots import TimeSlots
from fogsim.policies.registry import create_policy
from fogsim.processes.failures.schedule import FailureProcesses
from fogsim.processes.fog_network import FogNetwork
from fogsim.processes.hosted_cell import HostedStation, add_cell_users
from fogsim.processes.mobility.geography import Geography
from fogsim.processes.monitoring import Monitor
from fogsim.processes.workload.generation import Workload
from fogsim.records.recorder import Recorder
from fogsim.records.schema import Columns
from fogsim.resources.queued_cpu import QueuedCpu
from fogsim.results.collection.collector import ResultCollector
from fogsim.results.collection.decisions import build_decision_table
from fogsim.results.collection.policy_metrics import check_metric_names
from fogsim.results.run import Table
from fogsim.results.tables import get_node_names
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.cell import Cell
from fogsim.topology.layout import build_layout
from fogsim.topology.rates import add_rate_columns


class NetworkModel:
    """The engine of one run with its resources and processes. Every choice of a model's class is made from here."""

    def __init__(self, env: SimulationEnvironment, scenario: Scenario, trace: bool, record_decisions: bool) -> None:
        self.env, self.scenario = env, scenario
        env.event_queue.time_slots = TimeSlots(scenario.time_slot) if scenario.time_slot else None
        policy, layout = create_policy(scenario.policy), build_layout(scenario)
        self.workload = Workload(scenario, layout.members)
        draws = {cell.name: CellSamples(cell, scenario.seed) for cell in scenario.hosted_cells}
        for cell in scenario.hosted_cells:
            layout = add_cell_users(layout, cell, draws[cell.name])
        records_usage = scenario.has_power_model or scenario.has_prices
        if records_usage:
            add_rate_columns(scenario, layout)
        self.layout, self.geography = layout, Geography(env.event_queue, scenario, layout)

        self.collector = collector = ResultCollector(layout, scenario, trace)
        self.decision_log = DecisionLog() if record_decisions else None
        self.engine = engine = Engine(
            env.event_queue,
            Recorder(collector.load_monitor, collector.backlog_monitor, collector.consume_batch),
            self.decision_log,
            bind_hooks(policy, scenario.policy.label or scenario.policy.name),
            scenario.warmup,
            scenario.retries.limit,
            scenario.retries.delay,
            records_usage,
            not scenario.has_plain_executions,
        )
        engine.splitter = PartSplitter() if scenario.has_subtasks else None
        NodeBuilder(engine, scenario, layout, self.geography, self.workload.runtime_groups).build_network()

        self.world = World(env, engine, scenario, layout, self.workload if policy.clairvoyant else None)
        self.source = TaskSource(engine, self._iter_blocks(), self._list_app_settings())
        self.fog_network = FogNetwork(env, engine, self.world, policy, self.source)
        self._attach_batteries()
        self._start_monitoring()
        if scenario.has_failures:
            FailureProcesses(env, engine, scenario, layout, self.collector.outage_log)
        self._draws = draws

    def _list_app_settings(self) -> list[AppSettings]:
        apps = {name: app for app in self.scenario.apps for name in app.task_names}
        apps |= {app.name: app for app in self.scenario.apps}
        return [
            AppSettings(name, apps[name].on_deadline == "drop", apps[name].divisible) for name in self.workload.apps
        ]

    def _attach_batteries(self) -> None:
        for group in self.scenario.devices:
            for index in self.layout.members[group.name] if group.battery else ():
                device = self.engine.router.nodes[index]
                device.battery = Battery(self.engine, device, group.battery or 0.0, self.collector.record_depletion)

    def _start_monitoring(self) -> None:
        """The nodes that report are those that can run another node's task on a finite CPU."""
        scenario, engine = self.scenario, self.engine
        if monitoring := scenario.monitoring:
            nodes = [node for node in engine.router.nodes if isinstance(node.cpu, QueuedCpu) and node.cpu.capacity]
            peer_groups = {group.name for group in scenario.devices if scenario.has_peers}
            nodes = [node for node in nodes if node.view.kind != "device" or node.group in peer_groups]
            counted_period = scenario.warmup, scenario.duration or 0.0
            Monitor(self.env, engine.recorder, nodes, monitoring.period, monitoring.latency, counted_period)

    def make_hosted_station(self, cell: Cell) -> HostedStation:
        users = [self.engine.router.nodes[index] for index in self.layout.members[cell.name]]
        draws = self._draws[cell.name]
        return HostedStation(self.env, cell, create_policy(cell.policy), self.scenario, draws, self.engine, users)

    def _iter_blocks(self) -> Iterator[Columns]:
        for block in self.workload:
            self.collector.append_requests(block)
            yield block

    @property
    def notices(self) -> list[str]:
        return [*self.layout.notices, *self.workload.notices]

    def collect_results(self, stations: list[BaseStation]) -> tuple[dict[str, Table], dict[str, float], list[str]]:
        """Return the tables, the metrics and the notices of stability."""
        recorder, apps = self.engine.recorder, list(self.workload.apps)
        recorder.flush_records()
        self.workload.assigned_traces.clear()  # The model is a reference cycle, so it can outlive its run.
        cell_requests = []
        for station in stations:
            if isinstance(station, HostedStation) and self.collector.task_table:
                apps += [station.cell.name] * (station.cell.name not in apps)
                cell_requests.append(station.get_requests(apps.index(station.cell.name)))
        tables, metrics, notices = self.collector.finish_run(apps, cell_requests, self.source.list_skipped_rows())
        if "tasks" in tables and self.scenario.has_mobility:
            tables["tracks"] = self._build_track_table
        if self.decision_log:
            tables["decisions"] = partial(build_decision_table, *self.decision_log.take_records(), self.layout.nodes)
        policy_metrics = self.fog_network.get_policy_metrics()
        check_metric_names(policy_metrics, self.engine.hooks.name)
        return tables, policy_metrics | metrics | {"control_messages": recorder.control_message_count}, notices

    def _build_track_table(self) -> pd.DataFrame:
        table = self.geography.build_track_table(self.env.end_time or 0.0)
        return table.assign(device=get_node_names(table["device"].to_numpy(), self.layout))
