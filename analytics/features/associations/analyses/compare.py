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
from cohortlens.analytics.features.associations import best_response, variable_selection
from cohortlens.analytics.features.associations.differing_variables import (
    NAMED_BELOW,
    in_words,
    other_variables,
    versus,
)
from cohortlens.analytics.features.associations.figures.group_shares import shares_figure
from cohortlens.analytics.figures.figure import link
from cohortlens.analytics.figures.forest import Row, forest_figure
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies, time_to_event
from cohortlens.analytics.inputs.default_variables import usual_groups
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables, split
from cohortlens.analytics.inputs.sample import Sample, survival_sample
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import NotEstimable
from cohortlens.data.findings import Question
from cohortlens.data.variables import Role, Variable

_MOST_NAMED = 3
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
        raise NotEstimable(
            f"All of these patients are in one group, “{groups.labels[0]}”. Choose groups that divide them."
        )
    grouping, parts, notes = grouping_variables(context.cohort, options), list[_Part](), []
    builders: dict[str, Callable[[], _Part | None]] = {
        "Survival": lambda: _survival(context, options, sample, groups),
        "Response": lambda: _response(context, sample.cohort, groups, grouping),
        "The treatment's effect": lambda: _treatment_effect(
            context, sample.cohort, groups, grouping, options
        ),
    }
    skipped = []
    for title, build in builders.items():
        try:
            parts += filter(None, [build()])
        except (NotEstimable, Question) as reason:
            skipped.append(title.lower())
            why = reason.finding.text if isinstance(reason, Question) else reason
            notes.append(f"{title} is not compared. {why}")
    others, clearest = other_variables(context, sample.cohort, groups, grouping, options)
    adjusted = time_to_event.holm(np.array([float(part.p) for part in parts]))
    named = [part.difference for part, p in zip(parts, adjusted, strict=True) if p < NAMED_BELOW] + clearest
    results = [*(part.result for part in parts), others]
    figures = [item for result in results for item in result.figures.items()]
    sizes = dict(zip(groups.labels, np.bincount(groups.codes).tolist(), strict=True))
    mixed = pooled_studies.unequal_mix(pooled_studies.study_codes(sample.cohort), groups.codes, "figures")
    return sample.using(name for result in results for name in result.uses).result(
        headline=_headline(groups, named) + _reservations(context.cohort, options, skipped) + mixed,
        claims_finding=bool(named),
        methods=" ".join([*(result.methods for result in results), _RULE]),
        summary={
            "groups": sizes,
            **{k: v for part in parts for k, v in part.summary.items()},
            **others.summary,
        },
        tables={name: table for result in results for name, table in result.tables.items()},
        figures=dict(sorted(figures, key=lambda item: item[0] == "treatment_effect")),
        notes=[*notes, *(note for result in results for note in result.notes)],
    )


def _headline(groups: Groups, named: list[str]) -> str:
    who = versus([*groups.labels]) if len(groups) == 2 else f"{groups.title}, {len(groups)} groups"
    if not named:
        return f"{who}: no difference is significant after adjusting for multiple comparisons."
    return (
        f"{who}: the clearest {'difference is' if len(named) == 1 else 'differences are'} in "
        f"{'; '.join(named[:_MOST_NAMED])}."
    )


def _reservations(cohort: Cohort, options: CompareOptions, skipped: list[str]) -> str:
    memberships = sum(filters.mask(cohort, own.partition(":")[2]) for own in options.subgroups)
    shared = wording.count(both := int(np.sum(memberships > 1)), "patient")
    overlap = f" This leaves out {shared} in more than one subgroup." * bool(both)
    return overlap + f" Not compared: {wording.listing(skipped)}." * bool(skipped)


def _survival(context: Context, options: CompareOptions, sample: Sample, groups: Groups) -> _Part | None:
    if not (context.cohort.endpoints or options.time):
        return None
    found = analysis.part(context, "survival", options.changed())
    if "p" not in found.summary:
        return None
    curves, medians = found.figures["curves"], found.summary["medians"]
    p, name = found.summary["p"], time_to_event.endpoint_name(survival_sample(context, options))
    ratio = f"HR {wording.number(found.summary['hr'], 2)}, " if len(groups) == 2 else ""
    difference = f"{name} ({ratio}{wording.p_phrase(p)})"
    figure = replace(
        curves, title="Survival", table="survival", finding=found.headline, methods=found.methods
    )
    lacking = len(sample) - found.n
    reasons = "; ".join(why for why in found.left_out if why not in sample.left_out)
    left_out = [f"Survival leaves out {wording.count(lacking, 'patient')}: {reasons}."] * (lacking > 0)
    kept = replace(
        found,
        tables={"survival": found.tables["groups"].with_columns(p=p)},
        figures={"survival": figure},
        notes=(*left_out, *(f"Survival: {note}" for note in found.notes if note not in sample.notes)),
    )
    return _Part(p, difference, kept, {"survival_p": p, "medians": medians})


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
        "caption": finding,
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
        # A difference that only the unevaluable patients make is not named.
        max(p, table["evaluable_p"][0] or 1),
        in_words("response", [*map(wording.percent, rates)], wording.p_phrase(p)),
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
        cohort, groups, Variable(_GROUP, f"Group ({groups.title})", "category", role, levels=groups.labels)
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
    ratios = [f"HR {wording.number(row['hr'], 2)}" for row in each]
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
        tables={
            "treatment_effect": table.with_columns(
                pl.col("level").replace("", None).fill_null("All patients")
            )
        },
        figures={"treatment_effect": figure},
        notes=(),
        uses=found.uses - {_GROUP},
    )
    return _Part(p, in_words(f"the effect of {treated}", ratios, evidence), kept, {"interaction_p": p})


def _with_groups(cohort: Cohort, groups: Groups, variable: Variable) -> Cohort:
    codes = np.full(cohort.frame.height, len(groups))
    codes[cohort.positions] = groups.codes
    column = pl.Series(_GROUP, [*groups.labels, None], pl.Enum(groups.labels)).gather(codes)
    return replace(
        cohort, frame=cohort.frame.hstack([column]), variables={**cohort.variables, _GROUP: variable}
    )


ANALYSIS = Analysis(
    title="Compare",
    purpose="Groups side by side: survival, response, characteristics, genes and the treatment's effect.",
    options=CompareOptions,
    compute=compute,
    example_options={"by": "KRAS"},
)
