"""The Prediction page's cards for signatures and rankings."""

import re

from dash import dcc, html

from cohortlens.analytics.features.prediction.signatures.stored_scores import free_score_name
from cohortlens.analytics.inputs.prediction_problem import MOST_COHORTS
from cohortlens.analytics.inputs.predictors import names_the_study
from cohortlens.data.cohort import Cohort
from cohortlens.data.meaning.vocabulary import says
from cohortlens.layouts.kept_models import keep_control
from cohortlens.layouts.page import Card, Values
from cohortlens.layouts.widgets import naming_menu

_CLASS = re.compile(r"(?i)respon|benefit|subtype|class|label|diagnos|outcome")


def _opening_cohorts(cohort: Cohort) -> Values:
    """Split by a variable whose whole name says that it tells studies apart."""
    sources = (
        v for v in cohort.variables.values() if v.role == "baseline" and 2 <= len(v.levels) <= MOST_COHORTS
    )
    return next(({"split_by": v.name} for v in sources if names_the_study(v) or says("batch", v.name)), {})


def _opening_class(cohort: Cohort) -> Values:
    """A response or a subtype; failing that the endpoint, or else the last two-level variable."""
    classes = [v for v in cohort.variables.values() if len(v.levels) == 2 and v.block == "clinical"]
    classes = [v for v in classes if v.role in ("baseline", "after_baseline")]
    named = [v for v in classes if _CLASS.search(f"{v.name} {v.label}")]
    chosen = named[:1] or ([] if cohort.endpoints else classes[-1:])
    return {"outcome": chosen[0].name} if chosen else {}


def _store_controls(cohort: Cohort, values: Values) -> html.Div:
    score = naming_menu(
        "Add score as a variable",
        "Variable name",
        dcc.Input(free_score_name(cohort), id="score-name", maxLength=60, autoComplete="off"),
        "Adds each patient's score to the dataset, and marks those used to fit it.",
        html.Button("Add", id="store-score", className="primary"),
    )
    return html.Div([keep_control(cohort, values, "signature"), score], className="row")


CARDS = (
    Card(
        "signature-search",
        "Signature search",
        main=("split_by", "train", "features"),
        opening=_opening_cohorts,
        shares="signature",
    ),
    Card(
        "signature",
        "Chosen signature",
        main=("split_by", "combination", "compare"),
        opening=_opening_cohorts,
        extra=_store_controls,
        shares="signature",
    ),
    Card("rank-features", "Rank features", main=("outcome", "features", "rankers"), opening=_opening_class),
)
