"""Datasets saved in the workspace. Each keeps its source tables and recipe, so it can be reviewed again."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import orjson
import polars as pl

from cohortlens.data.cohort import Cohort, changes
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Recipe, as_recipe
from cohortlens.data.store import doubts, storage, workspace
from cohortlens.data.store.workspace import Item, WorkspaceError
from cohortlens.data.table import Table
from cohortlens.data.variables import Variable

KIND = "dataset"
FITTED = ("not used to fit", "used to fit")
_TABLES = "tables"
# A dataset as it was before its last review or update.
_EARLIER = "earlier dataset"


def saved() -> list[Item]:
    """The datasets that the current user may open, latest first. Each body has `patients` and `variables`."""
    return workspace.items(KIND)


def find(id_or_name: str) -> Item | None:
    items = saved()
    matches = [i for i in items if i.id == id_or_name] or [i for i in items if i.name == id_or_name]
    if len(matches) > 1:
        choices = "; ".join(map(_told_apart, matches))
        raise InputError(f"Several datasets are named {id_or_name}. Give an ID: {choices}.")
    return matches[0] if matches else None


def _told_apart(item: Item) -> str:
    when = time.strftime("saved %Y-%m-%d %H:%M", time.localtime(item.changed))
    size = f"{item.body['patients']:,} rows, {item.body['variables']:,} variables"
    return f"{item.id} ({', '.join([*item.body.get('sheets', ()), size, when])})"


def named(id_or_name: str) -> Item:
    if item := find(id_or_name):
        return item
    raise InputError(
        f"No saved dataset is named {id_or_name}. Saved: {listing(i.name for i in saved()) or 'none'}."
    )


def open_dataset(dataset_id: str) -> Cohort:
    item = workspace.get(KIND, dataset_id)
    return replace(
        _read(_folder(item), item.name, orjson.dumps(item.body["recipe"])),
        dataset_id=item.id,
        sources=(item.id,),
    )


def save(
    cohort: Cohort, name: str | None = None, *, tables: Sequence[Table] = (), recipe: Recipe | None = None
) -> Cohort:
    """Save the whole cohort as a new dataset. With its `tables` and `recipe`, it can be reviewed again."""

    def write(folder: Path) -> None:
        storage.write_cohort(cohort, folder)
        if tables:
            storage.write_tables(tables, folder / _TABLES)

    body = _counts(cohort) | {"recipe": (recipe or Recipe()).as_dict(), "added": [], "sheets": cohort.sheets}
    return open_dataset(workspace.create(KIND, (name or cohort.name).strip(), body, files=write).id)


def revise(
    dataset_id: str, revision: int, cohort: Cohort, name: str, tables: Sequence[Table], recipe: Recipe
) -> Cohort:
    """Replace a dataset with a new reading of it. Stored scores carry over, and `undo` goes back."""
    item, before = workspace.get(KIND, dataset_id), open_dataset(dataset_id)
    if item.revision != revision:
        raise InputError(f"{item.name} was changed since this review began. Save it as a copy, or cancel.")
    if added := item.body["added"]:
        if clash := next((column for column in added if column in cohort.variables), None):
            raise InputError(
                f"{clash} is a stored score of this dataset. Give the new variable another name."
            )
        rows = changes.rows_in(cohort, before)
        if 2 * rows.count() < len(rows):
            raise InputError(
                f"With these patients, stored values of {added[0]} would be lost. Save a copy instead."
            )
        stay = before.subset(rows.is_not_null().to_numpy())
        scores = {stay.variables[column]: stay.column(column) for column in added}
        cohort = _with_variables(cohort, cohort.ids.gather(rows.drop_nulls()), scores)
    name = name if name == item.name else free_name(name)
    with _keeping_the_earlier(item):
        return _rewrite(item, cohort, {"recipe": recipe.as_dict()}, name, tables)


def earlier(dataset_id: str) -> Item | None:
    return next(iter(workspace.items(_EARLIER, parent=dataset_id)), None)


def undo(dataset_id: str) -> Cohort:
    """Change places with the dataset as it was, so that this can be undone too."""
    item = workspace.get(KIND, dataset_id)
    if (before := earlier(dataset_id)) is None:
        raise InputError(f"{item.name} has no earlier version to go back to.")
    with _keeping_the_earlier(item):
        workspace.update(KIND, item.id, lambda _: before.body, files=partial(_link, before))
    return open_dataset(item.id)


@contextmanager
def _keeping_the_earlier(item: Item) -> Iterator[None]:
    obsolete = workspace.items(_EARLIER, parent=item.id)
    kept = workspace.create(_EARLIER, item.name, item.body, parent=item.id, files=partial(_link, item))
    try:
        yield
    except BaseException:
        obsolete = [kept]
        raise
    finally:
        for version in obsolete:
            workspace.delete(_EARLIER, version.id)


def _link(item: Item, folder: Path) -> None:
    """Saved files never change, so two items can share them."""
    shutil.copytree(_folder(item), folder, copy_function=os.link, dirs_exist_ok=True)


def add_score(
    dataset_id: str, variable: Variable, ids: pl.Series, values: pl.Series, *, fitted: pl.Series
) -> Cohort:
    """Store a value for each of these patients as a variable. Other patients get none.

    A second variable, "NAME fitted", marks the patients in `fitted`, on whom the score flatters itself.
    """
    item, cohort = workspace.get(KIND, dataset_id), open_dataset(dataset_id)
    score = replace(variable, block="score")
    marker = Variable(
        f"{variable.name} fitted",
        f"Used to fit {variable.label}",
        "category",
        block="score",
        levels=FITTED,
    )
    check_score_name(cohort, variable.name)
    marks = pl.Series(FITTED).gather(ids.is_in(fitted.implode()).cast(pl.UInt32))
    added = [*item.body["added"], variable.name, marker.name]
    return _rewrite(item, _with_variables(cohort, ids, {score: values, marker: marks}), {"added": added})


def check_score_name(cohort: Cohort, name: str) -> None:
    """A score replaces nothing, and variables are looked up in any case."""
    if not name:
        raise InputError("The score needs a name.")
    wanted = {name.casefold(), f"{name} fitted".casefold()}
    if taken := next((column for column in cohort.frame.columns if column.casefold() in wanted), None):
        raise InputError(f"{cohort.name} already has a column {taken}. Choose another name.")


def delete(dataset_id: str) -> None:
    """Remove a dataset for good, with what was saved under it and its copy in memory."""
    workspace.delete(KIND, dataset_id)
    _read.cache_clear()


def free_name(name: str) -> str:
    """`name`, with a number after it if another dataset has it."""
    taken = {item.name for item in saved()}
    return next(n for n in (name, *(f"{name} ({i})" for i in range(2, len(taken) + 3))) if n not in taken)


def rename(dataset_id: str, name: str) -> None:
    if not name.strip():
        raise InputError("A dataset needs a name.")
    workspace.update(KIND, dataset_id, lambda body: body, name=name.strip())


def sources_of(item: Item) -> tuple[list[Table], Recipe]:
    """The tables that a dataset was read from, and the choices made about them."""
    if not (_folder(item) / _TABLES).is_dir():
        raise InputError(f"{item.name} was saved without its source tables. Open the original files instead.")
    tables, recipe = storage.read_tables(_folder(item) / _TABLES), as_recipe(item.body["recipe"])
    # A table that the owner left out, such as the key to the patients' names, is not shared with the rest.
    withheld = () if item.owner == workspace.current_user.get() else recipe.skip_tables
    return [table for table in tables if table.name not in withheld], recipe


def _with_variables(cohort: Cohort, ids: pl.Series, given: dict[Variable, pl.Series]) -> Cohort:
    draft = Draft.of(cohort)
    rows = draft.ids.replace_strict(ids, range(len(ids)), default=None, return_dtype=pl.UInt32)
    for variable, values in given.items():
        if variable.kind == "category":
            draft.add(variable, values.cast(pl.String).cast(pl.Enum(variable.levels)).gather(rows))
        else:
            draft.add(variable, values.cast(pl.Float64).fill_nan(None).gather(rows))
    return draft.finish(cohort.name, simulated=cohort.simulated, row_noun=cohort.row_noun)


def _rewrite(
    item: Item, cohort: Cohort, fields: workspace.Body, name: str | None = None, tables: Sequence[Table] = ()
) -> Cohort:
    def write(folder: Path) -> None:
        storage.write_cohort(cohort, folder)
        if tables:
            storage.write_tables(tables, folder / _TABLES)
        elif (_folder(item) / _TABLES).is_dir():
            shutil.copytree(_folder(item) / _TABLES, folder / _TABLES)

    def change(body: workspace.Body) -> workspace.Body:
        if body["fingerprint"] != item.body["fingerprint"]:
            raise InputError(f"{item.name} was changed elsewhere in the meantime. Try again.")
        return body | _counts(cohort) | fields

    workspace.update(KIND, item.id, change, name=name, files=write)
    return open_dataset(item.id)


def _counts(cohort: Cohort) -> workspace.Body:
    sizes = {"patients": cohort.frame.height, "variables": len(cohort.variables)}
    return sizes | {name: getattr(cohort, name) for name in ("row_noun", "simulated", "fingerprint")}


def _folder(item: Item) -> Path:
    assert item.folder
    return item.folder


@lru_cache(maxsize=6)
def _read(folder: Path, name: str, recipe: bytes) -> Cohort:
    """A folder never changes once written, so it can stand for the revision."""
    try:
        cohort, version = storage.read_cohort(folder, name)
        if version == storage.FORMAT:
            return cohort
        return doubts.checked(cohort, folder, folder / _TABLES, as_recipe(orjson.loads(recipe)))
    except InputError:
        raise
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise WorkspaceError(
            f"The saved files of {name} are damaged or missing. Load its sources again."
        ) from error
