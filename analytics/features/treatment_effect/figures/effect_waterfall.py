"""The waterfall of individual effects."""

import numpy as np

from cohortlens.analytics.core import choices
from cohortlens.analytics.features.treatment_effect.fitting import Effects
from cohortlens.analytics.features.treatment_effect.subgroup_factors import factor_of
from cohortlens.analytics.features.treatment_effect.validation import verdict
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, Spec
from cohortlens.analytics.figures.waterfall import Colouring, Reference, waterfall_figure
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.methods.survival.kaplan_meier import Interval
from cohortlens.data.cohort import Cohort


def effect_waterfall(
    effects: Effects,
    link: Spec,
    color_by: str | None = None,
    highlight: int | None = None,
    newcomer: Interval | None = None,
) -> Figure:
    """`highlight` is a patient's row. `newcomer` is the effect of a patient outside the cohort."""
    scale, cohort = effects.scale, effects.comparison.sample.cohort
    rows = np.flatnonzero(effects.comparable)
    estimates = np.vstack([effects.predicted, effects.limits])[:, rows]
    clicks = [[choices.patient_handle(row)] for row in cohort.positions[rows]]
    marked = int(rows.searchsorted(highlight)) if highlight is not None and highlight in rows else None
    if newcomer is not None:
        estimates, marked, clicks = np.column_stack([estimates, newcomer]), len(rows), [*clicks, [""]]
    values = estimates[0]
    if scale is effects.comparison.scale:
        reference = Reference(f"Average {scale.estimate(effects.average)}", *scale.shown(effects.average))
    else:
        reference = Reference(f"Mean {scale.amount(values.mean())}", float(values.mean()))
    control, treated = effects.comparison.arms.labels
    caption = (
        "Each bar is estimated without that patient's own outcome. Click one to open the patient."
        if effects.patients_differ
        else "Sorted estimates always form a slope, even when the true effect is the same for everyone. Use "
        "the average effect."
    )
    return waterfall_figure(
        scale.factor * values,
        y_title=scale.title,
        x_title=f"Patients, by predicted {scale.noun} of {treated} vs {control}",
        colouring=_colouring(cohort, color_by, rows) if color_by else None,
        reference=reference,
        limits=scale.factor * estimates[1:],
        highlight=None
        if marked is None
        else (marked, f"This patient: {scale.estimate(Interval(*estimates[:, marked]))}"),
        clicks=clicks,
        link=link,
        heading=verdict(effects),
        caption=f"The pale band shows each patient's 95% interval. {caption}",
    )


def _colouring(cohort: Cohort, name: str, rows: Ints) -> Colouring:
    variable = cohort.variable(name)
    factor = factor_of(cohort, variable, ["tertiles"])
    colours = theme.SEQUENTIAL[2:][: len(factor.levels)] if variable.kind == "number" else factor.colours
    codes = np.where(factor.codes < 0, len(colours), factor.codes)[rows]
    return Colouring(
        codes, [*factor.levels, variable.missing_label], [*colours, theme.NEUTRAL], variable.axis_title
    )
