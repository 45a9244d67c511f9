"""Columns that could name a patient, by their content: whatever they are called, and in any language."""

import datetime
import re

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import vocabulary
from cohortlens.data.variables import Variable

_FEWEST = 8
_NEAR_UNIQUE = 0.9
_SERIAL = re.compile(r"(\w+ )?(no|nr|num|id)|s ?n|seq|serial( number)?|lfd nr|order|row")


def mark(draft: Draft, candidates: list[Variable]) -> None:
    for variable in candidates:
        if why := _why(draft, variable):
            draft.amend(variable.name, role="identifier")
            # Findings go onto slides, and some quote a column's values.
            draft.findings = [f for f in draft.findings if f.is_open or variable.name not in f.columns]
            admit = Choice("It does not identify anyone", {"columns": {variable.name: {"role": "baseline"}}})
            text = f"{variable.name} stays out of models, slides and exports: {why}."
            draft.findings.append(Finding("identifier", text, (variable.name,), choices=(admit,)))


def are_record_numbers(column: pl.Series) -> bool:
    """Whole numbers that hardly repeat, and are long and of one length, or run on as a counter's do."""
    numbers = column.drop_nulls()
    if (
        len(numbers) < _FEWEST
        or not (numbers.head(50) % 1 == 0).all()
        or any(vocabulary.says(term, column.name) for term in ("measure", "age"))
    ):
        return False
    low, high = numbers.quantile(0.05) or 0, numbers.quantile(0.95) or 0
    is_named = _SERIAL.fullmatch(vocabulary.words(column.name)) or "#" in column.name
    if (low < 1000 and not is_named) or not (numbers % 1 == 0).all() or (numbers % 10 == 0).all():
        return False
    distinct = numbers.n_unique()
    is_counter = distinct == len(numbers) and high - low <= 2 * distinct
    is_long = (low >= 100_000 and high < 1e18) or (low >= 10_000 and (bool(is_named) or high < 100_000))
    return is_counter or (is_long and distinct >= _NEAR_UNIQUE * len(numbers))


def _why(draft: Draft, variable: Variable) -> str:
    column = draft.columns[variable.name]
    if variable.name in draft.awaits or (count := column.count()) < _FEWEST:
        return ""
    if variable.kind == "number":
        return "it looks like a record number" * (not variable.unit and are_record_numbers(column))
    if variable.kind == "date":
        return "it looks like a date of birth" * _are_birth_dates(draft, column)
    if variable.kind == "text":
        return "few patients share a value of it" * (column.n_unique() > count / 2)
    return "few patients share a value of it" * (len(variable.levels) >= _NEAR_UNIQUE * count)


def _are_birth_dates(draft: Draft, dates: pl.Series) -> bool:
    """They mirror the ages, or lie decades before the cohort's other dates."""
    years = dates.dt.year()
    others = [v.name for v in draft.variables.values() if v.kind == "date" and draft.columns[v.name].count()]
    latest = max(draft.columns[name].dt.year().quantile(0.5) or 0 for name in others)
    middle, spread = years.quantile(0.5) or 0, (years.quantile(0.75) or 0) - (years.quantile(0.25) or 0)
    for age in (
        draft.columns[v.name] for v in draft.variables.values() if v.concept == "age" and v.kind == "number"
    ):
        if (pl.select(pl.corr(age, years)).item() or 0) < -0.8:
            return True
    if any(
        vocabulary.says(term, dates.name)
        for term in ("start_date", "randomization_date", "death_date", "last_seen_date")
    ):
        return False
    return latest - middle >= 20 or (datetime.date.today().year - middle >= 40 and spread >= 5)
