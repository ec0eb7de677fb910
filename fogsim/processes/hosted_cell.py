"""A cell whose server is a fog."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import simpy
from simpy.events import ProcessGenerator

from fogsim.cell.arrays import BoolArray, FloatArray
from fogsim.cell.draws import CellSamples
from fogsim.cell.policy import CellPolicy
from fogsim.cell.slot import Slot
from fogsim.cell.station import BaseStation
from fogsim.engine.engine import Engine
from fogsim.engine.state import NodeState
from fogsim.errors import Problem, ScenarioError, format_suggestion
from fogsim.processes.cell_task import CellTask, SlotTaskGroup, compute_free_speed
from fogsim.processes.workload.generation import make_request_columns
from fogsim.records.schema import Columns
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.cell import Cell
from fogsim.topology.layout import Layout


def add_cell_users(layout: Layout, cell: Cell, draws: CellSamples) -> Layout:
    """Return `layout` with the users of a hosted `cell` as devices at its host."""
    fog_names = layout.nodes.loc[layout.nodes["kind"] == "fog", "name"].tolist()
    if cell.host not in fog_names:
        cause = f"no fog is named '{cell.host}'; {format_suggestion(cell.host, fog_names)}"
        raise ScenarioError(Problem(cause, f"cells.{cell.name}.host"))
    host_index, members = fog_names.index(cell.host), range(len(layout.nodes), len(layout.nodes) + cell.users)
    speeds = np.maximum(np.rint(draws.local_speed), 1)
    users = layout.nodes.iloc[[host_index] * cell.users].assign(
        name=[f"{cell.name}-{index}" for index in range(cell.users)],
        kind="device",
        group=cell.name,
        cpus=1.0,
        cpu_speed=speeds,
        capacity=speeds,
        memory=math.inf,
    )
    nodes = pd.concat([layout.nodes, users.drop(columns="parent", errors="ignore")], ignore_index=True)
    if not nodes["name"].is_unique:
        raise ScenarioError(Problem("its users would have the names of other nodes; rename it", f"cells.{cell.name}"))
    links = pd.DataFrame({"source": members, "target": host_index, "kind": "access", "latency": 0.0})
    links = pd.concat([layout.links, links], ignore_index=True)
    return replace(layout, nodes=nodes, links=links, members=layout.members | {cell.name: members})


class HostedStation(BaseStation):
    """Its `users` are devices of the fog network, and its tasks are real ones there.

    A slot lasts until all its tasks have ended, so that no work carries over, as in a cell that stands alone.
    """

    def __init__(
        self, env: simpy.Environment, cell: Cell, policy: CellPolicy, scenario: Scenario, draws: CellSamples,
        engine: Engine, users: list[NodeState],
    ) -> None:  # fmt: skip
        super().__init__(env, cell, policy, scenario.seed, draws)
        self.engine, self.users, self.host = engine, users, users[0].neighbors[0]
        self.duration = scenario.duration or 0.0
        self._slot_start_times = np.zeros(cell.slot_count)
        self._first_task_ids = np.zeros(cell.slot_count, np.int64)
        self._end_time = 0.0

    @property
    def notices(self) -> list[str]:
        outlasts = (
            self._end_time > self.duration and self.engine.created_count > self._decided_slot_count * self.cell.users
        )
        notice = (
            f"{self.cell.name}: its slots went on until {self._end_time:.0f} s, but the devices created no tasks after "
            f"the duration of {self.duration:g} s; lengthen that, or the later slots find an idle host"
        )
        return super().notices + [notice] * outlasts

    def prepare_slot(self, index: int) -> None:
        if self.cell.server_speed.free:
            self.draws.server_speed[index] = compute_free_speed(self.host.cpu, [])

    def serve_slot(self, slot: Slot, offloaded: BoolArray, rates: FloatArray, delays: FloatArray) -> ProcessGenerator:
        env, engine, start_time, completion = self.env, self.engine, self.env.now, self.env.event()
        self._slot_start_times[slot.index], self._first_task_ids[slot.index] = start_time, engine.created_count
        server_speed = 0.0 if self.cell.server_speed.free else self.draws.server_speed.item(slot.index)
        group = SlotTaskGroup(self.host.cpu, server_speed, completion.succeed)
        rows = zip(self.users, slot.cycles.tolist(), slot.input.tolist(), strict=True)
        tasks = [CellTask(user, cycles, input_size, group) for user, cycles, input_size in rows]
        offloaders = offloaded.nonzero()[0].tolist()
        group.offloaded_tasks, group.unfinished_count = [tasks[user] for user in offloaders], len(tasks)
        for task in tasks:
            engine.register_task(task)
        for task, rate in zip(tasks, rates.tolist(), strict=True):
            if rate:
                task.device.uplink.bandwidth = rate
                engine.send_request(task, self.host)
            else:
                engine.submit_task(task)
        local_delays = slot.local_delays.tolist()
        yield completion & env.timeout(max(local_delays))
        for user in offloaders:
            # A user whose task is dropped or lost has waited until then, and counts as running it locally.
            delays[user] = tasks[user].ended - start_time + (0.0 if tasks[user].completed >= 0 else local_delays[user])
        self._end_time = env.now

    def get_requests(self, app_index: int) -> Columns:
        """Return the request columns of the cell's tasks so far, with their ids as `task`."""
        slot_count, user_count = self._decided_slot_count, self.cell.users
        given = {"cycles": self.draws.cycles[:slot_count].ravel(), "input": self.draws.input[:slot_count].ravel()}
        given |= dict.fromkeys(("output", "priority"), np.zeros(slot_count * user_count))
        device = np.tile(np.array([user.index for user in self.users], np.int32), slot_count)
        created = self._slot_start_times[:slot_count].repeat(user_count)
        columns = make_request_columns(created, device, np.full(len(device), app_index, np.int32), given)
        return columns | {"task": (self._first_task_ids[:slot_count, None] + np.arange(user_count)).ravel()}
