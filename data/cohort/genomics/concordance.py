"""Where a clinical test and the sequencing calls disagree."""

import re

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.phrases import listing
from cohortlens.data.variables import MUTATED, Variable

_RESULT = re.compile(
    r"(?i)([a-z0-9-]+?)[ _.]?(mut(ation|ant|ated)?([ _.]?status)?|status|result|\(clinical\))"
)
_POSITIVE = re.compile(r"(?i)pos(itive)?|mut(ant|ated|ation)?|yes|y|1|\+|detected|present|[A-Z]\d+[A-Z]")


def note_conflicts(draft: Draft, study: str | None) -> None:
    for clinical in [v for v in draft.variables.values() if v.block == "clinical" and v.levels]:
        match = _RESULT.fullmatch(clinical.name)
        gene = draft.variables.get(match[1].upper()) if match else None
        if gene and gene.block == "mutation" and (note := _conflict(draft, clinical, gene, study)):
            draft.notes.append(note)
            draft.amend(gene.name, note=note)


def _conflict(draft: Draft, clinical: Variable, gene: Variable, study: str | None) -> str:
    positive = draft.columns[clinical.name].is_in(
        [level for level in clinical.levels if _POSITIVE.fullmatch(level)]
    )
    rows = pl.DataFrame(
        {"missed": draft.columns[gene.name] != MUTATED, "study": draft.columns[study] if study else ""}
    )
    rows = rows.filter(positive).drop_nulls("missed")
    if not rows["missed"].any():
        return ""
    counts = rows.group_by("study").agg(pl.col("missed").sum(), pl.len()).sort("study")
    by_study = (
        f" ({listing(f'{name}: {missed} of {total}' for name, missed, total in counts.rows())})"
        if study
        else ""
    )
    return (
        f"{rows['missed'].sum():,} of the {rows.height:,} profiled patients who are positive in "
        f"{clinical.name} have no {gene.name} call{by_study}. The calls may miss some kinds of variant."
    )
