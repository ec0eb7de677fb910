"""Reads users' files as bytes, text or XML, and decompresses them by their suffix."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
from charset_normalizer import from_bytes
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

MAX_DEPTH = 32
DEPTH_LIMIT_MESSAGE = f"nested deeper than the limit of {MAX_DEPTH} levels"
_CHUNK_BYTES = 1 << 18
# zipfile raises RuntimeError for an encrypted member or an unsupported compression method.
_READ_ERRORS = (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


def _open_zip_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"{path.name} contains {len(names)} files, not 1; extract the file to read")
        return archive.open(names[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.CompressedInputStream(path.open("rb"), "zstd"),
    ".zip": _open_zip_member,
}


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of the decompressed file: `.csv` for `tasks.csv.gz`."""
    suffix = path.suffix.lower()
    if suffix == ".zip" and zipfile.is_zipfile(path):
        try:
            with _open_zip_member(path) as member:
                return Path(member.name).suffix.lower()
        except _READ_ERRORS as error:
            raise ValueError(f"cannot read {path}: {error}") from None
    return Path(path.stem).suffix.lower() if suffix in _DECOMPRESSORS else suffix


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the decompressed content. Raise a ValueError if it is unreadable or exceeds `max_bytes` bytes."""
    chunks, total_size = [], 0
    try:
        size = path.stat().st_size
        decompress = _DECOMPRESSORS.get(path.suffix.lower())
        with decompress(path) if decompress else path.open("rb") as file:
            chunk_size = max(size, _CHUNK_BYTES)
            while size <= max_bytes and (chunk := file.read(chunk_size)):
                chunks.append(chunk)
                size = total_size = total_size + len(chunk)
    except _READ_ERRORS as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if size > max_bytes:
        raise ValueError(f"{path.name} is larger than the limit of {max_bytes / 1e6:g} MB")
    return b"".join(chunks)


def read_text(path: Path, max_bytes: int) -> str:
    data = read_bytes(path, max_bytes)
    # With a sample of one letter, the first valid encoding is used. A longer one can rank cp1252 above UTF-8.
    text = from_bytes(data, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise ValueError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(text)


def iter_xml(path: Path, max_bytes: int) -> Iterator[tuple[str, Element]]:
    """Yield the `end` and `comment` events, decoded by the declared encoding. Entities raise a ValueError."""
    content, depth = io.BytesIO(read_bytes(path, max_bytes).lstrip()), 0
    try:
        for event, element in iterparse(content, ("start", "end", "comment")):
            depth += (event == "start") - (event == "end")
            if depth > MAX_DEPTH:
                break
            if event != "start":
                yield event, element
    except DefusedXmlException:
        raise ValueError(f"{path.name} declares XML entities, which are never expanded; remove its DOCTYPE") from None
    except (SyntaxError, LookupError, ValueError) as error:  # The last two are for an unsupported encoding.
        raise ValueError(f"{path.name} is not valid XML in its declared encoding (default UTF-8): {error}") from None
    if depth:
        raise ValueError(f"{path.name} is {DEPTH_LIMIT_MESSAGE}")


def read_xml(path: Path, max_bytes: int) -> Element:
    """Return the root element, which is the last to end."""
    return [element for event, element in iter_xml(path, max_bytes) if event == "end"][-1]


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 hash of the file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
