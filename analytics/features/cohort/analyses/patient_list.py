"""The patients who pass the filters, one to a row."""

from itertools import islice
from typing import Annotated

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.core.result import PATIENT, Result

USUAL_COLUMNS = 60


class PatientListOptions(Options):
    variables: Annotated[
        tuple[str, ...],
        Control(
            "Columns",
            "The variables to list. Names and record numbers show only if chosen, and only on screen.",
            lambda cohort, _: {variable.name: variable.label for variable in cohort.variables.values()},
            f"the first {USUAL_COLUMNS}",
        ),
    ] = ()


def compute(context: Context, options: PatientListOptions) -> Result:
    cohort = context.cohort
    open_to_all = [variable for variable in cohort.variables.values() if variable.role != "identifier"]
    listed = list(dict.fromkeys(map(cohort.variable, options.variables))) or list(
        islice(open_to_all, USUAL_COLUMNS)
    )
    table = cohort.table(variable.name for variable in listed).rename(
        {PATIENT: f"{PATIENT} (column)"}, strict=False
    )
    private = [name for name, v in zip(table.columns, listed, strict=True) if v.role == "identifier"]
    notes = [f"Shown on screen only, and left out of slides and exports: {wording.listing(private)}."] * bool(
        private
    )
    if not options.variables and len(listed) < len(open_to_all):
        notes.append(
            f"{len(listed)} of {len(open_to_all):,} variables are listed. Choose others under Columns."
        )
    rows = wording.count(len(cohort), cohort.row_noun)
    return Result(
        headline=f"{rows}, with {wording.count(len(listed), 'variable')}.",
        n=len(cohort),
        tables={"patients": table.insert_column(0, cohort.ids.alias(PATIENT))},
        notes=tuple(notes),
        identifying=tuple(private),
        methods="Values are as read at import. An empty cell is missing, or not profiled.",
    )


ANALYSIS = Analysis(
    title="Patient list",
    purpose="The rows of the patients who pass the filters.",
    options=PatientListOptions,
    compute=compute,
    cacheable=False,
)
