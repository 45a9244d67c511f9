"""What a change of a control does to the view, and what a search in its list finds."""

from typing import Any

import dash
from dash import ALL, MATCH, ClientsideFunction, Input, Output, State

from cohortlens.analytics import wording
from cohortlens.analytics.core import analysis
from cohortlens.analytics.core.options import OptionField
from cohortlens.callbacks.results import cohort_for
from cohortlens.callbacks.routes import add_route, as_json, posted
from cohortlens.callbacks.view import View
from cohortlens.data.cohort import Cohort
from cohortlens.layouts import controls, rail
from cohortlens.layouts.page import Card, Values, find_tab


class Edit(View):
    # For each option that was changed, the values of its controls.
    changed: dict[str, list[Any]]


class Search(View):
    group: str
    name: str
    search: str


def register(app: dash.Dash) -> None:
    add_route(app, "edit", lambda: as_json(edit(posted(Edit))))
    add_route(app, "choices", lambda: as_json(search(posted(Search))))
    options = {"group": "option", "name": ALL, "place": ALL}
    searched = {"group": MATCH, "name": MATCH, "place": MATCH}
    app.clientside_callback(
        ClientsideFunction("controls", "changed"),
        Input(options, "value"),
        State(options, "id"),
        State("drawn-controls", "data"),
        prevent_initial_call=True,
    )
    app.clientside_callback(
        ClientsideFunction("controls", "search"),
        Output(searched, "options"),
        Input(searched, "search_value"),
        State(searched, "id"),
        prevent_initial_call=True,
    )


def search(asked: Search) -> list[Any]:
    cohort, card = cohort_for(asked.dataset), find_tab(asked.tab)[1]
    if asked.group == "option" and isinstance(card, Card):
        option = analysis.find(card.analysis).options.fields().get(asked.name)
        offered = option and controls.offered_for(option, cohort, asked.values(card, cohort))
    else:
        offered = rail.filterable(cohort, {})
    return controls.matching(offered or {}, asked.search)


def edit(asked: Edit) -> dict[str, Any]:
    """A change for `go` in assets/view.js, which says too whether the controls can stay as they are."""
    cohort, card = cohort_for(asked.dataset), find_tab(asked.tab)[1]
    assert isinstance(card, Card)
    fields, before = analysis.find(card.analysis).options.fields(), asked.values(card, cohort)
    options = {name: controls.option_value(fields[name], shown) for name, shown in asked.changed.items()}

    def after() -> Values:
        return asked.model_copy(update={"options": asked.options | options}).values(card, cohort)

    drawn = controls.card_controls(card, cohort, after())
    change: dict[str, Any] = {"options": options}
    cleared = []
    for name, option in fields.items():
        if name in before and name not in options and drawn.rests_on[name] & options.keys():
            items = controls.as_list(before[name])
            follows = options.keys() & option.control.follows
            kept = [] if follows else _still_offered(option, items, cohort, before, after())
            if kept != items:
                options[name] = kept or None
                cleared.append(f"“{option.control.label}”")
    if cleared:
        change["say"] = f"What no longer applies was removed from {wording.listing(cleared)}."
    for name in asked.changed.keys() & card.shows:
        if options[name] and asked.show not in card.shows[name]:
            change["show"] = card.shows[name][0]
    change["keepControls"] = not card.extra and all(
        drawn.values[name] == shown
        and not fields[name].control.narrows
        and not any(name in parents for parents in drawn.rests_on.values())
        for name, shown in asked.changed.items()
    )
    return change


def _still_offered(
    option: OptionField, items: list[Any], cohort: Cohort, before: Values, after: Values
) -> list[Any]:
    """An item that the list never held, such as another spelling in a link, stays."""
    was, now = (controls.offered_for(option, cohort, values) or {} for values in (before, after))
    return [item for item in items if item in now or item not in was]
