"""CDISC ADaM: ADTTE's row for each subject and PARAMCD becomes an endpoint for each PARAMCD."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.exports.hints import with_hint
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.units import unit_in_name

# With one parameter these have one value for each subject, and would pass for baseline variables.
_ABOUT_THE_EVENT = re.compile(
    r"(?i)(PAR(AM|CAT|QUAL|QTYPE)|AEVAL|AVAL|CNS|EVNT|SRC|AVISIT|ANL\d).*|A(EN)?D(T[FM]?|Y)|ASEQ"
)
# ADSL's variables of death, the end of treatment or study, exposure, later periods and completion.
_AFTER_BASELINE = re.compile(
    r"(?i)(DTH|LDDTH|EO[STP]|DC[STP]|DCDECOD|DCREAS|LSTALV|TRT?(\d\d)?(E(DT|TM)|DUR)|AP\d\dE|RF[XPC]?ENDT|"
    r"(TRT|TR|AP)(0[2-9]|[1-9]\d)[PAS]|TRTSEQA|TSEQA|FRVDT|NCTX|NEWCTDT|PDDT).*|"
    r"(COMP\w*|PPROT|DISCON|DSRAE|EFF|EVAL)F[LN]|CUMDOSE|AVGDD"
)
_OF_A_RECORD = re.compile(r"(?i)PARAMCD|[A-Z]{1,2}SEQ|[A-Z]{2}(TERM|TESTCD)")
# These tell apart two readings of one parameter, as by the investigator and by central review.
_QUALIFIERS = ("PARQUAL", "AEVAL", "PARCAT1", "PARCAT2")


def reshape(tables: list[Table], recipe: Recipe) -> list[Table]:
    parts = [
        part
        for table in (tables if recipe.population == "all" else _intended(tables))
        for part in _split(table)
    ]
    parts = _without_records(parts) if recipe.conflicts == "refuse" else parts
    return [
        with_hint(part, "after_baseline", filter(_AFTER_BASELINE.fullmatch, part.frame.columns))
        if _subject(part) and "endpoint" not in part.hints
        else part
        for part in parts
    ]


def _subject(table: Table) -> str | None:
    return names.find(table.frame.columns[:200], "USUBJID")


def _without_records(tables: list[Table]) -> list[Table]:
    """A study's folder also has datasets with a row for each visit or adverse event."""
    subjects = {table: table.frame[name] for table in tables if (name := _subject(table))}
    records = [
        table
        for table, ids in subjects.items()
        if any(map(_OF_A_RECORD.fullmatch, table.frame.columns)) and ids.is_duplicated().any()
    ]
    if len(records) in (0, len(subjects)):
        return tables
    text = "These datasets have several rows for a subject, and were left out: "
    finding = Finding("rows", f"{text}{listing(table.name for table in records)}.")
    first, *others = (table for table in tables if table not in records)
    return [replace(first, findings=(*first.findings, finding)), *others]


def _is_flagged(frame: pl.DataFrame, flag: str) -> pl.Series:
    """A flag may come as its numeric twin alone, as ITTFN does for ITTFL."""
    written = names.column(frame, flag, f"{flag[:-1]}N").str.strip_chars().str.to_uppercase()
    return written.is_in(["Y", "YES", "1", "1.0"]).fill_null(False)


def _intended(tables: list[Table]) -> list[Table]:
    """Without the subjects outside the intention-to-treat population, such as screen failures."""
    outside, flagged = set[str](), None
    for table in tables:
        if (subject := _subject(table)) and (is_in := _is_flagged(table.frame, "ITTFL")).any():
            subjects = cells.text(table.frame[subject])
            outside |= set(subjects.filter(~is_in).drop_nulls()) - set(subjects.filter(is_in))
            flagged = flagged or table
    if not outside:
        return tables
    text = f"Subjects whom ITTFL does not mark as intention-to-treat were left out ({len(outside):,})."
    every = Choice(f"Keep these {len(outside):,} subjects", {"population": "all"})
    finding = Finding("patients", text, choices=(every,))
    return [
        replace(
            table,
            frame=table.frame.filter(~cells.text(table.frame[subject]).is_in(outside).fill_null(False)),
            findings=table.findings + (finding,) * (table is flagged),
        )
        if (subject := _subject(table))
        else table
        for table in tables
    ]


def _split(table: Table) -> list[Table]:
    frame = table.frame
    subject = names.patient_column(frame.columns)
    code, value, censor = (names.find(frame.columns, name) for name in ("PARAMCD", "AVAL", "CNSR"))
    if not (subject and code and value and censor):
        return [table]
    frame = pl.DataFrame([_one_spelling(column) if column.name != subject else column for column in frame])
    frame = _qualified(frame.drop_nulls(code), subject, code)
    is_analysed = _is_flagged(frame, "ANL01FL")
    everyone = frame[subject].n_unique()
    frame = frame.filter(is_analysed | ~frame[code].is_in(frame[code].filter(is_analysed).implode()))
    findings = table.findings
    if left_out := everyone - frame[subject].n_unique():
        text = f"Subjects of {table.name} with no row that ANL01FL marks have no endpoint ({left_out:,})."
        findings += (Finding("patients", text),)
    parts = []
    for (parameter,), rows in frame.group_by(code, maintain_order=True):
        label = _first(rows, "PARAM") or str(parameter)
        unit = unit_in_name(_first(rows, "AVALU") or label) or _unit_from_dates(rows, value)
        time, status = str(parameter), f"{parameter}.CNSR"
        label = ", ".join(filter(None, (names.label_and_unit(label)[0], rows["PARQUAL "][0])))
        labels = {time: f"{label} ({unit})" if unit else label, status: f"{label}: censored"}
        columns = rows.select(subject, pl.col(value).alias(time), pl.col(censor).alias(status))
        parts.append(
            Table(f"{table.name} {parameter}", columns, "patients", labels, hints={"endpoint": time})
        )
    # What ADTTE repeats from ADSL is kept, so that it also opens alone.
    varying = frame.group_by(subject).agg(pl.all().n_unique()).drop(subject).max()
    steady = [c.name for c in varying if c.item() == 1 and not _ABOUT_THE_EVENT.fullmatch(c.name)]
    subjects = frame.select(subject, *steady).unique(maintain_order=True)
    hints = {"supplement": "yes"}
    return [replace(table, frame=subjects, shape="patients", hints=hints, findings=findings), *parts]


def _qualified(frame: pl.DataFrame, subject: str, code: str) -> pl.DataFrame:
    """Where a subject has a parameter under two qualifiers, each is a parameter of its own."""
    said = pl.lit(None, pl.String)
    for name in filter(None, (names.find(frame.columns, name) for name in _QUALIFIERS)):
        is_split = (pl.col(name).n_unique().over(subject, code) > 1).any().over(code)
        if frame.select(is_split.any()).item():
            said = pl.when(pl.lit(frame.select(is_split).to_series())).then(pl.col(name).cast(pl.String))
            break
    suffix = said.str.to_uppercase().str.replace_all(r"\W+", "_").str.strip_chars("_")
    named = pl.concat_str(code, suffix, separator="_", ignore_nulls=True)
    return frame.with_columns(named.alias(code), said.str.to_lowercase().alias("PARQUAL "))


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
