"""A model's genes in a file where they may have no column, as they have none unless somebody has a call."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.genomics.alterations import KINDS
from cohortlens.data.cohort.genomics.genes import CURRENT
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable

_KIND_BY_LEVELS: dict[tuple[str, ...], str] = {levels: kind for kind, (_, levels) in KINDS.items()}
# One protein change, as in "KRAS G12C". The block "variant" also holds users' gene sets.
_CHANGE = re.compile(r"\S+ ([A-Z]\d\S*)")


@dataclass(frozen=True)
class Calls:
    """Reads an alteration for each patient from that patient's own calls and assay."""

    cohort: Cohort

    def can_tell(self, variable: Variable) -> bool:
        """Whether it is an alteration of a kind that this cohort was tested for."""
        kind = _KIND_BY_LEVELS.get(variable.levels)
        is_gene = variable.block in GENOMIC_BLOCKS or (
            variable.block == "variant" and _CHANGE.fullmatch(variable.name)
        )
        return bool(kind and is_gene and KINDS[kind][0] in self._blocks)

    def completed(self, variable: Variable, own: Floats | None) -> Floats:
        """1 for altered, 0 for tested and not altered, and NaN. `own` is its column here, if it has one."""
        kind, symbol = _KIND_BY_LEVELS[variable.levels], variable.name.split()[0]
        block, gene = KINDS[kind][0], CURRENT.get(symbol, symbol)
        if own is not None:
            return np.where(np.isnan(own) & self._tested(block, None), 0, own)
        calls = self._calls.filter(pl.col("kind") == kind, pl.col("gene") == gene)
        if variable.block == "variant":
            calls = calls.filter(pl.col("change") == variable.name.split()[1])
        return np.where(self._among(calls), 1, np.where(self._tested(block, gene), 0, np.nan))

    def _tested(self, block: str, gene: str | None) -> Bools:
        """Who had an assay with no list of genes, or one whose list has this gene."""
        records = self.cohort.records
        if "assays" not in records:
            return self._known_in_full[block] & (gene is not None)
        listing = records["panels"].filter(pl.col("gene") == (gene or ""))["panel"]
        covers = pl.col("panel").is_null() | pl.col("panel").is_in(listing.implode())
        return self._among(records["assays"].filter(pl.col("block") == block, covers))

    def _among(self, records: pl.DataFrame) -> Bools:
        return self.cohort.ids.is_in(records["patient"].implode()).to_numpy()

    @cached_property
    def _calls(self) -> pl.DataFrame:
        calls = self.cohort.records["alterations"]
        return calls.with_columns(pl.col("gene").cast(pl.String).replace(CURRENT))

    @cached_property
    def _blocks(self) -> set[str]:
        records = self.cohort.records
        if "alterations" not in records:
            return set()
        assayed = records["assays"]["block"].unique() if "assays" in records else ()
        return {*assayed, *(variable.block for variable in self.cohort.variables.values())}

    @cached_property
    def _known_in_full(self) -> dict[str, Bools]:
        """For a dataset that was saved without its assays: a gap among a patient's genes shows a panel."""
        by_block = {
            block: [v.name for v in self.cohort.variables.values() if v.block == block]
            for block in GENOMIC_BLOCKS
        }
        return {
            block: np.isnan(self.cohort.matrix(names)).sum(axis=1) == 0 for block, names in by_block.items()
        }
