"""Serializes a policy's learned attributes to plain data, and restores them in a new instance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fogsim.errors import PolicyError


@dataclass(frozen=True)
class LearnedState:
    """The values of a policy's `learned` attributes as JSON data, in which an array is an index into `arrays`."""

    values: Mapping[str, Any]
    arrays: list[np.ndarray[Any, Any]]
    users: int | None  # The user count of the training cell.

    def __deepcopy__(self, memo: object) -> "LearnedState":
        return self  # It is never mutated: a policy receives copies.


def extract_state(policy: Any, users: int | None = None) -> LearnedState:
    """Return a copy of the attributes that `policy.learned` names. Raise PolicyError if one cannot be serialized."""
    arrays: list[np.ndarray[Any, Any]] = []

    def encode_value(value: Any, path: str) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [encode_value(item, path) for item in value]
        if type(value) is tuple:
            return {"tuple": encode_value(list(value), path)}
        if type(value) is dict:
            return {"dict": [[encode_value(key, path), encode_value(item, path)] for key, item in value.items()]}
        if type(value) is bytes:
            return {"bytes": value.hex()}
        if type(value) is np.ndarray and not value.dtype.hasobject:
            arrays.append(value.copy())
            return {"array": len(arrays) - 1}
        raise PolicyError(
            f"{path} contains a {type(value).__name__}, which cannot be stored; "
            "use numbers, strings, numpy arrays, lists, tuples and dicts"
        )

    def encode_attribute(value: Any, path: str, ancestor_ids: tuple[int, ...]) -> Any:
        # The object that `setup` created is updated in place, so it may be a defaultdict or of any class.
        if isinstance(value, dict):
            return encode_value(dict(value), path)
        if getattr(value, "__dict__", None) and not callable(value) and id(value) not in ancestor_ids:
            path_ids = (*ancestor_ids, id(value))
            return {
                "object": {key: encode_attribute(item, f"{path}.{key}", path_ids) for key, item in vars(value).items()}
            }
        return encode_value(value, path)

    name = type(policy).__name__
    if missing := [key for key in policy.learned if not hasattr(policy, key)]:
        raise PolicyError(f"{name}.learned names '{missing[0]}', which is not an attribute; write it as (\"table\",)")
    values = {key: encode_attribute(getattr(policy, key), f"{name}.{key}", ()) for key in policy.learned}
    return LearnedState(values, arrays, users)


def attach_state(policy: Any, learned: LearnedState, frozen: bool) -> Any:
    """Make `policy` restore `learned` after its `setup`, which typically creates empty tables."""
    policy.frozen = frozen
    policy.setup = partial(_setup_and_restore, policy, learned)
    return policy


def _setup_and_restore(policy: Any, learned: LearnedState, world: Any) -> None:
    if learned.users is not None and learned.users != world.users:
        raise PolicyError(
            f"policy {type(policy).__name__} was trained for {learned.users} users, and this cell has {world.users}; "
            "train one for each size"
        )
    type(policy).setup(policy, world)
    _restore_attributes(policy, learned.values, learned.arrays)
    if check_learned := getattr(policy, "check_learned", None):
        check_learned(world)
    if not policy.frozen:
        del policy.setup  # If this object runs again, `learned` must not replace its newer state.


def _restore_attributes(owner: Any, values: Mapping[str, Any], arrays: list[np.ndarray[Any, Any]]) -> None:
    for key, value in values.items():
        current = getattr(owner, key, None)
        if isinstance(value, dict) and "object" in value:
            if current is None:
                raise PolicyError(f"the learned attribute '{key}' is an object; create an empty one in setup")
            _restore_attributes(current, value["object"], arrays)
        elif isinstance(value, dict) and "dict" in value and isinstance(current, dict):
            current.clear()
            current.update(_decode_value(value, arrays))
        else:
            setattr(owner, key, _decode_value(value, arrays))


def _decode_value(value: Any, arrays: list[np.ndarray[Any, Any]]) -> Any:
    match value:
        case list():
            return [_decode_value(item, arrays) for item in value]
        case {"tuple": items}:
            return tuple(_decode_value(items, arrays))
        case {"dict": pairs}:
            return dict(_decode_value(pairs, arrays))
        case {"bytes": hex_digits}:
            return bytes.fromhex(hex_digits)
        case {"array": index}:
            return arrays[index].copy()
    return value
