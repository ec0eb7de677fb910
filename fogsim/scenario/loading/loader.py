"""Loads a file, a shipped scenario or a dict, applies overrides, and validates the result as a `Scenario`."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from fogsim.errors import Problem, ScenarioError, format_suggestion
from fogsim.importers.text import read_text
from fogsim.scenario.loading.document import LocatedMapping, SourceLocation, convert_to_document, find_location
from fogsim.scenario.loading.layers import apply_override, list_groups, merge_documents, resolve_conflicts
from fogsim.scenario.loading.shipped import list_shipped_scenarios
from fogsim.scenario.loading.validation_errors import convert_validation_error
from fogsim.scenario.loading.yaml_reader import YamlReader
from fogsim.scenario.model import Scenario
from fogsim.scenario.sections.policy import UNMIGRATED_VERSION, Registry, migrate_policies
from fogsim.scenario.sections.section import Section
from fogsim.scenario.sections.sweep import Axis, Grid, Sweep

MAX_BYTES = 2_000_000
MAX_EXTENDS = 20
_SAMPLE_SIZE = 12  # Values checked for each swept key in a single run. A sweep checks every combination.
_OVERRIDE_LAYER = 1  # The scenario's own layer is 0, and the files that it extends have negative layers.

Source = str | Path | Mapping[str, Any] | Scenario


@dataclass(frozen=True)
class Override:
    """A value for a dotted key, and the option or file that is its source."""

    key: str
    value: Any
    origin: str = "overrides"
    line: int | None = None

    @classmethod
    def make_sweep_overrides(cls, axes: Sequence[Axis], value_indices: Sequence[int]) -> list["Override"]:
        """Return the overrides of the sweep combination that has the value at `value_indices[i]` for each `axes[i]`."""
        pairs = zip(axes, value_indices, strict=True)
        return [cls(axis.key, axis.values[index], axis.location.source, axis.location.line) for axis, index in pairs]

    @classmethod
    def parse(cls, text: str, origin: str = "--set") -> "Override":
        """Parse `KEY=VALUE`, with the value written as in a scenario file."""
        key, separator, value = text.partition("=")
        location = SourceLocation(origin, layer=_OVERRIDE_LAYER)
        if not separator or not value.strip():
            raise ScenarioError(location.make_problem("expected KEY=VALUE, such as fogs.count=5", text))
        problems: list[Problem] = []
        parsed_value = YamlReader(location, Path.cwd(), problems, has_line_numbers=False).read(
            value, tuple(key.strip().split("."))
        )
        if problems:
            raise ScenarioError(*problems)
        return cls(key.strip(), parsed_value, origin)


class _SweepBlock(Section):
    sweep: Sweep = Field(default_factory=Sweep)


@dataclass
class Origin:
    """The files that a scenario was read from, and the manifests among them by `Place.source`."""

    files: list[str] = field(default_factory=list)
    manifests: dict[str, Mapping[str, Any]] = field(default_factory=dict)


class _RootDocument(LocatedMapping):
    """The document of a validated scenario."""

    def __init__(self, document: LocatedMapping, origin: Origin) -> None:
        super().__init__(document.location)
        self.update(document)
        self.locations, self.origin = document.locations, origin


def list_scenario_files(scenario: Scenario) -> list[str]:
    """Return the file that `scenario` was read from, and those that it extends."""
    return list(_get_origin(scenario).files)


def _get_origin(source: Source) -> Origin:
    if isinstance(source, Scenario):
        return source._document.origin if isinstance(source._document, _RootDocument) else Origin()
    # A sweep's worker gets the document alone, whose digests the caller has checked.
    return Origin(list(source.origin.files)) if isinstance(source, _RootDocument) else Origin()


class Draft:
    """An unvalidated scenario, merged with the files that it extends. It can be validated with many overrides."""

    def __init__(
        self,
        source: Source,
        registry: Registry | None = None,
        check_digests: Callable[[LocatedMapping, Origin], Iterable[Problem]] = lambda document, origin: (),
    ) -> None:
        self.registry, self.check_digests = registry, check_digests
        self.origin = _get_origin(source)
        self.problems: list[Problem] = []
        self.document: LocatedMapping = (
            source._document
            if isinstance(source, Scenario)
            else self._read_document(source, Path.cwd(), SourceLocation(""), ())
        )

    def build_scenario(self, overrides: Iterable[Override] = ()) -> Scenario:
        """Validate with `overrides` applied, or raise a ScenarioError with every problem."""
        document, problems = self._apply_overrides(overrides)
        resolve_conflicts(document)
        problems += self.check_digests(document, self.origin)
        try:
            scenario = Scenario.model_validate(document, context={"registry": self.registry})
        except ValidationError as error:
            problems += convert_validation_error(error, document)
        if problems:
            raise ScenarioError(
                *sorted(dict.fromkeys(problems), key=lambda problem: (problem.source, problem.line or 0))
            )
        scenario._document = _RootDocument(document, self.origin)
        return scenario

    def validate_sweep(self, overrides: Iterable[Override] = ()) -> tuple[Sweep, list[Axis], SourceLocation]:
        """Validate the `sweep:` block alone. Return it, its axes, and its source location."""
        document = self._apply_overrides(overrides)[0]
        try:
            block = _SweepBlock.model_validate({"sweep": document.get("sweep")}).sweep
        except ValidationError as error:
            raise ScenarioError(*convert_validation_error(error, document)) from None
        axes = [
            Axis(key, values, find_location(document, ("sweep", "vary", key))[0]) for key, values in block.vary.items()
        ]
        return block, axes, document.locations.get("sweep", document.location)

    def copy_without_sweep(self) -> "Draft":
        draft = copy.copy(self)
        draft.document = convert_to_document(self.document, self.document.location)
        draft.document.pop("sweep", None)
        return draft

    def check_sweep(self) -> None:
        """Validate a sample of the `sweep:` block's combinations, and add their errors to `problems`."""
        if "sweep" not in self.document or self._find_problems([]):
            return
        block, axes, location = self.validate_sweep()
        try:
            grid = Grid(axes, block.together, location)
            grid.check_run_count(block.seeds, location)
        except ScenarioError as error:
            self.problems += [replace(problem, key=f"sweep.{problem.key}".rstrip(".")) for problem in error.problems]
            return
        base_draft = self.copy_without_sweep()
        for value_indices in grid.sample_combinations(_SAMPLE_SIZE):
            for problem in base_draft._find_problems(Override.make_sweep_overrides(axes, value_indices)):
                self.problems.append(replace(problem, key=f"sweep.vary.{problem.key}".rstrip(".")))

    def _find_problems(self, overrides: list[Override]) -> tuple[Problem, ...]:
        try:
            self.build_scenario(overrides)
        except ScenarioError as error:
            return error.problems
        return ()

    def _apply_overrides(self, overrides: Iterable[Override]) -> tuple[LocatedMapping, list[Problem]]:
        document, problems = convert_to_document(self.document, self.document.location), list(self.problems)
        # A section is replaced before the keys in it are set.
        for change in sorted(overrides, key=lambda change: change.key.count(".")):
            try:
                self._apply_change(change, document)
            except ScenarioError as error:
                problems += error.problems
        return document, problems

    def _apply_change(self, change: Override, document: LocatedMapping) -> None:
        location, cells = SourceLocation(change.origin, change.line, _OVERRIDE_LAYER), list_groups(document, "cells")
        name = change.value.get("name") if isinstance(change.value, Mapping) else change.value
        is_cell_policy = (
            change.key == "policy" and cells and self.registry and self.registry.get_policy_kind(name) == "cell"
        )
        for target in cells if is_cell_policy else [document]:
            apply_override(target, change.key, change.value, location)

    def _read_document(
        self,
        source: str | Path | Mapping[str, Any],
        base_directory: Path,
        referrer: SourceLocation,
        extends_chain: tuple[Path, ...],
    ) -> LocatedMapping:
        if isinstance(source, Mapping):
            is_manifest = _is_manifest(source)
            location = SourceLocation("manifest" if is_manifest else "scenario")
            document: LocatedMapping = (
                self._read_manifest(source, base_directory, location)
                if is_manifest
                else convert_to_document(source, location)
            )
            extends_chain = (Path(),)
        else:
            path = _find_scenario_file(str(source), base_directory, referrer)
            if path.resolve() in extends_chain or len(extends_chain) > MAX_EXTENDS:
                cause = f"forms a cycle, or a chain of more than {MAX_EXTENDS} files, at {path.name}"
                raise ScenarioError(referrer.make_problem(cause, "extends"))
            document = self._read_file(path, SourceLocation(str(path), layer=-len(extends_chain)))
            self.origin.files.append(str(path.resolve()))
            base_directory, extends_chain = path.resolve().parent, (*extends_chain, path.resolve())
        if (base := document.pop("extends", None)) is not None:
            if not isinstance(base, str):
                cause = "expected one file, or a shipped scenario's name"
                raise ScenarioError(document.locations["extends"].make_problem(cause, "extends"))
            document = merge_documents(
                self._read_document(base, base_directory, document.locations["extends"], extends_chain), document
            )
        resolve_conflicts(document)
        return document

    def _read_file(self, path: Path, location: SourceLocation) -> LocatedMapping:
        try:
            text = read_text(path, MAX_BYTES)
        except ValueError as error:
            raise ScenarioError(location.make_problem(str(error))) from None
        if _is_manifest(data := _parse_json(text)):
            return self._read_manifest(data, path.resolve().parent, location)
        if path.suffix.lower() == ".json":
            text = text.replace("\t", " ")  # JSON may be indented with tabs, which YAML may not.
        document = YamlReader(location, path.resolve().parent, self.problems).read(text)
        if not isinstance(document, LocatedMapping):
            raise ScenarioError(location.make_problem("is not a scenario; 'fogsim new NAME' writes an example"))
        document.pop("$schema", None)
        return document

    def _read_manifest(
        self, manifest: Mapping[str, Any], base_directory: Path, location: SourceLocation
    ) -> LocatedMapping:
        """Return the resolved scenario in a run's or a sweep's manifest, and record the manifest in `origin`."""
        if not all(isinstance(manifest.get(key, {}), Mapping) for key in ("inputs", "policy_source", "user_modules")):
            raise ScenarioError(location.make_problem("is damaged: its digests must be mappings by name"))
        self.origin.manifests[location.source] = manifest
        # YAML would read JSON's escape of a character above U+FFFF as two surrogates.
        text = json.dumps(manifest["scenario"], ensure_ascii=False).encode("ascii", "backslashreplace").decode()
        document: LocatedMapping = YamlReader(location, base_directory, self.problems, has_line_numbers=False).read(
            text
        )
        if self.registry and manifest.get("fogsim_version") == UNMIGRATED_VERSION:
            document = convert_to_document(migrate_policies(document, self.registry), location)
        return document


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_manifest(data: Any) -> bool:
    return isinstance(data, Mapping) and "fogsim_version" in data and isinstance(data.get("scenario"), Mapping)


def _find_scenario_file(name: str, base_directory: Path, referrer: SourceLocation) -> Path:
    path, shipped = base_directory / Path(name).expanduser(), list_shipped_scenarios()
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if name.lower() in shipped and not path.is_file():
        return shipped[name.lower()]
    if path.is_file():
        return path
    sibling_files = (
        [str(Path(name).with_name(other.name)) for other in sorted(path.parent.glob("*.y*ml"))] if path.name else []
    )
    cause = (
        f"no scenario file or shipped scenario is named '{name}'; {format_suggestion(name, [*shipped, *sibling_files])}"
    )
    if (path / "manifest.json").is_file():
        cause = f"'{name}' is a results directory; to run its scenario again, name '{Path(name) / 'manifest.json'}'"
    raise ScenarioError(referrer.make_problem(cause, "extends" if referrer.source else ""))
