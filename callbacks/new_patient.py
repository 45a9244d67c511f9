"""Moves the Patient page between a typed patient and one of the cohort."""

import dash
from dash import ALL, ClientsideFunction, Input, State


def register(app: dash.Dash) -> None:
    app.clientside_callback(
        ClientsideFunction("patient", "typed"),
        Input("predict-new-patient", "n_clicks"),
        Input({"typed": ALL}, "n_submit"),
        State({"typed": ALL}, "value"),
        State({"typed": ALL}, "id"),
        State({"sequenced": ALL}, "value"),
        prevent_initial_call=True,
    )
