"""Each patient's time and event under one choice of an endpoint's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.data.checks import statuses, times
from cohortlens.data.draft import Draft, Plan
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import endpoints
from cohortlens.data.meaning.statuses import Coding
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.recipe import EndpointChoice
from cohortlens.data.values.units import DAYS_IN

_UNDATED = {
    "last_seen": "Use the date of last contact",
    "leave_out": "Leave them out",
    "censored": "They had no event",
}
# A doubt about so small a share of the events is not worth a question.
NEGLIGIBLE = 0.02


@dataclass
class FollowUp:
    time: pl.Series
    unit: str
    happened: pl.Series
    coding: Coding | None
    findings: list[Finding] = field(default_factory=list)

    @property
    def counts(self) -> str:
        known = self.time.is_not_null() & self.happened.is_not_null()
        median = self.time.filter(known).quantile(0.5, "linear") or 0
        return (
            f"{known.sum():,} patients, {self.happened.filter(known).sum():,} events, median time "
            f"{median:.4g} {self.unit}"
        ).strip()


def read_follow_up(
    draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice
) -> FollowUp:
    reading = _as_recorded(draft, name, plan, choice, chosen)
    if choice.deaths != "event" or (survival := overall_survival(draft, reading.unit)) is None:
        return reading
    died = (survival.happened & ~reading.happened).fill_null(False)
    return replace(reading, time=survival.time.zip_with(died, reading.time), happened=reading.happened | died)


def overall_survival(draft: Draft, unit: str) -> FollowUp | None:
    """Overall survival in this unit, if it is settled."""
    if not (known := draft.endpoints.get("OS")) or not known.event_values or known.time in draft.awaits:
        return None
    scale = DAYS_IN[known.unit] / DAYS_IN[unit] if unit and known.unit else 1
    died = statuses.happened(draft.columns[known.event], Coding(known.event_values, known.censored_values))
    return FollowUp(draft.columns[known.time] * scale, unit, died, None)


def _as_recorded(
    draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice
) -> FollowUp:
    blank = pl.repeat(None, len(draft.ids), dtype=pl.Float64, eager=True)
    dated = choice.event_dates or ()
    is_dated = _any([draft.columns[c].is_not_null() for c in dated], len(blank))
    is_undated = _any([draft.unknown[c] for c in dated if c in draft.unknown], len(blank))
    coding, findings = None, list[Finding]()
    if choice.event:
        has_dates = choice.start and not any(
            column in draft.awaits for column in (choice.start, choice.last_seen)
        )
        elapsed = (
            _elapsed(draft, choice.last_seen, choice.start, "days")
            if has_dates and choice.last_seen
            else None
        )
        status = statuses.Status(
            name, choice.event, choice.time or choice.last_seen or "", chosen, plan.is_named, elapsed
        )
        coding, findings = statuses.classed(draft, status)
        happened = (
            is_dated if coding.unclassed and dated else statuses.happened(draft.columns[choice.event], coding)
        )
        # A date of death outweighs a blank status.
        is_undated = happened.fill_null(False) & ~is_dated & bool(dated)
    else:
        is_undated |= _flagged_without_date(draft, name, dated, is_dated)
        is_undated &= draft.columns[dated[0]].is_null()
        happened = is_dated | (is_undated & (choice.undated != "censored"))
    if choice.time:
        time = blank if choice.time in draft.awaits else draft.columns[choice.time].cast(pl.Float64)
        return FollowUp(time, choice.unit or times.unit_of(draft, choice.time), happened, coding, findings)
    assert choice.last_seen
    unit = choice.unit or ("months" if choice.start else times.unit_of(draft, (*dated, choice.last_seen)[0]))
    seen = (choice.last_seen, *choice.also_seen)
    if any(column in draft.awaits for column in (choice.start, *dated, *seen)):
        return FollowUp(blank, unit, happened, coding, findings)
    last = pl.select(pl.max_horizontal(_elapsed(draft, c, choice.start, unit) for c in seen)).to_series()
    each = [_elapsed(draft, column, choice.start, unit) for column in dated]
    first = pl.select(pl.min_horizontal(each)).to_series() if each else last

    def reading(undated: str | None) -> FollowUp:
        dates = {"leave_out": blank, "censored": first}.get(undated or "", first.fill_null(last))
        event = is_dated if undated == "censored" and not coding else happened
        time = dates.zip_with(is_undated, first).zip_with(event.fill_null(False), last)
        return FollowUp(time, unit, event, coding, findings)

    undated = choice.undated
    if is_undated.any() and not undated:
        ends_at_event = (first == last).filter(happened & is_dated)
        undated, finding = _undated(draft, name, choice, is_undated, ends_at_event, reading)
        findings.append(finding)
    return reading(undated)


def _any(masks: list[pl.Series], height: int) -> pl.Series:
    return pl.Series(np.any([mask.to_numpy() for mask in masks], axis=0) if masks else np.zeros(height, bool))


def _flagged_without_date(draft: Draft, name: str, dated: Sequence[str], is_dated: pl.Series) -> pl.Series:
    """Patients whom another column calls dead or recurred, and who have no such date."""
    flagged = []
    if any(says("death_date", column) for column in dated):
        flagged += [
            dead.fill_null(False) & ~is_dated
            for _, dead in statuses.witnesses(draft, dated)
            if (dead & is_dated).sum() > dead.sum() / 2
        ]
    stem = {"TTP": "PFS", "TTR": "RFS"}.get(name, name)
    for flag in (v for v in draft.variables.values() if v.levels and v.block == "clinical" and stem != "OS"):
        if endpoints.stem_of(flag.name) == stem and not flag.sources:
            coding = statuses.classed(draft, statuses.Status(name, flag.name, "", EndpointChoice()))[0]
            flagged.append(statuses.happened(draft.columns[flag.name], coding).fill_null(False))
    return _any(flagged, len(is_dated))


def _elapsed(draft: Draft, column: str, start: str | None, unit: str) -> pl.Series:
    values = draft.columns[column]
    if not values.count():
        return pl.repeat(None, len(values), dtype=pl.Float64, eager=True)
    if not start:
        own = times.unit_of(draft, column)
        return values * (DAYS_IN[own] / DAYS_IN[unit]) if own and unit and own != unit else values
    days = (values - draft.columns[start]).dt.total_days()
    # The middle of a month or year can fall before a start within it.
    is_rough = _any([draft.partial[c] for c in (column, start) if c in draft.partial], len(days))
    return days.set(is_rough & days.is_between(-183, -1).fill_null(False), 0) / DAYS_IN[unit]


def _undated(
    draft: Draft,
    name: str,
    choice: EndpointChoice,
    is_undated: pl.Series,
    ends_at_event: pl.Series,
    reading: Callable[[str], FollowUp],
) -> tuple[Any, Finding]:
    count, column = int(is_undated.sum()), (choice.event_dates or ("",))[0]
    text = f"{column} is unknown for {count:,} of the patients" + " with an event" * bool(choice.event) + "."
    patients = tuple(draft.ids.filter(is_undated))
    ends_at_event = ends_at_event.drop_nulls()
    has_last = draft.columns[choice.last_seen or ""].filter(is_undated).count() > 0
    if choice.event and has_last and ends_at_event.sum() >= max(3, 0.9 * len(ends_at_event)):
        return "last_seen", Finding(
            "endpoint", f"{text} {choice.last_seen} dates it, as it does the others.", (), patients
        )
    if count <= NEGLIGIBLE * int(reading("last_seen").happened.sum()) or (choice.event and not has_last):
        return "leave_out", Finding("endpoint", f"{text} They have no time.", (), patients)
    choices = tuple(
        Choice(f"{label} ({reading(key).counts})", {"endpoints": {name: {"undated": key}}})
        for key, label in _UNDATED.items()
        if key != "censored" or not choice.event
    )
    return "last_seen", Finding(
        "endpoint", f"{text} How do they count in {name}?", (), patients, choices, True, name
    )
