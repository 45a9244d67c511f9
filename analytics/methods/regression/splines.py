"""Natural cubic splines, for smooth curves that stay straight beyond their outer knots."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats


def natural_basis(x: Floats, knots: Floats) -> Floats:
    """The basis (n, knots − 1) of `x`, (n,), with no intercept (Hastie, 1992). Knots are distinct and
    rise."""
    span = knots[-1] - knots[0]
    scaled, places = (x - knots[0]) / span, (knots - knots[0]) / span
    past = np.maximum(scaled - places[:, None], 0)
    cubes = past * past * past
    bends = (cubes[:-1] - cubes[-1]) / (1 - places[:-1, None])
    return np.vstack([scaled, bends[:-1] - bends[-1]]).T
