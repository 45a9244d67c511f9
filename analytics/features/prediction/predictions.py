"""What fitted pipelines predict for a set of patients, and how well."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.features.prediction.training import Fold, Trained
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.inputs.prediction_problem import FEWEST_EVENTS
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.performance import main_score, mean_score
from cohortlens.analytics.methods.validation.roc import Score, auc

# Keys beside the models' names: whichever model each fold chose, and the clinical baseline.
CHOSEN, BASELINE = "chosen", "baseline"
Kind = Literal["training", "cross-validated", "held-out", "external"]
_TIMES = 12


@dataclass(frozen=True)
class Forecast:
    """One model's predictions, each with what was frozen in the training of the pipeline that made it."""

    predicted: Floats
    threshold: Floats
    # How many of the training patients' twelfths lie below each prediction.
    twelfth: Ints
    # Patients by the assessment's times; NaN for a model of the horizon alone.
    survival: Floats

    @classmethod
    def by(cls, pipeline: Pipeline, values: Floats, times: Floats) -> Forecast:
        scores = pipeline.score(values)
        predicted, survival = pipeline.from_scores(scores), pipeline.survival_from_scores(scores, times)
        return cls(
            predicted,
            np.full(len(values), pipeline.threshold),
            pipeline.risk_group(predicted, 12),
            np.full((len(values), len(times)), np.nan) if survival is None else survival,
        )

    @classmethod
    def joined(cls, parts: Sequence[Forecast], order: Ints) -> Forecast:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column)[order] for column in columns))

    def risk_group(self, groups: int) -> Ints:
        return self.twelfth * groups // 12


@dataclass(frozen=True)
class Assessment:
    """A set of patients and the models' forecasts for them. The first model is the one that is reported."""

    cohort: str
    kind: Kind
    rows: Ints
    outcome: OutcomeDefinition
    target: Target
    times: Floats
    forecasts: dict[str, Forecast]
    # Each patient's fold, where several fits made the forecasts.
    folds: Ints | None = None
    # Further repeats of the validation. Their scores are averaged; averaging predictions would flatter.
    repeats: Sequence[Assessment] = ()

    @property
    def title(self) -> str:
        """`Study A, cross-validated`."""
        return f"{self.cohort}, {self.kind}" if self.cohort else self.kind.capitalize()

    @property
    def main(self) -> str:
        return next(iter(self.forecasts))

    @property
    def main_alone(self) -> Assessment:
        return replace(self, forecasts={self.main: self.forecasts[self.main]})

    @cached_property
    def binary(self) -> Target | None:
        """The classes or the status at the horizon, where there are enough on both sides to judge by."""
        if self.outcome.task == "number":
            return None
        binary = self.outcome.binary(self.target)
        return binary if can_be_judged(binary) else None

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Each model's AUC, C-index or R², whichever the outcome calls for."""
        return self.measured(main_score, self.outcome.judged(self.target))

    @cached_property
    def aucs(self) -> dict[str, Score]:
        return self.measured(auc, self.outcome.binary(self.target))

    def measured(
        self, measure: Callable[[Floats, Target, Ints | None], Score], target: Target
    ) -> dict[str, Score]:
        if not can_be_judged(target):
            return dict.fromkeys(self.forecasts, Score(np.nan, np.full(len(target), np.nan)))
        runs = (self, *self.repeats)
        return {
            name: self.widened(
                mean_score([measure(run.forecasts[name].predicted, target, run.folds) for run in runs])
            )
            for name in self.forecasts
        }

    def widened(self, score: Score) -> Score:
        return score.widened(self.kind == "cross-validated")


def can_be_judged(target: Target) -> bool:
    """With fewer than five on a side, a perfect score is easy luck and its interval has no width."""
    negatives = np.count_nonzero(target.weight[~target.event]) if target.task == "class" else FEWEST_EVENTS
    return min(int(target.event.sum()), int(negatives)) >= FEWEST_EVENTS


def times_to_judge(outcome: OutcomeDefinition, target: Target) -> Floats:
    """Even steps to the horizon or, if that is later, to when a tenth of patients is left."""
    if outcome.horizon is None:
        return np.empty(0)
    return np.linspace(0, max(outcome.horizon, float(np.quantile(target.y, 0.9))), _TIMES + 1)[1:]


def assess(trained: Trained) -> list[Assessment]:
    """The training patients as the final model fits them, the same held out, and then each other cohort."""
    problem, final = trained.problem, trained.final
    (home, rows), *others = problem.cohorts.items()
    home = home if others else ""
    times = times_to_judge(problem.outcome, problem.target[rows])

    def assessment(
        cohort: str, kind: Kind, parts: list[tuple[Fold, Ints]], times: Floats = times
    ) -> Assessment:
        own = np.concatenate([rows for _, rows in parts])
        order = np.argsort(own, kind="stable")
        folds = np.repeat(np.arange(len(parts)), [len(rows) for _, rows in parts])[order]
        forecasts = _forecasts(trained, parts, times, order)
        return Assessment(
            cohort, kind, own[order], problem.outcome, problem.target[own[order]], times, forecasts, folds
        )

    kind: Kind = "cross-validated" if len(trained.folds) > 1 else "held-out"
    first, *later = ([(fold, fold.test) for fold in folds] for folds in trained.repeats)
    return [
        assessment(home, "training", [(final, rows)]),
        replace(
            assessment(home, kind, first),
            repeats=[assessment(home, kind, parts, times[:0]) for parts in later],
        ),
        *(assessment(name, "external", [(final, rows)]) for name, rows in others),
    ]


def _forecasts(
    trained: Trained, parts: list[tuple[Fold, Ints]], times: Floats, order: Ints
) -> dict[str, Forecast]:
    problem, by_fold = trained.problem, []
    for fold, rows in parts:
        values = problem.values[rows]
        own = {name: Forecast.by(pipeline, values, times) for name, pipeline in fold.pipelines.items()}
        if len(own) > 1:
            own = {CHOSEN: own[fold.chosen], **own}
        if problem.baseline_variables:
            own[BASELINE] = Forecast.by(fold.baseline, problem.baseline_values[rows], times)
        by_fold.append(own)
    return {name: Forecast.joined([own[name] for own in by_fold], order) for name in by_fold[0]}
