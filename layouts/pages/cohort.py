"""The Cohort page."""

from cohortlens.analytics.inputs.default_variables import usual_groups
from cohortlens.layouts.page import Card, Page

PAGE = Page(
    "Cohort",
    order=10,
    tabs=(
        Card(
            "overview",
            "Charts",
            main=("variables",),
            together=lambda result: result.figures,
            hint="Click a bar, or drag along a histogram, to filter all the other charts.",
        ),
        Card(
            "compare",
            "Compare",
            main=("by", "cut", "subgroups"),
            opening=lambda cohort: {"by": usual_groups(cohort)},
            together=lambda result: result.figures,
            hint="Click a bar for its test, or a group's hazard ratio for its curves.",
        ),
        Card("flow", "Flow diagram"),
        Card("patient-list", "Patients", main=("variables",)),
    ),
)
