"""Puts tables together as one row for each patient."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cohortlens.data.checks import quality
from cohortlens.data.cohort import (
    Cohort,
    combining,
    derived,
    interpretation,
    keys,
    outcomes,
    patients,
    timeline,
)
from cohortlens.data.cohort.drug_screens import drug_screen, pairs, screen
from cohortlens.data.cohort.genomics import alterations, concordance, matrices, variants
from cohortlens.data.cohort.genomics.matrices import Matrix
from cohortlens.data.cohort.patients import KEY, Ledger
from cohortlens.data.cohort.samples import Samples, as_patients
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.exports import ctrp, layouts
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import clinical, names
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import NONE, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_CALL_READERS = {"variants": variants.mutation_calls, "fusions": variants.fusion_calls}


def build(
    tables: Sequence[Table], recipe: Recipe, name: str, simulated: bool = False
) -> tuple[Cohort, Draft]:
    """The cohort, and the draft that tells the review step how it came about."""
    used = [table for table in tables if table.name not in recipe.skip_tables]
    if not used:
        raise InputError("Every table is left out. Include at least one.")
    if not any(table.frame.height for table in used):
        raise InputError(f"{used[0].name} has a header and no patients.")
    used = ctrp.joined(used)
    if any(map(pairs.holds_responses, used)):
        draft, row_noun = drug_screen.build(used, recipe), screen.ROW_NOUN
    else:
        # A table of calls without a row still tells that the samples on the study's list had none.
        telling = [t for t in used if t.frame.height or ("study" in t.hints and t.shape in _CALL_READERS)]
        draft, row_noun = _assemble(telling, recipe), "patient"
    clinical.correct(draft, recipe.columns)
    derived.add_all(draft, recipe)
    outcomes.add_endpoints(draft, recipe, last_chance=True)
    derived.add_endpoints(draft, recipe)
    outcomes.mark_endpoint_columns(draft)
    clinical.correct(draft, recipe.columns)
    clinical.note_unused(draft, recipe.columns)
    keys.hide_if_identifying(draft, recipe)
    quality.note_impossible_times(draft)
    return draft.finish(name, simulated=simulated, row_noun=row_noun), draft


def describes_patients(table: Table) -> bool:
    columns = table.frame.columns
    return (
        table.shape in ("auto", "patients")
        and not variants.gene_column(columns)
        and bool(names.patient_column(columns))
    )


def _assemble(tables: list[Table], recipe: Recipe) -> Draft:
    if recipe.patient_id not in (None, NONE) and not any(_chosen_id(t, recipe) for t in tables):
        raise InputError(f"No table has a column {recipe.patient_id} to use as the patient ID.")
    tables = _with_shapes(layouts.reshape(tables, recipe))
    ledger = Ledger([note for table in tables for note in table.notes])
    keyed = _patient_tables(tables, recipe, ledger)
    tables = [_without_foreign_ids(t, keyed) if t.shape == "variants" else t for t in tables]
    samples = Samples.of(keyed + [t for t in tables if t.shape == "variants"], recipe.samples)
    keyed, measured = _split_off_matrices(keyed, samples, recipe)
    measured += [matrices.from_sample_columns(t, recipe) for t in tables if t.shape == "matrix"]
    calls = [
        (table, _CALL_READERS[table.shape](table, samples.keys_of(table.frame, _chosen_id(table, recipe))))
        for table in tables
        if table.shape in _CALL_READERS
    ]
    if keyed:
        singles = [patients.one_row_each(table, samples, recipe, ledger) for table in keyed]
        combined = combining.combine(singles, recipe, ledger)
    else:
        combined = _sampled([rows["sample"] for _, rows in calls] + [m.samples for m in measured], samples)
    if "prefixed" in combined.hints:
        measured = _with_prefixed_samples(measured, bool(calls), combined, samples)

    draft = _clinical_draft(combined, [rows["gene"] for _, rows in calls], recipe, ledger)
    draft.findings += [finding for table in tables for finding in table.findings]
    genes = alterations.Genes(draft, samples, tables, recipe)
    genes.add_calls(calls)
    for matrix in measured:
        genes.add_matrix(matrix)
    genes.finish()
    concordance.note_conflicts(draft, combined.hints.get("stacked"))
    if histories := [table for table in tables if table.shape == "timeline"]:
        draft.records["timeline"] = timeline.events(histories, draft.ids)
    draft.tables = {table.name: table.shape for table in tables} | {m.name: m.measure for m in measured}
    return draft


def _clinical_draft(table: Table, called: list[pl.Series], recipe: Recipe, ledger: Ledger) -> Draft:
    draft = Draft(
        table.frame[KEY].alias(table.hints["patient"]), notes=ledger.notes, findings=ledger.findings
    )
    if ledger.conflicts:
        draft.records["conflicts"] = pl.concat(ledger.conflicts)
    partial = combining.partial_columns(table)
    draft.partial_columns = [column.name for column in partial]
    draft.suggested_pairs = combining.suggest_pairs(table, partial)
    if alike := listing(f"{other} and {kept}" for other, kept in draft.suggested_pairs.items()):
        text = f"These may each be one variable: {alike}. Pair them in the review step or a recipe."
        draft.findings.append(Finding("pairs", text))
    # A clinical EGFR result gives way to the gene. BCOR, the best response in a trial, keeps its name.
    own = [name for name in table.frame.columns if name != KEY and name not in names.LABELS]
    taken = {draft.ids.name}.union(*(genes.filter(genes.is_in(own)).unique() for genes in called if own))
    frame = table.frame.drop(KEY).rename(lambda name: f"{name} (clinical)" if name in taken else name)
    clinical.add_columns(draft, replace(table, frame=frame), recipe)
    interpretation.interpret(draft, recipe, table.hints.get("endpoint", "").splitlines())
    return draft


def _chosen_id(table: Table, recipe: Recipe) -> str | None:
    return names.find(table.frame.columns, recipe.patient_id) if recipe.patient_id else None


def _with_shapes(tables: list[Table]) -> list[Table]:
    known: set[str] = set()
    for table in tables if len(tables) > 1 else ():
        named = (names.patient_column(table.frame.columns), names.sample_column(table.frame.columns))
        known.update(value for key in named if key for value in cells.text(table.frame[key]).unique())
    return [table if table.shape != "auto" else _with_shape(table, known) for table in tables]


def _with_shape(table: Table, known_ids: set[str]) -> Table:
    columns = table.frame.columns
    if names.find(columns, "Site1_Hugo_Symbol"):
        return replace(table, shape="fusions")
    if variants.holds_variants(columns) and not _is_a_clinical_table(table):
        return replace(table, shape="variants")
    if timeline.is_timeline(columns):
        return replace(table, shape="timeline")
    if matrices.has_a_column_per_sample(table, known_ids):
        return replace(table, shape="matrix")
    return matrices.from_long(table) or replace(table, shape="patients")


def _is_a_clinical_table(table: Table) -> bool:
    """One row for each patient, with age or sex, though it may name each one's driver gene too."""
    patient = names.patient_column(table.frame.columns)
    is_personal = any(names.block(column) == "demographic" for column in table.frame.columns)
    return bool(patient and is_personal and table.frame[patient].is_unique().all())


