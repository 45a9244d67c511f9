"""Expression that comes as counts or TPM, whose few largest values would decide every fit."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import Variable

_GENES_READ = 500
# Logarithms neither reach 100 nor, however they are rescaled, lie so many times above their median.
_LINEAR_FROM, _SKEW = 100, 4


def on_linear_scale(cohort: Cohort, sources: Sequence[Ints]) -> Bools:
    """For each patient, whether the expression of their source has not been logged."""
    genes = sorted(v.name for v in cohort.variables.values() if is_expression(v))
    linear = np.zeros(len(cohort), bool)
    if genes:
        values = cohort.matrix(genes[:: 1 + len(genes) // _GENES_READ])
        for rows in sources:
            known = values[rows][~np.isnan(values[rows])]
            if known.size and known.min() >= 0:
                median, top = np.quantile(known, [0.5, 0.99])
                linear[rows] = top > max(_LINEAR_FROM, _SKEW * median)
    return linear


def is_expression(variable: Variable) -> bool:
    return variable.block == "expression" and variable.kind == "number"


def logged(variables: Sequence[Variable], values: Floats, linear: Bools) -> Floats:
    """With log2(1 + x) for the expression of the `linear` rows."""
    if not linear.any():
        return values
    own = linear[:, None] & np.array(list(map(is_expression, variables)))
    return np.where(own, np.log2(1 + values.clip(0)), values)
