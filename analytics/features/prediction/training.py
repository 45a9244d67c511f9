"""The validated fit that predicting, explaining and the patient page all share."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.prediction.pipeline import Pipeline, fit_pipeline
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem, pose
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners import Learner, Settings, all_learners, find_learner
from cohortlens.analytics.methods.learners.feature_selection import Rules, Selection, select
from cohortlens.analytics.methods.target import Target, Task
from cohortlens.analytics.methods.validation.folds import keyed_folds, splits
from cohortlens.data.errors import NotEstimable

DEFAULT_MODELS = ("elastic-net", "forest", "xgboost")


@dataclass(frozen=True)
class Fold:
    """All that was learnt from the `train` rows. None of it has seen the `test` rows."""

    train: Ints
    test: Ints
    pipelines: dict[str, Pipeline]
    # The model that did best within the training rows.
    chosen: str
    # It takes the problem's `baseline_values`.
    baseline: Pipeline
    # All columns before selection, and what became of them.
    encoder: Encoder
    selection: Selection

    def pipeline(self, model: str | None = None) -> Pipeline:
        return self.pipelines[model or self.chosen]


@dataclass(frozen=True)
class Trained:
    problem: PredictionProblem
    # {name: label} of the models.
    labels: dict[str, str]
    # One list of folds for each repeat of the validation.
    repeats: list[list[Fold]]
    # Fitted to the whole training cohort. Its test rows are the patients of the other cohorts.
    final: Fold

    @property
    def folds(self) -> list[Fold]:
        """Folds in which no patient is held out twice."""
        return self.repeats[0]

    @property
    def all_folds(self) -> list[Fold]:
        return [fold for folds in self.repeats for fold in folds]

    def libraries(self, options: TrainingOptions) -> tuple[str, ...]:
        """The packages that selected features and fitted these models."""
        return (
            *("xgboost" for step in options.select if step == "shap"),
            *(all_learners()[name].library for name in self.labels),
        )

    def fold_without(self, row: int) -> Fold:
        """The fit that did not see this row of the problem."""
        for fold in (*self.folds, self.final):
            if row in fold.test:
                return fold
        raise NotEstimable("Every model was trained on this patient. Use cross-validation, not a hold-out.")


def train(context: Context, options: TrainingOptions) -> Trained:
    """Fit and validate, or take the fit from the cache. Options that a subclass adds never cause a refit."""
    if context.cohort.row_noun != "patient":
        raise NotEstimable(
            "The rows of a drug screen share cell lines, so cross-validation by row would be optimistic. "
            "Use drug-response, which holds out whole lines."
        )
    problem = pose(context, options)
    learners = _learners(problem, options)
    shared = set(TrainingOptions.model_fields) - {"picked", "outcome", "endpoint", "models"}
    key = [
        "training",
        problem.outcome.columns,
        problem.sample.endpoint.event_values if isinstance(problem.sample, SurvivalSample) else (),
        [one.name for one in learners],
        options.model_dump(include=shared),
    ]
    repeats, final = context.cached(key, lambda: _fit_all(context, problem, learners, options))
    return Trained(problem, {learner.name: learner.label for learner in learners}, repeats, final)


def _learners(problem: PredictionProblem, options: TrainingOptions) -> list[Learner]:
    # By a horizon, a name that both kinds share means the classifier; the defaults use all of follow-up.
    tasks: tuple[Task, ...] = (
        (problem.task, problem.target.task) if options.models else (problem.target.task,)
    )
    found = (find_learner(name, *tasks) for name in options.models or DEFAULT_MODELS)
    return list({learner.name: learner for learner in found}.values())


def _divisions(
    problem: PredictionProblem, options: TrainingOptions, seed: int
) -> list[list[tuple[Ints, Ints]]]:
    rows = problem.training_rows
    target, keys = problem.target[rows], patient_keys.keys(problem.sample.cohort)[rows]
    if options.validation == "hold-out":
        held = keyed_folds(keys, 20, seed, target.event, even=True) < round(20 * options.test_share)
        return [[(rows[~held], rows[held])]]
    repeats = range(options.repeats if options.validation == "repeated" else 1)
    count = options.folds or _usual_folds(target)
    dealt = (keyed_folds(keys, count, seed + repeat, target.event) for repeat in repeats)
    return [[(rows[train], rows[test]) for train, test in splits(folds)] for folds in dealt]


def _usual_folds(target: Target) -> int:
    """With many events, a model learns all but as much from a smaller share, and the loss never flatters."""
    events = target.event.sum()
    events = min(events, len(target) - events) if target.task == "class" else events
    return 10 if events < 2000 else 5 if events < 15_000 else 3


def _fit_all(
    context: Context, problem: PredictionProblem, learners: list[Learner], options: TrainingOptions
) -> tuple[list[list[Fold]], Fold]:
    divisions = _divisions(problem, options, context.seed)
    others = np.setdiff1d(np.arange(len(problem.target)), problem.training_rows)
    jobs = [(problem.training_rows, others), *itertools.chain(*divisions)]
    settings = Settings(
        context.seed, options.gamma, options.sigma2, options.hidden_units, options.trees, options.neighbors
    )
    rules = Rules(options.select, options.univariate_p, options.multivariable_p, options.top_k)
    started, total = itertools.count(), len(jobs) * len(learners)

    def report(learner: Learner) -> None:
        done = next(started)
        context.progress(done / total, f"Fitting {learner.label} ({done + 1} of {total} fits)")

    def fit(index: int) -> Fold:
        fold = _fit_fold(problem, *jobs[index], learners, rules, settings, report)
        return _without_paths(fold) if index else fold

    final, *folds = in_threads(fit, range(len(jobs)))
    fitted = iter(folds)
    return [[next(fitted) for _ in division] for division in divisions], final


def _fit_fold(
    problem: PredictionProblem,
    train: Ints,
    test: Ints,
    learners: list[Learner],
    rules: Rules,
    settings: Settings,
    report: Callable[[Learner], None],
) -> Fold:
    values, target, outcome = problem.values[train], problem.target[train], problem.outcome
    encoder = Encoder.fit(problem.variables, values)
    selection = select(encoder(values), target, rules, settings.seed)
    kept = encoder.keeping(selection.survivors[-1])
    x, pipelines = kept(values), {}
    for learner in learners:
        report(learner)
        pipelines[learner.name] = fit_pipeline(learner, kept, x, target, outcome, settings)
    clinical = Encoder.fit(problem.baseline_variables, problem.baseline_values[train])
    simple = find_learner("ridge", target.task)
    baseline = fit_pipeline(
        simple, clinical, clinical(problem.baseline_values[train]), target, outcome, settings
    )
    chosen = max(pipelines, key=lambda name: np.nan_to_num(pipelines[name].merit, nan=-np.inf))
    return Fold(train, test, pipelines, chosen, baseline, encoder, selection)


def _without_paths(fold: Fold) -> Fold:
    pipelines = {name: pipeline.without_path() for name, pipeline in fold.pipelines.items()}
    return replace(fold, pipelines=pipelines, selection=replace(fold.selection, path=None))
