"""Apply a kept model to other patients, and judge it where their outcome is known."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import choices, kept_models, wording
from cohortlens.analytics.analysis import Analysis, Context
from cohortlens.analytics.figures.scores import spread_figure
from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.analytics.modelling.judging import RISK_GROUPS, JudgingOptions, judge
from cohortlens.analytics.modelling.kept import KeptModel
from cohortlens.analytics.modelling.options import OutcomeOptions
from cohortlens.analytics.modelling.outcome import Outcome, read_outcome
from cohortlens.analytics.modelling.predictions import BASELINE, Assessment, Forecast, times_to_judge
from cohortlens.analytics.modelling.scorecard import called_positive
from cohortlens.analytics.modelling.verdict import Verdict
from cohortlens.analytics.options import Control
from cohortlens.analytics.result import PATIENT, Result
from cohortlens.analytics.sample import Sample, SurvivalSample
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError, NotEstimable
from cohortlens.data.store import audit
from cohortlens.data.values.units import DAYS_IN


def _kept_names(_cohort: Cohort, _options: Mapping[str, Any]) -> dict[str, str]:
    return {name: name for name in kept_models.names()}


class ApplyOptions(JudgingOptions):
    model: Annotated[
        str | None,
        Control("Kept model", "Its name. Without one, the kept models are listed.", _kept_names, "choose"),
    ] = None
    outcome: Annotated[
        str | None,
        Control(
            "Judge against",
            "The endpoint or variable that holds the outcome here, if it has another name than in training.",
            choices.variables(endpoints=True),
            "the model's own outcome",
        ),
    ] = None


def compute(context: Context, options: ApplyOptions) -> Result:
    if not options.model:
        return _listing(context.cohort)
    item = kept_models.find(options.model)
    assert item.folder
    audit.record_opening(item.id)
    kept = KeptModel.read(item.folder)
    values, notes = kept.model.values_in(context.cohort)
    measured = np.isfinite(values).sum(axis=1) >= min(kept.model.pipeline.used.size, 1)
    sample, values = (
        Sample(context.cohort).keep(measured, "none of the features was measured"),
        values[measured],
    )
    forecast, seen = (
        Forecast.by(kept.model.pipeline, values, np.empty(0)),
        kept.trained_on(sample.cohort, values),
    )
    what = _predicted_words(kept.outcome)
    notes = [f"{kept.label}, trained on {item.body['trained_on']}. {item.body['validation']}", *notes]
    if seen.any():
        notes.append(
            f"{wording.count(int(seen.sum()), 'patient')} trained the model, and no score counts them."
        )
    patients = wording.count(len(sample), "patient")
    median = float(np.median(forecast.predicted))
    typical = wording.number(median) if kept.outcome.task == "number" else wording.percent(median)
    limits = None if kept.outcome.task == "number" else (0, 1)
    fields: dict[str, Any] = {
        "headline": f"{options.model} gave {patients} a median {what} of {typical}.",
        "summary": {"median_prediction": median, "in_training": int(seen.sum())},
        "tables": {"predictions": _predictions(sample, kept, forecast, seen, options)},
        "figures": {"predictions": spread_figure(forecast.predicted, what[0].upper() + what[1:], limits)},
    }
    try:
        judged, one = _assessment(replace(context, cohort=sample.cohort), kept, values, seen, options)
    except CohortLensError as reason:
        if options.outcome:
            raise
        notes.append(f"The model was not judged here. {reason}")
    else:
        verdict = Verdict([one])
        tables, figures = judge(
            [one], one, {"kept": options.model, BASELINE: "Clinical baseline"}, judged, options
        )
        notes.append(
            f"The score rests on {wording.count(len(judged), 'new patient')} whose outcome is known."
        )
        fields = {
            "headline": verdict.sentence(f"{options.model} ({kept.label})"),
            "summary": verdict.summary() | fields["summary"] | {"judged": len(judged)},
            "tables": fields["tables"] | tables,
            "figures": figures | fields["figures"],
        }
    methods = f"A kept model was applied with nothing refitted. It was made by: {item.body['methods']}"
    return sample.result(methods=methods, notes=notes, **fields)


def _listing(cohort: Cohort) -> Result:
    columns = ("model", "predicts", "trained_on")
    rows = [(name, *(item.body[key] for key in columns)) for name, item in kept_models.by_name().items()]
    headline = (
        f"{wording.count(len(rows), 'model is', 'models are')} kept. Choose one to apply to these patients."
    )
    return Result(
        headline=headline if rows else "No model is kept yet. Train one and keep it under a name.",
        n=len(cohort),
        methods="Nothing was predicted.",
        tables={
            "kept_models": pl.DataFrame(rows, dict.fromkeys(("name", *columns), pl.String), orient="row")
        },
    )


def _predicted_words(outcome: Outcome) -> str:
    if outcome.horizon is not None:
        return f"predicted risk of an event by {outcome.horizon_text}"
    return f"predicted {'' if outcome.task == 'number' else 'probability of '}{outcome.title}"


def _predictions(
    sample: Sample, kept: KeptModel, forecast: Forecast, seen: Bools, options: ApplyOptions
) -> pl.DataFrame:
    columns: dict[str, Any] = {PATIENT: sample.cohort.ids, "predicted": forecast.predicted}
    if kept.outcome.task != "number":
        columns["called_positive"] = called_positive(forecast, options.threshold)
    if kept.endpoint:
        columns["risk_group"] = np.array(list(RISK_GROUPS[options.risk_groups]))[
            forecast.risk_group(options.risk_groups)
        ]
    return pl.DataFrame(columns | {"in_training": seen})


def _assessment(
    context: Context, kept: KeptModel, values: Floats, seen: Bools, options: ApplyOptions
) -> tuple[Sample, Assessment]:
    cohort = context.cohort
    if seen.all():
        raise NotEstimable("All of these patients trained it: open a file of others to judge it.")
    sample, outcome = read_outcome(
        replace(context, cohort=cohort.subset(~seen)), _asked(cohort, kept, options)
    )
    if isinstance(sample, SurvivalSample) != bool(kept.endpoint) or (outcome.task == "number") != (
        kept.outcome.task == "number"
    ):
        raise NotEstimable(f"{outcome.title} is another kind of outcome than {kept.outcome.title}.")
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
                kept.baseline.pipeline, kept.baseline.values_in(sample.cohort)[0], times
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
    purpose="Apply a kept model to other patients, and judge it where their outcome is known.",
    options=ApplyOptions,
    compute=compute,
    cacheable=False,
)
