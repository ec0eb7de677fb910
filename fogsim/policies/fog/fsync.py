"""FSYNC, adapted from Wang, Zhou, Liu, Bhuiyan, Wang and Jia, IEEE Internet of Things Journal, 2019."""

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.importers.quantities import Count
from fogsim.policies.fog.candidates import choose_fallback_node
from fogsim.policies.fog.plain import Nearest


class Fsync(Nearest):
    """The nearest fog accepts a task if fewer than `buffer` are queued, and otherwise sends it to the cloud."""

    def __init__(self, buffer: Count = 1) -> None:
        self.buffer = buffer

    def at_fog(self, decision: Decision) -> Answer:
        here = decision.here
        return here if here.queued < self.buffer and decision.task.fits(here) else choose_fallback_node(decision)
