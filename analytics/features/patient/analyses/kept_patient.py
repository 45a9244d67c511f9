"""One patient, of the cohort or typed in, by a kept model or signature."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.figures import kept_model
from cohortlens.analytics.features.patient.options import WhichPatient
from cohortlens.analytics.features.patient.shown_patient import RESEARCH_ONLY, find_subject
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.analytics.features.prediction.kept import scoring
from cohortlens.analytics.features.prediction.kept.model import KeptModel, Predictor
from cohortlens.analytics.features.prediction.kept.new_patients import Inputs, inputs_in
from cohortlens.analytics.features.prediction.performance_report import JudgingOptions
from cohortlens.analytics.figures import shap_waterfall
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import NotEstimable
from cohortlens.data.variables import NOT_PROFILED


class KeptPatientOptions(WhichPatient, scoring.KeptOptions):
    sequenced: Annotated[
        bool,
        Control("Sequenced", "The new patient has no alteration in the genes not given.", on_page=False),
    ] = False


def compute(context: Context, options: KeptPatientOptions) -> Result:
    if not options.model:
        return scoring.listing(context.cohort)
    kept, about = kept_models.opened(options.model)
    if options.values:
        (inputs, notes), seen = _typed(context.cohort, kept.model, options), False
    else:
        row = find_subject(context.cohort, options.patient, ()).row or 0
        everyone = inputs_in(context.cohort, kept.model)
        inputs, seen = everyone[row : row + 1], bool(kept.trained_on(context.cohort, everyone.values)[row])
        notes = [] if options.patient else ["No patient was chosen, so this is the first."]
    if kept.model.needs and np.isnan(inputs.values).all():
        raise NotEstimable("This patient has none of the variables that the model uses.")
    cuts = options.cuts(kept)
    table = scoring.predictions(kept, inputs, cuts)
    found = table.row(0, named=True)
    headline = _headline(options.model, kept, inputs, found, cuts)
    headline += " This patient was in the training data, so the model has seen their outcome." * seen
    explanation = kept_model.why(context.cohort, kept, inputs.values[0], context.seed)
    why = replace(shap_waterfall.waterfall(explanation, 0, table="why"), title="Why")
    return Result(
        headline=headline,
        n=1,
        is_individual=True,
        methods=f"A kept model was applied without refitting. Its methods were: {about['methods']}",
        libraries=explanation.libraries,
        explanation=explanation,
        summary=found | {"in_training": seen},
        tables={"prediction": table, "why": explanation.row_table(0).filter(pl.col("shap") != 0)},
        figures={"prediction": kept_model.prediction(kept, inputs.values, cuts), "why": why},
        notes=(
            RESEARCH_ONLY,
            f"{kept.label}, trained on {about['trained_on']}. {about['validation']}",
            *notes,
            *inputs.notes(),
        ),
    )


def _typed(cohort: Cohort, model: Predictor, options: KeptPatientOptions) -> tuple[Inputs, list[str]]:
    """Names and levels are the model's own, so the open cohort need not have them."""
    variables = model.pipeline.encoder.variables
    own = {variable.name.casefold() for variable in variables}
    known = {name: v for name, v in cohort.variables.items() if name.casefold() not in own}
    known |= {variable.name: variable for variable in variables}
    subject = find_subject(replace(cohort, variables=known), options.patient, options.values)
    values = np.full((1, len(variables)), np.nan)
    for index, variable in zip(model.pipeline.used, model.needs, strict=True):
        is_clear = options.sequenced and variable.missing_label == NOT_PROFILED
        values[0, index] = subject.typed.get(variable.name, 0 if is_clear else np.nan)
    needed = {variable.name for variable in model.needs}
    unused = wording.listing(known[name].label for name in subject.typed if name not in needed)
    notes = [f"The model does not use {unused}."] if unused else []
    return Inputs(model, values, np.zeros((1, len(needed)), bool)), notes


def _headline(name: str, kept: KeptModel, inputs: Inputs, found: dict[str, Any], cuts: JudgingOptions) -> str:
    is_number = kept.outcome.task == "number"
    amount = wording.number(found["predicted"]) if is_number else wording.percent(found["predicted"], 1)
    score = f"a score of {wording.number(found['score'], 2)} and " if "score" in found else ""
    opening = f"{name} gives {score}a {scoring.predicted_words(kept.outcome)} of {amount}"
    if not inputs.can_be_classed[0]:
        reason = "too many values are missing"
        if (far := inputs.outside(1)[0]).any():
            labels = (v.label for v, is_far in zip(kept.model.needs, far, strict=True) if is_far)
            reason = f"{wording.listing(labels, 3)} is far outside the training range"
        return f"{opening}, but {reason}{', so no class is given' * (not is_number)}."
    if is_number:
        return f"{opening}."
    if kept.outcome.task == "survival":
        return f"{opening}: {found['risk_group'].lower()}, of {cuts.risk_groups} groups."
    threshold = wording.percent(cuts.threshold or kept.model.pipeline.threshold, 1)
    call = "positive" if found["called_positive"] else "negative"
    return f"{opening}: {call} at the threshold of {threshold}."


ANALYSIS = Analysis(
    title="Patient by a kept model",
    purpose="Score one patient, of the cohort or typed in, by a kept model or signature.",
    options=KeptPatientOptions,
    compute=compute,
    cacheable=False,
)
