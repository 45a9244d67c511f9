"""SHAP, permutation importance and ICE curves of one cohort, each patient by a fit that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.features.prediction.explanation.shap_values import Explainer
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.features.prediction.training import Fold, Trained
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import main_score, mean_score
from cohortlens.analytics.methods.validation.roc import Score

# Small cohorts are shuffled several times, up to about this many rows in all.
_SHUFFLED_ROWS = 2000
_REFERENCES = 8


@dataclass(frozen=True)
class HeldOut:
    """Some of a cohort's patients, in the order of the folds that held them out."""

    trained: Trained
    parts: list[tuple[Fold, Ints]]

    @classmethod
    def of(cls, trained: Trained, cohort: str, most: int, seed: int) -> HeldOut:
        """A random `most` of them, if there are more."""
        folds = [*trained.folds, trained.final]
        rows = np.intersect1d(trained.problem.cohorts[cohort], np.concatenate([f.test for f in folds]))
        rows = np.random.default_rng(seed).permutation(rows)[:most]
        parts = [(fold, np.intersect1d(fold.test, rows)) for fold in folds]
        return cls(trained, [part for part in parts if len(part[1])])

    @property
    def rows(self) -> Ints:
        return np.concatenate([rows for _, rows in self.parts])

    @property
    def target(self) -> Target:
        problem = self.trained.problem
        return problem.outcome.judged(problem.target[self.rows])

    def contributions(
        self, explainer: Explainer, model: str, seed: int, between: Callable[[], None]
    ) -> Contributions:
        def explain(part: tuple[Fold, Ints]) -> Contributions:
            between()
            fold, values = part[0], self.trained.problem.values[part[1]]
            return explainer.contributions(fold.pipeline(model), values, fold.train, _REFERENCES, seed)

        return Contributions.stacked(in_threads(explain, self.parts))

    def permutation_importance(
        self, model: str, variables: Ints, seed: int, between: Callable[[], None]
    ) -> list[Score]:
        """How far the model's score falls when each variable is shuffled among a fold's patients."""
        repeats = int(np.clip(_SHUFFLED_ROWS // len(self.rows), 1, 5))

        def shuffle(part: tuple[Fold, Ints]) -> Floats:
            between()
            values, rng = self.trained.problem.values[part[1]], np.random.default_rng([seed, part[1][0]])
            return _shuffled_predictions(part[0].pipeline(model), values, variables, repeats, rng)

        intact, *shuffled = np.concatenate(in_threads(shuffle, self.parts), axis=2)
        target = self.target
        folds = np.repeat(np.arange(len(self.parts)), [len(rows) for _, rows in self.parts])
        whole = main_score(intact[0], target, folds)
        return [
            whole.minus(
                whole
                if np.array_equal(each, intact)
                else mean_score([main_score(one, target, folds) for one in each])
            ).widened(len(self.parts) > 1)
            for each in shuffled
        ]

    def curves(self, model: str, variable: int, grid: Floats) -> Floats:
        """Patients by `grid`: each one's prediction with the variable set to each value."""

        def vary(part: tuple[Fold, Ints]) -> Floats:
            pipeline, values = part[0].pipeline(model), self.trained.problem.values[part[1]]
            x, own = pipeline.encoder(values), pipeline.encoder.owners == variable
            settings = np.full((len(grid), values.shape[1]), np.nan)
            settings[:, variable] = grid
            predictions = []
            for setting in pipeline.encoder.keeping(own)(settings):
                x[:, own] = setting
                predictions.append(pipeline.from_scores(pipeline.model.score(x)))
            return np.column_stack(predictions)

        return np.vstack(in_threads(vary, self.parts))


def _shuffled_predictions(
    pipeline: Pipeline, values: Floats, variables: Ints, repeats: int, rng: np.random.Generator
) -> Floats:
    """By variable, repeat and patient, after a first entry with nothing shuffled."""
    x = np.tile(pipeline.encoder(values), (repeats, 1))

    def predict() -> Floats:
        return pipeline.from_scores(pipeline.model.score(x)).reshape(repeats, -1)

    predictions = [predict()]
    for variable in variables:
        order = np.concatenate([rng.permutation(len(values)) for _ in range(repeats)])
        own = pipeline.encoder.owners == variable
        kept = x[:, own]
        x[:, own] = kept[order]
        predictions.append(predict() if own.any() else predictions[0])
        x[:, own] = kept
    return np.array(predictions)
