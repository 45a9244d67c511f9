"""The Associations page: what goes with what, and what goes with outcome."""

from cohortlens.analytics.association import selection
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.page import Card, Page, Values


def _lung_preset(cohort: Cohort, outcomes: bool) -> dict[str, Values]:
    if not (sets := selection.lung_sets(cohort)):
        return {}
    endpoints = [name for name in ("RFS", "DFS", "PFS") if name in cohort.endpoints][:1]
    endpoints += [name for name in ("OS",) if name in cohort.endpoints]
    variables = [*selection.usual_clinical(cohort, at_least=0), *sets, *(endpoints if outcomes else [])]
    return {"Lung genes": {"variables": variables}}


def _opening_pair(cohort: Cohort) -> Values:
    return {"variables": selection.usual_variables(cohort)[:2]}


PAGE = Page(
    title="Associations",
    order=20,
    tabs=(
        Card(
            "associations",
            "Matrix",
            main=("variables", "by", "measure"),
            presets=lambda cohort: _lung_preset(cohort, outcomes=True),
        ),
        Card("pair", "One pair", main=("variables", "test"), opening=_opening_pair),
        Card("screen", "Screen", main=("variables", "adjust", "by")),
    ),
)
