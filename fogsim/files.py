"""Atomic writes and the overwrite rule, for every file that fogsim writes."""

import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from fogsim.errors import ResultsError

DRAFT_PREFIX = ".fogsim-writing-"


def resolve_path(path: Path) -> Path:
    """Return the path that a write reaches. Unlike `Path.resolve`, this does not raise on a symlink loop."""
    return Path(os.path.realpath(path))


def make_overwrite_error(path: Path, cause: str = "exists with different content") -> ResultsError:
    return ResultsError(f"{path} {cause}; choose another path, or replace it with --overwrite (overwrite=True)")


def make_input_error(path: Path) -> ResultsError:
    return ResultsError(f"{path} is an input of this run, so it is never overwritten; choose another output path")


def find_input(paths: Iterable[Path], input_files: Iterable[Path]) -> Path | None:
    """Return the first of `paths` that is one of `input_files`, through any path, symlink or hard link."""
    existing_inputs = [file for file in input_files if os.access(file, os.F_OK)]
    for path in paths:
        if os.access(target := resolve_path(path), os.F_OK) and any(map(target.samefile, existing_inputs)):
            return path
    return None


def check_writable_directory(directory: Path) -> None:
    """Raise unless `directory` is writable or can be created."""
    target = resolve_path(directory)
    with convert_write_errors(directory):
        existing = next(path for path in (target, *target.parents) if path.is_symlink() or path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ResultsError(f"cannot write to {directory}: {existing} is not a writable directory; choose another")


def check_output_file(path: Path, input_files: Iterable[Path] = ()) -> bool:
    """Raise if `path` cannot be written even with `overwrite`. Return whether it exists."""
    target = resolve_path(path)
    check_writable_directory(target.parent)
    if find_input([path], input_files):
        raise make_input_error(path)
    with convert_write_errors(path):
        exists = target.is_symlink() or target.exists()
    if exists and not target.is_file():
        raise ResultsError(f"cannot write to {path}: it is not a regular file; choose another path")
    return exists


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ResultsError(f"cannot write to {path}: {error.strerror or error}") from None


@contextmanager
def create_draft_directory(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory inside `parent`, so that a rename out of it is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=parent, ignore_cleanup_errors=True) as directory:
        yield Path(directory).absolute()


@contextmanager
def open_output(path: Path, *, overwrite: bool = False, input_files: Iterable[Path] = ()) -> Iterator[IO[bytes]]:
    """Yield a binary stream whose content becomes `path` if the block ends without an exception.

    Without `overwrite`, the stream only compares with an existing file, and raises at the first difference.
    """
    target = resolve_path(path)
    with convert_write_errors(path):
        if check_output_file(path, input_files) and not overwrite:
            with (
                target.open("rb") as existing,
                io.BufferedWriter(comparing_stream := _ComparingStream(existing, path)) as stream,
            ):
                yield stream
            if comparing_stream.differs or comparing_stream.position != target.stat().st_size:
                raise make_overwrite_error(path)
        else:
            with create_draft_directory(target.parent) as directory:
                with (draft := directory / target.name).open("wb") as stream:
                    yield stream
                draft.replace(target)


def write_files(contents: Mapping[Path, bytes], *, overwrite: bool = False, input_files: Iterable[Path] = ()) -> None:
    """Write every file of `contents`, or none if one is refused or cannot be written."""
    input_files = list(input_files)
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(open_output(path, overwrite=overwrite, input_files=input_files))
            # A comparing stream detects a longer file only on exit, after other files have been renamed.
            if not overwrite and path.exists() and path.stat().st_size != len(content):
                raise make_overwrite_error(path)
            stream.write(content)
            stream.flush()


class _ComparingStream(io.RawIOBase):
    """A raw stream that compares the written bytes with `existing`, so that a long export is refused early."""

    def __init__(self, existing: IO[bytes], path: Path) -> None:
        self.existing, self.path = existing, path
        self.position, self.differs = 0, False

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def write(self, data: Any) -> int:
        content = bytes(data)
        # Only the first difference raises: writers flush again while they close.
        if not self.differs and self.existing.read(len(content)) != content:
            self.differs = True
            raise make_overwrite_error(self.path)
        self.position += len(content)
        return len(content)
