"""Finds each sample's patient in the cohort, and says how many matched."""

import polars as pl

from cohortlens.data.cohort.samples import RULES, Samples
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.phrases import listing


def rows_of(keys: pl.Series, draft: Draft, samples: Samples) -> pl.DataFrame:
    """Each `sample` that counts, with its patient's `row`. `is_later` puts primary tumors first."""
    described = samples.describe(keys.drop_nulls().unique()).filter("counts")
    placed = described.join(draft.ids.to_frame("patient").with_row_index("row"), on="patient")
    return placed.select("sample", "row", is_later=pl.col("type").ne_missing("primary"))


def note_matches(keys: pl.Series, source: str, draft: Draft, samples: Samples) -> None:
    described = samples.describe(keys.drop_nulls().unique().sort())
    samples.check_types_are_known(described["type"], source)
    patients = described["patient"].unique(maintain_order=True)
    matched = patients.is_in(draft.ids.implode()).sum()
    if len(patients) and not matched:
        raise InputError(
            f"No sample of {source} ({listing(patients.head(2))}) belongs to a patient of the cohort "
            f"({listing(draft.ids.head(2))}). Add a table with both IDs, or choose another patient ID."
        )
    others = (
        f" Its other {len(patients) - matched:,} patients are left out." if matched < len(patients) else ""
    )
    draft.notes.append(f"{source} matched {matched:,} of the cohort's {len(draft.ids):,} patients.{others}")
    if described.height > len(patients) or samples.rule != "any":
        draft.notes.append(RULES[samples.rule])
    if normal := (described["type"] == "normal").sum():
        draft.notes.append(f"Samples of normal tissue in {source} are left out ({normal:,}).")
