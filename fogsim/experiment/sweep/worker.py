"""Executes one run of a sweep on a worker, which may have no access to the caller's files."""

import hashlib
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

from fogsim.errors import FogsimError, format_exception
from fogsim.experiment.simulation import Simulation
from fogsim.experiment.sweep.case import Case, get_build_fingerprint, replace_paths
from fogsim.importers.text import compute_file_digest
from fogsim.results.run import Run
from fogsim.results.study_store import Record
from fogsim.scenario.user_modules import ImportScope, Lookup, ModuleLocation, get_search_path, select_user_directories

_MAX_SCOPES = 16
_file_lock = threading.Lock()
_import_lock = threading.RLock()  # A worker's threads share sys.modules.
_scopes: dict[str, ImportScope] = {}  # In order of last use.


@dataclass(frozen=True)
class Job:
    case: Case
    seed: int
    trace: str | None = None  # The directory for the run's tables. The caller creates its parent.
    contents: dict[str, bytes] | None = None  # The job's files, once a worker has requested them.
    # The user modules that an earlier attempt could not import: digests by file, and locations by module name.
    extra_files: dict[str, str] = field(default_factory=dict)
    extra_locations: dict[str, ModuleLocation] = field(default_factory=dict)
    attempt: int = 0  # Dask would return the cached error of an equal job.

    @property
    def files(self) -> dict[str, str]:
        return self.case.files | self.extra_files

    def make_record(self, **fields: Any) -> Record:
        return {"fingerprint": self.case.fingerprint, "seed": self.seed, **fields}

    def make_failure_record(self, error: BaseException) -> Record:
        cause = str(error) if isinstance(error, FogsimError) else format_exception(error)
        return self.make_record(error=cause, traceback="".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class PathMap:
    """Maps the caller's paths, POSIX or Windows, to copies under `root`. With no `root`, they map to themselves."""

    root: Path | None = None

    def map_to_worker(self, path: str) -> str:
        if not self.root:
            return path
        parsed = _parse_path(path)
        parts = ["%2E%2E" if part == ".." else part for part in parsed.parts[bool(parsed.anchor) :]]
        return str(self.root.joinpath(quote(parsed.anchor, safe="") or "relative", *parts))

    def map_to_caller(self, path: str) -> str:
        if not self.root or self.root not in Path(path).parents:
            return path
        anchor, *parts = Path(path).relative_to(self.root).parts
        return str(_parse_path(unquote(anchor)).joinpath(*parts))

    def map_location(self, location: ModuleLocation) -> ModuleLocation:
        file, directories = location
        directories = directories and [*map(self.map_to_worker, directories)]
        return ModuleLocation(file and self.map_to_worker(file), directories)


def _parse_path(path: str) -> PurePath:
    return PurePosixPath(path) if path.startswith("/") else PureWindowsPath(path)


def execute_job(job: Job) -> Record | None:
    """Return the run's record, or None to request the job's files. Its `imports` lists its user modules."""
    imports: Record = {}
    try:
        if (actual := get_build_fingerprint()) != (expected := job.case.build_fingerprint):
            raise FogsimError(f"the worker has {actual}, not {expected}; install the same version on both")
        with _file_lock:
            if (paths := _find_files(job)) is None:
                return None
        with _record_imports(job, paths, imports):
            record = _run_job(job, paths)
    except (Exception, SystemExit) as error:
        record = job.make_failure_record(error)
    return record | imports


def _run_job(job: Job, paths: PathMap) -> Record:
    path_mapping = {name: paths.map_to_worker(name) for name in job.files}
    simulation = Simulation(replace_paths(job.case.get_document(), path_mapping), seed=job.seed)
    if not _has_files(job, paths):
        raise FogsimError("an input file changed while the run read it; run the sweep again")
    run = simulation.run()
    curve = run.episodes.groupby("episode")["normalized_delay"].mean().tolist() if len(run.episodes) else []
    metrics = {key: value if isinstance(value, int) else float(value) for key, value in run.metrics.items()}
    files = _save_trace(run, Path(job.trace), path_mapping) if job.trace else {}
    upper_bounds = simulation.metric_upper_bounds
    return job.make_record(metrics=metrics, notices=run.notices, curve=curve, files=files, upper_bounds=upper_bounds)


@cache
def _get_cache_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="fogsim-")


@cache
def _compute_cached_digest(path: Path, *cache_key: int) -> str:
    return compute_file_digest(path)


def _has_files(job: Job, paths: PathMap) -> bool:
    for name, expected in job.files.items():
        try:
            status = (path := Path(paths.map_to_worker(name))).stat()
            if _compute_cached_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns) != expected:
                return False
        except OSError:
            return False
    return True


def _find_files(job: Job) -> PathMap | None:
    """Return the location of the job's files on this worker, or None if it has neither the originals nor copies."""
    if _has_files(job, PathMap()):
        return PathMap()
    paths = PathMap(
        Path(_get_cache_directory().name).resolve() / hashlib.sha256(repr(job.files).encode()).hexdigest()[:16]
    )
    if _has_files(job, paths):
        return paths
    if job.contents is None:
        return None
    for name, content in job.contents.items():
        (cached_file := Path(paths.map_to_worker(name))).parent.mkdir(parents=True, exist_ok=True)
        cached_file.write_bytes(content)
    return paths


@contextmanager
def _record_imports(job: Job, paths: PathMap, record: Record) -> Iterator[None]:
    """Activate the job's import scope, and set `record["imports"]` to its digests and lookups on exit."""
    if job.case.scope_key is None:
        yield
        return
    with _import_lock:
        key = repr((job.case.scope_key, paths, job.extra_files, job.extra_locations))
        scope = _scopes[key] = _scopes.pop(key) if key in _scopes else _create_scope(job, paths)
        if len(_scopes) > _MAX_SCOPES:
            del _scopes[next(iter(_scopes))]
        try:
            with scope.activate():
                yield
        finally:
            digests = {paths.map_to_caller(file): file_digest for file, file_digest in scope.digests.items()}
            lookups = {
                name: Lookup([*map(paths.map_to_caller, directories)], found)
                for name, (directories, found) in scope.lookups.items()
            }
            record["imports"] = digests, lookups


def _create_scope(job: Job, paths: PathMap) -> ImportScope:
    """Return a scope that resolves imports as the caller does, with this worker's own libraries."""
    case = job.case
    search_path = [
        *map(paths.map_to_worker, case.leading_directories),
        *(entry for entry in sys.path if not select_user_directories([entry])),
        *map(paths.map_to_worker, (*case.search_directories, *case.code_directories)),
        *get_search_path(),
    ]
    locations = {
        name: paths.map_location(location) for name, location in (case.locations | job.extra_locations).items()
    }
    return ImportScope(list(dict.fromkeys(search_path)), locations)


def _save_trace(run: Run, directory: Path, path_mapping: dict[str, str]) -> dict[str, bytes]:
    """Save `run` to the caller's `directory`, or return its files if that directory is inaccessible."""
    inverse_mapping = {worker_path: name for name, worker_path in path_mapping.items()}
    run.manifest["scenario"] = replace_paths(run.manifest["scenario"], inverse_mapping)
    for key in ("inputs", "user_modules", "policy_source"):
        run.manifest[key] = {replace_paths(name, inverse_mapping): value for name, value in run.manifest[key].items()}
    if directory.is_absolute() and directory.parent.is_dir():  # A Windows path is relative on POSIX.
        run.save(directory)
        return {}
    with tempfile.TemporaryDirectory(prefix="fogsim-") as temporary_directory:
        return {file.name: file.read_bytes() for file in run.save(temporary_directory).iterdir()}
