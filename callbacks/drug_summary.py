"""Fills the summary of a drug prediction, and sends it to the chat service on a click."""

from typing import Any

import dash
from dash import Input, Output, State, html, no_update

from cohortlens.analytics.features.drug_response.chat import ChatService
from cohortlens.callbacks.failures import explain
from cohortlens.callbacks.results import result_for
from cohortlens.data.errors import InputError
from cohortlens.data.store import audit
from cohortlens.layouts import drug_summary

ANALYSIS = "drug-explain"


def register(app: dash.Dash) -> None:
    app.callback(Output("drug-summary", "children"), Input("drug-summary", "id"), Input("request", "data"))(
        fill
    )
    app.callback(
        Output("chat-reply", "children"),
        Output("chat-state", "children"),
        Input("chat-send", "n_clicks"),
        State("request", "data"),
        State("chat-request", "children"),
        running=[
            (Output("chat-send", "disabled"), True, False),
            (Output("chat-send", "children"), "Waiting…", "Send"),
        ],
        prevent_initial_call=True,
    )(send)


def fill(_: str, request: dict[str, Any] | None) -> Any:
    if not request or request.get("analysis") != ANALYSIS:
        return html.P("There is no finished prediction yet.", className="muted")
    return drug_summary.contents(result_for(request))


def send(clicks: int | None, request: dict[str, Any] | None, shown: str) -> tuple[Any, Any]:
    """The text is built again here, so a browser cannot spend the server's key on words of its own."""
    if not clicks:
        return no_update, no_update
    try:
        service = ChatService.from_settings()
        body = (
            service.body(result_for(request))
            if service and request and request["analysis"] == ANALYSIS
            else ""
        )
        if not (service and request and body) or service.shown(body) != shown:
            raise InputError("The prediction or the settings changed, so nothing was sent. Reload the page.")
    except Exception as error:
        return drug_summary.failure(explain(error)), no_update
    audit.record("chat", str(request["dataset"]))
    try:
        return drug_summary.reply(service, service.ask(body)), "This was sent:"
    except Exception as error:
        return drug_summary.failure(explain(error)), "This was tried:"
