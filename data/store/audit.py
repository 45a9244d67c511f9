"""Records who opened and exported what. One's own computer keeps no log, so a full disk stops neither."""

from contextvars import ContextVar

from cohortlens.data.store import workspace

_ONE_VISIT_SECONDS = 900
# A shared server sets this for each request, and the request's jobs inherit it.
is_kept: ContextVar[bool] = ContextVar("audit_is_kept", default=False)


def record(action: str, item_id: str, quiet_seconds: float = 0) -> None:
    """Call it before the answer is sent, so that what cannot be recorded does not happen."""
    if is_kept.get():
        workspace.audit(action, item_id, quiet_seconds)


def record_opening(item_id: str) -> None:
    record("open", item_id, _ONE_VISIT_SECONDS)
