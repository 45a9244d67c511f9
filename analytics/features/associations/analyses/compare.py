"""Groups side by side: survival, response, what else differs, and the treatment's effect in each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.associations import best_response, group_differences, variable_selection
from cohortlens.analytics.features.associations.figures.group_shares import shares_figure
from cohortlens.analytics.features.associations.panels import picked_from, tests_in_words
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.default_variables import usual_groups
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables, split
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import NotEstimable
from cohortlens.data.findings import Question
from cohortlens.data.variables import CLINICAL_BLOCKS, Role, Variable

# The outcomes and the other variables are two searches, and each gets half of the error that is allowed.
_NAMED_BELOW = ALPHA / 2
_MOST_NAMED, _MOST_DRAWN, _MOST_DESCRIBED = 3, 8, 200
_RULE = (
    "The headline names a difference at q < 0.025, or at p < 0.025 by Holm's method among the outcomes, "
    "which keeps the chance of a false finding at 5% or less."
)
_GROUP = "compared group"


class CompareOptions(GroupOptions, EndpointOptions):
    pass


@dataclass(frozen=True)
class _Part:
    """One outcome's comparison. `difference` is what the headline says of it, if it is clear."""

    p: float
    difference: str
    result: Result
    summary: dict[str, Any] = field(default_factory=dict)


def compute(context: Context, options: CompareOptions) -> Result:
    variable_selection.check_independent(context.cohort)
    if not (options.by or options.subgroups):
        options = options.model_copy(update={"by": tuple(usual_groups(context.cohort))})
    sample, groups = split(Sample(context.cohort), options)
    if len(groups) < 2:
        raise NotEstimable("There is only one group here. Choose a variable to group by, or a subgroup.")
    grouping, parts, notes = grouping_variables(context.cohort, options), list[_Part](), []
    builders: dict[str, Callable[[], _Part | None]] = {
        "Survival": lambda: _survival(context, options, sample, groups),
        "Response": lambda: _response(context, sample.cohort, groups, grouping),
        "The treatment's effect": lambda: _treatment_effect(
            context, sample.cohort, groups, grouping, options
        ),
    }
    for title, build in builders.items():
        try:
            parts += filter(None, [build()])
        except NotEstimable as reason:
            notes.append(f"{title} is not compared. {reason}")
        except Question as asked:
            notes.append(
                f"{title} is not compared until this is answered in the review: {asked.finding.text}"
            )
    others, clearest = _other_variables(context, sample.cohort, groups, grouping, options)
    adjusted = time_to_event.holm(np.array([float(part.p) for part in parts]))
    named = [part.difference for part, p in zip(parts, adjusted, strict=True) if p < _NAMED_BELOW] + clearest
    results = [*(part.result for part in parts), others]
    figures = [item for result in results for item in result.figures.items()]
    sizes = dict(zip(groups.labels, np.bincount(groups.codes).tolist(), strict=True))
    mixed = pooled_studies.unequal_mix(pooled_studies.study_codes(sample.cohort), groups.codes, "figures")
    return sample.using(name for result in results for name in result.uses).result(
        headline=_headline(groups, named) + mixed,
        claims_finding=bool(named),
        methods=" ".join([*(result.methods for result in results), _RULE]),
        summary={
            "groups": sizes,
            **{k: v for part in parts for k, v in part.summary.items()},
            **others.summary,
        },
        tables={name: table for result in results for name, table in result.tables.items()},
        figures=dict(sorted(figures, key=lambda item: item[1].least_width)),
        notes=[*notes, *(note for result in results for note in result.notes)],
    )


def _headline(groups: Groups, named: list[str]) -> str:
    who = _values([*groups.labels]) if len(groups) == 2 else f"{groups.title}, {len(groups)} groups"
    if not named:
        return f"{who}: no difference is significant after adjusting for multiple comparisons."
    return (
        f"{who}: the clearest {'difference is' if len(named) == 1 else 'differences are'} in "
        f"{'; '.join(named[:_MOST_NAMED])}."
    )


def _values(words: list[str]) -> str:
    """In the headline's order: the second group against the first, or from the first to the last."""
    return " vs ".join(words[::-1]) if len(words) == 2 else ", ".join(words)


