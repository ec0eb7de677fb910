"""Opens the files that are derived from a run or a sweep: exports and reports."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

from fogsim.errors import ResultsError
from fogsim.files import open_output, resolve_path
from fogsim.results import store, study_store


def open_export(path: Path, manifest: Mapping[str, Any], overwrite: bool) -> AbstractContextManager[IO[bytes]]:
    """Return `open_output` for `path`, which must be neither an input in `manifest` nor a part of stored results."""
    target = resolve_path(path)
    if store.is_part_of_run(target) or study_store.is_part_of_study(target):
        raise ResultsError(f"{path} is a part of a stored run or sweep; choose another name")
    return open_output(path, overwrite=overwrite, input_files=store.list_input_files(manifest))


def is_own_report(path: Path, manifest: Mapping[str, Any], metrics: Mapping[str, float]) -> bool:
    """Whether `path` is report.html in the directory that stores the run or sweep of `manifest`."""
    target = resolve_path(path)
    if target.name != store.REPORT:
        return False
    try:
        if study_store.is_study(target.parent):
            return not store.list_manifest_differences(study_store.read_manifest(target.parent), manifest)
        stored_manifest, stored_metrics, _ = store.read_run(target.parent)
    except ResultsError:
        return False
    return not store.list_manifest_differences(stored_manifest, manifest) and store.has_metrics(metrics, stored_metrics)
