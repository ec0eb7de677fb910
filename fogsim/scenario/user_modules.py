"""Records the user modules that fogsim's calls import, and compiles them from source.

Python validates cached bytecode by file size and mtime in whole seconds, so it misses a quick edit of equal length.
"""

import hashlib
import importlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from fogsim.importers.text import compute_file_digest

_LIBRARY_DIRECTORIES = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "DLLs"), Path(__file__).parents[1])


class ModuleLocation(NamedTuple):
    file: str | None  # None for a namespace package.
    package_directories: list[str] | None


class Lookup(NamedTuple):
    directories: list[str]  # The user directories on the search path, in order.
    found: bool


def make_absolute(path: str) -> str:
    return os.path.normpath(Path(path).absolute())  # Keeps symbolic links, whose target may change.


@cache
def is_installed(path: str) -> bool:
    """Return whether `path` belongs to the standard library, fogsim or a non-editable installation."""
    if "site-packages" in path or "dist-packages" in path or Path(path).match("python3*.zip"):
        return True
    resolved = Path(path).resolve()
    return any(resolved.is_relative_to(directory.resolve()) for directory in _LIBRARY_DIRECTORIES) or any(
        candidate.name in _list_installed_names(candidate.parent) for candidate in (resolved, *resolved.parents)
    )


@cache
def _list_installed_names(directory: Path) -> set[str]:
    """Return the files and packages that `pip install --target` has written to `directory`."""
    lines = (line for record in directory.glob("*.dist-info/RECORD") for line in record.read_text("utf-8").splitlines())
    return {line.partition(",")[0].partition("/")[0] for line in lines}


def is_user_module(module: object) -> bool:
    attributes = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    if file := attributes.get("__file__"):
        # A library's synthetic module, such as torch.ops, may have a bare file name.
        return not is_installed(file) and (os.sep in file or Path(file).exists())
    # A namespace package. Iterating over its __path__ would need its parent in sys.modules.
    directories = attributes.get("__path__", [])
    directories = directories if isinstance(directories, list) else getattr(directories, "_path", [])
    return bool(directories and select_user_directories(directories))


def select_user_directories(entries: Iterable[str]) -> list[str]:
    """Return the absolute paths of those search path entries that may contain user modules."""
    paths = (make_absolute(str(entry)) for entry in entries if Path(entry).is_absolute() or Path(entry).exists())
    return [path for path in dict.fromkeys(paths) if not is_installed(path)]


def compute_digest(path: str) -> str | None:
    """Return the SHA-256 of a file, or None if it is unreadable."""
    try:
        return compute_file_digest(Path(path))
    except OSError:
        return None


def _get_module_file(spec: ModuleSpec) -> str | None:
    return make_absolute(getattr(spec.loader, "archive", spec.origin or "")) if spec.has_location else None


def locate_module(name: str, directories: Sequence[str]) -> ModuleLocation | None:
    """Find the user module `name` in `directories` or an editable installation, without importing its parents."""
    spec = PathFinder.find_spec(name.rpartition(".")[2], directories)
    for finder in sys.meta_path if "." not in name else ():
        if spec is None and finder is not PathFinder and not isinstance(finder, ImportScope):
            spec = finder.find_spec(name, None)
    if spec is None or not _is_user_spec(spec):
        return None
    package_directories = spec.submodule_search_locations
    return ModuleLocation(_get_module_file(spec), package_directories and select_user_directories(package_directories))


def _is_user_spec(spec: ModuleSpec) -> bool:
    file = _get_module_file(spec)
    return not is_installed(file) if file else bool(select_user_directories(spec.submodule_search_locations or ()))


