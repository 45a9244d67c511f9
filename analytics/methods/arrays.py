"""Names for the array types that methods take and return, and thinning an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def evenly_spaced(count: int, most: int) -> Ints:
    """Indexes of up to `most` of `count` items, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
