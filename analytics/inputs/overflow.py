"""Refusing numbers whose squares and fourth powers a float cannot hold."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import NotEstimable

_LARGEST = 1e60


def checked_matrix(cohort: Cohort, names: Sequence[str]) -> Floats:
    """`Cohort.matrix`, for sums of squares that would otherwise make such a number read as a constant."""
    matrix = cohort.matrix(names)
    sizes = np.maximum(np.fmax.reduce(matrix, initial=0), -np.fmin.reduce(matrix, initial=0))
    for index in np.flatnonzero((sizes > _LARGEST) | ((sizes > 0) & (sizes < 1 / _LARGEST))).tolist():
        raise NotEstimable(
            f"The largest value of {cohort.variable(names[index]).label} is {wording.number(sizes[index])}, "
            f"which is too {'large' if sizes[index] > 1 else 'small'} to compute with. "
            "Correct the values, or give them in another unit."
        )
    return matrix
