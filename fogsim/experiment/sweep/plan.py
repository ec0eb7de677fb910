"""Enumerates a sweep's combinations, and validates all of them before the first run."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import fogsim
from fogsim.errors import Problem, ScenarioError, format_suggestion
from fogsim.experiment.scenarios import Overrides, convert_to_overrides, create_draft
from fogsim.experiment.sweep.case import Case, InputCache, get_build_fingerprint
from fogsim.experiment.sweep.values import describe_axis, format_value
from fogsim.importers.validation import normalize_name
from fogsim.results.study import VariedKey
from fogsim.scenario.loading.document import SourceLocation, convert_to_document
from fogsim.scenario.loading.loader import Draft, Override, Source, list_scenario_files
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.model import Scenario
from fogsim.scenario.ranges import MAX_VALUES
from fogsim.scenario.sections.sweep import Axis, Grid, expand_values, wrap_key_groups

_MAX_PROBLEMS = 50


@dataclass(frozen=True)
class Plan:
    """A study's manifest, and the case of each of its combinations."""

    manifest: dict[str, Any]
    cases: list[Case]


def plan_sweep(
    scenario: Source,
    *,
    vary: Overrides = None,
    together: Iterable[Any] = (),
    seeds: int | None = None,
    overrides: Overrides = None,
    against: str | None = None,
    metrics: Sequence[str] | None = None,
) -> Plan:
    """Merge the arguments, which are those of `sweep`, into the scenario's `sweep:` block and validate it."""
    fixed_overrides = convert_to_overrides(overrides)
    settings = {"seeds": seeds, "against": against, "metrics": metrics or None}
    block_overrides = [
        override for override in fixed_overrides if normalize_name(override.key).partition(".")[0] == "sweep"
    ]
    fixed_overrides = [override for override in fixed_overrides if override not in block_overrides]
    block_overrides += [Override(f"sweep.{key}", value, "") for key, value in settings.items() if value is not None]
    draft = create_draft(scenario)
    block, block_axes, location = draft.validate_sweep(block_overrides)

    axes = _merge_axes(block_axes, vary, fixed_overrides)
    varied_keys = {normalize_name(axis.key) for axis in axes}
    fixed_keys = {normalize_name(axis.key) for axis in block_axes} - varied_keys
    remaining_groups = [[key for key in keys if normalize_name(key) not in fixed_keys] for keys in block.together]
    lockstep = [
        keys for keys, all_keys in zip(remaining_groups, block.together, strict=True) if keys[1:] or not all_keys[1:]
    ]
    seed_axis = next((axis for axis in axes if normalize_name(axis.key) == "seed"), None)
    axes = [axis for axis in axes if axis is not seed_axis]
    location = SourceLocation("") if vary or together or seeds else location
    grid = Grid(axes, [*lockstep, *wrap_key_groups(list(together))], location)
    grid.check_run_count(len(seed_axis.values) if seed_axis else block.seeds, location)

    draft, inputs = draft.copy_without_sweep(), InputCache()
    scenarios = _iter_validated_scenarios(draft, grid, fixed_overrides)
    first = next(scenarios)
    cases = [Case(validated, inputs) for validated in itertools.chain([first], scenarios)]
    base = serialize_scenario(first)
    leaders = [None if leader == index else axes[leader].key for index, leader in enumerate(grid.leaders)]
    keys = [describe_axis(axis, base, leader) for axis, leader in zip(axes, leaders, strict=True)]
    is_baseline_required = against is not None or "policy" not in _get_overridden_keys(vary, fixed_overrides)
    manifest = {
        "kind": "sweep",
        "fogsim_version": fogsim.__version__,
        "build": get_build_fingerprint(),
        "scenario": base,  # The first combination.
        "inputs": {path: digest for case in cases for path, digest in case.files.items()},
        "scenario_files": list_scenario_files(first),
        "keys": [key._asdict() for key in keys],
        "seeds": _validate_seeds(seed_axis, seeds) if seed_axis else list(range(first.seed, first.seed + block.seeds)),
        "against": _select_baseline(keys, block.against, is_baseline_required),
        "metrics": list(block.metrics),
        "combinations": [
            {"picks": indices, "fingerprint": case.fingerprint} for indices, case in zip(grid, cases, strict=True)
        ],
    }
    return Plan(manifest, cases)


def _get_overridden_keys(vary: Overrides, fixed_overrides: list[Override]) -> set[str]:
    return {
        normalize_name(override.key).rpartition(".")[2] for override in (*convert_to_overrides(vary), *fixed_overrides)
    }


