"""The solver under penalised regression: proximal Newton steps, by coordinate descent on a Gram matrix.

The Gram matrix is only the metric of the steps, and gradients are exact, so one matrix serves many
penalties and is rebuilt only when the steps stop converging quickly.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import kernel, summing_kernel
from cohortlens.analytics.methods.survival.cox import risks
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, sums_at_events, sums_at_rows

LINEAR, LOGISTIC, COX = 0, 1, 2
_STEPS_PER_METRIC = 8
_MOST_SWEEPS = 300


class Loss(NamedTuple):
    """Minus the mean log-likelihood of some rows. `weight` sums to 1; for COX, rows follow `sets`."""

    family: int
    rows: Ints
    y: Floats
    weight: Floats
    sets: RiskSets


def metric(loss: Loss, columns: Floats, beta: Floats) -> Floats:
    """The Hessian of the loss at `beta`. `columns` is columns by rows."""
    eta = beta @ columns
    if loss.family == COX:
        scaled, means = _cox_factors(loss.sets, columns, eta)
        return (scaled @ scaled.T - means @ means.T) / len(eta)
    variance = np.maximum(expit(eta) * expit(-eta), 1e-5) if loss.family == LOGISTIC else 1
    scaled = columns * np.sqrt(loss.weight * variance)
    return scaled @ scaled.T


@kernel
def _cox_factors(sets: RiskSets, columns: Floats, eta: Floats) -> tuple[Floats, Floats]:
    risk, inverse = risks(sets, eta)
    root = sums_at_rows(sets, inverse, sets.upper_share, sets.lower_share)
    for row in range(len(eta)):
        root[row] = np.sqrt(root[row] * risk[row])
    scaled, means = np.empty(columns.shape), np.empty((len(columns), len(inverse)))
    for j in range(len(columns)):
        sums = sums_at_events(sets, risk, columns[j])
        for index in range(len(inverse)):
            means[j, index] = sums[index] * inverse[index]
        for row in range(len(eta)):
            scaled[j, row] = columns[j, row] * root[row]
    return scaled, means


@kernel
def residuals(loss: Loss, eta: Floats, found: Floats) -> None:
    """Fill in minus the loss's gradient in each row's linear predictor."""
    if loss.family == COX:
        risk, inverse = risks(loss.sets, eta)
        hazard = sums_at_rows(loss.sets, inverse, loss.sets.upper_share, loss.sets.lower_share)
        for row in range(len(eta)):
            found[row] = (loss.sets.event[row] - risk[row] * hazard[row]) * loss.weight[row]
        return
    for row in range(len(eta)):
        fitted = 1 / (1 + np.exp(-eta[row])) if loss.family == LOGISTIC else eta[row]
        found[row] = (loss.y[row] - fitted) * loss.weight[row]


@kernel
def descend(
    loss: Loss,
    columns: Floats,
    gram: Floats,
    lambdas: Floats,
    mixing: float,
    tolerance: float,
    beta: Floats,
    solutions: Floats,
    left: Floats,
) -> int:
    """Move `beta` through the penalties, filling in each one's solution and the residuals `left` there.

    The first column is the intercept's, which is not penalised. Gives how many penalties were solved
    before the metric went stale; `beta` then holds the best point so far.
    """
    slope, step, remaining = np.empty(len(beta)), np.empty(len(beta)), np.empty(len(beta))
    _slope_at(loss, columns, beta, left[0], slope)
    for index, penalty in enumerate(lambdas):
        for attempt in range(_STEPS_PER_METRIC + 1):
            if attempt == _STEPS_PER_METRIC:
                return index
            _sweep(gram, slope, beta, penalty * mixing, penalty * (1 - mixing), tolerance, step, remaining)
            promised = _dot(step, slope) - _dot(step, remaining)
            before = _dot(step, slope)
            _slope_at(loss, columns, beta, left[index], slope)
            # The loss is convex, so far more curvature than the metric has shows an overshoot.
            share = promised / (before - _dot(step, slope))
            if promised > tolerance and not (share > 0.55 or share < 0):
                for j in range(len(beta)):
                    beta[j] -= step[j] * (1 - share if share > 0.01 else 0.99)
                return index
            if _settled(gram, slope, beta, penalty * mixing, penalty * (1 - mixing), tolerance):
                break
        for j in range(len(beta)):
            solutions[index, j] = beta[j]
    return len(lambdas)


@summing_kernel
def _slope_at(loss: Loss, columns: Floats, beta: Floats, left: Floats, slope: Floats) -> None:
    eta = np.zeros(columns.shape[1])
    for j in range(len(beta)):
        if beta[j] != 0:
            _add(eta, beta[j], columns[j])
    residuals(loss, eta, left)
    for j in range(len(beta)):
        slope[j] = _dot(columns[j], left)


@kernel
def _move(j: int, curvature: float, slope: float, beta: float, lasso: float, ridge: float) -> float:
    """The change that minimises the penalised quadratic along one coordinate."""
    if curvature < 1e-12:
        return 0.0
    if j == 0:
        return slope / curvature
    pull = slope + curvature * beta
    return np.sign(pull) * max(abs(pull) - lasso, 0.0) / (curvature + ridge) - beta


@kernel
def _settled(gram: Floats, slope: Floats, beta: Floats, lasso: float, ridge: float, tolerance: float) -> bool:
    for j in range(len(beta)):
        if gram[j, j] * _move(j, gram[j, j], slope[j], beta[j], lasso, ridge) ** 2 > tolerance:
            return False
    return True


@kernel
def _sweep(
    gram: Floats,
    slope: Floats,
    beta: Floats,
    lasso: float,
    ridge: float,
    tolerance: float,
    step: Floats,
    remaining: Floats,
) -> None:
    for j in range(len(beta)):
        step[j], remaining[j] = 0.0, slope[j]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(beta)):
            change = _move(j, gram[j, j], remaining[j], beta[j], lasso, ridge)
            if change != 0:
                beta[j] += change
                step[j] += change
                _add(remaining, -change, gram[j])
                largest = max(largest, gram[j, j] * change**2)
        if largest < tolerance / 4:
            break


@summing_kernel
def _add(total: Floats, factor: float, values: Floats) -> None:
    for index in range(len(total)):
        total[index] += factor * values[index]


@summing_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total
