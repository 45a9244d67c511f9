"""A drug screen, whose rows are pairs of a cell line and a drug."""

from collections.abc import Sequence

import polars as pl

from cohortlens.data.cohort.drug_screens import annotations, columns, pairs, screen
from cohortlens.data.draft import Draft
from cohortlens.data.meaning import clinical, names
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.table import Table
from cohortlens.data.variables import CLINICAL_BLOCKS

_CATEGORIES = ("line", "line_id", "drug", "drug_id", "release", "tissue", "pathway", "target")
_NUMBERS = (*columns.RESPONSES, "top_dose")


def build(tables: Sequence[Table], recipe: Recipe) -> Draft:
    results = [table for table in tables if pairs.holds_responses(table)]
    table = pairs.combine(results)
    found = columns.find(table.frame.columns)
    ids = screen.labels(table.frame, found, "line") + " · " + screen.labels(table.frame, found, "drug")
    draft = Draft(ids.alias("line and drug"), notes=list(table.notes))
    recipe = _with_fixed_kinds(recipe, found)
    clinical.add_columns(draft, table, recipe)
    for other in tables:
        if other not in results and other.frame.height:
            annotations.join(draft, other, recipe)
        draft.tables[other.name] = "drug responses" if other in results else "features of lines or drugs"
    _describe(draft)
    return draft


def _with_fixed_kinds(recipe: Recipe, found: columns.Columns) -> Recipe:
    fixes = {found[role]: Correction(kind="category") for role in _CATEGORIES if role in found}
    fixes |= {
        found[role]: Correction(kind="number") for role in _NUMBERS if role in found and role != "response"
    }
    return recipe.model_copy(update={"columns": recipe.columns | fixes})


def _describe(draft: Draft) -> None:
    found = columns.find(draft.variables)
    for variable in list(draft.variables.values()):
        if variable.block not in CLINICAL_BLOCKS:
            continue
        if names.words(variable.name).split()[-1:] == ["id"]:
            draft.amend(variable.name, role="identifier")
        elif variable.kind == "number" and _varies_by_pair(draft, variable.name, found):
            draft.amend(variable.name, role="after_baseline")
    # A name's label comes last, as one column may be both name and ID.
    for role, name in sorted(found.items(), key=lambda item: item[0] in ("line", "drug")):
        draft.amend(name, label=columns.ROLES[role][0] or draft.variables[name].label)
        if role in ("line", "drug", "tissue", "pathway", "target"):
            draft.amend(name, role="baseline")


def _varies_by_pair(draft: Draft, name: str, found: columns.Columns) -> bool:
    rows = pl.DataFrame(
        {"value": draft.columns[name], **{u: draft.columns[found[u]] for u in ("line_id", "drug_id")}}
    )
    spread = pl.col("value").max() > pl.col("value").min()
    return all(rows.group_by(unit).agg(spread)["value"].any() for unit in ("line_id", "drug_id"))
