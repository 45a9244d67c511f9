"""Datasets saved in the workspace. Each keeps its source tables and recipe, so it can be reviewed again."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from cohortlens.data import storage, workspace
from cohortlens.data.cohort import Cohort
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import Recipe, as_recipe
from cohortlens.data.table import Table
from cohortlens.data.variables import Variable
from cohortlens.data.workspace import Item, WorkspaceError

KIND = "dataset"
_TABLES = "tables"


def saved() -> list[Item]:
    """The datasets that the current user may open, latest first. Each body has `patients` and `variables`."""
    return workspace.items(KIND)


def find(id_or_name: str) -> Item | None:
    matches = [item for item in saved() if id_or_name in (item.id, item.name)]
    if len(matches) > 1:
        raise InputError(
            f"Several datasets are named {id_or_name}. Give an ID: {', '.join(m.id for m in matches)}."
        )
    return matches[0] if matches else None


def open_dataset(dataset_id: str) -> Cohort:
    item = workspace.get(KIND, dataset_id)
    return replace(_read(_folder(item), item.name), dataset_id=item.id, sources=(item.id,))


def save(
    cohort: Cohort, name: str | None = None, *, tables: Sequence[Table] = (), recipe: Recipe | None = None
) -> Cohort:
    """Save the whole cohort as a new dataset. With its `tables` and `recipe`, it can be reviewed again."""

    def write(folder: Path) -> None:
        storage.write_cohort(cohort, folder)
        if tables:
            storage.write_tables(tables, folder / _TABLES)

    body = _counts(cohort) | {"recipe": (recipe or Recipe()).as_dict(), "added": []}
    return open_dataset(workspace.create(KIND, (name or cohort.name).strip(), body, files=write).id)


def revise(dataset_id: str, cohort: Cohort, recipe: Recipe, name: str | None = None) -> Cohort:
    """Replace a dataset with a new reading of its tables. Stored scores carry over, patient by patient."""
    item, before = workspace.get(KIND, dataset_id), open_dataset(dataset_id)
    for added in item.body["added"]:
        if added in cohort.variables:
            raise InputError(
                f"{added} is a stored score of this dataset. Give the new variable another name."
            )
        cohort = _with_variable(cohort, before.variables[added], before.ids, before.column(added))
    return _rewrite(item, cohort, {"recipe": recipe.as_dict()}, name)


def add_variable(dataset_id: str, variable: Variable, ids: pl.Series, values: pl.Series) -> Cohort:
    """Store a value for each of these patients as a variable of the dataset. Other patients get none."""
    item, cohort = workspace.get(KIND, dataset_id), open_dataset(dataset_id)
    if variable.name == cohort.id_column or (
        variable.name in cohort.variables and variable.name not in item.body["added"]
    ):
        raise InputError(f"{cohort.name} already has a column {variable.name}. Choose another name.")
    added = list(dict.fromkeys([*item.body["added"], variable.name]))
    return _rewrite(item, _with_variable(cohort, variable, ids, values), {"added": added})


def rename(dataset_id: str, name: str) -> None:
    if not name.strip():
        raise InputError("A dataset needs a name.")
    workspace.update(KIND, dataset_id, lambda body: body, name=name.strip())


def sources_of(item: Item) -> tuple[list[Table], Recipe]:
    """The tables that a dataset was read from, and the choices made about them."""
    if not (_folder(item) / _TABLES).is_dir():
        raise InputError(f"{item.name} was saved without its source tables. Open the original files instead.")
    return storage.read_tables(_folder(item) / _TABLES), as_recipe(item.body["recipe"])


def _with_variable(cohort: Cohort, variable: Variable, ids: pl.Series, values: pl.Series) -> Cohort:
    values = (
        values.cast(pl.String).cast(pl.Enum(variable.levels))
        if variable.kind == "category"
        else values.cast(pl.Float64).fill_nan(None)
    )
    given = pl.DataFrame({"id": ids, "value": values})
    draft = Draft.of(cohort)
    draft.add(
        variable,
        draft.ids.to_frame("id").join(given, on="id", how="left", validate="1:1", maintain_order="left")[
            "value"
        ],
    )
    return draft.finish(cohort.name, simulated=cohort.simulated, row_noun=cohort.row_noun)


def _rewrite(item: Item, cohort: Cohort, changes: workspace.Body, name: str | None = None) -> Cohort:
    def write(folder: Path) -> None:
        storage.write_cohort(cohort, folder)
        if (_folder(item) / _TABLES).is_dir():
            shutil.copytree(_folder(item) / _TABLES, folder / _TABLES)

    def change(body: workspace.Body) -> workspace.Body:
        if body["fingerprint"] != item.body["fingerprint"]:
            raise InputError(f"{item.name} was changed elsewhere in the meantime. Try again.")
        return body | _counts(cohort) | changes

    workspace.update(KIND, item.id, change, name=name, files=write)
    return open_dataset(item.id)


def _counts(cohort: Cohort) -> workspace.Body:
    counts = {
        "patients": cohort.frame.height,
        "variables": len(cohort.variables),
        "row_noun": cohort.row_noun,
    }
    return counts | {"simulated": cohort.simulated, "fingerprint": cohort.fingerprint}


def _folder(item: Item) -> Path:
    assert item.folder
    return item.folder


@lru_cache(maxsize=6)
def _read(folder: Path, name: str) -> Cohort:
    """A folder never changes once written, so it can stand for the revision."""
    try:
        return storage.read_cohort(folder, name)
    except InputError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise WorkspaceError(
            f"The saved files of {name} are damaged or missing. Load its sources again."
        ) from error
