"""Three studies as options of `predict`, for each cohort that has what they need."""

import re
from typing import Any

import numpy as np

from cohortlens.analytics.inputs.pooled_studies import study_variable
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.meaning import names
from cohortlens.data.variables import Variable

Preset = dict[str, Any]
_EARLY_STAGE = re.compile(r"(stage )?(ii?|[12])[abc]?\d?")
_RECURRENCE_FEATURES = ("age", "sex", "histology", "n_stage", "t_stage", "tmb")
_LUNG_DRIVERS = (
    "TP53",
    "KRAS",
    "EGFR",
    "STK11",
    "KEAP1",
    "NF1",
    "BRAF",
    "PIK3CA",
    "CDKN2A",
    "RB1",
    "NFE2L2",
    "PTEN",
)


def presets(cohort: Cohort) -> dict[str, Preset]:
    """Each has the filters that it needs under `where`."""
    studies = {
        "Early-stage recurrence": _recurrence(cohort),
        "Genes to PFS on treatment": _genes_to_progression(cohort),
        "Survival by three learners": _survival(cohort),
    }
    return {title: options for title, options in studies.items() if options}


def _recurrence(cohort: Cohort) -> Preset | None:
    endpoint = next((cohort.endpoints[name] for name in ("DFS", "RFS") if name in cohort.endpoints), None)
    stage = cohort.concept("stage")
    if not (endpoint and stage and _early(stage) and endpoint.unit == "months"):
        return None
    found = [v.name for v in map(cohort.concept, _RECURRENCE_FEATURES) if v]
    found += filter(None, [names.find(cohort.variables, "FRACTION_GENOME_ALTERED")])
    return {
        "where": [filters.condition(stage.name, "in", *_early(stage))],
        "endpoint": endpoint.name,
        "horizon": 36,
        "features": [
            *(stage.sources or [stage.name]),
            *found,
            *(gene for gene in _LUNG_DRIVERS if gene in cohort.variables),
        ],
        "select": ["univariate"],
        "models": ["cart", "network", "ls-svm"],
    }


def _genes_to_progression(cohort: Cohort) -> Preset | None:
    arm, endpoint = cohort.treatment, cohort.endpoints.get("PFS")
    if not (
        arm and len(arm.levels) == 2 and endpoint and endpoint.unit == "months" and _has_mutations(cohort)
    ):
        return None
    study = study_variable(cohort)
    return {
        "where": [filters.condition(arm.name, "=", arm.levels[1])],
        "endpoint": "PFS",
        "horizon": 6,
        "features": ["mutations"],
        "select": ["univariate", "multivariable", "lasso"],
        "models": ["lasso-cox", "xgboost"],
    } | ({"split_by": study.name, "train": [_largest(cohort, study)]} if study else {})


def _survival(cohort: Cohort) -> Preset | None:
    if "OS" not in cohort.endpoints:
        return None
    study = study_variable(cohort)
    return {
        "where": [filters.condition(study.name, "=", _largest(cohort, study))] if study else [],
        "endpoint": "OS",
        "features": ["clinical"],
        "models": ["survival-forest", "boosted-cox", "lasso-cox"],
    }


def _early(stage: Variable) -> list[str]:
    return [level for level in stage.levels if _EARLY_STAGE.fullmatch(level.casefold())]


def _has_mutations(cohort: Cohort) -> bool:
    return any(variable.block == "mutation" for variable in cohort.variables.values())


def _largest(cohort: Cohort, study: Variable) -> str:
    return study.levels[np.bincount(cohort.codes(study.name) + 1)[1:].argmax()]
