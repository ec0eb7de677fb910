"""Formats columns as JSON text with pyarrow, without a Python object per row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

_BATCH_SIZE = 4096  # Rows. A batch's text stays in the CPU cache.
_TEXT = pa.large_string()


def format_json_rows(template: str, **columns: Any) -> Iterator[memoryview]:
    """Yield the UTF-8 text of `template` for every row, in batches, with each `$name` replaced from `columns`.

    A categorical column becomes escaped JSON values. The template needs at least one other column, of integers.
    """
    integer_names = {name for name in re.findall(r"\$(\w+)", template) if columns[name].dtype != "category"}
    integers = {name: pa.array(np.asarray(columns[name]), pa.int64()) for name in integer_names}
    pieces = re.split(rf"\$({'|'.join(integer_names)})\b", template)
    segments = [_format_segment(piece, columns) for piece in pieces[::2]]
    for start in range(0, len(integers[pieces[1]]), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        digits = {name: array[rows].cast(_TEXT) for name, array in integers.items()}
        texts = [text if indices is None else text.take(indices[rows]) for text, indices in segments]
        lines = _interleave(texts, [digits[name] for name in pieces[1::2]])
        _, offsets, data = lines.buffers()
        yield memoryview(data)[: np.frombuffer(offsets, np.int64)[len(lines)]]


def _format_segment(template: str, columns: Mapping[str, Any]) -> tuple[Any, pa.Array | None]:
    """Format `template` once per distinct combination of its categorical columns, since a join is slow per piece.

    Return the texts and each row's index into them, or one scalar and None if `template` has no column.
    """
    pieces = re.split(r"\$(\w+)", template)
    literals = [pa.scalar(piece, _TEXT) for piece in pieces[::2]]
    categoricals = {name: pd.Categorical(columns[name]) for name in pieces[1::2]}
    if not categoricals:
        return literals[0], None
    shape = [len(values.categories) + 1 for values in categoricals.values()]  # The last is for a missing value.
    indices, keys = pd.factorize(np.ravel_multi_index([each.codes for each in categoricals.values()], shape, "wrap"))
    texts = {
        name: pa.array([to_json(value) for value in (*values.categories.tolist(), None)], _TEXT).take(codes)
        for (name, values), codes in zip(categoricals.items(), np.unravel_index(keys, shape), strict=True)
    }
    return _interleave(literals, [texts[name] for name in pieces[1::2]]), pa.array(indices)


def _interleave(outer: Sequence[Any], inner: Sequence[Any]) -> pa.Array:
    """Concatenate `outer[0]`, `inner[0]`, `outer[1]`, ..., `outer[-1]` in each row."""
    pieces = [piece for pair in zip(outer, inner, strict=False) for piece in pair]
    return pc.binary_join_element_wise(*pieces, outer[-1], pa.scalar("", _TEXT))
