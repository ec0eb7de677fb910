"""Checks that the files and the policy source behind a manifest are unchanged before it is run again."""

import inspect
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fogsim.errors import Problem, ScenarioError
from fogsim.experiment.manifest import hash_policy_source
from fogsim.files import resolve_path
from fogsim.policies import registry
from fogsim.results.store import get_file_digests
from fogsim.scenario.code import get_reference_file, trace_imports
from fogsim.scenario.loading.document import LocatedList, LocatedMapping, SourceLocation
from fogsim.scenario.loading.loader import Origin
from fogsim.scenario.sections.policy import PolicySpec
from fogsim.scenario.user_modules import compute_digest


class DigestCheck:
    """Hashes each file once for all the combinations of a sweep."""

    def __init__(self) -> None:
        self._hash_file, self._trace_imports = cache(compute_digest), cache(trace_imports)

    def find_problems(self, document: LocatedMapping, origin: Origin) -> Iterator[Problem]:
        """Yield a problem for each changed input that a manifest names. An override's value has another source."""
        for source, manifest in origin.manifests.items():
            # Validation reports a missing file. A path is resolved again when it is read, and may be a symlink by then.
            changed_files = {
                path
                for name, expected in get_file_digests(manifest).items()
                if self._hash_file(name) not in (None, expected)
                for path in (Path(name), resolve_path(Path(name)))
            }
            for key, text, location in _iter_strings(document):
                if location.source == source and (
                    changed := self._find_changed_input(key, text, manifest, changed_files)
                ):
                    cause = (
                        f"{changed} has changed since this manifest was stored; restore it, "
                        f"or use it as it is with --set {shlex.quote(f'{key}={text}')} (overrides= in Python)"
                    )
                    yield location.make_problem(cause, key)

    def _find_changed_input(
        self, key: str, text: str, manifest: Mapping[str, Any], changed_files: set[Path]
    ) -> Path | str | None:
        """Return the changed file or source behind the value `text`, if any."""
        if (path := get_reference_file(text) or Path(text)) in changed_files:
            return path
        # A built-in policy's source changes between versions, and its parameters are migrated.
        is_code = key.removesuffix(".name").rpartition(".")[2] in ("policy", "discipline")
        if not is_code or text in registry.BUILT_IN or text.startswith("fogsim."):
            return None
        expected = manifest.get("policy_source", {}).get(text)
        with suppress(ValueError, ScenarioError):  # Validation reports code that cannot be imported.
            if changed_files and ":" in (reference := registry.list_registered_policies().get(text, text)):
                for module_file in map(Path, self._trace_imports((reference,))[0]):
                    if module_file in changed_files:
                        return module_file
            if expected and not get_reference_file(text) and hash_policy_source(PolicySpec(text)) != expected:
                return getattr(inspect.getmodule(registry.find_policy(text)[1]), "__file__", f"the source of {text}")
        return None


def _iter_strings(node: LocatedMapping | LocatedList, prefix: str = "") -> Iterator[tuple[str, str, SourceLocation]]:
    """Yield the dotted key, the value and the location of every string in a document."""
    for key, value in node.items() if isinstance(node, LocatedMapping) else enumerate(node):
        if isinstance(value, LocatedMapping | LocatedList):
            yield from _iter_strings(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield f"{prefix}{key}", value, node.locations[key]  # type: ignore[index]
