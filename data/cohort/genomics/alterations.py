"""Calls and matrices as variables. A gene is altered, not altered, or null for not profiled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortlens.data import limits
from cohortlens.data.cohort.genomics import absent, coverage, genes, sample_matching, variants
from cohortlens.data.cohort.genomics.assays import Assays
from cohortlens.data.cohort.genomics.matrices import Matrix, add_measurements
from cohortlens.data.cohort.samples import Samples
from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.variables import MUTATED, NO_VARIANT, Block, Variable

# For each kind of call: its block, which is also the assay that finds it, and its two levels.
KINDS: dict[str, tuple[Block, tuple[str, str]]] = {
    "mutation": ("mutation", (NO_VARIANT, MUTATED)),
    "amplification": ("copy_number", ("not amplified", "amplified")),
    "deletion": ("copy_number", ("not deleted", "deleted")),
    "fusion": ("fusion", ("no fusion detected", "fusion")),
}
# What a table without any row was looking for, by its shape.
_USUAL_KIND = {"variants": "mutation", "fusions": "fusion"}
# A specific change becomes a variable by itself once this many patients have it.
_RECURRENT, _MOST_CHANGES = 3, 300
_COPY_NUMBER_RULE = (
    "Copy number 2 counts as amplified, and −2 or −1.5 as deleted. "
    "Gains (1) and shallow losses (−1) count as neither."
)
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class _Finding:
    """One source's word on one kind of alteration, as genes by patients."""

    genes: list[str]
    altered: Flags
    profiled: Flags


