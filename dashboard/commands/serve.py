"""Open the dashboard, on the given sources or on an example."""

import argparse
import errno
import logging
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import urlencode

from cohortlens.analytics.core import jobs
from cohortlens.dashboard.arguments import add_sources
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data import examples
from cohortlens.data.errors import InputError
from cohortlens.data.loading import load_and_save

USUAL_PORT = 8050


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser, required=False)
    parser.add_argument("--port", metavar="N", type=int, help=f"By default {USUAL_PORT}, or any free one.")
    parser.add_argument("--no-browser", action="store_true", help="Only print the link.")


def run(arguments: argparse.Namespace) -> None:
    query = _opening_view(arguments)
    settings = ServerSettings.for_one_user()
    with _listen(arguments.port) as listener:
        port = listener.getsockname()[1]
        link = f"http://127.0.0.1:{port}/?{urlencode({'token': settings.token, **query})}"
        # The browser starts while the application loads, and its first request waits at the socket.
        print(f"CohortLens is running. Open this link, and stop with Ctrl+C:\n{link}", flush=True)
        if not arguments.no_browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        _serve(listener, settings)


def _serve(listener: socket.socket, settings: ServerSettings) -> None:
    from werkzeug.serving import make_server

    from cohortlens.dashboard import warm_up
    from cohortlens.dashboard.app import create_app

    server = make_server("127.0.0.1", 0, create_app(settings).server, threaded=True, fd=listener.fileno())
    # The request log would hold the token and the filters.
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    warm_up.start()
    try:
        server.serve_forever()
    finally:
        jobs.cancel_all()


def _opening_view(arguments: argparse.Namespace) -> dict[str, str]:
    sources = arguments.sources
    if not sources:
        return {}
    if len(sources) == 1 and sources[0] in examples.names() and not arguments.recipe:
        return {"dataset": sources[0]}
    return {
        "dataset": str(load_and_save(*sources, sheets=arguments.sheet, recipe=arguments.recipe).dataset_id)
    }


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", USUAL_PORT))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except (OSError, OverflowError) as error:
        reason = "is in use" if getattr(error, "errno", None) == errno.EADDRINUSE else "cannot be used"
        raise InputError(f"Port {port} {reason}. Choose another with --port.") from None
