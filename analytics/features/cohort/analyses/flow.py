"""Who each filter removed, as a flow diagram."""

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Options
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.cohort.figures.consort import FlowStep, flow_diagram
from cohortlens.data.cohort import Cohort, filters


def compute(context: Context, _: Options) -> Result:
    cohort, whole = context.cohort, context.cohort.whole()
    steps, remaining = [], whole
    for rule in context.filters:
        passes = filters.mask(remaining, rule)
        unknown = ~passes & ~filters.mask(remaining, filters.negated(rule))
        steps.append(
            FlowStep(
                filters.describe(whole, rule), int((~passes).sum()), int(unknown.sum()), int(passes.sum())
            )
        )
        remaining = remaining.subset(passes)
    total = wording.count(len(whole), cohort.row_noun)
    rows = [(f"All {cohort.row_noun}s", 0, 0, len(whole)), *steps]
    return Result(
        headline=f"{len(cohort):,} of {total} remain after {wording.count(len(steps), 'filter')}."
        if steps
        else f"All {total} are included.",
        n=len(cohort),
        summary={"patients": len(cohort), "total": len(whole)},
        tables={
            "flow": pl.DataFrame(rows, ["filter", "removed", "removed_as_missing", "remaining"], orient="row")
        },
        figures={"flow": flow_diagram(cohort.name, len(whole), steps, _arms(cohort))},
        methods="Filters apply in order, and each patient is counted under the first that removed them.",
    )


def _arms(cohort: Cohort) -> dict[str, int]:
    arm = cohort.treatment
    if arm is None or len(arm.levels) > 6:
        return {}
    counts = cohort.column(arm.name).value_counts(name="patients ").sort(arm.name, nulls_last=True)
    return {level or f"{arm.label} missing": n for level, n in counts.rows()} if counts.height > 1 else {}


ANALYSIS = Analysis(
    title="Flow diagram",
    purpose="How many patients each filter removed.",
    options=Options,
    compute=compute,
    allows_no_patients=True,
)
