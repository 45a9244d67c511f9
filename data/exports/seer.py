"""A case listing from SEER*Stat, which has a row for each tumor."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.exports.hints import with_hint
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_OURS = re.compile(r"vital status recode|seer cause specific|survival months flag|age recode")
_LATER = re.compile(
    r"survival (months|days)|vital status|^cod |death class|year of (follow|death)|^total number of|"
    r"^sequence number|^(chemotherapy|radiation) recode|^rx summ|^reason no cancer|"
    r"from diagnosis to treatment"
)
# From this value up, a field holds codes such as "not stated" and "microscopic focus".
_FIRST_CODE = {
    r"(cs|eod \d+) (tumor )?size|tumor size (summary|over time)": 990,
    r"regional nodes (examined|positive)": 95,
    r"survival months$": 9999,
}
_OF_THIS_CANCER = {"Dead (attributable to this cancer dx)": "1", "Alive or dead of other cause": "0"}


def reshape(tables: list[Table], recipe: Recipe) -> list[Table]:
    return [_listing(table, recipe) if _is_ours(table) else table for table in tables]


def _is_ours(table: Table) -> bool:
    columns = table.frame.columns
    return len(columns) < 500 and any(_OURS.match(names.words(name)) for name in columns)


def _named(frame: pl.DataFrame, start: str) -> str | None:
    return next((name for name in frame.columns if names.words(name).startswith(start)), None)


def _listing(table: Table, recipe: Recipe) -> Table:
    frame, findings = (
        table.frame.with_columns(pl.selectors.string().str.strip_chars().replace("Blank(s)", None)),
        [],
    )
    if ages := _named(frame, "age recode with single ages"):
        frame = frame.with_columns(pl.col(ages).cast(pl.String).str.replace(r"^(\d+)\+", "≥$1"))
    for name in frame.columns:
        first = next(
            (code for field, code in _FIRST_CODE.items() if re.match(field, names.words(name))), None
        )
        if (
            first
            and (is_code := (frame[name].cast(pl.Float64, strict=False) >= first).fill_null(False)).any()
        ):
            frame = frame.with_columns(frame[name].set(is_code, None))
            text = f"In {name}, SEER's codes from {first} up count as missing, in {is_code.sum():,} rows."
            findings.append(Finding("missing", text, (name,)))
    patient, time = (
        names.find(frame.columns, "Patient ID"),
        names.find(frame.columns, "Survival months", "Survival days"),
    )
    if (
        patient
        and recipe.patient_id in (None, patient)
        and (first_tumors := _first_tumors(frame, patient, time)).height < frame.height
    ):
        later = frame.height - first_tumors.height
        text = f"Each patient's first tumor counts. Later ones were left out ({later:,})."
        every = Choice(f"Count all {frame.height:,} tumors", {"patient_id": "(none)"})
        findings.append(Finding("patients", text, choices=(every,)))
        frame = first_tumors
    table = replace(table, frame=frame, shape="patients", findings=(*table.findings, *findings))
    table = with_hint(table, "after_baseline", [c for c in frame.columns if _LATER.search(names.words(c))])
    return _with_endpoints(table, time) if time and "OS_status" not in frame.columns else table


def _first_tumors(frame: pl.DataFrame, patient: str, time: str | None) -> pl.DataFrame:
    """A patient's tumors share their end of follow-up, so the first has the longest."""
    order = [(_named(frame, "record number"), 1), (_named(frame, "year of diagnosis"), 1), (time, -1)]
    keys = [sign * pl.col(name).cast(pl.Float64, strict=False) for name, sign in order if name]
    if not keys or frame[patient].has_nulls() or frame[patient].is_unique().all():
        return frame
    ranked = frame.with_row_index("row ").sort(*keys, *frame.columns, nulls_last=True)
    return ranked.unique(patient, keep="first").sort("row ").drop("row ")


def _with_endpoints(table: Table, time: str) -> Table:
    """The columns take plain names, and keep SEER's as their labels."""
    frame, labels, unit = table.frame, dict(table.labels), names.words(time).split()[-1]
    vital, cause = _named(frame, "vital status recode"), _named(frame, "seer cause specific")
    if cause:
        codes = _OF_THIS_CANCER | {"0": "0", "1": "1"}
        died = cells.codes(frame[cause]).replace_strict(codes, default=None, return_dtype=pl.String)
        if died.count():
            frame = frame.with_columns(frame[time].alias(f"DSS_{unit}"), DSS_status=died)
            labels |= {
                f"DSS_{unit}": f"Cancer-specific survival ({unit})",
                "DSS_status": "Died of this cancer",
            }
    if vital:
        # Unformatted, 1 is alive. People recode it and keep the name, so numbers are left to be asked about.
        frame = frame.with_columns(cells.codes(frame[vital]).str.replace(r"^\d$", "SEER code $0"))
        frame = frame.rename({time: f"OS_{unit}", vital: "OS_status"})
        labels |= {f"OS_{unit}": time, "OS_status": vital}
    return replace(table, frame=frame, labels=labels)
