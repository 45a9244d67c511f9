"""Who was tested for what. A gene without a call has no column, yet a kept model may ask for it."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort.genomics.genes import CURRENT


class Assays:
    """Gathers the record "assays". Its `genes` is a panel's list, or null for every gene."""

    def __init__(self, listed: pl.DataFrame) -> None:
        by_panel = listed.drop_nulls(["panel", "gene"]).group_by("panel").agg("gene")
        self._lists = {panel: _joined(genes) for panel, genes in by_panel.rows()}
        self._tested: list[tuple[str, str | None, pl.Series]] = []

    def add(self, block: str, tested: pl.DataFrame) -> None:
        """`tested` has each patient's `row` and `panel`. A panel whose list is missing rules no gene out."""
        for (panel,), own in tested.group_by("panel"):
            self._tested.append((block, self._lists.get(panel), own["row"]))

    def add_matrix(self, block: str, genes: pl.Series, covered: NDArray[np.bool_]) -> None:
        """`covered` is genes by patients. Those who were measured for the same genes share a list."""
        alike: dict[bytes, list[int]] = {}
        for row, own in enumerate(np.packbits(covered, axis=0).T):
            alike.setdefault(own.tobytes(), []).append(row)
        for rows in alike.values():
            self._tested.append((block, _joined(genes.filter(covered[:, rows[0]])), pl.Series(rows)))

    def records(self, ids: pl.Series) -> dict[str, pl.DataFrame]:
        lists = pl.Enum(sorted({genes for _, genes, _ in self._tested if genes is not None}))
        parts = [
            ids.gather(rows).to_frame("patient").with_columns(block=pl.lit(block), genes=pl.lit(genes, lists))
            for block, genes, rows in self._tested
        ]
        return {"assays": pl.concat(parts).unique().sort(pl.all())} if parts else {}


def covering(assays: pl.DataFrame, gene: str) -> pl.DataFrame:
    """Those that looked at a gene, given by its current name."""
    lists = [genes for genes in assays["genes"].drop_nulls().unique() if f"\t{gene}\t" in f"\t{genes}\t"]
    return assays.filter(pl.col("genes").is_null() | pl.col("genes").is_in(lists))


def _joined(genes: Iterable[str]) -> str:
    return "\t".join(sorted({CURRENT.get(gene, gene) for gene in genes}))
