"""Stores the chosen signature's score as a variable."""

from typing import Any

import dash
from dash import Input, State, set_props

from cohortlens.analytics.features.prediction.signatures.stored_scores import add_signature_score
from cohortlens.callbacks.results import cohort_for, result_for
from cohortlens.data.errors import InputError


def register(app: dash.Dash) -> None:
    app.callback(
        Input("store-score", "n_clicks"),
        Input("score-name", "n_submit"),
        State("score-name", "value"),
        State("request", "data"),
        prevent_initial_call=True,
    )(store_score)


def store_score(
    clicks: int | None, submits: int | None, name: str | None, request: dict[str, Any] | None
) -> None:
    if not (clicks or submits):
        return
    if not request or request.get("analysis") != "signature":
        raise InputError("Wait for the signature to finish, and then add its score.")
    name = (name or "").strip()
    saved = add_signature_score(cohort_for(request.get("dataset")), result_for(request), name)
    change: dict[str, Any] = {
        "dataset": saved.dataset_id,
        "tab": "survival",
        "replace": {"by": [name], "cut": ["0"]},
    }
    change |= {"endpoint": request["options"].get("endpoint"), "filters": request["filters"]}
    set_props("go", {"data": change | {"refresh": True, "say": f"Added {name} to {saved.name}."}})
