"""The Prediction page: train, judge, explain and keep a model."""

from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values


def opening_outcome(cohort: Cohort) -> Values:
    """Without an endpoint: a variable measured after baseline, or else the last two-level one or number."""
    if cohort.endpoints:
        return {}
    suitable = [
        v for v in cohort.variables.values() if v.role != "identifier" and v.kind in ("number", "category")
    ]
    suitable.sort(
        key=lambda v: (not v.known_at_baseline, v.block == "clinical", len(v.levels) == 2, not v.levels)
    )
    return {"outcome": suitable[-1].name} if suitable else {}


PAGE = Page(
    title="Prediction",
    order=40,
    tabs=(
        Card(
            "predict",
            "Train and judge",
            main=("outcome", "features", "models"),
            opening=opening_outcome,
            shares="model",
        ),
    ),
)
