"""What a model that never saw the patient predicts for them, how sure it is, and why."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient import uncertainty
from cohortlens.analytics.features.patient.shown_patient import Subject
from cohortlens.analytics.features.prediction.explanation.shap_values import explain_patient
from cohortlens.analytics.features.prediction.held_out_score import clears_chance
from cohortlens.analytics.features.prediction.pipeline import Pipeline
from cohortlens.analytics.features.prediction.training import Trained, train
from cohortlens.analytics.figures import lines, shap_waterfall, theme
from cohortlens.analytics.figures.figure import Figure, Spec, text
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import Steps, step_figure, time_ticks
from cohortlens.analytics.inputs.horizon import choose_horizon
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.inputs.prediction_problem import PredictionProblem
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.survival import kaplan_meier
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.analytics.methods.validation.performance import Score, main_score
from cohortlens.data.errors import NotEstimable

_TIMES = 120


@dataclass(frozen=True)
class Prognosis:
    result: Result
    problem: PredictionProblem
    # Every patient's prediction by the fold that held them out.
    held_out: Floats
    horizon: float | None


def prognosis(
    context: Context, subject: Subject, options: TrainingOptions, horizon: float | None
) -> Prognosis:
    """`options` have no horizon, so an endpoint gets a whole curve, from the Prediction page's own fit."""
    trained = train(context, options)
    problem, sample = trained.problem, trained.problem.sample
    row, values = subject.row_in(sample.cohort), subject.values(problem.variables)[None]
    if np.isnan(values).all():
        raise NotEstimable("This patient has none of the variables that the model uses.")
    fold = trained.final if row is None else trained.fold_without(row)
    pipeline, key = fold.pipeline(), options.model_dump(mode="json")
    held_out, score = context.cached(["held-out", key], lambda: _held_out(trained))
    refits = uncertainty.refits(context, problem, fold.chosen, row, key)
    completed = uncertainty.completions(values, problem.values[fold.train])
    measure = problem.outcome.measure
    least, most = score.limits(-np.inf)
    label = trained.labels[fold.chosen]
    quality = (
        f"{label}; held-out {measure.name} {wording.estimate(score.value, least, most, null=measure.chance)}"
    )
    if isinstance(sample, SurvivalSample):
        horizon = choose_horizon(sample, horizon) if horizon else float(problem.horizon or 0)
        found, usual, table, figure = _survival(sample, pipeline, refits, values, completed, horizon, quality)
        what = f"{sample.endpoint.name} at {sample.duration(horizon)}"
        what += " past the landmark" if sample.landmark else ""
    else:
        found, usual, table, figure = _single(problem, pipeline, refits, values, completed, held_out, quality)
        what = f"chance of {problem.title}" if problem.task == "class" else problem.title
    show = wording.number if problem.task == "number" else _chance
    limits = f"95% CI {show(found.low)} to {show(found.high)}"
    headline = f"Predicted {what}: {show(found.value)} ({limits}; cohort {show(usual)})"
    is_useful = clears_chance(score, problem.outcome)
    headline += "." if is_useful else ", but the model does no better than chance."
    explanation = explain_patient(problem, pipeline, values[0], context.seed)
    result = Result(
        headline=headline,
        n=len(sample),
        left_out=sample.left_out,
        methods=(
            f"The prediction is from a model ({label}) that was chosen and fitted on {len(fold.train):,} "
            f"other patients, with an interval from {len(refits)} refits to random halves."
        ),
        libraries=(*trained.libraries(options), *explanation.libraries),
        explanation=explanation,
        summary={"prediction": found.value, "prediction_low": found.low, "prediction_high": found.high}
        | {"horizon": horizon, measure.key: score.value},
        tables={"prediction": table, "why": explanation.row_table(0)},
        figures={
            "prediction": figure,
            "why": replace(shap_waterfall.waterfall(explanation, 0, table="why"), title="Why"),
        },
        notes=(*_gaps(subject, problem, values[0]), *sample.notes),
    )
    return Prognosis(result, problem, held_out, horizon)


def _held_out(trained: Trained) -> tuple[Floats, Score]:
    problem = trained.problem
    predicted, folds = np.empty(len(problem.values)), np.empty(len(problem.values), np.int64)
    for index, fold in enumerate(trained.folds):
        predicted[fold.test], folds[fold.test] = fold.pipeline().predict(problem.values[fold.test]), index
    return predicted, main_score(predicted, problem.target, folds).widened()


