"""Records who opened and exported what. One's own computer keeps no log, so a full disk stops neither."""

from cohortlens.data import workspace
from cohortlens.layouts.widgets import is_shared_server

_ONE_VISIT_SECONDS = 900


def record(action: str, item_id: str, quiet_seconds: float = 0) -> None:
    """Call it before the answer is sent, so that what cannot be recorded does not happen."""
    if is_shared_server():
        workspace.audit(action, item_id, quiet_seconds)


def record_opening(item_id: str) -> None:
    record("open", item_id, _ONE_VISIT_SECONDS)
