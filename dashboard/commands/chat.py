"""Show the request that would send a drug prediction's summary to the chat service, or send it."""

import argparse

from cohortlens.analytics.core import engine
from cohortlens.analytics.features.drug_response import chat
from cohortlens.analytics.features.drug_response.analyses.drug_explain import DrugExplainOptions
from cohortlens.dashboard.arguments import add_options, add_selection, add_sources, load_sources, request_for
from cohortlens.data.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add_selection(parser)
    parser.add_argument(
        "--send", action="store_true", help="Send the request. Without this it is only shown."
    )
    add_options(parser, "analysis", DrugExplainOptions)


def run(arguments: argparse.Namespace) -> None:
    service = chat.ChatService.from_settings()
    prediction = engine.run(load_sources(arguments), request_for("drug-explain", arguments))
    print(f"{prediction.headline} {prediction.summary['text']}\n")
    if service is None:
        raise InputError(chat.HOW_TO_SET_UP)
    body = service.body(prediction)
    print(f"{service.shown(body)}\n", flush=True)
    print(
        f"{service.label}\n{service.ask(body)}"
        if arguments.send
        else "Nothing was sent. Add --send to send it."
    )
