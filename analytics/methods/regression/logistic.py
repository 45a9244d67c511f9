"""Logistic and linear regression without a penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target

# On standardised columns, this settles collinear and separated fits and leaves all others as they are.
_STEADYING = 1e-6
LEAST_SLOPE = 0.05  # Per standard deviation of a score: all but flat, yet it keeps the score's order.


@dataclass(frozen=True)
class Regression:
    intercept: float
    coefficients: Floats
    # Of the coefficients. It is the sandwich estimate where rows have unequal weights.
    covariance: Floats


def regress(x: Floats, target: Target) -> Regression:
    """Logistic regression for a class, and least squares for a number, on `x`, (n, p), by Newton's method."""
    scaler = Scaler.fit(x)
    z = np.column_stack([np.ones(len(x)), scaler(x)])
    beta = np.zeros(z.shape[1])
    for _ in range(100):
        loss, residual, curvature = _fit_at(z, beta, target)
        information = z.T * curvature @ z + _STEADYING * np.eye(len(beta))
        step = np.linalg.solve(information, residual @ z - _STEADYING * beta)
        if step @ information @ step < 1e-15 * (1 + loss):
            break
        while _fit_at(z, beta + step, target)[0] > loss and np.abs(step).max() > 1e-12:
            step /= 2
        beta += step
    covariance = np.linalg.inv(information)
    if np.ptp(target.weight):
        covariance = covariance @ (z.T * residual**2 @ z) @ covariance
    elif target.task == "number":
        covariance *= residual @ residual / max(len(x) - len(beta), 1)
    coefficients = beta[1:] / scaler.spread
    return Regression(
        float(beta[0] - coefficients @ scaler.centre),
        coefficients,
        covariance[1:, 1:] / np.outer(scaler.spread, scaler.spread),
    )


def platt_scaling(scores: Floats, target: Target) -> tuple[float, float]:
    """The intercept and slope that turn `scores`, (n,), into log-odds (Platt, 1999).

    The slope stays positive, so a score that ranks patients backwards is never turned round.
    """
    positives, negatives = target.event.sum(), (~target.event).sum()
    softened = np.where(target.event, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    fit = regress(scores[:, None], Target("class", softened, target.event, target.weight))
    least = LEAST_SLOPE / (float(scores.std()) or 1)
    if fit.coefficients[0] >= least:
        return fit.intercept, float(fit.coefficients[0])
    return float(np.log(target.mean / (1 - target.mean)) - least * scores.mean()), least


def _fit_at(z: Floats, beta: Floats, target: Target) -> tuple[float, Floats, Floats]:
    eta = z @ beta
    fitted = eta if target.task == "number" else expit(eta)
    curvature = target.weight * (1 if target.task == "number" else fitted * (1 - fitted))
    loss = target.losses(eta).sum() + _STEADYING * beta @ beta / 2
    return float(loss), target.weight * (target.y - fitted), curvature
