"""A drug screen as it was measured, and the genes that go with sensitivity."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.drug_response import options as offered
from cohortlens.analytics.features.drug_response.biomarkers import Markers, find_markers
from cohortlens.analytics.features.drug_response.figures import measured
from cohortlens.analytics.features.drug_response.options import DrugOptions
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs, known_columns, measured_pairs
from cohortlens.data.errors import InputError
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

MOST_LISTED_TESTS = 5000
_ADD_GENES = "To test genes against drugs, open the screen together with a table of each line's mutations."
_ADD_PATHWAYS = "To filter and compare by pathway, add a table of each drug's target and pathway."


class DrugScreenOptions(DrugOptions):
    drugs: Annotated[
        tuple[str, ...],
        Control("Drugs", "Keep only these drugs.", offered.drugs, "all", repeated=True, narrows=True),
    ] = ()
    drug: Annotated[
        str | None,
        Control("Waterfall of", "The drug whose lines are drawn.", offered.drugs, "the top finding"),
    ] = None
    gene: Annotated[
        str | None,
        Control(
            "Color by",
            "A gene or other feature that colors the waterfall.",
            offered.features,
            "the top gene",
        ),
    ] = None


def compute(context: Context, options: DrugScreenOptions) -> Result:
    pairs = measured_pairs(context, options, options.drugs)
    markers = context.cached(
        ["markers", options.model_dump(exclude={"drug", "gene", "picked"})], lambda: find_markers(pairs)
    )
    drug, gene = _drawn(pairs, markers, options)
    rows = _rows(pairs)
    figures = {"distribution": measured.distribution(pairs)}
    tables = {"drugs": _by_drug(pairs, rows), "lines": _lines_of(pairs, drug)}
    for role, key in (("tissue", "histology"), ("pathway", "pathway")):
        if (variable := pairs.screen.variable(role)) and (boxes := measured.boxes(pairs, variable, key)):
            figures[key], tables[key] = boxes, _by_level(pairs, rows, variable, key)
    if heatmap := measured.heatmap(pairs):
        figures["heatmap"] = heatmap
    median = float(np.median(pairs.y))
    size = f"{pairs.size}, with a median {pairs.response.label} of {wording.number(median)}."
    # A slide's finding is about what its figure shows, and these show no gene.
    figures = {key: replace(figure, finding=f"{figure.title}: {size}") for key, figure in figures.items()}
    of_drug, of_genes = _drug_finding(pairs, markers, drug, gene), markers.finding(pairs) if markers else ""
    figures["waterfall"] = replace(measured.waterfall(pairs, drug, gene), finding=of_drug)
    notes = [pairs.extrapolation_note(), "" if markers else _why_no_tests(pairs)]
    if "pathway" not in pairs.screen.columns:
        notes.append(_ADD_PATHWAYS)
    if markers:
        figures["volcano"] = replace(markers.volcano(pairs), finding=of_genes)
        tables["genes"] = markers.tests.drop("variable").head(max(MOST_LISTED_TESTS, markers.found))
        if tables["genes"].height < markers.tests.height:
            notes.append(f"The table of genes lists the {tables['genes'].height:,} strongest tests.")
    return pairs.sample.result(
        headline=f"{size} {of_drug if options.drug or options.gene else of_genes}".strip(),
        claims_finding=bool(markers.found) if markers else None,
        summary={
            "lines": len(pairs.lines),
            "drugs": len(pairs.drugs),
            "median": median,
            "extrapolated": pairs.above_top_dose.mean(),
            "tests": markers.tests.height if markers else 0,
            "found": markers.found if markers else 0,
        },
        figures=figures,
        tables=tables,
        notes=filter(None, [*notes, *context.cohort.notes]),
        methods="One value for each line and drug; a drug is one ID in one release. "
        f"{markers.methods if markers else ''}".strip(),
    )


def _drug_finding(pairs: MeasuredPairs, markers: Markers | None, drug: int, gene: Variable | None) -> str:
    name, y = pairs.drugs.labels[drug], pairs.y[pairs.drugs.index == drug]
    median = f"a median {pairs.response.label} of {wording.number(float(np.median(y)))}"
    tested = markers.finding_on(pairs, name, gene) if markers and gene else ""
    return f"{name} has {median} in {wording.count(len(y), 'line')}. {tested}".strip()


def _why_no_tests(pairs: MeasuredPairs) -> str:
    if all(variable.block in CLINICAL_BLOCKS for variable in pairs.screen.descriptions):
        return _ADD_GENES
    return "No gene could be tested: a test needs three lines with the alteration and three without."


def _drawn(
    pairs: MeasuredPairs, markers: Markers | None, options: DrugScreenOptions
) -> tuple[int, Variable | None]:
    """The waterfall's drug and gene. What was not chosen comes from the strongest test of what was."""
    gene = pairs.sample.cohort.variable(options.gene) if options.gene else None
    if gene and (gene.kind not in ("number", "category") or len(gene.levels) > 12):
        raise InputError(f"{gene.label} cannot color the lines. Choose a number, or up to 12 categories.")
    drug = pairs.drugs.find(options.drug) if options.drug else None
    if markers:
        tests = markers.tests.filter(
            pl.lit(True) if drug is None else pl.col("drug") == pairs.drugs.labels[drug],
            pl.lit(True) if gene is None else pl.col("variable") == gene.name,
        )
        if tests.height:
            return pairs.drugs.find(tests["drug"][0]), pairs.sample.cohort.variable(tests["variable"][0])
    return pairs.most_varied_drug if drug is None else drug, gene


