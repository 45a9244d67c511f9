"""The patient on show: a member of the cohort, or one whose values were typed in."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import Correction
from cohortlens.data.values import cells
from cohortlens.data.variables import Variable

RESEARCH_ONLY = "For research use only. These estimates are not validated for the care of a patient."
# Such as <1, which is read as it is in a file.
_LIMIT = re.compile(r"([<>]=?|[≤≥]) ?\d{1,9}(\.\d+)?")


@dataclass(frozen=True)
class Subject:
    """`row` indexes `cohort`. It is None for a new patient, whose `typed` values are as in `matrix`."""

    cohort: Cohort
    row: int | None
    typed: Mapping[str, float] = field(default_factory=dict)

    def values(self, variables: Sequence[Variable]) -> Floats:
        if self.row is None:
            return np.array([self.typed.get(variable.name, np.nan) for variable in variables])
        return self.cohort.subset(np.array([self.row])).matrix([v.name for v in variables])[0]

    def row_in(self, part: Cohort) -> int | None:
        """This patient's index among some of the cohort's patients, if they are one of them."""
        if self.row is None:
            return None
        found = np.flatnonzero(part.positions == self.cohort.positions[self.row])
        return int(found[0]) if found.size else None


def find_subject(cohort: Cohort, patient: str | None, values: Sequence[str]) -> Subject:
    """With neither a patient nor values, the cohort's first patient."""
    if patient and values:
        raise InputError("Give either a patient of the cohort (--patient) or a new one's values (--values).")
    if not values:
        return Subject(
            cohort, choices.find_patient(cohort, patient) if patient else int(cohort.positions.argmin())
        )
    typed: dict[str, float] = {}
    for entry in values:
        variable, value = _read(cohort, entry)
        if variable.name in typed:
            raise InputError(f"{variable.label} was given twice. Keep one value.")
        typed[variable.name] = value
    if np.isnan(list(typed.values())).all():
        raise InputError("Give at least one value for the new patient, such as age=64.")
    return Subject(cohort, None, typed)


def beyond_training(subject: Subject, variables: Sequence[Variable], training: Floats) -> dict[str, str]:
    """{label: how} for each value of this patient that none of the other training patients reaches."""
    found = {}
    for variable, value, seen in zip(variables, subject.values(variables), training.T, strict=True):
        if np.isnan(value) or np.isnan(seen).all():
            continue
        low, high = np.nanmin(seen), np.nanmax(seen)
        if variable.kind == "number" and not low <= value <= high:
            found[variable.label] = (
                f"{variable.label} {value:.6g} lies outside the training data ({low:.6g} to {high:.6g})"
            )
        elif variable.kind == "category" and value not in seen:
            found[variable.label] = (
                f"{variable.label} {variable.levels[int(value)]} lies outside the training data"
            )
    return found


def _read(cohort: Cohort, entry: str) -> tuple[Variable, float]:
    # A name may hold an equals sign, and so may a level.
    splits = [(entry[:at].strip(), entry[at + 1 :].strip()) for at, sign in enumerate(entry) if sign == "="]
    if not splits:
        raise InputError(f"Write each value as NAME=VALUE, such as age=64, not '{entry}'.")
    name, words = next((split for split in splits if split[0] in cohort.variables), splits[0])
    variable = cohort.variable(name)
    if variable.role not in ("baseline", "treatment") or variable.kind not in ("number", "category"):
        raise InputError(f"{variable.label} is not a baseline number or category, so no model uses it.")
    if words in variable.levels:
        return variable, variable.levels.index(words)
    if words.casefold() in ("", "missing", variable.missing_label):
        return variable, np.nan
    if variable.kind == "number":
        return variable, _number(variable, words)
    matches = [index for index, level in enumerate(variable.levels) if level.casefold() == words.casefold()]
    if len(matches) != 1:
        raise InputError(
            f"{variable.label} has no level '{words}'. It has {wording.listing(variable.levels, 12)}."
        )
    return variable, matches[0]


def _number(variable: Variable, words: str) -> float:
    if _LIMIT.fullmatch(words):
        return cells.read_column(pl.Series([words]), Correction(kind="number")).values.item()
    try:
        number = float(words.replace("−", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e30:
        raise InputError(f"{variable.label} needs a plain number, such as 12.5, not '{words}'.")
    return number
