"""The array types that methods take and return, and small operations on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ascending(scores: Floats) -> Ints:
    """The order of computed scores. Those that agree to nine digits are tied, and keep their places.

    Two genes with the same counts have the same score but for rounding, which differs among processors.
    """
    fraction, exponent = np.frexp(np.asarray(scores, float))
    return np.argsort(np.ldexp(np.rint(fraction * 2**30), exponent - 30), kind="stable")


def evenly_spaced(count: int, most: int) -> Ints:
    """Indexes of up to `most` of `count` items, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def sum_by_owner(by_column: Floats, owners: Ints, variables: int) -> Floats:
    """Sum each column into the variable that owns it, as a category owns its indicator columns."""
    totals = np.zeros((variables, len(by_column)))
    np.add.at(totals, owners, by_column.T)
    return totals.T
