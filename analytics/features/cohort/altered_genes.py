"""How often each gene is altered in the filtered patients, as a table and as bars that filter."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.distributions import LEAST_WIDTH
from cohortlens.analytics.figures.figure import Figure, link, text
from cohortlens.analytics.inputs.genes import gene_variables, most_altered
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError

KEY = "altered genes"
_MOST_LISTED, _MOST_DRAWN = 50, 12


def frequencies(cohort: Cohort, genes: Sequence[str]) -> pl.DataFrame:
    """A row for each kind of alteration of these genes, or of the most often altered; commonest first."""
    known = {gene.casefold(): kinds for gene, kinds in gene_variables(cohort).items()}
    if unknown := [gene for gene in genes if gene.casefold() not in known]:
        raise InputError(f"This dataset has no alterations of a gene named '{unknown[0]}'.")
    chosen = dict.fromkeys(gene.casefold() for gene in genes or most_altered(cohort, _MOST_LISTED))
    names = [variable.name for gene in chosen for variable in known[gene].values()]
    counts = np.array([np.bincount(cohort.codes(name) + 1, minlength=3) for name in names]).reshape(-1, 3)
    table = pl.DataFrame(
        {
            "variable": pl.Series(names, dtype=pl.String),
            "altered": counts[:, 2],
            "profiled": counts[:, 1:].sum(axis=1),
        }
    )
    table = table.with_columns(percent=(100 * pl.col("altered") / pl.col("profiled")).fill_nan(None))
    return table.sort("altered", "variable", descending=[True, False])


def bars(cohort: Cohort, table: pl.DataFrame) -> Figure:
    drawn = table[:_MOST_DRAWN]
    variables = [cohort.variable(name) for name in drawn["variable"]]
    places, shares = list(range(drawn.height)), drawn["percent"].fill_null(0)
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": shares.to_list(),
        "y": places,
        "marker": {"color": theme.BLUE},
        "text": [
            f"{altered:,} of {profiled:,} ({percent:.0f}%)" if profiled else "not profiled"
            for _, altered, profiled, percent in drawn.rows()
        ],
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "hoverinfo": "none",
        "customdata": [[filters.condition(v.name, "=", v.levels[1])] for v in variables],
        "meta": link(where=["$0"]),
    }
    layout = {
        "showlegend": False,
        "hovermode": "y",
        "font": {"size": 11},
        "margin": {"l": 60, "r": 112, "t": 4, "b": 4},
        "xaxis": {"visible": False, "fixedrange": True, "range": [0, max([1, *shares])]},
        "yaxis": {
            "tickvals": places,
            "ticktext": [text(variable.label, 22, 1) for variable in variables],
            "range": [max(drawn.height, 6) - 0.5, -0.5],
            "ticks": "",
            "ticklabelstandoff": 4,
            "fixedrange": True,
        },
    }
    caption = "Of the patients who were profiled for each gene."
    return Figure("Altered genes", [trace], layout, 250, "genes", caption, least_width=LEAST_WIDTH)
