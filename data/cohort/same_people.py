"""Whether two tables that share IDs describe the same people. Two cohorts may both be numbered from 1."""

import polars as pl

from cohortlens.data.cohort.patients import KEY
from cohortlens.data.findings import Choice, Finding, Question
from cohortlens.data.meaning import names
from cohortlens.data.meaning.vocabulary import TERMS
from cohortlens.data.phrases import listing
from cohortlens.data.table import Table
from cohortlens.data.values import cells

# What a second table would not change about a person.
_TRAITS = ("age", "sex", "birth_date", "race")
# Agreement runs from 0, which strangers give, to 1.
_SAME, _DIFFERENT = 0.6, 0.35
_COMPARED = 40
_FEWEST_TO_CORRELATE = 8


def are_the_same(first: Table, second: Table) -> bool:
    """By age and sex where both have them, or else by their other shared columns. Doubt is a question."""
    ours = first.frame.filter(pl.col(KEY).is_in(second.frame[KEY].implode())).sort(KEY)
    theirs = second.frame.filter(pl.col(KEY).is_in(ours[KEY].implode())).sort(KEY)
    traits = [(a, b) for term in _TRAITS if (a := _named(ours, term)) and (b := _named(theirs, term))]
    spelling = {name.casefold(): name for name in theirs.columns if name != KEY}
    shared = sorted((name, spelling[name.casefold()]) for name in ours.columns if name.casefold() in spelling)
    for pairs in (traits, shared[:_COMPARED]):
        scores = {a: s for a, b in pairs if (s := _agreement(ours[a], theirs[b])) is not None}
        if not scores:
            continue
        agreement = sum(scores.values()) / len(scores)
        if agreement >= _SAME or (
            pairs is not traits and max(scores.values()) > 0.9 and agreement > _DIFFERENT
        ):
            return True
        if agreement <= _DIFFERENT and ours.height > 2 and (pairs is traits or len(scores) > 2):
            return False
        if pairs is traits and len(shared) > 2 * len(traits) and ours.height < _FEWEST_TO_CORRELATE:
            continue
        raise Question(_question(first, second, ours.height, [a for a, s in scores.items() if s < _SAME]))
    return True


def _named(frame: pl.DataFrame, term: str) -> str | None:
    ranked = [
        (r, name) for name in names.at_the_ends(frame.columns) if (r := TERMS[term].rank(name)) is not None
    ]
    return min(ranked)[1] if ranked else None


def _agreement(ours: pl.Series, theirs: pl.Series) -> float | None:
    """Cohen's kappa, or the correlation where that is higher, as for ages in different years."""
    text = {"a": cells.codes(ours).str.to_lowercase(), "b": cells.codes(theirs).str.to_lowercase()}
    rows = pl.DataFrame(text).drop_nulls()
    if rows.is_empty():
        return None
    numbers = rows.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False)).drop_nulls()
    if numbers.height < rows.height / 2 and rows["a"].n_unique() == rows["b"].n_unique() == 2:
        numbers = rows.select(pl.all().rank("dense"))
    counts = rows["a"].value_counts().join(rows["b"].value_counts(), left_on="a", right_on="b")
    chance = float((counts["count"] * counts["count_right"]).sum()) / rows.height**2
    is_comparable = numbers.height >= rows.height / 2
    if chance == 1 or not (chance or is_comparable):
        return None
    kappa = (int((rows["a"] == rows["b"]).sum()) / rows.height - chance) / (1 - chance)
    if not is_comparable or numbers.height < _FEWEST_TO_CORRELATE:
        return kappa
    correlation = numbers.select(pl.corr("a", "b", method="spearman").abs().fill_nan(0)).item()
    # Chance alone gives a correlation of about 1 / √n.
    return max(kappa, correlation if correlation > 3 / numbers.height**0.5 or correlation > 0.9 else 0)


def _question(first: Table, second: Table, matched: int, differing: list[str]) -> Finding:
    total = first.frame.height + second.frame.height
    text = (
        f"{first.name} and {second.name} share {matched:,} IDs, but disagree on {listing(differing)}. "
        "Are they the same people?"
    )
    choices = (
        Choice(f"Yes: join them ({total - matched:,} patients)", {"combine": "join"}),
        Choice(f"No: they are separate cohorts ({total:,} patients)", {"combine": "stack"}),
    )
    return Finding("patients", text, choices=choices, is_open=True)
