"""The GDC's clinical.tsv, which has a row for each treatment of each case."""

from dataclasses import replace

import polars as pl

from cohortlens.data.table import Table
from cohortlens.data.values import cells

_CASE = "case_submitter_id"
_TIMES = ("days_to_death", "days_to_last_follow_up")
_MOST_COLUMNS = 2000


def reshape(tables: list[Table]) -> list[Table]:
    return [_one_row_per_case(table) for table in tables]


def _one_row_per_case(table: Table) -> Table:
    if table.frame.width > _MOST_COLUMNS:
        return table
    spelt = [name.lower().replace(" ", "_") for name in table.frame.columns]
    columns = set(spelt)
    if not (
        {_CASE, "vital_status", "days_to_death"} <= columns
        or {"cases.submitter_id", "demographic.vital_status"} <= columns
    ):
        return table
    frame = _short_names(
        pl.DataFrame({name: cells.text(column) for name, column in zip(spelt, table.frame, strict=True)})
    )
    frame = frame.with_columns(pl.all().replace(["not reported", "Not Reported"], [None]))
    if "diagnosis_is_primary_disease" in frame.columns:
        is_primary = pl.col("diagnosis_is_primary_disease").str.to_lowercase().eq_missing("true")
        frame = frame.filter(is_primary | ~is_primary.any().over(_CASE))
    cases = frame.unique(_CASE, keep="first", maintain_order=True)
    varying = [
        c.name for c in frame.group_by(_CASE).agg(pl.all().n_unique()).drop(_CASE).max() if c.item() > 1
    ]
    about_treatment = [name for name in varying if "treatment" in name or "therap" in name]
    cases = (
        frame.drop(about_treatment).unique(maintain_order=True)
        if len(about_treatment) == len(varying)
        else cases.drop(about_treatment)
    )
    if {"treatment_type", "treatment_or_therapy"} <= set(frame.columns):
        given = frame.drop_nulls("treatment_type").pivot(
            "treatment_type", index=_CASE, values="treatment_or_therapy", aggregate_function="max"
        )
        given.columns = [_CASE, *(f"{name.removesuffix(', NOS')} given" for name in given.columns[1:])]
        cases = cases.join(given, on=_CASE, how="left", maintain_order="left")
    # A death without its date has no survival time: the last follow-up would be too early.
    death, last_seen = (pl.col(name) if name in cases.columns else pl.lit(None) for name in _TIMES)
    died = pl.col("vital_status").str.to_lowercase() == "dead"
    cases = cases.with_columns(OS_days=pl.when(died).then(death).otherwise(last_seen))
    note = (
        f"{table.name} is a GDC export: {table.frame.height:,} rows describe {cases.height:,} cases. "
        "Survival runs to days_to_death for the dead and to days_to_last_follow_up for the living. "
        "Empty columns were left out."
    )
    filled = [column for column in cases if column.count()]
    labels = {"OS_days": "Overall survival (days)", "age_at_diagnosis": "Age at diagnosis (days)"}
    return replace(
        table, frame=pl.DataFrame(filled), shape="patients", labels=labels, notes=(*table.notes, note)
    )


def _short_names(frame: pl.DataFrame) -> pl.DataFrame:
    """Newer exports prefix each name with its entity, as in demographic.vital_status."""
    short: dict[str, str] = {}
    for name in sorted(frame.columns, key=lambda name: not frame[name].count()):
        short.setdefault(_CASE if name == "cases.submitter_id" else name.rpartition(".")[2], name)
    return pl.DataFrame([frame[name].alias(new) for new, name in short.items() if new != "submitter_id"])
