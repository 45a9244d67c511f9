"""Effects from models that did not see the patient, and a test of whether they differ."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints, evenly_spaced
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.effects.doubly_robust import fit_doubly_robust
from cohortlens.analytics.methods.effects.heterogeneity import heterogeneity_p
from cohortlens.analytics.methods.effects.study import Study

# Past this many patients, five folds lose nothing against ten.
_MANY = 4000
_MOST_SAMPLED = 6000


class EffectModel(Protocol):
    def under_each_arm(self, x: Floats, propensity: Floats, /) -> Floats: ...


Fit = Callable[[Study, int], EffectModel]


@dataclass(frozen=True)
class CrossFit:
    folds: Ints
    # Model k was fitted without fold k. `by_model` holds each model's effects for the patients in `sampled`.
    models: tuple[EffectModel, ...]
    sampled: Ints
    by_model: Floats
    # Each patient's own, held out.
    effects: Floats
    scores: Floats
    heterogeneity_p: float


def cross_fit(
    study: Study, comparable: Bools, seed: int, fit: Fit | None, report: Callable[[float], None]
) -> CrossFit:
    """`fit` replaces the doubly robust learner for the effects; the scores are doubly robust either way.

    Only `comparable` patients are tested, since the others' scores are extrapolated.
    """
    count = 10 if len(study) < _MANY else 5
    folds, sampled = _folds(study.treated, count, seed), evenly_spaced(len(study), _MOST_SAMPLED)
    effects, scores = np.empty((2, len(study)))
    finished = itertools.count(1)

    def without(fold: int) -> tuple[EffectModel, Floats]:
        own = np.flatnonzero(folds == fold)
        training, rows = study[folds != fold], np.union1d(own, sampled)
        robust = fit_doubly_robust(training, seed)
        model = fit(training, seed) if fit else robust
        control, treated = model.under_each_arm(study.x[rows], study.propensity[rows])
        effects[own] = (treated - control)[np.searchsorted(rows, own)]
        scores[own] = robust.outcomes.scores(study[own])
        report(next(finished) / count)
        return model, (treated - control)[np.searchsorted(rows, sampled)]

    models, by_model = zip(*in_threads(without, range(count)), strict=True)
    p = heterogeneity_p(study[comparable], scores[comparable])
    return CrossFit(folds, models, sampled, np.array(by_model), effects, scores, p)


def _folds(treated: Bools, count: int, seed: int) -> Ints:
    """Balanced by arm alone, so that a patient's outcome has no way to reach their own effect."""
    order = np.lexsort((np.random.default_rng(seed).random(len(treated)), treated))
    return np.argsort(order, kind="stable") % count
