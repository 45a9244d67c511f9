"""Calls and matrices as variables. A gene has three states: altered, not altered, and null for not profiled."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data import limits, names
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.genomics import coverage, genes, variants
from cohortlens.data.genomics.matrices import Matrix, add_measurements
from cohortlens.data.recipe import Recipe
from cohortlens.data.samples import RULES, Samples
from cohortlens.data.table import Table
from cohortlens.data.variables import MUTATED, NO_VARIANT, Block, Variable

# For each kind of call: its block, which is also the assay that finds it, and its two levels.
KINDS: dict[str, tuple[Block, tuple[str, str]]] = {
    "mutation": ("mutation", (NO_VARIANT, MUTATED)),
    "amplification": ("copy_number", ("not amplified", "amplified")),
    "deletion": ("copy_number", ("not deleted", "deleted")),
    "fusion": ("fusion", ("no fusion detected", "fusion")),
}
_RECURRENT, _MOST_CHANGES = 3, 300
_COPY_NUMBER_RULE = "Copy number 2 counts as amplified, and −2 or −1.5 as deleted. Gains (1) and shallow losses (−1) count as neither."
Flags = NDArray[np.bool_]


@dataclass
class Molecular:
    """Everything that was measured on samples."""

    tables: list[Table] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)

    def stacked(self, shape: str, *columns: str) -> pl.DataFrame:
        frames = [table.frame for table in self.tables if table.shape == shape]
        return pl.concat([pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), *frames], how="diagonal")


@dataclass(frozen=True)
class _Finding:
    """One source's word on one kind of alteration, as genes by patients."""

    genes: list[str]
    altered: Flags
    profiled: Flags


def calls_by_table(molecular: Molecular) -> list[tuple[Table, pl.DataFrame]]:
    readers = {"variants": variants.mutation_calls, "fusions": variants.fusion_calls}
    return [(table, readers[table.shape](table)) for table in molecular.tables if table.shape in readers]


