"""One patient, of the cohort or typed in: what is known, what is predicted, and under which arm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, TypeVar

import numpy as np
from pydantic import Field

from cohortlens.analytics import choices, wording
from cohortlens.analytics.analysis import Analysis, Context
from cohortlens.analytics.case.each_arm import under_each_arm
from cohortlens.analytics.case.profile import profile
from cohortlens.analytics.case.prognosis import Prognosis, prognosis
from cohortlens.analytics.case.similar import most_prognostic, similar_patients
from cohortlens.analytics.case.subject import Subject, beyond_training, find_subject
from cohortlens.analytics.case.timeline import timeline
from cohortlens.analytics.modelling.options import (
    OutcomeOptions,
    TrainingOptions,
    feature_choices,
    model_choices,
)
from cohortlens.analytics.options import Control
from cohortlens.analytics.result import Result
from cohortlens.analytics.treatment.fitting import estimate_effects
from cohortlens.analytics.treatment.options import ComparisonOptions, DesignOptions
from cohortlens.data.errors import InputError, NotEstimable

Part = TypeVar("Part")
RESEARCH_ONLY = "For research use only. These estimates are not validated for the care of a patient."


class PatientOptions(DesignOptions, OutcomeOptions):
    patient: Annotated[
        str | None, Control("Patient", "A patient's identifier.", choices.patients, "the first")
    ] = None
    values: Annotated[
        tuple[str, ...],
        Control("Values", "A new patient's value, as NAME=VALUE.", on_page=False, repeated=True),
    ] = ()
    horizon: Annotated[
        float | None,
        Control("Horizon", "The time at which survival and the arms are read.", placeholder="automatic"),
        Field(gt=0),
    ] = None
    match: Annotated[
        tuple[str, ...],
        Control(
            "Similar in",
            "The variables that similar patients must share.",
            choices.variables(baseline=True),
            "the most prognostic",
        ),
    ] = ()
    features: Annotated[
        tuple[str, ...],
        Control("Features", "The variables that the models use.", feature_choices, "all baseline variables"),
    ] = ()
    exclude: Annotated[
        tuple[str, ...], Control("Exclude", "Variables to keep out of the models.", feature_choices, "none")
    ] = ()
    models: Annotated[
        tuple[str, ...],
        Control(
            "Models",
            "The learners among which the prediction's model is chosen.",
            lambda cohort, options: model_choices(cohort, {"outcome": options.get("outcome")}),
            "elastic net, forest, XGBoost",
        ),
    ] = ()


def compute(context: Context, options: PatientOptions) -> Result:
    if context.cohort.row_noun != "patient":
        raise NotEstimable("These rows are not patients. The Drug response page explains a drug screen.")
    subject = find_subject(context.cohort, options.patient, options.values)
    notes = [] if options.patient or options.values else ["No patient was chosen, so this is the first."]
    known = replace(
        profile(subject), headline=f"This patient, against {wording.count(len(context.cohort), 'patient')}."
    )
    context.progress(0, "Fitting models that have not seen this patient", known)
    found = _prognosis(_stage(context, 0, 0.6), subject, options, notes)
    parts = [profile(subject, most_prognostic(found)) if found else known, timeline(subject)]
    sentences, arms = [], None
    if found:
        parts += [
            found.result,
            _attempt("similar patients", notes, lambda: similar_patients(subject, found, options.match)),
        ]
        sentences.append(found.result.headline)
        arms = _arms(_stage(context, 0.6, 1), subject, options, found, notes)
    if arms:
        result, leads = arms
        parts.append(result)
        sentences.insert(0 if leads else 1, result.headline)
    beyond = _beyond(subject, found) if found else {}
    notes += [f"{how}, so the predictions are extrapolated." for how in list(beyond.values())[:5]]
    if beyond and subject.row is None:
        verb = "lie" if len(beyond) > 1 else "lies"
        sentences.append(f"{wording.listing(beyond, 3)} {verb} outside the training data.")
    shown = [part for part in parts if part]
    return Result(
        headline=" ".join(sentences) or known.headline,
        n=found.result.n if found else len(context.cohort),
        left_out=found.result.left_out if found else {},
        methods=" ".join(
            filter(None, ["Characteristics were ranked within the cohort.", *(p.methods for p in shown)])
        ),
        summary={key: value for part in shown for key, value in part.summary.items()},
        tables={name: table for part in shown for name, table in part.tables.items()},
        figures={name: figure for part in shown for name, figure in part.figures.items()},
        notes=tuple(dict.fromkeys([RESEARCH_ONLY, *notes, *(note for part in shown for note in part.notes)])),
    )


def _prognosis(
    context: Context, subject: Subject, options: PatientOptions, notes: list[str]
) -> Prognosis | None:
    if not (context.cohort.endpoints or options.outcome or options.time or options.event):
        notes.append("No prediction: this cohort has no endpoint. Choose an outcome (--outcome).")
        return None
    training = TrainingOptions(**options.model_dump(include=set(TrainingOptions.model_fields) - {"horizon"}))
    return _attempt("prediction", notes, lambda: prognosis(context, subject, training, options.horizon))


def _arms(
    context: Context, subject: Subject, options: PatientOptions, found: Prognosis, notes: list[str]
) -> tuple[Result, bool] | None:
    """The comparison of arms, and whether it leads: it does when all that it can give is the average."""
    if not (options.treatment or context.cohort.treatment) or found.problem.task == "number":
        return None
    shared = options.model_dump(include=set(ComparisonOptions.model_fields)) | {"horizon": found.horizon}
    excused = NotEstimable if options.control or options.treated else (NotEstimable, InputError)
    effects = _attempt(
        "comparison of arms",
        notes,
        lambda: estimate_effects(context, ComparisonOptions.model_validate(shared)),
        excused,
    )
    return (
        (under_each_arm(subject, effects, options.design), not effects.patients_differ) if effects else None
    )


def _attempt(
    name: str,
    notes: list[str],
    make: Callable[[], Part],
    excused: type[Exception] | tuple[type[Exception], ...] = NotEstimable,
) -> Part | None:
    """A part that these data cannot give leaves a note, and the rest of the page stands."""
    try:
        return make()
    except excused as error:
        notes.append(f"No {name}: {error}")
        return None


def _beyond(subject: Subject, found: Prognosis) -> dict[str, str]:
    problem = found.problem
    others = np.arange(len(problem.values)) != subject.row_in(problem.sample.cohort)
    return beyond_training(subject, problem.variables, problem.values[others])


def _stage(context: Context, start: float, stop: float) -> Context:
    return replace(
        context, on_progress=lambda done, words, _: context.progress(start + done * (stop - start), words)
    )


ANALYSIS = Analysis(
    title="Patient",
    purpose="Show one patient against the cohort, with predictions from models that never saw them.",
    options=PatientOptions,
    compute=compute,
    slow=True,
    example_options={"patient": "@2", "features": ["pdl1", "ecog", "albumin"], "models": ["cox"]},
)
