"""Adds each endpoint to a draft, from its plan and the user's choices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from cohortlens.data.checks import times
from cohortlens.data.cohort.endpoint_questions import (
    deaths_question,
    pairing_question,
    rival_question,
    untimed_question,
)
from cohortlens.data.cohort.endpoints import check_time_of_censored, match_event_values
from cohortlens.data.cohort.follow_up import read_follow_up
from cohortlens.data.draft import Draft, Plan
from cohortlens.data.errors import InputError
from cohortlens.data.meaning.endpoints import KNOWN
from cohortlens.data.meaning.statuses import Coding
from cohortlens.data.recipe import NONE, Correction, EndpointChoice, Recipe
from cohortlens.data.values import cells
from cohortlens.data.variables import Endpoint, Variable

_COLUMNS = ("time", "event", "start", "last_seen", "entry")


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
    reading = read_follow_up(draft, name, plan, choice, chosen)
    findings = [*rival_question(draft, name, plan, choice, chosen), *reading.findings]
    if plan.is_doubtful and not (chosen.time or chosen.event):
        findings.append(pairing_question(name, choice, reading))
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
        findings += untimed_question(name, choice, reading)
    if not (chosen.deaths or chosen.event or plan.is_named or any(finding.is_open for finding in findings)):
        findings += deaths_question(draft, name, choice, reading)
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
    span = f"Follow-up is in the column “{choice.time}”" if choice.time else span
    return f"{span}; an event is counted where {event}" if event else span