class ImportLog:
    """The user modules loaded so far, and the `sys.path` entries that loading them added."""

    def __init__(self) -> None:
        self.digests: dict[str, str | None] = {}  # By file, as loaded. None if the file was unreadable.
        self.files: dict[str, str] = {}  # By module name.
        self.added_paths: list[str] = []
        self.last_directories: list[str] = []  # Of the latest reference to a file.

    def compile_module(self, name: str, file: str, source: bytes) -> CodeType:
        self.files[name] = make_absolute(file)
        self.digests[self.files[name]] = hashlib.sha256(source).hexdigest()
        return compile(source, file, "exec", dont_inherit=True)

    def is_outdated(self, directories: Sequence[str]) -> bool:
        """Return whether a loaded file has changed, or `directories` has another module of a loaded module's name."""
        top_level = [item for item in self.files.items() if "." not in item[0]]
        specs = ((PathFinder.find_spec(name, directories), file) for name, file in top_level)
        return any(spec and _get_module_file(spec) not in (None, file) for spec, file in specs) or any(
            compute_digest(file) != expected for file, expected in self.digests.items()
        )

    def unload_modules(self) -> None:
        for name, file in self.files.items():
            module = sys.modules.get(name)
            if make_absolute(getattr(module, "__file__", None) or "") == file:
                del sys.modules[name]
                # `from package import module` reads this attribute before it consults sys.modules.
                package_name, _, attribute = name.rpartition(".")
                getattr(sys.modules.get(package_name), "__dict__", {}).pop(attribute, None)
        sys.path[:] = [entry for entry in sys.path if entry not in self.added_paths]
        self.digests, self.files, self.added_paths = {}, {}, []
        importlib.invalidate_caches()


class ImportScope(ImportLog):
    """A private `sys.path` and set of user modules, so that the log is complete for the code that runs in it.

    `locations` overrides the search for the modules that it names.
    """

    def __init__(self, search_path: list[str], locations: Mapping[str, ModuleLocation]) -> None:
        super().__init__()
        self.lookups: dict[str, Lookup] = {}  # Of user modules, and of modules that were not found.
        self._search_path, self._locations = search_path, locations
        self._modules: dict[str, ModuleType] = {}
        importlib.invalidate_caches()

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Replace the process's import state. Callers in different threads must hold a common lock."""
        outer_path, outer_modules = sys.path, self._remove_user_modules()
        sys.modules.update(self._modules)
        sys.path = self._search_path
        sys.meta_path = [self, *sys.meta_path]  # Not in place: another thread may be iterating over it.
        _logs.append(self)
        try:
            yield
        finally:
            _logs.pop()
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            self._search_path, self._modules = sys.path, self._remove_user_modules()
            sys.path = outer_path
            sys.modules.update(outer_modules)

    def _remove_user_modules(self) -> dict[str, ModuleType]:
        removed = {}
        for name, module in sys.modules.copy().items():
            if name not in ("__main__", "__mp_main__") and is_user_module(module):
                if (file := getattr(module, "__file__", None) or "").endswith(tuple(EXTENSION_SUFFIXES)):
                    self.digests.setdefault(file, compute_digest(file))  # An extension cannot be loaded twice.
                else:
                    removed[name] = sys.modules.pop(name)
        return removed

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """Implement `importlib.abc.MetaPathFinder`."""
        file, package_directories = self._locations.get(name, (None, None))
        spec = spec_from_file_location(name, file, submodule_search_locations=package_directories) if file else None
        if package_directories and not file:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = package_directories
        for finder in sys.meta_path:
            if spec is None and finder is not self:
                spec = finder.find_spec(name, path, target)
        directories = select_user_directories(sys.path if path is None else path)
        if _is_user_spec(spec) if spec else path is None or directories:
            self.lookups[name] = Lookup(directories, spec is not None)
            if spec and (file := _get_module_file(spec)):
                self.digests.setdefault(file, compute_digest(file))
        return spec


_logs: list[ImportLog] = [ImportLog()]
_get_cached_code = SourceFileLoader.get_code


def get_import_log() -> ImportLog:
    return _logs[-1]


def get_search_path() -> list[str]:
    """Return `sys.path` without the entries that loading policies has added."""
    return [entry for entry in sys.path if entry not in get_import_log().added_paths]


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe(1)))
    if is_installed(loader.path) or not any(caller.startswith("fogsim.") for caller in callers):
        return _get_cached_code(loader, name)
    get_import_log().digests.setdefault(make_absolute(loader.path), None)
    return get_import_log().compile_module(name, loader.path, loader.get_data(loader.path))


# A finder would miss `spec_from_file_location`, which uses this loader directly.
SourceFileLoader.get_code = _get_code  # type: ignore[assignment, method-assign]
