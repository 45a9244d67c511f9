"""Pooled studies, whose patients are compared only with others of the same study."""

import numpy as np

from cohortlens.analytics.methods.arrays import Ints
from cohortlens.analytics.modelling.features import names_the_study
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

_MOST_STUDIES = 60
# The share of a comparison's variance that must lie within studies. A few misfiled patients give less.
_LEAST_WITHIN = 0.05


def study_variable(cohort: Cohort) -> Variable | None:
    """The category that says where each patient came from, if these patients came from several places."""
    named = (
        v
        for v in cohort.variables.values()
        if 1 < len(v.levels) <= _MOST_STUDIES and v.block in CLINICAL_BLOCKS and names_the_study(v)
    )
    pooled = (v for v in named if v.role == "baseline" and cohort.column(v.name).drop_nulls().n_unique() > 1)
    return min(pooled, key=lambda variable: (len(variable.name), variable.name), default=None)


def study_codes(cohort: Cohort) -> Ints:
    """From 0. Patients of no known study have a code of their own."""
    study = study_variable(cohort)
    if study is None:
        return np.zeros(len(cohort), np.int64)
    return np.unique(cohort.codes(study.name), return_inverse=True)[1]
