"""In review: each endpoint with its columns, unit and count of events."""

from typing import Any

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.endpoints import event_counts
from cohortlens.data.errors import InputError
from cohortlens.data.values import cells
from cohortlens.data.values.units import DAYS_IN
from cohortlens.data.variables import CLINICAL_BLOCKS, Endpoint
from cohortlens.layouts.controls import LISTED_CHOICES
from cohortlens.layouts.data_page.controls import (
    button,
    column_box,
    does,
    field,
    form,
    section,
    select,
    sets,
    text_box,
)

_MOST_STATUSES = 12


def layout(cohort: Cohort) -> html.Section:
    clinical = [v for v in cohort.variables.values() if v.block in CLINICAL_BLOCKS]
    times = [v.name for v in clinical if v.kind == "number"]
    statuses = [v.name for v in clinical if 0 < len(v.levels) <= _MOST_STATUSES]
    rows = [_row(cohort, endpoint, times, statuses) for endpoint in cohort.endpoints.values()]
    if not clinical:
        advice = "These sources hold no outcomes. Add the clinical table with Add files."
        return section("Endpoints", html.P(advice, className="muted"))
    adding = form(
        does("add_endpoint"),
        field("Endpoint name", text_box(name="name", placeholder="OS", required=True)),
        field("Time column", column_box(times, "time")),
        field("Status column", column_box(statuses, "event")),
        submit="Add endpoint",
    )
    none = (
        "No time and status columns were recognised. Choose them here, or first derive a time from two dates."
    )
    return section(
        "Endpoints",
        *rows,
        None if rows else html.P(none, className="muted"),
        html.Details([html.Summary("Add an endpoint"), adding], open=not rows),
    )


def question(cohort: Cohort, endpoint: Endpoint) -> list[Any]:
    return [f"Which value of {endpoint.event} means that the event happened?", *_statuses(cohort, endpoint)]


def _row(cohort: Cohort, endpoint: Endpoint, times: list[str], statuses: list[str]) -> html.Div:
    try:
        counts = event_counts(cohort, endpoint)
    except InputError:
        counts = "waits for your answer above"
    path = ("endpoints", endpoint.name)
    units = ({} if endpoint.unit else {"": "not stated"}) | {unit: unit for unit in DAYS_IN}
    starts = [name for name in (*times[:LISTED_CHOICES], endpoint.entry) if name and name != endpoint.time]
    entries = {"": "time 0"} | {name: name for name in starts}
    heading = [
        html.Span([html.Strong(endpoint.name), f": {counts}"]),
        button("Remove", sets(*path, value={"drop": True}), "link", f"Remove {endpoint.name}"),
    ]
    times, statuses = (
        list(dict.fromkeys(own)) for own in ([*times, endpoint.time], [*statuses, endpoint.event])
    )
    fields: list[Any] = [
        field("Label", text_box(endpoint.label), sets(*path, "label")),
        field("Time", column_box(times, value=endpoint.time), sets(*path, "time")),
        field("Unit", select(units, endpoint.unit), sets(*path, "unit")),
        field("Status", column_box(statuses, value=endpoint.event), does("status", endpoint=endpoint.name)),
        field("At risk from", select(entries, endpoint.entry), sets(*path, "entry")),
    ]
    if endpoint.event_values and (values := _statuses(cohort, endpoint)):
        chosen = html.Div(values, className="toggles")
        fields.append(html.Div([html.Span("The event is"), chosen], className="entry wide"))
    return html.Div(
        [html.Div(heading, className="line"), html.Div(fields, className="entries")], className="endpoint"
    )


def _statuses(cohort: Cohort, endpoint: Endpoint) -> list[html.Button]:
    """With two values a click picks one. With more, it adds or removes one."""
    counts = (
        cells.text(cohort.column(endpoint.event)).drop_nulls().alias("status").value_counts().sort("status")
    )
    buttons = []
    for status, count in counts.head(_MOST_STATUSES).rows():
        events = (
            {status} if counts.height <= 2 else set(counts["status"]) & set(endpoint.event_values) ^ {status}
        )
        marks = sets("endpoints", endpoint.name, "event_values", value=sorted(events))
        marks["aria-pressed"] = str(status in endpoint.event_values).lower()
        buttons.append(button(f"{status} (n = {count:,})", marks))
    return buttons
