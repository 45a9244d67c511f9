"""The Dash application."""

import importlib
import pkgutil
from pathlib import Path

import dash
import flask
import plotly.io.json

from cohortlens import callbacks
from cohortlens.callbacks.failures import answer_failure, show_failure
from cohortlens.dashboard import access, warm_up
from cohortlens.dashboard.settings import ServerSettings
from cohortlens.layouts import shell

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>{%metas%}<title>{%title%}</title>
<link rel="icon" href="assets/icon.svg">{%css%}</head>
<body>{%app_entry%}<div hidden>{%config%}{%scripts%}{%renderer%}</div></body>
</html>"""


def create_app(settings: ServerSettings) -> dash.Dash:
    # The default engine looks into pandas, and fails if a job's thread is half-way through importing that.
    plotly.io.json.config.default_engine = "json"
    app = dash.Dash(
        __name__,
        title="CohortLens",
        update_title=None,
        assets_folder=str(Path(__file__).parent / "assets"),
        url_base_pathname=settings.prefix,
        index_string=_PAGE,
        suppress_callback_exceptions=True,
        on_error=show_failure,
        health_endpoint=access.HEALTH_PATH,
        enable_mcp=False,
    )
    app.server.config.update(SHARED=settings.shared, CLUSTER=settings.cluster)
    app.server.register_error_handler(Exception, answer_failure)
    access.protect(app.server, settings)
    app.layout = shell.layout()
    for module in pkgutil.iter_modules(callbacks.__path__):
        if register := getattr(
            importlib.import_module(f"{callbacks.__name__}.{module.name}"), "register", None
        ):
            register(app)
    return app


def create_team_server() -> flask.Flask:
    """What gunicorn serves."""
    app = create_app(ServerSettings.for_a_team())
    warm_up.start()
    return app.server
