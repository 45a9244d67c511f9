"""The variables that a reader expects to see first."""

import re
from collections.abc import Sequence

from cohortlens.data.cohort.genomics.genes import DRIVERS
from cohortlens.data.variables import Variable

LUNG_GENES = tuple(
    "TP53 STK11 KRAS KEAP1 EGFR SMARCA4 CDKN2A BRAF RB1 PIK3CA NF1 ERBB2 HRAS NRAS AKT1".split()  # noqa: SIM905
)
_LARGEST_PANEL = 2000
# What a paper's first table usually holds, in its order. Each pattern picks one variable.
_USUAL = (
    r"\b(b?age)\b",
    r"\b(sex|gender)\b",
    r"\brace\w*",
    r"smok|tobacco|tobhx",
    r"ecog|performance",
    r"^hist\b|histology$|histologic subtype",
    r"^(?!.*\b(t|n|m|tumor|node|metastasis) stage).*stage",
    r"\b(t|tumor) stage",
    r"\bn stage|node stage|nodal",
    r"\b(m|metastasis) stage",
    r"prior (diagnosis|cancer|malignancy)",
    r"radiation|radiotherapy",
)


def first_table(variables: Sequence[Variable]) -> list[Variable]:
    """The arm, then age, sex, stage and the like."""
    usual = [v for v in variables if v.role == "treatment"]
    for pattern in _USUAL:
        usual += [v for v in variables if re.search(pattern, v.label.casefold().replace("_", " "))][:1]
    return list(dict.fromkeys(usual))


def worth_showing(genes: Sequence[str]) -> list[str]:
    """In an exome the most often mutated genes are merely the longest, so well-known ones come first."""
    if len(genes) <= _LARGEST_PANEL:
        return list(genes)
    return sorted(genes, key=lambda gene: gene not in DRIVERS and gene not in LUNG_GENES)
