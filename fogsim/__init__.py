"""A discrete-event simulator of task offloading in fog and edge networks."""

import lazy_loader

__version__ = "0.2.0"

# The public names stand in __init__.pyi. They load on first use, so that `fogsim --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
