"""One combination of a sweep: its fingerprint, and the data that a worker needs to run it."""

import copy
import hashlib
import json
import pickle
import re
import sys
import uuid
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import fogsim
from fogsim.errors import FogsimError, Problem, ScenarioError, format_exception
from fogsim.experiment.manifest import list_policy_specs
from fogsim.experiment.user_code import ObjectDigest, get_package_version, is_user_module_name, pickle_by_value
from fogsim.importers.text import compute_file_digest
from fogsim.policies.registry import BUILT_IN, find_policy, list_registered_policies
from fogsim.scenario.code import get_reference_file, import_object, trace_imports
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.scenario.model import Scenario
from fogsim.scenario.user_modules import (
    compute_digest,
    get_search_path,
    select_user_directories,
)


@cache
def get_build_fingerprint() -> str:
    """Return the versions and a digest of the source, since a checkout can change without a new version."""
    package = Path(fogsim.__file__).parent
    files = sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py"))
    source = "".join((package / file).read_text("utf-8") for file in files if not file.startswith(("cli/", "report/")))
    return f"fogsim {fogsim.__version__} ({hashlib.sha256(source.encode()).hexdigest()[:12]}), numpy {np.__version__}"


def replace_paths(value: Any, path_mapping: Mapping[str, str]) -> Any:
    """Return a copy of `value` with each path in `path_mapping` replaced, also within `path.py:Name`."""
    if isinstance(value, str):
        path, colon, name = value.rpartition(":")
        return path_mapping[path] + colon + name if path in path_mapping else path_mapping.get(value, value)
    if isinstance(value, dict | list):
        value = copy.copy(value)
        for key in value.keys() if isinstance(value, dict) else range(len(value)):
            value[key] = replace_paths(value[key], path_mapping)
    return value


class InputCache:
    """Caches the digests of files and objects for all the cases of a sweep."""

    def __init__(self) -> None:
        self.sweep_id = uuid.uuid4().hex
        self.digest, self.trace_imports = cache(compute_file_digest), cache(trace_imports)
        self.variants: dict[bytes, dict[tuple[str, ...], int]] = {}  # Numbers the references of equal cases.
        self._objects: dict[int, tuple[Any, ObjectDigest]] = {}

    def hash_object(self, value: Any) -> ObjectDigest:
        if id(value) not in self._objects:
            self._objects[id(value)] = value, ObjectDigest(value)
        return self._objects[id(value)][1]


class Case:
    """A valid scenario, for any seed.

    Two cases with one `fingerprint` give the same results, if the modules that they import during a run are equal.
    """

    def __init__(self, scenario: Scenario, inputs: InputCache) -> None:
        self.build_fingerprint = get_build_fingerprint()
        self._document: Any = scenario._document
        self._pickled: bytes | None = None
        object_digests = [inputs.hash_object(leaf) for leaf in _iter_objects(self._document)]
        self._by_value_modules = {module for object_digest in object_digests for module in object_digest.modules}
        code_digests = [object_digest.digest for object_digest in object_digests]

        references = []
        for reference, definition in _iter_definitions(scenario):
            module = getattr(definition, "__module__", None) or ""
            if reference and reference.startswith("__main__:"):
                code_digests.append(inputs.hash_object(definition).digest)
            elif reference:
                references.append(reference)
            if not is_user_module_name(module) and not module.startswith("fogsim."):
                code_digests += [
                    get_package_version(module),
                    compute_digest(getattr(sys.modules[module], "__file__", "")) or "",
                ]

        # Runs with equal keys share their user modules. None means that the case runs no user code.
        self.scope_key = (inputs.sweep_id, *references, *code_digests) if references or code_digests else None
        self.code_directories = [str(path.parent) for path in map(get_reference_file, references) if path]
        search_path = get_search_path() if self.scope_key else []
        user_entries = takewhile(lambda entry: select_user_directories([entry]), search_path)
        self.leading_directories = select_user_directories(user_entries)  # They take precedence over libraries.
        self.search_directories = select_user_directories(search_path)
        digests, self.locations = inputs.trace_imports(tuple(references)) if references else ({}, {})
        try:
            self.files = {str(path): inputs.digest(path) for path in scenario.files} | digests
        except OSError as error:
            raise ScenarioError(Problem(f"cannot read {error.filename}: {error.strerror}")) from None

        # Files are identified by digest, so that the project directory may move.
        parts = [
            self.build_fingerprint,
            replace_paths(_normalize_scenario(scenario), self.files),
            sorted(self.files.values()),
        ]
        parts += [code_digests, list(digests.values())]
        text = re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(parts, sort_keys=True, default=str))
        # Equal files in different directories may import different modules during a run.
        variants = inputs.variants.setdefault(hashlib.sha256(text.encode()).digest(), {})
        text += str(variants.setdefault(tuple(references), len(variants)))
        self.fingerprint = hashlib.sha256(text.encode()).hexdigest()[:24]

    def replace_fingerprint(self, fingerprint: str) -> "Case":
        case = object.__new__(Case)  # copy.copy would pickle the document.
        vars(case).update(vars(self), fingerprint=fingerprint)
        return case

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_document": None, "_pickled": self.pickle_document()}

    def pickle_document(self) -> bytes:
        """Return the pickled scenario document, including its classes and objects."""
        if self._pickled is None:
            try:
                self._pickled = pickle_by_value(self._document, self._by_value_modules)
            except Exception as error:
                cause = format_exception(error)
                raise FogsimError(f"the scenario cannot be sent to a worker ({cause}); run it with jobs=1") from error
        return self._pickled

    def get_document(self) -> Any:
        return pickle.loads(self.pickle_document()) if self._document is None else self._document


def _iter_objects(value: Any) -> Iterator[Any]:
    """Yield the Python objects in a document, except graphs, which the resolved scenario lists in full."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_objects(item)
    elif not (value is None or isinstance(value, str | int | float | nx.Graph)):
        yield value


def _iter_definitions(scenario: Scenario) -> Iterator[tuple[str | None, Any]]:
    """Yield each policy class and named queue discipline that is not built in, with its import reference, if any."""
    for spec in list_policy_specs(scenario):
        name, policy = find_policy(spec.name if spec.instance is None else spec.instance)
        if name not in BUILT_IN:
            yield (
                None if spec.instance is not None else name if ":" in name else list_registered_policies()[name],
                policy,
            )
    for group in (*scenario.fogs, *scenario.devices):
        if isinstance(discipline := group.queue.discipline, str) and ":" in discipline:
            yield discipline, import_object(discipline)


def _normalize_scenario(scenario: Scenario) -> dict[str, Any]:
    """Return the resolved scenario without its seed and labels, so that relabelling a policy reruns nothing."""
    data = serialize_scenario(scenario) | {"seed": None}
    cells = data.get("cells", [])
    for section in (data, *(cells if isinstance(cells, list) else [cells])):
        if isinstance(policy := section.get("policy"), dict):
            policy.pop("label", None)
            section["policy"] = policy if len(policy) > 1 else policy["name"]
    return data
