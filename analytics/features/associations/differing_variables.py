"""The characteristics and genes that differ between groups, as tables, bars and phrases for a headline."""

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.associations import group_differences, variable_selection
from cohortlens.analytics.features.associations.alterations import GeneGroups, grouping_genes
from cohortlens.analytics.features.associations.figures.group_shares import shares_figure
from cohortlens.analytics.features.associations.panels import picked_from, tests_in_words
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs import pooled_studies
from cohortlens.analytics.inputs.groups import GroupOptions
from cohortlens.analytics.methods.p_values import ALPHA
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

# The outcomes and the other variables are two searches, and each gets half of the error that is allowed.
NAMED_BELOW = ALPHA / 2
_MOST_DRAWN, _MOST_DESCRIBED = 8, 200


def other_variables(
    context: Context, cohort: Cohort, groups: Groups, grouping: list[str], options: GroupOptions
) -> tuple[Result, list[str]]:
    """Their part of the result, and the clear differences in words."""
    defining = group_differences.defining(cohort, grouping, groups)
    left_out, by_gene = {variable.name for variable in defining}, GeneGroups.of(cohort, options, groups)
    is_confounded = bool(grouping_genes(cohort, options)) and not by_gene
    variables = [
        v
        for v in cohort.variables.values()
        if variable_selection.is_testable(v)
        and v.block not in ("variant", "score", *["mutation"] * is_confounded)
        and v.name not in left_out
    ]
    if not variables:
        return Result(headline="", n=len(cohort), methods=""), []
    table = group_differences.tested(context, cohort, variables, groups, by_gene)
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
    methods = (
        "Each other variable was tested across the groups "
        f"({tests_in_words(table['used'].unique().to_list())}), "
        f"a gene if {group_differences.FEWEST_ALTERED} or more patients have it altered. "
        "q-values are Benjamini and Hochberg's." + pooled_studies.in_words(cohort)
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
            methods=methods,
        )
    clear: list[Variable] = []
    words = []
    for name, q in table.filter(pl.col("q") < NAMED_BELOW)[:_MOST_DRAWN].select("variable", "q").rows():
        variable, (trait, own_shares) = cohort.variables[name], shown[name]
        if not any(variable_selection.restates(cohort, variable, other) for other in clear):
            clear.append(variable)
            subject = trait if len(groups) == 2 else variable.label
            words.append(in_words(subject, [*map(wording.percent, own_shares)], wording.p_phrase(q, "q")))
    also = [variable.label for variable in defining if variable not in map(cohort.variable, grouping)]
    notes: tuple[str, ...] = (
        (f"Not compared, since they define the groups: {wording.listing(also)}.",) if also else ()
    )
    if is_confounded:
        notes += (
            "Other mutations are not compared, since burden alone would make them differ. See the oncoprint.",
        )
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


def in_words(subject: str, values: list[str], evidence: str) -> str:
    """The values of more than two groups are left to the figure."""
    return f"{subject} ({versus(values)}, {evidence})" if len(values) == 2 else f"{subject} ({evidence})"


def versus(words: list[str]) -> str:
    """In the headline's order: the second group against the first."""
    return " vs ".join(words[::-1])
