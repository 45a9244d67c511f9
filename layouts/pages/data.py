"""The Data page."""

from dash import html

from cohortlens.data import reviews
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.data_page import opening, review
from cohortlens.layouts.page import Card, Page, Panel, Values


def _build(cohort: Cohort | None, _filters: tuple[str, ...], options: Values) -> html.Div:
    pending = reviews.find(options.get("review"))
    if pending and pending.sources:
        return review.layout(pending, options)
    return opening.layout(cohort, options.get("rename"))


PAGE = Page(
    "Data", order=5, tabs=(Panel("data", "Open and manage", _build), Card("describe", "Data quality"))
)
