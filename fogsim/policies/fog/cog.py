"""COG, adapted from Shah-Mansouri and Wong, IEEE Internet of Things Journal, 2018."""

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.engine.policy import Policy
from fogsim.engine.views import Node, Task
from fogsim.importers.quantities import Number
from fogsim.policies.fog.candidates import choose_fallback_node, list_edge_nodes
from fogsim.policies.fog.estimates import estimate_finish_time, has_shared_cpu


def compute_relative_demand(task: Task, node: Node) -> float:
    """Return the CPU demand of `task` and of the running, waiting and in-flight tasks of `node`, over its capacity."""
    return (node.running_cpu + node.queued_cpu + node.inbound_cpu + task.cpu_on(node)) / node.capacity


class Cog(Policy):
    """One best response under a processor-sharing cost: the fog or peer with the lowest demand, or the cloud."""

    def __init__(self, energy_weight: Number = 0.0) -> None:
        self.energy_weight = energy_weight  # Seconds per joule of device energy.

    def at_device(self, decision: Decision) -> Answer:
        task, cloud, here = decision.task, decision.cloud, decision.here
        nodes = [node for node in list_edge_nodes(decision) if task.fits(node)]
        if not nodes:
            return choose_fallback_node(decision)
        # Relative to capacity, since absolute demand would favour small fogs.
        best = min(nodes, key=lambda node: compute_relative_demand(task, node))
        arrival_time = decision.predicted_arrival(best)
        best_time = task.runtime_on(best) * max(1.0, compute_relative_demand(task, best))
        if cloud is not None and task.fits(cloud):
            cloud_time = task.runtime_on(cloud) + (decision.predicted_start(cloud) - arrival_time)
            if has_shared_cpu(cloud):
                cloud_time = decision.predicted_finish(cloud) - arrival_time
            if cloud_time < best_time:
                best, best_time = cloud, cloud_time
        if self.energy_weight and task.fits(here):
            # The upload energy is about equal for all targets, so it only affects whether to offload.
            local_finish_time = estimate_finish_time(
                decision, here, decision.predicted_start(here), task.runtime_on(here)
            )
            saved_energy = decision.predicted_device_energy(best) - decision.predicted_device_energy(here)
            return here if local_finish_time - self.energy_weight * saved_energy < arrival_time + best_time else best
        return best
