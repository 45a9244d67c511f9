"""Every analysis on data in which there is nothing to find."""

from dataclasses import replace

import numpy as np
import polars as pl

import cohortlens
from cohortlens.analytics.core import analysis
from cohortlens.data.cohort.drug_screens.screen import ROW_NOUN, Screen

PATIENTS = 300
# Where an analysis's example makes few comparisons, these make many.
OPTIONS = {
    "table-one": {"by": "stage"},
    "associations": {"by": "stage"},
    "factors": {"outcomes": "OS,PFS", "by": "stage"},
    "cox": {"interactions": "horTh:age,horTh:tgrade,horTh:pnodes"},
    "cutpoint": {"permutations": 99, "resamples": 20},
    "subgroups": {"scan": False, "marker": None},
}


def run(name, cohort, seed=0):
    options = analysis.find(name).example_options | OPTIONS.get(name, {})
    return cohortlens.run(name, cohort, cache=False, seed=seed, **options)


def shuffled(cohort, seed):
    """Each column in an order of its own, but the endpoints' together. In a drug screen, the responses."""
    random = np.random.default_rng(seed)
    outcomes = [name for name, variable in cohort.variables.items() if variable.role == "endpoint"]
    blocks = [outcomes, *([name] for name in cohort.variables if name not in (*outcomes, cohort.id_column))]
    if is_screen := cohort.row_noun == ROW_NOUN:
        blocks = [[Screen.of(cohort).response().name]]
    frame = cohort.frame.with_columns(
        column for block in blocks for column in cohort.frame[block][random.permutation(len(cohort))]
    )
    if not is_screen:
        frame = frame.filter(pl.Series(random.permutation(len(cohort)) < PATIENTS))
    return replace(cohort, frame=frame, records={}, fingerprint=f"{cohort.fingerprint} shuffled {seed}")


def claims(name, draws):
    """For each draw, whether the headline claims a finding. Empty for a headline that tests nothing."""
    example, found = cohortlens.load(analysis.find(name).example), []
    for seed in range(draws):
        found.append(run(name, shuffled(example, seed), seed).claims_finding)
        if found == [None]:
            return []
    return found
