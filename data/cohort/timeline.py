"""cBioPortal's timeline files as one table of events."""

from collections.abc import Sequence

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_DETAILS = "AGENT EVENT_TYPE_DETAILS STATUS SUBTYPE TREATMENT_TYPE PROCEDURE TEST SPECIMEN_SITE NOTE"


def is_timeline(columns: Sequence[str]) -> bool:
    return {"PATIENT_ID", "START_DATE", "EVENT_TYPE"} <= set(columns)


def events(tables: Sequence[Table], patients: pl.Series) -> pl.DataFrame:
    """patient, start and stop in days, kind and detail."""
    found = pl.concat([_events(table) for table in tables])
    return found.filter(pl.col("patient").is_in(patients.implode())).drop_nulls("start")


def _events(table: Table) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        return cells.text(names.column(table.frame, name))

    if not is_timeline(table.frame.columns):
        raise InputError(f"{table.name} needs the columns PATIENT_ID, START_DATE and EVENT_TYPE.")
    return pl.select(
        patient=column("PATIENT_ID"),
        start=column("START_DATE").cast(pl.Float64, strict=False),
        stop=column("STOP_DATE").cast(pl.Float64, strict=False),
        kind=column("EVENT_TYPE").str.to_titlecase().fill_null("Event"),
        detail=pl.coalesce(column(name) for name in _DETAILS.split()),
    )
