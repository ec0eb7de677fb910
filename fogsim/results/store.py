"""Reads and writes a run directory.

A run is written to a hidden directory, which one rename commits. Its files then move to the run directory, the manifest
last, and a reader checks the hidden directory first. So an interrupted write leaves either the old run or the new one.
"""

import filecmp
import json
import math
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fogsim import files
from fogsim.errors import ResultsError

FORMAT_VERSION = 2
MANIFEST, METRICS, REPORT = "manifest.json", "metrics.json", "report.html"
ROW_GROUP_SIZE = 65_536  # Small enough that one task is read quickly from a large table.
_COMMITTED_DIRECTORY = ".fogsim-complete"
_IGNORED_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
_OPTIONAL_TABLES = {"tasks", "decisions"}  # Selected by `trace` and `record_decisions`, not by the scenario.
# Manifest keys that may differ between equal runs.
_INCIDENTAL_KEYS = {"scenario_files", "user_modules", "notices", "format_version", "tables", "replaces", "outputs"}


def format_metrics_json(metrics: Mapping[str, float]) -> str:
    """Return `metrics` as a flat JSON object, with null for each non-finite value."""
    return json.dumps({key: value if math.isfinite(value) else None for key, value in metrics.items()}, indent=2)


def get_file_digests(manifest: Mapping[str, Any]) -> dict[str, str]:
    return {**manifest.get("user_modules", {}), **manifest.get("inputs", {})}


def list_input_files(manifest: Mapping[str, Any]) -> list[Path]:
    """Return the files that the run or sweep of `manifest` read."""
    return [Path(name) for name in (*get_file_digests(manifest), *manifest.get("scenario_files", ()))]


