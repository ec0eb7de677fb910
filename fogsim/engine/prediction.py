"""What would happen to a task on each route, from the state that the deciding node sees."""

from __future__ import annotations

from typing import final

from fogsim.engine.choice import Choice
from fogsim.engine.router import Router, get_peer_index
from fogsim.engine.state import DEVICE, NodeState, TaskState, Usage
from fogsim.engine.views import Node
from fogsim.errors import PolicyError
from fogsim.kernel.event_queue import INFINITY
from fogsim.resources.link import Link


def get_chosen_cpu(task: TaskState, choice: Choice) -> float:
    """Return the demand that `choice` sets, in whole hertz, or 0 if it sets none."""
    if choice.cpu is None:
        return 0.0
    if not task.cycles >= 0:
        raise PolicyError(f"a Choice sets cpu for task {task.id}, whose runtime is fixed; give its app cycles instead")
    return choice.cpu // 1


def get_power_scale(task: TaskState, choice: Choice) -> float:
    """Return the transmit power that `choice` sets, divided by the device's usual one."""
    if choice.transmit_power is None:
        return 1.0
    device = task.device
    if task.node is not device or choice.node is device.view:
        cause = f"the task is at {task.node.name} and goes to {choice.node.name}, so its device sends nothing"
    elif device.uplink.rate_model is None:
        cause = f"{device.name} has no Shannon link; set links.access.model to shannon"
    elif not device.meter.transmit_power:
        cause = f"{device.name} has no power to compare it with; set devices.power.transmit"
    else:
        return choice.transmit_power / device.meter.transmit_power
    raise PolicyError(f"a Choice sets transmit_power for task {task.id}, but {cause}")


def _get_equivalent_size(link: Link, peer: int, size: float, power_scale: float) -> float:
    """Return the size that takes as long at the usual transmit power as `size` does at `power_scale` times it."""
    if power_scale == 1 or link.rate_model is None:
        return size
    return size * link.get_nominal_rate(peer) / link.rate_model.get_scaled_rate(peer, power_scale)


def predict_arrival_time(
    router: Router, task: TaskState, source: NodeState, destination: NodeState, time: float, power_scale: float
) -> float:
    """Return when the request of `task` would reach `destination`, or infinity if there is no route."""
    while source is not destination:
        target = router.find_next_hop(source, destination, task.input)
        if target is None:
            return INFINITY
        link = router.get_link(source, target)
        peer = get_peer_index(source, target, link)
        size = task.input if power_scale == 1 else _get_equivalent_size(link, peer, task.input, power_scale)
        time, source, power_scale = link.predict_completion(size, time, peer), target, 1.0
    return time


@final
class Placement:
    """A task at `source`, and one choice for it."""

    def __init__(self, router: Router, task: TaskState, source: NodeState, choice: Node | Choice) -> None:
        self.router, self.task, self.source = router, task, source
        conditions = choice if isinstance(choice, Choice) else Choice(choice)
        self.node = node = conditions.node._state
        self.not_before, self.min_share = conditions.not_before, conditions.min_share
        self.cpu_demand = get_chosen_cpu(task, conditions) or node.cpu.get_demand(task)
        self.power_scale = get_power_scale(task, conditions)
        if node is source and isinstance(choice, Node):  # Keeping a task retains its earlier conditions.
            self.not_before, self.min_share, self.cpu_demand = task.not_before, task.min_share, task.get_demand_on(node)

    def predict_finish_time(self, now: float) -> float:
        task, node = self.task, self.node
        arrival = predict_arrival_time(self.router, task, self.source, node, now, self.power_scale)
        if arrival == INFINITY or not node.cpu.capacity:
            return INFINITY
        cpu = node.cpu if node is self.source else node.get_visible_cpu()
        queue_time = max(self.not_before, arrival + node.startup_time)
        return cpu.predict_finish_time(task, self.cpu_demand, queue_time, self.min_share)

    def predict_return_time(self, time: float) -> float:
        """Return when the result would reach the device, if it leaves at `time`."""
        router, task, source, device = self.router, self.task, self.node, self.task.device
        if not task.output or source is device or time == INFINITY:
            return time
        exit_node: NodeState | None = source
        if source.tier != DEVICE:
            is_at_device = self.source is device
            exit_node = (
                router.find_next_hop(device, source, task.input) if is_at_device else router.select_exit_fog(task)
            )
        while source is not device and exit_node is not None:
            target = device if source is exit_node else router.find_fastest_next_hop(source, exit_node, task.output)
            if target is None:
                break
            link = router.get_link(source, target)
            time, source = link.predict_completion(task.output, time, get_peer_index(source, target, link)), target
        return time if source is device else INFINITY

    def predict_usage(self) -> Usage:
        router, task, source, node, usage = self.router, self.task, self.source, self.node, Usage()
        if node.cpu.capacity:
            runtime = node.cpu.get_runtime(task, self.cpu_demand)
            if runtime == INFINITY:
                usage.device_energy = usage.cost = INFINITY
            else:
                usage.add_execution(node, self.cpu_demand, self.cpu_demand * runtime, 1.0)
        if source is not task.device:
            self._add_transfer(usage, router.select_exit_fog(task), task.device, task.output, 1.0)
        power_scale = self.power_scale
        while source is not node:
            target = router.find_next_hop(source, node, task.input)
            if target is None:
                usage.device_energy = INFINITY if source is task.device else usage.device_energy
                break
            self._add_transfer(usage, source, target, task.input, power_scale)
            self._add_transfer(usage, target, source, task.output, 1.0)
            source, power_scale = target, 1.0
        return usage

    def _add_transfer(
        self, usage: Usage, source: NodeState, target: NodeState, size: float, power_scale: float
    ) -> None:
        link = self.router.get_link(source, target)
        peer = get_peer_index(source, target, link)
        airtime = _get_equivalent_size(link, peer, size, power_scale) / link.get_rate(peer)
        usage.add_transfer(source, target, link, size, airtime, power_scale)
