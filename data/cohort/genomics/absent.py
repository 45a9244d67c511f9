"""Patients without any call, where no list says who was tested."""

from collections.abc import Sequence

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding

_FEW_GENES = 10
# At this many calls for each patient who has any, a Poisson count is zero in one tested patient of ten.
_FEW_CALLS = 2.56


def may_be_negative(calls: pl.DataFrame) -> bool:
    """Whether a table of positive calls is so sparse that many tested patients would have no row in it."""
    if calls["is_negative"].any():
        return False
    few_genes = calls["gene"].n_unique() <= _FEW_GENES or (calls["kind"] == "fusion").all()
    return few_genes or calls.height < _FEW_CALLS * calls["sample"].n_unique()


def question(draft: Draft, variables: Sequence[str], absent: int) -> Finding:
    """The first of `variables` is the gene that is altered most often."""
    gene, patients = variables[0], len(draft.ids)
    altered = (draft.columns[gene].to_physical() == 1).sum()
    return Finding(
        "sequenced",
        f"The calls list only what was found, and {absent:,} of {patients:,} patients have none. "
        "Were those patients tested?",
        tuple(variables),
        choices=(
            Choice(f"Yes, all were tested: {gene} in {altered:,} of {patients:,}", {"all_profiled": True}),
            Choice(
                f"No, leave them out: {gene} in {altered:,} of {draft.columns[gene].count():,}",
                {"all_profiled": False},
            ),
        ),
        is_open=True,
    )
