"""Accelerated failure time models, fitted by lifelines: log time = intercept + xβ + scale × error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.methods.newton import standardised
from cohortlens.analytics.methods.survival.cox import Fit

Distribution = Literal["weibull", "exponential", "log-normal", "log-logistic", "generalized-gamma"]
# An estimate with more variance than this, times the patients, for a standardized column, is infinite.
_MOST_VARIANCE = 1e6


@dataclass(frozen=True)
class ParametricFit(Fit):
    """The ratios are of times, so that one above 1 means longer survival."""

    distribution: Distribution
    aic: float
    intercept: float
    scale: float
    # The generalized gamma's Q, which is 1 for a Weibull and 0 for a log-normal. NaN for the others.
    shape: float
    # From times and `x @ coefficients` to survival, as times by patients.
    survival: Callable[[Floats, Floats], Floats]


def fit(
    time: Floats, event: Bools, x: Floats, distribution: Distribution, entry: Floats | None = None
) -> ParametricFit | None:
    """Maximum likelihood as in R's `survreg`, or None where it has no maximum (Davidson-Pilon, 2019).

    `x` is patients by columns. All times are above zero, and there is at least one event.
    """
    import pandas as pd

    from cohortlens.analytics.methods.survival.lifelines_fitters import FITTERS, ConvergenceError, fitted

    # lifelines sees columns and times of about unit size, and no name that a user wrote.
    (columns, unscale), unit = standardised(x), time.mean()
    slopes, (_, location, spread) = [f"x{place}" for place in range(len(columns))], FITTERS[distribution]
    table = pd.DataFrame(columns.T, columns=slopes).assign(one=1.0, zero=0.0, time=time / unit, event=event)
    try:
        fitter = fitted(distribution, table.assign(entry=0 if entry is None else entry / unit), slopes)
    except ConvergenceError:
        return None
    estimate, variance, own = fitter.params_, fitter.variance_matrix_, [(location, name) for name in slopes]
    finite = (fitter.standard_errors_**2 * len(time) < _MOST_VARIANCE).drop("zero", level=1, errors="ignore")
    if not finite.drop(location).all():
        return None
    coefficients = unscale @ estimate[own].to_numpy()
    covariance = unscale @ variance.loc[own, own].to_numpy() @ unscale.T
    estimable, centre = unscale @ finite[own].to_numpy() > 0, x.mean(axis=0) @ coefficients
    log_likelihood = float(fitter.log_likelihood_ - event.sum() * np.log(unit))
    average_patient = table[:1].assign(**dict.fromkeys(slopes, 0.0))

    def survival(times: Floats, predictor: Floats) -> Floats:
        # A patient lives through the average patient's curve at another speed.
        clock = np.outer(times / unit, np.exp(np.clip(centre - predictor, -200, 200)))
        with np.errstate(all="ignore"):
            curve = fitter.predict_survival_function(average_patient, times=clock.ravel())
        return curve.to_numpy().reshape(clock.shape)

    return ParametricFit(
        beta=np.where(estimable, coefficients, np.nan),
        se=np.sqrt(np.where(estimable, np.diag(covariance), np.nan)),
        coefficients=coefficients,
        covariance=covariance,
        log_likelihood=log_likelihood,
        distribution=distribution,
        aic=2 * len(finite) - 2 * log_likelihood,
        intercept=float(estimate[location, "one"] + np.log(unit) - centre),
        scale=float(np.exp(estimate[spread].item() * (1 if spread == "sigma_" else -1))),
        shape=float(estimate["lambda_", "one"]) if distribution == "generalized-gamma" else np.nan,
        survival=survival,
    )
