"""A cohort's genes, and the variables that hold their alterations."""

import re

import polars as pl

from cohortlens.analytics.inputs.variable_order import worth_showing
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.genomics import alterations
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable

KINDS = tuple(alterations.KINDS)
# Some panels report a gene's isoforms again, beside the gene.
_ISOFORM = re.compile(r"CDKN2Ap1[46]")


def gene_variables(cohort: Cohort) -> dict[str, dict[str, Variable]]:
    """Each gene's variable of each kind."""
    genes: dict[str, dict[str, Variable]] = {}
    for variable in cohort.variables.values():
        if variable.block in GENOMIC_BLOCKS and len(variable.levels) == 2:
            gene, _, kind = variable.name.rpartition(" ")
            gene, kind = (gene, kind) if kind in KINDS else (variable.name, "mutation")
            genes.setdefault(gene, {})[kind] = variable
    return genes


def most_altered(cohort: Cohort, count: int) -> list[str]:
    known = gene_variables(cohort)
    if "alterations" not in cohort.records:
        return list(known)[:count]
    calls = cohort.records["alterations"].filter(pl.col("patient").is_in(cohort.ids.implode()))
    ranked = calls.group_by("gene").agg(n=pl.n_unique("patient")).sort("n", "gene", descending=[True, False])
    genes = dict.fromkeys([*ranked["gene"], *known])
    return worth_showing([gene for gene in genes if gene in known and not _ISOFORM.match(gene)])[:count]
