"""SHAP values of a pipeline, by variable: exact for linear models and trees, and by shap for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.figures.shap_values import Explanation
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.learners import shapley
from cohortlens.analytics.methods.learners.boosting import BoostedTrees
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.analytics.methods.learners.random_forest import Forest
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.analytics.methods.trees.tree_shap import forest_shap
from cohortlens.data.variables import Variable

# Sampling costs a prediction for each variable, so past this many the weakest move together, as one.
MOST_SAMPLED_VARIABLES = 40
# How many typical patients one patient is compared with, in sampling.
REFERENCES = 50
# Over many patients the errors of single orders cancel. One patient needs several.
_ORDERS_FOR_ONE = 8
_MOST_BACKGROUND = 2000


@dataclass(frozen=True)
class Explainer:
    """Explains the fits of one model, in any fold, on one scale and by one list of variables."""

    problem: PredictionProblem
    is_exact: bool
    scale: str
    # The problem's variables that get a value of their own. One more value holds the others, if any.
    own: Ints

    @classmethod
    def of(cls, problem: PredictionProblem, pipeline: Pipeline) -> Explainer:
        is_exact = _is_exact(pipeline)
        own: Ints = np.arange(len(problem.variables))
        if not is_exact and len(own) > MOST_SAMPLED_VARIABLES:
            own = _followed_most(pipeline, problem.values[_spread(problem.training_rows)])
        return cls(problem, is_exact, _scale(problem, pipeline) if is_exact else outcome_scale(problem), own)

    @property
    def variables(self) -> list[Variable]:
        named = [self.problem.variables[index] for index in self.own]
        if not (others := len(self.problem.variables) - len(named)):
            return named
        return [
            *named,
            Variable("weaker variables", wording.count(others, "weaker variable"), "category", levels=("",)),
        ]

    def contributions(
        self, pipeline: Pipeline, values: Floats, training: Ints, references: int, seed: int
    ) -> Contributions:
        """Against the pipeline's `training` rows, of which sampling uses `references` typical ones."""
        model, encoder = pipeline.model, pipeline.encoder
        x, background = encoder(values), encoder(self.problem.values[_spread(training)])
        place = np.full(len(self.problem.variables), len(self.own))
        place[self.own] = np.arange(len(self.own))
        owners, count = place[encoder.owners], len(self.variables)
        if self.is_exact and isinstance(model, LinearModel):
            return shapley.linear(model.coefficients, model.intercept, x, background).folded(owners, count)
        if self.is_exact and isinstance(model, BoostedTrees):
            return shapley.boosted(model.booster, x).folded(owners, count)
        if self.is_exact and isinstance(model, Forest):
            return forest_shap(model, x).folded(owners, count)

        def predict(rows: Floats) -> Floats:
            return model.score(rows) if self.is_exact else pipeline.from_scores(model.score(rows))

        if not len(encoder):
            return Contributions(predict(x), np.zeros((len(x), count)))
        typical = background[shapley.representatives(background, predict(background), references)]
        used, compact = np.unique(owners, return_inverse=True)
        orders = _ORDERS_FOR_ONE if len(x) == 1 else 1
        return shapley.sampled(predict, x, typical, compact, orders, seed).folded(used, count)

    def explanation(self, shares: Contributions, values: Floats, handles: Sequence[str] = ()) -> Explanation:
        x = np.zeros(shares.values.shape)
        x[:, : len(self.own)] = values[:, self.own]
        libraries = () if self.is_exact else ("shap",)
        predicts, noun = outcome_scale(self.problem), self.problem.sample.cohort.row_noun
        return Explanation(shares, self.variables, x, self.scale, predicts, handles, noun, libraries)


def explain_patient(
    problem: PredictionProblem, pipeline: Pipeline, values: Floats, seed: int = 0
) -> Explanation:
    """One patient's `values`, by the problem's variables, as row 0 of an explanation."""
    explainer, row = Explainer.of(problem, pipeline), np.atleast_2d(values)
    return explainer.explanation(
        explainer.contributions(pipeline, row, problem.training_rows, REFERENCES, seed), row
    )


def outcome_scale(problem: PredictionProblem) -> str:
    """What `Pipeline.predict` gives."""
    if problem.task == "number":
        return problem.title
    if problem.horizon is None:
        return f"probability of {problem.title}"
    return f"risk of an event by {problem.outcome.horizon_text}"


def _scale(problem: PredictionProblem, pipeline: Pipeline) -> str:
    if pipeline.model.scale == "value":
        return problem.title
    if pipeline.model.scale in ("log hazard", "risk score"):
        return pipeline.model.scale
    event = f"an event by {problem.outcome.horizon_text}" if problem.horizon else problem.title
    return f"{pipeline.model.scale} of {event}"


def _is_exact(pipeline: Pipeline) -> bool:
    return isinstance(pipeline.model, LinearModel | BoostedTrees | Forest)


def _spread(rows: Ints) -> Ints:
    return rows[:: -(-len(rows) // _MOST_BACKGROUND)]


def _followed_most(pipeline: Pipeline, values: Floats) -> Ints:
    """The variables whose columns correlate best with the model's predictions."""
    x = pipeline.encoder(values)
    scores = pipeline.model.score(x)
    x = x - x.mean(axis=0)
    strength = np.zeros(values.shape[1])
    covariances = np.abs((scores - scores.mean()) @ x) / np.maximum(np.linalg.norm(x, axis=0), 1e-12)
    np.maximum.at(strength, pipeline.encoder.owners, covariances)
    return np.sort(ascending(-strength)[: MOST_SAMPLED_VARIABLES - 1])
