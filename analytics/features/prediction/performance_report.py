"""All the tables and figures that judge a model, whether it was just trained or kept from before."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.prediction import performance_tables
from cohortlens.analytics.features.prediction.figures.line_plots import observed_figure
from cohortlens.analytics.features.prediction.figures.roc_calibration_decision import (
    PerformanceCurves,
    cohort_styles,
    roc_figure,
    roc_line,
)
from cohortlens.analytics.features.prediction.figures.scores import confusion_figure, score_figure
from cohortlens.analytics.features.prediction.performance_tables import Labels
from cohortlens.analytics.features.prediction.predictions import Assessment
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import survival_figure
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample
from cohortlens.analytics.inputs.time_to_event import indicators, ratio_phrase
from cohortlens.analytics.methods.survival import cox, kaplan_meier
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.analytics.methods.survival.log_rank import log_rank
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.validation import performance

Tables = dict[str, pl.DataFrame]
Figures = dict[str, Figure]
RISK_GROUPS = {
    2: {"Low risk": theme.BLUE, "High risk": theme.ORANGE},
    3: {"Low risk": theme.BLUE, "Medium risk": theme.GREEN, "High risk": theme.ORANGE},
    4: {
        "Lowest risk": theme.BLUE,
        "Low risk": theme.GREEN,
        "High risk": theme.PALETTE[3],
        "Highest risk": theme.ORANGE,
    },
}
_CUTS = {2: "median", 3: "tertiles", 4: "quartiles"}
_ORDER = ("observed", "roc", "models", "risk_groups", "roc_by_cohort", "calibration", "confusion", "decision")


class JudgingOptions(Options):
    threshold: Annotated[
        float | None,
        Control(
            "Threshold",
            "The probability at or above which a patient is classified as positive. Changing it does not "
            "retrain the model.",
            placeholder="Youden's",
        ),
        Field(gt=0, lt=1),
    ] = None
    risk_groups: Annotated[
        int,
        Control("Risk groups", "2, 3 or 4, cut at the training patients' median, tertiles or quartiles."),
        Field(ge=2, le=4),
    ] = 2


def judge(
    assessments: Sequence[Assessment],
    shown: Assessment,
    labels: Labels,
    sample: Sample,
    options: JudgingOptions,
) -> tuple[Tables, Figures]:
    """Figures that have room for only one set of patients draw `shown`."""
    listed = sorted(assessments, key=lambda one: (one.kind != "external", one.kind == "training"))
    tables = {
        "scores": performance_tables.score_table(listed, labels),
        "measures": performance_tables.other_measures(listed, labels),
        "comparisons": performance_tables.comparisons(assessments, labels),
    }
    figures = {"models": _models(assessments, labels)}
    curves, outcome = PerformanceCurves(shown, labels), shown.outcome
    if outcome.task == "number":
        predicted = shown.forecasts[shown.main].predicted
        caption = f"{labels[shown.main]}. Each dot is a patient."
        figures["observed"] = observed_figure(predicted, shown.target.y, outcome.title, shown.title, caption)
    if (binary := shown.binary) is not None:
        tables |= {
            "classification": performance_tables.classification_table(listed, labels, options.threshold),
            "confusion": performance_tables.confusion_table(listed, labels, options.threshold),
            "calibration": performance_tables.calibration_table(shown, labels),
            "net_benefit": performance_tables.net_benefit_table(shown, labels),
        }
        figures |= {
            "roc": curves.roc(binary),
            "calibration": curves.calibration(tables["calibration"]),
            "confusion": _confusion(assessments, shown, options.threshold),
            "decision": curves.decision(tables["net_benefit"], binary),
            "precision_recall": curves.precision(binary),
        }
        if len(assessments) > 1:
            figures["roc_by_cohort"] = _roc_by_cohort(assessments, labels)
    if isinstance(sample, SurvivalSample):
        tables["risk_groups"], figures["risk_groups"] = _risk_groups(shown, sample, options.risk_groups)
        tables["over_time"] = performance_tables.over_time_table(shown, labels)
        if tables["over_time"].height:
            figures |= curves.over_time(tables["over_time"], sample.time_title)
    leading = ("models", "risk_groups") if outcome.task == "survival" else ()
    order = [key for key in (*leading, *_ORDER, *figures) if key in figures]
    return {name: t for name, t in tables.items() if t.height}, {key: figures[key] for key in order}


def _models(assessments: Sequence[Assessment], labels: Labels) -> Figure:
    first = assessments[0]
    measure = first.outcome.measure
    series = {
        one.title: (
            style,
            [Interval(*performance_tables.with_limits(measure.key, s).values()) for s in one.scores.values()],
        )
        for one, style in zip(assessments, cohort_styles(assessments), strict=True)
    }
    caption = "Bars are 95% intervals, and the dotted line is chance."
    if first.kind == "training":
        caption += " Open marks show performance in the training patients, which is optimistic."
    at = f" at {first.outcome.horizon_text}" if first.outcome.horizon and measure.key == "auc" else ""
    return score_figure(
        [labels[m] for m in first.forecasts], series, measure.name + at, measure.chance, caption
    )


def _roc_by_cohort(assessments: Sequence[Assessment], labels: Labels) -> Figure:
    first = assessments[0]
    lines = [
        roc_line(one.title, one.forecasts[one.main].predicted, one.binary, one.aucs[one.main], style)
        for one, style in zip(assessments, cohort_styles(assessments), strict=True)
        if one.binary is not None
    ]
    at = first.outcome.horizon_text
    return roc_figure(
        "ROC by cohort" if first.cohort else "Overfitting",
        lines,
        labels[first.main] + (at and f", at {at}"),
        "measures",
        "The dashed curve shows performance in the training patients, which is optimistic.",
    )


def _confusion(assessments: Sequence[Assessment], shown: Assessment, threshold: float | None) -> Figure:
    panels = [one for one in assessments if one.kind != "external" or one is shown]
    matrices = {}
    for one in panels:
        if one.binary is not None:
            cells = performance.confusion(
                performance_tables.called_positive(one.forecasts[one.main], threshold), one.binary
            )
            matrices[one.title] = np.reshape(cells, (2, 2)).T
    frozen = wording.number(float(assessments[0].forecasts[shown.main].threshold[0]), 2)
    caption = (
        f"Positive at a probability of {threshold:g} or more."
        if threshold
        else f"Positive at or above Youden's threshold, set in the training patients ({frozen} in the final "
        "model)."
    )
    caption += " Percentages are of the row." + (
        " Counts are weighted for censoring." if shown.outcome.horizon else ""
    )
    return confusion_figure(matrices, shown.outcome.classes, caption)


def _risk_groups(one: Assessment, sample: SurvivalSample, count: int) -> tuple[pl.DataFrame, Figure]:
    present, codes = np.unique(one.forecasts[one.main].risk_group(count), return_inverse=True)
    names, colours = zip(*(list(RISK_GROUPS[count].items())[group] for group in present), strict=True)
    time, event = one.target.y, one.target.event
    curves = kaplan_meier.by_group(time, event, codes)
    rows: list[dict] = [
        {"group": name, "n": curve.n, "events": int(curve.events.sum())}
        | dict(zip(("median", "median_low", "median_high"), curve.median(), strict=True))
        for name, curve in zip(names, curves, strict=True)
    ]
    subtitle = one.title
    if len(names) > 1 and event.any():
        fit = cox.fit(risk_sets(time, event), indicators(codes, len(names)))
        for row, hr, low, high in zip(rows[1:], fit.hr, fit.low, fit.high, strict=True):
            row |= {"hr": hr, "low": low, "high": high}
        subtitle += f": {names[-1].lower()} vs {names[0].lower()}, {ratio_phrase(rows[-1])}"
        # Groups that were drawn from these patients' own outcomes differ by construction.
        if one.kind != "training":
            subtitle += f"; log-rank {wording.p_phrase(log_rank(time, event, codes).overall.p)}"
    figure = survival_figure(
        curves,
        Groups("Predicted risk", codes, names, colours, ("",) * len(names), ordered=True),
        title="Risk groups",
        time_title=sample.time_title,
        value_title=sample.endpoint.label,
        subtitle=subtitle,
        table="risk_groups",
        caption=f"Groups are cut at the {_CUTS[count]} of the training patients' predicted risk.",
    )
    return frame(rows), figure
