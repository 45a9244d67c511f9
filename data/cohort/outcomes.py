"""Makes each endpoint from its plan and the user's choices, or finds the question that stands in the way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from cohortlens.data.checks import statuses, times
from cohortlens.data.cohort.endpoints import check_time_of_censored, match_event_values
from cohortlens.data.draft import Draft, Plan
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import endpoints
from cohortlens.data.meaning.endpoints import KNOWN
from cohortlens.data.meaning.statuses import Coding
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.recipe import NONE, Correction, EndpointChoice, Recipe
from cohortlens.data.values import cells
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import Endpoint, Variable

_COLUMNS = ("time", "event", "start", "last_seen", "entry")
_RIVALS = {
    "event": "Which column is the status of {}?",
    "time": "Which column is the time of {}?",
    "start": "From which date does {} count?",
    "event_dates": "Which column dates the event of {}?",
    "last_seen": "Which column ends the follow-up of {}, for patients without an event?",
}
_UNDATED = {
    "last_seen": "Date them at the last contact",
    "leave_out": "Leave them out",
    "censored": "They had no event",
}
# So few undated events are left out without a question.
_FEW_UNDATED = 0.02
# Two columns hold the same time if they differ by no more than their rounding.
_ROUNDING = 0.02


@dataclass
class _Reading:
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


def add_endpoints(draft: Draft, recipe: Recipe, *, last_chance: bool) -> None:
    """Make those whose columns exist. One that rests on a derived variable waits for the last chance."""
    for name in dict.fromkeys([*draft.plans, *recipe.endpoints]):
        chosen = recipe.endpoints.get(name, EndpointChoice())
        if name in draft.endpoints or chosen.drop:
            continue
        plan = draft.plans.get(name, Plan(EndpointChoice()))
        chosen = _without_own_columns(draft, name, chosen) if not plan.choice.time else chosen
        named = [getattr(chosen, key) for key in _COLUMNS] + [*(chosen.event_dates or ())]
        if last_chance or all(column in (None, NONE) or column in draft.variables for column in named):
            _add(draft, name, plan, _as_spelled(draft, chosen), recipe.columns)
    order = [*draft.plans, *recipe.endpoints]
    draft.endpoints = dict(sorted(draft.endpoints.items(), key=lambda item: order.index(item[0])))


def mark_endpoint_columns(draft: Draft) -> None:
    for endpoint in draft.endpoints.values():
        draft.amend(endpoint.time, role="endpoint", unit=endpoint.unit, concept="")
        if draft.variables[endpoint.time].label == endpoint.time:
            draft.amend(endpoint.time, label=endpoint.label)
        draft.amend(endpoint.event, role="endpoint", concept="")


def add_made_endpoint(
    draft: Draft,
    name: str,
    time: pl.Series,
    happened: pl.Series,
    unit: str,
    rule: str,
    sources: Sequence[str],
) -> None:
    """Add an endpoint whose two columns were computed, by the stated rule."""
    time_name = _add_time(draft, f"{name}_{unit or 'time'}", name, time, f"{name}: {rule}.", sources)
    event = _add_status(draft, name, name, happened, sources)
    draft.endpoints[name] = Endpoint(
        name, name, time_name, event, ("event",), unit, None, ("censored",), rule
    )


def _add_time(draft: Draft, name: str, label: str, time: pl.Series, rule: str, sources: Sequence[str]) -> str:
    name, is_held = draft.free_name(name, "(derived)"), any(source in draft.awaits for source in sources)
    variable = Variable(name, label, "text" if is_held else "number", note=rule, sources=tuple(sources))
    draft.add(variable, time.cast(pl.String) if is_held else time)
    draft.awaits |= {name: "number"} if is_held else {}
    return name


def _add_status(draft: Draft, endpoint: str, label: str, happened: pl.Series, sources: Sequence[str]) -> str:
    name, levels = draft.free_name(f"{endpoint}_event", "(derived)"), ("censored", "event")
    status = pl.Series(levels, dtype=pl.Enum(levels)).gather(happened.cast(pl.UInt32))
    draft.add(Variable(name, f"{label} status", "category", levels=levels, sources=tuple(sources)), status)
    return name


def _without_own_columns(draft: Draft, name: str, chosen: EndpointChoice) -> EndpointChoice:
    """A recipe may name the columns that this endpoint's own rule makes."""
    made = {"time": (f"{name}_months", " or last contact"), "event": (f"{name}_event",)}
    own = [
        key
        for key, ends in made.items()
        if (c := getattr(chosen, key)) and c not in draft.variables and c.endswith(ends)
    ]
    return chosen.model_copy(update=dict.fromkeys(own)) if name in draft.plans else chosen


