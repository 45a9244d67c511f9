"""The variables that an analysis opens on when none are chosen."""

import itertools
import re
from collections.abc import Collection
from typing import Any

from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import Variable

_MOST_MISSING = 0.1
_MOST_LEVELS = 5
_CONSIDERED = 200
_USUAL = re.compile(r"\bb?age\b|\bsex|gender|stage|grade|ecog|histolog|\bhist\b|smok", re.IGNORECASE)
# One part of a stage, such as "M stage", says less than the whole.
_PART_OF_STAGE = re.compile(
    r"\b[tnm][ _]stage|stage[ _][tnm]\b|(metastasis|node|tumou?r) stage", re.IGNORECASE
)
_MARKER = re.compile(r"tmb|burden|pd.?l1|score|receptor", re.IGNORECASE)


def usual_factors(cohort: Cohort, most: int = 5, without: Collection[str | None] = ()) -> list[str]:
    """Clinical baseline variables that nearly every patient has, the usual prognostic factors first."""
    whole = cohort.whole()
    clinical = (v for v in _baseline(whole, without) if v.block in ("demographic", "clinical"))
    suitable = [v for v in itertools.islice(clinical, _CONSIDERED) if _is_well_filled(whole, v)]
    first = sorted(
        suitable, key=lambda v: (not _USUAL.search(_words(v)), bool(_PART_OF_STAGE.search(_words(v))))
    )[:most]
    return [variable.name for variable in suitable if variable in first]


def usual_covariates(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    arm = [cohort.treatment.name] if cohort.treatment else []
    return arm + usual_factors(cohort, without=without)


def usual_marker(cohort: Cohort, without: Collection[str | None] = ()) -> str | None:
    """A baseline number with many values, a biomarker if one is named like it."""
    numbers = itertools.islice((v for v in _baseline(cohort, without) if v.kind == "number"), _CONSIDERED)
    ranked = sorted(numbers, key=lambda v: not _MARKER.search(_words(v)))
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
    stages = [v for v in categories if "stage" in _words(v) and not _PART_OF_STAGE.search(_words(v))]
    usual = [v for v in categories if _USUAL.search(_words(v)) and "stage" not in _words(v)]
    return [variable.name for variable in [*stages, *usual, *categories][:1]]


def _words(variable: Variable) -> str:
    return f"{variable.name} {variable.label}".casefold()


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
    return variable.kind == "category" and 2 <= len(variable.levels) <= _MOST_LEVELS
