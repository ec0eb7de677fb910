"""An example policy. The scenario's `policy` section sets its constructor's parameters."""

import fogsim


class ShortestQueue(fogsim.Policy):
    """Choose the nearby fog with the fewest tasks, and forward to the cloud if the wait would exceed `max_wait`."""

    def __init__(self, max_wait: fogsim.Seconds = 0.5) -> None:
        self.max_wait = max_wait

    def at_device(self, decision: fogsim.Decision) -> fogsim.Node:
        # decision.fogs are the candidate fogs, nearest first. A device that reaches only peers has none.
        return min(decision.fogs or decision.peers, key=lambda node: node.queued + node.running)

    def at_fog(self, decision: fogsim.Decision) -> fogsim.Node:
        # decision.cloud is None in a scenario with 'cloud: none'.
        if decision.cloud is not None and decision.predicted_wait(decision.here) > self.max_wait:
            return decision.cloud
        return decision.here
