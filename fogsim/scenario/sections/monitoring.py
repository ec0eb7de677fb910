"""The reports through which policies see other nodes."""

from typing import Annotated

from fogsim.importers.quantities import Positive, Seconds
from fogsim.scenario.sections.section import Section


class Monitoring(Section):
    """Each node reports its state every `period`, and a report arrives after `latency`."""

    period: Annotated[Seconds, Positive]
    latency: Seconds = 0.0
