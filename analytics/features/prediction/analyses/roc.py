"""ROC curves of single markers, with no model."""

import itertools
from typing import Annotated

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices, patient_keys
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction.figures.line_plots import Style
from cohortlens.analytics.features.prediction.figures.roc_calibration_decision import (
    precision_figure,
    roc_figure,
    roc_line,
)
from cohortlens.analytics.features.prediction.performance_tables import difference_columns, with_limits
from cohortlens.analytics.features.prediction.predictions import can_be_judged
from cohortlens.analytics.figures import theme
from cohortlens.analytics.inputs import cuts, pooled_studies, time_to_event
from cohortlens.analytics.inputs.model_options import OutcomeOptions
from cohortlens.analytics.inputs.outcome import OutcomeDefinition, read_outcome
from cohortlens.analytics.inputs.prediction_problem import FEWEST_EVENTS
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import keyed_folds, splits
from cohortlens.analytics.methods.validation.performance import classification
from cohortlens.analytics.methods.validation.roc import Score, auc, matched, roc_curve
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable

MOST_MARKERS = 8


class RocOptions(OutcomeOptions):
    markers: Annotated[
        tuple[str, ...],
        Control("Markers", "Numbers, or ordered or two-level categories.", choices.variables(), "choose"),
    ] = ()
    lower: Annotated[
        tuple[str, ...],
        Control(
            "Lower means positive",
            "Markers whose low values are expected to predict the outcome. The direction is never taken "
            "from the data.",
            choices.variables(),
            "none",
        ),
    ] = ()
    strata: time_to_event.Strata = ()


def compute(context: Context, options: RocOptions) -> Result:
    markers = list(dict.fromkeys(map(context.cohort.variable, (*options.markers, *options.lower))))
    if not 1 <= len(markers) <= MOST_MARKERS:
        raise InputError(f"Choose 1 to {MOST_MARKERS} markers (--markers).")
    names, lower = [v.name for v in markers], set(map(context.cohort.variable, options.lower))
    held = pooled_studies.named(options.strata)
    sample, outcome = read_outcome(context, options, names + held)
    if outcome.task == "number":
        raise InputError(f"A ROC curve needs a class or an endpoint, and {outcome.title} is a number.")
    if set(names) & set(outcome.columns):
        raise InputError("A marker cannot be the outcome itself.")
    sample = sample.complete(names + held).noting(*(variable.note for variable in markers))
    outcome = outcome.with_horizon(sample, options.horizon)
    binary = outcome.binary(outcome.target(sample))
    if not can_be_judged(binary):
        raise NotEstimable(
            f"A ROC curve needs {FEWEST_EVENTS} patients with each outcome. Widen the filters."
        )
    values = [_values(sample.cohort, v) * (-1 if v in lower else 1) for v in markers]
    labels = [f"{'Lower' if v in lower else 'Higher'} {v.label}" for v in markers]
    sample, in_use = pooled_studies.stratify(sample, options.strata, binary.y[:, None], used=names)
    strata = time_to_event.strata_codes(sample.cohort, in_use)
    areas = [auc(own, binary, strata) for own in values]
    within = time_to_event.stratified_by(sample.cohort, in_use)
    if strata is not None and not (
        np.isfinite(areas[0].value) and can_be_judged(binary := matched(binary, strata))
    ):
        raise NotEstimable("Too few patients share a stratum with the other outcome. Give --strata none.")
    styles = [Style(theme.colour(index), width=2) for index in range(len(markers))]
    youden = [_cut(v, own, v in lower, binary) for v, own in zip(markers, values, strict=True)]
    tables = {
        "markers": frame(
            [
                {"marker": label} | with_limits("auc", area) | {"p": area.p(0.5), "youden_cut": cut}
                for label, area, cut in zip(labels, areas, youden, strict=True)
            ]
        ),
        "classification": frame(
            [
                {"marker": label, "scored": kind, "measure": name, **share._asdict()}
                for label, own in zip(labels, values, strict=True)
                for kind, called in _calls(
                    own, binary, patient_keys.keys(sample.cohort), context.seed
                ).items()
                for name, share in classification(called, binary).items()
            ]
        ),
    }
    summary = with_limits("auc", areas[0]) | {"p": areas[0].p(0.5), "horizon": outcome.horizon}
    if pairs := list(itertools.combinations(zip(labels, areas, strict=True), 2)):
        tables["comparisons"] = frame(
            [
                {"first": a, "second": b} | difference_columns(one.minus(other))
                for (a, one), (b, other) in pairs
            ]
        )
        summary["delong_p"] = areas[0].minus(areas[1]).p()
    heading = f"{outcome.classes[0]}: {binary.event.sum():,} of {wording.count(len(sample), 'patient')}"
    lines = [
        roc_line(label, own, binary, area, style)
        for label, own, area, style in zip(labels, values, areas, styles, strict=True)
    ]
    caption = (
        "The diagonal is chance. A curve under it means that the marker predicts in the opposite direction."
    )
    drawn = dict(zip(labels, zip(values, styles, strict=True), strict=True))
    return sample.result(
        headline=_headline(labels, areas, outcome, within),
        claims_finding=not areas[0].limits()[0] <= 0.5 <= areas[0].limits()[1],
        methods="Empirical ROC curves with DeLong's intervals and paired tests. Cross-validated "
        "sensitivity and specificity use Youden's cut from the other nine of ten folds."
        + f" Each AUC was{within[1:]}; curves and cuts weight both outcomes to the same mix of strata."
        * bool(within)
        + (f" Status at {outcome.horizon_text} was weighted for censoring." if outcome.horizon else ""),
        summary=summary,
        tables=tables,
        figures={
            "roc": roc_figure("ROC", lines, heading, "markers", caption),
            "precision_recall": precision_figure(drawn, binary, heading, "markers"),
        },
        notes=[f"{v.label} was measured after baseline." for v in markers if not v.known_at_baseline],
    )


