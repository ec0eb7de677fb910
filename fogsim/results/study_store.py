"""Reads and writes a sweep directory.

`study.json` lists the runs of the study. `journal.jsonl` has one line per finished run, keyed by the fingerprint of its
inputs. The journal is append-only, so a killed process can truncate only the last line.
"""

import json
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from fogsim import files
from fogsim.errors import ResultsError
from fogsim.results import store
from fogsim.results.glossary import MAIN_METRICS

FORMAT_VERSION = 1
MANIFEST, JOURNAL = "study.json", "journal.jsonl"
_LOCK_FILE = ".fogsim-lock"
_ABANDONED_PATTERNS = (f"{files.DRAFT_PREFIX}*", ".fogsim-sweeping-*")  # Left by a killed sweep; the second by 0.1.0.
_REQUIRED_KEYS = {"keys", "combinations", "seeds", "against", "metrics", "outputs"}

Record = dict[str, Any]  # `fingerprint` and `seed`; then `metrics`, `notices`, `curve` and `trace`, or `error`.
Records = dict[tuple[str, int], Record]


def is_study(directory: Path) -> bool:
    return (directory / MANIFEST).is_file()


def is_part_of_study(path: Path) -> bool:
    """Whether `path` is a required file of a stored sweep."""
    return path.name in (MANIFEST, JOURNAL) and all((path.parent / name).is_file() for name in (MANIFEST, JOURNAL))


