"""CohortLens from Python: `cohort = cohortlens.load("gbsg2")`, then `cohortlens.run("survival", cohort)`."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cohortlens.analytics.core import engine
from cohortlens.analytics.core.analysis import names as analyses
from cohortlens.analytics.core.result import Request
from cohortlens.analytics.export.savable import SavableResult as Result
from cohortlens.analytics.features.prediction import kept_models as models
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError, InputError, NotEstimable
from cohortlens.data.loading import from_frame, load
from cohortlens.data.review.updating import undo_update, update

if TYPE_CHECKING:
    from cohortlens.analytics.export.decks.replay import deck
    from cohortlens.analytics.export.files import save_panels
    from cohortlens.analytics.features.prediction.signatures.stored_scores import add_signature_score

__all__ = [
    "Cohort",
    "CohortLensError",
    "InputError",
    "NotEstimable",
    "Result",
    "add_signature_score",
    "analyses",
    "deck",
    "from_frame",
    "load",
    "models",
    "run",
    "save_panels",
    "undo_update",
    "update",
]
__version__ = engine.VERSION
# Imported on first use, since most commands write nothing.
_WRITERS = {
    "add_signature_score": "cohortlens.analytics.features.prediction.signatures.stored_scores",
    "deck": "cohortlens.analytics.export.decks.replay",
    "save_panels": "cohortlens.analytics.export.files",
}


def __getattr__(name: str) -> Any:
    if name not in _WRITERS:
        raise AttributeError(f"module 'cohortlens' has no attribute {name!r}")
    return getattr(importlib.import_module(_WRITERS[name]), name)


def run(
    analysis: str,
    cohort: Cohort,
    /,
    *,
    where: str | Sequence[str] = (),
    seed: int = 0,
    cache: bool = True,
    **options: Any,
) -> Result:
    """Run an analysis on the patients who pass every filter in `where`.

    The options are the command's flags, with underscores for hyphens.
    """
    filters = (where,) if isinstance(where, str) else tuple(where)
    request = Request(analysis=analysis, filters=filters, options=options, seed=seed)
    return Result(**vars(engine.run(cohort, request, cache=cache)))
