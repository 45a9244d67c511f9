"""The Cohort page."""

from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.cohort import altered_genes
from cohortlens.analytics.features.cohort.subgroup_outcomes import BY_ARM, SURVIVAL
from cohortlens.analytics.figures.distributions import LEAST_WIDTH
from cohortlens.analytics.figures.figure import Figure
from cohortlens.analytics.figures.survival_curves import thumbnail
from cohortlens.analytics.inputs.default_variables import usual_groups
from cohortlens.layouts.page import Card, Page


def _explored(result: Result) -> dict[str, Figure]:
    """Survival and genes come first, where they stay in view while the charts are clicked."""
    figures = result.figures
    curves = {key: thumbnail(figures[key], 250, LEAST_WIDTH) for key in (SURVIVAL, BY_ARM) if key in figures}
    leading = curves | {key: figures[key] for key in [altered_genes.KEY] if key in figures}
    return leading | figures | leading


PAGE = Page(
    "Cohort",
    order=10,
    tabs=(
        Card(
            "overview",
            "Charts",
            main=("variables", "genes"),
            opening=lambda cohort: {"outcomes": cohort.row_noun == "patient"},
            together=_explored,
            hint=(
                "Click a bar, or drag along a histogram, to filter all the other charts. "
                "Click a title to enlarge its chart."
            ),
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
