"""The linear survival learners of gene signatures. Each tunes itself on folds of its training rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import get_args

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.learners import Learner, ScoreScale, Settings
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.regression.cox_boost import Booster
from cohortlens.analytics.methods.regression.cox_components import (
    by_strength,
    partial_least_squares,
    supervised_components,
)
from cohortlens.analytics.methods.regression.stepwise import Direction, stepwise
from cohortlens.analytics.methods.regression.survival_svm import ranking_path
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, among, risk_sets
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.concordance import concordance_in
from cohortlens.analytics.methods.validation.folds import balanced_folds

# From risk sets and standardised columns to ever more flexible coefficients.
CoefficientPath = Callable[[RiskSets, Floats], Iterator[Floats]]
FOLDS = 5
_EVENTS_PER_COLUMN = 3
_MOST_STEPWISE = 200
_MOST_COMPONENTS = 8
_MOST_IN_COMPONENT = 400
_BOOSTING_STEPS, _MOST_BOOSTING_STEPS = 10, 500
_SVM_PENALTIES = (30.0, 3.0, 0.3, 0.03, 0.003)


def strongest(sets: RiskSets, x: Floats, count: int) -> Ints:
    """The columns with the largest Cox score statistics, in their own order."""
    if x.shape[1] <= count:
        return np.arange(x.shape[1])
    return np.sort(by_strength(sets, x)[:count])


def fit_stepwise(x: Floats, target: Target, _: Settings, direction: Direction) -> LinearModel:
    """Stepwise Cox regression on the strongest columns of `x`, (n, p): at most one for every three events."""
    sets, scaler = risk_sets(target.y, target.event), Scaler.fit(x)
    offered = strongest(sets, x, int(np.clip(target.event.sum() // _EVENTS_PER_COLUMN, 1, _MOST_STEPWISE)))
    z, beta = scaler(x), np.zeros(x.shape[1])
    kept = offered[stepwise(sets, z[:, offered], direction)]
    beta[kept] = cox.fit(sets, z[:, kept]).coefficients
    return _in_own_units(beta, scaler, "log hazard")


def fit_cox_boost(x: Floats, target: Target, settings: Settings) -> LinearModel:
    """Log hazards from `x`, (n, p), by CoxBoost (Binder and Schumacher, 2008)."""

    def path(sets: RiskSets, z: Floats) -> Iterator[Floats]:
        booster = Booster(sets, z)
        return (booster.grow(_BOOSTING_STEPS) for _ in range(_MOST_BOOSTING_STEPS // _BOOSTING_STEPS))

    return _tuned(path, x, target, settings, patience=4)


def fit_partial_least_squares(x: Floats, target: Target, settings: Settings) -> LinearModel:
    """Log hazards from `x`, (n, p), by partial least squares (Bastien and others, 2005)."""

    def path(sets: RiskSets, z: Floats) -> Iterator[Floats]:
        return islice(partial_least_squares(sets, z), min(_MOST_COMPONENTS, z.shape[1]))

    return _tuned(path, x, target, settings, patience=1)


def fit_supervised_components(x: Floats, target: Target, settings: Settings) -> LinearModel:
    """Log hazards from `x`, (n, p), by supervised principal components (Bair and Tibshirani, 2004)."""
    most = min(x.shape[1], _MOST_IN_COMPONENT)
    sizes = np.unique(np.geomspace(min(2, most), most, 10).round().astype(int)).tolist()
    return _tuned(partial(supervised_components, sizes=sizes), x, target, settings, patience=len(sizes))


def fit_ranking_svm(x: Floats, target: Target, settings: Settings) -> LinearModel:
    """A risk score from `x`, (n, p), by a survival SVM (Pölsterl and others, 2015)."""
    path = partial(ranking_path, penalties=_SVM_PENALTIES)
    return _tuned(path, x, target, settings, patience=2, scale="risk score")


def _tuned(
    path: CoefficientPath,
    x: Floats,
    target: Target,
    settings: Settings,
    patience: int,
    scale: ScoreScale = "log hazard",
) -> LinearModel:
    """All folds go along the path together, until `patience` steps have brought no held-out gain."""
    sets, scaler = risk_sets(target.y, target.event), Scaler.fit(x)
    z, folds = np.asfortranarray(scaler(x)), balanced_folds(target, FOLDS, settings.seed)
    parts = [among(sets, folds != fold) for fold in range(FOLDS)]
    highest, best, held_out = -np.inf, 0, None
    for step, betas in enumerate(zip(*(path(part, z) for part in parts), strict=True)):
        scores = np.array(betas) @ z.T
        merit = sum(_merit(sets, parts[f], folds == f, scores[f], scale) for f in range(FOLDS))
        if merit > highest:
            highest, best, held_out = merit, step, np.choose(folds, scores)
        elif step - best >= patience:
            break
    return _in_own_units(next(islice(path(sets, z), best, None)), scaler, scale, held_out)


def _merit(sets: RiskSets, training: RiskSets, held_out: Bools, scores: Floats, scale: ScoreScale) -> float:
    """The held-out rows' share of the partial likelihood, or the concordance of a score that only ranks."""
    if scale == "log hazard":
        return cox.log_likelihood(sets, scores) - cox.log_likelihood(training, scores)
    return float(np.nan_to_num(concordance_in(among(sets, held_out), scores).c, nan=0.5))


def _in_own_units(
    beta: Floats, scaler: Scaler, scale: ScoreScale, held_out: Floats | None = None
) -> LinearModel:
    coefficients = beta / scaler.spread
    return LinearModel(
        coefficients, -float(coefficients @ scaler.centre), scale=scale, out_of_sample=held_out
    )


_forward, _backward, _both = (partial(fit_stepwise, direction=way) for way in get_args(Direction))
LEARNERS = [
    Learner("stepwise-forward", "Stepwise Cox (forward)", ("survival",), _forward),
    Learner("stepwise-backward", "Stepwise Cox (backward)", ("survival",), _backward),
    Learner("stepwise-cox", "Stepwise Cox (both)", ("survival",), _both, ("stepwise", "stepwise-both")),
    Learner("coxboost", "CoxBoost", ("survival",), fit_cox_boost),
    Learner("pls-cox", "PLS Cox", ("survival",), fit_partial_least_squares, ("plsrcox", "pls")),
    Learner("superpc", "Supervised PC", ("survival",), fit_supervised_components),
    Learner("survival-svm", "Survival SVM", ("survival",), fit_ranking_svm, ("svm",)),
]
