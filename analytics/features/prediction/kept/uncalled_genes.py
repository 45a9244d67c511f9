"""A model's genes in a file where they may have no column, as they have none unless somebody has a call."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cohortlens.analytics.methods.arrays import Bools, Floats
from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.genomics.alterations import KINDS
from cohortlens.data.cohort.genomics.assays import covering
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
        if own is None:
            altered = self._called(kind, gene, variable)
            return np.where(altered, 1, np.where(self._tested(block, gene), 0, np.nan))
        if "assays" not in self.cohort.records:
            return own
        # A column can rest on other patients' calls, from which a panel's genes are guessed.
        overruled = self._among(self._assays(block)) & (block != "copy_number")
        return np.where(own == 1, 1, np.where(self._tested(block, gene), 0, np.where(overruled, np.nan, own)))

    def _called(self, kind: str, gene: str, variable: Variable) -> Bools:
        if (calls := self.cohort.records.get("alterations")) is None:
            return np.zeros(len(self.cohort), bool)
        names = [gene, *(old for old, new in CURRENT.items() if new == gene)]
        calls = calls.filter(pl.col("kind") == kind, pl.col("gene").is_in(names))
        if variable.block == "variant":
            calls = calls.filter(pl.col("change") == variable.name.split()[1])
        return self._among(calls)

    def _tested(self, block: str, gene: str) -> Bools:
        """Who had an assay with no list of genes, or one whose list has this gene."""
        if "assays" not in self.cohort.records:
            return self._known_in_full[block]
        return self._among(covering(self._assays(block), gene))

    def _assays(self, block: str) -> pl.DataFrame:
        return self.cohort.records["assays"].filter(block=block)

    def _among(self, records: pl.DataFrame) -> Bools:
        return self.cohort.ids.is_in(records["patient"].implode()).to_numpy()

    @cached_property
    def _blocks(self) -> set[str]:
        records = self.cohort.records
        with_columns = (v.block for v in self.cohort.variables.values() if "alterations" in records)
        return {*with_columns, *(records["assays"]["block"].unique() if "assays" in records else ())}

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
