"""Cohorts that open by name. Each module here is one: its docstring describes it, `tables()` gives its
data, `RECIPE` says what they mean, and `SIMULATED` whether they were made up."""

import importlib
import importlib.metadata
import pkgutil
from dataclasses import replace
from functools import cache
from types import ModuleType

import polars as pl

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.assembly import build
from cohortlens.data.recipe import as_recipe


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def description(name: str) -> str:
    return module(name).__doc__ or ""


@cache
def load(name: str) -> Cohort:
    example = module(name)
    cohort, _ = build(example.tables(), as_recipe(example.RECIPE), name, example.SIMULATED)
    return replace(cohort, sources=(name,))


def shipped_with_lifelines(file_name: str) -> pl.DataFrame:
    """Found without importing lifelines, which takes seconds."""
    path = importlib.metadata.distribution("lifelines").locate_file(f"lifelines/datasets/{file_name}")
    return pl.read_csv(str(path), infer_schema=False, glob=False)