class Genes:
    """Adds molecular sources to a draft."""

    def __init__(self, draft: Draft, samples: Samples, molecular: Molecular, recipe: Recipe) -> None:
        self.draft, self.samples, self.recipe = draft, samples, recipe
        self.rows = draft.ids.to_frame("patient").with_row_index("row")
        self.coverage = molecular.stacked("coverage", "sample", "assay", "panel")
        self.listed = molecular.stacked("panel", "panel", "gene")
        self.findings: dict[str, list[_Finding]] = {kind: [] for kind in KINDS}
        self.calls = [pl.DataFrame(schema={"row": pl.UInt32} | variants.CALLS).drop("sample")]
        self.measurements: list[tuple[Matrix, pl.DataFrame]] = []

    def add_calls(self, sources: Sequence[tuple[Table, pl.DataFrame]]) -> None:
        if not sources:
            return
        for table, calls in sources:
            self._match(calls["sample"].drop_nulls().unique(), table.name)
            if damaged := genes.turned_into_dates(calls["gene"].drop_nulls().unique().sort()):
                self.draft.notes.append(genes.damage_note(table.name, damaged, "their calls are left out"))
            if table.shape == "variants" and variants.lacks_indels(table, calls):
                self.draft.notes.append(
                    f"{table.name} has no insertions or deletions, so a gene that is altered only in that way reads as “{NO_VARIANT}”."
                )
        calls = pl.concat([calls for _, calls in sources])
        symbols = calls["gene"].drop_nulls().unique().to_list()
        respelled = {
            old: genes.CURRENT[old]
            for old in sorted(symbols)
            if old in genes.CURRENT and genes.CURRENT[old] in symbols
        }
        damaged = genes.turned_into_dates(pl.Series(symbols, dtype=pl.String))
        if respelled or damaged:
            calls = calls.with_columns(pl.col("gene").replace(respelled | dict.fromkeys(damaged)))
        if respelled:
            self.draft.notes.append(
                f"Calls under older gene names were merged: {names.listed(f'{a} into {b}' for a, b in respelled.items())}."
            )
        panel_of = self.coverage.drop_nulls("panel").unique("sample", keep="first").select("sample", "panel")
        panels = coverage.panel_genes(self.listed, calls.join(panel_of, on="sample").select("panel", "gene"))
        self._note_unlisted(panels)
        found = calls.drop_nulls("gene").join(
            self._rows(calls["sample"].unique()), on="sample", maintain_order="left"
        )
        if not self.recipe.silent_variants and (silent := (found["effect"] == "silent").sum()):
            self.draft.notes.append(f"{silent:,} silent and non-coding calls are left out.")
            found = found.filter(pl.col("effect").ne_missing("silent"))
        self.calls.append(found.select(self.calls[0].columns))
        for kind in found["kind"].unique().sort():
            having = [rows["sample"].unique() for _, rows in sources if (rows["kind"] == kind).any()]
            self._add_finding(kind, found.filter(pl.col("kind") == kind), pl.concat(having), panels)

    def _add_finding(
        self, kind: str, found: pl.DataFrame, seen: pl.Series, panels: dict[str, set[str]]
    ) -> None:
        stated = self.coverage.filter(pl.col("assay") == KINDS[kind][0]).select("sample", "panel")
        unstated = seen.filter(~seen.is_in(stated["sample"].implode())).to_frame("sample")
        tested = pl.concat([stated, unstated], how="diagonal")
        tested = tested.join(self._rows(tested["sample"].unique()), on="sample").select("row", "panel")
        if stated.is_empty() and self.recipe.all_profiled:
            tested = self.rows.select("row", panel=pl.lit(None, pl.String))
        elif stated.is_empty() and (absent := self.rows.height - tested["row"].n_unique()):
            self.draft.notes.append(
                f"No list says who was sequenced, so the {absent:,} patients without any call count as not profiled."
            )
        symbols = found["gene"].unique().sort()
        limits.check_count(
            "The table of genes by patients", len(symbols) * self.rows.height, limits.MATRIX_CELLS, "cells"
        )
        altered = np.zeros((len(symbols), self.rows.height), dtype=bool)
        altered[found["gene"].cast(pl.Enum(symbols)).to_physical().to_numpy(), found["row"].to_numpy()] = True
        covered = coverage.profiled(symbols.to_list(), tested, panels, self.rows.height)
        self.findings[kind].append(_Finding(symbols.to_list(), altered, covered | altered))

    def add_matrix(self, matrix: Matrix, is_separate: bool) -> None:
        self.draft.notes += matrix.notes
        if is_separate:
            self._match(matrix.samples.drop_nulls().unique(), matrix.name)
        placed = (
            matrix.samples.to_frame("sample")
            .with_row_index("column")
            .join(self._rows(matrix.samples.unique()), on="sample")
        )
        placed = placed.sort("is_later", "column")
        if matrix.measure in ("expression", "feature"):
            self.measurements.append((matrix, placed.unique("row", keep="first", maintain_order=True)))
            return
        measured = ~np.isnan(matrix.values)
        if matrix.measure == "mutation":
            states = {"mutation": matrix.values > 0}
        else:
            states = {"amplification": matrix.values >= 2, "deletion": matrix.values <= -1.5}
            self.draft.notes.append(_COPY_NUMBER_RULE)
            self._mask_off_panel(matrix, measured)
        for kind, is_altered in states.items():
            altered, covered = (self._in_any_sample(flags, placed) for flags in (is_altered, measured))
            gene, row = np.nonzero(altered)
            symbols = pl.Series(matrix.features, dtype=pl.String).gather(gene)
            calls = pl.DataFrame({"row": row.astype(np.uint32), "gene": symbols}).with_columns(
                kind=pl.lit(kind)
            )
            self.calls.append(calls.with_columns(effect=pl.lit("other")) if kind == "mutation" else calls)
            self.findings[kind].append(_Finding(matrix.features, altered, covered | altered))

    def finish(self) -> None:
        calls = pl.concat(self.calls, how="diagonal")
        for kind, findings in self.findings.items():
            if findings:
                self._add_variables(kind, _pooled(findings), calls)
        add_measurements(self.draft, self.measurements)
        if any(self.findings.values()):
            self.draft.records["alterations"] = calls.select(
                pl.lit(self.draft.ids.gather(calls["row"])).alias("patient"), pl.exclude("row")
            )
            nouns = {"mutation": "mutations", "amplification": "copy number", "fusion": "fusions"}
            if lacking := [noun for kind, noun in nouns.items() if not self.findings[kind]]:
                self.draft.notes.append(f"The sources have no calls of {' or '.join(lacking)}.")

    def _add_variables(self, kind: str, finding: _Finding, calls: pl.DataFrame) -> None:
        """Most often altered first, which is the order of every picker."""
        block, levels = KINDS[kind]
        counts = finding.altered.sum(axis=1)
        order = [gene for gene in np.argsort(-counts, kind="stable") if counts[gene] or kind == "mutation"]
        titles = [
            finding.genes[gene] if kind == "mutation" else f"{finding.genes[gene]} {kind}" for gene in order
        ]
        self._add_flags(titles, block, levels, finding.altered[order], finding.profiled[order])
        if kind != "mutation":
            return
        is_named = (pl.col("kind") == kind) & pl.col("change").str.contains(r"^[A-Z]\d")
        changes = (
            calls.filter(is_named)
            .filter(pl.len().over("gene", "change") >= _RECURRENT)
            .group_by("gene", "change")
            .agg(pl.col("row").unique())
        )
        changes = changes.with_columns(count=pl.col("row").list.len()).filter(pl.col("count") >= _RECURRENT)
        changes = changes.sort("count", "gene", "change", descending=[True, False, False]).head(_MOST_CHANGES)
        altered = np.zeros((changes.height, self.rows.height), dtype=bool)
        for flags, rows in zip(altered, changes["row"], strict=True):
            flags[rows.to_numpy()] = True
        covered = finding.profiled[[finding.genes.index(gene) for gene in changes["gene"]]]
        self._add_flags(
            [f"{gene} {change}" for gene, change in changes.select("gene", "change").rows()],
            "variant",
            levels,
            altered,
            covered,
        )

    def _add_flags(
        self, titles: list[str], block: Block, levels: tuple[str, str], altered: Flags, covered: Flags
    ) -> None:
        free = [self.draft.free_name(title, "call") for title in titles]
        variables = [Variable(name, name, "category", block=block, levels=levels) for name in free]
        self.draft.add_stacked(variables, three_states(altered.ravel(), covered.ravel(), levels))

    def _rows(self, keys: pl.Series) -> pl.DataFrame:
        """The samples that count, each with its patient's row."""
        described = self.samples.describe(keys.drop_nulls())
        described = described.with_columns(
            patient=pl.when(pl.col("sample").is_in(self.draft.ids.implode()))
            .then("sample")
            .otherwise("patient")
        )
        placed = described.filter("counts").join(self.rows, on="patient")
        return placed.select("sample", "row", is_later=pl.col("type").ne_missing("primary"))

    def _match(self, keys: pl.Series, source: str) -> None:
        described = self.samples.describe(keys.sort())
        self.samples.check_types_are_known(described, source)
        known = self.draft.ids.implode()
        described = described.with_columns(
            found=pl.col("patient").is_in(known) | pl.col("sample").is_in(known)
        )
        patients, matched = described["patient"].n_unique(), described.filter("found")["patient"].n_unique()
        if patients and not matched:
            raise InputError(
                f"No sample of {source} ({names.listed(described['sample'].head(2))}) belongs to a patient of the cohort "
                f"({names.listed(self.draft.ids.head(2))}). Add a table with both IDs, or choose another patient ID."
            )
        outcome = "" if matched == patients else f" The other {patients - matched:,} are left out."
        self.draft.notes.append(
            f"{matched:,} of the {patients:,} patients in {source} matched the cohort.{outcome}"
        )
        if len(keys) > patients or self.samples.rule != "any":
            self.draft.notes.append(RULES[self.samples.rule])
        if normal := (described["type"] == "normal").sum():
            self.draft.notes.append(f"{normal:,} samples of normal tissue in {source} are left out.")

    def _in_any_sample(self, flags: Flags, placed: pl.DataFrame) -> Flags:
        by_patient = np.zeros((len(flags), self.rows.height), dtype=bool, order="F")
        for column, row in placed.select("column", "row").iter_rows():
            by_patient[:, row] |= flags[:, column]
        return by_patient

    def _mask_off_panel(self, matrix: Matrix, measured: Flags) -> None:
        """Copy-number files hold 0 for genes that a sample's panel never looked at."""
        panels = coverage.panel_genes(self.listed, self.listed.clear())
        assayed = self.coverage.filter(pl.col("assay") == "copy_number").unique("sample", keep="first")
        tested = (
            matrix.samples.to_frame("sample").with_row_index("row").join(assayed, on="sample", how="left")
        )
        on_some_list = set().union(*panels.values())
        listed = [genes.CURRENT.get(gene, gene) in on_some_list for gene in matrix.features]
        measured[listed] &= coverage.profiled(matrix.features, tested, panels, len(matrix.samples))[listed]

    def _note_unlisted(self, panels: dict[str, set[str]]) -> None:
        if len(panels) > 1 and (unlisted := sorted(panels.keys() - set(self.listed["panel"]))):
            self.draft.notes.append(
                f"The gene lists of {names.listed(unlisted)} are missing. A gene counts as profiled on a panel only "
                "where some sample of that panel, or of a smaller one that it extends, has a call in it. Rare genes may "
                "so have too few profiled patients: add the data_gene_panel files to the study to mend that."
            )


def three_states(altered: Flags, covered: Flags, levels: tuple[str, str]) -> pl.Series:
    codes = pl.Series(altered.view(np.uint8))
    return pl.select(pl.when(pl.Series(covered)).then(codes)).to_series().cat.to(pl.Enum(levels))


def _pooled(findings: list[_Finding]) -> _Finding:
    if len(findings) == 1:
        return findings[0]
    position = {
        gene: index for index, gene in enumerate(sorted({gene for found in findings for gene in found.genes}))
    }
    altered, covered = np.zeros((2, len(position), findings[0].altered.shape[1]), dtype=bool)
    for found in findings:
        rows = [position[gene] for gene in found.genes]
        altered[rows] |= found.altered
        covered[rows] |= found.profiled
    return _Finding(list(position), altered, covered)
