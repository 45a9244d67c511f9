"""Each patient's alterations in some genes, and who was profiled for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics.features.associations.pair_tests import Findings, Used
from cohortlens.analytics.inputs.genes import KINDS, gene_variables
from cohortlens.analytics.inputs.pooled_studies import study_codes
from cohortlens.analytics.inputs.variable_order import LUNG_GENES
from cohortlens.analytics.methods.arrays import Bools, Ints
from cohortlens.analytics.methods.testing import co_occurrence
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Variable

# A patient with several mutations of a gene is drawn with the first of these.
EFFECTS = ("truncating", "splice", "inframe", "missense", "other")


@dataclass(frozen=True)
class Alterations:
    """`calls` is kinds by genes by patients: 1 altered, 0 not, and −1 not profiled or not held."""

    genes: list[str]
    calls: Ints
    # Genes by patients: an index into EFFECTS where there is a mutation.
    effects: Ints
    # Genes by patients: those profiled by the gene's main assay, which is sequencing if any patient had it.
    profiled: Bools

    @property
    def altered(self) -> Bools:
        return np.asarray((self.calls == 1).any(axis=0))


def pairs_given_burden(cohort: Cohort, altered: Bools, profiled: Bools) -> co_occurrence.GenePairs:
    """From genes by patients. A tumor's burden is the number of its altered genes, drawn or not."""
    burden, recorded = np.zeros(len(cohort), np.int64), set[str]()
    if (calls := cohort.records.get("alterations")) is not None:
        counts, recorded = calls.group_by("patient").agg(pl.n_unique("gene")), set(calls["gene"].unique())
        burden += cohort.ids.replace_strict(counts["patient"], counts["gene"], default=0).to_numpy()
    for gene, kinds in gene_variables(cohort).items():
        if gene not in recorded:
            burden += (cohort.matrix([variable.name for variable in kinds.values()]) == 1).any(axis=1)
    return co_occurrence.given_burden(altered, profiled, burden, study_codes(cohort))


def allow_for_burden(cohort: Cohort, variables: Sequence[Variable], found: Findings) -> None:
    """Give each pair of mutated genes in a matrix of tests the oncoprint's test."""
    genes = np.flatnonzero([v.block == "mutation" and len(v.levels) == 2 for v in variables])
    if len(genes) > 1:
        calls = cohort.matrix([variables[index].name for index in genes.tolist()]).T
        pairs = pairs_given_burden(cohort, calls == 1, calls >= 0)
        first, second = (genes[side] for side in np.triu_indices(len(genes), 1))
        own = found[first, second]
        tested = own["used"] < Used.CONSTANT
        own["p"][tested], own["used"][tested] = np.nan_to_num(pairs.p[tested], nan=1), Used.GIVEN_BURDEN
        own["effect"][tested] = pairs.correlation[tested]
        found[first, second] = found[second, first] = own


def named_genes(cohort: Cohort, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The genes as the cohort spells them, and those of the lung set that it has no call of."""
    known = {gene.casefold(): gene for gene in gene_variables(cohort)}
    genes, absent = [], []
    for name in names:
        if name in ("lung", "lung-genes"):
            genes += [gene for gene in LUNG_GENES if gene.casefold() in known]
            absent += [gene for gene in LUNG_GENES if gene.casefold() not in known]
        elif name.casefold() in known:
            genes.append(known[name.casefold()])
        elif name.upper() in LUNG_GENES:
            absent.append(name.upper())
        else:
            raise InputError(f"{cohort.variable(name).name} is not a gene. Show it as a track (--tracks).")
    return list(dict.fromkeys(genes)), absent


def alterations_of(cohort: Cohort, genes: list[str]) -> Alterations:
    known = gene_variables(cohort)
    calls = np.full((len(KINDS), len(genes), len(cohort)), -1, np.int8)
    profiled = np.empty(calls.shape[1:], bool)
    for row, gene in enumerate(genes):
        for kind, variable in known[gene].items():
            calls[KINDS.index(kind), row] = cohort.codes(variable.name)
        assayed = calls[:, row] >= 0
        profiled[row] = assayed[assayed.any(axis=1).argmax()]
    effects = np.full(profiled.shape, len(EFFECTS) - 1, np.int8)
    if (records := cohort.records.get("alterations")) is not None:
        found = (
            records.filter(pl.col("gene").is_in(genes), kind="mutation")
            .join(cohort.ids.to_frame("patient").with_row_index("column"), on="patient")
            .select(
                pl.col("gene").cast(pl.Enum(genes)).to_physical(),
                "column",
                pl.col("effect")
                .cast(pl.Enum(EFFECTS), strict=False)
                .to_physical()
                .fill_null(len(EFFECTS) - 1),
            )
        )
        np.minimum.at(
            effects, (found["gene"].to_numpy(), found["column"].to_numpy()), found["effect"].to_numpy()
        )
    return Alterations(genes, calls, effects, profiled)