def _as_spelled(draft: Draft, chosen: EndpointChoice) -> EndpointChoice:
    def spelled(column: str) -> str:
        return column if column == NONE or column in draft.variables else draft.view().variable(column).name

    changes: dict[str, Any] = {key: spelled(column) for key in _COLUMNS if (column := getattr(chosen, key))}
    changes |= {"event_dates": tuple(map(spelled, chosen.event_dates))} if chosen.event_dates else {}
    return chosen.model_copy(update=changes | {"also_seen": tuple(map(spelled, chosen.also_seen))})


def _in_use(name: str, plan: Plan, chosen: EndpointChoice) -> EndpointChoice:
    settings = plan.choice.model_dump(exclude_defaults=True)
    if chosen.time and chosen.time != NONE:
        settings = {k: v for k, v in settings.items() if k in ("label", "event") or plan.choice.time}
    elif chosen.start or chosen.last_seen:
        settings.pop("time", None)
    settings |= chosen.model_dump(exclude_defaults=True)
    choice = EndpointChoice(**{key: value for key, value in settings.items() if value != NONE})
    if not (choice.time or choice.last_seen) or not (choice.event or choice.event_dates):
        raise InputError(f"{name} needs a time and a status, or its dates of start, event and last contact.")
    if choice.time and choice.time in (choice.event, choice.entry):
        other = "event" if choice.time == choice.event else "entry"
        raise InputError(f"{choice.time} cannot be both the time and the {other} of {name}.")
    return choice


def _add(
    draft: Draft, name: str, plan: Plan, chosen: EndpointChoice, fixes: Mapping[str, Correction]
) -> None:
    choice = _in_use(name, plan, chosen)
    ends = [*(choice.event_dates or ()), *filter(None, [choice.last_seen]), *choice.also_seen]
    for column in [choice.time] if choice.time else ends:
        _check_time(draft, name, column, choice, fixes.get(column, Correction()))
    if choice.event and chosen.event_values and chosen.censored_values is None:
        match_event_values(cells.text(draft.columns[choice.event]), chosen.event_values)
    reading = _read(draft, name, plan, choice, chosen)
    findings = [*_rival_question(draft, name, plan, choice, chosen), *reading.findings]
    if plan.is_doubtful and not (chosen.time or chosen.event):
        findings.append(_pairing_question(name, choice, reading))
    label = choice.label or KNOWN.get(name, (name,))[0]
    rule, sources = _rule(choice, reading.coding), [*filter(None, [choice.start]), *ends]
    title = f"{name}_{reading.unit}" if choice.start else f"{ends[0]} or last contact" if ends else ""
    time, event, coding = choice.time, choice.event, reading.coding
    if choice.deaths == "event":
        sources += filter(None, (time, event))
        ends += filter(None, (time, event))
        time, event, coding, title = None, None, None, f"{name}_{reading.unit or 'time'}"
    time = time or _add_time(draft, title, label, reading.time, f"{name}: {rule}.", sources)
    event = event or _add_status(draft, name, label, reading.happened, sources)
    coding = coding or Coding(("event",), ("censored",))
    if chosen.time and not coding.unclassed:
        check_time_of_censored(time, reading.time, reading.happened)
    if not chosen.undated and not any(finding.is_open for finding in findings):
        findings += _untimed_question(name, choice, reading)
    if not (chosen.deaths or chosen.event or plan.is_named or any(finding.is_open for finding in findings)):
        findings += _deaths_question(draft, name, choice, reading)
    if not chosen.entry and (entry := times.likely_entry(draft, name, time)):
        findings.append(entry)
    for column in ends:
        draft.amend(column, role="endpoint")
    is_open = any(finding.is_open and finding.kind != "entry" for finding in findings)
    # With no event yet, any value that is absent will do.
    events = () if is_open else coding.events or ("1" if "1" not in coding.censored else NONE,)
    draft.findings += [replace(f, columns=f.columns or (time,)) for f in findings]
    draft.endpoints[name] = Endpoint(
        name, label, time, event, events, reading.unit, choice.entry, coding.censored, rule
    )
    draft.rules[name] = choice.model_copy(update={"event_values": (reading.coding or coding).events})


