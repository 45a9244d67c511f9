"""In review: each endpoint with its rule and its events, and the columns that make it."""

from functools import partial
from typing import Any

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.endpoints import event_counts
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import NONE, EndpointChoice, Recipe
from cohortlens.data.values import cells
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint
from cohortlens.layouts.controls import LISTED_CHOICES
from cohortlens.layouts.data_page.controls import (
    button,
    column_box,
    does,
    field,
    fold,
    form,
    select,
    sets,
    text_box,
)
from cohortlens.layouts.page import Values

ADDING = "add-endpoint"


def lines(cohort: Cohort, draft: Draft, recipe: Recipe, options: Values) -> list[html.Div]:
    found = [
        fold(
            f"endpoint {name}",
            name,
            _in_words(cohort, endpoint),
            options,
            partial(_editor, cohort, draft, endpoint),
        )
        for name, endpoint in cohort.endpoints.items()
    ]
    words = (
        "From a time and a status, or from dates." if found else "None was recognized. Choose its columns."
    )
    return [*found, fold(ADDING, "Add an endpoint", words, options, partial(_adding, draft, recipe))]


def _in_words(cohort: Cohort, endpoint: Endpoint) -> list[Any]:
    try:
        counts = event_counts(cohort, endpoint)
    except InputError:
        counts = "Waits for your answer above"
    unit = f"In {endpoint.unit}" if endpoint.unit else "The unit is not stated"
    entry = f", at risk from {endpoint.entry}" if endpoint.entry else ""
    return [f"{counts}.", html.Small(f"{endpoint.rule}. {unit}{entry}.")]


def _columns(draft: Draft, kind: str, *also: str | None) -> list[str]:
    clinical = (v for v in draft.variables.values() if v.block in CLINICAL_BLOCKS and v.role != "identifier")
    own = (
        v.name for v in clinical if draft.kind_of(v.name) == kind and not (v.sources and v.role == "endpoint")
    )
    return list(dict.fromkeys([*own, *filter(None, also)]))


def _optional(columns: list[str], none: str = "none", key: str = NONE) -> dict[str, str]:
    return {key: none} | {name: name for name in columns[:LISTED_CHOICES]}


def _editor(cohort: Cohort, draft: Draft, endpoint: Endpoint) -> list[Any]:
    if (rule := draft.rules.get(endpoint.name)) is None:
        return [
            html.P(
                "It is made from two other endpoints. Remove it under Derived variables.", className="muted"
            )
        ]
    path = ("endpoints", endpoint.name)
    statuses = _columns(draft, "category", rule.event)
    status = (
        select(_optional(statuses), rule.event or NONE)
        if rule.event_dates
        else column_box(statuses, value=rule.event)
    )
    units = ({} if endpoint.unit else {"": "not stated"}) | {unit: unit for unit in DAYS_IN}
    entries = [name for name in _columns(draft, "number", endpoint.entry) if name != endpoint.time]
    fields: list[Any] = [
        *_clock(draft, endpoint.name, rule),
        field("Status", status, does("status", endpoint=endpoint.name)),
        field("Unit", select(units, endpoint.unit), sets(*path, "unit")),
        field(
            "At risk from", select(_optional(entries, "time 0"), endpoint.entry or NONE), sets(*path, "entry")
        ),
        field("Label", text_box(endpoint.label), sets(*path, "label")),
    ]
    if rule.deaths:
        counted = select({"event": "an event", "censored": "censored"}, rule.deaths)
        fields.append(field("A death is", counted, sets(*path, "deaths")))
    if rule.event:
        chosen = html.Div(_statuses(cohort, endpoint, rule), className="toggles")
        fields.append(html.Div([html.Span("The event is"), chosen], className="entry wide"))
    remove = button(f"Remove {endpoint.name}", sets(*path, "drop", value=True), "link")
    return [html.Div([*fields, remove], className="entries endpoint")]


def _clock(draft: Draft, name: str, rule: EndpointChoice) -> list[Any]:
    path = ("endpoints", name)
    if rule.time:
        return [
            field(
                "Time", column_box(_columns(draft, "number", rule.time), value=rule.time), sets(*path, "time")
            )
        ]
    dated = rule.event_dates or ()
    columns = _columns(draft, "date" if rule.start else "number", rule.start, rule.last_seen, *dated)
    fields = (
        [field("Start date", column_box(columns, value=rule.start), sets(*path, "start"))]
        if rule.start
        else []
    )
    for place, column in enumerate((*dated, "")):
        marks = does("event_date", endpoint=name, before=dated[:place], after=dated[place + 1 :])
        fields.append(
            field(
                "Or, if earlier" if place else "Event date", select(_optional(columns, key=""), column), marks
            )
        )
    return [*fields, field("Last seen", column_box(columns, value=rule.last_seen), sets(*path, "last_seen"))]


def _statuses(cohort: Cohort, endpoint: Endpoint, rule: EndpointChoice) -> list[html.Button]:
    """With two values a click picks one. With more, it adds or removes one."""
    counts = dict(
        cells.text(cohort.column(rule.event or endpoint.event))
        .drop_nulls()
        .alias("status")
        .value_counts()
        .sort("status")
        .rows()
    )
    buttons = []
    for status, count in list(counts.items())[: cells.MAX_LEVELS]:
        events = {status} if len(counts) <= 2 else {*rule.event_values} ^ {status}
        classed = (
            {*counts} if endpoint.event_values or len(counts) <= 2 else {*endpoint.censored_values, status}
        )
        choice = {"event_values": sorted(events), "censored_values": sorted(classed - events)}
        marks = does("answer", recipe={"endpoints": {endpoint.name: choice}})
        marks["aria-pressed"] = str(status in rule.event_values).lower()
        buttons.append(button(f"{status} (n = {count:,})", marks))
    return buttons


def _adding(draft: Draft, recipe: Recipe) -> list[Any]:
    times, statuses, dates = (_columns(draft, kind) for kind in ("number", "category", "date"))
    parts: list[Any] = []
    if times and statuses:
        columns = (
            field("Time column", column_box(times, "time")),
            field("Status column", column_box(statuses, "event")),
        )
        parts.append(form(does("add_endpoint"), _name("Endpoint name"), *columns, submit="Add endpoint"))
    if len(dates) > 1:
        pickers = (
            field("From", column_box(dates, "start")),
            field("To the event on", select(_optional(dates, "the last-seen date", ""), name="event_date")),
            field("Or else last seen on", column_box(dates, "last_seen", dates[-1])),
            field("With the status", select(_optional(statuses), name="event")),
        )
        parts.append(form(does("add_endpoint"), _name("Name, from dates"), *pickers, submit="Add from dates"))
    for name in (name for name, choice in recipe.endpoints.items() if choice.drop):
        parts.append(button(f"Bring back {name}", sets("endpoints", name, "drop", value=None), "link"))
    advice = "These sources hold no times or dates with a status. Add the clinical table with Add files."
    return parts or [html.P(advice, className="muted")]


def _name(label: str) -> html.Label:
    return field(label, text_box(name="name", placeholder="OS", required=True))
