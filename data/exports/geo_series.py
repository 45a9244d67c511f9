"""A GEO series, whose samples often include normal tissue without saying whose it is."""

from dataclasses import replace

import polars as pl

from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table

_TISSUE = ("tissue", "tissue type", "sample type", "disease state", "disease", "histology", "source_name")
_NORMAL = (
    r"(?i)\bnormal($|[^-\w])|(non|para|peri)[- ]?(tumou?r|malignant|cancer|carcinoma|neoplastic)|adjacent|"
    r"\b(healthy|benign|nat$|uninvolved)"
)
# A subtype of breast cancer, and a karyotype of leukemia.
_TUMOR = r"(?i)normal[- ]?(breast[- ])?like|normal (karyotype|cytogen)|cytogenetically"


def reshape(tables: list[Table], recipe: Recipe) -> list[Table]:
    return [_tumors(t) if "series" in t.hints and recipe.population != "all" else t for t in tables]


def _tumors(table: Table) -> Table:
    is_normal = pl.repeat(False, table.frame.height, eager=True)
    for column in (names.column(table.frame, name) for name in _TISSUE):
        said = (column.str.contains(_NORMAL) & ~column.str.contains(_TUMOR)).fill_null(False)
        is_normal |= said & (not said.all())
    if not is_normal.any() or is_normal.all():
        return table
    text = f"Samples of normal tissue in {table.name} were left out ({is_normal.sum():,})."
    every = Choice(f"Keep all {len(is_normal):,} samples", {"population": "all"})
    finding = Finding("samples", text, choices=(every,))
    return replace(table, frame=table.frame.filter(~is_normal), findings=(*table.findings, finding))
