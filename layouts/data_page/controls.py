"""Native controls, which stay quick with hundreds on a page. Their data attributes say what they do."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dash import dcc, html

from cohortlens.data.findings import Finding
from cohortlens.layouts.controls import LISTED_CHOICES
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button

Marks = dict[str, Any]


def does(action: str, **details: Any) -> Marks:
    """Marks a button, form or field as asking the server for this action."""
    return {"data-act": json.dumps({"action": action, **details})}


def sets(*path: str, **details: Any) -> Marks:
    """Marks a control as setting this choice of the recipe."""
    return does("set", path=path, **details)


def shows(option: str) -> Marks:
    """Marks a field whose value is an option of the view."""
    return {"data-option": option}


def button(label: Any, marks: Marks, kind: str = "", name: str = "", **props: Any) -> html.Button:
    named: Marks = {"aria-label": name, "title": name} if name else {}
    return html.Button(label, type="button", className=kind, **marks, **named, **props)


def select(choices: Mapping[str, str] | Sequence[str], value: Any = None, **props: Any) -> html.Select:
    labels = choices if isinstance(choices, Mapping) else {choice: choice for choice in choices}
    # The key has React draw an option anew when it moves. Else the list keeps showing the last pick.
    options = [
        html.Option(label, value=choice, selected=choice == value, key=f"{choice} {choice == value}")
        for choice, label in labels.items()
    ]
    return html.Select(options, **props)


def text_box(value: str = "", **props: Any) -> dcc.Input:
    return dcc.Input(value=value, autoComplete="off", **props)


def column_box(columns: Sequence[str], name: str = "", value: str | None = None) -> Any:
    """A list of the columns, or a box to type one in where they are too many to list."""
    if len(columns) > LISTED_CHOICES:
        return text_box(value or "", name=name, placeholder=f"such as {columns[0]}", required=True)
    return select(columns, value, name=name, required=True)


def field(label: str, control: Any, marks: Marks | None = None) -> html.Label:
    return html.Label([html.Span(label), control], className="entry", **(marks or {}))


def form(marks: Marks, *fields: Any, submit: str) -> html.Form:
    return html.Form([*fields, html.Button(submit, type="submit")], className="entries", **marks)


def section(title: str, *parts: Any) -> html.Section:
    drawn = [part for part in parts if part is not None]
    return html.Section([html.H2(title), *drawn], className="card")


def answers(finding: Finding) -> html.Div:
    """A button for each of a finding's choices."""
    buttons = [button(choice.label, does("answer", recipe=choice.recipe)) for choice in finding.choices]
    return html.Div(buttons, className="toggles")


def fold(key: str, title: str, summary: Any, options: Values, parts: Callable[[], Sequence[Any]]) -> html.Div:
    """A line to confirm, which opens on its controls. The address holds the one that is open."""
    is_open = options.get("part") == key
    expanded: Marks = {"aria-expanded": str(is_open).lower()}
    opens = go_button(title, {"options": {"part": "" if is_open else key}}, "link", **expanded)
    body = (
        [html.Div([part for part in parts() if part is not None], className="fold-body")] if is_open else []
    )
    return html.Div([opens, html.Div(summary), *body], className="fold", key=key)
