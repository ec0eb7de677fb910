"""The `sweep:` block, and the grid of combinations that it spans."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fogsim.errors import ScenarioError, format_suggestion
from fogsim.importers.quantities import Count, Name, Positive
from fogsim.importers.validation import normalize_name
from fogsim.scenario.loading.document import SourceLocation
from fogsim.scenario.ranges import MAX_VALUES, expand_range
from fogsim.scenario.sections.section import AlsoAccepts, Section, wrap_in_list

MAX_COMBINATIONS = 100_000
MAX_RUNS = 1_000_000


def expand_values(value: Any) -> list[Any]:
    """Return the values that a key takes: one value or a list of them, with each range expanded."""
    values: list[Any] = []
    for item in wrap_in_list(value):
        values += expand_range(item)
        if len(values) > MAX_VALUES:
            raise ValueError(f"has more values than the limit of {MAX_VALUES:,}")
    if not values:
        raise ValueError("give at least one value")
    return values


def wrap_key_groups(value: Any) -> Any:
    """Wrap a single list of keys in a list of such lists."""
    keys = wrap_in_list(value)
    return [keys] if any(isinstance(key, str) for key in keys) else keys


class Sweep(Section):
    seeds: Annotated[Count, Positive] = 1
    vary: dict[str, Annotated[tuple[Any, ...], BeforeValidator(expand_values, json_schema_input_type=Any)]] = Field(
        default_factory=dict
    )
    together: Annotated[
        tuple[tuple[str, ...], ...], BeforeValidator(wrap_key_groups), AlsoAccepts({"type": "array"})
    ] = ()  # Keys that move in lockstep.
    against: Name | None = None  # The policy that the others are compared with.
    metrics: Annotated[tuple[Name, ...], BeforeValidator(wrap_in_list), AlsoAccepts({"type": "string"})] = ()


@dataclass(frozen=True)
class Axis:
    """A dotted key, its values, and their source location."""

    key: str
    values: Sequence[Any]
    location: SourceLocation


class Grid:
    """Every combination of the axes' values, the last axis changing fastest. Keys in lockstep count as one axis."""

    def __init__(self, axes: Sequence[Axis], together: Iterable[Sequence[str]], location: SourceLocation) -> None:
        self.axes = axes
        self.leaders = list(range(len(axes)))  # For each axis, the index of the first axis in lockstep with it.
        for keys in together:
            self._link_axes(keys, location)
        self.independent_axes = sorted(set(self.leaders))
        self.size = math.prod(len(axes[index].values) for index in self.independent_axes)
        if self.size > MAX_COMBINATIONS:
            shape = " x ".join(f"{len(axes[index].values):,}" for index in self.independent_axes)
            cause = f"{shape} values make {self.size:,} combinations, above the limit of {MAX_COMBINATIONS:,}"
            raise ScenarioError(location.make_problem(cause))

    def _link_axes(self, keys: Sequence[str], location: SourceLocation) -> None:
        axis_keys = [normalize_name(axis.key) for axis in self.axes]
        for key in keys:
            if normalize_name(key) not in axis_keys:
                hint = format_suggestion(key, [axis.key for axis in self.axes]) if axis_keys else "vary it too"
                raise ScenarioError(location.make_problem(f"'{key}' is not varied; {hint}", "together"))
        axis_indices = [axis_keys.index(normalize_name(key)) for key in keys]
        if len(set(axis_indices)) < 2:
            raise ScenarioError(location.make_problem("name at least two keys that move in lockstep", "together"))
        if len({len(self.axes[index].values) for index in axis_indices}) > 1:
            sizes = " and ".join(f"{self.axes[index].key} has {len(self.axes[index].values)}" for index in axis_indices)
            raise ScenarioError(
                location.make_problem(f"keys in lockstep need equally many values, but {sizes}", "together")
            )
        linked_leaders = {self.leaders[index] for index in axis_indices}
        self.leaders = [min(linked_leaders) if leader in linked_leaders else leader for leader in self.leaders]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        """Yield each combination, as the index of each axis's value."""
        slots = [self.independent_axes.index(leader) for leader in self.leaders]
        for value_indices in itertools.product(
            *(range(len(self.axes[index].values)) for index in self.independent_axes)
        ):
            yield tuple(value_indices[slot] for slot in slots)

    def sample_combinations(self, max_count: int) -> Iterator[tuple[int, ...]]:
        """Yield the first combination, then up to `max_count` other values of each axis, including its last."""
        yield (0,) * len(self.axes)
        for index in self.independent_axes:
            for value_index in range(
                len(self.axes[index].values) - 1, 0, -math.ceil(len(self.axes[index].values) / max_count)
            ):
                yield tuple(value_index if leader == index else 0 for leader in self.leaders)

    def check_run_count(self, seeds: int, location: SourceLocation) -> None:
        if (run_count := self.size * seeds) > MAX_RUNS:
            cause = (
                f"{self.size:,} combinations x {seeds:,} seeds make {run_count:,} runs, above the limit of {MAX_RUNS:,}"
            )
            raise ScenarioError(location.make_problem(cause))
