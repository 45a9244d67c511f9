"""The generalized Cochran–Mantel–Haenszel test (Landis, Heyman and Koch, 1978)."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.survival.log_rank import ChiSquare, quadratic_test, stratum_rows


def mantel_haenszel(x: Floats, y: Floats, strata: Ints) -> ChiSquare:
    """That `x`, (n, a), and `y`, (n, b), are independent within strata (Landis, Heyman and Koch, 1978). Each
    is a number's column, or levels' indicators.

    Of two categories it is R's `mantelhaen.test(correct = FALSE)`.
    """
    size = x.shape[1] * y.shape[1]
    score, covariance = np.zeros(size), np.zeros((size, size))
    for rows in stratum_rows(strata):
        # Taking the first row away keeps a constant's deviations at exactly zero.
        a, b = (own - own.mean(axis=0) for own in (x[rows] - x[rows][0], y[rows] - y[rows][0]))
        score += (a.T @ b).ravel()
        covariance += np.kron(a.T @ a, b.T @ b) / max(len(a) - 1, 1)
    return quadratic_test(score, covariance)
