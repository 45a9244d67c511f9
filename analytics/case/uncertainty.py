"""How much a patient's prediction would change with another sample of training patients."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, stdtrit

from cohortlens.analytics.analysis import Context
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners import Settings, find_learner
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.modelling.encoding import Encoder
from cohortlens.analytics.modelling.pipeline import Pipeline, fit_pipeline
from cohortlens.analytics.modelling.problem import Problem

HALVINGS = 12
_TREES = 100
_EDGE = 1e-4


def refits(context: Context, problem: Problem, model: str, row: int | None, key: object) -> list[Pipeline]:
    """Fits to random halves of the patients, but none that saw this row. One set serves every patient.

    An estimate from a half varies about that from the whole as the latter does about the truth. Unlike
    bootstrap samples, halves hold nobody twice, which would mislead a learner's own cross-validation.
    """
    learner, target = find_learner(model, problem.target.task), problem.target
    random = np.random.default_rng(context.seed)
    sides = [random.permutation(len(target)) % 2 for _ in range(HALVINGS)]
    halves = [side == half for side in sides for half in (0, 1)]

    def fit(index: int) -> Pipeline:
        context.progress(index / len(halves), "Measuring the uncertainty of the prediction")
        values = problem.values[halves[index]]
        encoder, settings = (
            Encoder.fit(problem.variables, values),
            Settings(context.seed + index, trees=_TREES),
        )
        fitted = fit_pipeline(
            learner, encoder, encoder(values), target[halves[index]], problem.outcome, settings
        )
        if isinstance(fitted.model, LinearModel):
            return replace(fitted, model=replace(fitted.model, path=None))
        return fitted

    fits = context.cached(["half-samples", key, model], lambda: in_threads(fit, range(len(halves))))
    return [fitted for fitted, half in zip(fits, halves, strict=True) if row is None or not half[row]]


def limits(estimate: Floats, replicates: Floats, is_probability: bool) -> tuple[Floats, Floats]:
    """95% limits, from replicates along the first axis. Probabilities go by their log-odds."""
    if is_probability:
        centre, others = (logit(np.clip(p, _EDGE, 1 - _EDGE)) for p in (estimate, replicates))
        low, high = limits(centre, others, False)
        return np.minimum(expit(low), estimate), np.maximum(expit(high), estimate)
    margin = stdtrit(HALVINGS - 1, 0.975) * np.sqrt(np.mean((replicates - estimate) ** 2, axis=0))
    return estimate - margin, estimate + margin