def _survival(context: Context, options: CompareOptions, sample: Sample, groups: Groups) -> _Part | None:
    if not (context.cohort.endpoints or options.time):
        return None
    found = analysis.part(context, "survival", options.changed())
    if "p" not in found.summary:
        return None
    curves, medians = found.figures["curves"], found.summary["medians"]
    words = [wording.number(medians.get(label), absent="not reached") for label in groups.labels]
    difference = (
        f"survival (median {_values(words)} {found.summary['unit']}".rstrip()
        + f", {wording.p_phrase(found.summary['p'])})"
    )
    figure = replace(
        curves, title="Survival", table="survival", finding=found.headline, methods=found.methods
    )
    lacking = len(sample) - found.n
    reasons = "; ".join(why for why in found.left_out if why not in sample.left_out)
    left_out = [f"Survival leaves out {wording.count(lacking, 'patient')}: {reasons}."] * (lacking > 0)
    kept = replace(
        found,
        tables={"survival": found.tables["groups"]},
        figures={"survival": figure},
        notes=(*left_out, *(f"Survival: {note}" for note in found.notes if note not in sample.notes)),
    )
    return _Part(found.summary["p"], difference, kept, {"survival_p": found.summary["p"], "medians": medians})


def _response(context: Context, cohort: Cohort, groups: Groups, grouping: list[str]) -> _Part | None:
    response = cohort.concept("response")
    if response is None or response in map(cohort.variable, grouping):
        return None
    counted = best_response.responding_levels(cohort, response, ())
    table, finding = best_response.response_table(cohort, response, counted, groups, context.seed)
    p, rates = table["p"][0] or np.nan, table["rate"].to_numpy()
    methods = f"Response is {' or '.join(counted)} among all patients, with exact intervals."
    described: dict[str, Any] = {
        "title": "Response",
        "table": "response",
        "finding": finding,
        "methods": methods,
    }
    figure = shares_figure([" or ".join(counted)], rates[None], [wording.p_phrase(p)], groups, **described)
    result = Result(
        headline=finding,
        n=len(cohort),
        methods=methods,
        tables={"response": table},
        figures={"response": figure},
        uses=frozenset([response.name]),
    )
    return _Part(
        p,
        f"response ({_values([*map(wording.percent, rates)])}, {wording.p_phrase(p)})",
        result,
        {"response_p": p},
    )


def _treatment_effect(
    context: Context, cohort: Cohort, groups: Groups, grouping: list[str], options: CompareOptions
) -> _Part | None:
    own, arm = [*map(cohort.variable, grouping)], cohort.treatment
    if arm is None or arm in own or len(arm.levels) != 2 or not (cohort.endpoints or options.time):
        return None
    role: Role = "baseline" if all(variable.known_at_baseline for variable in own) else "after_baseline"
    grouped = _with_groups(
        cohort, groups, Variable(_GROUP, "the group", "category", role, levels=groups.labels)
    )
    asked = time_to_event.same_follow_up(options) | {"variables": [_GROUP], "scan": False}
    # The cache would take these groups for any others of that name.
    found = analysis.part(replace(context, cohort=grouped, use_cache=False), "subgroups", asked)
    if _GROUP not in found.summary["interaction_p"]:
        return None
    table, p = found.tables["subgroups"].drop("variable"), found.summary["interaction_p"][_GROUP]
    everyone, *each = table.fill_null(np.nan).to_dicts()
    rules = dict(zip(groups.labels, groups.filters, strict=True))
    rows = [
        Row(
            row["level"] or "All patients",
            row["hr"],
            row["low"],
            row["high"],
            "item" if row["level"] else "overall",
            click=[rules[row["level"]]] if row["level"] else None,
        )
        for row in (*each, everyone)
    ]
    treated, control = found.summary["treated"], found.summary["control"]
    ratios = _values([wording.number(row["hr"], 2) for row in each])
    evidence = wording.p_phrase(p, "interaction p")
    figure = forest_figure(
        rows,
        sides=(f"Favors {treated}", f"Favors {control}"),
        overall=everyone["hr"],
        link=link("survival", ["$0"], by=[arm.name], subgroups=[], **time_to_event.same_follow_up(options)),
        title="Treatment effect",
        table="treatment_effect",
        caption=f"{treated} vs {control} in each group; {evidence}.",
    )
    figure = replace(figure, finding=found.headline, methods=found.methods)
    kept = replace(
        found,
        tables={"treatment_effect": table},
        figures={"treatment_effect": figure},
        notes=(),
        uses=found.uses - {_GROUP},
    )
    return _Part(p, f"the effect of {treated} (HR {ratios}, {evidence})", kept, {"interaction_p": p})


