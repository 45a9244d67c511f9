"""Puts tables together as one row for each patient."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cohortlens.data import cells, clinical, names, outcomes
from cohortlens.data.draft import Draft
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table


def assemble(tables: Sequence[Table], recipe: Recipe) -> Draft:
    table = tables[0]
    key = recipe.patient_id or names.patient_column(table.frame.columns)
    ids = table.frame[key] if key else pl.int_range(1, table.frame.height + 1, eager=True).alias("row")
    draft = Draft(cells.text(ids))
    clinical.add_columns(draft, replace(table, frame=table.frame.drop(key or [])), recipe)
    clinical.find_arm(draft)
    outcomes.find_endpoints(draft)
    outcomes.choose_endpoints(draft, recipe.endpoints)
    clinical.correct(draft, recipe.columns)
    outcomes.mark_endpoint_columns(draft)
    return draft
