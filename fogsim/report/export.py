"""Exports a trace, or a filtered subset, for other programs."""

import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fogsim.errors import FogsimError
from fogsim.report.perfetto import write_perfetto
from fogsim.results.exports import open_export
from fogsim.results.run import Run
from fogsim.results.trace.selection import Selection


def export_trace(run: Run, path: str | Path, *, overwrite: bool = False, **filters: Any) -> int:
    """Write the events of a run to a file.

    Args:
        run: A run with a trace.
        path: The output file: .csv or .parquet for a table of events, or .json for a Perfetto timeline.
        overwrite: Whether to replace an existing file with different content.
        **filters: The filters of `Run.trace`: task, node, event, status, start, end and slowest.

    Returns:
        The number of rows or, for a timeline, of slices and instants.

    Raises:
        FogsimError: The run has no trace, a filter or the suffix is invalid, or a timeline exceeds 500,000 tasks.
        ResultsError: `path` cannot be written or may not be replaced.
    """
    selection, path = Selection.from_filters(run, **filters), Path(path)
    if path.suffix.lower() == ".graphml":
        raise FogsimError(f"{path.name} would hold the topology, not events; call run.export_topology(path) instead")
    if path.suffix.lower() != ".json":
        return export_rows(run, selection.iter_events(), path, overwrite)
    with open_export(path, run.manifest, overwrite) as stream:
        return write_perfetto(selection, stream)


def export_rows(run: Run, tables: Iterable[pd.DataFrame], path: Path, overwrite: bool) -> int:
    """Write the concatenation of `tables` to `path`, and return the row count."""
    writers, suffix = {".csv": _write_csv_tables, ".parquet": _write_parquet_tables}, path.suffix.lower()
    if suffix not in writers:
        timeline_hint = "" if suffix == ".json" else ", or .json for a timeline of tasks"
        raise FogsimError(f"cannot export this table to {path.name}; use the suffix .csv or .parquet{timeline_hint}")
    with open_export(path, run.manifest, overwrite) as stream:
        return writers[suffix](tables, stream)


def _write_csv_tables(tables: Iterable[pd.DataFrame], stream: IO[bytes]) -> int:
    from fogsim.report.tables import write_csv  # Imports scipy, which the other formats do not need.

    row_count = 0
    with io.TextIOWrapper(stream, encoding="utf-8", newline="") as file:
        for index, table in enumerate(tables):
            write_csv(table, file, header=index == 0)
            row_count += len(table)
    return row_count


def _write_parquet_tables(tables: Iterable[pd.DataFrame], stream: IO[bytes]) -> int:
    batches = (pa.Table.from_pandas(table, preserve_index=False) for table in tables)
    first_batch, row_count = next(batches), 0
    with pq.ParquetWriter(stream, first_batch.schema, compression="zstd") as writer:
        for batch in itertools.chain([first_batch], batches):
            writer.write_table(batch)
            row_count += len(batch)
    return row_count
