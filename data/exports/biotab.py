"""TCGA's Biotab files: three header rows, a patient file, and files of follow-up, drugs and radiation."""

from dataclasses import replace

import polars as pl

from cohortlens.data.exports import cases
from cohortlens.data.exports.hints import with_hint
from cohortlens.data.meaning import names
from cohortlens.data.table import Table

_PATIENT = "bcr_patient_barcode"
_NEW_TUMOR = ("new_tumor_event_dx_indicator", "new_tumor_event_after_initial_treatment")
_NEW_TUMOR_DAYS = ("new_tumor_event_dx_days_to", "days_to_new_tumor_event_after_initial_treatment")
_LAYOUT = cases.Layout(
    _PATIENT,
    ("death_days_to", "days_to_death"),
    ("last_contact_days_to", "days_to_last_followup", "days_to_last_known_alive"),
)


def reshape(tables: list[Table]) -> list[Table]:
    tidy = {table: body for table in tables if (body := _below_its_header(table))}
    patients = [table for table in tidy if {_PATIENT, "gender"} <= set(table.frame.columns)]
    if not patients:
        return [tidy.get(table, table) for table in tables]
    companions = [
        body for table, body in tidy.items() if table not in patients and _PATIENT in body.frame.columns
    ]
    nameless = [body for body in tidy.values() if _PATIENT not in body.frame.columns]
    return [
        cases.without_cases(_patients(tidy[table], companions), nameless) if table in patients else table
        for table in tables
        if table in patients or table not in tidy
    ]


def _below_its_header(table: Table) -> Table | None:
    """Under the names come their older forms, and then each one's common data element."""
    first = (
        table.frame[:2, 0].cast(pl.String) if table.frame.width and table.frame.height else pl.Series([""])
    )
    if (found := first.str.starts_with("CDE_ID:").arg_true()).is_empty():
        return None
    return replace(table, frame=cases.as_text(table.frame.slice(found[0] + 1)), shape="patients")


def _with_new_tumors(table: Table, companions: list[pl.DataFrame]) -> Table:
    """The first new tumor that any file reports. The patient file knows only of the early ones."""
    reports = pl.concat(
        frame.select(
            _PATIENT,
            names.column(frame, *_NEW_TUMOR).alias("seen"),
            names.column(frame, *_NEW_TUMOR_DAYS).cast(pl.Float64, strict=False).alias("days"),
        )
        for frame in (table.frame, *companions)
    )
    seen = pl.when(pl.col("days").is_not_null()).then(pl.lit("YES")).otherwise("seen")
    first = reports.group_by(_PATIENT).agg(
        seen.max().alias(_NEW_TUMOR[0]), pl.min("days").alias(_NEW_TUMOR_DAYS[0])
    )
    frame = table.frame.drop(*_NEW_TUMOR, *_NEW_TUMOR_DAYS, strict=False)
    known = pl.DataFrame([column for column in first if column.count()])
    return cases.with_later_columns(
        replace(table, frame=frame.join(known, on=_PATIENT, how="left", maintain_order="left"))
    )


def _patients(table: Table, companions: list[Table]) -> Table:
    follow_ups = [other.frame for other in companions if "vital_status" in other.frame.columns]
    table = cases.with_survival(
        replace(table, hints={**table.hints, "patient": _PATIENT}), _LAYOUT, follow_ups
    )
    table = _with_new_tumors(table, [other.frame for other in companions])
    for other in companions:
        details = other.frame.drop(
            *_LAYOUT.death, *_LAYOUT.contact, *_NEW_TUMOR, *_NEW_TUMOR_DAYS, strict=False
        )
        table = cases.with_details(table, replace(other, frame=details), _PATIENT, is_later=True)
    numbers = [
        c for c in table.frame.columns if c.endswith(("_uuid", "_barcode", "patient_id")) and c != _PATIENT
    ]
    return with_hint(table, "identifiers", numbers)
