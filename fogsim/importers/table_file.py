"""Opens a delimited text file or a Parquet file as a `Table`."""

from collections import Counter
from collections.abc import Callable, Iterable
from csv import Error as CsvError
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from fogsim.importers.columns import FieldMapping, FieldSpecs, count_unread_columns, list_header_names
from fogsim.importers.delimited_text import parse_delimited_text
from fogsim.importers.table import InvalidRowsError, LazyColumns, Table, check_table_size
from fogsim.importers.text import get_format_suffix, read_bytes, read_text

MAX_BYTES = 1_000_000_000
_MAX_SKIP_PASSES = 100
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_ARCHIVE_SUFFIXES = (".tar", ".tgz")
_PARQUET_SUFFIXES = (".parquet", ".pq")
# The suffixes of files that `read_table` reads or rejects, and that hold no other text format.
TABLE_SUFFIXES = (".csv", ".tsv", *_WORKBOOK_SUFFIXES, *_ARCHIVE_SUFFIXES, *_PARQUET_SUFFIXES)

Result = TypeVar("Result")


def convert_table(
    path: Path,
    fields: FieldSpecs,
    names: FieldMapping | None,
    convert: Callable[[Table], Result],
    *,
    header: bool | None = None,
    skip_invalid: bool | None = None,
) -> tuple[Result, Counter[str]]:
    """Return `convert(table)`, and the counts of skipped rows and unread columns, keyed by their notice text.

    With `skip_invalid`, `convert` is called again without the rows that it rejects, so it must have no side effects.
    """
    table = read_table(path, list_header_names(fields, names), header, bool(skip_invalid))
    skipped_count, first_error = len(table.row_errors), next(iter(table.row_errors), "")
    for pass_index in range(_MAX_SKIP_PASSES + 1):
        try:
            result = convert(table)
            break
        except InvalidRowsError as error:
            if not skip_invalid or len(error.rows) == len(table) or pass_index == _MAX_SKIP_PASSES:
                raise
            skipped_count, first_error = skipped_count + len(error.rows), first_error or str(error)
            table = table.select_rows(~np.isin(table.rows, error.rows))
    counts = table.notice_counts + count_unread_columns(table, fields)
    if skipped_count:
        counts[f"row{'s' * (skipped_count > 1)} skipped as invalid, such as {first_error}"] = skipped_count
    return result, counts


def read_table(path: Path, names: Iterable[str], header: bool | None = None, skip_invalid: bool = False) -> Table:
    """Read the table whose header matches the most of `names`. With `header=False`, columns are named by index."""
    suffix = get_format_suffix(path)
    if suffix in _WORKBOOK_SUFFIXES:
        raise ValueError(f"{path.name} is a workbook; save the sheet as CSV")
    if suffix in _ARCHIVE_SUFFIXES:
        raise ValueError(f"{path.name} is a tar archive; extract the file to read")
    try:
        if suffix not in _PARQUET_SUFFIXES:
            table = parse_delimited_text(path.name, read_text(path, MAX_BYTES), list(names), header)
        elif header is False:
            raise ValueError(f"{path.name} is a Parquet file, which always has column names; remove 'header: false'")
        else:
            table = _read_parquet(path)
    except (pa.ArrowException, CsvError, OSError) as error:
        raise ValueError(f"{path.name} cannot be read as a table: {str(error)[:200]}") from None
    if table.row_errors and not (skip_invalid and len(table)):
        raise ValueError(table.row_errors[0])
    if not len(table):
        raise ValueError(f"{path.name} has no rows" + " below its header" * (header is not False))
    return table


def _read_parquet(path: Path) -> Table:
    file = parquet.ParquetFile(pa.BufferReader(read_bytes(path, MAX_BYTES)))
    header, row_count = file.schema_arrow.names, file.metadata.num_rows
    check_table_size(path.name, row_count, len(header))

    def read_column(name: str) -> Any:
        try:
            return file.read([name], use_threads=False)[name]
        except (pa.ArrowException, OSError, KeyError) as error:
            raise ValueError(f"{path.name}: column '{name}' cannot be read: {str(error)[:200]}") from None

    return Table(path.name, header, LazyColumns(read_column), np.arange(row_count) + 1)
