"""CDISC ADaM: ADTTE's row for each subject and PARAMCD becomes an endpoint for each PARAMCD."""

from dataclasses import replace

import polars as pl

from cohortlens.data import cells, names
from cohortlens.data.endpoints import unit_in_name
from cohortlens.data.table import Table


def reshape(tables: list[Table]) -> list[Table]:
    return [part for table in tables for part in _split(table)]


def _split(table: Table) -> list[Table]:
    frame = table.frame
    subject = names.patient_column(frame.columns)
    code, value, censor = (names.find(frame.columns, name) for name in ("PARAMCD", "AVAL", "CNSR"))
    if not (subject and code and value and censor):
        return [table]
    parts = []
    for (parameter,), rows in (
        frame.with_columns(cells.text(frame[code])).drop_nulls(code).group_by(code, maintain_order=True)
    ):
        label = _first(rows, "PARAM") or str(parameter)
        unit = unit_in_name(_first(rows, "AVALU") or label) or _unit_from_dates(rows, value)
        time, status = str(parameter), f"{parameter}.CNSR"
        label = names.label_and_unit(label)[0]
        labels = {time: f"{label} ({unit})" if unit else label, status: f"{label}: censored"}
        columns = rows.select(subject, pl.col(value).alias(time), pl.col(censor).alias(status))
        parts.append(
            Table(f"{table.name} {parameter}", columns, "patients", labels, hints={"endpoint": time})
        )
    # What ADTTE repeats from ADSL is kept, so that it also opens alone.
    frame = pl.DataFrame([_one_spelling(column) if column.name != subject else column for column in frame])
    varying = frame.group_by(subject).agg(pl.all().n_unique()).drop(subject).max()
    about_event = {
        "PARAM",
        "PARAMCD",
        "PARAMN",
        "AVAL",
        "AVALU",
        "CNSR",
        "ADT",
        "ADY",
        "EVNTDESC",
        "CNSDTDSC",
    }
    steady = [
        c.name
        for c in varying
        if c.item() == 1 and c.name.upper() not in about_event and c.name[:3].upper() != "SRC"
    ]
    subjects = frame.select(subject, *steady).unique(maintain_order=True)
    return [replace(table, frame=subjects, shape="patients", hints={"supplement": "yes"}), *parts]


def _one_spelling(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    column = cells.text(column)
    return column.replace(cells.respellings(column))


def _first(rows: pl.DataFrame, name: str) -> str:
    column = names.find(rows.columns, name)
    return str(rows[column].drop_nulls().first() or "") if column else ""


def _unit_from_dates(rows: pl.DataFrame, value: str) -> str:
    """AVAL is in days where it equals ADT − STARTDT, give or take the first day."""
    if rows.schema.get("ADT") != pl.Date or rows.schema.get("STARTDT") != pl.Date:
        return ""
    gaps = (rows["ADT"] - rows["STARTDT"]).dt.total_days() - rows[value].cast(pl.Float64, strict=False)
    return "days" if (gaps.abs() <= 1).all() else ""
