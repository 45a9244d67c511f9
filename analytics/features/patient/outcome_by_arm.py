"""A patient's predicted outcome under each arm, and their place among the cohort's effects."""

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.patient.shown_patient import Subject
from cohortlens.analytics.features.treatment_effect.figures.effect_waterfall import effect_waterfall
from cohortlens.analytics.features.treatment_effect.fitting import Effects
from cohortlens.analytics.features.treatment_effect.propensity_overlap import design_notes
from cohortlens.analytics.features.treatment_effect.sentences import methods_sentence
from cohortlens.analytics.features.treatment_effect.validation import verdict
from cohortlens.analytics.figures import lines
from cohortlens.analytics.figures.figure import Figure, link, text
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.survival.kaplan_meier import Interval


def under_each_arm(subject: Subject, effects: Effects, design: str) -> Result:
    comparison, scale = effects.comparison, effects.scale
    row, values = subject.row_in(comparison.sample.cohort), subject.values(comparison.variables)
    expected, effect = effects.of_patient(values, row) or (None, None)
    control, treated = comparison.arms.labels
    change = f"{treated} changes {scale.in_short} by"
    average = f"On average, {change} {scale.estimate(effects.average)}"
    if effect is None:
        headline = f"{average}; nearly all patients like this one had the same treatment."
    elif effects.patients_differ:
        usual = scale.amount(effects.average.value)
        headline = (
            f"The model estimates that {change} {scale.estimate(effect)} compared with {control} (average "
            f"{usual})."
        )
    else:
        headline = f"{average}, with no evidence that the effect differs among patients."
    waterfall = effect_waterfall(
        effects, link("patient", patient="$0", values=None), None, row, effect if row is None else None
    )
    summary = {"average_effect": effects.average.value, "heterogeneity_p": effects.fit.heterogeneity_p}
    tables, figures = {}, {}
    if expected is not None and effect is not None:
        summary = dict(zip(("effect", "effect_low", "effect_high"), effect, strict=True)) | summary
        tables["arms"] = pl.DataFrame({"arm": comparison.levels, "predicted": expected})
        figures["arms"] = _figure(effects, expected, effect)
    return Result(
        headline=headline,
        n=len(comparison.sample),
        methods=methods_sentence(effects, "doubly-robust", design),
        summary=summary,
        tables=tables,
        figures=figures | {"waterfall": waterfall},
        notes=(*comparison.sample.notes, *design_notes(effects, design)),
    )


def _figure(effects: Effects, expected: Floats, effect: Interval) -> Figure:
    comparison, scale = effects.comparison, effects.scale
    is_time = scale.measure == "rmst"
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [0, 1],
        "x": (scale.factor * expected).tolist(),
        "text": [
            text(scale.amount(one, signed=False) if is_time else wording.percent(one)) for one in expected
        ],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": comparison.colours},
        "width": 0.5,
        "hoverinfo": "skip",
    }
    unit = scale.unit if is_time else "%"
    title = f"Predicted for this patient: {scale.quantity}" + (f" ({unit})" if unit else "")
    heading = (
        text(f"This patient's effect {scale.estimate(effect)}."),
        text(f"Average effect {scale.estimate(effects.average)}. {verdict(effects)}."),
    )
    layout = {
        "margin": {"t": 54, "r": 80},
        "xaxis": {"title": {"text": text(title)}, "range": [0, scale.horizon if is_time else 100]},
        "yaxis": {"tickvals": [0, 1], "ticktext": [text(label, 22) for label in comparison.arms.labels]}
        | {"range": [1.6, -0.6], "ticks": "", "ticklabelstandoff": 6},
        "annotations": lines.note("<br>".join(heading), 0, 1, "left", yshift=8, align="left"),
    }
    caption = (
        "Neither estimate uses this patient's own outcome."
        if effects.patients_differ
        else "There is no evidence that the effect differs among patients, so use the average effect rather "
        "than this difference."
    )
    return Figure("Each arm", [bars], layout, 280, "arms", caption)
