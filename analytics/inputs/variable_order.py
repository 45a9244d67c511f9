"""The variables that a reader expects to see first."""

from collections.abc import Sequence

from cohortlens.data.cohort.genomics.genes import DRIVERS
from cohortlens.data.meaning.vocabulary import CONCEPTS
from cohortlens.data.variables import Variable

LUNG_GENES = tuple(
    "TP53 STK11 KRAS KEAP1 EGFR SMARCA4 CDKN2A BRAF RB1 PIK3CA NF1 ERBB2 HRAS NRAS AKT1".split()  # noqa: SIM905
)
_LARGEST_PANEL = 2000


def first_table(variables: Sequence[Variable]) -> list[Variable]:
    """The arm, then age, sex, stage and the like."""
    order = [
        key
        for key, term in CONCEPTS.items()
        if not term.biomarker and key not in ("study", "site", "response")
    ]
    return sorted((v for v in variables if v.concept in order), key=lambda v: order.index(v.concept))


def worth_showing(genes: Sequence[str]) -> list[str]:
    """In an exome the most often mutated genes are merely the longest, so well-known ones come first."""
    if len(genes) <= _LARGEST_PANEL:
        return list(genes)
    return sorted(genes, key=lambda gene: gene not in DRIVERS and gene not in LUNG_GENES)
