"""Pooled studies, whose patients are compared only with others of the same study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cohortlens.analytics.core import choices
from cohortlens.analytics.inputs.predictors import names_the_study
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.data.cohort import Cohort
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable

# Among the strata, this turns the default off.
NO_STUDY = "none"
_MOST_STUDIES = 60
# The share of a comparison's variance that must lie within studies. A few misfiled patients give less.
LEAST_WITHIN = 0.05
# The share between studies, beyond chance, at which a pooled plot can mislead: a correlation of 0.1.
_UNEQUAL = 0.01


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


def can_compare_within(study: Ints, compared: Floats) -> bool:
    """Whether every contrast of these columns can be made within studies, as that of two study arms can."""
    return bool((study != study[:1]).any()) and _share_between(study, compared) < 1 - LEAST_WITHIN


def _share_between(study: Ints, compared: Floats) -> float:
    """Of the variance of any contrast of these columns, the largest share that lies between studies."""
    axes, lengths, _ = np.linalg.svd(compared - compared.mean(axis=0), full_matrices=False)
    axes = axes[:, lengths > 1e-9 * lengths.max(initial=0)]
    between = (
        (np.arange(study.max() + 1)[:, None] == study) @ axes / np.sqrt(np.bincount(study).clip(1))[:, None]
    )
    return float(np.linalg.norm(between, 2) ** 2) if axes.size else 0.0


def unequal_mix(study: Ints, compared: Ints | Floats, shown: str = "curves") -> str:
    """Why what is `shown` of all patients may gainsay a test within studies, or nothing if it should not.

    `compared` is each patient's group code, or their number.
    """
    if not study.any():
        return ""
    x = compared[:, None] if compared.dtype == float else compared[:, None] == np.unique(compared)[1:]
    if not _UNEQUAL + study.max() / len(study) < _share_between(study, x.astype(float)) < 1 - LEAST_WITHIN:
        return ""
    return f" The patients compared come unequally from the studies, so the pooled {shown} can mislead."


def codes_among(cohort: Cohort, strata: Sequence[str]) -> Ints:
    """The `study_codes` if the study is one of these strata, and else zeros."""
    return study_codes(cohort) * (study_variable(cohort) in [cohort.variable(name) for name in strata])


def in_words(cohort: Cohort) -> str:
    """What the methods of several tests add."""
    study = study_variable(cohort)
    return f" Tests and effect sizes were stratified by {study.label} where possible." if study else ""


def strata_offered(cohort: Cohort, options: Mapping[str, Any]) -> dict[str, str]:
    unstratified = {NO_STUDY: "Not by study"} if study_variable(cohort) else {}
    return unstratified | choices.variables("category")(cohort, options)


def named(strata: Sequence[str]) -> list[str]:
    """The variables among the option's values."""
    return [name for name in strata if name != NO_STUDY]


def stratify[SampleType: Sample](
    sample: SampleType, strata: Sequence[str], compared: Floats | None = None, used: Sequence[str] = ()
) -> tuple[SampleType, tuple[str, ...]]:
    """The chosen strata, and the study unless it is `used` otherwise or would leave nothing `compared`."""
    cohort, chosen = sample.cohort, tuple(named(strata))
    study = study_variable(cohort)
    if study is None or NO_STUDY in strata or study in map(cohort.variable, (*chosen, *used)):
        return sample, chosen
    if compared is None or can_compare_within(study_codes(cohort), compared):
        note = f"These patients come from pooled studies, so comparisons are stratified by {study.label}."
        return sample.noting(note), (*chosen, study.name)
    note = (
        f"These groups largely coincide with the levels of {study.label}, so the comparison cannot be "
        "stratified by it."
    )
    return sample.noting(note), chosen