def read_manifest(directory: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except OSError as error:
        raise ResultsError(f"cannot read {directory / MANIFEST}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise ResultsError(
            f"{directory / MANIFEST} is damaged or truncated; delete it and run the sweep again"
        ) from None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ResultsError(
            f"{directory} is a sweep of format {version}, and this fogsim reads up to {FORMAT_VERSION}; upgrade fogsim"
        )
    if not isinstance(version, int) or not manifest.keys() >= _REQUIRED_KEYS:
        raise ResultsError(f"{directory / MANIFEST} does not describe a fogsim sweep")
    return dict(manifest)


def read_journal(directory: Path, fingerprints: Container[str]) -> tuple[Records, int]:
    """Return the latest record of each run with one of `fingerprints`, and the number of other finished runs."""
    records: Records = {}
    other_run_count = 0
    try:
        with (directory / JOURNAL).open("rb") as journal:
            for line in journal:
                try:
                    record = json.loads(line)
                    if record["fingerprint"] not in fingerprints:
                        other_run_count += "metrics" in record
                    elif "metrics" in record or "metrics" not in records.get(get_record_key(record), ()):
                        records[get_record_key(record)] = record
                except (ValueError, KeyError, TypeError):
                    continue  # A truncated line; its run counts as missing.
    except OSError as error:
        raise ResultsError(f"cannot read {directory / JOURNAL}: {error.strerror}") from None
    return records, other_run_count


def get_record_key(record: Record) -> tuple[str, int]:
    return record["fingerprint"], record["seed"]


class StudyWriter:
    """Writes to a sweep directory that this process has locked."""

    def __init__(self, directory: Path, journal: IO[bytes], scratch: Path, overwrite: bool) -> None:
        self.directory, self.journal, self.temporary_directory, self.overwrite = directory, journal, scratch, overwrite
        output_names = read_manifest(directory)["outputs"] if is_study(directory) else ()
        # The files that a sweep wrote here earlier. They stay until their replacements are complete.
        self.outputs = {name for name in output_names if _is_inside(directory / name, directory)}

    def store_manifest(self, manifest: Mapping[str, Any]) -> None:
        """Store the manifest of a study that is about to run. Raise if one of its outputs would be refused."""
        self._check_outputs(manifest, _list_possible_outputs(manifest))
        self._write_manifest(manifest)

    def store_outputs(self, manifest: Mapping[str, Any], draft_directory: Path) -> None:
        """Replace the earlier outputs with the files in `draft_directory`."""
        drafts = [file for file in draft_directory.rglob("*") if file.is_file()]
        names = {draft.relative_to(draft_directory).as_posix() for draft in drafts}
        self._check_outputs(manifest, names)
        self.outputs |= names  # Listed before they exist, so that a killed sweep leaves no unlisted output.
        self._write_manifest(manifest)
        for name in names:
            self.move_output(draft_directory / name, name)
        for name in self.outputs - names:
            (self.directory / name).unlink(missing_ok=True)
        self.outputs = names
        self._write_manifest(manifest)

    def _check_outputs(self, manifest: Mapping[str, Any], names: Iterable[str]) -> None:
        sweep_names, input_files = {MANIFEST, JOURNAL, store.REPORT, *self.outputs}, store.list_input_files(manifest)
        for name in sorted({*names, *sweep_names}):
            exists = files.check_output_file(self.directory / name, input_files)
            if exists and name not in sweep_names and not self.overwrite:
                raise files.make_overwrite_error(self.directory / name, "exists and was not written by this sweep")

    def _write_manifest(self, manifest: Mapping[str, Any]) -> None:
        stored = {**manifest, "format_version": FORMAT_VERSION, "outputs": sorted(self.outputs)}
        files.write_files({self.directory / MANIFEST: json.dumps(stored, indent=1).encode()}, overwrite=True)

    def append_record(self, record: Record) -> None:
        # The line break comes first, to terminate a truncated line.
        self.journal.write(b"\n" + json.dumps(record).encode())
        self.journal.flush()

    def move_output(self, draft: Path, name: str) -> None:
        """Move a finished file, or the files of a run's directory, from `scratch` to `name`."""
        if draft.is_dir():
            for file in sorted(draft.iterdir(), key=lambda file: file.name == store.MANIFEST):
                self.move_output(file, f"{name}/{file.name}")
            draft.rmdir()
        else:
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(self.directory / name)


def _is_inside(path: Path, directory: Path) -> bool:
    return files.resolve_path(path.parent).is_relative_to(files.resolve_path(directory))


def _list_possible_outputs(manifest: Mapping[str, Any]) -> list[str]:
    """Return the files that the sweep of `manifest` may write, depending on its results."""
    tables = ["summary", "comparisons"] if manifest["against"] and len(manifest["seeds"]) > 1 else ["summary"]
    figures = [*(manifest["metrics"] or MAIN_METRICS), "blocking", "learning"]
    return [
        "runs.csv",
        "failures.csv",
        *(f"{table}.{suffix}" for table in tables for suffix in ("csv", "md", "tex")),
        *(f"figures/{figure}.{suffix}" for figure in figures for suffix in ("png", "pdf")),
    ]


@contextmanager
def open_study_writer(directory: Path, notify: Callable[[str], None], overwrite: bool = False) -> Iterator[StudyWriter]:
    """Lock a new, empty or sweep `directory`, and yield its writer. Blocks while another sweep holds the lock."""
    if is_study(directory):
        read_manifest(directory)
    else:
        _check_directory_unused(directory)
    with files.convert_write_errors(directory), ExitStack() as stack:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / _LOCK_FILE)
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            notify(f"waiting for another sweep in {directory} to end")
            stack.enter_context(lock)
        journal = stack.enter_context((directory / JOURNAL).open("ab"))
        for abandoned in [path for pattern in _ABANDONED_PATTERNS for path in directory.glob(pattern)]:
            shutil.rmtree(abandoned, ignore_errors=True)
        yield StudyWriter(directory, journal, stack.enter_context(files.create_draft_directory(directory)), overwrite)


def _check_directory_unused(directory: Path) -> None:
    try:
        if store.list_run_files(directory):
            raise ResultsError(f"{directory} holds a stored run; choose a new or empty directory for the sweep")
    except ResultsError:
        if not (directory / _LOCK_FILE).exists():  # Checked last, since another sweep may be starting here.
            raise
