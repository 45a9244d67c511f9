"""How the server is reached, and who may use it."""

import ipaddress
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec

from cohortlens.data.cohort.filters import split_list
from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
MIN_TOKEN_LENGTH = 20


@dataclass(frozen=True)
class ServerSettings:
    """Access is by `token`, or by the user's name from a trusted proxy. It is never open."""

    token: str = ""
    trusted_proxies: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = ()
    user_header: str = "X-Forwarded-User"
    host_names: tuple[str, ...] = LOOPBACK_NAMES
    prefix: str = "/"
    bind: str = "127.0.0.1:8050"
    # On a shared server the page cannot open files by their path there.
    shared: bool = False
    # The address of a Dask scheduler for slow jobs.
    cluster: str = ""

    @classmethod
    def for_one_user(cls) -> ServerSettings:
        return cls(token=_stored_token())

    @classmethod
    def for_a_team(cls, environment: Mapping[str, str] = os.environ) -> ServerSettings:
        def setting(name: str, default: str = "") -> str:
            return environment.get(f"COHORTLENS_{name}", "").strip() or default

        try:
            proxies = tuple(ipaddress.ip_network(item) for item in split_list(setting("TRUSTED_PROXY")))
        except ValueError as error:
            raise InputError(f"COHORTLENS_TRUSTED_PROXY must list addresses or networks: {error}.") from None
        bind, token = setting("BIND", cls.bind), setting("TOKEN")
        if token and len(token) < MIN_TOKEN_LENGTH:
            raise InputError(f"COHORTLENS_TOKEN must have at least {MIN_TOKEN_LENGTH} characters.")
        if token and proxies:
            raise InputError("Set either COHORTLENS_TOKEN or COHORTLENS_TRUSTED_PROXY, not both.")
        settings = cls(
            token="" if proxies else token or _stored_token(),
            trusted_proxies=proxies,
            user_header=setting("USER_HEADER", cls.user_header),
            host_names=(*LOOPBACK_NAMES, *split_list(setting("HOSTS").lower())),
            prefix=f"/{setting('PREFIX').strip('/')}/".replace("//", "/"),
            bind=bind,
            shared=True,
            cluster=setting("CLUSTER"),
        )
        if settings.cluster and not find_spec("distributed"):
            raise InputError(
                "COHORTLENS_CLUSTER needs Dask. In the checkout, run: .venv/bin/pip install '.[cluster]'"
            )
        if bind.rpartition(":")[0] not in LOOPBACK_NAMES and not (token or proxies):
            raise InputError(
                f"CohortLens will not listen on {bind} without access control. "
                "Set COHORTLENS_TRUSTED_PROXY to a proxy that signs users in, or COHORTLENS_TOKEN."
            )
        return settings


def _stored_token() -> str:
    """Kept between starts, so that open tabs and bookmarks outlive a restart."""
    path = workspace.private_folder("secrets") / "token"
    with suppress(FileNotFoundError):
        if token := path.read_text():
            return token
    path.write_text(token := secrets.token_urlsafe(24))
    return token
