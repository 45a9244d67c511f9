"""One patient, of the cohort or typed in: what is known, what is predicted, and under which arm."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.options import WhichPatient
from cohortlens.analytics.features.patient.outcome_by_arm import under_each_arm
from cohortlens.analytics.features.patient.profile import profile
from cohortlens.analytics.features.patient.prognosis import Prognosis, prognosis
from cohortlens.analytics.features.patient.shown_patient import (
    RESEARCH_ONLY,
    Subject,
    beyond_training,
    find_subject,
)
from cohortlens.analytics.features.patient.similar_patients import most_prognostic, similar_patients
from cohortlens.analytics.features.patient.timeline import timeline
from cohortlens.analytics.features.treatment_effect.fitting import estimate_effects
from cohortlens.analytics.features.treatment_effect.options import ComparisonOptions, DesignOptions
from cohortlens.analytics.inputs.model_options import (
    OutcomeOptions,
    TrainingOptions,
    feature_choices,
    model_choices,
)
from cohortlens.data.errors import InputError, NotEstimable


class PatientOptions(WhichPatient, DesignOptions, OutcomeOptions):
    horizon: Annotated[
        float | None,
        Control(
            "Horizon",
            "The time point for predicted survival and for comparing the arms.",
            placeholder="automatic",
        ),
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
            "The models to compare. The best one in cross-validation makes the prediction.",
            lambda cohort, options: model_choices(cohort, {"outcome": options.get("outcome")}),
            "elastic net, forest, XGBoost",
        ),
    ] = ()


def compute(context: Context, options: PatientOptions) -> Result:
    if context.cohort.row_noun != "patient":
        raise NotEstimable("These rows are not patients. The Drug response page explains a drug screen.")
    subject = find_subject(context.cohort, options.patient, options.values)
    notes = [] if options.patient or options.values else ["No patient was chosen, so this is the first."]
    known = profile(subject)
    context.progress(0, "Fitting models that have not seen this patient", known)
    found = _prognosis(_stage(context, 0, 0.6), subject, options, notes)
    facts = [profile(subject, most_prognostic(found)) if found else known, timeline(subject)]
    estimates: list[Result | None] = []
    sentences, caution = [], ""
    if found:
        similar = _attempt("similar patients", notes, lambda: similar_patients(subject, found, options.match))
        arms, leads = _arms(_stage(context, 0.6, 1), subject, options, found, notes)
        estimates = [found.result, similar, arms]
        sentences = [
            part.headline for part in ((arms, found.result) if leads else (found.result, arms)) if part
        ]
        beyond = _beyond(subject, found)
        notes += [f"{how}, so the predictions are extrapolated." for how in list(beyond.values())[:5]]
        if beyond and subject.row is None:
            verb = "lie" if len(beyond) > 1 else "lies"
            caution = f" {wording.listing(beyond, 3)} {verb} outside the training data."
    parts = [
        *filter(None, facts),
        *(replace(part, headline=part.headline + caution) for part in estimates if part),
    ]
    return Result(
        headline=" ".join(sentences) + caution or known.headline,
        n=found.result.n if found else len(context.cohort),
        left_out=found.result.left_out if found else {},
        methods=" ".join(part.methods for part in parts),
        explanation=found.result.explanation if found else None,
        libraries=tuple(name for part in parts for name in part.libraries),
        summary={key: value for part in parts for key, value in part.summary.items()},
        tables={name: table for part in parts for name, table in part.tables.items()},
        figures={
            name: replace(figure, finding=part.headline, methods=part.methods)
            for part in parts
            for name, figure in part.figures.items()
        },
        is_individual=True,
        notes=tuple(dict.fromkeys([RESEARCH_ONLY, *notes, *(note for part in parts for note in part.notes)])),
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
) -> tuple[Result | None, bool]:
    """The comparison of arms, and whether it leads: it does when all that it can give is the average."""
    if not (options.treatment or context.cohort.treatment) or found.problem.task == "number":
        return None, False
    shared = options.model_dump(include=set(ComparisonOptions.model_fields)) | {"horizon": found.horizon}
    excused = NotEstimable if options.control or options.treated else (NotEstimable, InputError)
    effects = _attempt(
        "comparison of arms",
        notes,
        lambda: estimate_effects(context, ComparisonOptions.model_validate(shared)),
        excused,
    )
    if not effects:
        return None, False
    return under_each_arm(subject, effects, options.design), not effects.patients_differ


def _attempt[Part](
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
    purpose="Compare one patient with the cohort, with predictions made without their own outcome.",
    options=PatientOptions,
    compute=compute,
    slow=True,
    example_options={"patient": "@2", "features": ["pdl1", "ecog", "albumin"], "models": ["cox"]},
)
