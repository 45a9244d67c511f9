"""One pair of variables, with the plot and the test that fit it. A cell of the matrix opens this."""

from collections.abc import Sequence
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
from cohortlens.analytics.features.associations import alterations, pair_tests, rates, variable_selection
from cohortlens.analytics.features.associations.figures.pairs import scatter_figure, shares_figure
from cohortlens.analytics.features.associations.pair_tests import NAMES, FamilyOption, Findings, Used
from cohortlens.analytics.features.associations.panels import split_into_panels
from cohortlens.analytics.features.associations.variable_selection import Item
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.box import box_figure
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.figures.survival_curves import kaplan_meier_figure
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.groups import MAX_GROUPS, GroupOptions, split
from cohortlens.analytics.inputs.sample import Sample, choose_endpoint, survival_sample
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.analytics.methods.survival import cox, few_events, kaplan_meier
from cohortlens.analytics.methods.testing import contingency
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Endpoint, Variable

# What a pair's effect size is called, by how many of the two are numbers.
_EFFECTS = ("Cramér's V", "η", "r")


class PairOptions(GroupOptions, EndpointOptions):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Pair",
            "Two variables or endpoints. A single variable is compared between the groups, or else tested "
            "against the endpoint.",
            variable_selection.offered(endpoints=True),
        ),
    ] = ()
    cut: Annotated[
        tuple[str, ...], replace(GroupOptions.fields()["cut"].control, follows=("variables",))
    ] = ()
    horizon: Annotated[
        float | None,
        Control(
            "Test until",
            "For an endpoint: compare the groups on follow-up to this time, as the significant factors do.",
            placeholder="the end",
            follows=("variables",),
        ),
        Field(gt=0),
    ] = None
    positive: Annotated[
        tuple[str, ...],
        Control(
            "Levels that count",
            "Of the second variable: compare their rate among the groups of the first.",
            lambda cohort, options: choices.levels_of("last")(
                cohort, {"last": (options.get("variables") or ())[-1:]}
            ),
            "each by itself",
        ),
    ] = ()
    test: FamilyOption = "auto"


def compute(context: Context, options: PairOptions) -> Result:
    cohort, asked = variable_selection.with_asked_endpoint(context.cohort, options, options.variables)
    cohort, items = variable_selection.expand(cohort, options.variables)
    if len(items) == 1 and isinstance(items[0], Variable) and (options.by or options.subgroups):
        return _against_groups(context, cohort, items[0], options)
    if len(items) == 1 and cohort.endpoints:
        items.append(cohort.endpoints[asked[0]] if asked else choose_endpoint(cohort, options))
    variables = [item for item in items if isinstance(item, Variable)]
    if len(items) != 2 or not variables:
        raise InputError("Choose two variables, or a variable and an endpoint (--variables).")
    if endpoint := next((item for item in items if isinstance(item, Endpoint)), None):
        return _over_time(context, cohort, variables[0], endpoint, options)
    sample = Sample(cohort).complete(v.name for v in variables)
    if not set(options.positive) & set(variables[1].levels):
        return _two_variables(context, sample, variables, options)
    found, outcome = _as_factor(context, cohort, variables[0], variables[1], options)
    statistics = _statistics(found, [variables[0], outcome], "")
    groups = _groups_of(context, sample, variables[0], options)
    drawn = _by_group(sample, variables[1], groups, statistics)
    return _result(sample, [variables[0], outcome], found, groups.codes, statistics, *drawn)


def _as_factor(
    context: Context, cohort: Cohort, factor: Variable, outcome: Item, options: PairOptions
) -> tuple[Findings, Item]:
    """The test that `factors` makes, and the outcome under the name that it has there."""
    everyone = split_into_panels(cohort, None)[1]
    rated = rates.rated(
        replace(context, cohort=cohort),
        everyone,
        outcome,
        options.horizon,
        options.landmark,
        options.positive,
    )
    codes, names = variable_selection.levels_of(cohort, factor, options.cut)
    _, found = rated.by_level(
        codes, pooled_studies.study_codes(cohort), max(len(names), 1), options.test, context.seed
    )
    return found, Variable(outcome.name, rated.title, "category")


