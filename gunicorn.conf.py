"""Serves a team: `gunicorn -c gunicorn.conf.py`. docs/deployment.md lists the settings."""

import os

from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data.errors import InputError

try:
    bind = ServerSettings.for_a_team().bind
except InputError as error:
    raise SystemExit(str(error)) from None

wsgi_app = "cohortlens.dashboard.app:create_team_server()"
# Jobs live in the worker's threads, so there is one worker. A fork after polars has run hangs, so the
# application is never preloaded.
workers = 1
worker_class = "gthread"
threads = 32
# Users pause for about the default two seconds, and would send a request just as the connection closed.
keepalive = 75
timeout = 120
graceful_timeout = 10
limit_request_line = 8190
# The query is left out, since it holds the token and the filters.
accesslog = "-"
access_log_format = '%(h)s %(t)s "%(m)s %(U)s" %(s)s %(M)sms'


def on_starting(server) -> None:
    # A --bind flag overrides this file, and has to pass the same test.
    for address in server.cfg.bind:
        try:
            settings = ServerSettings.for_a_team({**os.environ, "COHORTLENS_BIND": address})
        except InputError as error:
            raise SystemExit(str(error)) from None
    if settings.token and "COHORTLENS_TOKEN" not in os.environ:
        print(f"Open http://{address}{settings.prefix}?token={settings.token}", flush=True)


def worker_exit(server, worker) -> None:
    if worker.pid == os.getpid():
        from cohortlens.analytics.core import jobs

        jobs.cancel_all()
