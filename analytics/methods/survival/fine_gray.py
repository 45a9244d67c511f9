"""Fine and Gray's (1999) model of the subdistribution hazard, as R's `cmprsk::crr` fits it."""

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.newton import Derivatives, maximise, standardised
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.survival.cox import Fit


def fit(time: Floats, cause: Ints, wanted: int, x: Floats) -> Fit:
    """Log subdistribution hazard ratios of `x`, (n, p) (Fine and Gray, 1999). `cause`, (n,), is 0 for
    censoring. The sandwich variance allows for estimating the censoring weights."""
    order = np.argsort(time, kind="stable")
    columns, unscale = standardised(x.T[:, order].T)
    if not len(columns) or wanted not in cause:
        nothing = np.full(x.shape[1], np.nan)
        return Fit(nothing, nothing, np.zeros(x.shape[1]), np.zeros((x.shape[1],) * 2), np.nan)
    model = _Model(time[order], cause[order], wanted, columns)
    estimate, log_likelihood, inverse, finite = maximise(model.derivatives, np.zeros(len(columns)))
    pulls = unscale @ inverse @ model.influence(estimate)
    coefficients, covariance, estimable = unscale @ estimate, pulls @ pulls.T, unscale @ finite > 0
    errors = np.sqrt(np.where(estimable, np.diag(covariance), np.nan))
    return Fit(np.where(estimable, coefficients, np.nan), errors, coefficients, covariance, log_likelihood)


class _Model:
    """Patients are in order of time. One who had another cause stays at risk, weighted by G(t−)/G(T−)."""

    def __init__(self, time: Floats, cause: Ints, wanted: int, columns: Floats) -> None:
        self.columns, self.failed, self.censored = columns, cause == wanted, cause == 0
        self.uncensored = kaplan_meier.fit(time, self.censored).before(time)
        self.lingering = ((cause > 0) & ~self.failed) / self.uncensored
        # For each patient, how many have an earlier time, and how many have no later one.
        self.earlier, self.through = np.searchsorted(time, time), np.searchsorted(time, time, "right")

    def derivatives(self, beta: Floats) -> Derivatives:
        risk, jump, means = self._risk_sets(beta)
        expected, failed = risk * self._exposure(jump), self.failed
        value = float(np.log(risk[failed] * jump[failed]).sum())
        information = (self.columns * expected) @ self.columns.T - means[:, failed] @ means[:, failed].T
        return value, self.columns @ (failed - expected), information

    def influence(self, beta: Floats) -> Floats:
        """Each patient's share of the score, directly and through the censoring weights."""
        risk, jump, means = self._risk_sets(beta)
        compensator = self.columns * self._exposure(jump) - self._exposure(jump * means)
        direct = self.failed * (self.columns - means) - risk * compensator
        lingering, later = risk * self.lingering, self.uncensored * jump
        pull = _first(lingering * self.columns, self.earlier) * _rest(later, self.earlier)
        pull -= _first(lingering, self.earlier) * _rest(later * means, self.earlier)
        at_risk = len(risk) - self.earlier
        at_censoring = self.censored * pull / at_risk
        return direct + at_censoring - _first(at_censoring / at_risk, self.through)

    def _risk_sets(self, beta: Floats) -> tuple[Floats, Floats, Floats]:
        """Each patient's risk; and at their time, the baseline hazard's jump and the columns' means."""
        risk = np.exp(beta @ self.columns)
        values = np.vstack([risk, risk * self.columns])
        sums = _rest(values, self.earlier) + self.uncensored * _first(values * self.lingering, self.earlier)
        return risk, self.failed / sums[0], sums[1:] / sums[0]

    def _exposure(self, jumps: Floats) -> Floats:
        """For each patient, the weighted sum of the jumps for which they were at risk."""
        return _first(jumps, self.through) + self.lingering * _rest(jumps * self.uncensored, self.through)


def _first(values: Floats, counts: Ints) -> Floats:
    """The sums of the first so many values, along the last axis."""
    totals = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=totals[..., 1:])
    return np.take(totals, counts, axis=-1)


def _rest(values: Floats, counts: Ints) -> Floats:
    """The sums of all but the first so many."""
    return _first(values[..., ::-1], values.shape[-1] - counts)