def _two_variables(context: Context, sample: Sample, pair: list[Variable], options: PairOptions) -> Result:
    columns = variable_selection.columns_of(sample.cohort, pair)
    found = pair_tests.untested((2, 2), Used.CONSTANT)
    pair_tests.all_pairs(columns, options.test, context.seed, np.arange(2), found)
    if options.test == "auto":
        alterations.allow_for_burden(sample.cohort, pair, found)
        pair_tests.allow_for_study(sample.cohort, columns, found)
    statistics = _statistics(found[0, 1], pair, _EFFECTS[int((columns.levels == 0).sum())])
    if columns.levels.any():
        # Of two categories, the one with more levels goes along the axis.
        grouping, other = sorted(pair, key=lambda variable: -len(variable.levels))
        groups = _groups_of(context, sample, grouping, options)
        figure, tables = _by_group(sample, other, groups, statistics)
    else:
        titles = (pair[0].axis_title, pair[1].axis_title)
        figure, tables = scatter_figure(columns.values[0], columns.values[1], titles, statistics, "test"), {}
    along = groups.codes if columns.levels.any() else columns.values[0]
    return _result(sample, pair, found[0, 1], along, statistics, figure, tables)


def _against_groups(context: Context, cohort: Cohort, variable: Variable, options: PairOptions) -> Result:
    # Numbers are cut among all patients, as in the screen, and not only among those with this variable.
    whole, groups = split(Sample(cohort), options)
    known = whole.cohort.column(variable.name).is_not_null().to_numpy()
    sample, groups = whole.complete([variable.name]), _among(groups, known)
    columns = variable_selection.columns_of(sample.cohort, [variable])
    found = pair_tests.against_groups(
        columns, np.arange(1), groups.codes, len(groups), options.test, context.seed
    )
    if options.test == "auto":
        study = pooled_studies.study_codes(sample.cohort)
        found = pair_tests.within_studies(found, columns, pair_tests.Columns.of_codes(groups.codes), study)
        if by_gene := alterations.GeneGroups.of(sample.cohort, options, groups):
            found = by_gene.retested(found, [variable.name])
    pair = [Variable(groups.title, groups.title, "category"), variable]
    statistics = _statistics(found[0], pair, _EFFECTS[variable.kind == "number"])
    return _result(
        sample, pair, found[0], groups.codes, statistics, *_by_group(sample, variable, groups, statistics)
    )


def _over_time(
    context: Context, cohort: Cohort, variable: Variable, endpoint: Endpoint, options: PairOptions
) -> Result:
    if variable.role == "endpoint":
        raise NotEstimable(
            f"{variable.label} is itself part of an endpoint, so it cannot be tested against one."
        )
    sample = survival_sample(replace(context, cohort=cohort), options, [variable.name], endpoint)
    sample = sample.complete([variable.name])
    columns = variable_selection.columns_of(sample.cohort, [variable])
    study = pooled_studies.study_codes(sample.cohort)
    outcome: Item = endpoint
    if options.horizon:
        found, outcome = _as_factor(context, cohort, variable, endpoint, options)
    else:
        found = pair_tests.against_endpoint(columns, sample.time, sample.event, study, context.seed)[0]
    uncut = variable.kind == "number" and not options.horizon
    strata = pair_tests.study_strata(columns.codes(0), study) if variable.levels else study
    statistics = _statistics(found, [variable, outcome], "")
    groups = _groups_of(context, sample, variable, options)
    if not options.horizon and (uncut or len(groups) == 2):
        x = columns.values[0] / columns.values[0].std(ddof=1) if uncut else groups.codes == 1
        ratio = {
            k: v[0]
            for k, v in time_to_event.ratio_columns(cox.fit(time_to_event.sets_of(sample, strata), x)).items()
        }
        if found["used"] in (Used.SHUFFLED_LOG_RANK, Used.COX_RATIO):
            ratio = few_events.agreeing(ratio, float(found["p"]))
        name = "HR per SD" if uncut else f"HR for {groups.labels[1]}"
        statistics = f"{time_to_event.ratio_phrase(ratio, name)}; {statistics}"
    curves = kaplan_meier.by_group(sample.time, sample.event, groups.codes)
    rows = [
        {"group": label, "n": curve.n, "events": int(curve.events.sum()), "median": curve.median().value}
        for label, curve in zip(groups.labels, curves, strict=True)
    ]
    titles: dict[str, Any] = {
        "time_title": sample.time_title,
        "value_title": endpoint.label,
        "subtitle": _capital(statistics),
    }
    figure = kaplan_meier_figure(sample.time, sample.event, groups, table="groups", **titles)
    sample = sample.noting(
        pooled_studies.in_words(sample.cohort).strip(),
        "The test uses the continuous variable; the cut is only for drawing the curves." * uncut,
        time_to_event.small_group_caution(groups, sample.event),
    )
    return _result(
        sample, [variable, outcome], found, groups.codes, statistics, figure, {"groups": frame(rows)}
    )


