"""Hashes and pickles the user's code in a scenario, as opposed to that of installed packages."""

import copyreg
import dis
import hashlib
import io
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from fogsim.scenario.user_modules import is_installed, is_user_module

# Class attributes that Python adds, or that depend on the class's line number.
_IGNORED_ATTRIBUTES = {"__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
# Python 3.14 evaluates annotations lazily, in a function whose closure holds the whole class namespace.
_IGNORED_ATTRIBUTES |= {"__annotate_func__", "__annotations_cache__"}


def is_user_module_name(name: str | None) -> bool:
    """Return whether the imported module `name` is user code. A notebook is `__main__`."""
    module = sys.modules.get(name or "")
    return module is None or name == "__main__" or is_user_module(module)


def get_package_version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))


def pickle_by_value(value: Any, modules: set[str]) -> bytes:
    """Pickle `value`, with the definitions of `modules` by value, since a worker may be unable to import them."""
    registered_modules = [
        sys.modules[name] for name in modules & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    ]
    for module in registered_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
    finally:
        for module in registered_modules:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds the decorators of functools, which cloudpickle cannot pickle."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if type(value) is type(is_installed) and is_user_module_name(value.__module__):
            return _wrap_in_cache, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _wrap_in_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


class ObjectDigest:
    """A digest of Python objects and of the user's code that they use, the same in every process.

    A pickle is unsuitable: it omits a class's code, or else contains file names and random ids.
    """

    def __init__(self, value: Any) -> None:
        self.modules: set[str] = set()  # The user modules that define the visited objects.
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}
        stack = [value]
        while stack:
            stack += self._visit(stack.pop())
        self.digest = self._hash.hexdigest()

    def _visit(self, value: Any) -> list[Any]:
        value_type = type(value)
        if value is None or value_type in (bool, int, float, complex, str, bytes):
            self._hash.update(b"%d:%b" % (len(value), value) if value_type is bytes else ascii(value).encode() + b";")
            return []
        if value_type not in (tuple, frozenset):  # Whether equal constants are one object is an implementation detail.
            if id(value) in self._seen:
                return [self._seen[id(value)][0], "seen"]
            self._seen[id(value)] = len(self._seen), value
        children = self._list_children(value)
        return [*children, len(children), value_type.__name__]

    def _list_children(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
        if isinstance(value, ModuleType | type | FunctionType):
            return self._list_definition_children(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):  # Such as staticmethod and cache.
            return [value.__wrapped__]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            return [type(value)]  # Such as an open file, which has no state to compare.
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _list_definition_children(self, value: Any) -> list[Any]:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not is_user_module_name(module):
            return [module, getattr(value, "__qualname__", ""), get_package_version(module)]
        self.modules.add(module)
        if isinstance(value, ModuleType):
            return [item for item in vars(value).items() if not item[0].startswith("__")]
        if isinstance(value, type):
            return [
                value.__name__,
                value.__bases__,
                *(item for item in vars(value).items() if item[0] not in _IGNORED_ATTRIBUTES),
            ]
        names = dict.fromkeys(_iter_global_names(value.__code__))
        used_globals = [(name, value.__globals__[name]) for name in names if name in value.__globals__]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used_globals]


def _iter_global_names(code: CodeType) -> Iterator[str]:
    yield from (
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_global_names(constant)