class Genes:
    """Adds molecular sources to a draft: calls, then matrices, then `finish`."""

    def __init__(self, draft: Draft, samples: Samples, tables: Sequence[Table], recipe: Recipe) -> None:
        self.draft, self.samples, self.recipe, self.height = draft, samples, recipe, len(draft.ids)
        self.coverage = _stacked(tables, "coverage", "sample", "assay", "panel")
        self.listed = _stacked(tables, "panel", "panel", "gene")
        self.assays = Assays(self.listed)
        self.findings: dict[str, list[_Finding]] = {kind: [] for kind in KINDS}
        self.calls = [pl.DataFrame(schema={"row": pl.UInt32} | variants.CALLS).drop("sample")]
        self.measurements: list[tuple[Matrix, pl.DataFrame]] = []
        # The kinds of call that came without a list of who was tested.
        self.unlisted: set[str] = set()
        # Those of them so sparse that a tested patient may well have no call.
        self.sparse: set[str] = set()

    def add_calls(self, sources: Sequence[tuple[Table, pl.DataFrame]]) -> None:
        if not sources:
            return
        sampled = [calls["sample"].unique() for _, calls in sources]
        for (table, calls), keys in zip(sources, sampled, strict=True):
            sample_matching.note_matches(keys, table.name, self.draft, self.samples)
            if table.shape == "variants" and variants.lacks_indels(table, calls):
                self.draft.notes.append(
                    f"{table.name} has no insertions or deletions, so a gene that is altered only in that "
                    f"way reads as “{NO_VARIANT}”."
                )
            if table.shape == "fusions" and len(lone := variants.lone_sites(table, calls)):
                text = (
                    f"Structural variants that name only one gene are not counted as fusions ({len(lone):,})."
                )
                self.draft.findings.append(
                    Finding("sequenced", text, tuple(lone.unique().sort() + " fusion"))
                )
            if self.recipe.all_profiled is None and absent.may_be_negative(calls):
                self.sparse.update(calls["kind"].unique())
        calls = self._with_sound_symbols(self._accepted(pl.concat([calls for _, calls in sources])))
        panel_of = self.coverage.drop_nulls("panel").unique("sample", keep="first").select("sample", "panel")
        on_panels = (
            (calls if panel_of.height else calls.clear()).select("sample", "gene").join(panel_of, on="sample")
        )
        panels = coverage.panel_genes(self.listed, on_panels)
        if unlisted := sorted(panels.keys() - set(self.listed["panel"])):
            self.draft.notes.append(coverage.unlisted_note(unlisted))
        rows = self._rows(pl.concat(sampled))
        row = calls["sample"].replace_strict(
            rows["sample"], rows["row"], default=None, return_dtype=pl.UInt32
        )
        is_placed, is_call = row.is_not_null(), calls["gene"].is_not_null()
        is_silent = calls["effect"].eq_missing("silent") & is_call & (not self.recipe.silent_variants)
        if silent := (is_silent & is_placed).sum():
            self.draft.notes.append(f"Silent and non-coding calls are left out ({silent:,}).")
        calls = calls.with_columns(row=row).select(self.calls[0].columns).filter(is_call & ~is_silent)
        self.calls.append(calls.drop_nulls("row"))
        sought = [set(own["kind"].unique()) or {_USUAL_KIND.get(table.shape)} for table, own in sources]
        for kind in sorted(KINDS.keys() & set().union(*sought)):
            seen = pl.concat([keys for kinds, keys in zip(sought, sampled, strict=True) if kind in kinds])
            self.assays.add(KINDS[kind][0], tested := self._tested(kind, seen))
            if (own := calls.select("gene", "row").filter(calls["kind"] == kind)).height:
                self._add_finding(kind, own, tested, panels)

    def add_matrix(self, matrix: Matrix) -> None:
        self.draft.notes += matrix.notes
        if matrix.is_separate:
            sample_matching.note_matches(matrix.samples, matrix.name, self.draft, self.samples)
        columns = matrix.samples.to_frame("sample").with_row_index("column")
        placed = columns.join(self._rows(matrix.samples), on="sample").sort("is_later", "column")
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
            calls = pl.DataFrame({"row": row.astype(np.uint32), "gene": symbols})
            effect = pl.lit("other" if kind == "mutation" else None, pl.String)
            self.calls.append(calls.with_columns(kind=pl.lit(kind), effect=effect))
            self.findings[kind].append(_Finding(matrix.features, altered, covered | altered))
            if kind != "mutation":
                unaltered = np.flatnonzero(~altered.any(axis=1))
                symbols = pl.Series(matrix.features, dtype=pl.String).gather(unaltered)
                self.assays.add_matrix(KINDS[kind][0], symbols, covered[unaltered])

    def finish(self) -> None:
        calls = pl.concat(self.calls, how="diagonal")
        displaced = {name: self.draft.free_name(name, "gene") for name in self.draft.variables}
        doubted, most_absent = list[str](), 0
        for kind, findings in self.findings.items():
            if not findings:
                continue
            before = len(self.draft.variables)
            self._add_genes(kind, finding := _pooled(findings))
            if kind == "mutation":
                self._add_changes(finding, calls.filter(pl.col("kind") == kind))
            without = int(np.sum(~finding.profiled.any(axis=0))) if kind in self.unlisted else 0
            if without and kind in self.sparse:
                doubted += list(self.draft.variables)[before:]
                most_absent = most_absent or without
            elif without:
                self.draft.notes.append(
                    f"No list says who was sequenced, so patients without any call ({without:,}) count as "
                    "not profiled."
                )
        if doubted:
            self.draft.findings.append(absent.question(self.draft, doubted, most_absent))
        add_measurements(self.draft, self.measurements)
        self.draft.records |= self.assays.records(self.draft.ids)
        if any(self.findings.values()):
            patients = self.draft.ids.gather(calls["row"]).alias("patient")
            calls = calls.with_columns(pl.col("gene").replace(displaced))
            self.draft.records["alterations"] = calls.drop("row").insert_column(0, patients)
            nouns = {"mutation": "mutations", "copy_number": "copy number", "fusion": "fusions"}
            present = {KINDS[kind][0] for kind, findings in self.findings.items() if findings}
            if lacking := [noun for block, noun in nouns.items() if block not in present]:
                self.draft.notes.append(f"The sources have no calls of {' or '.join(lacking)}.")

    def _accepted(self, calls: pl.DataFrame) -> pl.DataFrame:
        """A rejected call loses its gene, and still shows that its sample was sequenced."""
        if rejected := (calls["is_rejected"] & ~calls["is_negative"]).sum():
            text = (
                f"Calls whose status is None, LOH, Wildtype, Invalid or Redacted are left out ({rejected:,})."
            )
            self.draft.findings.append(Finding("sequenced", text))
        failed = calls["is_filtered"] & calls["gene"].is_not_null()
        if self.recipe.filtered_variants or not failed.any():
            return calls
        keep = Choice(f"Count these {failed.sum():,} calls too", {"filtered_variants": True})
        affected = tuple(calls["gene"].filter(failed).unique().sort())
        self.draft.findings.append(
            Finding(
                "sequenced", "Calls that failed the caller's FILTER are left out.", affected, choices=(keep,)
            )
        )
        return calls.with_columns(gene=pl.when(~failed).then("gene"))

    def _with_sound_symbols(self, calls: pl.DataFrame) -> pl.DataFrame:
        """One gene under two names is merged. Names that a spreadsheet made dates of are dropped."""
        symbols = calls["gene"].unique().drop_nulls().sort()
        present = set(symbols)
        merged = {old: new for old, new in genes.CURRENT.items() if old in present and new in present}
        if merged:
            pairs = listing(f"{old} into {new}" for old, new in merged.items())
            self.draft.notes.append(f"Calls under older gene names were merged: {pairs}.")
        if damaged := genes.turned_into_dates(symbols):
            self.draft.notes.append(genes.damage_note("the calls", damaged, "their calls are left out"))
        if respelt := cells.respellings(calls["gene"], symbols):
            pairs = listing(f"“{typed}” as {usual}" for typed, usual in respelt.items())
            self.draft.notes.append(f"Gene names were read in one spelling: {pairs}.")
        changes = merged | {a: merged.get(b, b) for a, b in respelt.items()} | dict.fromkeys(damaged)
        return calls.with_columns(pl.col("gene").replace(changes)) if changes else calls

    def _tested(self, kind: str, seen: pl.Series) -> pl.DataFrame:
        """The `row` and `panel` of those on the assay's list, and of those whom the calls show."""
        stated = self.coverage.filter(pl.col("assay") == KINDS[kind][0]).select("sample", "panel")
        if stated.is_empty() and self.recipe.all_profiled:
            return pl.select(row=pl.int_range(self.height), panel=pl.lit(None, pl.String))
        unstated = seen.filter(~seen.is_in(stated["sample"].implode())).to_frame("sample")
        if stated.is_empty():
            self.unlisted.add(kind)
        tested = pl.concat([stated, unstated], how="diagonal")
        return tested.join(self._rows(tested["sample"]), on="sample").select("row", "panel")

    def _add_finding(
        self, kind: str, calls: pl.DataFrame, tested: pl.DataFrame, panels: dict[str, set[str]]
    ) -> None:
        # A gene stays a variable where all its calls are in samples that do not count.
        symbols, found = calls["gene"].unique().sort(), calls.drop_nulls("row")
        limits.check_count(
            "The table of genes by patients", len(symbols) * self.height, limits.MATRIX_CELLS, "cells"
        )
        altered = np.zeros((len(symbols), self.height), dtype=bool)
        altered[found["gene"].cast(pl.Enum(symbols)).to_physical().to_numpy(), found["row"].to_numpy()] = True
        covered = coverage.profiled(symbols.to_list(), tested, panels, self.height)
        covered |= altered
        self.findings[kind].append(_Finding(symbols.to_list(), altered, covered))

    def _add_genes(self, kind: str, finding: _Finding) -> None:
        """Most often altered first, which is the order of every picker."""
        block, levels = KINDS[kind]
        counts = np.count_nonzero(finding.altered, axis=1)
        order = [gene for gene in np.argsort(-counts, kind="stable") if counts[gene] or kind == "mutation"]
        suffix = "" if kind == "mutation" else f" {kind}"
        for start in range(0, len(order), 2000):
            part = order[start : start + 2000]
            titles = [finding.genes[gene] + suffix for gene in part]
            self._add_flags(titles, block, levels, finding.altered[part], finding.profiled[part])

    def _add_changes(self, finding: _Finding, calls: pl.DataFrame) -> None:
        hashes = (calls["gene"].hash(1) ^ calls["change"].hash(2)).to_numpy()
        # Sorting finds the few changes that recur sooner than grouping a million that do not.
        ordered = np.sort(hashes)
        recurring = ordered[_RECURRENT - 1 :][ordered[_RECURRENT - 1 :] == ordered[: 1 - _RECURRENT]]
        named = calls.filter(pl.Series(hashes).is_in(pl.Series(recurring).implode()))
        named = named.filter(pl.col("change").str.contains(r"^[A-Z]\d"))
        changes = (
            named.group_by("gene", "change")
            .agg(pl.col("row").unique(), count=pl.col("row").n_unique())
            .filter(pl.col("count") >= _RECURRENT)
            .sort("count", "gene", "change", descending=[True, False, False])
            .head(_MOST_CHANGES)
        )
        altered = np.zeros((changes.height, self.height), dtype=bool)
        for flags, rows in zip(altered, changes["row"], strict=True):
            flags[rows.to_numpy()] = True
        covered = finding.profiled[[finding.genes.index(gene) for gene in changes["gene"]]]
        titles = [f"{gene} {change}" for gene, change in changes.select("gene", "change").rows()]
        self._add_flags(titles, "variant", KINDS["mutation"][1], altered, covered)

    def _add_flags(
        self, titles: list[str], block: Block, levels: tuple[str, str], altered: Flags, covered: Flags
    ) -> None:
        free = [self.draft.free_name(title, "gene") for title in titles]
        variables = [Variable(name, name, "category", block=block, levels=levels) for name in free]
        self.draft.add_stacked(variables, three_states(altered.ravel(), covered.ravel(), levels))

    def _rows(self, keys: pl.Series) -> pl.DataFrame:
        return sample_matching.rows_of(keys, self.draft, self.samples)

    def _in_any_sample(self, flags: Flags, placed: pl.DataFrame) -> Flags:
        by_patient = np.zeros((len(flags), self.height), dtype=bool, order="F")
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


def three_states(altered: Flags, covered: Flags, levels: tuple[str, str]) -> pl.Series:
    codes = pl.Series(altered.view(np.uint8))
    if not covered.all():
        codes = pl.select(pl.when(pl.Series(covered)).then(codes)).to_series()
    return codes.cat.to(pl.Enum(levels))


def _stacked(tables: Sequence[Table], shape: str, *columns: str) -> pl.DataFrame:
    frames = [table.frame for table in tables if table.shape == shape]
    return pl.concat([pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), *frames], how="diagonal")


def _pooled(findings: list[_Finding]) -> _Finding:
    if len(findings) == 1:
        return findings[0]
    symbols = sorted({gene for found in findings for gene in found.genes})
    position = {gene: index for index, gene in enumerate(symbols)}
    altered, covered = np.zeros((2, len(symbols), findings[0].altered.shape[1]), dtype=bool)
    for found in findings:
        rows = [position[gene] for gene in found.genes]
        altered[rows] |= found.altered
        covered[rows] |= found.profiled
    return _Finding(symbols, altered, covered)
