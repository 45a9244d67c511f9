"""The Cohort page."""

from cohortlens.layouts.page import Card, Page

PAGE = Page(
    "Cohort",
    order=10,
    tabs=(
        Card("overview", "Charts", main=("variables",), grid=True),
        Card("flow", "Flow diagram"),
        Card("patient-list", "Patients", main=("variables",)),
    ),
)
