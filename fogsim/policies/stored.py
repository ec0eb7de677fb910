"""The file of a trained policy: a numpy archive of JSON text and arrays, which opens without pickle or policy code."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from fogsim import files
from fogsim.errors import ResultsError
from fogsim.policies.learned import LearnedState

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 16_000_000_000
_HEADER_MEMBER = "fogsim_policy"


@dataclass(frozen=True)
class Header:
    """The metadata of a stored policy.

    Attributes:
        policy: The class name, without its module, so that the source file may move.
        parameters: The constructor's parameters, in the notation of a scenario file.
        users: The user count of the training cell, or None for a fog policy.
        seeds: The seeds of all training runs.
        scenario: The resolved training scenario.
        fogsim_version: The version that trained the policy.
        inputs: The digests of the input files, by path. Empty in a file of 0.1.0.
        policy_source: The digests of the policies' source, by name. Empty in a file of 0.1.0.
    """

    policy: str
    parameters: dict[str, Any]
    users: int | None
    seeds: list[int]
    scenario: dict[str, Any]
    fogsim_version: str
    inputs: dict[str, str] = field(default_factory=dict)
    policy_source: dict[str, str | None] = field(default_factory=dict)


def check_destination(path: Path, header: Header, overwrite: bool, input_files: Iterable[Path]) -> None:
    """Raise ResultsError before training if `write_policy` would. An identical file has the same `header`."""
    if files.check_output_file(path, input_files) and not overwrite:
        try:
            stored_header = read_header(path)
        except ResultsError:
            raise files.make_overwrite_error(path, "exists and is no stored policy") from None
        if json.dumps(asdict(stored_header)) != json.dumps(asdict(header)):
            raise files.make_overwrite_error(path, "holds the policy of a different training")


def write_policy(
    path: Path, header: Header, learned: LearnedState, overwrite: bool, input_files: Iterable[Path]
) -> None:
    check_destination(path, header, overwrite, input_files)
    documents = {_HEADER_MEMBER: {"format_version": FORMAT_VERSION, **asdict(header)}, "values": learned.values}
    members: dict[str, Any] = {
        name: np.frombuffer(json.dumps(data).encode(), np.uint8) for name, data in documents.items()
    }
    np.savez_compressed(archive := io.BytesIO(), *learned.arrays, **members)
    files.write_files({path: archive.getvalue()}, overwrite=overwrite)


def read_header(path: Path) -> Header:
    """Return the `Header` of the stored policy at `path`. Raise ResultsError if it is unreadable or corrupt."""
    with _open_archive(path) as (header, _):
        return header


def read_learned(path: Path) -> LearnedState:
    with _open_archive(path) as (header, archive):
        arrays = [archive[f"arr_{index}"] for index in range(len(archive) - 2)]
        return LearnedState(json.loads(archive["values"].tobytes()), arrays, header.users)


@contextmanager
def _open_archive(path: Path) -> Iterator[tuple[Header, Mapping[str, Any]]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if archive.zip and sum(member.file_size for member in archive.zip.infolist()) > MAX_UNPACKED_BYTES:
                raise ResultsError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB")
            header = json.loads(archive[_HEADER_MEMBER].tobytes())
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise ResultsError(
                    f"{path} has format {version}, and this fogsim reads up to {FORMAT_VERSION}; upgrade fogsim"
                )
            yield TypeAdapter(Header).validate_python(header), archive
    except OSError as error:
        raise ResultsError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ResultsError(f"{path} is damaged, or is not a policy that 'fogsim train' stored") from None
