"""The levels of several variables at once, each of which may be missing for some patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.inputs.groups import GroupOptions, split
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Ints
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable


@dataclass(frozen=True)
class SubgroupFactor:
    """`codes` gives each patient's index into the rest, −1 where missing."""

    variable: Variable
    codes: Ints
    levels: tuple[str, ...]
    filters: tuple[str, ...]
    colours: tuple[str, ...]

    def describe(self, level: int) -> str:
        """`Age ≥ 65` or `Sex: Male`."""
        return f"{self.variable.label}{'' if self.variable.kind == 'number' else ':'} {self.levels[level]}"


def factors(
    cohort: Cohort, names: Sequence[str], cuts: Sequence[str]
) -> tuple[list[SubgroupFactor], list[str]]:
    """The variables that part these patients, and a note on each of the others.

    A cut such as `btmb=16` is for one number; the others, as in `survival`, are for all remaining numbers.
    """
    variables = list(dict.fromkeys(map(cohort.variable, names)))
    own: dict[Variable | None, list[str]] = {}
    for cut in cuts:
        name, _, point = cut.rpartition("=")
        own.setdefault(cohort.variable(name.strip()) if name else None, []).append(point.strip())
    if stray := [v.label for v in own if v and (v not in variables or v.kind != "number")]:
        raise InputError(
            f"{wording.listing(stray)} has a cut, but is not a number among the chosen variables."
        )
    found, notes = [], []
    for variable in variables:
        try:
            factor = factor_of(cohort, variable, own.get(variable) or own.get(None, []))
        except NotEstimable as error:
            notes.append(f"{variable.label} is not shown. {error}")
        else:
            if len(factor.levels) > 1:
                found.append(factor)
            else:
                notes.append(f"{variable.label} is not shown: all of these patients fall in one level.")
    return found, notes


def factor_of(cohort: Cohort, variable: Variable, cut: Sequence[str]) -> SubgroupFactor:
    groups = split(Sample(cohort), GroupOptions(by=(variable.name,), cut=tuple(cut)))[1]
    codes = np.full(len(cohort), -1)
    codes[cohort.column(variable.name).is_not_null().to_numpy()] = groups.codes
    prefix = variable.label + (" " if variable.kind == "number" else ": ")
    return SubgroupFactor(
        variable,
        codes,
        tuple(label.removeprefix(prefix) for label in groups.labels),
        groups.filters,
        groups.colours,
    )
