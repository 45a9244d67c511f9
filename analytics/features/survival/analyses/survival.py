"""Kaplan–Meier curves by group, with the tests and effect sizes that go beside them."""

import itertools
import math
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, DelayedEntryOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival import differences
from cohortlens.analytics.features.survival.differences import StudyCurves
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import survival_figure
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables, split
from cohortlens.analytics.inputs.overflow import checked_matrix
from cohortlens.analytics.inputs.sample import SurvivalSample, survival_sample
from cohortlens.analytics.inputs.time_to_event import Reference, Strata, TiesOption, Times, Until
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, few_events, kaplan_meier
from cohortlens.analytics.methods.survival.cox_diagnostics import proportionality
from cohortlens.analytics.methods.survival.kaplan_meier import Curve
from cohortlens.analytics.methods.survival.log_rank import ChiSquare, Weighting, log_rank
from cohortlens.analytics.methods.survival.risk_sets import RiskSets, among
from cohortlens.data.variables import Variable

TESTS = {
    "log-rank": "log-rank",
    "gehan": "Gehan–Breslow",
    "tarone-ware": "Tarone–Ware",
    "peto": "Peto–Peto",
    "late": "Fleming–Harrington (0, 1)",
    "cox": "Cox",
}


class SurvivalOptions(GroupOptions, DelayedEntryOptions):
    reference: Reference = None
    strata: Strata = ()
    test: Annotated[
        Literal[Weighting, "cox"],
        Control(
            "Test",
            "Gehan, Tarone–Ware and Peto give more weight to early differences, and late to late ones. Cox "
            "is the test that the screen uses; it treats a number as continuous.",
            names=TESTS,
        ),
    ] = "log-rank"
    times: Times = ()
    horizon: Annotated[
        float | None,
        Control("Restricted mean to", "The horizon of the restricted mean.", placeholder="common follow-up"),
        Field(gt=0),
    ] = None
    ties: TiesOption = "efron"
    until: Until = None
    bands: Annotated[
        Literal["auto", "show", "hide"],
        Control("Confidence bands", "By default, bands show for up to three groups."),
    ] = "auto"
    censor_marks: Annotated[bool, Control("Censor marks", "Mark censored patients on the curves.")] = True


def compute(context: Context, options: SurvivalOptions) -> Result:
    grouping, strata = grouping_variables(context.cohort, options), pooled_studies.named(options.strata)
    sample, groups = split(survival_sample(context, options, grouping + strata).complete(strata), options)
    if len(groups) > 1:
        compared = time_to_event.indicators(groups.codes, len(groups))
        sample, in_use = pooled_studies.stratify(sample, options.strata, compared)
        options = options.model_copy(update={"strata": in_use})
    curves = kaplan_meier.by_group(sample.time, sample.event, groups.codes, sample.entry)
    common = min(min(curve.known_until for curve in curves), float(sample.time.max()))
    study = pooled_studies.codes_among(sample.cohort, options.strata if len(groups) > 1 else ())
    by_study, mixed = (
        _by_study(sample, groups, study, curves),
        pooled_studies.unequal_mix(study, groups.codes),
    )
    horizon = options.horizon or _rounded_down(
        min(common, _followed_until(by_study) if study.any() else common)
    )
    times = (
        np.array(options.times)
        if options.times
        else time_to_event.round_times(sample, float(sample.time.max()))
    )
    tables = {"groups": _group_table(groups, curves, horizon), "at": _survival_at(groups, curves, times)}
    summary: dict[str, Any] = {
        "events": int(sample.event.sum()),
        "medians": dict(tables["groups"].select("group", "median").rows()),
        "median_follow_up": kaplan_meier.median_follow_up(sample.time, sample.event, sample.entry),
        "rmst_horizon": horizon,
        "curves_start": curves[0].since,
        "unit": sample.endpoint.unit,
    }
    notes = [
        time_to_event.small_group_caution(groups, sample.event),
        *_follow_up_notes(sample, summary, common),
    ]
    if late := time_to_event.late_start(sample, curves[0].since):
        early = wording.count(int((sample.event & (sample.time <= curves[0].since)).sum()), "earlier event")
        notes.append(f"{late} They leave out {early}, which tests and hazard ratios include.")
    statistics = ""
    if len(groups) > 1:
        more_tables, more_summary = _compare(sample, by_study, horizon, options, context.seed)
        if study.any():
            reference = groups.labels.index(more_summary["reference"])
            more_tables["within_study"] = by_study.differences(reference, times, Curve.with_error_at)
        tables, summary = tables | more_tables, summary | more_summary
        statistics = _statistics(summary, tables["comparisons"], options)
        notes += _comparison_notes(summary, tables["groups"], options)
    figure = survival_figure(
        curves,
        groups,
        bands={"show": True, "hide": False}.get(options.bands),
        censor_marks=options.censor_marks,
        time_title=sample.time_title,
        value_title=sample.endpoint.label + ", studies pooled" * bool(mixed),
        subtitle=statistics[:1].upper() + statistics[1:],
        until=options.until,
        table="groups",
    )
    return sample.result(
        headline=_headline(sample, groups, tables["groups"], summary, statistics, mixed),
        claims_finding=summary["p"] < ALPHA if statistics else None,
        methods=_methods(sample, groups, options, horizon)
        + differences.METHODS * bool(study.any())
        + f" {few_events.METHODS}" * summary.get("rechecked", False),
        summary=summary,
        tables=tables,
        figures={"curves": figure},
        notes=filter(None, notes),
    )


