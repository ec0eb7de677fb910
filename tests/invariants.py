"""Invariants of every finished simulation of a fog network."""

from collections import defaultdict

import numpy as np
from numpy.testing import assert_allclose
from small import TIME_COLUMNS


def check_each_task_ends_once(run):
    tasks, events = run.tasks, run.events
    assert tasks["task"].tolist() == list(range(len(tasks)))
    assert tasks["created"].is_monotonic_increasing and events["time"].is_monotonic_increasing
    final_events = events[events["event"].isin(["completed", "dropped", "failed"])]
    assert sorted(final_events["task"]) == tasks["task"].tolist()
    assert sum(run.metrics[key] for key in ("done", "late", "dropped", "failed")) == run.metrics["tasks"]
    is_completed = tasks["status"].isin(["done", "late"])
    assert (np.diff(tasks.loc[is_completed, TIME_COLUMNS].to_numpy()) >= 0).all()
    assert tasks.loc[~is_completed, "completed"].isna().all()


def check_node_capacity(run):
    """Reconstruct each node's allocations from the task table, independently of the engine."""
    nodes = run.nodes.set_index("name")
    changes = defaultdict(list)
    for task in run.tasks.query("tier != 'cloud' and finished > started").itertuples():
        demand = nodes.at[task.node, "cpu_speed"] if np.isnan(task.cpu) else task.cpu
        share = task.cpu_granted / demand
        runtime = task.cycles / demand if np.isnan(task.runtime) else task.runtime
        assert abs(task.finished - task.started - runtime / share) <= 1e-6 * (1 + runtime / share)
        allocation = np.array([task.cpu_granted, np.nan_to_num(task.memory) * share])
        changes[task.node] += [(task.finished, 0, *-allocation), (task.started, 1, *allocation)]
    for node, node_changes in changes.items():
        cpu, memory = np.array(sorted(node_changes))[:, 2:].cumsum(axis=0).max(axis=0)
        assert cpu <= nodes.at[node, "capacity"]
        assert memory <= nodes.at[node, "memory"] * (1 + 1e-6)


def check_resources_are_released(world):
    """Read the engine's own state, since a view may show a stale report."""
    engine = world._engine
    assert (engine.unfinished_count, engine.held_count, engine.changed_resources) == (0, 0, {})
    for node in engine.router.nodes:
        cpu = node.cpu
        assert (cpu.size, cpu.queued_count, cpu.running_cpu, cpu.queued_cpu, node.inbound_cpu) == (0, 0, 0, 0, 0)
        assert (cpu.free_cpu, cpu.free_memory) == (cpu.capacity, cpu.memory)
        assert not any(link.size for link in (node.uplink, node.downlink, *node.links.values()))
        assert not (node.paused_tasks or node.meter.peer_transfers or getattr(cpu, "device_queues", None))
        assert node.battery is None or not node.battery.tasks


def check_links_are_fifo(run):
    queues = defaultdict(list)
    kinds = dict(zip(run.nodes["name"], run.nodes["kind"], strict=True))
    sizes = run.tasks[["input", "output"]].to_numpy()
    for hop in run.hops.itertuples():
        link = run.topology.edges[hop.source, hop.target]
        size = sizes[hop.task, int(kinds[hop.destination] == "device")]
        assert abs(hop.received - hop.sent - size / link["bandwidth"] - link["latency"]) < 1e-9
        queue_key = [
            name if kinds[other] != "device" else None
            for name, other in ((hop.source, hop.target), (hop.target, hop.source))
        ]
        queues[tuple(queue_key)].append((hop.sent, hop.cleared, hop.queued))
    for messages in queues.values():
        sent, cleared, queued = np.array(sorted(messages)).T
        assert (np.diff(queued) >= 0).all()
        assert_allclose(sent, np.maximum(queued, np.append(0, cleared[:-1])))