def _groups_of(context: Context, sample: Sample, variable: Variable, options: PairOptions) -> Groups:
    if variable.levels and sample.cohort.column(variable.name).n_unique() > MAX_GROUPS:
        codes, labels = variable_selection.with_rare_merged(
            variable_selection.levels_of(sample.cohort, variable, ()), MAX_GROUPS
        )
        return Groups(variable.label, codes, labels, theme.PALETTE[:MAX_GROUPS], ("",) * MAX_GROUPS)
    groups = split(sample, GroupOptions(by=(variable.name,), cut=options.cut))[1]
    # A gene's copy number is made for the occasion, so no filter can name it.
    return (
        groups if variable.name in context.cohort.variables else replace(groups, filters=("",) * len(groups))
    )


def _among(groups: Groups, members: np.ndarray) -> Groups:
    present, codes = np.unique(groups.codes[members], return_inverse=True)
    labels, colours, rules = (
        tuple(own[i] for i in present) for own in (groups.labels, groups.colours, groups.filters)
    )
    return Groups(groups.title, codes, labels, colours, rules, groups.ordered)


def _by_group(
    sample: Sample, variable: Variable, groups: Groups, statistics: str
) -> tuple[Figure, dict[str, pl.DataFrame]]:
    values, subtitle = sample.cohort.matrix([variable.name]).T.copy(), _capital(statistics)
    if variable.kind == "number":
        value = pl.col("value")
        table = (
            pl.DataFrame({"code": groups.codes, "value": values[0]})
            .group_by("code")
            .agg(n=pl.len(), mean=value.mean(), sd=value.std(), median=value.median())
            .sort("code")
            .select(pl.Series("group", groups.labels), pl.exclude("code"))
        )
        figure = box_figure(
            values[0], groups, value_title=variable.axis_title, subtitle=subtitle, table="groups"
        )
        return figure, {"groups": table}
    counts = contingency.cross_tables(values, np.arange(1), len(variable.levels), groups.codes, len(groups))[
        0
    ]
    present = np.flatnonzero(counts.any(axis=1))
    levels, colours = [variable.levels[level] for level in present], list(map(theme.colour, present.tolist()))
    rows = [
        {"group": label, "level": level, "n": int(n), "percent": 100 * n / own.sum()}
        for label, own in zip(groups.labels, counts[present].T, strict=True)
        for level, n in zip(levels, own, strict=True)
    ]
    figure = shares_figure(counts[present], groups, levels, colours, variable.label, subtitle, "groups")
    return figure, {"groups": frame(rows)}


def _statistics(found: Findings, pair: Sequence[Item], effect: str) -> str:
    if found["used"] >= Used.CONSTANT:
        raise NotEstimable(
            f"{pair[0].label} with {pair[1].label} is {NAMES[found['used']]}. "
            "Choose another pair, or widen the filters."
        )
    words = f"{NAMES[found['used']]} {wording.p_phrase(float(found['p']))}"
    effect = "ρ" if found["used"] == Used.SPEARMAN else "r" if effect and found["signed"] else effect
    return f"{words}; {effect} = {wording.number(float(found['effect']), 2)}" if effect else words


def _capital(words: str) -> str:
    return words[0].upper() + words[1:]


def _result(
    sample: Sample,
    pair: Sequence[Item],
    found: Findings,
    compared: Ints | Floats,
    statistics: str,
    figure: Figure,
    tables: dict[str, pl.DataFrame],
) -> Result:
    p, test = float(found["p"]), NAMES[found["used"]]
    verdict = "is associated with" if p < ALPHA else "shows no clear association with"
    summary = {"test": test, "p": p, "effect": float(found["effect"])}
    within = found["used"] in pair_tests.STRATIFIED
    mixed = pooled_studies.unequal_mix(pooled_studies.study_codes(sample.cohort) * within, compared, "plot")
    return sample.result(
        headline=f"{pair[0].label} {verdict} {pair[1].label}: {statistics}.{mixed}",
        claims_finding=p < ALPHA,
        methods=f"The pair was tested on the patients who have both values ({test}).",
        summary=summary,
        tables=tables | {"test": frame([{"first": pair[0].name, "second": pair[1].name, **summary}])},
        figures={"plot": figure},
        notes=[item.note for item in pair if isinstance(item, Variable) and item.note],
    )


ANALYSIS = Analysis(
    title="One pair",
    purpose="The plot and test of two variables, or of a variable and an endpoint.",
    options=PairOptions,
    compute=compute,
    example_options={"variables": ["smoking", "tmb"]},
)
