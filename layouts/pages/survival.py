"""The Survival page: curves, Cox models and competing risks."""

from cohortlens.analytics.time_to_event.defaults import usual_covariates
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values


def _opening_groups(cohort: Cohort) -> Values:
    """The arm, or else a baseline category with few levels, stage and sex first."""
    if cohort.treatment:
        return {"by": [cohort.treatment.name]}
    suitable = [v for v in cohort.variables.values() if v.role == "baseline" and 2 <= len(v.levels) <= 5]
    suitable.sort(key=lambda v: ("stage" not in v.label.casefold(), v.block != "demographic"))
    return {"by": [variable.name for variable in suitable[:1]]}


def _lacks(cohort: Cohort) -> str | None:
    if cohort.endpoints:
        return None
    return (
        "Survival needs a follow-up time and a status. Add an endpoint in the review step on the Data page."
    )


PAGE = Page(
    title="Survival",
    order=30,
    tabs=(
        Card("survival", "Curves", main=("by", "cut", "subgroups"), opening=_opening_groups),
        Card(
            "cox",
            "Cox regression",
            main=("covariates", "strata"),
            opening=lambda cohort: {"covariates": usual_covariates(cohort)},
        ),
        Card("competing-risks", "Competing risks", main=("by", "cause", "event"), opening=_opening_groups),
    ),
    lacks=_lacks,
)
