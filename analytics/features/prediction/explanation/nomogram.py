"""A linear model as points: each variable's scale, and the prediction at each total."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.explanation.shap_values import outcome_scale
from cohortlens.analytics.features.prediction.figures.nomogram import Ruler
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.figures.distributions import round_edges
from cohortlens.analytics.figures.shap_values import value_text
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners.linear import LinearModel
from cohortlens.data.variables import Variable

MOST_VARIABLES = 10
_CHANCES = np.array([0.5, 0.1, 0.9, 0.3, 0.7, 0.2, 0.8, 0.4, 0.6, 0.05, 0.95, 0.01, 0.99])


@dataclass(frozen=True)
class Nomogram:
    variables: list[Ruler]
    # On the scale of total points, which ends at `most_points`.
    outcomes: list[Ruler]
    most_points: float
    # How many more variables the model has. They are held at their training average.
    hidden: int

    def table(self) -> pl.DataFrame:
        rows = [
            (ruler.label, mark, points)
            for ruler in (*self.variables, *self.outcomes)
            for points, mark in sorted(zip(ruler.points, ruler.marks, strict=True))
        ]
        return pl.DataFrame(rows, schema=["scale", "value", "points"], orient="row")


def nomogram(problem: PredictionProblem, pipeline: Pipeline) -> Nomogram | None:
    """None unless the model is linear and uses a variable."""
    model, encoder = pipeline.model, pipeline.encoder
    if not isinstance(model, LinearModel) or not model.coefficients.any():
        return None
    values = problem.values[problem.training_rows]
    terms = encoder.by_variable(encoder(values) * model.coefficients)
    spread = terms.std(axis=0)
    used = np.argsort(-spread, kind="stable")[: np.count_nonzero(spread > 1e-12)]
    shown, hidden = used[:MOST_VARIABLES], used[MOST_VARIABLES:]
    if not shown.size:
        return None
    grids = [_marks(problem.variables[index], values[:, index]) for index in shown]
    effects = []
    for index, grid in zip(shown, grids, strict=True):
        own, rows = encoder.owners == index, np.full((len(grid), values.shape[1]), np.nan)
        rows[:, index] = grid
        effects.append(encoder.keeping(own)(rows) @ model.coefficients[own])
    per_point = max(np.ptp(effect) for effect in effects) / 100
    floor = model.intercept + sum(effect.min() for effect in effects) + terms[:, hidden].mean(axis=0).sum()
    most = float(np.ceil((model.score(encoder(values)).max() - floor) / per_point / 20 + 0.5) * 20)
    rulers = [
        _variable_ruler(problem.variables[index], grid, (effect - effect.min()) / per_point)
        for index, grid, effect in zip(shown, grids, effects, strict=True)
    ]
    totals = np.linspace(0, most, 2001)
    scores = floor + per_point * totals
    return Nomogram(rulers, _outcome_rulers(problem, pipeline, totals, scores), most, len(hidden))


def _marks(variable: Variable, values: Floats) -> Floats:
    distinct = np.unique(values[~np.isnan(values)])
    return distinct if variable.kind == "category" or len(distinct) <= 5 else _round_numbers(distinct)


def _round_numbers(values: Floats) -> Floats:
    """Five to twelve of them, which span the values."""
    edges = round_edges(values)[0]
    width = edges[1] - edges[0]
    leading = round(width / 10 ** np.floor(np.log10(width) + 1e-9))
    step = width * (1 if len(edges) <= 12 else 2.5 if leading == 2 else 2)
    return np.round(np.arange(np.floor(values.min() / step), np.ceil(values.max() / step) + 1) * step, 12)


def _variable_ruler(variable: Variable, grid: Floats, points: Floats) -> Ruler:
    is_number = variable.kind == "number"
    marks = [_number(value) if is_number else value_text(variable, value) for value in grid]
    return Ruler(variable.axis_title, points.tolist(), marks, is_number)


def _number(value: float) -> str:
    return f"{value:z,.10g}".replace("-", "−")


def _outcome_rulers(
    problem: PredictionProblem, pipeline: Pipeline, totals: Floats, scores: Floats
) -> list[Ruler]:
    def ruler(label: str, reading: Floats, marks: Floats, words: Callable[[float], str]) -> Ruler:
        marks = marks[(marks >= reading.min()) & (marks <= reading.max())]
        order = np.argsort(reading, kind="stable")
        points = np.interp(marks, reading[order], totals[order])
        return Ruler(label[0].upper() + label[1:], points.tolist(), [words(mark) for mark in marks], True)

    predicted = pipeline.from_scores(scores)
    if problem.task == "number":
        return [ruler(f"predicted {problem.title}", predicted, _round_numbers(predicted), _number)]
    if pipeline.hazard is None or problem.horizon is None:
        return [ruler(outcome_scale(problem), predicted, _CHANCES, wording.percent)]
    times = np.array([problem.horizon / 2, problem.horizon])
    unit = problem.outcome.horizon_text.partition(" ")[2]
    return [
        ruler(f"event-free at {time:g} {unit}".strip(), survival, _CHANCES, wording.percent)
        for time, survival in zip(times, np.exp(-pipeline.hazard(scores, times)).T, strict=True)
    ]
