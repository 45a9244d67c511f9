"""Keeps the card's model, and shares or deletes a kept one."""

from typing import Any

import dash
from dash import ALL, Input, State, ctx, set_props

from cohortlens.analytics.core.result import Request
from cohortlens.analytics.features.prediction import kept_models
from cohortlens.callbacks.results import cohort_for
from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace


def register(app: dash.Dash) -> None:
    app.callback(
        Input("keep-model", "n_clicks"),
        Input("model-name", "n_submit"),
        State("model-name", "value"),
        State("request", "data"),
        prevent_initial_call=True,
    )(keep_model)
    app.callback(
        Input({"share-model": ALL}, "n_clicks"),
        Input({"delete-model": ALL}, "submit_n_clicks"),
        prevent_initial_call=True,
    )(change_model)


def keep_model(
    clicks: int | None, submits: int | None, name: str | None, request: dict[str, Any] | None
) -> None:
    if not (clicks or submits):
        return
    if not request or request.get("analysis") not in ("predict", "signature"):
        raise InputError("Wait for the model to finish, and then keep it.")
    name = (name or "").strip()
    kept_models.keep_request(name, cohort_for(request.get("dataset")), Request(**request))
    set_props("go", {"data": {"tab": "apply", "replace": {"model": name}, "say": f"Kept the model {name}."}})


def change_model(*_: list[int | None]) -> None:
    if not ctx.triggered_id or not ctx.triggered[0]["value"]:
        return
    ((action, item_id),) = ctx.triggered_id.items()
    if action == "delete-model":
        workspace.delete(kept_models.KIND, item_id)
        set_props("go", {"data": {"replace": {}, "refresh": True, "say": "Deleted the model."}})
    else:
        workspace.share(kept_models.KIND, item_id, not workspace.get(kept_models.KIND, item_id).shared)
        set_props("go", {"data": {"refresh": True}})
