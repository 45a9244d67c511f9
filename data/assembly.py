"""Puts tables together as one row for each patient."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cohortlens.data import cells, clinical, derived, designs, names, outcomes, patients, quality, timeline
from cohortlens.data.cohort import Cohort
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.formats import adam, gdc, redcap
from cohortlens.data.genomics import alterations, concordance, matrices, variants
from cohortlens.data.genomics.alterations import Molecular
from cohortlens.data.patients import KEY
from cohortlens.data.recipe import Recipe
from cohortlens.data.samples import Samples
from cohortlens.data.table import Table


def build(
    tables: Sequence[Table], recipe: Recipe, name: str, simulated: bool = False
) -> tuple[Cohort, Draft]:
    """The cohort, and the draft that tells the review step how it came about."""
    used = [table for table in tables if table.name not in recipe.skip_tables]
    if not used:
        raise InputError("Every table is left out. Include at least one.")
    design = designs.recognise(used)
    draft = design.build(used, recipe) if design else _assemble(used, recipe)
    derived.add_all(draft, recipe)
    outcomes.choose_endpoints(draft, recipe.endpoints)
    derived.add_endpoints(draft, recipe)
    outcomes.mark_endpoint_columns(draft)
    clinical.correct(draft, recipe.columns)
    quality.note_impossible_times(draft)
    return draft.finish(name, simulated=simulated, row_noun=design.ROW_NOUN if design else "patient"), draft


def _assemble(tables: list[Table], recipe: Recipe) -> Draft:
    if recipe.patient_id and not any(names.find(table.frame.columns, recipe.patient_id) for table in tables):
        raise InputError(f"No table has a column {recipe.patient_id} to use as the patient ID.")
    if not any(table.frame.height for table in tables):
        raise InputError(f"{tables[0].name} has a header and no patients.")
    tables = _with_shapes(gdc.reshape(adam.reshape(redcap.reshape([t for t in tables if t.frame.height]))))
    clinical_tables, notes = _patient_tables(tables, recipe)
    molecular = Molecular([t for t in tables if t.shape != "patients"])
    molecular.matrices = [matrices.from_sample_columns(t, recipe) for t in tables if t.shape == "matrix"]
    clinical_tables, embedded = _split_off_matrices(clinical_tables, molecular, recipe)
    samples = Samples.of(clinical_tables + [t for t in tables if t.shape == "variants"], recipe.samples)
    calls = alterations.calls_by_table(molecular)
    if clinical_tables:
        table = patients.combine([patients.one_row_each(t, samples, recipe) for t in clinical_tables], recipe)
    else:
        table = _sampled_patients(
            [rows["sample"] for _, rows in calls] + [m.samples for m in molecular.matrices], samples
        )
    if "prefixed" in table.hints:
        _prefix_samples(molecular, embedded, calls, table)

    draft = Draft(
        table.frame[KEY].alias(table.hints["patient"]), suggested_pairs=patients.suggest_pairs(table)
    )
    draft.notes += [*table.notes, *notes, *(note for t in molecular.tables for note in t.notes)]
    if draft.suggested_pairs:
        pairs = names.listed(f"{other} and {kept}" for other, kept in draft.suggested_pairs.items())
        draft.notes.append(
            f"These may each be one variable: {pairs}. Pair them in the review step, or under `pairs` in a recipe."
        )
    called = {gene for _, rows in calls for gene in rows["gene"].unique()} | {draft.ids.name}
    frame = table.frame.drop(KEY).rename(lambda name: f"{name} (clinical)" if name in called else name)
    clinical.add_columns(draft, replace(table, frame=frame), recipe)
    clinical.find_arm(draft)
    outcomes.find_endpoints(draft, table.hints.get("endpoint", "").splitlines())

    genes = alterations.Genes(draft, samples, molecular, recipe)
    genes.add_calls(calls)
    for matrix in molecular.matrices:
        genes.add_matrix(matrix, is_separate=matrix.name not in embedded)
    genes.finish()
    concordance.note_conflicts(draft, table.hints.get("stacked"))
    if histories := [t for t in tables if t.shape == "timeline"]:
        draft.records["timeline"] = timeline.events(histories, draft.ids)
    draft.tables = {t.name: t.shape for t in tables} | {m.name: m.measure for m in molecular.matrices}
    return draft


def _with_shapes(tables: list[Table]) -> list[Table]:
    known: set[str] = set()
    for table in tables if len(tables) > 1 else ():
        for key in filter(
            None, (names.patient_column(table.frame.columns), names.sample_column(table.frame.columns))
        ):
            known.update(cells.text(table.frame[key]).drop_nulls().unique())
    return [table if table.shape != "auto" else _with_shape(table, known) for table in tables]


def _with_shape(table: Table, known_ids: set[str]) -> Table:
    columns = table.frame.columns
    if names.find(columns, "Site1_Hugo_Symbol"):
        return replace(table, shape="fusions")
    if variants.holds_variants(columns):
        return replace(table, shape="variants")
    if timeline.is_timeline(columns):
        return replace(table, shape="timeline")
    if matrices.has_a_column_per_sample(table, known_ids):
        return replace(table, shape="matrix")
    return matrices.from_long(table) or replace(table, shape="patients")


def _patient_tables(tables: list[Table], recipe: Recipe) -> tuple[list[Table], list[str]]:
    """Sheets of remarks, with no patient ID and columns unlike the main table's, are left out."""
    keyed = [patients.with_key(table, recipe) for table in tables if table.shape == "patients"]
    if len(keyed) < 2:
        return keyed, []
    keyed.sort(key=lambda table: "supplement" in table.hints or "endpoint" in table.hints)
    main = max(
        keyed, key=lambda table: ("numbered" not in table.hints, table.frame.height * table.frame.width)
    )
    columns = {name.casefold() for name in main.frame.columns} - {main.hints["patient"]}
    remarks = [
        table
        for table in keyed
        if table is not main and "numbered" in table.hints and "sheet" in table.hints
        and len(columns & {name.casefold() for name in table.frame.columns}) < 2
    ]  # fmt: skip
    notes = [f"The sheet {table.name} has no patient ID and was left out." for table in remarks]
    return [table for table in keyed if table not in remarks], notes


