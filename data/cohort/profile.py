"""A variable in a few words, for the review step and the data-quality card."""

from cohortlens.data.cohort import Cohort
from cohortlens.data.phrases import listing
from cohortlens.data.variables import Variable

BLOCK_NOUNS = {
    "mutation": "gene",
    "variant": "specific change",
    "copy_number": "copy-number change",
    "fusion": "fusion gene",
    "expression": "expression measure",
    "feature": "feature",
    "score": "stored score column",
}
ROLES = {
    "baseline": "baseline",
    "treatment": "treatment arm",
    "after_baseline": "after baseline",
    "endpoint": "endpoint",
    "identifier": "identifier",
}


def values(cohort: Cohort, variable: Variable) -> str:
    """Its range, or its levels with their counts. Identifiers and free text are only counted."""
    column = cohort.column(variable.name).drop_nulls()
    if column.is_empty():
        return "empty"
    if variable.role == "identifier" or variable.kind == "text":
        return f"{column.n_unique():,} distinct"
    if variable.kind == "category":
        counts = column.alias("level").value_counts().sort("level")
        return listing((f"{level} ({count:,})" for level, count in counts.rows()), 5)
    if variable.kind == "date":
        return f"{column.min()!s} to {column.max()!s}"
    low, median, high = (_rounded(column.quantile(q, "linear") or 0) for q in (0, 0.5, 1))
    return f"{low} to {high}, median {median}"


def _rounded(number: float) -> str:
    return f"{number:.4g}" if abs(number) < 1000 else f"{number:.0f}"
