"""F-RAN, adapted from Yousefpour, Ishigaki, Gour and Jue, IEEE Internet of Things Journal, 2018."""

from fogsim.engine.choice import Answer
from fogsim.engine.decision import Decision
from fogsim.importers.quantities import Seconds
from fogsim.policies.fog.plain import Nearest
from fogsim.policies.fog.plain_steps import keep_or_forward_task


class Fran(Nearest):
    """The nearest fog accepts a task whose predicted wait is at most `threshold`, and otherwise forwards it."""

    def __init__(self, threshold: Seconds = 0.0) -> None:
        self.threshold = threshold

    def at_fog(self, decision: Decision) -> Answer:
        return keep_or_forward_task(decision, self.threshold)
