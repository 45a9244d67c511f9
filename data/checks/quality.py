"""Values that cannot be right, listed by patient."""

import re
from dataclasses import dataclass

import polars as pl

from cohortlens.data.cohort import Cohort
from cohortlens.data.draft import Draft
from cohortlens.data.meaning import names
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint, Variable

_ENDS_BY_DEATH = ("PFS", "DFS", "RFS", "EFS", "TTP", "DSS", "DMFS")
# Times rounded to a tenth of a month, or to a day, may differ by this much and mean the same moment.
_ROUNDING_DAYS = 3
_RANGES = (
    (r"^(b?age|diagnosis age)( |$)", 0, 120),
    (r"\becog", 0, 5),
    (r"karno|\bkps\b", 0, 100),
    (r"^(patient )?(weight|height|bmi)( kg| cm)?$|\b(tumou?r size|tmb|pack years)\b", 0, float("inf")),
)


@dataclass(frozen=True)
class Problem:
    what: str
    patients: pl.Series
    values: pl.Series


def problems(cohort: Cohort) -> list[Problem]:
    return time_problems(cohort) + [
        found for v in cohort.variables.values() if (found := _out_of_range(cohort, v))
    ]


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
    """Notes travel into exports, so they count patients and leave naming them to `describe`."""
    if not draft.endpoints and not any(variable.kind == "date" for variable in draft.variables.values()):
        return
    for problem in time_problems(draft.view()):
        draft.notes.append(
            f"{problem.what} for {len(problem.patients):,} of the patients. "
            "The data-quality card (`describe`) lists them."
        )


def note_mixed_units(draft: Draft, study: str) -> None:
    for endpoint in draft.endpoints.values():
        if draft.variables[endpoint.time].kind == "number":
            times = pl.DataFrame({"study": draft.columns[study], "time": draft.columns[endpoint.time]})
            medians = times.group_by("study").median().drop_nulls().sort("time").rows()
            if medians and medians[-1][1] > 10 * medians[0][1] > 0:
                note = (
                    f"{endpoint.time} is over ten times as long in {medians[-1][0]} as in {medians[0][0]}. "
                    "Check that the cohorts use the same unit."
                )
                draft.notes.append(note)
                draft.amend(endpoint.time, note=note)


def _outlasts(cohort: Cohort, shorter: Endpoint, survival: Endpoint) -> pl.Series:
    if not (shorter.unit and survival.unit):
        return (cohort.column(shorter.time) > cohort.column(survival.time)) & (shorter.unit == survival.unit)
    days = [cohort.column(endpoint.time) * DAYS_IN[endpoint.unit] for endpoint in (shorter, survival)]
    return days[0] > days[1] + (0 if shorter.unit == survival.unit else _ROUNDING_DAYS)


def _out_of_range(cohort: Cohort, variable: Variable) -> Problem | None:
    if (
        variable.kind != "number"
        or variable.block not in CLINICAL_BLOCKS
        or variable.unit in ("days", "months")
    ):
        return None
    for pattern, low, high in _RANGES:
        if re.search(pattern, names.words(variable.name)):
            values = cohort.column(variable.name)
            what = f"{variable.name} is " + (
                f"outside {low} to {high}" if high < float("inf") else "negative"
            )
            return _problem(cohort, what, ~values.is_between(low, high), values)
    return None


def _problem(cohort: Cohort, what: str, affected: pl.Series, values: pl.Series) -> Problem | None:
    return Problem(what, cohort.ids.filter(affected), values.filter(affected)) if affected.any() else None
