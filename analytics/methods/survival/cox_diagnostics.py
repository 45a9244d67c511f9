"""Checks and robust errors for a fitted Cox model."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.kaplan_meier import Curve
from cohortlens.analytics.methods.survival.log_rank import ChiSquare, quadratic_test
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, sums_at_events, sums_at_rows


@dataclass(frozen=True)
class Proportionality:
    """Grambsch and Therneau's score test that each coefficient is constant, as R's `cox.zph` makes it."""

    # Of each coefficient's slope along `scaled_time`, given the coefficients themselves.
    score: Floats
    covariance: Floats
    # For each event: its time, the share who had failed before it, and its Schoenfeld residuals.
    time: Floats
    scaled_time: Floats
    residuals: Floats

    def test(self, columns: Ints | None = None) -> ChiSquare:
        """For the columns of one term, or for the whole model."""
        chosen = np.arange(len(self.score)) if columns is None else columns
        return quadratic_test(self.score[chosen], self.covariance[np.ix_(chosen, chosen)])

    def coefficients_over_time(self, fit: cox.Fit, columns: Ints) -> Floats:
        """The scaled residuals, as columns by events. Their local mean estimates the log hazard ratio."""
        return fit.beta[columns, None] + len(self.time) * fit.covariance[columns] @ self.residuals


def proportionality(sets: RiskSets, x: Floats, fit: cox.Fit, overall: Curve) -> Proportionality:
    """Grambsch and Therneau's (1994) test of proportional hazards for `x`, (n, p). `overall` is the
    Kaplan–Meier curve of the same patients, which sets the scale of time."""
    columns = cox.by_row(sets, x)
    risk, inverse = cox.risks(sets, fit.coefficients @ columns)
    time = sets.time[sets.event_row]
    scaled_time = 1 - overall.before(time)
    centred = scaled_time - scaled_time.mean() if len(time) and np.ptp(time) else np.zeros(len(time))
    _, cross, means, _ = cox.score_and_information(sets, columns, risk, inverse, sets.event_weight * centred)
    slopes = cox.score_and_information(sets, columns, risk, inverse, sets.event_weight * centred**2)[1]
    tie = np.cumsum(np.diff(sets.upper, prepend=sets.upper[:1]) > 0)
    if len(time) and tie[-1] + 1 < len(time):
        means = np.array([(np.bincount(tie, mean) / np.bincount(tie))[tie] for mean in means])
    residuals = np.take(columns, sets.event_row, axis=1) - means
    usable = np.isfinite(fit.beta)
    covariance = (slopes - cross @ fit.covariance @ cross) * np.outer(usable, usable)
    score = residuals @ (sets.weight[sets.event_row] * centred)
    return Proportionality(score, covariance, time, scaled_time, residuals)


def score_residuals(sets: RiskSets, x: Floats | Bools, fit: cox.Fit) -> Floats:
    """Each patient's weighted share of the score, (p, n), from `x`, (n, p) (Therneau and Grambsch, 2000)."""
    columns = cox.by_row(sets, x)
    risk, inverse = cox.risks(sets, fit.coefficients @ columns)
    jump = sets.event_weight * inverse
    hazard = sums_at_rows(sets, jump, sets.upper_share, sets.lower_share)
    shares = []
    for column in columns:
        mean = sums_at_events(sets, risk, column) * inverse
        share = risk * (sums_at_rows(sets, jump * mean, sets.upper_share, sets.lower_share) - column * hazard)
        share[sets.event_row] += sets.weight[sets.event_row] * (column[sets.event_row] - mean)
        shares.append(np.bincount(sets.patient, share, len(x)))
    return np.array(shares)
