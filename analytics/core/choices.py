"""What an option can be set to in a given cohort. Each function feeds a control's list."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.store import subgroups
from cohortlens.data.variables import ROW_NUMBERS, Kind

# From the whole cohort and the other options' values to {value: label}.
Choices = Callable[[Cohort, Mapping[str, Any]], dict[str, str]]


class Disabled(str):
    """The label of a choice that shows but cannot be picked. It says what is needed."""


def variables(*kinds: Kind, baseline: bool = False, endpoints: bool = False) -> Choices:
    """Numbers and categories, or the given kinds; with `endpoints`, the endpoints' names too."""

    def choices(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
        found = {
            variable.name: variable.label
            for variable in cohort.variables.values()
            if variable.kind in (kinds or ("number", "category"))
            and variable.role not in ("identifier", "endpoint")
            and (variable.known_at_baseline or not baseline)
        }
        return all_endpoints(cohort, {}) | found if endpoints else found

    return choices


def all_endpoints(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    return {endpoint.name: endpoint.label for endpoint in cohort.endpoints.values()}


def levels_of(option: str) -> Choices:
    """The levels of the variable that another option names."""

    def choices(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
        chosen = options.get(option)
        name = chosen[0] if isinstance(chosen, list | tuple) and chosen else chosen
        variable = cohort.variables.get(name) if isinstance(name, str) else None
        return {level: level for level in variable.levels} if variable else {}

    return choices


def saved_subgroups(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    return {subgroups.definition(item): item.name for item in subgroups.saved(cohort)}


def patients(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    return {patient_handle(row): name for row, name in zip(cohort.positions, cohort.ids, strict=True)}


def patient_handle(position: int | np.integer) -> str:
    """Stands for the patient at one of `cohort.positions` in URLs, which must not hold identifiers."""
    return f"@{position + 1}"


def find_if_analyzed(cohort: Cohort, patient: str) -> int | None:
    """As `find_patient`, but None for a patient of the dataset who was filtered or left out."""
    whole = cohort.whole()
    found = np.flatnonzero(cohort.positions == whole.positions[find_patient(whole, patient)])
    return int(found[0]) if found.size else None


def find_patient(cohort: Cohort, patient: str) -> int:
    """The index in `cohort` of the patient with this identifier or handle."""
    found = np.flatnonzero((cohort.ids == patient).to_numpy())
    if cohort.id_column in ROW_NUMBERS:
        # A record number that is kept out of results still finds its patient.
        for name in (v.name for v in cohort.variables.values() if v.role == "identifier"):
            written = cohort.column(name).cast(str).str.strip_suffix(".0")
            found = np.union1d(found, (written == patient).arg_true().cast(int))
    if found.size > 1:
        raise InputError("That identifier fits more than one patient. Give the patient's row, such as @17.")
    if not found.size and patient.startswith("@") and patient[1:].isdecimal():
        found = np.flatnonzero(cohort.positions == int(patient[1:]) - 1)
    if not found.size:
        raise InputError("That patient is not among those analyzed. Check the identifier and the filters.")
    return int(found[0])
