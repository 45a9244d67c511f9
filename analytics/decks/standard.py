"""The decks that one click makes: a cohort's summary, and a tumor board's cases."""

from collections.abc import Sequence

from cohortlens.analytics import choices, wording
from cohortlens.analytics.decks.recipe import Side, SlideRecipe
from cohortlens.data import filters
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import GENOMIC_BLOCKS

MAX_CASES = 40
_MOST_ENDPOINTS = 3


def summary(cohort: Cohort, where: Sequence[str] = ()) -> list[SlideRecipe]:
    """Who is included, what they are like, their alterations and their survival."""
    arm = cohort.treatment.name if cohort.treatment else None
    steps = [Side(analysis="flow"), Side(analysis="table-one", options={"by": arm} if arm else {})]
    if any(variable.block in GENOMIC_BLOCKS for variable in cohort.variables.values()):
        steps.append(Side(analysis="oncoprint"))
    for endpoint in list(cohort.endpoints)[:_MOST_ENDPOINTS]:
        steps.append(
            Side(analysis="survival", options={"endpoint": endpoint} | ({"by": [arm]} if arm else {}))
        )
    return [SlideRecipe(**step.model_dump() | {"where": where}) for step in steps]


def board(
    cohort: Cohort, patients: Sequence[str], where: Sequence[str] = (), endpoint: str | None = None
) -> list[SlideRecipe]:
    """For each patient, what is known of them and what is predicted."""
    patients = list(dict.fromkeys(filter(None, map(str.strip, map(str, patients)))))
    if not 0 < len(patients) <= MAX_CASES:
        raise InputError(f"A board deck needs between 1 and {MAX_CASES} patients. List their identifiers.")
    subgroup = filters.apply(cohort, where)
    if unknown := [patient for patient in patients if not _is_among(subgroup, patient)]:
        among = "those who pass the filters" if where else cohort.name
        raise InputError(f"No patient among {among} has the identifier {wording.listing(unknown)}.")
    slides = []
    for case, patient in enumerate(patients, start=1):
        options = {"patient": patient} | ({"endpoint": endpoint} if endpoint else {})
        slides.append(SlideRecipe(analysis="patient", where=tuple(where), options=options, case=case))
    return slides


def _is_among(cohort: Cohort, patient: str) -> bool:
    try:
        choices.find_patient(cohort, patient)
    except InputError:
        return False
    return True
