"""Puts each table through the layouts that have a specification. Each leaves other tables as they are."""

from cohortlens.data.exports import adam, gdc, redcap
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table


def reshape(tables: list[Table], recipe: Recipe) -> list[Table]:
    return gdc.reshape(adam.reshape(redcap.reshape(tables)))
