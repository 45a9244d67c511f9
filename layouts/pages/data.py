"""The Data page."""

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError
from cohortlens.data.review import reviews
from cohortlens.layouts.data_page import opening, review
from cohortlens.layouts.data_page.controls import button, does
from cohortlens.layouts.page import Card, Page, Panel, Values
from cohortlens.layouts.widgets import message


def _build(cohort: Cohort | None, options: Values) -> html.Div:
    pending = reviews.find(options.get("review"))
    if pending and pending.sources:
        try:
            return review.layout(pending, options)
        except CohortLensError as error:
            discard = button("Discard it", does("discard", review=pending.id), "primary")
            return html.Div(
                message("This review cannot continue", str(error), discard), className="data-page"
            )
    return opening.layout(cohort, options.get("rename"))


PAGE = Page(
    "Data", order=5, tabs=(Panel("data", "Open and manage", _build), Card("describe", "Data quality"))
)
