"""The Survival page: curves, Cox models and competing risks."""

from cohortlens.analytics.inputs.default_variables import usual_covariates, usual_groups
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values


def _opening_groups(cohort: Cohort) -> Values:
    return {"by": usual_groups(cohort)}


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