def _with_groups(cohort: Cohort, groups: Groups, variable: Variable) -> Cohort:
    codes = np.full(cohort.frame.height, len(groups))
    codes[cohort.positions] = groups.codes
    column = pl.Series(_GROUP, [*groups.labels, None], pl.Enum(groups.labels)).gather(codes)
    return replace(
        cohort, frame=cohort.frame.hstack([column]), variables={**cohort.variables, _GROUP: variable}
    )


def _other_variables(
    context: Context, cohort: Cohort, groups: Groups, grouping: list[str], options: CompareOptions
) -> tuple[Result, list[str]]:
    """Their part of the result, and the clear differences in words."""
    defining = group_differences.defining(cohort, grouping, groups)
    left_out = {variable.name for variable in defining}
    variables = [
        v
        for v in cohort.variables.values()
        if variable_selection.is_testable(v)
        and v.block not in ("variant", "score")
        and v.name not in left_out
    ]
    if not variables:
        return Result(headline="", n=len(cohort), methods=""), []
    table = group_differences.tested(context, cohort, variables, groups)
    is_clinical = pl.col("kind").is_in(CLINICAL_BLOCKS)
    blocks = {"characteristics": table.filter(is_clinical), "genes": table.filter(~is_clinical)}
    leading = [name for own in blocks.values() for name in own["variable"][:_MOST_DESCRIBED]]
    shown = {name: group_differences.shares(cohort, cohort.variables[name], groups) for name in leading}
    opens = link(
        "pair",
        variables=["$0"],
        picked="$1",
        **GroupOptions(**options.model_dump(include={"by", "cut", "subgroups"})).changed(),
    )
    tables, figures = dict[str, pl.DataFrame](), dict[str, Figure]()
    for key, own in blocks.items():
        if own.is_empty():
            continue
        traits, shares = zip(*(shown[name] for name in own["variable"][:_MOST_DESCRIBED]), strict=True)
        described = {"trait": traits} | {
            f"{label} (%)": 100 * np.array(shares)[:, k] for k, label in enumerate(groups.labels)
        }
        details = pl.DataFrame({"variable": own["variable"][:_MOST_DESCRIBED], **described}).fill_nan(None)
        tables[key] = own.select("variable", "n", "test", "p", "q").join(
            details, "variable", "left", maintain_order="left"
        )
        drawn = own[:_MOST_DRAWN]
        figures[key] = shares_figure(
            traits[:_MOST_DRAWN],
            np.array(shares[:_MOST_DRAWN]),
            [wording.p_phrase(q, "q") for q in drawn["q"]],
            groups,
            link=opens,
            clicks=[[name, picked_from(table.height, q)] for name, q in drawn.select("variable", "q").rows()],
            title=key.capitalize(),
            table=key,
            caption="Smallest q first, among patients with a value. Numbers are tested as continuous.",
            finding=_finding(key, own, groups),
        )
    clear = table.filter(pl.col("q") < _NAMED_BELOW)[:_MOST_NAMED]
    words = [
        f"{shown[name][0]} ({_values([*map(wording.percent, shown[name][1])])}, {wording.p_phrase(q, 'q')})"
        for name, q in clear.select("variable", "q").rows()
    ]
    methods = (
        "Each other variable was tested across the groups "
        f"({tests_in_words(table['used'].unique().to_list())}), "
        f"a gene if {group_differences.FEWEST_ALTERED} or more patients have it altered. "
        "q-values are Benjamini and Hochberg's." + pooled_studies.in_words(cohort)
    )
    also = [variable.label for variable in defining if variable not in map(cohort.variable, grouping)]
    notes = (f"Not compared, since they define the groups: {wording.listing(also)}.",) if also else ()
    summary = {"tests": table.height, "significant": table.filter(pl.col("q") < ALPHA).height}
    return Result(
        headline="",
        n=len(cohort),
        methods=methods,
        summary=summary,
        tables=tables,
        figures=figures,
        notes=notes,
    ), words


def _finding(key: str, table: pl.DataFrame, groups: Groups) -> str:
    count = table.filter(pl.col("q") < ALPHA).height
    return (
        f"{count or 'None'} of {table.height:,} {key} {'differs' if count < 2 else 'differ'} by "
        f"{groups.title}, at q < 0.05."
    )


ANALYSIS = Analysis(
    title="Compare",
    purpose="Groups side by side: survival, response, characteristics, genes and the treatment's effect.",
    options=CompareOptions,
    compute=compute,
    example_options={"by": "KRAS"},
)
