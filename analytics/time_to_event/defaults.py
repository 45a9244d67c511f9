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
_MARKER = re.compile(r"tmb|burden|pd.?l1|score|receptor", re.IGNORECASE)


def usual_factors(cohort: Cohort, most: int = 6, without: Collection[str | None] = ()) -> list[str]:
    """Clinical baseline variables that nearly every patient has, the usual prognostic factors first."""
    whole = cohort.whole()
    clinical = (v for v in _baseline(whole, without) if v.block in ("demographic", "clinical"))
    suitable = [v for v in itertools.islice(clinical, _CONSIDERED) if _is_well_filled(whole, v)]
    first = sorted(suitable, key=lambda v: not _USUAL.search(f"{v.name} {v.label}"))[:most]
    return [variable.name for variable in suitable if variable in first]


def usual_covariates(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    arm = [cohort.treatment.name] if cohort.treatment else []
    return arm + usual_factors(cohort, without=without)


def usual_marker(cohort: Cohort, without: Collection[str | None] = ()) -> str | None:
    """A baseline number with many values, a biomarker if one is named like it."""
    numbers = itertools.islice((v for v in _baseline(cohort, without) if v.kind == "number"), _CONSIDERED)
    ranked = sorted(numbers, key=lambda v: not _MARKER.search(f"{v.name} {v.label}"))
    return next((v.name for v in ranked if cohort.whole().column(v.name).n_unique() > 10), None)


def opening_subgroups(cohort: Cohort) -> dict[str, Any]:
    """What the card of `subgroups` opens on."""
    arm, marker = cohort.treatment.name if cohort.treatment else None, usual_marker(cohort)
    variables = dict.fromkeys([*usual_factors(cohort, 5), *filter(None, [marker])])
    return {"treatment": arm, "variables": list(variables), "marker": marker}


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
