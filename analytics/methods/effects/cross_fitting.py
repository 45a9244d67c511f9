"""Effects from models that did not see the patient, and a test of whether they tell patients apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.effects.doubly_robust import fit_doubly_robust
from cohortlens.analytics.methods.effects.study import Study
from cohortlens.analytics.methods.normal import SMALLEST_P

# Past this many patients, five folds lose nothing against ten.
_MANY = 4000


class EffectModel(Protocol):
    def under_each_arm(self, x: Floats, propensity: Floats, /) -> Floats: ...


Fit = Callable[[Study, int], EffectModel]


@dataclass(frozen=True)
class CrossFit:
    folds: Ints
    # Model k was fitted without fold k. `by_model` holds each model's effect for every patient.
    models: tuple[EffectModel, ...]
    by_model: Floats
    # Held out, like the effects.
    scores: Floats
    heterogeneity_p: float

    @property
    def effects(self) -> Floats:
        return self.by_model[self.folds, np.arange(len(self.folds))]


def effects_of(model: EffectModel, study: Study) -> Floats:
    control, treated = model.under_each_arm(study.x, study.propensity)
    return treated - control


def cross_fit(
    study: Study, seed: int, fit: Fit | None = None, report: Callable[[float], None] = lambda _: None
) -> CrossFit:
    """`fit` replaces the doubly robust learner for the effects; the scores are doubly robust either way."""
    count = 10 if len(study) < _MANY else 5
    folds = _folds(study.treated, count, seed)
    stages = range(count // 5, count - 1)
    finished: list[int] = []

    def step() -> None:
        finished.append(1)
        report(len(finished) / (count + len(stages)))

    def without(fold: int) -> tuple[EffectModel, Floats, Floats]:
        robust = fit_doubly_robust(study[folds != fold], seed)
        model = fit(study[folds != fold], seed) if fit else robust
        step()
        return model, effects_of(model, study), robust.outcomes.scores(study[folds == fold])

    def before(fold: int) -> Floats:
        model = (fit or fit_doubly_robust)(study[folds < fold], seed)
        step()
        return effects_of(model, study[folds == fold])

    models, by_model, by_fold = zip(*in_threads(without, range(count)), strict=True)
    scores = np.empty(len(study))
    scores[np.argsort(folds, kind="stable")] = np.concatenate(by_fold)
    forecasts = [*in_threads(before, stages), by_model[-1][folds == count - 1]]
    p = sequential_p(forecasts, by_fold[stages.start :], np.arange(stages.start, count))
    return CrossFit(folds, models, np.array(by_model), scores, p)


def sequential_p(forecasts: list[Floats], scores: tuple[Floats, ...], trained_on: Ints) -> float:
    """One-sided: do effects forecast from earlier folds rise with the scores of the next fold?

    Pooling ordinary cross-validation would count each pair of patients twice, and reject too often. In
    sequence, the folds' statistics are independent where effects are equal (Wager, 2024).
    """
    statistics = []
    for forecast, score in zip(forecasts, scores, strict=True):
        products = (forecast - forecast.mean()) * (score - score.mean())
        is_flat = np.ptp(forecast) < 1e-12 or not products.any()
        statistics.append(0.0 if is_flat else products.sum() / np.linalg.norm(products))
    weights = np.sqrt(trained_on / trained_on.sum())
    return float(max(ndtr(-weights @ statistics), SMALLEST_P))


def _folds(treated: Bools, count: int, seed: int) -> Ints:
    """Balanced by arm alone, so that a patient's outcome has no way to reach their own effect."""
    order = np.lexsort((np.random.default_rng(seed).random(len(treated)), treated))
    return np.argsort(order) % count
