"""Array types of the cell package."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
BoolArray: TypeAlias = NDArray[np.bool_]
IndexArray: TypeAlias = NDArray[np.intp]


def make_read_only_view(values: FloatArray) -> FloatArray:
    view = values.view()
    view.flags.writeable = False
    return view
