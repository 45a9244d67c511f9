"""Cross-validation of the drug-response model, apart for each question."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.features.drug_response import model
from cohortlens.analytics.features.drug_response.design_matrix import Scenario, ScreenArrays
from cohortlens.analytics.features.drug_response.feature_roles import Features, sort_columns
from cohortlens.analytics.features.drug_response.model import ResponseModel
from cohortlens.analytics.features.drug_response.options import ModelOptions
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs, measured_pairs
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners import random_forest
from cohortlens.analytics.methods.trees import xgboost_tuning
from cohortlens.analytics.methods.validation import folds
from cohortlens.data.errors import NotEstimable

FEWEST_GROUPS = 8  # Of the lines or drugs to hold out; fewer leave too few to train on.
FOREST_TREES = 60
_LEAKY = {"eta": 0.3, "max_depth": 6}
_LEAKY_ROUNDS = 60
# How far a piece of work has got, from 0 to 1.
Report = Callable[[float], None]


@dataclass(frozen=True)
class Validation:
    question: Scenario
    # Each pair's fold, and for each fold the fit that never saw it.
    fold: Ints
    fits: list[ResponseModel]
    # Each pair's held-out prediction, by the keys of `ResponseModel.predictions`.
    predictions: dict[str, Floats]


@dataclass(frozen=True)
class PreparedScreen:
    """A screen made ready for modelling. Analyses with the same model options share its cached fits."""

    context: Context
    options: ModelOptions
    pairs: MeasuredPairs
    features: Features

    @classmethod
    def of(cls, context: Context, options: ModelOptions) -> PreparedScreen:
        pairs = measured_pairs(context, options)
        return cls(context, options, pairs, sort_columns(pairs, options.features))

    @cached_property
    def problem(self) -> ScreenArrays:
        return ScreenArrays.of(self.pairs, self.features)

    def obstacle(self, question: Scenario) -> str:
        """Why these pairs cannot answer a question, if they cannot."""
        lines, drugs = len(self.pairs.lines), len(np.unique(self.problem.compounds))
        needs = {"line": (FEWEST_GROUPS, 1), "pair": (FEWEST_GROUPS, 3), "drug": (3, FEWEST_GROUPS)}[question]
        if lines < needs[0] or drugs < needs[1]:
            least = f"{needs[0]} lines" + f" and {needs[1]} drugs" * (needs[1] > 1)
            return f"it needs at least {least}, and there are {self.pairs.size}"
        return "" if np.ptp(self.pairs.y) else f"{self.pairs.response.label} is the same in every pair"

    def cached[Value](self, *key: object, compute: Callable[[], Value]) -> Value:
        shared = self.options.model_dump(include=set(ModelOptions.model_fields) - {"picked"})
        return self.context.cached(["screen", shared, *key], compute)

    def validation(self, question: Scenario, report: Report) -> Validation:
        if obstacle := self.obstacle(question):
            raise NotEstimable(f"The model cannot be validated: {obstacle}. Widen the filters.")
        settings = (self.options.folds, self.options.searches, self.context.seed)
        return self.cached(question, compute=lambda: validate(self.problem, question, *settings, report))

    def forest(self, validation: Validation, between: Callable[[], None]) -> Floats:
        """Held-out predictions of a random forest that takes XGBoost's place."""

        def learn(x: Floats, residuals: Floats, held_out: Floats) -> Floats:
            between()
            if not x.shape[1]:
                return np.zeros(len(held_out))
            rule = random_forest.mean_rule(residuals, np.ones(len(x)))
            shape = random_forest.shape_for(x, x.shape[1] / 4, 10)
            shape = shape._replace(rows_per_tree=min(shape.rows_per_tree, 6000))
            return random_forest.grow_forest(x, rule, shape, FOREST_TREES, self.context.seed).score(held_out)

        return self.cached(validation.question, "forest", compute=lambda: self._refitted(validation, learn))

    def with_leaks(self, validation: Validation, between: Callable[[], None]) -> Floats:
        """Held-out predictions of XGBoost when it is also given the leaking columns."""
        leaks = np.nan_to_num(self.pairs.sample.cohort.matrix([v.name for v in self.features.leaks]))

        def learn(x: Floats, residuals: Floats, held_out: Floats) -> Floats:
            between()
            return xgboost_tuning.predict(xgboost_tuning.train(_LEAKY, x, residuals, _LEAKY_ROUNDS), held_out)

        return self.cached(
            validation.question, "leaks", compute=lambda: self._refitted(validation, learn, leaks)
        )

    def _refitted(
        self,
        validation: Validation,
        learn: Callable[[Floats, Floats, Floats], Floats],
        extra: Floats | None = None,
    ) -> Floats:
        """Another learner on the same folds and columns. With `extra` columns, it corrects the baseline."""
        problem, predicted = self.problem, np.empty(len(self.pairs.y))

        def refit(fold: int) -> None:
            design, held = validation.fits[fold].design, np.flatnonzero(validation.fold == fold)
            others = np.random.default_rng(fold).permutation(np.flatnonzero(validation.fold != fold))
            rows = np.append(others[: 2 * model.TUNING_PAIRS], held)
            line, drug, count = problem.line[rows], problem.drug[rows], len(rows) - len(held)
            x, start = design.x(line, drug), design.start(line, drug)
            if extra is not None:
                x, start = np.hstack([x, extra[rows]]), design.baseline(line, drug)
            predicted[held] = start[count:] + learn(x[:count], (problem.y[rows] - start)[:count], x[count:])

        in_threads(refit, range(len(validation.fits)))
        return predicted


def validate(
    problem: ScreenArrays,
    question: Scenario,
    count: int,
    searches: int,
    seed: int,
    report: Report = lambda _: None,
) -> Validation:
    fold = folds.grouped_folds(problem.keys(question), count, seed)
    parts, steps = list(folds.splits(fold)), itertools.count()

    def between() -> None:
        report(next(steps) / (len(parts) * (searches + 1)))

    def fit(part: tuple[Ints, Ints]) -> tuple[ResponseModel, dict[str, Floats]]:
        fitted = model.fit(problem, question, part[0], searches, seed, between)
        return fitted, fitted.predictions(problem.line[part[1]], problem.drug[part[1]])

    fitted = in_threads(fit, parts)
    predictions: dict[str, Floats] = {name: np.empty(len(fold)) for name in fitted[0][1]}
    for (_, held_out), (_, own) in zip(parts, fitted, strict=True):
        for name, values in own.items():
            predictions[name][held_out] = values
    return Validation(question, fold, [one for one, _ in fitted], predictions)
