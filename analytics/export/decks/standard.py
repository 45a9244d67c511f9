"""The decks that one click makes: a cohort's summary, and a tumor board's cases."""

from collections.abc import Sequence
from typing import Any

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export.decks.deck import Step
from cohortlens.analytics.export.decks.recipe import RecipeSide, SlideRecipe
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.variables import GENOMIC_BLOCKS

MAX_CASES = 40
_MOST_ENDPOINTS = 3
# The figures on each of a patient's slides, as far as the data give them.
_CASE_SLIDES = (("profile",), ("timeline",), ("prediction", "why"), ("similar",), ("arms",), ("waterfall",))


def summary(cohort: Cohort, where: Sequence[str] = ()) -> list[Step]:
    """Who is included, what they are like, their alterations and their survival."""
    by_arm = {"by": [cohort.treatment.name]} if cohort.treatment else {}
    wanted: list[tuple[str, dict[str, Any]]] = [("flow", {}), ("table-one", by_arm)]
    if any(variable.block in GENOMIC_BLOCKS for variable in cohort.variables.values()):
        wanted.append(("oncoprint", {}))
    wanted += [("survival", {"endpoint": name} | by_arm) for name in list(cohort.endpoints)[:_MOST_ENDPOINTS]]
    return [Step(analysis=name, where=tuple(where), options=options) for name, options in wanted]


def board(
    cohort: Cohort, patients: Sequence[str], where: Sequence[str] = (), endpoint: str | None = None
) -> list[Step]:
    """The patients in the order given, each against those who pass the filters."""
    patients = list(dict.fromkeys(filter(None, map(str.strip, map(str, patients)))))
    if not 0 < len(patients) <= MAX_CASES:
        raise InputError(f"A board deck needs between 1 and {MAX_CASES} patients. List their identifiers.")
    passing, unknown = filters.apply(cohort, where), []
    for patient in patients:
        try:
            choices.find_patient(passing, patient)
        except InputError:
            unknown.append(patient)
    if unknown:
        among = "among those who pass the filters" if where else f"in {cohort.name}"
        raise InputError(f"No patient {among} has the identifier {wording.listing(unknown)}.")
    shared = {"endpoint": endpoint} if endpoint else {}
    return [
        Step(analysis="patient", where=tuple(where), options={"patient": patient} | shared, case=case)
        for case, patient in enumerate(patients, start=1)
    ]


def slides(step: Step, result: Result) -> list[SlideRecipe]:
    """One slide for an analysis of the cohort, and several for a patient."""
    groups = [[key for key in keys if key in result.figures] for keys in _CASE_SLIDES if step.case]
    sides = [[step.model_dump() | {"figure": key} for key in keys] for keys in groups if keys]
    return [
        SlideRecipe(**first, beside=RecipeSide(**rest[0]) if rest else None)
        for first, *rest in sides or [[step.model_dump()]]
    ]