def check_nothing_idles(world):
    """Check the present state: no CPU could start the head of its queue, and no link idles with a message waiting."""
    for node in world._engine.router.nodes:
        cpu = node.cpu
        if cpu.queued_count and cpu.slot_start is None:
            running = cpu.list_activities()
            devices = {execution.task.device_index for execution in running} if hasattr(cpu, "device_queues") else ()
            head = next((item for item in cpu.list_waiting() if item.task.device_index not in devices), None)
            if head is not None and len(running) < cpu.max_running:
                free_cpu = cpu.capacity - sum(execution.cpu_held for execution in running)
                free_memory = cpu.memory - sum(execution.memory_held for execution in running)
                lacks_cpu = not cpu.is_shared and free_cpu < head.cpu_demand * head.min_share * (1 + 1e-9)
                assert lacks_cpu or free_memory < head.task.memory * head.min_share * (1 + 1e-9), node.name
        for link in () if world.scenario.time_slot else (node.uplink, node.downlink, *node.links.values()):
            transfers = link.list_activities()
            if not link.waits_until_cleared and not all(transfer.sent <= world.now for transfer in transfers):
                assert any(item.sent <= world.now and not item.cleared < world.now for item in transfers), node.name


def check_executions(run, groups):
    """Check each node's segments against its capacity and its sharing rule. `groups` has each group's scenario keys."""
    nodes, is_slotted = run.nodes.set_index("name"), bool(run.manifest["scenario"].get("time_slot"))
    for name, segments in run.executions.query("end > start").groupby("node", observed=True):
        group, capacity = groups[nodes.at[name, "group"]], nodes.at[name, "capacity"]
        start, end, cpu, cycles = segments[["start", "end", "cpu", "cycles"]].to_numpy().T
        times = np.unique([start, end])
        is_running = (start[:, None] <= times[:-1]) & (end[:, None] > times[:-1])
        total_cpu = cpu @ is_running
        assert is_running.sum(axis=0).max() <= (group.get("max_running") or np.inf), name
        if group.get("sharing", "none") == "none":
            assert total_cpu.max() <= capacity, name
        if group.get("sharing") == "per-device":
            devices = run.tasks["device"].to_numpy()[segments["task"]]
            assert all(is_running[devices == device].sum(axis=0).max() == 1 for device in set(devices)), name
        offered_cycles = cpu * (is_running @ (np.diff(times) / np.maximum(1, total_cpu / capacity)))
        assert_allclose(np.minimum(cycles, offered_cycles) if is_slotted else offered_cycles, cycles, 1e-6, 1)


def check_work_is_conserved(run):
    """A completed task that lost no attempt has run exactly its cycles, or its runtime at its demand."""
    tasks, segments = run.tasks, run.executions
    speeds = run.nodes.set_index("name")["cpu_speed"][segments["node"]].to_numpy()
    demands = tasks["cpu"].to_numpy()[segments["task"]]
    totals = [
        np.bincount(segments["task"], weights, len(tasks))
        for weights in (segments["cycles"], segments["cycles"] / np.where(np.isnan(demands), speeds, demands))
    ]
    is_whole = tasks["completed"].notna() & (tasks.get("retries", 0) == 0)
    for column, total in zip(("cycles", "runtime"), totals, strict=True):
        rows = is_whole & tasks[column].notna()
        assert_allclose(total[rows], tasks.loc[rows, column], 1e-6, 1e-9)


def check_energy_adds_up(run, world):
    """The tasks' energies equal the nodes' meters and the segments' cycles, and an empty battery has given its all."""
    nodes = world._engine.router.nodes
    for kind in ("device", "fog"):
        if f"energy_{kind}" in run.tasks:
            metered = sum(node.meter.activity_energy for node in nodes if node.view.kind == kind)
            assert_allclose(run.tasks[f"energy_{kind}"].sum(), metered, 1e-9, 1e-12)
    cycles = run.executions.groupby("node", observed=True)["cycles"].sum()
    depletion_times = dict(run.table("depletions").to_numpy()) if "depletions" in run.table_names else {}
    for node in nodes:
        meter = node.meter
        if node.view.kind == "fog" and not meter.kappa:
            assert_allclose(meter.activity_energy, cycles.get(node.name, 0) * meter.cycle_energy, 1e-6, 1e-12)
        if node.battery is not None:
            energy = meter.activity_energy + meter.idle_power * depletion_times.get(node.name, world.now)
            assert energy <= node.battery.capacity * (1 + 1e-9)
            assert node.is_up or energy >= node.battery.capacity * (1 - 1e-9)
