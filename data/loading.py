"""Sources in, one Cohort out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortlens.data import examples
from cohortlens.data.assembly import assemble
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.readers import excel
from cohortlens.data.recipe import RecipeLike, as_recipe
from cohortlens.data.table import Table


def load(*sources: str | os.PathLike[str], sheets: Sequence[str] = (), recipe: RecipeLike = None) -> Cohort:
    """Read files, study folders, archives, an example or a saved dataset as one cohort."""
    source = str(sources[0])
    if source in examples.names():
        return examples.load(source)
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no file or example named {source}.")
    if path.suffix in excel.SUFFIXES:
        tables = excel.read(path, sheets)
    elif path.suffix == ".parquet":
        tables = [Table(path.stem, pl.read_parquet(path))]
    else:
        tables = [
            Table(
                path.stem,
                pl.read_csv(path, infer_schema=False, separator="," if path.suffix == ".csv" else "\t"),
            )
        ]
    return replace(
        assemble(tables, as_recipe(recipe)).finish(path.stem), sources=(source,), sheets=tuple(sheets)
    )
