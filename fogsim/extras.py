"""The optional dependencies."""

import importlib
from typing import Any

from fogsim.errors import FogsimError


def import_optional_module(module: str, extra: str) -> Any:
    """Import `module`, or raise a FogsimError with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise FogsimError(
            f"{module} is required; in fogsim's source directory, run: pip install '.[{extra}]'"
        ) from None
