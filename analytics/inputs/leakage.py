"""Finding the features that give the outcome away, by their behaviour and under any name."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.inputs.sample import Sample, SurvivalSample
from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.testing.group_tests import ranks
from cohortlens.analytics.methods.validation import leakage
from cohortlens.data.cohort import endpoints
from cohortlens.data.variables import Variable

SEPARATES = 0.98  # An AUC that a true baseline marker hardly ever reaches alone.
RESTATES = 0.97  # A correlation that the outcome reaches with itself in another unit, or rounded.
_MANY = 200
_MARKS_TIME = SEPARATES - 0.05  # A lower AUC, since an event at the very end of follow-up looks censored.
_RECORDING_TELLS = SEPARATES - 0.03  # A lower AUC, since a column kept for one class still has some gaps.
_FAINT_TREND = 0.2  # A gene less correlated than this is far from either limit, and is passed over.
_LEVELS_EXPLAIN = 0.5  # Of the variance, held out: many small levels separate any classes in sample.


def find_leaks(
    variables: Sequence[Variable],
    values: Floats,
    target: Target,
    groups: Sequence[tuple[str, Ints]] = (),
    within_limit: float = RESTATES,
) -> dict[str, str]:
    """{name: why}. Each of `groups` is a title and codes from 0, such as drugs, to look within as well."""
    found = {}
    for index in (
        _suspects(values, target) if len(variables) > _MANY and not groups else range(len(variables))
    ):
        variable, column = variables[index], values[:, index]
        if why := _why(variable, column, target) or _within(variable, column, target, groups, within_limit):
            found[variable.name] = why
    return _statuses(variables, values, target, found) | found if target.task == "survival" else found


def as_recorded(sample: Sample, target: Target) -> Target:
    """The target to look for leaks against. Other columns count time from its origin, not from a landmark."""
    if not isinstance(sample, SurvivalSample) or not sample.landmark:
        return target
    return Target.survival(endpoints.follow_up(sample.cohort, sample.endpoint)[0], sample.event)


def leak_note(variable: Variable, why: str) -> str:
    return f"{variable.name} was left out, because it reveals the outcome (data leakage): {why}."


def _suspects(values: Floats, target: Target) -> list[int]:
    """Among thousands of genes, only those with gaps, few values or a clear trend need a closer look."""
    centred = values - values.mean(axis=0)
    outcomes = np.column_stack([target.event, ranks(target.y)])
    outcomes = outcomes - outcomes.mean(axis=0)
    sizes = np.outer(np.sqrt(np.einsum("ij,ij->j", centred, centred)), np.linalg.norm(outcomes, axis=0))
    trend = np.abs(centred.T @ outcomes / np.maximum(sizes, 1e-300)).max(axis=1)
    whole = (values[:20] == np.round(values[:20])).all(axis=0)
    return np.flatnonzero(~(trend < _FAINT_TREND) | whole).tolist()


def _why(variable: Variable, column: Floats, target: Target) -> str:
    known = ~np.isnan(column)
    if target.task != "number" and (why := _tells_class(variable, column, known, target)):
        return why
    if target.task == "class":
        return ""
    what = "the outcome" if target.task == "number" else "the follow-up time"
    for rows in (known, known & target.event) if target.task == "survival" else (known,):
        if rows.sum() < leakage.FEWEST:
            continue
        if variable.kind == "number":
            strength = leakage.correlation(column[rows], target.y[rows])
        else:
            strength = (
                max(leakage.explained_by_levels(column[rows].astype(np.int64), target.y[rows]), 0) ** 0.5
            )
        if strength >= RESTATES:
            return f"its correlation with {what} is {wording.number(strength, 2)}"
    if target.task == "survival" and _is_a_time(variable, column, target):
        return "it is always on one side of the follow-up time, like the time of another event"
    return ""


def _is_a_time(variable: Variable, column: Floats, target: Target) -> bool:
    known = ~np.isnan(column)
    return (
        variable.kind == "number" and bool(known.any()) and leakage.bounded_by(column[known], target.y[known])
    )


def _statuses(
    variables: Sequence[Variable], values: Floats, target: Target, found: dict[str, str]
) -> dict[str, str]:
    """The status that goes with another event's time: it says whether that time ends before follow-up."""
    statuses = {}
    for time, times in zip(variables, values.T, strict=True):
        if time.name not in found or not _is_a_time(time, times, target):
            continue
        for variable, column in zip(variables, values.T, strict=True):
            if variable.block != time.block:
                continue
            known = ~np.isnan(column + times)
            if leakage.separation(column[known], (times < target.y)[known]) >= _MARKS_TIME:
                statuses[variable.name] = f"it tells whether {time.name} comes before the end of follow-up"
    return statuses


def _tells_class(variable: Variable, column: Floats, known: Bools, target: Target) -> str:
    what = "the classes" if target.task == "class" else "events from censorings"
    if not known.all() and leakage.separation(known.astype(float), target.event) >= _RECORDING_TELLS:
        return f"whether it was recorded at all separates {what}"
    values, positive = column[known], target.event[known]
    if variable.kind == "category" and known.any():
        codes = values.astype(np.int64)
        if leakage.explained_by_levels(codes, positive.astype(float)) < _LEVELS_EXPLAIN:
            return ""
        values = leakage.level_means(codes, positive.astype(float))
    area = leakage.separation(values, positive)
    return f"alone it separates {what} (AUC {wording.number(area, 2)})" if area >= SEPARATES else ""


def _within(
    variable: Variable, column: Floats, target: Target, groups: Sequence[tuple[str, Ints]], limit: float
) -> str:
    for title, codes in groups if variable.kind == "number" else ():
        rows = ~np.isnan(column) & (codes >= 0)
        if (strength := leakage.correlation(column[rows], target.y[rows], codes[rows])) >= limit:
            return f"within each {title}, its correlation with the outcome is {wording.number(strength, 2)}"
    return ""
