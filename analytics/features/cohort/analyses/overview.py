"""The cohort at a glance: a chart for each variable, each of which filters the others."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, EndpointOptions
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.cohort import altered_genes, subgroup_outcomes
from cohortlens.analytics.figures import distributions
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.inputs import variable_order
from cohortlens.analytics.inputs.genes import gene_variables
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable

USUAL_CHARTS = 24
USUAL_GENES = 6
MOST_CHARTS = 60
_SEARCHED = 500


def _genes_offered(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    return {gene: gene for gene in gene_variables(cohort)}


class OverviewOptions(EndpointOptions):
    variables: Annotated[
        tuple[str, ...],
        Control("Charts", "The variables to chart.", choices.variables(), "the usual ones"),
    ] = ()
    outcomes: Annotated[
        bool,
        Control(
            "Survival and genes", "Add the subgroup's survival, its survival by arm and its altered genes."
        ),
    ] = False
    genes: Annotated[
        tuple[str, ...],
        Control("Find genes", "The genes to count.", _genes_offered, "most often altered"),
    ] = ()


def compute(context: Context, options: OverviewOptions) -> Result:
    cohort, whole = context.cohort, context.cohort.whole()
    if len(options.variables) > MOST_CHARTS:
        raise InputError(f"At most {MOST_CHARTS} variables can be charted at once.")
    charted = list(dict.fromkeys(map(cohort.variable, options.variables))) or _usual_variables(
        whole, context.filters, 0 if options.outcomes else USUAL_GENES
    )
    chartable = len(choices.variables()(whole, {}))
    total = wording.count(len(whole), cohort.row_noun)
    result = Result(
        headline=f"{len(cohort):,} of {total} pass the filters."
        if len(cohort) < len(whole)
        else f"{total} in {cohort.name}.",
        n=len(cohort),
        summary={"patients": len(cohort), "total": len(whole), "variables": chartable},
        tables={
            "variables": pl.DataFrame(
                [_describe(cohort, variable) for variable in charted], infer_schema_length=None
            )
        },
        figures={variable.name: _chart(context, variable) for variable in charted},
        notes=(f"{len(charted)} of {chartable:,} variables are charted. Choose others under Charts.",)
        if len(charted) < chartable and not options.variables
        else (),
        methods=(
            "Counts are of patients. Gray bars show patients who are excluded only by that chart's own "
            "filter."
        ),
    )
    if (options.outcomes or options.genes) and (
        genes := altered_genes.frequencies(cohort, options.genes)
    ).height:
        result.tables["genes"], result.figures[altered_genes.KEY] = genes, altered_genes.bars(cohort, genes)
    if not (options.outcomes and len(cohort)):
        return result
    context.progress(0.5, "Estimating survival", result)
    return subgroup_outcomes.with_curves(result, context, options)


def _usual_variables(whole: Cohort, where: tuple[str, ...], gene_count: int) -> list[Variable]:
    offered = [whole.variables[name] for name in choices.variables()(whole, {})]
    # Genes are kept with the most often altered first.
    named = variable_order.worth_showing(
        [variable.name for variable in offered if variable.block == "mutation"]
    )
    genes = [whole.variables[name] for name in named[:gene_count]]
    others = [variable for variable in offered if variable.block not in (*GENOMIC_BLOCKS, "variant")]
    others.sort(key=lambda v: (v.block in ("expression", "feature"), len(v.levels) > 30, v.name))
    others = list(dict.fromkeys([*variable_order.first_table(others[:_SEARCHED]), *others]))
    informative = (v for v in others if whole.column(v.name).drop_nulls().n_unique() > 1)
    usual = [variable for variable, _ in zip(informative, range(USUAL_CHARTS - len(genes)), strict=False)]
    filtered = [
        v
        for v in filters.variables_in(whole, where)
        if v.kind in ("number", "category") and v.role != "identifier"
    ]
    return list(dict.fromkeys([*usual, *genes, *filtered]))


def _chart(context: Context, variable: Variable) -> Figure:
    """A chart ignores the filters on its own variable, so that its other bars stay there to be clicked."""
    whole = context.cohort.whole()
    others = [text for text in context.filters if filters.variables_in(whole, [text]) != [variable]]
    reachable = context.cohort if len(others) == len(context.filters) else filters.apply(whole, others)
    draw = distributions.level_bars if variable.kind == "category" else distributions.histogram
    return draw(variable, context.cohort, reachable, others, len(others) < len(context.filters))


def _describe(cohort: Cohort, variable: Variable) -> dict[str, Any]:
    column = cohort.column(variable.name)
    if not column.count():
        summary = ""
    elif variable.kind == "category":
        counts = np.bincount(cohort.codes(variable.name) + 1)[1:]
        summary = wording.listing(
            (f"{variable.levels[code]} {n:,}" for code, n in enumerate(counts) if n), most=6
        )
    else:
        low, median, high = np.nanquantile(cohort.numbers(variable.name), [0.25, 0.5, 0.75])
        summary = f"median {wording.number(median)}, IQR {wording.interval(low, high, None)}"
    return {
        "variable": variable.name,
        "label": variable.label,
        "n": column.count(),
        "missing": column.null_count(),
        "summary": summary,
    }


ANALYSIS = Analysis(
    title="Cohort overview",
    purpose="A chart and a summary of each variable.",
    options=OverviewOptions,
    compute=compute,
    allows_no_patients=True,
    example_options={"variables": ["arm", "age", "KRAS"]},
)
