"""Cumulative incidence of competing causes, with Gray's test and both kinds of hazard ratio."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.survival import differences, model_terms
from cohortlens.analytics.features.survival.competing_causes import (
    CauseOptions,
    competing_sample,
    find_causes,
)
from cohortlens.analytics.features.survival.differences import StudyCurves
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import Steps, step_figure
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables, split
from cohortlens.analytics.inputs.sample import SurvivalSample
from cohortlens.analytics.inputs.time_to_event import Reference, Strata, TiesOption, Times, Until
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, few_events, fine_gray
from cohortlens.analytics.methods.survival.cumulative_incidence import Incidence, aalen_johansen, gray_test
from cohortlens.analytics.methods.survival.log_rank import ChiSquare
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError, InputError

MODELS = {"Fine–Gray": theme.BLUE, "Cause-specific": theme.ORANGE}


def _causes(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    try:
        chosen = CauseOptions.parse({name: options.get(name) for name in CauseOptions.model_fields})
        return {label: label for label in find_causes(cohort, chosen)[1].labels}
    except CohortLensError:
        return {}


class CompetingOptions(GroupOptions, CauseOptions):
    cause: Annotated[
        str | None,
        Control(
            "Cause of interest",
            "The cause that the headline and the first figure show.",
            _causes,
            "the first",
        ),
    ] = None
    reference: Reference = None
    covariates: Annotated[
        tuple[str, ...],
        Control("Adjust for", "Variables to adjust the hazard ratios for.", choices.variables(), "nothing"),
    ] = ()
    strata: Strata = ()
    times: Times = ()
    ties: TiesOption = "efron"
    until: Until = None


def compute(context: Context, options: CompetingOptions) -> Result:
    held = [*options.covariates, *pooled_studies.named(options.strata)]
    sample, causes = competing_sample(context, options, grouping_variables(context.cohort, options) + held)
    sample, groups = split(sample.complete(held), options)
    if len(groups) > 1:
        compared = time_to_event.indicators(groups.codes, len(groups))
        sample, in_use = pooled_studies.stratify(sample, options.strata, compared)
        options = options.model_copy(update={"strata": in_use})
    time_to_event.require_events(sample)
    if options.covariates and not groups.title:
        raise InputError("Adjusting needs groups to compare. Choose a variable to group by (--by).")
    cause, first = causes.of(sample), causes.find(options.cause) if options.cause else 1
    labels = {
        code: causes.labels[code - 1] for code in dict.fromkeys([first, *range(1, len(causes.labels) + 1)])
    }
    members = [np.flatnonzero(groups.codes == code) for code in range(len(groups))]
    curves = {
        code: [aalen_johansen(sample.time[own], cause[own], code) for own in members] for code in labels
    }
    common = min(float(np.quantile(sample.time, 0.9)), *(curve.free.known_until for curve in curves[first]))
    times = np.array(options.times) if options.times else time_to_event.round_times(sample, common)
    counts = [
        {"cause": label, "group": group, "n": len(own), "events": int((cause[own] == code).sum())}
        for code, label in labels.items()
        for group, own in zip(groups.labels, members, strict=True)
    ]
    tables = {"incidence": _incidence_table(curves, labels, groups, times), "events": frame(counts)}
    summary: dict[str, Any] = {
        "cause": labels[first],
        "events": {label: int((cause == code).sum()) for code, label in labels.items()},
        "censored": int((cause == 0).sum()),
    }
    gray, rechecked = {}, False
    if len(groups) > 1:
        strata = time_to_event.strata_codes(sample.cohort, options.strata)
        named = {
            label: _test(sample, cause, groups, code, strata, context.seed) for code, label in labels.items()
        }
        tests = {label: test for label, (_, test) in named.items()}
        rechecked = any(name in few_events.NAMES for name, _ in named.values())
        tables["gray"] = time_to_event.chi_square_table("cause", tests).with_columns(
            test=pl.Series([name for name, _ in named.values()])
        )
        tables["hazard_ratios"] = _ratios(sample, cause, labels, groups, options, strata)
        gray = {label: f"{name} {wording.p_phrase(test.p)}" for label, (name, test) in named.items()}
        summary["gray_p"] = {label: test.p for label, test in tests.items()}
    headline = _headline(sample, tables["incidence"], labels[first], gray.get(labels[first]))
    study = pooled_studies.codes_among(sample.cohort, options.strata if gray else ())
    if study.any():
        tables["within_study"] = pl.concat(
            _within_study(sample, cause, code, groups, study, times, options).select(
                pl.lit(label).alias("cause"), pl.all()
            )
            for code, label in labels.items()
        )
    if mixed := pooled_studies.unequal_mix(study, groups.codes):
        compared_groups = time_to_event.compared_groups(groups, tables["within_study"]["reference"][0])
        headline = f"{compared_groups}, for {labels[first]} within each study: {gray[labels[first]]}.{mixed}"
    figures = {
        f"incidence_{code}": _figure(
            sample, curves[code], groups, label, gray.get(label, ""), options.until, bool(mixed)
        )
        for code, label in labels.items()
    }
    if gray:
        figures["hazard_ratios"] = _forest(tables["hazard_ratios"], bool(options.covariates))
    notes = [time_to_event.small_group_caution(groups, cause == first)]
    for code, label in labels.items():
        if not options.reference and (moved := time_to_event.reference_group(groups, None, cause == code)):
            events = int((cause[members[0]] == code).sum())
            notes.append(
                f"{label}: {time_to_event.moved_reference(groups.labels[0], events, groups.labels[moved])}"
            )
    return sample.result(
        headline=headline,
        claims_finding=summary["gray_p"][labels[first]] < ALPHA if gray else None,
        methods=_methods(sample, groups, options)
        + differences.METHODS * bool(study.any())
        + f" {few_events.METHODS}" * rechecked,
        summary=summary,
        tables=tables,
        figures=figures,
        notes=filter(None, notes),
    )


def _test(
    sample: SurvivalSample, cause: Ints, groups: Groups, code: int, strata: Ints | None, seed: int
) -> tuple[str, ChiSquare]:
    test = gray_test(sample.time, cause, groups.codes, code, strata)
    if not few_events.is_doubtful(test.p, np.bincount(groups.codes), (cause == code).sum()):
        return "stratified " * (strata is not None) + "Gray's test", test
    # For an incidence, those who had another cause stay among the patients without this one.
    time = np.where(np.isin(cause, (0, code)), sample.time, sample.time.max())
    again = few_events.recheck(risk_sets(time, cause == code, strata=strata), groups.codes, seed)
    return again.name, test._replace(p=again.p)


def _within_study(
    sample: SurvivalSample,
    cause: Ints,
    code: int,
    groups: Groups,
    study: Ints,
    times: Floats,
    options: CompetingOptions,
) -> pl.DataFrame:
    curves = StudyCurves.fitted(
        groups, study, lambda rows: aalen_johansen(sample.time[rows], cause[rows], code)
    )
    reference = time_to_event.reference_group(groups, options.reference, cause == code)
    return curves.differences(reference, times, Incidence.with_error_at)


def _incidence_table(
    curves: dict[int, list[Incidence]], labels: dict[int, str], groups: Groups, times: Floats
) -> pl.DataFrame:
    names = ("cause", "group", "time", "at_risk", "incidence", "low", "high")
    rows = [
        dict(zip(names, (label, group, *values), strict=True))
        for code, label in labels.items()
        for group, curve in zip(groups.labels, curves[code], strict=True)
        for values in zip(times, curve.free.at_risk_at(times), *curve.at(times), strict=True)
    ]
    return frame(rows)


def _ratios(
    sample: SurvivalSample,
    cause: Ints,
    labels: dict[int, str],
    groups: Groups,
    options: CompetingOptions,
    strata: Ints | None,
) -> pl.DataFrame:
    # The groups come last, so that one which the covariates already determine is the one not estimable.
    adjusters = model_terms.design(sample, options.covariates).x
    if strata is not None:
        if strata.max() >= model_terms.MAX_LEVELS:
            raise InputError(
                f"Competing risks can have at most {model_terms.MAX_LEVELS} strata. Choose fewer."
            )
        adjusters = np.hstack([time_to_event.indicators(strata, strata.max() + 1), adjusters])

    def for_cause(code: int) -> list[pl.DataFrame]:
        reference = time_to_event.reference_group(groups, options.reference, cause == code)
        x = np.hstack([adjusters, time_to_event.indicators(groups.codes, len(groups), reference)])
        sets = time_to_event.sets_of(replace(sample, event=cause == code), ties=options.ties)
        compared = [label for index, label in enumerate(groups.labels) if index != reference]
        return [
            frame(
                {
                    "cause": labels[code],
                    "model": model,
                    "group": compared,
                    "reference": groups.labels[reference],
                }
                | {
                    name: values[-len(compared) :]
                    for name, values in time_to_event.ratio_columns(fit).items()
                }
            )
            for model, fit in zip(
                MODELS, (fine_gray.fit(sample.time, cause, code, x), cox.fit(sets, x)), strict=True
            )
        ]

    return pl.concat(table for tables in in_threads(for_cause, labels) for table in tables)


def _figure(
    sample: SurvivalSample,
    curves: list[Incidence],
    groups: Groups,
    label: str,
    test: str,
    until: float | None,
    mixed: bool,
) -> Figure:
    banded = len(curves) <= 3
    steps = [
        Steps(c.free.time, c.value, c.band if banded else None, at_risk=c.free.at_risk_at, start=0)
        for c in curves
    ]
    highest = max(float((curve.band[1] if curve.band else curve.value).max()) for curve in steps)
    return step_figure(
        steps,
        groups,
        time_title=sample.time_title,
        value_title="Cumulative incidence" + ", studies pooled" * mixed,
        title=label,
        subtitle=f"{label}: {test}" if test else label,
        until=until,
        top=min(1, (np.floor(10 * highest) + 1) / 10),
        table="incidence",
        caption="The proportion of patients whose first event was this one."
        + " Shading is the pointwise 95% interval." * banded,
    )


def _forest(table: pl.DataFrame, adjusted: bool) -> Figure:
    rows = []
    for (cause, reference), own in table.fill_null(np.nan).group_by(
        "cause", "reference", maintain_order=True
    ):
        rows.append(Row(f"{cause}, vs {reference}", kind="heading"))
        rows += [
            Row(
                row["group"],
                row["hr"],
                row["low"],
                row["high"],
                "level",
                left=[row["model"]],
                right=[wording.p_value(row["p"])],
                colour=MODELS[row["model"]],
            )
            for row in own.to_dicts()
        ]
    return forest_figure(
        rows,
        measure="Adjusted hazard ratio" if adjusted else "Hazard ratio",
        left=["Model"],
        right=["p"],
        title="Hazard ratios",
        table="hazard_ratios",
        caption=(
            "The Fine–Gray hazard ratio compares the cumulative incidence of this event. The cause-specific "
            "hazard ratio compares its rate among patients who have had no event yet."
        ),
    )


def _headline(sample: SurvivalSample, table: pl.DataFrame, cause: str, test: str | None) -> str:
    own = table.filter(pl.col("cause") == cause).filter(pl.col("incidence").is_not_null().all().over("time"))
    ending = f"; {test}." if test else "."
    if own.is_empty():
        return f"{cause}: follow-up ends before the times asked for{ending}"
    times = own["time"].unique().sort()
    time = times[(len(times) - 1) // 2]
    rows = own.filter(pl.col("time") == time).to_dicts()
    since = " after the landmark" if sample.landmark else ""
    opening = f"{cause}: cumulative incidence at {sample.duration(time)}{since}"
    if len(rows) == 1:
        limits = wording.interval(100 * rows[0]["low"], 100 * rows[0]["high"], 0)
        return f"{opening} was {wording.percent(rows[0]['incidence'])} (95% CI {limits}%)."
    rows = rows[::-1] if len(rows) == 2 else sorted(rows, key=lambda row: row["incidence"])
    shares = [(wording.percent(row["incidence"]), row["group"]) for row in rows]
    return f"{opening} {time_to_event.compared_values(shares)}{ending}"


def _methods(sample: SurvivalSample, groups: Groups, options: CompetingOptions) -> str:
    words = "Aalen–Johansen cumulative incidence, with log-log 95% intervals from Aalen's variance."
    if len(groups) == 1:
        return words
    adjusters = wording.listing(
        sample.cohort.variable(name).label for name in (*options.covariates, *options.strata)
    )
    adjusted = f", both adjusted for {adjusters}" if adjusters else ""
    strata = time_to_event.stratified_by(sample.cohort, options.strata)
    return (
        f"{words} Groups were compared by Gray's test{strata}, "
        f"and by Fine–Gray and cause-specific Cox models ({options.ties.capitalize()}'s method for ties)"
        f"{adjusted}."
    )


ANALYSIS = Analysis(
    title="Competing risks",
    purpose="Cumulative incidence of each cause, with Gray's test and cause-specific and Fine–Gray ratios.",
    options=CompetingOptions,
    compute=compute,
    example_options={"by": ["arm"]},
)
