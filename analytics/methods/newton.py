"""Newton's method for the likelihoods that are written in numpy."""

from collections.abc import Callable

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats

# The log-likelihood, its gradient, and minus its Hessian.
Derivatives = tuple[float, Floats, Floats]
_MAX_STEPS = 200
_TOLERANCE = 1e-10
_LONGEST_STEP = 3.0


def standardised(x: Floats) -> tuple[Floats, Floats]:
    """The columns that add something to those before them, centred and scaled, as columns by patients.

    Also the matrix that turns their coefficients into coefficients of `x`.
    """
    centred = x.T - x.mean(axis=0)[:, None]
    spread = np.where(np.ptp(x, axis=0) > 0, centred.std(axis=1), np.inf)
    scaled = centred / spread[:, None]
    left, kept = scaled @ scaled.T / len(x), []
    for column in range(len(left)):
        if left[column, column] > 1e-9:
            kept.append(column)
            left = left - np.outer(left[column], left[column]) / left[column, column]
    return scaled[kept], np.diag(1 / spread)[:, kept]


def maximise(
    derivatives: Callable[[Floats], Derivatives], start: Floats
) -> tuple[Floats, float, Floats, Bools]:
    """The estimates, their log-likelihood and covariance, and which of them are finite."""
    estimate, (value, gradient, information) = start, derivatives(start)
    for _ in range(_MAX_STEPS):
        # Far from the top a likelihood may curve upward; the size of the curvature still gives a step.
        curvature, axes = np.linalg.eigh(information)
        covariance = axes / np.maximum(np.abs(curvature), 1e-13) @ axes.T
        step = covariance @ gradient
        if gradient @ step < _TOLERANCE * max(1, abs(value) / 1e3):
            break
        for length in min(1, _LONGEST_STEP / np.abs(step).max()) * 0.5 ** np.arange(30):
            with np.errstate(all="ignore"):
                tried = derivatives(estimate + length * step)
            if tried[0] >= value and np.isfinite(tried[2]).all():
                break
        else:
            break
        estimate, (value, gradient, information) = estimate + length * step, tried
    # An estimate that still moves when the likelihood has stopped rising is on its way to infinity.
    finite = (np.abs(step) < 1e-3) & (np.diag(covariance) < 1e6)
    return estimate + np.where(finite, step, 0), value, covariance, finite
