"""Who may reach the server. Every route, Dash's own too, passes through here."""

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import urlencode, urlsplit

import flask
from werkzeug.wrappers import Response

from cohortlens.dashboard.settings import ServerSettings
from cohortlens.data.store import audit, workspace

HEALTH_PATH = "health"
# The page can load from and talk to this server alone.
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'; object-src 'none'"
)


def protect(server: flask.Flask, settings: ServerSettings) -> None:
    @server.before_request
    def admit() -> Response | None:
        request = flask.request
        audit.is_kept.set(server.config["SHARED"])
        if request.path == settings.prefix + HEALTH_PATH:
            return None
        if re.sub(r":\d+$", "", request.host.lower()) not in settings.host_names:
            return _refusal(400, "This server does not answer to that host name.")
        if _comes_from_another_site(request, settings):
            return _refusal(403, "Requests from other sites are refused.")
        return (
            _admit_by_proxy(request, settings)
            if settings.trusted_proxies
            else _admit_by_token(request, settings)
        )

    @server.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.setdefault("Content-Security-Policy", _CONTENT_POLICY)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers.setdefault("Cache-Control", "no-store")
        # A browser asks for the icon at every change of address.
        if flask.request.path == f"{settings.prefix}assets/icon.svg" and response.status_code == 200:
            response.headers["Cache-Control"] = "private, max-age=86400"
        return response


def _comes_from_another_site(request: flask.Request, settings: ServerSettings) -> bool:
    if request.origin and urlsplit(request.origin).netloc.lower() != request.host.lower():
        return True
    if request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"):
        return False
    # A link to the dashboard may be followed from anywhere: opening the page changes nothing.
    opens_page = request.headers.get("Sec-Fetch-Dest") == "document" and request.path == settings.prefix
    return not (request.method == "GET" and opens_page)


def _admit_by_proxy(request: flask.Request, settings: ServerSettings) -> Response | None:
    sender = ipaddress.ip_address(request.remote_addr) if request.remote_addr else None
    user = request.headers.get(settings.user_header, "").strip()
    if (
        user in ("", workspace.LOCAL_USER)
        or sender is None
        or not any(sender in network for network in settings.trusted_proxies)
    ):
        return _refusal(401, "Sign in through your organization's address for CohortLens.")
    workspace.current_user.set(user)
    return None


def _admit_by_token(request: flask.Request, settings: ServerSettings) -> Response | None:
    # Cookies ignore ports, so each workspace's has a name of its own.
    cookie = "cohortlens-" + hashlib.sha256(settings.token.encode()).hexdigest()[:8]
    offered = request.args.get("token") or request.cookies.get(cookie, "")
    if not offered or not hmac.compare_digest(offered.encode(), settings.token.encode()):
        return _refusal(
            401, "Open the link that CohortLens printed when it started. It holds the access token."
        )
    workspace.current_user.set(workspace.LOCAL_USER)
    if "token" not in request.args or request.path != settings.prefix:
        return None
    rest = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
    response = flask.redirect(f"{settings.prefix}?{rest}".rstrip("?"))
    response.set_cookie(
        cookie, offered, path=settings.prefix, httponly=True, samesite="Lax", secure=request.is_secure
    )
    return response


def _refusal(status: int, reason: str) -> Response:
    return Response(reason, status, mimetype="text/plain")
