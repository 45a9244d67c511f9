"""Plain routes beside Dash's callbacks, for what the page's own scripts ask."""

import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dash
import flask
import orjson
from pydantic import BaseModel, ValidationError

from cohortlens.data.errors import InputError

MAX_REQUEST_BYTES = 200 * 2**20


def add_script(app: dash.Dash, path: str, file: Path) -> None:
    """The browser keeps it, compiled, and asks only whether it has changed."""
    app.server.add_url_rule(app.config.routes_pathname_prefix + path, path, lambda: flask.send_file(file))


def add_route(app: dash.Dash, path: str, view: Callable[[], Any]) -> None:
    app.server.add_url_rule(app.config.routes_pathname_prefix + path, path, view, methods=["POST"])


def posted[Model: BaseModel](model: type[Model]) -> Model:
    flask.request.max_content_length = MAX_REQUEST_BYTES
    try:
        return model.model_validate(flask.request.get_json())
    except ValidationError:
        raise InputError("The page sent something that cannot be read. Reload it and try again.") from None


def as_json(answer: Any) -> flask.Response:
    return flask.Response(orjson.dumps(answer), mimetype="application/json")


def as_download(content: bytes, name: str, suffix: str) -> flask.Response:
    stem = re.sub(r"[\W_]+", "-", name).strip("-")[:80] or "cohortlens"
    response = flask.send_file(io.BytesIO(content), as_attachment=True, download_name=f"{stem}.{suffix}")
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-File-Name"] = json.dumps(f"{stem}.{suffix}")
    return response
