"""How much a patient's prediction would change with another sample of training patients, or other values
in place of their unknown ones."""

from functools import partial

import numpy as np
from scipy.special import expit, logit, stdtrit

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.pipeline import Pipeline, fit_pipeline
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.methods.arrays import Floats, evenly_spaced
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners import Settings, find_learner

HALVINGS = 12
_TREES = 100
_MOST_DONORS = 200


def refits(
    context: Context, problem: PredictionProblem, model: str, row: int | None, key: object
) -> list[Pipeline]:
    """Fits to those random halves of the patients that lack this row. Other patients reuse them.

    An estimate from a half varies about that from the whole as the latter does about the truth. Unlike
    bootstrap samples, halves hold nobody twice, which would mislead a learner's own cross-validation.
    """
    learner, target = find_learner(model, problem.target.task), problem.target
    random = np.random.default_rng(context.seed)
    sides = [random.permutation(len(target)) % 2 for _ in range(HALVINGS)]
    halves = [side == half for side in sides for half in (0, 1)]

    def fit(index: int) -> Pipeline:
        context.progress(index / len(halves), "Measuring the uncertainty of the prediction")
        values, settings = problem.values[halves[index]], Settings(context.seed + index, trees=_TREES)
        encoder = Encoder.fit(problem.variables, values)
        fitted = fit_pipeline(
            learner, encoder, encoder(values), target[halves[index]], problem.outcome, settings
        )
        return fitted.without_path()

    unseen = [index for index, half in enumerate(halves) if row is None or not half[row]]
    return in_threads(lambda index: context.cached(["half", key, model, index], partial(fit, index)), unseen)


def completions(values: Floats, others: Floats) -> Floats:
    """One patient, (1, p), many times over, with their unknown values taken from each of some `others`."""
    return np.where(np.isnan(values), others[evenly_spaced(len(others), _MOST_DONORS)], values)


def limits(estimate: Floats, replicates: Floats, completed: Floats) -> tuple[Floats, Floats]:
    """95% limits, from the refits' predictions and those of the completions, each along the first axis."""
    fitting = stdtrit(HALVINGS - 1, 0.975) * np.sqrt(np.mean((replicates - estimate) ** 2, axis=0))
    least, most = np.quantile(completed, (0.025, 0.975), axis=0)
    return estimate - np.hypot(fitting, estimate - least), estimate + np.hypot(fitting, most - estimate)


def probability_limits(
    estimate: Floats, replicates: Floats, completed: Floats, patients: int
) -> tuple[Floats, Floats]:
    """By the log-odds. A half that has had no event yet counts as having had half of one."""
    low, high = limits(
        *(logit(np.clip(p, 1 / patients, 1 - 1 / patients)) for p in (estimate, replicates, completed))
    )
    return np.minimum(expit(low), estimate), np.maximum(expit(high), estimate)
