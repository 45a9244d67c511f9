"""What reading found out about the columns that an analysis uses: its questions, and its rules."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from cohortlens.analytics.core.options import Options
from cohortlens.analytics.core.result import Result
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding

# The columns in which result tables name variables.
_NAMING = ("variable", "gene", "feature", "marker", "first", "second")
_MOST_NOTES = 12


def asked_for(cohort: Cohort, options: Options, where: Iterable[str]) -> set[str]:
    """The variables that the options and filters name."""
    names = {variable.name for variable in filters.variables_in(cohort, where)}
    for name, field in options.fields().items() if cohort.findings else ():
        value = getattr(options, name)
        if field.control.choices and value and name != "exclude":
            names.update(_variable(cohort, item) for item in (value if field.many else [value]))
    return names - {""}


def without_held(cohort: Cohort) -> Cohort:
    """Genes that wait for an answer still have values, which no default may pick up."""
    held = {
        name for question in cohort.questions if question.kind == "sequenced" for name in question.columns
    }
    if not held:
        return cohort
    kept = {name: v for name, v in cohort.variables.items() if held.isdisjoint((name, *v.sources))}
    return replace(cohort, variables=kept)


def shown_in(cohort: Cohort, result: Result) -> set[str]:
    named = (
        c for table in result.tables.values() for c in table if c.name in _NAMING and c.dtype == pl.String
    )
    return {*result.uses, *(name for column in named if cohort.findings for name in column.unique())}


def findings(cohort: Cohort, names: Iterable[str]) -> list[Finding]:
    """The rules applied to these variables, and the doubts that are about no column in particular."""
    general = [f for f in cohort.findings if not f.columns and (f.kind == "doubt" or f.choices)]
    own = [f for f in cohort.findings_on(names) if f.kind != "identifier"]
    return [finding for finding in (*general, *own) if not finding.is_open]


def notes(cohort: Cohort, names: Iterable[str]) -> list[str]:
    texts = list(dict.fromkeys(finding.text for finding in findings(cohort, names)))
    rest = (
        f"Data quality (`describe`) lists {len(texts) - _MOST_NOTES:,} more import rules for these variables."
    )
    return [*texts[:_MOST_NOTES], rest] if len(texts) > _MOST_NOTES + 1 else texts


def held_back(cohort: Cohort, result: Result) -> str:
    """For a result that lists variables, and so could have held these."""
    if not any(name in _NAMING for table in result.tables.values() for name in table.columns):
        return ""
    held = sorted(
        {name for question in cohort.questions if question.holds_columns for name in question.columns}
    )
    waiting = ", ".join(held[:6]) + ", …" * (len(held) > 6)
    return waiting and f"Not used until its question is answered in the review (see `describe`): {waiting}."


def _variable(cohort: Cohort, name: object) -> str:
    try:
        return cohort.variable(str(name)).name
    except InputError:
        return ""