def _by_study(sample: SurvivalSample, groups: Groups, study: Ints, curves: list[Curve]) -> StudyCurves[Curve]:
    def fit(rows: Ints) -> Curve:
        entry = None if sample.entry is None else sample.entry[rows]
        return kaplan_meier.fit(sample.time[rows], sample.event[rows], entry, curves[0].since)

    return StudyCurves.fitted(groups, study, fit) if study.any() else StudyCurves.of_one_study(groups, curves)


def _followed_until(by_study: StudyCurves[Curve]) -> float:
    """The last time at which nine patients in ten have a curve of their own group and study."""
    ends, sizes = zip(*((curve.known_until, curve.n) for curve in by_study.curves.values()), strict=True)
    return float(np.quantile(ends, 0.1, weights=sizes, method="inverted_cdf"))


def _rounded_down(time: float) -> float:
    """To two significant figures, and never past `time`."""
    if time <= 0:
        return 0.0
    step = 10.0 ** (math.floor(math.log10(time)) - 1)
    return min(time, round(math.floor(time / step + 1e-9) * step, 12))


def _group_table(groups: Groups, curves: list[Curve], horizon: float) -> pl.DataFrame:
    means, errors = np.array([curve.restricted_mean(horizon) for curve in curves]).T
    return time_to_event.group_table(groups, curves).hstack(frame({"rmst": means, "rmst_se": errors}))


def _survival_at(groups: Groups, curves: list[Curve], times: Floats) -> pl.DataFrame:
    low, high = np.hstack([curve.band_at(times) for curve in curves])
    return frame(
        {
            "group": [label for label in groups.labels for _ in times],
            "time": np.tile(times, len(curves)),
            "at_risk": np.concatenate([curve.at_risk_at(times) for curve in curves]),
            "survival": np.concatenate([curve.at(times) for curve in curves]),
            "low": low,
            "high": high,
        }
    )


