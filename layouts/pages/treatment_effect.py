"""The Treatment effect page: who benefits, and whether the difference is real."""

from cohortlens.analytics.inputs.default_variables import opening_subgroups
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values, side_by_side


def opening_arms(cohort: Cohort) -> Values:
    """The trial's arm, and of three or more arms the first two."""
    if (arm := cohort.treatment) is None:
        return {}
    pair = dict(zip(("control", "treated"), arm.levels, strict=False)) if len(arm.levels) > 2 else {}
    return {"treatment": arm.name} | pair


def _opening_effects(cohort: Cohort) -> Values:
    """Without an endpoint, the outcome is the first category that was measured after baseline."""
    later = [v.name for v in cohort.variables.values() if v.kind == "category" and not v.known_at_baseline]
    return opening_arms(cohort) | ({"outcome": later[0]} if later and not cohort.endpoints else {})


def _lacks(cohort: Cohort) -> str | None:
    if cohort.row_noun == "patient" and any(v.kind == "category" for v in cohort.variables.values()):
        return None
    return (
        "A treatment effect needs one row for each patient, and a column that says who had which treatment."
    )


PAGE = Page(
    title="Treatment effect",
    order=50,
    tabs=(
        Card(
            "treatment-effect",
            "Who benefits",
            main=("treatment", "horizon", "method", "color_by"),
            opening=_opening_effects,
            together=side_by_side("waterfall", "quartiles", "tree", "upset"),
        ),
        Card(
            "subgroups",
            "Subgroups",
            main=("treatment", "variables", "marker"),
            opening=lambda cohort: opening_subgroups(cohort) | opening_arms(cohort),
        ),
    ),
    lacks=_lacks,
)
