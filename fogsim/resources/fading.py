"""Block fading: a radio path's gain is constant within a block of `coherence_time`, and independent between blocks."""

from __future__ import annotations

import math
from collections.abc import Callable
from hashlib import blake2b
from typing import Final, cast, final

from fogsim.kernel.event_queue import INFINITY, EventQueue
from fogsim.kernel.heap import CallbackEvent
from fogsim.resources.fair_share import FairShare, Flow
from fogsim.resources.shared_link import LinkFlow

# After this many blocks a flow continues at its mean rate, which bounds its cost. A block's rate has a coefficient of
# variation of at most 1, so for n blocks the omitted standard deviation is sqrt(n - 1000) / n <= 1.6% of the duration.
MAX_FADING_BLOCKS: Final = 1000


def compute_fading_gain(seed: int, device_name: str, fog_name: str, block_index: int) -> float:
    """Return the Rayleigh power gain, exponential with mean 1, between a device and a fog in one block.

    A hash is a counter-based random generator: no draw depends on which others were made.
    """
    digest = blake2b(f"{seed}\0{device_name}\0{fog_name}\0{block_index}".encode(), digest_size=6).digest()
    return -math.log((int.from_bytes(digest, "little") + 0.5) / 2**48)


@final
class FadingChannel(FairShare):
    """One direction of a device's radio. It has an event at each block boundary while a flow is subject to fading."""

    def __init__(
        self, event_queue: EventQueue, coherence_time: float, compute_gain: Callable[[int, int], float],
        compute_rate: Callable[[float], float],
    ) -> None:  # fmt: skip
        """`compute_gain` takes a fog's index and a block index. `compute_rate` takes a received power."""
        super().__init__(event_queue)
        self.coherence_time, self.compute_gain, self.compute_rate = coherence_time, compute_gain, compute_rate
        self.last_blocks: dict[Flow, int] = {}  # The index of the last block in which each flow is subject to fading.
        self.block_index = 0
        self.block_end = INFINITY  # The time of the pending boundary event, if there is one.
        self.gains: dict[int, float] = {}  # In the current block, by fog index.

    def add_flow(self, flow: Flow) -> None:
        if self.block_end == INFINITY:
            self._start_block(math.floor(self.event_queue.now / self.coherence_time))
        self.last_blocks[flow] = self.block_index + MAX_FADING_BLOCKS - 1
        flow.speed = self._compute_speed(cast(LinkFlow, flow))
        super().add_flow(flow)

    def detach_flow(self, flow: Flow) -> None:
        self.last_blocks.pop(flow, None)
        super().detach_flow(flow)

    def update_speeds(self, block_index: int) -> None:
        self.block_end = INFINITY
        if not self.last_blocks:
            return
        self._start_block(block_index)
        self.virtual_time, self.last_update_time = self.get_virtual_time(), self.event_queue.now
        for flow, last_block_index in list(self.last_blocks.items()):
            remaining_work = self.get_remaining_work(flow)
            self.detach_flow(flow)
            flow.speed = 1.0
            if block_index <= last_block_index:
                self.last_blocks[flow] = last_block_index
                flow.speed = self._compute_speed(cast(LinkFlow, flow))
            self.insert_flow(flow, remaining_work)
        self.schedule_next_completion()

    def schedule_completion(self, time: float) -> None:
        # The boundary event would cancel a later completion, which would then only fill the event queue.
        if time <= self.block_end or not self.last_blocks:
            super().schedule_completion(time)

    def _start_block(self, block_index: int) -> None:
        self.block_index = block_index
        self.block_end = max(self.event_queue.now, (block_index + 1) * self.coherence_time)
        self.gains.clear()
        self.event_queue.schedule_short_event(self.block_end, CallbackEvent(self.update_speeds, block_index + 1))

    def _compute_speed(self, flow: LinkFlow) -> float:
        fog_index = int(flow.transfer.peer)
        if fog_index not in self.gains:
            self.gains[fog_index] = self.compute_gain(fog_index, self.block_index)
        return self.compute_rate(flow.mean_power * self.gains[fog_index]) / flow.nominal_rate
