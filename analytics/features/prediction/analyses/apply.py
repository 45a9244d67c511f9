"""Apply a kept model to other patients, and judge it where their outcome is known."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.analytics.features.prediction.figures.scores import spread_figure
from cohortlens.analytics.features.prediction.held_out_score import HeldOutScore
from cohortlens.analytics.features.prediction.kept import scoring
from cohortlens.analytics.features.prediction.kept.model import KeptModel
from cohortlens.analytics.features.prediction.kept.new_patients import inputs_in
from cohortlens.analytics.features.prediction.performance_report import Figures, Tables, judge
from cohortlens.analytics.features.prediction.predictions import (
    BASELINE,
    Assessment,
    Forecast,
    times_to_judge,
)
from cohortlens.analytics.inputs.model_options import OutcomeOptions
from cohortlens.analytics.inputs.outcome import read_outcome
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError, NotEstimable
from cohortlens.data.values.units import DAYS_IN

_BY_CLASS = ("classification", "confusion", "risk_groups")


class ApplyOptions(scoring.KeptOptions):
    outcome: Annotated[
        str | None,
        Control(
            "Outcome for validation",
            "The endpoint or variable that holds the outcome here, if it has another name than in training.",
            choices.variables(endpoints=True),
            "the model's own outcome",
        ),
    ] = None


def compute(context: Context, options: ApplyOptions) -> Result:
    if not options.model:
        return scoring.listing(context.cohort)
    kept, about = kept_models.opened(options.model)
    inputs, cuts = inputs_in(context.cohort, kept.model), options.cuts(kept)
    measured = np.isfinite(inputs.values).sum(axis=1) >= min(len(kept.model.needs), 1)
    sample = Sample(context.cohort).keep(measured, "none of the features was measured")
    inputs = inputs[measured]
    values, table = inputs.values, scoring.predictions(kept, inputs, cuts)
    predicted, seen = table["predicted"].to_numpy(), kept.trained_on(sample.cohort, values)
    what = scoring.predicted_words(kept.outcome)
    notes = [f"{kept.label}, trained on {about['trained_on']}. {about['validation']}", *inputs.notes()]
    unclassed = 0 if kept.outcome.task == "number" else int((~inputs.can_be_classed).sum())
    if unclassed:
        notes.append(f"No class is given to {wording.count(unclassed, 'patient')}: {scoring.WHY_NO_CLASS}.")
    if seen.any():
        notes.append(
            "Left out of the validation because they were in the training data: "
            f"{wording.count(int(seen.sum()), 'patient')}."
        )
    patients = wording.count(len(sample), "patient")
    median = float(np.median(predicted))
    typical = wording.number(median) if kept.outcome.task == "number" else wording.percent(median)
    limits = None if kept.outcome.task == "number" else (0, 1)
    fields: dict[str, Any] = {
        "headline": f"{options.model} gave {patients} a median {what} of {typical}.",
        "summary": {"median_prediction": median, "in_training": int(seen.sum()), "without_class": unclassed},
        "tables": {"predictions": table.select(sample.cohort.ids.alias(PATIENT), pl.all(), in_training=seen)},
        "figures": {"predictions": spread_figure(predicted, what[0].upper() + what[1:], limits)},
    }
    assess = partial(_assessment, replace(context, cohort=sample.cohort), kept, values, options)
    try:
        judged, one = assess(seen)
    except CohortLensError as reason:
        if options.outcome:
            raise
        notes.append(f"The model could not be validated here. {reason}")
    else:
        verdict, labels = HeldOutScore([one]), {"kept": options.model, BASELINE: "Clinical baseline"}
        tables, figures = judge([one], one, labels, judged, cuts)
        if unclassed:
            of_classed: tuple[Tables, Figures] = {}, {}
            with suppress(CohortLensError):
                classed, own = assess(seen | ~inputs.can_be_classed)
                of_classed = judge([own], own, labels, classed, cuts)
            tables, figures = _with_classes(tables, of_classed[0]), _with_classes(figures, of_classed[1])
        notes.append(
            f"The validation is based on {wording.count(len(judged), 'new patient')} whose outcome is known."
        )
        fields = {
            "headline": verdict.sentence(f"{options.model} ({kept.label})"),
            "summary": verdict.summary() | fields["summary"] | {"judged": len(judged)},
            "tables": fields["tables"] | tables,
            "figures": figures | fields["figures"],
        }
    methods = f"A kept model was applied without refitting. Its methods were: {about['methods']}"
    return sample.result(methods=methods, notes=notes, **fields)


def _with_classes[Part](of_all: dict[str, Part], of_classed: dict[str, Part]) -> dict[str, Part]:
    """Scores count everyone with a prediction, and classes only those who were given one."""
    chosen = {key: of_classed if key in _BY_CLASS else of_all for key in of_all}
    return {key: parts[key] for key, parts in chosen.items() if key in parts}


def _assessment(
    context: Context, kept: KeptModel, values: Floats, options: ApplyOptions, seen: Bools
) -> tuple[Sample, Assessment]:
    cohort = context.cohort
    if seen.all():
        raise NotEstimable(
            "All of these patients were in its training data. Open a file of other patients to validate it."
        )
    sample, outcome = read_outcome(
        replace(context, cohort=cohort.subset(~seen)), _asked(cohort, kept, options)
    )
    if isinstance(sample, SurvivalSample) != bool(kept.endpoint) or (outcome.task == "number") != (
        kept.outcome.task == "number"
    ):
        raise NotEstimable(f"{outcome.title} is a different kind of outcome from {kept.outcome.title}.")
    if isinstance(sample, SurvivalSample) and kept.endpoint:
        days = _unit_ratio(sample.endpoint.unit, kept.endpoint.unit)
        sample = replace(
            sample, time=sample.time * days, endpoint=replace(sample.endpoint, unit=kept.endpoint.unit)
        )
        outcome = kept.outcome
    rows, target = np.flatnonzero(np.isin(cohort.positions, sample.cohort.positions)), outcome.target(sample)
    times = times_to_judge(outcome, target)
    forecasts = {"kept": Forecast.by(kept.model.pipeline, values[rows], times)}
    if kept.baseline:
        with suppress(CohortLensError):
            forecasts[BASELINE] = Forecast.by(
                kept.baseline.pipeline, inputs_in(sample.cohort, kept.baseline).values, times
            )
    one = Assessment("", "external", rows, outcome, target, times, forecasts)
    if not np.isfinite(one.scores[one.main].value):
        raise NotEstimable("Too few new patients have each outcome to score it.")
    return sample, one


def _asked(cohort: Cohort, kept: KeptModel, options: ApplyOptions) -> OutcomeOptions:
    """Where this cohort holds the model's outcome."""
    if kept.endpoint is None:
        name = options.outcome or kept.outcome.columns[0]
        return OutcomeOptions(outcome=name, positive=kept.outcome.positive)
    own = kept.endpoint
    name = options.outcome or own.name
    if name in cohort.endpoints and kept.landmark:
        return OutcomeOptions(
            endpoint=name, landmark=kept.landmark / _unit_ratio(cohort.endpoints[name].unit, own.unit)
        )
    if options.outcome or name in cohort.endpoints:
        return OutcomeOptions(outcome=name, landmark=kept.landmark)
    if not {own.time, own.event} <= set(cohort.variables):
        raise NotEstimable(
            f"This cohort has no endpoint named {own.name}; if it has another name, give --outcome."
        )
    return OutcomeOptions(
        time=own.time, event=own.event, event_value=own.event_values, landmark=kept.landmark
    )


def _unit_ratio(here: str, in_training: str) -> float:
    return DAYS_IN[here] / DAYS_IN[in_training] if {here, in_training} <= set(DAYS_IN) else 1.0


ANALYSIS = Analysis(
    title="Kept model",
    purpose="Apply a kept model to other patients, and validate it where their outcome is known.",
    options=ApplyOptions,
    compute=compute,
    cacheable=False,
)
