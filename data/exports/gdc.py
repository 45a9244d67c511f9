"""The GDC's clinical archive: clinical.tsv, with a row for each treatment of a case, and its companions."""

from dataclasses import replace

import polars as pl

from cohortlens.data.exports import cases
from cohortlens.data.exports.hints import with_hint
from cohortlens.data.table import Table

CASE = "case_submitter_id"
_LAYOUT = cases.Layout(CASE, ("days_to_death",), ("days_to_last_follow_up", "days_to_follow_up"))
_MOST_COLUMNS = 2000


def reshape(tables: list[Table]) -> list[Table]:
    ours = {table: tidy for table in tables if (tidy := _tidy(table))}
    clinical = [table for table, tidy in ours.items() if _is_clinical(table) and CASE in tidy.frame.columns]
    if not clinical:
        return tables
    companions = [
        tidy for table, tidy in ours.items() if table not in clinical and CASE in tidy.frame.columns
    ]
    built = {table: _cases(ours[table], companions) for table in clinical}
    others = [built.get(table, table) for table in tables if table in built or table not in ours]
    return [
        table if table in built.values() else _by_submitter_id(table, list(built.values()))
        for table in others
    ]


def _spelt(table: Table) -> list[str]:
    spelt = [name.lower().replace(" ", "_") for name in table.frame.columns[:_MOST_COLUMNS]]
    # Until 2019, the case's own ID had no prefix.
    return [*spelt[:1], CASE, *spelt[2:]] if spelt[:3] == ["case_id", "submitter_id", "project_id"] else spelt


def _is_clinical(table: Table) -> bool:
    columns = set(_spelt(table))
    return {CASE, "vital_status", "days_to_death"} <= columns or "demographic.vital_status" in columns


def _tidy(table: Table) -> Table | None:
    """A table of the archive, with short names and without empty columns. None for any other."""
    spelt = _spelt(table)
    is_ours = "cases.submitter_id" in spelt or {CASE, "case_id", "project_id"} <= set(spelt)
    if table.frame.width > _MOST_COLUMNS or not (is_ours or (CASE in spelt and _is_clinical(table))):
        return None
    frame = cases.as_text(pl.DataFrame(dict(zip(spelt, table.frame, strict=True))))
    frame = frame.with_columns(pl.all().replace(["not reported", "Not Reported"], [None]))
    # Newer exports prefix each name with its entity, as in demographic.vital_status.
    short: dict[str, pl.Series] = {}
    for column in frame:
        name = CASE if column.name == "cases.submitter_id" else column.name.rpartition(".")[2]
        if column.count() and name != "submitter_id":
            short.setdefault(name, column)
    return replace(table, frame=pl.DataFrame(short))


def _cases(table: Table, companions: list[Table]) -> Table:
    frame = _one_row_per_case(table.frame)
    note = f"{table.name} is a GDC export: {table.frame.height:,} rows describe {frame.height:,} cases."
    table = replace(
        table,
        frame=frame,
        shape="patients",
        labels={"age_at_diagnosis": "Age at diagnosis (days)"},
        notes=(*table.notes, f"{note} Empty columns were left out."),
        hints={**table.hints, "patient": CASE},
    )
    table = cases.with_survival(table, _LAYOUT, [other.frame for other in companions])
    for other in companions:
        is_follow_up = "follow" in other.name.lower() or "days_to_follow_up" in other.frame.columns
        details = replace(other, frame=other.frame.drop("days_to_follow_up", strict=False))
        table = cases.with_details(table, details, CASE, is_follow_up)
    columns = table.frame.columns
    table = with_hint(
        table, "identifiers", [c for c in columns if c.endswith("_id") and c not in (CASE, "project_id")]
    )
    return with_hint(table, "after_baseline", [name for name in columns if name.endswith(" given")])


def _one_row_per_case(frame: pl.DataFrame) -> pl.DataFrame:
    """A case's other cancers, recurrences and metastases are diagnoses too. The primary one counts."""
    for name, primary in (("diagnosis_is_primary_disease", "true"), ("classification_of_tumor", "primary")):
        if name in frame.columns:
            is_primary = pl.col(name).str.to_lowercase().eq_missing(primary)
            frame = frame.filter(is_primary | ~is_primary.any().over(CASE))
    if frame[CASE].is_unique().all() and "treatment_type" not in frame.columns:
        return frame
    counts = frame.group_by(CASE).agg(pl.all().n_unique()).drop(CASE).max()
    about_treatment = [
        c.name for c in counts if c.item() > 1 and ("treatment" in c.name or "therap" in c.name)
    ]
    rest = frame.drop(about_treatment)
    # Whatever else differs between a case's rows, such as a dose, is not the case's own.
    steady = pl.exclude(CASE).drop_nulls()
    kept = rest.group_by(CASE, maintain_order=True).agg(
        pl.when(steady.n_unique() == 1).then(steady.first()).name.keep()
    )
    if {"treatment_type", "treatment_or_therapy"} <= set(frame.columns):
        given = frame.drop_nulls("treatment_type").pivot(
            "treatment_type", index=CASE, values="treatment_or_therapy", aggregate_function="max"
        )
        given.columns = [CASE, *(f"{name.removesuffix(', NOS')} given" for name in given.columns[1:])]
        kept = kept.join(given, on=CASE, how="left", maintain_order="left")
    return pl.DataFrame([column for column in kept if column.count()])


def _by_submitter_id(table: Table, clinical: list[Table]) -> Table:
    """A MAF names each case by its UUID, and outside TCGA its barcodes do not tell the case."""
    if not {"case_id", "Tumor_Sample_Barcode"} <= set(table.frame.columns[:_MOST_COLUMNS]):
        return table
    known = {
        uuid: case
        for other in clinical
        if "case_id" in other.frame.columns
        for uuid, case in other.frame.select("case_id", CASE).drop_nulls().rows()
    }
    case = pl.col("case_id").replace_strict(known, default=None, return_dtype=pl.String)
    return replace(table, frame=table.frame.with_columns(case))
