"""The variables that an analysis opens on when none are chosen."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

_MOST_MISSING = 0.15
_MOST_LEVELS = 5
_CONSIDERED = 200
_FEW_COLUMNS = 15
_RAREST_LEVEL = 0.01
# In the order in which they are shown. One part of a stage, such as "M stage", is not among them.
_AGE, _SEX, _STAGE = r"\bb?age\b", r"\bsex|gender", r"^(?!.*(\b[tnm] stage|stage [tnm]\b)).*stage"
_USUAL = (_AGE, _SEX, _STAGE, "ecog|performance", "histolog", "grade", "smok")
_MARKERS = ("tmb|burden|pd.?l1", "receptor", "score")


def usual_factors(cohort: Cohort, most: int = 5, without: Collection[str | None] = ()) -> list[str]:
    """Clinical baseline variables that nearly every patient has, the usual prognostic factors first."""
    whole = cohort.whole()
    clinical = (v for v in _baseline(whole, without) if v.block in CLINICAL_BLOCKS)
    suitable = [v for v in itertools.islice(clinical, _CONSIDERED) if _is_well_filled(whole, v)]
    # Among the many columns of a registry's export, any but the usual factors would be an arbitrary pick.
    if len(whole.variables) > _FEW_COLUMNS:
        suitable = [variable for variable in suitable if _place(variable, _USUAL) < len(_USUAL)] or suitable
    return [variable.name for variable in sorted(suitable, key=lambda v: _place(v, _USUAL))[:most]]


def usual_covariates(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    arm = [cohort.treatment.name] if cohort.treatment else []
    return arm + usual_factors(cohort, without=without)


def usual_marker(cohort: Cohort, without: Collection[str | None] = ()) -> str | None:
    """A baseline number with many values, a biomarker if one is named like it."""
    numbers = itertools.islice((v for v in _baseline(cohort, without) if v.kind == "number"), _CONSIDERED)
    ranked = sorted(numbers, key=lambda v: _place(v, _MARKERS))
    return next((v.name for v in ranked if cohort.whole().column(v.name).n_unique() > 10), None)


def opening_subgroups(cohort: Cohort) -> dict[str, Any]:
    """What the card of `subgroups` opens on."""
    arm, marker = cohort.treatment.name if cohort.treatment else None, usual_marker(cohort)
    variables = dict.fromkeys([*usual_factors(cohort, 4), *filter(None, [marker])])
    return {"treatment": arm, "variables": list(variables), "marker": marker}


def usual_groups(cohort: Cohort) -> list[str]:
    """The arm, or else one category with few levels: the whole stage, or the first usual factor."""
    if cohort.treatment:
        return [cohort.treatment.name]
    categories = [v for v in map(cohort.variable, usual_factors(cohort, _CONSIDERED)) if v.kind == "category"]
    return [variable.name for variable in sorted(categories, key=lambda v: _place(v, (_STAGE,)))[:1]]


def _place(variable: Variable, patterns: Sequence[str]) -> int:
    """The first pattern that its name or label matches."""
    words = f"{variable.name} {variable.label}".casefold().replace("_", " ")
    return next((place for place, pattern in enumerate(patterns) if re.search(pattern, words)), len(patterns))


def _baseline(cohort: Cohort, without: Collection[str | None]) -> list[Variable]:
    excluded = {cohort.variable(name).name for name in without if name}
    excluded |= {endpoint.entry for endpoint in cohort.endpoints.values() if endpoint.entry}
    return [v for v in cohort.variables.values() if v.role == "baseline" and v.name not in excluded]


def _is_well_filled(cohort: Cohort, variable: Variable) -> bool:
    column = cohort.column(variable.name)
    if column.null_count() > _MOST_MISSING * len(cohort):
        return False
    if variable.kind == "number":
        return column.min() != column.max()
    if not 2 <= len(variable.levels) <= _MOST_LEVELS:
        return False
    return bool(np.bincount(cohort.codes(variable.name) + 1)[1:].min() >= _RAREST_LEVEL * len(cohort))
