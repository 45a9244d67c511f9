"""What the page and the log say when something goes wrong."""

import errno
import logging
import traceback
from collections.abc import Iterable

from dash import set_props
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response

from cohortlens.analytics.core.options import OptionField
from cohortlens.data.errors import CohortLensError
from cohortlens.data.findings import Question
from cohortlens.layouts.widgets import is_shared_server, without_flags

_log = logging.getLogger("cohortlens")


def explain(error: BaseException, options: Iterable[OptionField] = ()) -> str:
    if isinstance(error, Question):
        return f"{error.finding.text} Answer this in the review on the Data page."
    if isinstance(error, CohortLensError):
        return without_flags(str(error), options)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The server's disk is full, so this step was not saved. What was saved before is unchanged."
    # An exception's message can quote patient data, so a shared server logs only where it arose.
    detail = "" if is_shared_server() else f": {error}"
    _log.error("%s%s\n%s", type(error).__name__, detail, "".join(traceback.format_tb(error.__traceback__)))
    return (
        f"CohortLens had an internal error ({type(error).__name__}). What you saved is unchanged, and the "
        "server's log says where it happened."
    )


def answer_failure(error: Exception) -> Response | HTTPException:
    """For routes outside Dash, whose errors Flask would log in full."""
    if isinstance(error, HTTPException):
        return error
    return Response(explain(error), 400 if isinstance(error, CohortLensError) else 500, mimetype="text/plain")


def show_failure(error: BaseException) -> None:
    """Any callback may simply raise: the reason appears at the foot of the page."""
    set_props("go", {"data": {"say": explain(error), "failed": True}})