def _compare(
    sample: SurvivalSample, by_study: StudyCurves[Curve], horizon: float, options: SurvivalOptions, seed: int
) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
    groups, strata = by_study.groups, time_to_event.strata_codes(sample.cohort, options.strata)
    reference = time_to_event.reference_group(groups, options.reference, sample.event)
    sets = time_to_event.sets_of(sample, strata, options.ties)
    x = time_to_event.indicators(groups.codes, len(groups), reference)
    fit = cox.fit(sets, x)
    others = np.delete(np.arange(len(groups)), reference)
    wald = [
        {name: own[i] for name, own in time_to_event.ratio_columns(fit).items()} for i in range(len(others))
    ]
    ratios = [
        few_events.checked_ratio(
            row,
            sets,
            np.select([groups.codes == reference, groups.codes == code], [0, 1], -1),
            seed,
            x,
            column,
        )
        for column, (code, row) in enumerate(zip(others, wald, strict=True))
    ]
    weighting: Weighting = "log-rank" if options.test == "cox" else options.test
    ranks = log_rank(
        sample.time, sample.event, groups.codes, strata=strata, entry=sample.entry, weighting=weighting
    )
    overall = kaplan_meier.fit(sample.time, sample.event, sample.entry)
    name, tests = TESTS[weighting], {TESTS[weighting]: ranks.overall}
    number = _uncut_number(sample, options)
    if options.test == "cox":
        name = f"Cox, with {number.label} as continuous," if number else "Cox"
        own = cox.fit(sets, checked_matrix(sample.cohort, [number.name])) if number else fit
        tests["Cox"] = own.wald_test(np.arange(len(own.beta)))
    p = tests[TESTS[options.test]].p
    if np.isnan(p):
        name, p = TESTS[weighting], ranks.overall.p
    sizes = np.bincount(groups.codes)
    rechecked = (
        weighting == "log-rank" and not number and few_events.is_doubtful(p, sizes, int(sample.event.sum()))
    )
    if rechecked:
        again = few_events.recheck(sets, groups.codes, seed)
        name, p, tests[again.name] = again.name, again.p, ChiSquare(np.nan, len(groups) - 1, again.p)
        if len(groups) == 2 and np.isfinite(fit.beta[0]):
            ratios = [few_events.agreeing(wald[0], p)]
    gains = by_study.differences(
        reference, np.array([horizon]), lambda curve, _: curve.restricted_mean(horizon)
    )
    comparisons = gains.select(
        "group", "reference", *frame(ratios), pl.col("difference", "low", "high", "p").name.prefix("rmst_")
    )
    summary: dict[str, Any] = {
        "test": options.test,
        "test_name": name,
        "p": p,
        "rechecked": rechecked or ratios != wald,
        "logrank_chisq": ranks.overall.statistic,
        "logrank_p": ranks.overall.p,
    }
    if groups.ordered and len(groups) > 2:
        tests["trend"], summary["trend_p"] = ranks.trend, ranks.trend.p
    tests["proportional hazards"] = proportionality(sets, x, fit, overall).test()
    summary |= {
        "proportional_hazards_p": tests["proportional hazards"].p,
        "reference": groups.labels[reference],
    }
    tables = {"comparisons": comparisons, "tests": time_to_event.chi_square_table("test", tests)}
    if len(groups) == 2:
        summary |= {"hr": fit.hr[0], "hr_low": ratios[0]["low"], "hr_high": ratios[0]["high"]}
        summary["rmst_difference"] = gains["difference"].to_numpy()[0]
    else:
        tables["pairwise"], again_in_pairs = _pairwise(sample, groups, strata, sets, weighting, seed)
        summary["rechecked"] |= again_in_pairs
    return tables, summary


def _uncut_number(sample: SurvivalSample, options: SurvivalOptions) -> Variable | None:
    """The one number that makes the groups, where the test takes it as it is."""
    if options.test != "cox" or options.subgroups or len(options.by) != 1:
        return None
    variable = sample.cohort.variable(options.by[0])
    return variable if variable.kind == "number" else None


def _pairwise(
    sample: SurvivalSample, groups: Groups, strata: Ints | None, sets: RiskSets, test: Weighting, seed: int
) -> tuple[pl.DataFrame, bool]:
    """With whether any pair had too few events for its test."""
    members = [np.flatnonzero(groups.codes == code) for code in range(len(groups))]
    pairs = list(itertools.combinations(range(len(groups)), 2))
    p, rechecked = np.empty(len(pairs)), False
    for index, (first, second) in enumerate(pairs):
        rows = np.append(members[first], members[second])
        p[index] = log_rank(
            sample.time[rows],
            sample.event[rows],
            (groups.codes[rows] == second).astype(np.int64),
            strata=None if strata is None else strata[rows],
            entry=None if sample.entry is None else sample.entry[rows],
            weighting=test,
        ).overall.p
        sizes = np.array([len(members[first]), len(members[second])])
        if test == "log-rank" and few_events.is_doubtful(p[index], sizes, int(sample.event[rows].sum())):
            both, rechecked = np.isin(groups.codes, (first, second)), True
            p[index] = few_events.recheck(among(sets, both), np.where(both, groups.codes, -1), seed).p
    first_labels, second_labels = ([groups.labels[pair[side]] for pair in pairs] for side in (0, 1))
    return frame(
        {"group": first_labels, "against": second_labels, "p": p, "holm_p": time_to_event.holm(p)}
    ), rechecked


def _statistics(summary: dict[str, Any], comparisons: pl.DataFrame, options: SurvivalOptions) -> str:
    stratified = "stratified " if options.strata else ""
    parts = [f"{stratified}{summary['test_name']} {wording.p_phrase(summary['p'])}"]
    if "hr" in summary:
        parts.insert(0, time_to_event.ratio_phrase(comparisons.row(0, named=True), f"{stratified}HR"))
    if "trend_p" in summary:
        parts.append(f"trend {wording.p_phrase(summary['trend_p'])}")
    return "; ".join(parts)