def _has_ranked_levels(variable: Variable) -> bool:
    return variable.kind == "category" and (variable.ordered or len(variable.levels) <= 2)


def _values(cohort: Cohort, variable: Variable) -> Floats:
    if _has_ranked_levels(variable):
        return cohort.codes(variable.name).astype(float)
    return cohort.numbers(variable.name)


def _cut(variable: Variable, values: Floats, lower: bool, binary: Target) -> str:
    threshold, sign = roc_curve(values, binary).youden_threshold, -1 if lower else 1
    if _has_ranked_levels(variable):
        return " or ".join(level for code, level in enumerate(variable.levels) if sign * code >= threshold)
    cut = cuts.rounded(sign * threshold, sign * values)
    return f"{cuts.ranges(variable.name, [cut])[0][not lower]} {variable.unit}".strip()


def _calls(values: Floats, binary: Target, keys: Ints, seed: int) -> dict[str, np.ndarray]:
    """A cut that was picked in the patients it then classifies flatters the marker, so both are given."""
    known, held_out = np.flatnonzero(binary.weight), np.zeros(len(values), bool)
    for train, test in splits(keyed_folds(keys[known], 10, seed, binary.event[known])):
        threshold = roc_curve(values[known[train]], binary[known[train]]).youden_threshold
        held_out[known[test]] = values[known[test]] >= threshold
    return {"cross-validated": held_out, "training": values >= roc_curve(values, binary).youden_threshold}


def _headline(labels: list[str], areas: list[Score], outcome: OutcomeDefinition, within: str) -> str:
    low, high = areas[0].limits()
    verdict = "better than" if low > 0.5 else "worse than" if high < 0.5 else "no better than"
    what = outcome.title
    if outcome.horizon:
        what = f"{outcome.title.removesuffix(f' at {outcome.horizon_text}')} events by {outcome.horizon_text}"
    words = f"{labels[0]} predicted {what} {verdict} chance: AUC {wording.number(areas[0].value, 2)}"
    words += f" (95% CI {wording.interval(low, high, null=0.5)}){within}"
    if high < 0.5:
        words += ", so it predicts in the opposite direction"
    if len(areas) == 2:
        words += f"; {labels[1][0].lower()}{labels[1][1:]} had {wording.number(areas[1].value, 2)}"
        words += f" (DeLong {wording.p_phrase(areas[0].minus(areas[1]).p())})"
    return f"{words}."


ANALYSIS = Analysis(
    title="Marker ROC",
    purpose="ROC curves of single markers with no model, with DeLong intervals and tests.",
    options=RocOptions,
    compute=compute,
    example_options={"outcome": "response", "markers": ["pdl1", "tmb"]},
)
