"""UCSC Xena's phenotype and survival tables, which have a row for each sample."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.exports import cases
from cohortlens.data.meaning import names
from cohortlens.data.table import Table

_PATIENT, _MOST_COLUMNS = "_PATIENT", 2000
_ENTITY = re.compile(r"\.(demographic|diagnoses|exposures|samples|project|tissue_source_site)$")
_LAYOUT = cases.Layout(
    _PATIENT,
    ("days_to_death", "death_days_to"),
    ("days_to_last_follow_up", "days_to_last_followup", "last_contact_days_to"),
)
_OLDER = {"_OS": "OS.time", "_OS_IND": "OS", "_RFS": "RFS.time", "_RFS_IND": "RFS"}
_BOOKKEEPING = re.compile(
    r"_(GENOMIC_ID|INTEGRATION|EVENT|TIME_TO_EVENT|\w+_UNIT$)|bcr_\w+_barcode|pathology_report"
)
_UUID = r"^[0-9a-fA-F]{8}-[0-9a-fA-F-]{27}$"


def reshape(tables: list[Table]) -> list[Table]:
    ours = [table for table in tables if _is_ours(table)]
    has_survival = any("OS.time" in table.frame.columns for table in ours)
    return [_samples(table, has_survival) if table in ours else table for table in tables]


def _is_ours(table: Table) -> bool:
    columns = table.frame.columns
    if len(columns) > _MOST_COLUMNS or not names.find(columns, "sample", "sampleID", "submitter_id.samples"):
        return False
    return _PATIENT in columns or ("submitter_id" in columns and any(map(_ENTITY.search, columns)))


def _samples(table: Table, has_survival: bool) -> Table:
    source = table.frame
    sample = str(names.find(table.frame.columns, "sample", "sampleID", "submitter_id.samples"))
    patient = _PATIENT if _PATIENT in table.frame.columns else "submitter_id"
    columns = {"sample": table.frame[sample], _PATIENT: table.frame[patient]}
    for column in cases.as_text(table.frame.drop(sample, patient)):
        name = _ENTITY.sub("", column.name)
        is_key = names.patient_column([name]) or names.sample_column([name]) or name == "submitter_id"
        if not is_key and not _BOOKKEEPING.match(name) and not column.str.contains(_UUID).all():
            # Older tables hold TCGA's own columns first, and the GDC's revised ones after them.
            columns[name] = column if name not in columns else column.fill_null(columns[name])
    # The oldest matrices have endpoints of their own.
    columns = {_OLDER.get(name, name): column for name, column in columns.items()}
    labels = {name: f"{name[:-5]} (days)" for name in columns if name.endswith(".time")}
    frame = pl.DataFrame(columns)
    table = replace(
        table, frame=frame, shape="patients", labels=labels, hints={**table.hints, "patient": _PATIENT}
    )
    if not has_survival and "OS.time" not in columns:
        return cases.with_survival(table, _LAYOUT)
    # Survival was curated from these columns, and the survival table is the latest word on it.
    stale = ["vital_status", *_LAYOUT.death, *_LAYOUT.contact]
    stale += ["OS", "OS.time"] if has_survival and "_OS" in source.columns else []
    return cases.with_later_columns(replace(table, frame=frame.drop(stale, strict=False)))
