"""Which genes go with the response to which drugs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.volcano import volcano_figure
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.analytics.methods.testing.feature_anova import FEWEST_IN_GROUP, feature_anova
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable


@dataclass(frozen=True)
class Markers:
    """`tests` has a row for each gene and drug that could be tested, the smallest p first."""

    tests: pl.DataFrame
    are_alterations: bool
    adjusted_for: list[str]

    @property
    def found(self) -> int:
        return int((self.tests["q"] < Q_LIMIT).sum())

    def finding(self, pairs: MeasuredPairs) -> str:
        tests = wording.count(self.tests.height, "gene–drug test")
        if not self.found:
            return f"None of {tests} has q < {Q_LIMIT}."
        best = self.tests.row(0, named=True)
        return (
            f"Of {tests}, {self.found:,} {'has' if self.found == 1 else 'have'} q < {Q_LIMIT}. "
            f"The strongest: lines with {self._effect(pairs, best)} ({wording.p_phrase(best['q'], 'q')})."
        )

    def finding_on(self, pairs: MeasuredPairs, drug: str, gene: Variable) -> str:
        """Nothing, where that gene could not be tested against that drug."""
        tests = self.tests.filter(drug=drug, variable=gene.name)
        if tests.is_empty():
            return ""
        test = tests.row(0, named=True)
        q, among = wording.p_phrase(test["q"], "q"), wording.count(self.tests.height, "gene–drug test")
        if test["q"] < Q_LIMIT:
            return f"Lines with {self._effect(pairs, test)} ({q} among {among})."
        return f"{gene.label} does not stand out among {among} ({q})."

    def _effect(self, pairs: MeasuredPairs, test: dict[str, Any]) -> str:
        kind = "altered" if self.are_alterations else "more"
        return f"{kind} {test['gene']} {pairs.respond(test['difference'])} {test['drug']}"

    @property
    def methods(self) -> str:
        within = f" within {wording.listing(self.adjusted_for)}" if self.adjusted_for else ""
        least = f", where at least {FEWEST_IN_GROUP} lines are altered and {FEWEST_IN_GROUP} are not"
        return (
            f"One ANOVA for each gene and drug{within}{least * self.are_alterations}; "
            "Benjamini–Hochberg q over all tests."
        )

    def volcano(self, pairs: MeasuredPairs) -> Figure:
        tests, contrast = self.tests, "altered minus not" if self.are_alterations else "per SD of the gene"
        genes, drugs = tests["variable"].to_list(), tests["drug"].to_list()
        return volcano_figure(
            (tests["gene"] + " · " + tests["drug"]).to_list(),
            *(tests[name].to_numpy() for name in ("difference", "p", "q")),
            measure=f"Difference in {pairs.response.label}, {contrast}",
            sides=pairs.directions,
            link=link(gene="$0", drug="$1", show="waterfall"),
            click=lambda index: (genes[index], drugs[index]),
            title="Volcano",
            table="genes",
            caption="Each dot is one gene and one drug. Click a dot to see that drug's lines.",
        )


def find_markers(pairs: MeasuredPairs) -> Markers | None:
    """Alterations if the screen has any, and otherwise expression. None where nothing can be tested."""
    variables = pairs.screen.descriptions
    genes = [v for v in variables if v.block in GENOMIC_BLOCKS and len(v.levels) == 2]
    are_alterations = bool(genes)
    genes = genes or [v for v in variables if v.block == "expression"]
    if not genes:
        return None
    x = pairs.by_unit(genes, pairs.lines)
    strata, adjusted_for = _strata(pairs)
    tests = feature_anova(x if are_alterations else _scaled(x), pairs.table(pairs.y), strata, are_alterations)
    gene, drug = np.nonzero(np.isfinite(tests.p))
    if not gene.size:
        return None
    p = tests.p[gene, drug]
    table = pl.DataFrame(
        {
            "gene": pl.Series([v.label for v in genes]).gather(gene),
            "drug": pl.Series(pairs.drugs.labels).gather(drug),
            "lines": tests.size[gene, drug].astype(int),
            **({"altered": tests.total[gene, drug].astype(int)} if are_alterations else {}),
            "difference": tests.effect[gene, drug],
            "p": p,
            "q": q_values(p),
            "variable": pl.Series([v.name for v in genes]).gather(gene),
        }
    )
    return Markers(table.sort("p", maintain_order=True), are_alterations, adjusted_for)


def _scaled(x: Floats) -> Floats:
    known = np.ma.masked_invalid(x)
    return ((known - known.mean(axis=0)) / known.std(axis=0, ddof=1)).filled(np.nan)


def _strata(pairs: MeasuredPairs) -> tuple[Ints, list[str]]:
    """Mutations and responses both differ by tissue and by microsatellite status, which would link them."""
    factors: list[Variable] = [v for role in ("tissue", "msi") if (v := pairs.screen.variable(role))]
    codes = np.nan_to_num(pairs.by_unit(factors, pairs.lines), nan=-1)
    varying = [v.label.lower() for v, column in zip(factors, codes.T, strict=True) if np.ptp(column)]
    if not varying:
        return np.zeros(len(codes), np.int64), []
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel(), varying