def _headline(
    sample: SurvivalSample,
    groups: Groups,
    table: pl.DataFrame,
    summary: dict[str, Any],
    statistics: str,
    mixed: str,
) -> str:
    if mixed:
        compared = time_to_event.compared_groups(groups, summary["reference"])
        return (
            f"{compared}, for {time_to_event.endpoint_name(sample)} within each study: {statistics}.{mixed}"
        )
    subject = f"Median {time_to_event.endpoint_name(sample)}"
    if since := summary["curves_start"]:
        subject += (
            f", of patients event-free at {wording.number(since)} {sample.endpoint.unit}".rstrip() + ","
        )
    rows = table.to_dicts()

    def median(row: dict[str, Any]) -> str:
        if row["median"] is None:
            return "not reached"
        decimals = 0 if row["median"] >= 100 else 1
        return f"{wording.number(row['median'], decimals)} {sample.endpoint.unit}".strip()

    if len(rows) == 1:
        limits = wording.interval(rows[0]["median_low"], rows[0]["median_high"], None, "not reached")
        within = f" for {rows[0]['group']}" if groups.title else ""
        interval = f" (95% CI {limits})" if rows[0]["median_low"] is not None else ""
        counts = f"{wording.count(rows[0]['events'], 'event')} in {wording.count(len(sample), 'patient')}"
        return f"{subject} was {median(rows[0])}{interval}{within}, with {counts}."
    if len(rows) == 2:
        rows.sort(key=lambda row: row["group"] == summary["reference"])
    else:
        rows.sort(key=lambda row: math.inf if row["median"] is None else row["median"])
    if len(rows) > 2 and rows[0]["median"] is None:
        return f"{subject} was not reached in any of {len(rows)} groups; {statistics}."
    return (
        f"{subject} {time_to_event.compared_values([(median(r), r['group']) for r in rows])}; {statistics}."
    )


def _follow_up_notes(sample: SurvivalSample, summary: dict[str, Any], common: float) -> list[str]:
    events, follow_up = summary["events"], summary["median_follow_up"]
    counts = f"{wording.count(events, 'event')}, {len(sample) - events:,} censored"
    if np.isfinite(follow_up):
        counts += f"; median follow-up {wording.number(follow_up)} {sample.endpoint.unit}".rstrip()
    if summary["rmst_horizon"] <= common:
        return [f"{counts}."]
    return [f"{counts}.", "The restricted mean is not estimable where follow-up ends before its horizon."]


def _comparison_notes(summary: dict[str, Any], by_group: pl.DataFrame, options: SurvivalOptions) -> list[str]:
    notes, (first, events) = [], by_group.select("group", "events").row(0)
    if options.reference is None and summary["reference"] != first:
        notes.append(time_to_event.moved_reference(first, events, summary["reference"]))
    if summary["proportional_hazards_p"] < ALPHA:
        notes.append(
            f"The hazard ratio changes over time ({wording.p_phrase(summary['proportional_hazards_p'])}), "
            "so it is an average over follow-up. The difference in restricted means does not assume "
            "proportional hazards."
        )
    return notes


def _methods(sample: SurvivalSample, groups: Groups, options: SurvivalOptions, horizon: float) -> str:
    words = (
        f"Kaplan–Meier estimates{'' if sample.entry is None else ' with delayed entry'} and log-log 95% "
        f"intervals; restricted means (RMST) to {sample.duration(horizon)}; follow-up by reverse "
        "Kaplan–Meier."
    )
    if len(groups) == 1:
        return words
    test = "Wald's test in" if options.test == "cox" else f"the {TESTS[options.test]} test and"
    return (
        f"{words} Groups were compared by {test} a Cox model with "
        f"{options.ties.capitalize()}'s method for "
        f"ties{time_to_event.stratified_by(sample.cohort, options.strata)}."
        + (" Pairwise p-values were adjusted by Holm's method." if len(groups) > 2 else "")
    )


ANALYSIS = Analysis(
    title="Survival curves",
    purpose="Kaplan–Meier curves by group, with medians, log-rank tests, hazard ratios and restricted means.",
    options=SurvivalOptions,
    compute=compute,
    example="gbsg2",
    example_options={"by": ["horTh"]},
)