def _check_time(draft: Draft, endpoint: str, name: str, choice: EndpointChoice, fix: Correction) -> None:
    variable, needed = draft.variables[name], "date" if choice.start and not choice.time else "number"
    if variable.has_numerals and needed == "number":
        draft.add(
            replace(variable, kind="number", levels=()), draft.columns[name].cast(pl.String).cast(pl.Float64)
        )
    for column in filter(None, [name, None if choice.time else choice.start]):
        if (kind := draft.kind_of(column)) != needed and draft.columns[column].count():
            advice = " Choose a start date too." if kind == "date" and not choice.time else ""
            raise InputError(
                f"{column} is a {kind} column, so it cannot give the time of {endpoint}.{advice}"
            )
    if draft.variables[name].kind == "number":
        times.units_by_row(draft, name)
        question = times.site_question(draft, name, fix)
        if not question and not fix.unit:
            question = times.unit_question(draft, name, choice.unit or times.unit_of(draft, name), endpoint)
        if question:
            times.hold(draft, question)


def _read(draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice) -> _Reading:
    reading = _as_recorded(draft, name, plan, choice, chosen)
    if choice.deaths != "event" or (survival := _survival(draft, reading.unit)) is None:
        return reading
    died = (survival.happened & ~reading.happened).fill_null(False)
    return replace(reading, time=survival.time.zip_with(died, reading.time), happened=reading.happened | died)


def _survival(draft: Draft, unit: str) -> _Reading | None:
    """Overall survival in this unit, if it is settled."""
    if not (known := draft.endpoints.get("OS")) or not known.event_values or known.time in draft.awaits:
        return None
    scale = DAYS_IN[known.unit] / DAYS_IN[unit] if unit and known.unit else 1
    died = statuses.happened(draft.columns[known.event], Coding(known.event_values, known.censored_values))
    return _Reading(draft.columns[known.time] * scale, unit, died, None)


def _as_recorded(
    draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice
) -> _Reading:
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
        return _Reading(time, choice.unit or times.unit_of(draft, choice.time), happened, coding, findings)
    assert choice.last_seen
    unit = choice.unit or ("months" if choice.start else times.unit_of(draft, (*dated, choice.last_seen)[0]))
    seen = (choice.last_seen, *choice.also_seen)
    if any(column in draft.awaits for column in (choice.start, *dated, *seen)):
        return _Reading(blank, unit, happened, coding, findings)
    last = pl.select(pl.max_horizontal(_elapsed(draft, c, choice.start, unit) for c in seen)).to_series()
    each = [_elapsed(draft, column, choice.start, unit) for column in dated]
    first = pl.select(pl.min_horizontal(each)).to_series() if each else last

    def reading(undated: str | None) -> _Reading:
        dates = {"leave_out": blank, "censored": first}.get(undated or "", first.fill_null(last))
        event = is_dated if undated == "censored" and not coding else happened
        time = dates.zip_with(is_undated, first).zip_with(event.fill_null(False), last)
        return _Reading(time, unit, event, coding, findings)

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
    # The 15th can fall before a start in the same month.
    is_rough = _any([draft.partial[c] for c in (column, start) if c in draft.partial], len(days))
    return days.set(is_rough & days.is_between(-31, -1).fill_null(False), 0) / DAYS_IN[unit]


