"""Detects the header and the delimiter of a text table, and parses its rows with pyarrow."""

import csv
import io
import re
from collections import Counter
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fogsim.importers.header_units import split_header
from fogsim.importers.table import MAX_COLUMNS, Table, check_table_size, normalize_header

_SAMPLE_LINES = 50  # The header is searched for in this many lines
_SAMPLE_CHARACTERS = 100_000  # and this many characters.
_DELIMITERS = ";\t|, "  # In order of precedence: a file with semicolons or tabs may also have decimal commas.
_BLANK_PATTERNS = dict.fromkeys(_DELIMITERS, r"[\p{Zs}\t]") | {"\t": r"\p{Zs}"}
_UNQUOTED_DATE_TIME = r"(?<!\S)\d+[-/.]\d+[-/.]\d+ \d+:\d\d[^\s\"]*(?: [AP]M)?(?!\S)"
_QUOTED_CELL = '"(?:[^"]|"")*"'


class _FirstRow(NamedTuple):
    """The header, or the first row of a table without one."""

    line_index: int
    delimiter: str
    cells: list[str]
    next_rows: list[list[str]]  # A sample.
    match_count: int  # Of cells with an expected name.


def parse_delimited_text(source: str, text: str, names: list[str], header: bool | None) -> Table:
    """Parse the table whose header matches the most of `names`, which may include column indices."""
    text = text if text.endswith(("\r", "\n")) else text + "\n"
    lines = io.StringIO(text[:_SAMPLE_CHARACTERS], newline="").readlines()[: _SAMPLE_LINES + 10]
    indices, counts = {name for name in names if name.isdecimal()}, Counter[str]()
    expected_names = {normalize_header(name) for name in names if name not in indices}
    # With columns by index, a cell that equals a name does not mark the header.
    first = _find_first_row(lines, set() if indices or header is False else expected_names, header)
    if first is None:
        return Table(source, [], {}, ())
    offset, delimiter = first.line_index + (header is not False), first.delimiter
    if delimiter == " " and header is not False and any(len(row) > len(first.cells) for row in first.next_rows):
        text, date_count = re.subn(_UNQUOTED_DATE_TIME, r'"\g<0>"', text)
        if date_count:
            return parse_delimited_text(source, text, names, header)
    check_table_size(source, 0, len(first.cells))
    if header is False:
        sample = [first.cells, *first.next_rows]
        cells = [""] * mode(map(len, sample))
        min_width = max(_count_cells(row) for row in sample if len(row) == len(cells))
        counts["comment lines skipped"] = sum(bool(line.strip()) for line in lines[:offset])
    else:
        cells = [cell.strip() for cell in first.cells]
        min_width = _count_cells(cells)
        has_names = not expected_names.isdisjoint(map(normalize_header, cells)) and indices.issubset(cells)
        if header is None and not (first.match_count or has_names):
            _check_header(source, first)
            counts[f"row taken as the header (row {offset}; 'header: false' reads it as data)"] = int(bool(indices))
    body = text[sum(map(len, lines[:offset])) :]
    if not body or body.isspace():
        return Table(source, cells, {}, ())

    body, is_trimmed = _normalize_padding(body, delimiter)
    width = mode([len(row) + (delimiter == " ") for row in first.next_rows if len(row) >= min_width] or [len(cells)])
    data, rows, irregular_rows = _parse_rows(source, body, offset, delimiter, width)
    data, rows, malformed_rows = _resize_rows(data, rows, irregular_rows, min_width, len(cells))
    check_table_size(source, len(data), width)
    if len(data) and normalize_header(data[0][-1].as_py()) in ("total", "totals", "grandtotal", "sum"):
        raise ValueError(f"{source}, row {rows[-1]}: this looks like a row of totals; remove it")
    data = data.rename_columns([cell or str(index) for index, cell in enumerate(cells)])
    data = data.select([i for i in range(len(cells)) if i < min_width or _find_filled_rows(data.select([i])).any()])
    reference = f"row {offset + 1}" if header is False else f"the header in row {offset}"
    errors = [
        f"{source}, row {row}: has {_count_cells(row_cells) if len(row_cells) > min_width else len(row_cells)} cells, "
        f"but {reference} has {min_width}: {delimiter.join(row_cells)[:60]!r}"
        for row, row_cells in sorted(malformed_rows.items())
    ]
    columns = dict(zip(data.column_names, data.columns, strict=True))
    return Table(source, data.column_names, columns, rows, delimiter, "row", "column", is_trimmed, errors, counts)


