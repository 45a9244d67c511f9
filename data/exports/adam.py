"""CDISC ADaM: ADTTE's row for each subject and PARAMCD becomes an endpoint for each PARAMCD."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.meaning import names
from cohortlens.data.recipe import Correction
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.units import unit_in_name

# With one parameter these have one value for each subject, and would pass for baseline variables.
_ABOUT_THE_EVENT = re.compile(r"(?i)(PAR(AM|CAT)|AVAL|CNS|EVNT|SRC|AVISIT|ANL\d).*|A(EN)?D(T[FM]?|Y)|ASEQ")


def reshape(tables: list[Table]) -> list[Table]:
    return [part for table in tables for part in _split(table)]


def _split(table: Table) -> list[Table]:
    frame = table.frame
    subject = names.patient_column(frame.columns)
    code, value, censor = (names.find(frame.columns, name) for name in ("PARAMCD", "AVAL", "CNSR"))
    if not (subject and code and value and censor):
        return [table]
    frame = pl.DataFrame([_one_spelling(column) if column.name != subject else column for column in frame])
    if flag := names.find(frame.columns, "ANL01FL"):
        is_analysed = pl.col(flag).cast(pl.String).eq_missing("Y")
        frame = frame.filter(is_analysed | ~is_analysed.any().over(subject, code))
    parts = []
    for (parameter,), rows in frame.drop_nulls(code).group_by(code, maintain_order=True):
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
    varying = frame.group_by(subject).agg(pl.all().n_unique()).drop(subject).max()
    steady = [c.name for c in varying if c.item() == 1 and not _ABOUT_THE_EVENT.fullmatch(c.name)]
    subjects = frame.select(subject, *steady).unique(maintain_order=True)
    return [replace(table, frame=subjects, shape="patients", hints={"supplement": "yes"}), *parts]


def _one_spelling(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    column = cells.text(column)
    return column.replace(cells.respellings(column))


def _first(rows: pl.DataFrame, name: str) -> str:
    return str(names.column(rows, name).drop_nulls().first() or "")


def _unit_from_dates(rows: pl.DataFrame, value: str) -> str:
    """AVAL is in days where it equals ADT − STARTDT, give or take the first day."""
    found = (names.find(rows.columns, name) for name in ("STARTDT", "ADT", value))
    read = [cells.read_column(rows[name], Correction()).values for name in found if name]
    if [column.dtype for column in read] != [pl.Date, pl.Date, pl.Float64]:
        return ""
    start, end, time = read
    return "days" if (((end - start).dt.total_days() - time).abs() <= 1).all() else ""
