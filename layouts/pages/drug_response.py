"""The Drug response page: explore a cell-line screen, predict its responses and explain one."""

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.drug_screens import screen
from cohortlens.layouts import drug_summary
from cohortlens.layouts.page import Card, Page


def _lacks(cohort: Cohort) -> str | None:
    return None if cohort.row_noun == screen.ROW_NOUN else f"{screen.NOT_A_SCREEN} Add one on the Data page."


PAGE = Page(
    title="Drug response",
    order=60,
    tabs=(
        Card("drug-screen", "Explore", main=("tissue", "pathway", "drug"), shares="screen"),
        Card("drug-response", "Predict", main=("question", "response", "tissue"), shares="screen"),
        Card(
            "drug-explain", "Explain", main=("line", "drug", "has"), extra=drug_summary.menu, shares="screen"
        ),
    ),
    lacks=_lacks,
    example="simulated-screen",
)
