"""The view that the browser keeps, and the page that it calls for."""

from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, html
from pydantic import BaseModel

from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.result import Request
from cohortlens.callbacks.results import cohort_for
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError
from cohortlens.layouts import controls, shell
from cohortlens.layouts.page import Card, Panel, Values, find_tab
from cohortlens.layouts.widgets import go_button, message


class View(BaseModel):
    """The stores `source`, `scope` and `place` each hold one."""

    dataset: str
    tab: str = ""
    endpoint: str | None = None
    filters: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    show: str | None = None
    # Tells one browser tab from another.
    window: str = ""

    def values(self, card: Card, cohort: Cohort) -> Values:
        """The card's options: what it opens on, the rail's endpoint, then what the user chose."""
        fields = analysis.find(card.analysis).options.fields()
        values = card.opening(cohort) | ({"endpoint": self.endpoint} if self.endpoint else {}) | self.options
        return {
            name: value for name, value in values.items() if name in fields and value not in (None, "", [])
        }

    def request(self, card: Card, cohort: Cohort) -> Request:
        options = self.values(card, cohort)
        return Request(dataset=self.dataset, filters=self.filters, analysis=card.analysis, options=options)


def register(app: dash.Dash) -> None:
    app.clientside_callback(ClientsideFunction("view", "start"), Input("site", "data"))
    app.clientside_callback(ClientsideFunction("view", "go"), Input("go", "data"), prevent_initial_call=True)
    app.callback(
        output={
            "tabs": Output("tabs", "children"),
            "panel": Output("panel", "children"),
            "no_card": Output("card", "hidden"),
            "main": Output("main-controls", "children"),
            "more": Output("more-controls", "children"),
            "no_more": Output("more", "hidden"),
            "extra": Output("card-extra", "children"),
            "drawn": Output("drawn-controls", "data"),
        },
        inputs=[Input("place", "data")],
        prevent_initial_call=True,
    )(draw_page)


def draw_page(place: dict[str, Any]) -> dict[str, Any]:
    view = View(**place)
    page, tab = find_tab(view.tab)
    drawn: dict[str, Any] = dict.fromkeys(("panel", "main", "more", "extra", "drawn"))
    drawn |= {"tabs": shell.tab_bar(page, tab), "no_card": True, "no_more": True}
    try:
        cohort = cohort_for(view.dataset)
    except CohortLensError as error:
        if isinstance(tab, Card):
            return drawn | {
                "panel": message("This dataset cannot be opened", str(error), "Choose another on the left.")
            }
        cohort = None
    if cohort is not None and (reason := page.lacks(cohort)):
        return drawn | {"panel": shell.cannot_serve(page, reason)}
    if isinstance(tab, Panel):
        return drawn | {"panel": tab.build(cohort, view.options)}
    assert cohort is not None
    return drawn | _card_parts(tab, cohort, view.values(tab, cohort), place)


def _card_parts(card: Card, cohort: Cohort, values: Values, place: dict[str, Any]) -> dict[str, Any]:
    made = controls.card_controls(card, cohort, values)
    extra = [card.extra(cohort, values)] if card.extra else []
    if presets := [_preset_button(name, options) for name, options in card.presets(cohort).items()]:
        extra.insert(0, html.Div([html.Span("Presets"), *presets], className="row presets"))
    return {
        "no_card": False,
        "main": made.main,
        "more": made.more,
        "no_more": not made.more,
        "extra": extra,
        "drawn": {"values": made.values, "place": place},
    }


def _preset_button(name: str, options: Values) -> html.Button:
    """A preset may also hold `where`, the filters that it needs."""
    change: dict[str, Any] = {"replace": {key: value for key, value in options.items() if key != "where"}}
    return go_button(name, change | ({"filters": options["where"]} if "where" in options else {}), "link")
