"""Compares the user modules that a run imported with the caller's files.

A fingerprint covers the imports made while a policy loads. Those made during a run are known only afterwards, so each
record lists them. If they are outdated, the combination gets another revision of its fingerprint: `FINGERPRINT-1`, ...
"""

import importlib
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

from fogsim.experiment.sweep.case import Case
from fogsim.experiment.sweep.plan import Plan
from fogsim.experiment.sweep.worker import Job
from fogsim.results.study_store import Record, Records, read_journal
from fogsim.scenario.user_modules import ModuleLocation, compute_digest, locate_module, make_absolute


class ImportChecker:
    """Reads each file once, so that all the runs of a sweep are compared with the same content."""

    def __init__(self) -> None:
        self._compute_digest, self._locate_module = cache(compute_digest), cache(locate_module)
        self._extra_files: dict[object, dict[str, str]] = defaultdict(dict)  # By scope key.
        self._extra_locations: dict[object, dict[str, ModuleLocation]] = defaultdict(dict)
        importlib.invalidate_caches()

    def attach_modules(self, job: Job) -> Job:
        """Return `job` with the modules that workers have lacked so far."""
        files, locations = self._extra_files[job.case.scope_key], self._extra_locations[job.case.scope_key]
        return replace(job, extra_files=dict(files), extra_locations=dict(locations), contents=None)

    def verify_imports(self, job: Job, record: Record) -> bool:
        """Return False if the run lacked one of the caller's modules. Otherwise, list its modules in `record`."""
        case = job.case
        digests, lookups = record.pop("imports", ({}, {}))
        candidates, locations = dict(digests), {}
        for name, (directories, found) in lookups.items():
            if name in case.locations or name in job.extra_locations:
                continue
            location = self._locate_module(name, tuple(directories))
            if location and location.file:
                found = digests.get(location.file) == self._compute_digest(location.file)
                candidates.setdefault(location.file, None)
            if location and not found:
                locations[name] = location
        files = {
            file: expected
            for file, actual in candidates.items()
            if file not in job.files and (expected := self._compute_digest(file)) and expected != actual
        }
        if files or locations:
            self._extra_files[case.scope_key] |= files
            self._extra_locations[case.scope_key] |= locations
            return False
        if modules := {_make_relative(file, case): value for file, value in digests.items() - case.files.items()}:
            record["modules"] = modules
        for name, (directories, _) in lookups.items():
            if name not in case.locations:
                added_directories = [
                    _make_relative(path, case) for path in directories if path not in case.search_directories
                ]
                record.setdefault("lookups", {})[name] = [
                    added_directories,
                    self._resolve_import(name, added_directories, case),
                ]
        return True

    def is_current(self, record: Record, case: Case) -> bool:
        """Return whether the record's module files are unchanged, and its imports resolve to the same files."""
        modules, lookups = record.get("modules", {}), record.get("lookups", {})
        return all(self._compute_digest(_restore_path(file, case)) == value for file, value in modules.items()) and all(
            self._resolve_import(name, added_directories, case) == value
            for name, (added_directories, value) in lookups.items()
        )

    def _resolve_import(self, name: str, added_directories: Iterable[str], case: Case) -> str | None:
        """Return the relative path of the module `name`, "" for a namespace package, or None if there is none."""
        directories = (*(_restore_path(path, case) for path in added_directories), *case.search_directories)
        location = self._locate_module(name, directories)
        return (_make_relative(location.file, case) if location.file else "") if location else None


def _get_base_directory(case: Case) -> str:
    """Return the directory that stored paths are relative to, so that a project may be moved or copied."""
    module_directories = (str(Path(file).parent) for file, _ in case.locations.values() if file)
    return next(chain(case.code_directories, module_directories, case.search_directories), ".")


def _make_relative(path: str, case: Case) -> str:
    try:
        return os.path.relpath(path, _get_base_directory(case))
    except ValueError:  # On another Windows drive.
        return path


def _restore_path(path: str, case: Case) -> str:
    return make_absolute(str(Path(_get_base_directory(case), path)))


class _Revisions(dict[str, Case]):
    """Cases by fingerprint. `in` also accepts any revision of a fingerprint."""

    def __contains__(self, fingerprint: object) -> bool:
        return super().__contains__(str(fingerprint).partition("-")[0])


def select_stored_runs(plan: Plan, checker: ImportChecker, directory: Path) -> tuple[Plan, Records, int]:
    """Select each case's first revision with no outdated run. Return the plan, its records and the excluded count."""
    cases = _Revisions({case.fingerprint: case for case in plan.cases})
    records, other_count = read_journal(directory, cases)
    outdated = {
        fingerprint
        for (fingerprint, _), record in records.items()
        if "metrics" in record and not checker.is_current(record, cases[fingerprint.partition("-")[0]])
    }
    for fingerprint, case in cases.items():
        revision = 0
        while case.fingerprint in outdated:
            revision += 1
            cases[fingerprint] = case = case.replace_fingerprint(f"{fingerprint}-{revision}")
    selected = {case.fingerprint for case in cases.values()}
    other_count += sum("metrics" in record for key, record in records.items() if key[0] not in selected)
    combinations = [
        combination | {"fingerprint": cases[combination["fingerprint"]].fingerprint}
        for combination in plan.manifest["combinations"]
    ]
    revised = Plan(plan.manifest | {"combinations": combinations}, [cases[case.fingerprint] for case in plan.cases])
    return revised, {key: record for key, record in records.items() if key[0] in selected}, other_count
