"""Variables whose values show that they were not known at baseline, whatever they are called."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import responses, statuses
from cohortlens.data.meaning.vocabulary import TERMS, words
from cohortlens.data.variables import Variable

Floats = NDArray[np.float64]
# Chance gives a group so late a first death this seldom, so 100 variables raise no false alarm.
_SELDOM = 1e-4
_FEWEST = 8
# A study may leave out deaths in the first weeks. So few events are no sign of a later measurement.
_EARLY_SHARE = 0.05
_MOST_LEVELS = 8
# Another event's time equals the follow-up time of those who did not have that event.
_EQUAL_SHARE = 0.15
_TELLS, _RESTATES = 0.85, 0.95
# No marker that is known at baseline has such a rank correlation with the time to an event.
_GROWS = 0.8


def mark_suspects(
    draft: Draft, candidates: list[Variable], followed: dict[str, tuple[Floats, Floats]]
) -> None:
    """`followed` has each endpoint's times and events. The first is the one that tells who lived."""
    # Numbers first, since a status is found by its time.
    for variable in sorted(candidates, key=lambda variable: variable.kind != "number"):
        if why := _why(draft, variable, followed):
            draft.amend(variable.name, role="after_baseline")
            known = Choice("It was known at baseline", {"columns": {variable.name: {"role": "baseline"}}})
            text = f"{variable.name} counts as measured after baseline: {why}."
            draft.findings.append(Finding("timing", text, (variable.name,), choices=(known,)))


def _why(draft: Draft, variable: Variable, followed: dict[str, tuple[Floats, Floats]]) -> str:
    column = draft.columns[variable.name]
    if variable.kind == "number":
        for name, (time, event) in followed.items():
            if _often_equal(column, time):
                return f"it often equals the follow-up time of {name}, as another event's time does"
            if _grows_with(column.to_numpy(), time, event):
                return f"it grows with the follow-up time of {name}, as a count of doses or visits does"
        return ""
    if not 2 <= len(variable.levels) <= _MOST_LEVELS:
        return ""
    if not re.search(rf"\b({TERMS['after_baseline'].unless})\b", words(f"{variable.name} {variable.label}")):
        if responses.are_responses(variable.levels):
            return "its values are responses to treatment"
        if _are_outcomes(variable.levels):
            return "its values describe the patient's outcome"
    for time, event in list(followed.values())[:1]:
        codes = column.to_physical().to_numpy()
        if len(variable.levels) == 2 and (other := _its_time(draft, codes, time)):
            return f"it tells whether {other} comes before the end of follow-up"
        known = ~np.isnan(time + event + codes)
        sides = [codes[known & (event == side)] for side in (0, 1)]
        if len(variable.levels) == 2 and _apart(sides) >= _RESTATES:
            return "it reveals who had the event"
        for code, level in enumerate(variable.levels):
            if early := _events_before_the_first(codes[known] == code, time[known], event[known] == 1):
                return (
                    f"no patient with “{level}” had an event until {early:,} others had, as if they had "
                    "to survive to get it"
                )
    return ""


def _its_time(draft: Draft, codes: Floats, time: Floats) -> str | None:
    """The later time that a flag is the status of."""
    for name in sorted(
        v.name for v in draft.variables.values() if v.kind == "number" and not v.known_at_baseline
    ):
        other = draft.columns[name].to_numpy()
        known = ~np.isnan(other + time + codes)
        sides = [codes[known & side] for side in (other < time, other >= time)]
        if _apart(sides) >= _TELLS:
            return name
    return None


def _apart(sides: list[Floats]) -> float:
    """How much more often a flag is set on one side than on the other."""
    return abs(sides[0].mean() - sides[1].mean()) if min(map(len, sides)) >= _FEWEST else 0


def _grows_with(values: Floats, time: Floats, event: Floats) -> bool:
    """Among patients with an event, as the year of diagnosis goes with the others' follow-up too."""
    rows = pl.DataFrame({"value": values, "time": time}).filter(~np.isnan(values + time) & (event == 1))
    if rows.height < 3 * _FEWEST:
        return False
    # An even spread of the times, whatever the order of the rows.
    rows = rows.sort("time", "value").gather_every(rows.height // 2000 + 1) if rows.height > 2000 else rows
    return rows.select(pl.corr("value", "time", method="spearman").fill_nan(0)).item() >= _GROWS


def _are_outcomes(levels: tuple[str, ...]) -> bool:
    """Both sides of death or of recurrence. Metastases, present or not, can be known at diagnosis."""
    if not all(map(statuses.alternatives, levels)):
        return False
    facts = {fact for level in levels for part in statuses.alternatives(level) for fact in part.items()}
    is_ill = facts & {("disease", "present"), ("disease", "progressed"), ("disease", "local")}
    return ("dead", "yes") in facts or bool(is_ill and ("disease", "none") in facts)


def _often_equal(column: pl.Series, time: Floats) -> bool:
    values = column.to_numpy()
    equal = values[values == time]
    if len(equal) < max(_FEWEST, _EQUAL_SHARE * column.count()) or len(np.unique(equal)) < _FEWEST:
        return False
    ordered = np.sort(time)
    known = values[~np.isnan(values)]
    by_chance = (ordered.searchsorted(known, "right") - ordered.searchsorted(known)).sum() / len(time)
    return len(equal) > 4 * by_chance


def _events_before_the_first(member: NDArray[np.bool_], time: Floats, event: NDArray[np.bool_]) -> int:
    """How many others had an event before the group's first, if that is too many for its later hazard.

    A good prognosis lowers the hazard at all times. Immortal time makes it zero at first.
    """
    own = time[member & event]
    early = int(np.count_nonzero(event & (time < own.min()))) if len(own) >= _FEWEST / 2 else 0
    if early < max(_FEWEST, _EARLY_SHARE * int(event.sum())):
        return 0
    order = np.argsort(time[event], kind="stable")
    ends, is_own = time[event][order], member[event][order]
    inside, outside = (len(t) - np.sort(t).searchsorted(ends) for t in (time[member], time[~member]))
    is_later, at_risk = ends > own.min(), inside + outside
    # Mantel and Haenszel's hazard ratio, from the events after the group's first.
    expected = (inside / at_risk)[is_later & ~is_own].sum()
    ratio = (outside / at_risk)[is_later & is_own].sum() / (expected + 0.5)
    missed = np.log1p(ratio * inside[ends < own.min()] / outside[ends < own.min()]).sum()
    # The ratio rests on few events in a small group, so the count is negative binomial, not Poisson.
    log_chance = -(len(own) - 1) * np.log1p(missed / (len(own) - 1))
    return early if log_chance < np.log(_SELDOM) else 0
