"""A cell's random variables, sampled before the run so that one seed gives every policy the same slots."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fogsim.cell.arrays import FloatArray, make_read_only_view
from fogsim.cell.channel import compute_mean_rx_power, draw_rayleigh_gains
from fogsim.cell.slot import CellView
from fogsim.errors import Problem, ScenarioError
from fogsim.scenario.sections.cell import Cell, CellTask, Switch
from fogsim.scenario.sections.distributions import Distribution
from fogsim.scenario.streams import make_random_stream


class CellSamples:
    """The sampled arrays: a row for each slot and a column for each user, where a value depends on these."""

    def __init__(self, cell: Cell, seed: int) -> None:
        self._cell, self._seed = cell, seed
        user_count = cell.users
        self.local_speed = cell.local_speed.sample(self._make_stream("local_speed"), user_count)
        self.mean_rx_power = self._draw_mean_rx_power()
        self.rx_power = self._draw_by_phase("fading", lambda rng, slots: draw_rayleigh_gains(rng, (slots, user_count)))
        self.rx_power *= self.mean_rx_power
        self.input, self.cycles = self._draw_tasks()
        self.server_speed = self._draw_server_speeds()

    def make_cell_view(self) -> CellView:
        cell = self._cell
        inputs = np.array([_estimate_range(task.input) for task in cell.tasks])
        cycles = np.array(
            [_compute_cycles(task, _estimate_range(task.input), _estimate_range(task.work)) for task in cell.tasks]
        )
        ranges = [(float(values.min()), float(values.max())) for values in (inputs, cycles)]
        return CellView(cell.users, cell.episodes, cell.slots, make_read_only_view(self.mean_rx_power), *ranges)

    def _make_stream(self, *names: str) -> np.random.Generator:
        return make_random_stream(self._seed, "cell", self._cell.name, *names)

    def _draw_by_phase(self, name: str, draw: Callable[[np.random.Generator, int], Any]) -> Any:
        """Each phase has its own stream, so the evaluation does not depend on the length of the training."""
        phases = {"train": self._cell.training_slot_count, "evaluate": self._cell.evaluation_slots}
        return np.concatenate([draw(self._make_stream(name, phase), slots) for phase, slots in phases.items()])

    def _draw_mean_rx_power(self) -> FloatArray:
        cell = self._cell
        if cell.distance is None:
            return np.full(cell.users, cell.snr)
        distance = cell.distance.sample(self._make_stream("distance"), cell.users)
        with np.errstate(over="ignore", divide="ignore"):
            power = compute_mean_rx_power(cell.snr, distance, cell.reference_distance, cell.path_loss_exponent)
        if power.max() > 1e100:
            cause = f"a user of '{cell.name}' is {distance.min():g} m away, so near that its signal is over 1000 dB"
            raise ScenarioError(Problem(cause, "cells.distance"))
        return power

    def _draw_tasks(self) -> tuple[FloatArray, FloatArray]:
        tasks, user_count = self._cell.tasks, self._cell.users
        task_types = self._draw_by_phase(
            "tasks", lambda rng, slots: rng.integers(len(tasks), size=(slots, user_count), dtype="i4")
        )
        bits, cycles = np.empty(task_types.shape), np.empty(task_types.shape)
        training_slot_count = self._cell.training_slot_count
        for phase, rows in (("train", slice(training_slot_count)), ("evaluate", slice(training_slot_count, None))):
            for type_index, task in enumerate(tasks):
                mask = task_types[rows] == type_index
                sizes = task.input.sample(self._make_stream("input", str(type_index), phase), int(mask.sum()))
                work = task.work.sample(self._make_stream("work", str(type_index), phase), len(sizes))
                bits[rows][mask], cycles[rows][mask] = sizes, _compute_cycles(task, sizes, work)
        return bits, cycles

    def _draw_server_speeds(self) -> FloatArray:
        speed, slot_count = self._cell.server_speed, self._cell.slot_count
        if speed.free:
            return np.zeros(slot_count)  # The hosted station fills it at the start of each slot.
        if speed.drift:
            wave = np.sin(2 * np.pi * np.arange(slot_count) / speed.drift.period_slots)
            drifting_speeds: FloatArray = self._draw_by_phase("server_speed", speed.drift.around.sample) * (
                1 + speed.drift.by * wave
            )
            return drifting_speeds
        if speed.switch:
            return self._draw_switching_speeds(speed.switch)
        independent_speeds: FloatArray = self._draw_by_phase("server_speed", speed.sample)
        return independent_speeds

    def _draw_switching_speeds(self, switch: Switch) -> FloatArray:
        slot_count, level_count = self._cell.slot_count, len(switch.levels)
        is_switch = self._make_stream("switch").random(slot_count) < 1 / switch.mean_slots
        is_switch[0] = False
        level_indices = (
            np.cumsum(is_switch * self._make_stream("level").integers(1, level_count, slot_count)) % level_count
        )
        speeds, rng = np.empty(slot_count), self._make_stream("server_speed")
        for index, level in enumerate(switch.levels):
            speeds[level_indices == index] = level.sample(rng, int((level_indices == index).sum()))
        return speeds


def _compute_cycles(task: CellTask, bits: FloatArray, work: FloatArray) -> FloatArray:
    if task.cycles:
        return work
    return work * bits if task.cycles_per_bit else work * bits / 8


def _estimate_range(distribution: Distribution[Any]) -> FloatArray:
    """Return the bounds of `distribution`, or its 1% and 99% quantiles if it has no upper bound."""
    if math.isfinite(distribution.bounds[1]):
        return np.array(distribution.bounds)
    return np.quantile(distribution.sample(make_random_stream(0, "range"), 10_000), [0.01, 0.99])
