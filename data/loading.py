"""Sources in, one Cohort out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from cohortlens.data import examples, files
from cohortlens.data.cohort import Cohort, assembly
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import excel, grid
from cohortlens.data.recipe import Recipe, RecipeLike, as_recipe, overlay
from cohortlens.data.store import datasets
from cohortlens.data.table import Table

Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Reading:
    """What sources hold, before any choice is made about it. Examples and datasets bring their own recipe."""

    name: str
    tables: list[Table]
    recipe: Recipe
    simulated: bool = False
    # Whether a stored recipe knows its tables by their names.
    is_saved: bool = False
    # In an update, what became of the tables.
    notes: tuple[str, ...] = ()


def load(*sources: Source, sheets: Sequence[str] = (), recipe: RecipeLike = None) -> Cohort:
    """Read files, study folders, archives, examples and saved datasets as one cohort."""
    sheets = (sheets,) if isinstance(sheets, str) else tuple(sheets)
    if len(sources) == 1 and recipe is None and not sheets and isinstance(sources[0], str):
        if sources[0] in examples.names():
            return examples.load(sources[0])
        if not _exists(sources[0]) and (item := datasets.find(sources[0])):
            return datasets.open_dataset(item.id)
    return _built(sources, sheets, as_recipe(recipe))[0]


def load_and_save(*sources: Source, sheets: Sequence[str] = (), recipe: RecipeLike = None) -> Cohort:
    """Load into the workspace. The same data opened twice is saved once."""
    as_saved = len(sources) == 1 and recipe is None and not _exists(sources[0])
    if as_saved and (item := datasets.find(str(sources[0]))):
        return datasets.open_dataset(item.id)
    cohort, tables, chosen = _built(sources, sheets, as_recipe(recipe))
    twin = next((item for item in datasets.saved() if item.body["fingerprint"] == cohort.fingerprint), None)
    if twin:
        return datasets.open_dataset(twin.id)
    name = datasets.free_name(" + ".join(sheets) or cohort.name)
    return datasets.save(cohort, name, tables=tables, recipe=chosen)


def _built(
    sources: Sequence[Source], sheets: Sequence[str], recipe: Recipe
) -> tuple[Cohort, list[Table], Recipe]:
    reading = read(*sources, sheets=sheets)
    chosen = overlay(reading.recipe, recipe)
    cohort, _ = assembly.build(reading.tables, chosen, reading.name, reading.simulated)
    return replace(cohort, sources=tuple(map(str, sources)), sheets=tuple(sheets)), reading.tables, chosen


def from_frame(frame: Any, name: str = "data frame", recipe: RecipeLike = None) -> Cohort:
    """A cohort from a polars or pandas data frame."""
    if not isinstance(frame, pl.DataFrame):
        mixed = dict.fromkeys(frame.select_dtypes("object").columns, "string")
        frame = pl.from_pandas(frame.astype(mixed), include_index=frame.index.name is not None)
    return assembly.build([grid.from_frame(frame, name)], as_recipe(recipe), name)[0]


def read(*sources: Source, sheets: Sequence[str] = ()) -> Reading:
    if not sources:
        raise InputError(
            f"Give a file, a study folder, or one of the examples: {', '.join(examples.names())}."
        )
    parts = [_read_one(source, sheets) for source in dict.fromkeys(sources)]
    tables = [table for part in parts for table in part.tables]
    _check_sheets(sheets, tables, sources)
    if not tables:
        raise InputError(f"{parts[0].name} holds no table with a header and at least one row.")
    recipe = Recipe()
    for part in reversed(parts):
        recipe = overlay(recipe, part.recipe)
    # Recipes speak of tables by name, so no two may share one.
    taken = [table.name for table in tables]
    owners = [
        table.name if part.is_saved and part is parts[0] else part.name
        for part in parts
        for table in part.tables
    ]
    distinct = [
        f"{owner} {name}" if taken.count(name) > 1 and owner != name else name
        for owner, name in zip(owners, taken, strict=True)
    ]
    tables = [
        replace(table, name=name) for table, name in zip(tables, grid.column_names(distinct), strict=True)
    ]
    name = sheets[0] if len(sheets) == 1 else _name(parts)
    return Reading(name, tables, recipe, any(part.simulated for part in parts))


def _name(parts: list[Reading]) -> str:
    """After the first source that describes patients, as calls and matrices only add to it."""
    clinical = [part for part in parts if any(map(assembly.describes_patients, part.tables))] or parts[:1]
    first, *others = names.without_shared_ending([part.name for part in clinical])
    return " and ".join([first, *others] if len(others) < 2 else [first, f"{len(others)} more"])


def _read_one(source: Source, sheets: Sequence[str]) -> Reading:
    if isinstance(source, str) and source in examples.names():
        example = examples.module(source)
        return Reading(source, example.tables(), as_recipe(example.RECIPE), example.SIMULATED)
    if _exists(source):
        path = Path(source).expanduser()
        return Reading(files.stem(path), files.read(path, sheets), Recipe())
    if item := datasets.find(str(source)):
        return Reading(item.name, *datasets.sources_of(item), item.body["simulated"], is_saved=True)
    raise InputError(
        f"There is no file, folder, saved dataset or example named {source}. "
        f"The examples are {', '.join(examples.names())}."
    )


def _exists(source: Source) -> bool:
    # Unlike pathlib's, this one answers False for a name that no file could have.
    return os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111


def _check_sheets(sheets: Sequence[str], tables: list[Table], sources: Sequence[Source]) -> None:
    found = {table.hints.get("sheet", "").casefold() for table in tables}
    if missing := [sheet for sheet in sheets if sheet.casefold() not in found]:
        workbooks = [Path(s).expanduser() for s in sources if Path(s).suffix.lower() in excel.SUFFIXES]
        present = listing((name for path in workbooks for name in excel.sheet_names(path)), 20)
        raise InputError(
            f"No sheet named {missing[0]} holds a table. "
            + (f"The sheets are {present}." if present else "No source is a workbook.")
        )
