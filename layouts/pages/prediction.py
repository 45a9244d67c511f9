"""The Prediction page: train, judge, explain and keep a model."""

import re

from cohortlens.analytics.modelling.presets import presets
from cohortlens.data.cohort import Cohort
from cohortlens.layouts import signatures
from cohortlens.layouts.kept_models import keep_control, manage_control, opening_model
from cohortlens.layouts.page import Card, Page, Values

_MARKER = re.compile(r"(?i)tmb|burden|pd.?l1|score|nodes|size")


def _opening_outcome(cohort: Cohort) -> Values:
    """Without an endpoint: what was measured after baseline, or else the last two-level or numeric column."""
    if cohort.endpoints:
        return {}
    suitable = [
        v for v in cohort.variables.values() if v.role != "identifier" and v.kind in ("number", "category")
    ]
    suitable.sort(
        key=lambda v: (not v.known_at_baseline, v.block == "clinical", len(v.levels) == 2, not v.levels)
    )
    return {"outcome": suitable[-1].name} if suitable else {}


def _opening_marker(cohort: Cohort) -> Values:
    outcome = _opening_outcome(cohort)
    numbers = (v for v in cohort.variables.values() if v.kind == "number" and v.role == "baseline")
    others = [v for v in numbers if v.name not in outcome.values()]
    likeliest = min(others, key=lambda v: not _MARKER.search(v.label + v.name), default=None)
    return outcome | ({"markers": [likeliest.name]} if likeliest else {})


def _lacks(cohort: Cohort) -> str | None:
    if cohort.row_noun == "patient":
        return None
    return "Prediction needs one row for each patient. The Drug response page models a drug screen."


PAGE = Page(
    title="Prediction",
    order=40,
    tabs=(
        Card(
            "predict",
            "Train and judge",
            main=("outcome", "features", "models"),
            opening=_opening_outcome,
            presets=presets,
            extra=keep_control,
            shares="model",
        ),
        Card(
            "explain",
            "Explain",
            main=("model", "variable", "patient"),
            opening=_opening_outcome,
            shares="model",
        ),
        Card("roc", "Single marker", main=("outcome", "markers", "horizon"), opening=_opening_marker),
        Card("apply", "Kept models", main=("model", "outcome"), opening=opening_model, extra=manage_control),
        *signatures.CARDS,
    ),
    lacks=_lacks,
)
