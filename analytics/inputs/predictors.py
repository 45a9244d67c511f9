"""Which variables a model may use, and their values in any cohort."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from cohortlens.analytics.core import patient_keys
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Variable

MOST_LEVELS = 30
FEWEST_ALTERED = 5  # A gene altered in fewer patients is all but constant in a training fold.
MOST_DEFAULT_GENES = 500
_CELLS_AT_ONCE = 1_000_000
# Words that stand for every default feature of some blocks.
BLOCKS: dict[str, tuple[str, ...]] = {
    "clinical": CLINICAL_BLOCKS,
    "genes": GENOMIC_BLOCKS,
    "mutations": ("mutation",),
    "expression": ("expression",),
}


def baseline_features(
    cohort: Cohort, without: Collection[str] = (), *, with_stage_group: bool = False
) -> list[Variable]:
    """The numbers and categories that were known at baseline and vary here, the arm among them.

    No outcome is consulted. Left out are variables that most patients lack, categories of very many levels,
    and genes altered in fewer than five patients.
    """
    candidates = [
        variable
        for variable in cohort.variables.values()
        if variable.role in ("baseline", "treatment")
        and variable.kind in ("number", "category")
        and variable.block not in ("variant", "score")
        and variable.name not in without
        # A model keeps to the file's own columns, which the next file will have too.
        and (with_stage_group or not (variable.concept == "stage" and variable.sources))
    ]
    # By name, since forests draw columns by their place.
    candidates.sort(key=patient_keys.by_name)
    step = _CELLS_AT_ONCE // max(len(cohort), 1) + 1
    parts = (candidates[first : first + step] for first in range(0, len(candidates), step))
    return [variable for part in parts for variable in _informative(cohort, part)]


def names_the_study(variable: Variable) -> bool:
    """Whether it says which of several pooled cohorts a patient came from."""
    return variable.kind == "category" and (variable.concept == "study" or says("study", variable.name))


def rarer_genes(cohort: Cohort) -> list[str]:
    """What the default leaves out of an exome. Genes are kept with the most often altered first."""
    by_block = ([v.name for v in cohort.variables.values() if v.block == block] for block in GENOMIC_BLOCKS)
    return [name for genes in by_block for name in genes[MOST_DEFAULT_GENES:]]


def named_features(cohort: Cohort, asked: Sequence[str], without: Collection[str] = ()) -> list[Variable]:
    """The variables named, where a word of BLOCKS stands for many; the default features if none is."""
    if not asked:
        return baseline_features(cohort, {*without, *rarer_genes(cohort)})
    found: list[Variable] = []
    for name in asked:
        if name in BLOCKS and name not in cohort.variables:
            found += [v for v in baseline_features(cohort, without) if v.block in BLOCKS[name]]
        else:
            found.append(cohort.variable(name))
    return [variable for variable in dict.fromkeys(found) if variable.name not in without]


def values_of(cohort: Cohort, variables: Sequence[Variable]) -> Floats:
    """Patients by variables, as `Cohort.matrix` gives them, in a cohort that may order its levels otherwise.

    A level that `variables` do not list becomes missing.
    """
    if all(cohort.variables.get(v.name) is v and v.kind in ("number", "category") for v in variables):
        return cohort.matrix([variable.name for variable in variables])
    values = np.empty((len(cohort), len(variables)), order="F")
    for column, variable in zip(values.T, variables, strict=True):
        if variable.kind == "number":
            column[:] = cohort.numbers(variable.name)
        elif variable.kind == "category":
            column[:] = _level_indexes(cohort, variable)
        else:
            raise InputError(
                f"{variable.name} is a {variable.kind} column; models take numbers and categories."
            )
    return values


def _level_indexes(cohort: Cohort, variable: Variable) -> Floats:
    here = cohort.variable(variable.name)
    if here.kind == "category":
        levels, codes = list(here.levels), cohort.codes(here.name)
    else:
        numbers, codes = np.unique(cohort.numbers(here.name), return_inverse=True)
        levels = [f"{number:.15g}" for number in numbers]
    index = {level.casefold(): i for i, level in enumerate(variable.levels)}
    index |= {level: i for i, level in enumerate(variable.levels)}
    return np.array([*(index.get(x, index.get(x.casefold(), np.nan)) for x in levels), np.nan], float)[codes]


def _informative(cohort: Cohort, variables: list[Variable]) -> Iterator[Variable]:
    values = values_of(cohort, variables)
    varies = np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=-np.inf)
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    for index in np.flatnonzero(varies).tolist():
        variable, column, known = variables[index], values[:, index], counts[index]
        if variable.block in GENOMIC_BLOCKS:
            is_useful = int(np.count_nonzero(column[~np.isnan(column)])) >= FEWEST_ALTERED
        else:
            levels = len(np.unique(column[~np.isnan(column)])) if variable.kind == "category" else 0
            is_common = 2 * known >= len(cohort) or variable.block == "expression"
            is_useful = is_common and levels <= min(MOST_LEVELS, known / 2)
        if is_useful:
            yield variable