def _split_off_matrices(
    tables: list[Table], molecular: Molecular, recipe: Recipe
) -> tuple[list[Table], set[str]]:
    """The clinical part of each table, and the names of those that also held a matrix."""
    kept, embedded = [], set()
    for table in tables:
        rest, matrix = matrices.split_off(table, patients.key_of(table), recipe)
        molecular.matrices += [matrix] if matrix else []
        described = [
            name for name in rest.frame.columns if not names.find([name], "study_id", patients.key_of(table))
        ]
        if not matrix or described or "numbered" in table.hints:
            kept.append(rest)
            embedded |= {table.name} if matrix else set()
    return kept, embedded


def _sampled_patients(keys: list[pl.Series], samples: Samples) -> Table:
    """With no clinical table, the patients are those who gave samples."""
    if not keys:
        raise InputError("None of these tables lists patients. Add the clinical table.")
    found = samples.describe(
        pl.concat([key.alias("sample") for key in keys]).drop_nulls().unique(maintain_order=True)
    )
    return Table(
        "samples", found["patient"].unique(maintain_order=True).to_frame(KEY), hints={"patient": "patient"}
    )


def _prefix_samples(molecular: Molecular, embedded: set[str], calls: Sequence[object], table: Table) -> None:
    """Where stacked cohorts reuse IDs, only measurements from a cohort's own table can be placed."""
    if calls or any(matrix.name not in embedded for matrix in molecular.matrices):
        raise InputError(
            "The stacked cohorts reuse patient IDs, so samples cannot be matched to them. Make the IDs unique."
        )
    studies = table.frame[table.hints["stacked"]].unique().to_list()
    for position, matrix in enumerate(molecular.matrices):
        study = max((study for study in studies if matrix.name.startswith(study)), key=len)
        molecular.matrices[position] = replace(matrix, samples=f"{study}:" + matrix.samples)
