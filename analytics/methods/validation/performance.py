"""How good predictions are: discrimination, error, classification, calibration and net benefit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.p_values import Z_95
from cohortlens.analytics.methods.regression.logistic import regress
from cohortlens.analytics.methods.survival.censoring_weights import uncensored_until
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.concordance import concordance
from cohortlens.analytics.methods.validation.roc import Score, auc

_LEAST_SPREAD = 0.05  # Of log-odds. A slope fitted to predictions that hardly vary is noise.


class Confusion(NamedTuple):
    """Sums of weights, which are counts unless some patients were censored."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float


def main_score(predicted: Floats, target: Target, folds: Ints | None = None) -> Score:
    """AUC for a class, R² for a number and Harrell's C for survival. Pairs are formed within `folds`."""
    if target.task == "survival":
        found = concordance(target.y, target.event, predicted, strata=folds)
        return Score(found.c, found.influence)
    return auc(predicted, target, folds) if target.task == "class" else r_squared(predicted, target)


def mean_score(scores: Sequence[Score]) -> Score:
    """The mean of several scores of the same patients."""
    values, influences = zip(*scores, strict=True)
    return Score(float(np.mean(values)), np.mean(influences, axis=0))


def r_squared(predicted: Floats, target: Target) -> Score:
    """One minus the squared error of `predicted`, (n,), over that of these patients' mean. It can be
    negative."""
    errors = target.weight * (target.y - predicted) ** 2
    spread = target.weight * (target.y - target.mean) ** 2
    if not spread.any():
        return Score(np.nan, np.full(len(target), np.nan))
    unexplained = errors.sum() / spread.sum()
    return Score(float(1 - unexplained), (unexplained * spread - errors) / spread.sum())


def uno_c(risk: Floats, target: Target, folds: Ints | None = None, *, horizon: float) -> Score:
    """C of `risk`, (n,), for events before the horizon, free of the censoring pattern (Uno and others,
    2011)."""
    uncensored = uncensored_until(target.y, target.event, target.y, just_before=True)
    found = concordance(
        target.y, target.event, risk, strata=folds, event_weights=(target.y <= horizon) / uncensored**2
    )
    return Score(found.c, found.influence)


def brier(probability: Floats, target: Target) -> float:
    """The mean squared error of `probability`, (n,), under censoring weights (Graf and others, 1999)."""
    return float(np.average((target.y - probability) ** 2, weights=target.weight))


def confusion(called: Bools, target: Target) -> Confusion:
    """`called` is true where a patient is called positive."""
    cells = np.bincount(2 * ~called + ~target.event, target.weight, 4)
    return Confusion(*cells.tolist())


def classification(called: Bools, target: Target) -> dict[str, Interval]:
    """Of `called`, (n,): shares, and Matthews' correlation (Baldi and others, 2000) with delta-method
    limits."""
    truth = target.event
    everyone = np.full(len(target), True)
    among = {"accuracy": everyone, "sensitivity": truth, "specificity": ~truth, "ppv": called, "npv": ~called}
    shares = {name: share((called == truth)[rows], target.weight[rows]) for name, rows in among.items()}
    return shares | {"mcc": _matthews(called.astype(float), target)}


def share(happened: Floats | Bools, weight: Floats) -> Interval:
    """A weighted share with Wilson's (1927) interval, at Kish's effective sample size. Arrays are (n,)."""
    if not weight.any():
        return Interval(np.nan, np.nan, np.nan)
    value = float(weight @ happened / weight.sum())
    pull = float(Z_95**2 * (weight @ weight) / weight.sum() ** 2)
    centre = (value + pull / 2) / (1 + pull)
    reach = np.sqrt(max(pull * value * (1 - value), 0) + pull**2 / 4) / (1 + pull)
    return Interval(value, float(max(centre - reach, 0)), float(min(centre + reach, 1)))


def _matthews(called: Floats, target: Target) -> Interval:
    weight = target.weight / target.weight.sum()
    a, b = (values - weight @ values for values in (called, target.y))
    if min(weight @ a**2, weight @ b**2) < 1e-12:
        return Interval(np.nan, np.nan, np.nan)
    a, b = a / np.sqrt(weight @ a**2), b / np.sqrt(weight @ b**2)
    value = float(weight @ (a * b))
    if abs(value) > 1 - 1e-12:
        return Interval(round(value), np.nan, np.nan)
    reach = Z_95 * np.linalg.norm(weight * (a * b - value * (a**2 + b**2) / 2)) / (1 - value**2)
    return Interval(value, *np.tanh(np.arctanh(value) + np.array([-reach, reach])).tolist())


def calibration_groups(probability: Floats, target: Target, groups: int) -> list[tuple[int, float, Interval]]:
    """For each quantile group of predictions: its size, its mean prediction and the share observed."""
    cuts = np.unique(np.quantile(probability, np.arange(1, groups) / groups))
    member = np.searchsorted(cuts, probability)
    rows = (member == group for group in np.unique(member))
    return [(int(r.sum()), float(probability[r].mean()), share(target.y[r], target.weight[r])) for r in rows]


def calibration_slope(probability: Floats, target: Target) -> float:
    """The logistic slope on the log-odds of `probability`, (n,). 1 is ideal, and less is too extreme."""
    log_odds = logit(np.clip(probability, 1e-4, 1 - 1e-4))
    if log_odds.std() < _LEAST_SPREAD or not 0 < target.mean < 1:
        return np.nan
    return float(regress(log_odds[:, None], target).coefficients[0])


def net_benefit(probability: Floats, target: Target, thresholds: Floats) -> Floats:
    """Net benefit of `probability`, (n,), at each of the rising `thresholds` (Vickers and Elkin, 2006)."""
    passed = np.searchsorted(thresholds, probability, side="right")
    true, false = (
        np.cumsum(np.bincount(passed, target.weight * side, len(thresholds) + 1)[::-1])[::-1][1:]
        for side in (target.event, ~target.event)
    )
    return (true - false * thresholds / (1 - thresholds)) / target.weight.sum()