def _count_cells(cells: list[str]) -> int:
    """Return the number of cells without the trailing empty ones."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def _find_filled_rows(data: Any) -> Any:
    """Return the mask of the rows of the Arrow table `data` that have a non-blank cell."""
    mask = np.zeros(len(data), bool)
    for column in data.columns:
        if not mask.all():
            mask |= np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
    return mask


def _contains_pattern(text: str, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text, pa.large_string()), pattern).as_py())


def _replace_pattern(text: str, pattern: str, replacement: str) -> str:
    return str(pc.replace_substring_regex(pa.scalar(text, pa.large_string()), pattern, replacement).as_py())


def _normalize_padding(text: str, delimiter: str) -> tuple[str, bool]:
    """Return `text` without blanks next to quotes, and whether all other padding is removed too.

    pyarrow takes a quote after a space literally, and does not report whether a cell was quoted.
    """
    if delimiter != " ":
        blank, edge = _BLANK_PATTERNS[delimiter], r'[^"\s\p{Zs}]'
        if '"' not in text or not _contains_pattern(text, f'{blank}"|"{blank}'):
            return text, False
        # A faster pattern suffices if no quoted cell contains a quote, or starts or ends with a blank.
        cell = rf'(?:{blank}*"(?:{edge}(?:[^"]*{edge})?)?"|[^"\r\n{delimiter}]*)'
        if _contains_pattern(text, rf"^(?:{cell}[\r\n{delimiter}])*$"):
            return _replace_pattern(text, f'{blank}+"', '"'), False
    return _remove_padding(text, delimiter), True


def _remove_padding(text: str, delimiter: str) -> str:
    """Remove the blanks around cells, except inside quotes. Space-separated cells end with exactly one space."""
    if delimiter == " ":
        return _replace_pattern(text, rf"[ \t]*({_QUOTED_CELL}|\S+)[ \t]*", r"\1 ")
    blank, ends = _BLANK_PATTERNS[delimiter], rf"\r\n{delimiter}"
    return _replace_pattern(text, f"{blank}*({_QUOTED_CELL}|[^{ends}]*?){blank}*([{ends}])", r"\1\2")


def _split_row(text: str, delimiter: str) -> list[str]:
    """Return the cells of a row without padding, in which a final space is not a delimiter."""
    cells = next(csv.reader([text.rstrip("\r\n")], delimiter=delimiter))
    return cells[:-1] if delimiter == " " else cells


def _find_first_row(lines: list[str], expected_names: set[str], header: bool | None) -> _FirstRow | None:
    """Return the line with the most `expected_names`, or else the first that is not a title or a comment."""
    candidates: dict[tuple[int, ...], _FirstRow] = {}
    rank: tuple[int, ...]
    has_padding_tabs = all(re.search(r"[,;|]\t", line) for line in lines if "\t" in line)
    for delimiter_index, delimiter in enumerate(_DELIMITERS):
        if delimiter != ";" and not any(delimiter in line for line in lines):
            continue
        precedence = -delimiter_index - 10 * (delimiter == "\t" and has_padding_tabs)
        rows = [_split_row(_remove_padding(line, delimiter), delimiter) for line in lines]
        for index, (line, cells) in enumerate(zip(lines[:_SAMPLE_LINES], rows, strict=False)):
            if not _count_cells(cells) or (delimiter != ";" and len(cells) == 1):
                continue
            next_rows = list(filter(_count_cells, rows[index + 1 :]))[:9]
            if delimiter == " " and next_rows and len(cells) > len(next_rows[0]):
                # `# created (s)` is one header cell.
                cells = _split_row(_remove_padding(re.sub(r"[ \t]+(?=[(\[])", "", line.lstrip("#% ")), " "), " ")
            fit_count = sum(_count_cells(row) <= len(cells) and _count_cells(cells) <= len(row) for row in next_rows)
            fits = 2 * fit_count >= len(next_rows)
            if delimiter == " " and not fits and re.search(r"(?<!:\d\d),|[;|]", "".join(lines[index : index + 10])):
                continue
            names = cells[:MAX_COLUMNS] + [name for cell in cells[:MAX_COLUMNS] for name, _ in split_header(cell)]
            match_count = len(expected_names.intersection(map(normalize_header, names)))
            filled_count = sum(bool(cell.strip()) for cell in cells)
            if match_count:
                rank = (1, match_count, fits, len(cells) > 1, precedence, filled_count, -index)
            else:
                is_comment = bool(re.match(r"[#%](?![,;|\t])|sep=", line))
                is_title = filled_count == 1 and header is not False
                rank = (0, not is_comment, not is_title, -index, len(cells) > 1, fits, precedence)
            candidates[rank] = _FirstRow(index, delimiter, cells, next_rows, match_count)
    return candidates[max(candidates)] if candidates else None


def _check_header(source: str, first: _FirstRow) -> None:
    """Raise a ValueError if a row with no expected name may be data. `0,1,2` is the default header of pandas."""
    cells = [cell for cell in first.cells if cell]
    may_be_data = any(re.match(r"[-+.]?\d", cell) or any(cell in row for row in first.next_rows) for cell in cells)
    is_pandas_header = len(first.cells) > 2 and cells == [str(index) for index in range(len(cells))]
    if may_be_data and not is_pandas_header:
        cause = f"{source}, row {first.line_index + 1}: {', '.join(cells)[:60]!r} may be data or a header"
        raise ValueError(f"{cause}; add 'header: false' and give the columns by index from 0, or add 'header: true'")


def _parse_rows(source: str, body: str, offset: int, delimiter: str, width: int) -> tuple[Any, Any, dict[int, Any]]:
    """Return the rows with `width` cells as an Arrow table, their numbers, and the other rows' cells by number."""
    irregular_texts: dict[int, str] = {}

    def collect_row(row: Any) -> str:
        irregular_texts[offset + row.number] = row.text
        return "skip"

    keys, is_quoted = list(map(str, range(width))), '"' in body
    data = arrow_csv.read_csv(
        pa.BufferReader(body.encode()),
        arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=is_quoted, ignore_empty_lines=False, invalid_row_handler=collect_row
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    rows = np.arange(len(data) + len(irregular_texts)) + offset + 1
    if is_quoted and len(rows) <= body.rstrip().count("\n"):  # An unclosed quote merges the following rows.
        row_count = 0
        try:
            for _ in csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, strict=True):
                row_count += 1
        except csv.Error:
            cause = "a quote opens here and does not close at a cell's end"
            raise ValueError(f"{source}, row {offset + row_count + 1}: {cause}") from None
    irregular_rows = {row: _split_row(text, delimiter) for row, text in irregular_texts.items()}
    return data, rows[~np.isin(rows, list(irregular_rows))], irregular_rows


