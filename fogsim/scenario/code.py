"""Imports what a scenario names as `mine.py:Name` or `package.module:Name`."""

import hashlib
import importlib
import sys
import traceback
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from fogsim.errors import Problem, ScenarioError, format_exception, format_suggestion
from fogsim.importers.text import read_bytes
from fogsim.scenario.user_modules import (
    ImportScope,
    ModuleLocation,
    get_import_log,
    get_search_path,
    locate_module,
    select_user_directories,
)


class _ShadowedModuleError(Exception):
    """A module added a directory to `sys.path`, but imported another directory's module from `sys.modules`."""


def get_reference_file(reference: str) -> Path | None:
    """Return the file that a reference names, if it names one."""
    module = reference.rpartition(":")[0]
    return Path(module) if module.endswith(".py") else None


def import_object(reference: str) -> Any:
    """Return the object that `reference` names. Raise ValueError if the import fails or the name is undefined."""
    module_name, _, name = reference.rpartition(":")
    path = get_reference_file(reference)
    source = read_bytes(path, 10_000_000) if path else b""
    try:
        try:
            module = _import_module(module_name, path, source)
        except _ShadowedModuleError:
            module = _import_module(module_name, path, source)
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise ValueError(f"cannot import {module_name}{line}: {format_exception(error)}") from error
    if not hasattr(module, name):
        defined_names = [
            key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
        ]
        raise ValueError(
            f"{module_name} has no '{name}'" + (f"; {format_suggestion(name, defined_names)}" if defined_names else "")
        )
    return getattr(module, name)


def trace_imports(references: tuple[str, ...]) -> tuple[dict[str, str], dict[str, ModuleLocation]]:
    """Reimport `references`. Return the digest of each loaded user file, and the location of each user module."""
    scope = ImportScope(get_search_path(), {})
    with scope.activate():
        for reference in references:
            try:
                import_object(reference)
            except ValueError as error:
                raise ScenarioError(Problem(str(error))) from error
    locations = {name: locate_module(name, lookup.directories) for name, lookup in scope.lookups.items()}
    digests = {file: file_digest for file, file_digest in scope.digests.items() if file_digest}
    return digests, {name: location for name, location in locations.items() if location}


def _import_module(name: str, path: Path | None, source: bytes) -> ModuleType:
    """Import a module or a file, after unloading the user modules if any is outdated."""
    if not path and name.startswith("fogsim."):
        return importlib.import_module(name)
    log, directories = get_import_log(), [str(path.parent)] if path else []
    if log.is_outdated(directories if directories != log.last_directories else []):
        log.unload_modules()
    log.last_directories = directories
    for directory in directories:  # For sibling modules: after the libraries, and before other files' directories.
        if directory in log.added_paths or directory not in sys.path:
            log.added_paths = list({*log.added_paths, directory})
            sys.path[:] = [entry for entry in sys.path if entry != directory]
            tail_length = len(list(takewhile(log.added_paths.__contains__, reversed(sys.path))))
            sys.path.insert(len(sys.path) - tail_length, directory)
    previous_path, had_modules = list(sys.path), bool(log.files)
    try:
        return _execute_file(path, source) if path else importlib.import_module(name)
    finally:
        added_paths = [entry for entry in sys.path if sys.path.count(entry) > previous_path.count(entry)]
        log.added_paths += [entry for entry in added_paths if entry not in previous_path]
        if had_modules and added_paths and log.is_outdated(select_user_directories(added_paths)):
            log.unload_modules()
            raise _ShadowedModuleError


def _execute_file(path: Path, source: bytes) -> ModuleType:
    name = f"fogsim_user_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(get_import_log().compile_module(name, str(path), source), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
