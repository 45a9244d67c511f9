"""The variables that an analysis opens on when none are chosen."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cohortlens.data.cohort import Cohort
from cohortlens.data.meaning.vocabulary import PROGNOSTIC, TERMS, says
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

_MOST_MISSING = 0.15  # A default model drops incomplete patients, so it avoids columns with many gaps.
_MOST_LEVELS = 5
_CONSIDERED = 200
_FEW_COLUMNS = 15
_RAREST_LEVEL = 0.01  # A rarer level seldom has the events for a hazard ratio.
_MOST_BIOMARKERS = 8
# A biomarker is often measured in a part of the cohort alone.
_FEWEST_MEASURED = 0.25


def usual_factors(cohort: Cohort, most: int = 5, without: Collection[str | None] = ()) -> list[str]:
    """Clinical baseline variables that nearly every patient has, the usual prognostic factors first."""
    whole = cohort.whole()
    stage = whole.concept("stage")
    clinical = (
        v
        for v in _baseline(whole, [*without, *(stage.sources if stage else ())])
        if v.block in CLINICAL_BLOCKS
    )
    ordered = sorted(clinical, key=lambda v: (_place(v, PROGNOSTIC), v.name))[:_CONSIDERED]
    suitable = [v for v in ordered if _is_well_filled(whole, v)]
    # Among the many columns of a registry's export, any but the usual factors would be an arbitrary pick.
    if len(whole.variables) > _FEW_COLUMNS:
        suitable = [variable for variable in suitable if variable.concept in PROGNOSTIC] or suitable
    return [variable.name for variable in suitable[:most]]


def usual_biomarkers(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    """PD-L1, mutational burden and their like, and the clinical columns of driver genes."""
    whole = cohort.whole()
    clinical = (
        v for v in _baseline(whole, without) if v.block in CLINICAL_BLOCKS and _marker_rank(v) < np.inf
    )
    found = sorted(clinical, key=lambda v: (_marker_rank(v), v.name))
    return [v.name for v in found if _is_well_filled(whole, v, 1 - _FEWEST_MEASURED)][:_MOST_BIOMARKERS]


def usual_subgroups(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    return list(dict.fromkeys([*usual_factors(cohort, without=without), *usual_biomarkers(cohort, without)]))


def usual_covariates(cohort: Cohort, without: Collection[str | None] = ()) -> list[str]:
    arm = [cohort.treatment.name] if cohort.treatment else []
    return arm + usual_factors(cohort, without=without)


def usual_marker(cohort: Cohort, without: Collection[str | None] = ()) -> str | None:
    """A baseline number with many values, a biomarker if one is named like it."""
    numbers = itertools.islice((v for v in _baseline(cohort, without) if v.kind == "number"), _CONSIDERED)
    ranked = sorted(
        numbers,
        key=lambda v: (v.concept != "tmb", _marker_rank(v), not says("marker", v.name, v.label), v.name),
    )
    return next((v.name for v in ranked if cohort.whole().column(v.name).n_unique() > 10), None)


def opening_subgroups(cohort: Cohort) -> dict[str, Any]:
    """What the card of `subgroups` opens on."""
    arm, marker = cohort.treatment.name if cohort.treatment else None, usual_marker(cohort)
    variables = dict.fromkeys([*usual_subgroups(cohort), *filter(None, [marker])])
    return {"treatment": arm, "variables": list(variables), "marker": marker}


def usual_groups(cohort: Cohort) -> list[str]:
    """The arm, or else one category with few levels: the whole stage, or the first usual factor."""
    if cohort.treatment:
        return [cohort.treatment.name]
    categories = [v for v in map(cohort.variable, usual_factors(cohort, _CONSIDERED)) if v.kind == "category"]
    return [variable.name for variable in sorted(categories, key=lambda v: v.concept != "stage")[:1]]


def _place(variable: Variable, concepts: Sequence[str]) -> int:
    return concepts.index(variable.concept) if variable.concept in concepts else len(concepts)


def _marker_rank(variable: Variable) -> float:
    ranks = [term.rank(variable.name, variable.label) for term in TERMS.values() if term.biomarker]
    return min((rank for rank in ranks if rank is not None), default=np.inf)


def _baseline(cohort: Cohort, without: Collection[str | None]) -> list[Variable]:
    excluded = {cohort.variable(name).name for name in without if name}
    excluded |= {endpoint.entry for endpoint in cohort.endpoints.values() if endpoint.entry}
    return [v for v in cohort.variables.values() if v.role == "baseline" and v.name not in excluded]


def _is_well_filled(cohort: Cohort, variable: Variable, most_missing: float = _MOST_MISSING) -> bool:
    column = cohort.column(variable.name)
    if column.null_count() > most_missing * len(cohort):
        return False
    if variable.kind == "number":
        return column.min() != column.max()
    if not 2 <= len(variable.levels) <= _MOST_LEVELS:
        return False
    return bool(np.bincount(cohort.codes(variable.name) + 1)[1:].min() >= _RAREST_LEVEL * len(cohort))
