"""The Patient page: one patient of the cohort, or a new one."""

from cohortlens.data.cohort import Cohort
from cohortlens.layouts.kept_models import opening_model
from cohortlens.layouts.new_patient import kept_patient_form, new_patient_form
from cohortlens.layouts.page import Card, Page
from cohortlens.layouts.pages.treatment_effect import opening_arms


def _lacks(cohort: Cohort) -> str | None:
    return None if cohort.row_noun == "patient" else "This page needs one row for each patient."


PAGE = Page(
    title="Patient",
    order=70,
    tabs=(
        Card(
            "patient",
            "Models of this cohort",
            main=("patient", "horizon", "match"),
            opening=opening_arms,
            extra=new_patient_form,
            shares="patient",
        ),
        Card(
            "kept-patient",
            "Kept model",
            main=("patient", "model"),
            opening=opening_model,
            extra=kept_patient_form,
            shares="patient",
        ),
    ),
    lacks=_lacks,
)