def _patient_tables(tables: list[Table], recipe: Recipe, ledger: Ledger) -> list[Table]:
    """Sheets of remarks, with no patient ID and columns unlike the main table's, are left out."""
    keyed = keys.with_keys([table for table in tables if table.shape == "patients"], recipe)
    if len(keyed) < 2:
        return keyed
    keyed.sort(key=lambda table: "supplement" in table.hints or "endpoint" in table.hints)
    main = max(
        keyed, key=lambda table: ("numbered" not in table.hints, table.frame.height * table.frame.width)
    )
    columns = {name.casefold() for name in main.frame.columns} - {main.hints["patient"]}
    for table in [t for t in keyed if t is not main and "numbered" in t.hints and "sheet" in t.hints]:
        if len(columns & {name.casefold() for name in table.frame.columns}) < 2:
            ledger.notes.append(f"The sheet {table.name} has no patient ID and was left out.")
            keyed.remove(table)
    return keyed


def _without_foreign_ids(calls: Table, keyed: list[Table]) -> Table:
    """A MAF from the GDC names each case by a UUID that clinical tables do not go by. Its barcodes match."""
    patient = names.patient_column(calls.frame.columns)
    known = [cells.text(t.frame[t.hints["patient"]]) for t in keyed if t.hints["patient"]]
    if not (patient and known and names.sample_column(calls.frame.columns)):
        return calls
    is_shared = cells.text(calls.frame[patient].unique()).is_in(pl.concat(known).implode()).any()
    return calls if is_shared else replace(calls, frame=calls.frame.drop(patient))


def _split_off_matrices(
    tables: list[Table], samples: Samples, recipe: Recipe
) -> tuple[list[Table], list[Matrix]]:
    """The clinical part of each table that has one, and the blocks of genes or features beside them."""
    kept, measured = [], []
    for table in tables:
        rest, matrix = matrices.split_off(table, samples, recipe)
        bookkeeping = (table.hints["patient"], table.hints["sample"], "STUDY_ID")
        is_clinical = (
            not matrix or "numbered" in table.hints or any(c not in bookkeeping for c in rest.frame.columns)
        )
        kept += [rest] if is_clinical else []
        measured += [replace(matrix, is_separate=not is_clinical)] if matrix else []
    return kept, measured


def _sampled(sampled: list[pl.Series], samples: Samples) -> Table:
    """With no clinical table, the patients are those who gave samples."""
    if not sampled:
        raise InputError("None of these tables lists patients. Add the clinical table.")
    distinct = pl.concat([key.alias("sample") for key in sampled]).drop_nulls().unique(maintain_order=True)
    found = samples.describe(distinct)["patient"].unique(maintain_order=True)
    return Table("samples", found.to_frame(KEY), hints={"patient": "patient"})


def _with_prefixed_samples(
    measured: list[Matrix], has_calls: bool, table: Table, samples: Samples
) -> list[Matrix]:
    """Where stacked cohorts reuse IDs, only measurements from a cohort's own table can be placed."""
    studies = table.frame[table.hints["stacked"]].unique().to_list()
    owners = [max((s for s in studies if m.name.startswith(s)), key=len, default=None) for m in measured]
    if has_calls or None in owners or any(matrix.is_separate for matrix in measured):
        raise InputError(
            "The stacked cohorts reuse patient IDs, so samples cannot be matched. Make the IDs unique."
        )
    return [
        replace(matrix, samples=as_patients(f"{study}:" + samples.describe(matrix.samples)["patient"]))
        for matrix, study in zip(measured, owners, strict=True)
    ]