def _merge_axes(block_axes: list[Axis], vary: Overrides, fixed_overrides: list[Override]) -> list[Axis]:
    """Return the axes of the `sweep:` block that no override fixes, followed by those of `vary`."""
    fixed_keys = {normalize_name(override.key) for override in fixed_overrides}
    axes = {normalize_name(axis.key): axis for axis in block_axes if normalize_name(axis.key) not in fixed_keys}
    seen_keys: set[str] = set()
    for override in convert_to_overrides(vary):
        location = SourceLocation("vary" if isinstance(vary, Mapping) else override.origin, layer=1)
        if normalize_name(override.key) in seen_keys | fixed_keys:
            cause = (
                "is varied twice; list all its values once"
                if normalize_name(override.key) in seen_keys
                else "is both set and varied"
            )
            raise ScenarioError(location.make_problem(cause, override.key))
        seen_keys.add(normalize_name(override.key))
        try:
            values = expand_values(
                convert_to_document(_convert_to_list(override.value), location, tuple(override.key.split(".")))
            )
        except ValueError as error:
            raise ScenarioError(location.make_problem(str(error), override.key)) from None
        axes[normalize_name(override.key)] = Axis(override.key, values, location)
    return list(axes.values())


def _convert_to_list(values: Any) -> Any:
    """Convert a Python collection to a list. Raise ValueError if its length exceeds MAX_VALUES."""
    if isinstance(values, str | Mapping) or hasattr(values, "edges") or not isinstance(values, Iterable):
        return values
    if isinstance(values, Sized) and len(values) > MAX_VALUES:
        raise ValueError(f"has {len(values):,} values, above the limit of {MAX_VALUES:,}")
    if isinstance(values, list | np.ndarray):
        return values
    return list(itertools.islice(sorted(values) if isinstance(values, set) else values, MAX_VALUES + 1))


def _iter_validated_scenarios(draft: Draft, grid: Grid, fixed_overrides: list[Override]) -> Iterator[Scenario]:
    """Yield each combination's scenario. Raise one ScenarioError with the errors of all combinations."""
    problems: dict[Problem, list[tuple[int, ...]]] = {}
    checked_count = 0
    for indices in grid:
        checked_count += 1
        try:
            scenario = draft.build_scenario([*fixed_overrides, *Override.make_sweep_overrides(grid.axes, indices)])
        except ScenarioError as error:
            for problem in error.problems:
                problems.setdefault(problem, []).append(indices)
            if len(problems) >= _MAX_PROBLEMS or (
                checked_count >= 500 and checked_count in map(len, problems.values())
            ):
                break
        else:
            if not problems:
                yield scenario
    if problems:
        raise ScenarioError(
            *(_add_axis_values(problem, failures, grid, checked_count) for problem, failures in problems.items())
        )


def _add_axis_values(problem: Problem, failures: list[tuple[int, ...]], grid: Grid, checked_count: int) -> Problem:
    """Return `problem` with the axis values that all its `failures` share."""
    shared_values = [
        f"{axis.key}={format_value(axis.values[failures[0][index]])}"
        for index, axis in enumerate(grid.axes)
        if len(axis.values) > 1 and len(failures) < checked_count and len({indices[index] for indices in failures}) == 1
    ]
    return replace(problem, cause=f"{problem.cause} (with {', '.join(shared_values)})") if shared_values else problem


def _validate_seeds(axis: Axis, count: int | None) -> list[int]:
    if count is not None:
        raise ScenarioError(
            axis.location.make_problem("set either the seed values or the seed count, not both", "seed")
        )
    are_valid = all(isinstance(seed, int) and not isinstance(seed, bool) and 0 <= seed < 2**63 for seed in axis.values)
    if not are_valid or len(set(axis.values)) < len(axis.values):
        raise ScenarioError(axis.location.make_problem("expected distinct non-negative integers", "seed"))
    return [int(seed) for seed in axis.values]


def _select_baseline(keys: list[VariedKey], against: str | None, is_required: bool) -> str | None:
    """Return the baseline policy's label. Unless `is_required`, an unknown `against` selects the first policy."""
    key = next((key for key in keys if key.policies), None)
    labels, names = (key.texts, key.policies or []) if key else ([], [])
    for candidates in (labels, names):
        if (
            against
            and len(
                matches := [i for i, name in enumerate(candidates) if normalize_name(name) == normalize_name(against)]
            )
            == 1
        ):
            return labels[matches[0]]
    if against and is_required:
        hint = format_suggestion(against, labels) if labels else "vary the policy"
        raise ScenarioError(Problem(f"'{against}' is not among the policies; {hint}", "against"))
    return labels[0] if labels else None
