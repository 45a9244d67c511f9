"""Each patient's alterations in some genes, and who was profiled for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cohortlens.analytics.features.associations.pair_tests import Findings, Used
from cohortlens.analytics.figures.groups import Groups
from cohortlens.analytics.inputs.genes import KINDS, gene_variables
from cohortlens.analytics.inputs.groups import GroupOptions, grouping_variables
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
    """From genes by patients."""
    return co_occurrence.given_burden(altered, profiled, _burden(cohort), study_codes(cohort))


def _burden(cohort: Cohort) -> Ints:
    """The number of each tumor's altered genes, drawn or not."""
    burden, recorded = np.zeros(len(cohort), np.int64), set[str]()
    if (calls := cohort.records.get("alterations")) is not None:
        counts, recorded = calls.group_by("patient").agg(pl.n_unique("gene")), set(calls["gene"].unique())
        burden += cohort.ids.replace_strict(counts["patient"], counts["gene"], default=0).to_numpy()
    for gene, kinds in gene_variables(cohort).items():
        if gene not in recorded:
            burden += (cohort.matrix([variable.name for variable in kinds.values()]) == 1).any(axis=1)
    return burden


@dataclass(frozen=True)
class GeneGroups:
    """Two groups that a mutation tells apart. Its carriers have more of every mutation, by burden alone."""

    cohort: Cohort
    carriers: Bools
    # 1 if the carriers are the second group, and else −1.
    sign: int
    burden: Ints

    @classmethod
    def of(cls, cohort: Cohort, options: GroupOptions, groups: Groups) -> GeneGroups | None:
        if not (genes := grouping_genes(cohort, options)) or len(groups) != 2:
            return None
        shares = np.bincount(groups.codes, (cohort.matrix(genes) == 1).any(axis=1)) / np.bincount(
            groups.codes
        )
        sign = 1 if shares[1] >= shares[0] else -1
        return cls(cohort, groups.codes == (sign > 0), sign, _burden(cohort))

    @property
    def strata(self) -> Ints:
        levels = np.array([*map(co_occurrence.stratum, range(self.burden.max() + 1))])
        return np.unique(study_codes(self.cohort) * len(levels) + levels[self.burden], return_inverse=True)[1]

    def retested(self, found: Findings, names: Sequence[str]) -> Findings:
        """The tests of these variables across the groups, with the oncoprint's for each mutated gene."""
        is_gene = np.array([_is_mutation(self.cohort.variable(name)) for name in names], bool)
        genes, found = np.flatnonzero(is_gene & (found["used"] < Used.CONSTANT)), found.copy()
        if genes.size:
            calls = np.vstack([self.carriers, self.cohort.matrix([names[k] for k in genes.tolist()]).T])
            pairs = co_occurrence.given_burden(
                calls == 1, calls >= 0, self.burden, study_codes(self.cohort), 1
            )
            found["p"][genes], found["used"][genes] = np.nan_to_num(pairs.p, nan=1), Used.GIVEN_BURDEN
            found["effect"][genes] = self.sign * pairs.correlation
        return found


def grouping_genes(cohort: Cohort, options: GroupOptions) -> list[str]:
    return [name for name in grouping_variables(cohort, options) if _is_mutation(cohort.variable(name))]


def _is_mutation(variable: Variable) -> bool:
    return variable.block == "mutation" and len(variable.levels) == 2


def allow_for_burden(cohort: Cohort, variables: Sequence[Variable], found: Findings) -> None:
    """Give each pair of mutated genes in a matrix of tests the oncoprint's test."""
    genes = np.flatnonzero([*map(_is_mutation, variables)])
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
