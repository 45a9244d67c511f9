"""Small components that every page uses."""

import json
import re
from collections.abc import Iterable
from typing import Any

import flask
from dash import html

from cohortlens.analytics.core.options import OptionField

_FLAG = re.compile(r"(?<![^ (])--[a-z][a-z-]+")
_FOR_THE_TERMINAL = re.compile(r" \((?:or give )?(--[a-z][a-z-]+|pip install)[^()]*\)")


def go_button(
    label: Any, change: dict[str, Any], kind: str = "", name: str | None = None, **props: Any
) -> html.Button:
    """A button that changes the view in the browser; `go` in assets/view.js lists the changes.

    `kind` is a class: "primary", "quiet", "link" or none. `name` says what an icon does.
    """
    attributes: dict[str, Any] = {"data-go": json.dumps(change)} | (
        {"aria-label": name, "title": name} if name else {}
    )
    return html.Button(label, className=kind, **attributes, **props)


def tab_button(label: str, change: dict[str, Any], current: bool) -> html.Button:
    marks: dict[str, Any] = {"aria-current": "true" if current else "false"}
    return go_button(label, change, "tab-button", **marks)


def labelled(label: str, control: Any, hint: str = "", kind: str = "") -> html.Div:
    """A control, which must have an id, under its label."""
    target = (
        control.id
        if isinstance(control.id, str)
        else json.dumps(control.id, sort_keys=True, separators=(",", ":"))
    )
    return html.Div([html.Label(label, htmlFor=target), control], className=f"field {kind}", title=hint)


def menu(title: str, *items: Any, kind: str = "", **props: Any) -> html.Details:
    """Opens over the page. `kind` is a class of what opens."""
    return html.Details(
        [html.Summary(title), html.Div(items, className=f"popover {kind}")], className="menu", **props
    )


def naming_menu(title: str, label: str, name: Any, effect: str, button: html.Button) -> html.Div:
    """Asks for the name under which something of the card's result is saved."""
    form = menu(title, labelled(label, name), html.P(effect, className="muted"), button)
    return html.Div(form, className="naming")


def message(title: str, *lines: Any) -> html.Div:
    """Stands where a result would, and says why there is none."""
    return html.Div([html.H2(title), *(html.P(line) for line in lines)], className="message")


def without_flags(text: str, options: Iterable[OptionField] = ()) -> str:
    """A message as the page gives it: it names controls where the terminal names flags."""
    controls = {option.flag: option.control for option in options}

    def aside(found: re.Match[str]) -> str:
        control = controls.get(found[1])
        is_news = (
            control and control.on_page and control.label.casefold() not in text[: found.start()].casefold()
        )
        return f" (under {found[1]})" if is_news else ""

    return _FLAG.sub(
        lambda found: f"“{controls[found[0]].label}”" if found[0] in controls else found[0],
        _FOR_THE_TERMINAL.sub(aside, text),
    )


def is_shared_server() -> bool:
    return bool(flask.current_app.config["SHARED"])
