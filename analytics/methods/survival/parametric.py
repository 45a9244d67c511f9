"""Accelerated failure time models, as R's `survreg` fits them: log time = intercept + xβ + scale × error."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.newton import Derivatives, maximise, standardised
from cohortlens.analytics.methods.survival.cox import Fit

Distribution = Literal["weibull", "exponential", "log-normal", "log-logistic"]
# Where the model can fit every event's time exactly, the scale falls until rounding stops it.
_SMALLEST_SCALE = 1e-5


@dataclass(frozen=True)
class ParametricFit(Fit):
    """The ratios are of times, so that one above 1 means longer survival."""

    distribution: Distribution
    intercept: float
    scale: float
    converged: bool

    @property
    def aic(self) -> float:
        parameters = self.df + 1 + (self.distribution != "exponential")
        return 2 * parameters - 2 * self.log_likelihood if self.converged else np.nan

    def survival(self, times: Floats, predictor: Floats) -> Floats:
        """Times by patients, from `x @ coefficients`."""
        z = (np.log(times)[:, None] - self.intercept - predictor) / self.scale
        return np.exp(_log_survival(self.distribution, np.minimum(z, 100))[0])


def fit(
    time: Floats, event: Bools, x: Floats, distribution: Distribution, entry: Floats | None = None
) -> ParametricFit:
    """All times are above zero, and there is at least one event."""
    columns, unscale = standardised(x)
    columns = np.vstack([np.ones(len(time)), columns])
    late = np.zeros(len(time), bool) if entry is None else entry > 0
    # Each part: its patients' columns and log times, what they contribute, and with which sign.
    parts = [
        (columns[:, event], np.log(time[event]), _log_density, 1),
        (columns[:, ~event], np.log(time[~event]), _log_survival, 1),
        (columns[:, late], np.log((time if entry is None else entry)[late]), _log_survival, -1),
    ]
    size, events, free = len(columns), int(event.sum()), distribution != "exponential"

    def derivatives(estimate: Floats) -> Derivatives:
        log_scale = estimate[size] if free else 0.0
        value = -events * log_scale - parts[0][1].sum()
        gradient, hessian = np.append(np.zeros(size), -events), np.zeros((size + 1, size + 1))
        for own, log_time, contribution, sign in parts:
            z = (log_time - estimate[:size] @ own) / np.exp(log_scale)
            log, first, second = contribution(distribution, z)
            slopes = -np.vstack([own / np.exp(log_scale), z])
            own_gradient = sign * slopes @ first
            value, gradient = value + sign * log.sum(), gradient + own_gradient
            hessian += sign * (slopes * second) @ slopes.T
            hessian[size] -= own_gradient
            hessian[:size, size] -= own_gradient[:size]
        return value, gradient[: size + free], -hessian[: size + free, : size + free]

    start = np.append(np.log(time.sum() / events), np.zeros(size - 1 + free))
    estimate, log_likelihood, covariance, finite = maximise(derivatives, start)
    coefficients, spread = unscale @ estimate[1:size], unscale @ covariance[1:size, 1:size] @ unscale.T
    scale = float(np.exp(estimate[size])) if free else 1.0
    converged = bool(finite[size:].all()) and scale > _SMALLEST_SCALE
    estimable = (unscale @ finite[1:size] > 0) & converged
    return ParametricFit(
        beta=np.where(estimable, coefficients, np.nan),
        se=np.sqrt(np.where(estimable, np.diag(spread), np.nan)),
        coefficients=coefficients,
        covariance=spread,
        log_likelihood=float(log_likelihood),
        distribution=distribution,
        intercept=float(estimate[0] - x.mean(axis=0) @ coefficients),
        scale=scale,
        converged=converged,
    )


def _log_density(distribution: Distribution, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Of the error, with its first two derivatives."""
    if distribution == "log-normal":
        return -(z * z + np.log(2 * np.pi)) / 2, -z, np.full_like(z, -1)
    log, first, second = _log_survival(distribution, z)
    power = 2 if distribution == "log-logistic" else 1
    return z + power * log, 1 + power * first, power * second


def _log_survival(distribution: Distribution, z: Floats) -> tuple[Floats, Floats, Floats]:
    if distribution == "log-normal":
        log = special.log_ndtr(-z)
        hazard = np.exp(_log_density(distribution, z)[0] - log)
        return log, -hazard, hazard * (z - hazard)
    if distribution == "log-logistic":
        failed = special.expit(z)
        return special.log_expit(-z), -failed, failed * (failed - 1)
    log = -np.exp(z)
    return log, log, log
