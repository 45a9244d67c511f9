"""A trial's treatment effect by subgroup: the forest plot, along a marker, and over all small subgroups."""

import itertools
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.treatment_effect.subgroup_comparison import (
    ArmComparison,
    along_marker,
    scan_subgroups,
)
from cohortlens.analytics.features.treatment_effect.subgroup_factors import SubgroupFactor, factors
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.arms import ArmOptions, treatment_variable, two_arms
from cohortlens.analytics.inputs.default_variables import usual_subgroups
from cohortlens.analytics.inputs.sample import survival_sample
from cohortlens.analytics.inputs.time_to_event import Strata, TiesOption
from cohortlens.analytics.methods.arrays import Bools
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, kaplan_meier
from cohortlens.analytics.methods.survival.risk_sets import among
from cohortlens.data.errors import InputError, NotEstimable

MAX_VARIABLES = 40


class SubgroupOptions(ArmOptions, EndpointOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Subgroups by", "The variables whose levels are the rows.", choices.variables(), "usual factors"
        ),
        Field(max_length=MAX_VARIABLES),
    ] = ()
    cut: Annotated[
        tuple[str, ...],
        Control(
            "Cut numbers at",
            "median, tertiles or quartiles; or values for each variable, such as age=65,tmb=10.",
            placeholder="median",
        ),
    ] = ()
    marker: Annotated[
        str | None,
        Control(
            "Effect along", "A number along which to draw the effect.", choices.variables("number"), "none"
        ),
    ] = None
    strata: Strata = ()
    ties: TiesOption = "efron"
    scan: Annotated[
        bool,
        Control(
            "Scan all subgroups",
            "Test whether any subgroup of one or two factors differs from the overall effect by more than "
            "chance.",
        ),
    ] = True


def compute(context: Context, options: SubgroupOptions) -> Result:
    arm = treatment_variable(context.cohort, options).name
    names = options.variables or usual_subgroups(context.cohort, without=[arm, options.time, options.event])
    strata = pooled_studies.named(options.strata)
    uses = [arm, *names, *strata, *filter(None, [options.marker])]
    sample, arms = two_arms(survival_sample(context, options, uses).complete(strata), options)
    time_to_event.require_events(sample)
    treated = arms.is_treated(sample.cohort)
    sample, in_use = pooled_studies.stratify(sample, options.strata, treated[:, None].astype(float))
    sets = time_to_event.sets_of(sample, time_to_event.strata_codes(sample.cohort, in_use), options.ties)
    curve_options = time_to_event.same_follow_up(options, "strata", "ties") | arms.as_groups
    trial = ArmComparison(sample, arms, treated, sets, cox.fit(sets, treated), curve_options)
    if np.isnan(trial.overall.beta[0]):
        raise NotEstimable(
            "The arms cannot be compared, as one has no events while both are followed. Widen the filters."
        )
    if any(sample.cohort.variable(name) == arms.variable for name in names):
        raise InputError(f"{arms.variable.label} is the treatment, so it cannot also define subgroups.")
    found, notes = factors(sample.cohort, names, options.cut)
    blocks = in_threads(lambda factor: _block(trial, factor), found)
    everyone = _row(trial, "All patients", "", np.ones(len(sample), bool))
    p = np.array([rows[0]["interaction_p"] for rows in blocks], float)
    labels = [factor.variable.label for factor in found]
    tables = {
        "subgroups": frame([everyone | {"interaction_p": np.nan}, *itertools.chain(*blocks)]),
        "interactions": frame({"variable": labels, "p": p, "holm_p": time_to_event.holm(p)}),
    }
    summary: dict[str, Any] = {
        "treated": arms.treated,
        "control": arms.control,
        **{"hr": everyone["hr"], "hr_low": everyone["low"], "hr_high": everyone["high"]},
        "interaction_p": {factor.variable.name: value for factor, value in zip(found, p, strict=True)},
    }
    figures = {"forest": _forest(trial, everyone, found, blocks)}
    extras = [along_marker(trial, options.marker)] if options.marker else []
    extras += [scan_subgroups(context, trial, found)] if options.scan and found else []
    for extra in extras:
        summary, tables = summary | extra.summary, tables | extra.tables
        figures |= {name: replace(own, finding=extra.finding) for name, own in extra.figures.items()}
        notes.append(extra.finding)
    return sample.result(
        headline=_headline(trial, everyone, tables["interactions"], bool(in_use)),
        claims_finding=bool((time_to_event.holm(p) < ALPHA).any()),
        methods=f"Hazard ratios from a Cox model of the arm in each subgroup ({options.ties.capitalize()}'s "
        f"method for ties{time_to_event.stratified_by(sample.cohort, in_use)}); Wald tests of the "
        "arm's interaction with each variable, adjusted by Holm's method; Kaplan–Meier medians."
        + "".join(f" {extra.methods}" for extra in extras if extra.methods),
        summary=summary,
        tables=tables,
        figures=figures,
        notes=[*notes, *_cautions(found, blocks)],
    )