def list_manifest_differences(stored: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the keys that determine the results and differ between two manifests."""

    def serialize_value(value: Any) -> str:
        return re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(value))  # A repr's address differs between processes.

    keys = [key for key in {**stored, **new} if key not in _INCIDENTAL_KEYS]
    differences = [key for key in keys if serialize_value(stored.get(key)) != serialize_value(new.get(key))]
    # Which modules are listed depends on what else the process has run, so only those of both manifests count.
    modules = new.get("user_modules", {})
    if any(modules.get(name, expected) != expected for name, expected in stored.get("user_modules", {}).items()):
        differences.append("user_modules")
    return differences


def has_metrics(metrics: Mapping[str, float], stored: Mapping[str, float]) -> bool:
    """Whether `metrics` has every stored value, up to the rounding by which traced and untraced runs differ."""
    pairs = ((metrics.get(key, math.nan), value) for key, value in stored.items())
    return all(
        math.isclose(new, old, rel_tol=1e-9, abs_tol=1e-12) or not (math.isfinite(new) or math.isfinite(old))
        for new, old in pairs
    )


def list_run_files(directory: Path) -> list[str]:
    """Return the names of the files in `directory`. Raise if one is not a stored run's, or it is not writable."""
    files.check_writable_directory(directory)
    target = files.resolve_path(directory)
    names = {path.name for path in target.glob("*") if not path.name.startswith(".fogsim-")} - set(_IGNORED_FILES)
    try:
        manifest = _read_manifest(target)
        replaced_names = manifest.get("replaces", ()) if (target / _COMMITTED_DIRECTORY).exists() else ()
        run_names = {MANIFEST, METRICS, REPORT, *_list_table_files(manifest), *replaced_names}
    except ResultsError:
        run_names = set()
    if foreign_names := sorted(names - run_names):
        content = (
            "a sweep" if "study.json" in foreign_names else f"{foreign_names[0]}, which is not part of a stored run"
        )
        raise ResultsError(f"{directory} holds {content}; choose a new or empty directory")
    return sorted(names)


def check_destination(
    directory: Path,
    manifest: Mapping[str, Any],
    table_names: Collection[str],
    overwrite: bool,
    has_same_results: Callable[[], bool] = lambda: True,
) -> bool:
    """Apply the overwrite rule to storing a run in `directory`. Return False if it already contains this run.

    Before the simulation, `table_names` needs only the optional tables, and the results are assumed to be the same.
    """
    names = list_run_files(directory)
    input_file = files.find_input((directory / name for name in names), list_input_files(manifest))
    if not names or (overwrite and not input_file):
        return True
    try:
        stored_manifest, _, stored_tables = read_run(files.resolve_path(directory))
    except ResultsError:
        stored_tables, conflict = {}, "holds a damaged run"
    else:
        if keys := list_manifest_differences(stored_manifest, manifest):
            conflict = f"holds a different run (its manifest differs in {', '.join(keys)})"
        elif missing := sorted(_OPTIONAL_TABLES & stored_tables.keys() - set(table_names)):
            conflict = f"holds the {' and '.join(missing)} of this run, which would be lost"
        else:
            conflict = "" if has_same_results() else "holds a run of the same scenario with different results"
    adds_tables = not stored_tables.keys() >= set(table_names)
    if input_file and (conflict or adds_tables):
        raise files.make_input_error(input_file)
    if conflict:
        raise files.make_overwrite_error(directory, conflict)
    return adds_tables


def is_part_of_run(path: Path) -> bool:
    """Whether `path` is a required file of a stored run."""
    try:
        return path.name in (MANIFEST, METRICS, *_list_table_files(_read_manifest(path.parent)))
    except ResultsError:
        return False


def write_run(
    directory: Path,
    manifest: Mapping[str, Any],
    metrics: Mapping[str, float],
    tables: Mapping[str, pd.DataFrame],
    overwrite: bool,
) -> None:
    old_names, target = list_run_files(directory), files.resolve_path(directory)
    is_new = not target.exists()
    try:
        with files.convert_write_errors(directory), files.create_draft_directory(target) as draft_directory:
            _move_committed_files(target)
            (draft := draft_directory / "run").mkdir()
            sizes = {name: _write_table(table, draft / f"{name}.parquet") for name, table in tables.items()}
            stored = {
                **manifest,
                "format_version": _select_format_version(tables),
                "tables": sizes,
                "replaces": old_names,
            }
            (draft / METRICS).write_text(format_metrics_json(metrics), encoding="utf-8")
            (draft / MANIFEST).write_text(json.dumps(stored, indent=2), encoding="utf-8")
            if check_destination(directory, manifest, tables, overwrite, lambda: _has_results(draft, target)):
                draft.rename(target / _COMMITTED_DIRECTORY)
                _move_committed_files(target)
        for abandoned in target.glob(f"{files.DRAFT_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
    finally:
        if is_new and target.is_dir() and not any(target.iterdir()):
            target.rmdir()


def _select_format_version(tables: Mapping[str, pd.DataFrame]) -> int:
    """Return 1 unless a reader of format 1 would misread the run: its executions, its peers or its kind of cloud."""
    if "nodes" not in tables:
        return 1
    nodes, tiers = tables["nodes"], tables["tasks"]["tier"].cat.categories if "tasks" in tables else ()
    has_unlimited_cloud = ((nodes["kind"] == "cloud") & (nodes["capacity"] == math.inf)).any()
    return 1 if has_unlimited_cloud and "executions" not in tables and "peer" not in tiers else FORMAT_VERSION


def _has_results(draft: Path, directory: Path) -> bool:
    """Whether the run in `draft` has every metric and table of the run in `directory`."""
    (_, metrics, tables), (_, stored_metrics, stored_tables) = read_run(draft), read_run(directory)
    # The bytes of equal tables differ between versions of pyarrow.
    return has_metrics(metrics, stored_metrics) and all(
        name in tables and (filecmp.cmp(table.path, tables[name].path, shallow=False) or table().equals(tables[name]()))
        for name, table in stored_tables.items()
    )


def _write_table(table: pd.DataFrame, path: Path) -> dict[str, int]:
    # Dictionary encoding only slows the writing of numeric columns, whose values rarely repeat.
    dictionary_columns = [str(name) for name, dtype in table.dtypes.items() if dtype.kind not in "fi"]
    table.to_parquet(
        path, index=False, row_group_size=ROW_GROUP_SIZE, compression="zstd", use_dictionary=dictionary_columns
    )
    return {"rows": len(table), "bytes": path.stat().st_size}


def _move_committed_files(directory: Path) -> None:
    committed = directory / _COMMITTED_DIRECTORY
    if (committed / MANIFEST).exists():
        manifest = _read_manifest(directory)
        new = [METRICS, *_list_table_files(manifest), MANIFEST]
        for path in directory.iterdir():
            if path.name in manifest["replaces"] and path.name not in new:
                path.unlink()
        for name in new:
            if (committed / name).exists():
                (committed / name).replace(directory / name)
    if committed.exists():
        committed.rmdir()


def _list_table_files(manifest: Mapping[str, Any]) -> list[str]:
    return [f"{name}.parquet" for name in manifest["tables"]]


def _find_current_file(directory: Path, name: str) -> Path:
    return path if (path := directory / _COMMITTED_DIRECTORY / name).exists() else directory / name


def _read_json(directory: Path, name: str) -> dict[str, Any]:
    try:
        data = json.loads(_find_current_file(directory, name).read_bytes())
    except OSError as error:
        cause = f"cannot read its {name} ({error.strerror})" if directory.is_dir() else "there is no such directory"
        raise ResultsError(f"{directory} is not a stored run: {cause}") from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise ResultsError(f"{directory / name} is damaged or truncated")
    return data


def _read_manifest(directory: Path) -> dict[str, Any]:
    manifest = _read_json(directory, MANIFEST)
    version, tables = manifest.get("format_version"), manifest.get("tables")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ResultsError(
            f"{directory} has format {version}, and this fogsim reads up to {FORMAT_VERSION}; upgrade fogsim"
        )
    has_required_keys = manifest.keys() >= {"scenario", "seed", "notices"} and isinstance(tables, dict)
    if not isinstance(version, int) or not has_required_keys or not all(map(_is_table_entry, (tables or {}).items())):
        raise ResultsError(f"{directory / MANIFEST} is not the manifest of a fogsim run")
    return manifest


def _is_table_entry(entry: tuple[str, Any]) -> bool:
    name, size = entry
    return name.isidentifier() and isinstance(size, dict) and size.keys() >= {"rows", "bytes"}


class StoredTable:
    """A table of a stored run, read on demand."""

    def __init__(self, directory: Path, name: str, row_count: int, size: int) -> None:
        self.directory, self.name, self.row_count = directory.absolute(), f"{name}.parquet", row_count
        self.signature = self._read_signature()
        if self.signature[0] != size:
            raise ResultsError(
                f"{directory / self.name} is truncated or modified: {self.signature[0]} bytes, not {size}"
            )

    @property
    def path(self) -> Path:
        return _find_current_file(self.directory, self.name)

    def _read_signature(self) -> tuple[int, int]:
        if not self.path.is_file():
            raise ResultsError(f"{self.path} is missing")
        return self.path.stat().st_size, self.path.stat().st_mtime_ns

    def __call__(self, filters: Any = None, columns: list[str] | None = None) -> pd.DataFrame:
        """Read `columns` (by default all) of the rows that match pyarrow's `filters`."""
        return self._read(lambda: pq.read_table(self.path, filters=filters, columns=columns))

    def read_task_rows(self, task_ids: NDArray[np.int64]) -> pd.DataFrame:
        """Read the rows of `task_ids`, which must be in ascending order, from only the row groups that have them."""

        def read_row_groups() -> pa.Table:
            with pq.ParquetFile(self.path) as file:
                tables, task_column = [], file.schema.names.index("task")
                for index in range(file.num_row_groups if self.row_count else 0):
                    limits = file.metadata.row_group(index).column(task_column).statistics
                    start, stop = np.searchsorted(task_ids, (limits.min, limits.max + 1))
                    if start < stop:
                        table = file.read_row_group(index)
                        tables.append(table.filter(np.isin(table["task"].to_numpy(), task_ids[start:stop])))
                return pa.concat_tables(tables or [file.schema_arrow.empty_table()])

        return self._read(read_row_groups)

    def _read(self, read_table: Callable[[], pa.Table]) -> pd.DataFrame:
        if self._read_signature() != self.signature:
            raise ResultsError(f"{self.directory} has changed since it was opened; load it again")
        try:
            table: pd.DataFrame = read_table().to_pandas()
        except (OSError, pa.ArrowException) as error:
            raise ResultsError(f"{self.path} is damaged: {error}") from None
        return table


def read_run(directory: Path) -> tuple[dict[str, Any], dict[str, float], dict[str, StoredTable]]:
    manifest = _read_manifest(directory)
    metrics = {key: math.nan if value is None else value for key, value in _read_json(directory, METRICS).items()}
    return (
        manifest,
        metrics,
        {name: StoredTable(directory, name, size["rows"], size["bytes"]) for name, size in manifest["tables"].items()},
    )