def _undated(
    draft: Draft,
    name: str,
    choice: EndpointChoice,
    is_undated: pl.Series,
    ends_at_event: pl.Series,
    reading: Callable[[str], _Reading],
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
    if count <= _FEW_UNDATED * int(reading("last_seen").happened.sum()) or (choice.event and not has_last):
        return "leave_out", Finding("endpoint", f"{text} They have no time.", (), patients)
    choices = tuple(
        Choice(f"{label} ({reading(key).counts})", {"endpoints": {name: {"undated": key}}})
        for key, label in _UNDATED.items()
        if key != "censored" or not choice.event
    )
    return "last_seen", Finding(
        "endpoint", f"{text} How do they count in {name}?", (), patients, choices, True, name
    )


def _rival_question(
    draft: Draft, name: str, plan: Plan, choice: EndpointChoice, chosen: EndpointChoice
) -> list[Finding]:
    """The first setting whose candidates give different results."""
    for setting, candidates in plan.rivals.items():
        if (
            getattr(chosen, setting) is not None
            or getattr(choice, setting) is None
            or (setting == "event" and chosen.event_values)
        ):
            continue
        readings = [
            _read(draft, name, plan, choice.model_copy(update={setting: c}), chosen) for c in candidates
        ]
        if len(readings) > 1 and all(_agree(readings[0], other) for other in readings[1:]):
            continue
        # Endpoints of one cohort share their start.
        alike = [
            other
            for other, p in draft.plans.items()
            if other == name or (setting == "start" and p.rivals.get(setting) == candidates)
        ]
        choices = tuple(
            Choice(
                f"{c if isinstance(c, str) else next(iter(c), choice.last_seen)}: {reading.counts}",
                {"endpoints": {n: {setting: c if isinstance(c, str) else [*c]} for n in alike}},
            )
            for c, reading in zip(candidates, readings, strict=True)
        )
        if setting == "last_seen":
            latest = {"last_seen": candidates[0], "also_seen": tuple(candidates[1:])}
            counts = _read(draft, name, plan, choice.model_copy(update=latest), chosen).counts
            choices = (
                Choice(
                    f"The latest of them: {counts}",
                    {"endpoints": {name: latest | {"also_seen": [*candidates[1:]]}}},
                ),
                *choices,
            )
        flag = "--time and --event" if choice.time else ""
        return [Finding("endpoint", _RIVALS[setting].format(name), (), (), choices, True, name, flag)]
    return []


def _agree(first: _Reading, second: _Reading) -> bool:
    scale = DAYS_IN[second.unit] / DAYS_IN[first.unit] if first.unit and second.unit else 1
    times = first.time, second.time * scale
    coarsest = (
        max(1 if (t % 1 == 0).all() else 0.1 for t in (first.time, second.time))
        * max(scale, 1)
        * (scale != 1)
    )
    is_near = (times[0] - times[1]).abs() <= _ROUNDING * (scale != 1) * times[0].abs() + coarsest + 0.051
    is_fuller = (first.time.is_null() & second.time.is_not_null()).sum() > _FEW_UNDATED * len(first.time)
    return not is_fuller and is_near.all() and (first.happened == second.happened).all()


def _untimed_question(name: str, choice: EndpointChoice, reading: _Reading) -> list[Finding]:
    """Leaving out most events, and few others, would make survival look far better than it was."""
    events, others = (reading.time.filter(side) for side in (reading.happened, ~reading.happened))
    if events.null_count() < max(3, len(events) / 3) or others.null_count() >= 0.1 * len(others):
        return []
    choices = (
        Choice(f"Leave them out ({reading.counts})", {"endpoints": {name: {"undated": "leave_out"}}}),
        Choice(f"Remove {name}", {"endpoints": {name: {"drop": True}}}),
    )
    text = (
        f"{events.null_count():,} of the {len(events):,} events of {name} have no time, while the other "
        "patients have one. Give it a column that dates them, or else:"
    )
    return [Finding("endpoint", text, (), (), choices, True, name)]


def _deaths_question(draft: Draft, name: str, choice: EndpointChoice, reading: _Reading) -> list[Finding]:
    """A flag of progression or recurrence leaves out the deaths that these endpoints count."""
    if (
        name not in ("PFS", "DFS", "RFS", "EFS")
        or not choice.event
        or not (survival := _survival(draft, reading.unit))
    ):
        return []
    died, events = (survival.happened & ~reading.happened).sum(), reading.happened.sum()
    if died <= _FEW_UNDATED * int(events):
        return []
    choices = (
        Choice(f"As events ({int(events) + int(died):,} in all)", {"endpoints": {name: {"deaths": "event"}}}),
        Choice(f"As censored ({events:,} events)", {"endpoints": {name: {"deaths": "censored"}}}),
    )
    text = f"{died:,} patients died without an event in {choice.event}. How do those deaths count in {name}?"
    return [Finding("endpoint", text, (), (), choices, True, name, "--time and --event")]


def _pairing_question(name: str, choice: EndpointChoice, reading: _Reading) -> Finding:
    choices = (
        Choice(
            f"Yes ({reading.counts})", {"endpoints": {name: {"time": choice.time, "event": choice.event}}}
        ),
        Choice(f"No: there is no {name}", {"endpoints": {name: {"drop": True}}}),
    )
    text = f"Does {choice.time} end at the event that {choice.event} records, so that the two make {name}?"
    return Finding("endpoint", text, (), (), choices, True, name, "--time and --event")


def _rule(choice: EndpointChoice, coding: Coding | None) -> str:
    dated, is_classed = choice.event_dates or (), coding and coding.events and not coding.unclassed
    event = (
        f"{choice.event} is {' or '.join(value or 'blank' for value in coding.events)}"
        if coding and is_classed
        else ""
    )
    event = event or (f"{dated[0]} is given" if choice.time and not choice.event else "")
    event += ", or a death" * (choice.deaths == "event")
    seen = " and ".join(filter(None, (choice.last_seen, *choice.also_seen)))
    ends = [
        "the first of " * (len(dated) > 1) + " and ".join(dated),
        "the latest of " * bool(choice.also_seen) + seen,
    ]
    span = f"From {choice.start or 'day 0'} to {', or else to '.join(filter(None, ends))}"
    span = f"The time is {choice.time}" if choice.time else span
    return f"{span}; an event is where {event}" if event else span
