"""A drug prediction in words, with the offer to have a chat service reword it."""

from typing import Any

from dash import dcc, html

from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.drug_response import chat
from cohortlens.analytics.features.drug_response.chat import ChatService
from cohortlens.data.errors import InputError


def menu(*_: Any) -> html.Details:
    body = html.Div(id="drug-summary", className="popover")
    return html.Details([html.Summary("Summary in words"), body], className="menu drug-summary")


def contents(prediction: Result) -> list[Any]:
    words = f"{prediction.headline} {prediction.summary['text']}"
    local = [
        html.H3(["From the numbers ", dcc.Clipboard(content=words, title="Copy the summary")]),
        html.P(words),
    ]
    try:
        service = ChatService.from_settings()
    except InputError as error:
        return [*local, html.P(str(error), className="muted")]
    if service is None:
        return [*local, html.P(chat.HOW_TO_SET_UP, className="muted")]
    return [
        *local,
        html.H3("From a chat service"),
        html.P("Nothing has been sent. The button sends exactly this:", className="muted", id="chat-state"),
        html.Pre(service.shown(service.body(prediction)), id="chat-request"),
        html.Button("Send", id="chat-send", className="primary"),
        html.Div(id="chat-reply", role="status"),
    ]


def reply(service: ChatService, words: str) -> list[Any]:
    return [html.P(service.label, className="badge"), html.P(words, className="model-written")]


def failure(reason: str) -> html.P:
    return html.P(f"{reason} The summary above is unchanged.", className="failed")
