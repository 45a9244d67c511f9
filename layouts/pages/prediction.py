"""The Prediction page: train, judge, explain and keep a model."""

from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.prediction.figures.line_plots import legend_below
from cohortlens.analytics.features.prediction.presets import presets
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.inputs.default_variables import usual_marker
from cohortlens.data.cohort import Cohort
from cohortlens.layouts import signatures
from cohortlens.layouts.card import ALL_FIGURES
from cohortlens.layouts.kept_models import keep_control, manage_control, opening_model
from cohortlens.layouts.page import Card, Page, Values, side_by_side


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
    marker = usual_marker(cohort, without=outcome.values())
    return outcome | ({"markers": [marker]} if marker else {})


def _performance(result: Result) -> dict[str, Figure]:
    tiles = side_by_side("models", "roc", "calibration", "risk_groups", "decision")(result)
    return tiles | {
        key: legend_below(tiles[key]) for key in tiles.keys() & {"roc", "calibration", "decision"}
    }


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
            "Train and validate",
            main=("outcome", "features", "models", "split_by"),
            opening=_opening_outcome,
            presets=presets,
            extra=keep_control,
            together=_performance,
            shares="model",
        ),
        Card(
            "explain",
            "Explain",
            main=("model", "variable", "patient"),
            shows={
                "patient": (ALL_FIGURES, "waterfall", "force"),
                "variable": ("dependence", "partial_dependence"),
            },
            opening=_opening_outcome,
            together=side_by_side("beeswarm", "waterfall"),
            shares="model",
        ),
        Card("roc", "Single marker", main=("outcome", "markers", "horizon"), opening=_opening_marker),
        Card("apply", "Kept models", main=("model", "outcome"), opening=opening_model, extra=manage_control),
        *signatures.CARDS,
    ),
    lacks=_lacks,
)
