"""The two arms that a treatment comparison sets against each other."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Bools
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable


class ArmOptions(Options):
    treatment: Annotated[
        str | None,
        Control("Treatment", "The column that holds the arm.", choices.variables("category"), "the arm"),
    ] = None
    control: Annotated[
        str | None,
        Control("Control arm", "The arm to compare with.", choices.levels_of("treatment"), "the first"),
    ] = None
    treated: Annotated[
        str | None,
        Control(
            "Treated arm", "Needed with three or more arms.", choices.levels_of("treatment"), "the other"
        ),
    ] = None


@dataclass(frozen=True)
class Arms:
    variable: Variable
    control: str
    treated: str

    def is_treated(self, cohort: Cohort) -> Bools:
        return cohort.codes(self.variable.name) == self.variable.levels.index(self.treated)

    @property
    def labels(self) -> tuple[str, str]:
        """Control, then treated. A level such as "no" or "1" gets the variable's name before it."""
        bare = min(len(self.control), len(self.treated)) > 3
        prefix = "" if bare else f"{self.variable.label}: "
        return prefix + self.control, prefix + self.treated

    @property
    def as_groups(self) -> dict[str, Any]:
        """The options with which `survival` makes the same comparison, the same way round."""
        return {"by": [self.variable.name], "reference": self.control}

    @property
    def filters(self) -> list[str]:
        """What leaves out any further arm."""
        both = filters.condition(self.variable.name, "in", self.control, self.treated)
        return [both] if len(self.variable.levels) > 2 else []


def treatment_variable(cohort: Cohort, options: ArmOptions) -> Variable:
    variable = cohort.variable(options.treatment) if options.treatment else cohort.treatment
    if variable is None:
        raise InputError(
            "This cohort has no treatment arm. Choose the column that holds it (--treatment), "
            "or mark one in the review step."
        )
    return variable


def two_arms[SampleType: Sample](sample: SampleType, options: ArmOptions) -> tuple[SampleType, Arms]:
    """The patients of the two compared arms, both of which have some."""
    variable = treatment_variable(sample.cohort, options)
    sample = sample.complete([variable.name])
    codes = sample.cohort.codes(variable.name)
    present = [variable.levels[code] for code in np.flatnonzero(np.bincount(codes))]
    control, treated = (_level(variable, name, present) for name in (options.control, options.treated))
    if len(present) < 2:
        raise NotEstimable(
            f"All of these patients have {variable.label} {present[0]}, so there are no two arms to compare. "
            "Remove the filter on the arm, or choose another treatment."
        )
    control = control or next(level for level in present if level != treated)
    others = [level for level in present if level != control]
    if treated == control or (treated is None and len(others) > 1):
        raise InputError(
            f"Choose the treated arm (--treated) to compare with {control}: {', '.join(others[:12])}."
        )
    arms = Arms(variable, control, treated or others[0])
    compared = np.isin(codes, [variable.levels.index(level) for level in (arms.control, arms.treated)])
    return sample.keep(compared, "in another arm"), arms


def _level(variable: Variable, name: str | None, present: list[str]) -> str | None:
    if name is None or name in present:
        return name
    matches = [level for level in present if level.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise InputError(
            f"No patient here has {variable.label} '{name}'. The arms are {wording.listing(present)}."
        )
    return matches[0]
