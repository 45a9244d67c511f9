"""Puts each table through the layouts that have a specification. Each leaves other tables as they are."""

from cohortlens.data.exports import (
    adam,
    annovar,
    biotab,
    cbioportal,
    gdc,
    gdc_cart,
    geo_series,
    redcap,
    seer,
    xena,
)
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table


def reshape(tables: list[Table], recipe: Recipe) -> list[Table]:
    for layout in (redcap, biotab, gdc_cart, gdc, xena, annovar, cbioportal):
        tables = layout.reshape(tables)
    for chosen in (geo_series, seer, adam):
        tables = chosen.reshape(tables, recipe)
    return tables