def _rows(pairs: MeasuredPairs) -> pl.DataFrame:
    places = {"line": pairs.lines.index, "drug": pairs.drugs.index}
    return pl.DataFrame({**places, "y": pairs.y, "extrapolated": pairs.above_top_dose})


def _spread() -> list[pl.Expr]:
    y = pl.col("y")
    return [
        y.median().alias("median"),
        y.quantile(0.25, "linear").alias("lower_quartile"),
        y.quantile(0.75, "linear").alias("upper_quartile"),
        pl.col("extrapolated").mean().alias("share_extrapolated"),
    ]


def _by_drug(pairs: MeasuredPairs, rows: pl.DataFrame) -> pl.DataFrame:
    spread = rows.group_by("drug").agg(pl.len().alias("lines"), *_spread()).sort("drug").drop("drug")
    about = {role: pairs.of_drugs(role) for role in ("target", "pathway")}
    table = pl.DataFrame({"drug": pairs.drugs.labels, **about}).hstack(spread)
    return known_columns(table.sort("median", maintain_order=True))


def _by_level(pairs: MeasuredPairs, rows: pl.DataFrame, variable: Variable, key: str) -> pl.DataFrame:
    levels = pairs.sample.cohort.column(variable.name).alias(key)
    counts = [pl.col(unit).n_unique().alias(f"{unit}s") for unit in ("line", "drug")]
    table = rows.with_columns(levels).drop_nulls(key).group_by(key).agg(*counts, *_spread()).sort(key)
    return known_columns(table.with_columns(pl.col(key).cast(pl.String)))


def _lines_of(pairs: MeasuredPairs, drug: int) -> pl.DataFrame:
    order = measured.rows_by_response(pairs, drug)
    table = pl.DataFrame(
        {
            "line": pl.Series(pairs.lines.labels).gather(pairs.lines.index[order]),
            "drug": pairs.drugs.labels[drug],
            "response": pairs.y[order],
            "sd_from_drug_mean": pairs.z_scores[order],
            "extrapolated": pairs.above_top_dose.gather(order),
        }
    )
    return known_columns(table)


ANALYSIS = Analysis(
    title="Drug screen",
    purpose="Explore a cell-line screen, and test genes for association with drug sensitivity.",
    options=DrugScreenOptions,
    compute=compute,
    example="simulated-screen",
)
