"""Who was profiled for which gene."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data.cohort.genomics.genes import CURRENT


def panel_genes(listed: pl.DataFrame, called: pl.DataFrame) -> dict[str, set[str]]:
    """Each panel's genes, under their current names. Both frames have `panel` and `gene`.

    Where no list tells, a call shows that its gene is on its sample's panel, and on the larger panels of
    that family: IMPACT468 extends IMPACT341.
    """
    known, seen = _by_panel(listed), _by_panel(called)
    on_some_list = set().union(*known.values())
    panels = {}
    for panel in known.keys() | seen.keys():
        evident = set().union(*(genes for other, genes in (seen | known).items() if _extends(panel, other)))
        panels[panel] = known[panel] | (seen.get(panel, set()) - on_some_list) if panel in known else evident
    return panels


def profiled(
    genes: Sequence[str], tested: pl.DataFrame, panels: dict[str, set[str]], patients: int
) -> NDArray[np.bool_]:
    """Genes by patients. `tested` has a patient's `row` and the `panel` used; no panel means every gene."""
    covered = np.zeros((len(genes), patients), dtype=bool)
    for (panel,), samples in tested.group_by("panel"):
        on_panel = np.zeros(patients, dtype=bool)
        on_panel[samples["row"].to_numpy()] = True
        if panel in panels:
            covered[[CURRENT.get(gene, gene) in panels[panel] for gene in genes]] |= on_panel
        else:
            covered |= on_panel
    return covered


def _by_panel(frame: pl.DataFrame) -> dict[str, set[str]]:
    grouped = frame.drop_nulls("panel").group_by("panel").agg(pl.col("gene").drop_nulls().unique())
    return {panel: {CURRENT.get(gene, gene) for gene in genes} for panel, genes in grouped.rows()}


def _extends(panel: str, other: str) -> bool:
    ours, theirs = (re.fullmatch(r"(IMPACT)(\d+)", name) for name in (panel, other))
    return panel == other or bool(ours and theirs and int(ours[2]) > int(theirs[2]))


def unlisted_note(panels: list[str]) -> str:
    return (
        f"The gene lists of {', '.join(panels)} are missing. A gene counts as profiled on a panel only "
        "where a sample of that panel, or of a smaller one that it extends, has a call in it. Rarely "
        "altered genes may therefore have too few profiled patients. Add the study's data_gene_panel files "
        "to fix that."
    )
