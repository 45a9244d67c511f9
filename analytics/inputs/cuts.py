"""The one rule for cutting a number: a value at the cut joins the group above it.

A cut is written in full, so that typing it again splits the patients in the same way. A value recorded as
"<1" or ">89" lies a rounding error from its limit, and is never itself a cut.
"""

import decimal
import itertools
import math
from collections.abc import Sequence

import numpy as np

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.cohort import filters
from cohortlens.data.errors import InputError

_QUANTILES = {"median": 2, "tertiles": 3, "quartiles": 4}
_DIGITS = 6


def points(values: Floats, cut: Sequence[str]) -> list[float]:
    """From a word such as "median", or from typed numbers."""
    if parts := _QUANTILES.get(cut[0].casefold()):
        # A cut at the minimum would leave nobody below it, so such a cut moves up to the next value.
        above = values[values > values.min()]
        found = np.maximum(
            np.quantile(values, np.arange(1, parts) / parts), above.min() if above.size else -np.inf
        )
        return sorted({shortened(point, values) for point in _at_limits(found).tolist()})
    try:
        typed = sorted({float(point) for point in cut})
    except ValueError:
        typed = [math.nan]
    if not np.isfinite(typed).all():
        raise InputError(
            f"Cut at median, tertiles, quartiles or numbers such as 50,65, not '{','.join(cut)}'."
        )
    return typed


def candidates(ordered: Floats) -> Floats:
    """For each of these sorted values, the highest cut that puts it in the upper group."""
    limits = _at_limits(ordered)
    return np.maximum.accumulate(np.where(ordered < limits, -np.inf, limits))


def shortened(point: float, values: Floats) -> float:
    """With no more digits than it takes to split these values as `point` does."""
    below = values[values < point].max(initial=-np.inf)
    floored = (
        float(decimal.Context(digits, decimal.ROUND_FLOOR).create_decimal(str(point)))
        for digits in itertools.count(_DIGITS)
    )
    return next(cut for cut in floored if cut > below)


def rounded(midpoint: float, values: Floats) -> float:
    """A cut between two of these values, to five digits if that splits them in the same way."""
    near = float(f"{midpoint:.5g}")
    return near if ((values < near) == (values < midpoint)).all() else shortened(midpoint, values)


def written(point: float) -> str:
    return str(point + 0.0).removesuffix(".0")


def ranges(name: str, cuts: Sequence[float]) -> tuple[list[str], list[str]]:
    """Each range in words, such as `50 to < 65`, and its filter on the variable `name`."""
    marks = list(map(written, cuts))
    words = [f"< {marks[0]}", *(f"{a} to < {b}" for a, b in itertools.pairwise(marks)), f"≥ {marks[-1]}"]
    rules = [
        " AND ".join(
            filters.condition(name, sign, end) for sign, end in ((">=", low), ("<", high)) if end is not None
        )
        for low, high in itertools.pairwise([None, *cuts, None])
    ]
    return words, rules


def _at_limits(values: Floats) -> Floats:
    """A value within a rounding error of a short number becomes that number."""
    size = np.floor(np.log10(np.maximum(np.abs(values), 1e-15)))
    scale = 10.0 ** np.maximum(_DIGITS - 1 - size, 0)
    short = np.rint(values * scale) / scale
    return np.where(np.isclose(short, values, rtol=1e-13, atol=1e-300), short, values)
