"""The frame around every page: the top bar, the left rail and the stores that hold the view."""

from typing import Any

from dash import dcc, html

from cohortlens.layouts import card, rail
from cohortlens.layouts.page import Card, Page, Panel, all_pages, tab_name
from cohortlens.layouts.widgets import go_button, message, tab_button

OPENING_VIEW = {"dataset": "simulated-nsclc", "tab": "overview"}


def layout() -> html.Div:
    pages = [tab_button(page.title, {"page": page.title}, current=False) for page in all_pages()]
    marks: dict[str, Any] = {"aria-label": "Pages"}
    return html.Div(
        [
            html.Header([html.H1("CohortLens"), html.Nav(pages, id="pages", **marks)]),
            rail.layout(),
            html.Main([html.Div(id="tabs", className="tabs"), html.Div(id="panel"), card.layout()]),
            html.Div(id="toast", role="status"),
            dcc.Store(id="site", data={"opening": OPENING_VIEW, "tabs": _tab_index()}),
            # assets/view.js writes the next three, each only when its part of the view changes.
            dcc.Store(id="source"),
            dcc.Store(id="scope"),
            dcc.Store(id="place"),
            dcc.Store(id="go"),
        ],
        className="shell",
    )


def tab_bar(page: Page, current: Card | Panel) -> list[html.Button]:
    if len(page.tabs) == 1:
        return []
    return [tab_button(tab.title, {"tab": tab_name(tab)}, tab is current) for tab in page.tabs]


def cannot_serve(page: Page, reason: str) -> html.Div:
    offer = go_button(f"Try it on the example {page.example}", {"dataset": page.example}, "primary")
    return message("This page needs other data", reason, offer)


def _tab_index() -> list[dict[str, Any]]:
    """What the browser must know of each tab to keep the view."""
    return [
        {
            "name": tab_name(tab),
            "page": page.title,
            "isCard": isinstance(tab, Card),
            "optionsKey": (isinstance(tab, Card) and tab.shares) or tab_name(tab),
        }
        for page in all_pages()
        for tab in page.tabs
    ]
