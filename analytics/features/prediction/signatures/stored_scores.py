"""Storing a signature's score as a variable of its dataset."""

from itertools import chain, count

import polars as pl

from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.store import datasets
from cohortlens.data.variables import Variable

DEFAULT_NAME = "Signature score"


def free_score_name(cohort: Cohort) -> str:
    numbered = (f"{DEFAULT_NAME} {number}" for number in count(2))
    return next(name for name in chain([DEFAULT_NAME], numbered) if name not in cohort.variables)


def add_signature_score(cohort: Cohort, result: Result, name: str = DEFAULT_NAME) -> Cohort:
    """The saved dataset with the score of a `signature` result. An unsaved cohort is saved first.

    Patients who were used to fit it are marked, and get their score from refits that left them out, so that
    no other page shows a gap that fitting alone has made.
    """
    source, name = result.provenance, name.strip()
    if not source or source.request.analysis != "signature" or source.fingerprint != cohort.fingerprint:
        raise InputError("A score comes from the result of `signature` on this same cohort.")
    datasets.check_score_name(cohort, name)
    saved = (
        cohort
        if _is_saved(cohort)
        else datasets.save(cohort, datasets.free_name(f"{cohort.name} with scores"))
    )
    scores = result.tables["scores"]
    note = (
        f"{name} is the {result.summary['combination']} signature, whose cut-off is 0. The patients marked "
        f"in '{name} fitted' were used to fit it, and are scored by refits that left them out."
    )
    return datasets.add_score(
        str(saved.dataset_id),
        Variable(name, name, "number", note=note),
        scores[PATIENT],
        scores["unseen_score"],
        fitted=scores.filter(pl.col("used_to_fit"))[PATIENT],
    )


def _is_saved(cohort: Cohort) -> bool:
    return any(item.id == cohort.dataset_id for item in datasets.saved())
