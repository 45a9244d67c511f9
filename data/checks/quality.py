"""Values that cannot be right, listed by patient."""

import re
from dataclasses import dataclass

import polars as pl

from cohortlens.data.cohort import Cohort
from cohortlens.data.draft import Draft
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names, vocabulary
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint, Variable

_ENDS_BY_DEATH = ("PFS", "DFS", "RFS", "EFS", "TTP", "DSS", "DMFS")
# Times rounded to a tenth of a month, or to a day, may differ by this much and mean the same moment.
_ROUNDING_DAYS = 3


@dataclass(frozen=True)
class Problem:
    what: str
    patients: pl.Series
    values: pl.Series


def problems(cohort: Cohort) -> list[Problem]:
    named = (_named(cohort, finding) for finding in cohort.findings if finding.patients)
    ranges = (_out_of_range(cohort, variable) for variable in cohort.variables.values())
    return [*time_problems(cohort), *filter(None, (*ranges, *named))]


def _named(cohort: Cohort, finding: Finding) -> Problem | None:
    column = next((name for name in finding.columns if name in cohort.variables), None)
    values = cohort.column(column) if column else cohort.ids.clear(len(cohort))
    return _problem(cohort, finding.text, cohort.ids.is_in(finding.patients), values)


def time_problems(cohort: Cohort) -> list[Problem]:
    timed = {name: e for name, e in cohort.endpoints.items() if cohort.variables[e.time].kind == "number"}
    found = []
    for name, endpoint in timed.items():
        time = cohort.column(endpoint.time)
        found.append(_problem(cohort, f"{name} is negative, so it ends before it starts", time < 0, time))
        if endpoint.entry and cohort.variables[endpoint.entry].kind == "number":
            found.append(
                _problem(cohort, f"{name} ends before entry", time < cohort.column(endpoint.entry), time)
            )
        if name in _ENDS_BY_DEATH and "OS" in timed:
            found.append(
                _problem(cohort, f"{name} is longer than OS", _outlasts(cohort, endpoint, timed["OS"]), time)
            )
    dated = {names.words(v.name): v.name for v in cohort.variables.values() if v.kind == "date"}
    for text, start in dated.items():
        spellings = {re.sub(r"start|sdt$", word, text) for word in ("end", "stop", "edt")} - {text}
        for end in sorted(dated[spelling] for spelling in spellings & dated.keys()):
            ends = cohort.column(end)
            found.append(_problem(cohort, f"{end} is before {start}", ends < cohort.column(start), ends))
    return [problem for problem in found if problem]


def note_impossible_times(draft: Draft) -> None:
    if not draft.endpoints and not any(variable.kind == "date" for variable in draft.variables.values()):
        return
    for problem in time_problems(draft.view()):
        text = (
            f"{problem.what} for {len(problem.patients):,} of the patients. "
            "Data quality (`describe`) lists them."
        )
        draft.findings.append(Finding("impossible", text, (problem.values.name,)))


def _outlasts(cohort: Cohort, shorter: Endpoint, survival: Endpoint) -> pl.Series:
    if not (shorter.unit and survival.unit):
        return (cohort.column(shorter.time) > cohort.column(survival.time)) & (shorter.unit == survival.unit)
    days = [cohort.column(endpoint.time) * DAYS_IN[endpoint.unit] for endpoint in (shorter, survival)]
    return days[0] > days[1] + (0 if shorter.unit == survival.unit else _ROUNDING_DAYS)


def _out_of_range(cohort: Cohort, variable: Variable) -> Problem | None:
    if variable.kind != "number" or variable.block not in CLINICAL_BLOCKS:
        return None
    if not (possible := vocabulary.possible_range(variable.name, variable.unit)):
        return None
    (low, high), values = possible, cohort.column(variable.name)
    what = f"outside {low} to {high}" if high < float("inf") else "negative"
    return _problem(cohort, f"{variable.name} is {what}", ~values.is_between(low, high), values)


def _problem(cohort: Cohort, what: str, affected: pl.Series, values: pl.Series) -> Problem | None:
    return Problem(what, cohort.ids.filter(affected), values.filter(affected)) if affected.any() else None