def _resize_rows(data: Any, rows: Any, irregular_rows: dict[int, Any], min_width: int, width: int) -> tuple[Any, ...]:
    """Return the non-blank rows with `width` columns, their numbers, and the cells of the malformed rows by number.

    A row is malformed if it has fewer than `min_width` cells, or a non-blank cell beyond `width`.
    """
    is_long = _find_filled_rows(data.select(range(width, data.num_columns)))
    long_rows = (list(record.values()) for record in data.filter(is_long).to_pylist())
    malformed_rows, padded_rows = dict(zip(rows[is_long].tolist(), long_rows, strict=True)), {}
    if not (is_valid := _find_filled_rows(data) & ~is_long).all():
        data, rows = data.filter(is_valid), rows[is_valid]
    data = pa.table({str(i): data[i] if i < data.num_columns else pa.repeat("", len(data)) for i in range(width)})
    for row, cells in irregular_rows.items():
        if len(cells) >= min_width and 0 < _count_cells(cells) <= width:
            padded_rows[row] = dict(zip(data.column_names, cells + [""] * width, strict=False))
        elif _count_cells(cells):
            malformed_rows[row] = cells
    if padded_rows:
        data = pa.concat_tables([data, pa.Table.from_pylist(list(padded_rows.values()))])
        rows = np.append(rows, list(padded_rows))
        data, rows = data.take(rows.argsort()), np.sort(rows)
    return data, rows, malformed_rows
