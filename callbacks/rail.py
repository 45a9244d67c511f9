"""The left rail's choices, filters and saved subgroups."""

from typing import Any

import dash
from dash import ALL, ClientsideFunction, Input, Output, State, ctx, html, set_props

from cohortlens.analytics.core import choices
from cohortlens.callbacks.results import cohort_for
from cohortlens.callbacks.view import View
from cohortlens.data import examples
from cohortlens.data.cohort import filters
from cohortlens.data.errors import CohortLensError, InputError
from cohortlens.data.store import datasets, subgroups, workspace
from cohortlens.layouts import rail
from cohortlens.layouts.widgets import is_shared_server

_PICKER = {"group": "filter", "name": "variable", "place": ALL}


def register(app: dash.Dash) -> None:
    def wire(function: Any, *dependencies: Any) -> None:
        app.callback(*dependencies, prevent_initial_call=True)(function)

    scope = State("scope", "data")
    wire(
        draw_source,
        [Output(name, prop) for name in ("dataset", "endpoint") for prop in ("options", "value")],
        [Output(name, "children") for name in ("dataset-remark", "filter-picker", "saved-subgroups")],
        Input("source", "data"),
    )
    wire(draw_chips, Output("chips", "children"), Input("scope", "data"))
    wire(draw_editor, Output("filter-editor", "children"), Input(_PICKER, "value"), scope)
    wire(
        apply_filter,
        Input("apply-filter", "n_clicks"),
        State(_PICKER, "value"),
        State("filter-levels", "value"),
        State({"filter-bound": ALL}, "value"),
        scope,
    )
    wire(apply_typed_filter, Input("filter-text", "n_submit"), State("filter-text", "value"), scope)
    wire(
        save_subgroup,
        Input("save-subgroup", "n_clicks"),
        Input("subgroup-name", "n_submit"),
        State("subgroup-name", "value"),
        scope,
    )
    wire(
        change_subgroup,
        Input({"delete-subgroup": ALL}, "n_clicks"),
        Input({"share-subgroup": ALL}, "n_clicks"),
        Input({"restore-subgroup": ALL}, "n_clicks"),
    )
    for name in ("dataset", "endpoint"):
        app.clientside_callback(
            ClientsideFunction("view", f"{name}Chosen"),
            Input(name, "value"),
            State(name, "options"),
            prevent_initial_call=True,
        )


def draw_source(source: dict[str, Any]) -> list[Any]:
    view = View(**source)
    offered = {item.id: item.name for item in datasets.saved()} | {
        name: f"{name} (example)" for name in examples.names()
    }
    try:
        cohort = cohort_for(view.dataset)
    except CohortLensError:
        return [_listed(offered), None, [], None, None, None, None]
    endpoints = choices.all_endpoints(cohort, {})
    endpoint = view.endpoint or next(iter(endpoints), None)
    remark = html.Span("Simulated data", className="badge") if cohort.simulated else None
    saved = rail.saved_subgroups(cohort, is_shared_server())
    return [
        _listed(offered),
        view.dataset,
        _listed(endpoints),
        endpoint,
        remark,
        rail.filter_picker(cohort),
        saved,
    ]


def draw_chips(scope: dict[str, Any]) -> Any:
    try:
        return rail.chips(cohort_for(scope["dataset"]), scope["filters"])
    except CohortLensError:
        return None


def draw_editor(names: list[str | None], scope: dict[str, Any]) -> Any:
    return rail.filter_editor(cohort_for(scope["dataset"]), names[0]) if names and names[0] else None


def apply_filter(
    clicks: int | None, names: list[str], levels: list[str], bounds: list[str | None], scope: dict[str, Any]
) -> None:
    if not clicks:
        return
    name = names[0]
    ends = [
        (sign, end.strip()) for sign, end in zip((">=", "<="), bounds, strict=False) if end and end.strip()
    ]
    alternatives = [" AND ".join(filters.condition(name, sign, end) for sign, end in ends)] if ends else []
    if levels:
        values = [None if level == rail.MISSING_CHOICE else level for level in levels]
        alternatives.append(filters.condition(name, "in" if len(values) > 1 else "=", *values))
    if not alternatives:
        raise InputError("Tick a value or give a limit, then apply the filter.")
    _add_filter(" OR ".join(alternatives), scope)
    set_props(ctx.states_list[0][0]["id"], {"value": None})


def apply_typed_filter(_: int, text: str | None, scope: dict[str, Any]) -> None:
    if text and text.strip():
        _add_filter(text.strip(), scope)
        set_props("filter-text", {"value": ""})


def save_subgroup(_clicks: int, _submits: int, name: str | None, scope: dict[str, Any]) -> None:
    subgroups.save(cohort_for(scope["dataset"]), name or "", scope["filters"])
    set_props("subgroup-name", {"value": ""})
    set_props("go", {"data": {"refresh": True, "say": f"Saved the subgroup {name}."}})


def change_subgroup(*_: list[int | None]) -> None:
    if not ctx.triggered_id or not ctx.triggered[0]["value"]:
        return
    ((action, item_id),) = ctx.triggered_id.items()
    if action == "delete-subgroup":
        workspace.trash(subgroups.KIND, item_id)
    elif action == "restore-subgroup":
        subgroups.restore(item_id)
    else:
        workspace.share(subgroups.KIND, item_id, not workspace.get(subgroups.KIND, item_id).shared)
    set_props("go", {"data": {"refresh": True}})


def _add_filter(text: str, scope: dict[str, Any]) -> None:
    cohort = cohort_for(scope["dataset"])
    if any(variable.role == "identifier" for variable in filters.variables_in(cohort, [text])):
        raise InputError("Filters go into the page's address, so they cannot hold identifiers.")
    if not filters.mask(cohort, text).any():
        words = filters.describe(cohort, text)
        raise InputError(f"No {cohort.row_noun} has {words}, so the filter was not added.")
    set_props("go", {"data": {"where": [text]}})


def _listed(labels: dict[str, str]) -> list[dict[str, str]]:
    return [{"value": value, "label": label} for value, label in labels.items()]