def _survival(
    sample: SurvivalSample,
    pipeline: Pipeline,
    refits: list[Pipeline],
    values: Floats,
    completed: Floats,
    horizon: float,
    quality: str,
) -> tuple[Interval, float, pl.DataFrame, Figure]:
    end = max(horizon, float(np.quantile(sample.time, 0.95)))
    ticks = time_ticks(end, sample.time_title)
    times = np.unique([*np.linspace(0, end, _TIMES), *ticks[ticks <= end], horizon])
    own, *others = (_curves(one, values, times)[0] for one in (pipeline, *refits))
    low, high = uncertainty.probability_limits(
        own, np.array(others), _curves(pipeline, completed, times), len(sample)
    )
    usual, at = kaplan_meier.fit(sample.time, sample.event).at(times), int(np.searchsorted(times, horizon))
    figure = step_figure(
        [Steps(times, own, (low, high)), Steps(times, usual)],
        Groups("", np.arange(2), ("This patient", "Cohort"), (theme.BLUE, theme.MUTED), ("", "")),
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        title="Prediction",
        subtitle=quality,
        table="prediction",
        caption="Shading is the 95% interval of the estimate. One patient's course varies far more.",
    )
    table = pl.DataFrame({"time": times, "predicted": own, "low": low, "high": high, "cohort": usual})
    table = table.filter(np.isin(times, [*ticks, horizon]))
    return Interval(float(own[at]), float(low[at]), float(high[at])), float(usual[at]), table, figure


def _chance(chance: float) -> str:
    """No model is sure enough to say 0% or 100%."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else wording.percent(chance)


def _curves(pipeline: Pipeline, values: Floats, times: Floats) -> Floats:
    """The times lie within the cohort's follow-up, though a half of it may end sooner."""
    assert pipeline.hazard
    return np.exp(-pipeline.hazard(pipeline.score(values), times))


def _single(
    problem: PredictionProblem,
    pipeline: Pipeline,
    refits: list[Pipeline],
    values: Floats,
    completed: Floats,
    held_out: Floats,
    quality: str,
) -> tuple[Interval, float, pl.DataFrame, Figure]:
    is_class = problem.task == "class"
    predicted = np.array([one.predict(values) for one in (pipeline, *refits)])
    limits = (
        partial(uncertainty.probability_limits, patients=len(held_out)) if is_class else uncertainty.limits
    )
    ends = limits(predicted[0], predicted[1:], pipeline.predict(completed))
    found = Interval(*(float(end[0]) for end in (predicted[0], *ends)))
    factor = 100 if is_class else 1
    counts, edges = np.histogram(factor * held_out, 30)
    value, low, high = (factor * end for end in found)
    cohort = {
        "type": "bar",
        "name": "Cohort",
        "x": (edges[1:] / 2 + edges[:-1] / 2).tolist(),
        "y": counts.tolist(),
    }
    own: Spec = {
        "name": "This patient, with 95% CI",
        "x": [value],
        "y": [1.12 * int(counts.max())],
        "mode": "markers",
    }
    own |= {"error_x": {"array": [high - value], "arrayminus": [value - low], "color": theme.BLUE}}
    title = f"Predicted chance of {problem.title} (%)" if is_class else f"Predicted {problem.title}"
    layout = {
        "bargap": 0.05,
        "xaxis": {"title": {"text": text(title)}},
        "yaxis": {"title": {"text": "Patients"}},
        "margin": {"t": 36},
        "annotations": lines.note(text(quality), 1, 1.02, "right"),
    }
    traces: list[Spec] = [
        cohort | {"marker": {"color": theme.NEUTRAL}},
        own | {"marker": {"color": theme.BLUE, "size": 12}},
    ]
    table = pl.DataFrame(
        {"predicted": found.value, "low": found.low, "high": found.high, "cohort": problem.target.mean}
    )
    return found, problem.target.mean, table, Figure("Prediction", traces, layout, table="prediction")


def _gaps(subject: Subject, problem: PredictionProblem, values: Floats) -> list[str]:
    lacking = [v.label for v, value in zip(problem.variables, values, strict=True) if np.isnan(value)]
    if not lacking:
        return []
    verb = "given" if subject.row is None else "known"
    return [f"Not {verb}, so the interval spans the cohort's values: {wording.listing(lacking, 6)}."]
