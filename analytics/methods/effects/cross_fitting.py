"""Each patient's effect with their own outcome taken out, and the held-out rankings that judge it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.effects.doubly_robust import DoublyRobust, fit_doubly_robust
from cohortlens.analytics.methods.effects.heterogeneity import heterogeneity_p
from cohortlens.analytics.methods.effects.nuisance import Stack, censoring_scores, fit_stack
from cohortlens.analytics.methods.effects.two_arms import TwoArms
from cohortlens.analytics.methods.validation.folds import keyed_folds

# Past this many patients, five folds lose nothing against ten.
_MANY = 4000


class EffectLearner(Protocol):
    def __call__(self, study: TwoArms, training: Bools, seed: int, /) -> Floats:
        """Every patient's effect, by a fit to the `training` patients."""


@dataclass(frozen=True)
class CrossFit:
    prognosis: Stack
    model: DoublyRobust
    # Each patient's expected outcome under control and under treatment, by that model.
    expected: Floats
    effects: Floats
    standard_errors: Floats
    heterogeneity_p: float
    folds: Ints
    # Row k holds everyone's effects by a fit without fold k.
    by_fold: Floats

    @property
    def scores(self) -> Floats:
        return self.model.scores

    @property
    def held_out(self) -> Floats:
        """Effects to judge a ranking by. Within a fold, they owe nothing to that fold's outcomes."""
        return self.by_fold[self.folds, np.arange(len(self.folds))]


def cross_fit(
    study: TwoArms,
    keys: Ints,
    comparable: Bools,
    seed: int,
    learner: EffectLearner | None = None,
    report: Callable[[float], None] = lambda _: None,
) -> CrossFit:
    """Each patient's effect, (n,), by `learner` or else the doubly robust one (Kennedy, 2023). The scores are
    doubly robust either way.

    Only `comparable` patients are tested, since the others' scores are extrapolated.
    """
    x, count = study.measured, 10 if len(study) < _MANY else 5
    stack, prognosis = fit_stack(study.x, study.target, seed, report=lambda done: report(0.7 * done))
    censoring = censoring_scores(study, seed)
    model = fit_doubly_robust(study, prognosis, censoring)
    folds = keyed_folds(keys, count, seed, study.treated)

    def without(fold: int) -> Floats:
        report(0.7 + 0.3 * fold / count)
        rest = folds != fold
        if learner:
            return learner(study, rest, seed)
        refit = fit_doubly_robust(study[rest], prognosis[rest], censoring[rest])
        return np.diff(refit.under_each_arm(x, study.propensity, prognosis), axis=0)[0]

    by_fold = np.array(in_threads(without, range(count)))
    expected = model.under_each_arm(x, study.propensity, prognosis, are_fitted=True)
    if learner:
        # The jackknife, by folds.
        effects, variance = learner(study, np.full(len(x), True), seed), (count - 1) * by_fold.var(axis=0)
    else:
        effects, variance = expected[1] - expected[0], model.variance(x, study.propensity, prognosis)
    p = heterogeneity_p(study[comparable], model.scores[comparable])
    return CrossFit(stack, model, expected, effects, np.sqrt(variance), p, folds, by_fold)