def _row(trial: ArmComparison, variable: str, level: str, member: Bools) -> dict[str, Any]:
    fit = cox.fit(among(trial.sets, member), trial.treated)
    row: dict[str, Any] = {"variable": variable, "level": level}
    for arm, own in (("treated", member & trial.treated), ("control", member & ~trial.treated)):
        time, event = trial.sample.time[own], trial.sample.event[own]
        median = kaplan_meier.fit(time, event).halfway() if len(time) else np.nan
        row |= {f"n_{arm}": len(time), f"events_{arm}": int(event.sum()), f"median_{arm}": median}
    return row | {name: float(values[0]) for name, values in time_to_event.ratio_columns(fit).items()}


def _block(trial: ArmComparison, factor: SubgroupFactor) -> list[dict[str, Any]]:
    rows = [
        _row(trial, factor.variable.label, level, factor.codes == code)
        for code, level in enumerate(factor.levels)
    ]
    # Levels without a finite ratio of their own cannot be compared.
    usable = [code for code, row in enumerate(rows) if np.isfinite(row["hr"])]
    p = np.nan
    if len(usable) > 1:
        levels = np.array(usable[1:])[:, None] == factor.codes
        x = np.vstack([trial.treated, levels, levels & trial.treated]).T
        fit = cox.fit(among(trial.sets, np.isin(factor.codes, usable)), x)
        p = fit.wald_test(np.arange(len(usable), x.shape[1])).p
    return [row | {"interaction_p": p} for row in rows]


def _forest(
    trial: ArmComparison,
    everyone: dict[str, Any],
    found: list[SubgroupFactor],
    blocks: list[list[dict[str, Any]]],
) -> Figure:
    def drawn(row: dict[str, Any], rule: str) -> Row:
        counts = [f"{row[f'events_{arm}']:,}/{row[f'n_{arm}']:,}" for arm in ("treated", "control")]
        medians = " vs ".join(
            wording.number(median, 0 if median >= 100 else 1, "NR" if row[f"n_{arm}"] else "–")
            for arm in ("treated", "control")
            for median in [row[f"median_{arm}"]]
        )
        label = row["level"] or row["variable"]
        kind: Any = "level" if rule else "overall"
        return Row(label, row["hr"], row["low"], row["high"], kind, [*counts, medians], click=[rule])

    rows = [drawn(everyone, "")]
    for factor, block in zip(found, blocks, strict=True):
        rows.append(
            Row(
                factor.variable.axis_title, kind="heading", right=[wording.p_value(block[0]["interaction_p"])]
            )
        )
        rows += map(drawn, block, factor.filters, strict=True)
    control, treated = trial.arms.labels
    unit = trial.sample.endpoint.unit
    return forest_figure(
        rows,
        label_heading=trial.sample.endpoint.label,
        left=[f"{treated}\nevents/n", f"{control}\nevents/n", f"Medians\n({unit})" if unit else "Medians"],
        right=["Interaction\np"],
        sides=trial.sides,
        overall=everyone["hr"],
        link=trial.curves(),
        title="Forest plot",
        table="subgroups",
        caption=(
            "Use the interaction p to assess a variable, not whether one subgroup's interval crosses 1. NR: "
            "not reached. Click a mark for its curves."
        ),
    )


def _headline(
    trial: ArmComparison, everyone: dict[str, Any], interactions: pl.DataFrame, stratified: bool
) -> str:
    control, treated = trial.arms.labels
    ratio = time_to_event.ratio_phrase(everyone, "stratified HR" if stratified else "HR")
    overall = f"{treated} vs {control}: {ratio} for {time_to_event.endpoint_name(trial.sample)}."
    tested = interactions.drop_nulls().sort("p")
    if tested.is_empty():
        return overall
    variable, p, holm = tested.row(0)
    if len(tested) == 1:
        verdict = "The effect differs" if p < ALPHA else "There is no clear evidence that the effect differs"
        return f"{overall} {verdict} by {variable} (interaction {wording.p_phrase(p)})."
    evidence = (
        f"interaction {wording.p_phrase(p)}; {wording.p_phrase(holm)} adjusted for testing {len(tested)} "
        "variables"
    )
    if holm < ALPHA:
        others = wording.listing(tested.filter(pl.col("holm_p") < ALPHA)["variable"][1:], 4)
        return f"{overall} The effect differs by {variable} ({evidence}){others and f', and by {others}'}."
    return f"{overall} No interaction is significant; the closest is {variable} ({evidence})."


def _cautions(found: list[SubgroupFactor], blocks: list[list[dict[str, Any]]]) -> list[str]:
    small = [
        factor.describe(code)
        for factor, rows in zip(found, blocks, strict=True)
        for code, row in enumerate(rows)
        if min(row["events_treated"], row["events_control"]) < time_to_event.FEW_EVENTS
    ]
    missing = [f"{f.variable.label} ({n:,})" for f in found if (n := int((f.codes < 0).sum()))]
    notes = (
        [f"Patients with a missing value are left out of the rows for {wording.listing(missing)}."]
        if missing
        else []
    )
    return notes + [f"Caution: too few events in an arm to trust {wording.listing(small)}."] * bool(small)


ANALYSIS = Analysis(
    title="Treatment effect by subgroup",
    purpose="The forest plot with interaction tests, the effect along a marker, and a scan of subgroups.",
    options=SubgroupOptions,
    compute=compute,
    example_options={"variables": ["sex", "histology", "pdl1", "STK11"], "marker": "pdl1"},
)
