"""lifelines' parametric fitters, set to converge as closely as R does. Importing this takes seconds."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import lifelines
import numpy as np
from autograd import numpy as anp
from autograd_gamma import gammainccln, gammaincln, gammaln
from scipy.optimize import minimize

from cohortlens.analytics.methods.arrays import Floats

# To import a submodule first can deadlock, if another thread is importing its package.
ConvergenceError = lifelines.exceptions.ConvergenceError
# Too slight to move a finite estimate. It halts one on its way to infinity, as for a level with no events,
# so that the others keep their standard errors.
_RIDGE = 1e-10
# Where the model can fit every event's time exactly, the scale falls without end.
_SMALLEST_SCALE = 1e-5
# A search that ends on a steeper slope of the mean log-likelihood has not found its top.
_STEEPEST_AT_TOP = 1e-5
# autograd keeps its state in a global.
_ONE_FIT_AT_A_TIME = threading.Lock()


class _GeneralizedGamma(lifelines.GeneralizedGammaRegressionFitter):
    """lifelines computes both tails, and the unused one underflows and turns the gradient into NaN."""

    def _cumulative_hazard(self, params: Any, time: Floats, x: Any) -> Any:
        shape, gamma = self._as_gamma(params, time, x)
        return -(gammainccln if shape > 0 else gammaincln)(shape**-2, gamma)

    def _log_hazard(self, params: Any, time: Floats, x: Any) -> Any:
        shape, gamma = self._as_gamma(params, time, x)
        density = anp.log(abs(shape) / time) + anp.log(gamma) / shape**2 - gamma - gammaln(shape**-2)
        return density - params["sigma_"] + self._cumulative_hazard(params, time, x)

    def _as_gamma(self, params: Any, time: Floats, x: Any) -> tuple[Any, Any]:
        shape, z = params["lambda_"][0], (np.log(time) - x["mu_"] @ params["mu_"]) / anp.exp(params["sigma_"])
        return shape, anp.exp(shape * z) / shape**2


# Each fitter, with its names for the location and for the log of the scale (`sigma_`) or of its inverse.
FITTERS = {
    "weibull": (lifelines.WeibullAFTFitter, "lambda_", "rho_"),
    "exponential": (lifelines.WeibullAFTFitter, "lambda_", "rho_"),
    "log-normal": (lifelines.LogNormalAFTFitter, "mu_", "sigma_"),
    "log-logistic": (lifelines.LogLogisticAFTFitter, "alpha_", "beta_"),
    "generalized-gamma": (_GeneralizedGamma, "mu_", "sigma_"),
}


def fitted(distribution: str, table: Any, slopes: list[str]) -> Any:
    """`table` has the `slopes`, time, event, entry, and the constants one and zero."""
    kind, location, scale = FITTERS[distribution]
    # In alphabetical order, or lifelines mislabels its covariances. The exponential's scale cannot move.
    regressors = {location: ["one", *slopes], scale: ["zero" if distribution == "exponential" else "one"]}
    start = {key: np.zeros(len(names)) for key, names in regressors.items()}
    if kind is _GeneralizedGamma:
        weibull, regressors = fitted("weibull", table, slopes).params_, {"lambda_": ["one"], **regressors}
        start = {"lambda_": np.ones(1), "mu_": weibull["lambda_"].values, "sigma_": -weibull["rho_"].values}
    fitter = kind(penalizer=_RIDGE)
    # Its own start is a second fit, which takes longer than this one.
    fitter._create_initial_point = lambda *_: start
    fitter._scipy_fit_method, fitter.fit_intercept = _minimized, False
    with _ONE_FIT_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        fit = lifelines.fitters.ParametricRegressionFitter.fit
        return fit(fitter, table, "time", "event", regressors, entry_col="entry")


def _minimized(loss: Callable[..., float], start: Floats, args: Any, jac: Any, **_: Any) -> Any:
    """lifelines' own settings stop too early to match R, and tighter ones report rounding as a failure."""

    def bounded(estimate: Floats) -> tuple[float, Floats]:
        value, gradient = loss(estimate, *args), jac(estimate, *args)
        # A step into a far tail has no gradient, and must look bad enough to be taken back.
        return (value, gradient) if np.isfinite(gradient).all() else (1e3, np.ones(len(start)))

    def watch_scale(estimate: Floats) -> None:
        if np.exp(-abs(estimate[-1])) < _SMALLEST_SCALE:
            raise StopIteration

    options = {"gtol": 1e-8, "maxiter": 100 + 5 * len(start)}
    found = minimize(bounded, start, method="BFGS", jac=True, callback=watch_scale, options=options)
    found.success = np.abs(found.jac).max() < _STEEPEST_AT_TOP
    return found
