"""From tables of dose-response results to one row for each line and drug."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cohortlens.data.cohort.drug_screens import columns
from cohortlens.data.cohort.drug_screens.columns import Columns
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Question
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Correction
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.numbers import decimal_marks

_KEYS = ("line", "line_id", "drug", "drug_id", "release")
_MOST_REPLICATES = 4


def holds_responses(table: Table) -> bool:
    found = columns.find(table.frame.columns)
    if not ("line" in found and "drug" in found and table.frame.height):
        return False
    is_vague = names.words(found["line_id"]) in ("line", "cell", "sample name")
    return (not is_vague or _is_crossed(table.frame, found)) and _response_column(table, found) is not None


def combine(tables: Sequence[Table]) -> Table:
    """Tables that hold the same results are joined, and any others are stacked as separate releases."""
    tidy = [_tidy(table) for table in tables]
    combined = tidy[0]
    for table in tidy[1:]:
        combined = _merged(combined, _named_like(table, combined))
    return combined


def key(found: Columns) -> list[str]:
    return list(dict.fromkeys(found[role] for role in ("release", "drug_id", "line_id") if role in found))


def _is_crossed(frame: pl.DataFrame, found: Columns) -> bool:
    """Patients too have a line (of therapy), a drug and a response, but not each line once with each drug."""
    if names.patient_column(name for name in frame.columns if names.words(name) != "id"):
        return False
    pairs = frame.select(found["line_id"], found["drug_id"]).n_unique()
    is_therapy = frame[found["line_id"]].n_unique() <= 6 and frame.height > pairs
    return not is_therapy and frame[found["line_id"]].n_unique() < pairs >= frame.height / _MOST_REPLICATES


def _response_column(table: Table, found: Columns) -> str | None:
    """The column with a response's name, or else the only column of numbers."""
    named = columns.response(found)
    others = [name for name in table.frame.columns if name not in found.values()]
    candidates = [named] if named else others if len(others) <= 3 else []
    marks = decimal_marks(table)
    numeric = [name for name in candidates if _numbers(table.frame[name].head(2000), marks) is not None]
    return numeric[0] if len(numeric) == 1 else None


def _numbers(column: pl.Series, marks: str) -> pl.Series | None:
    typed = cells.read_column(column, Correction(), marks)
    return typed.values if typed.kind == "number" else None


def _tidy(table: Table) -> Table:
    found, notes = columns.find(table.frame.columns), list(table.notes)
    frame = table.frame.with_columns(
        cells.text(table.frame[name]) for name in {found[r] for r in _KEYS if r in found}
    )
    measured = {str(_response_column(table, found)), *(found[r] for r in ("auc", "top_dose") if r in found)}
    marks = decimal_marks(table)
    for name in sorted(measured):
        typed = cells.read_column(frame[name], Correction(kind="number"), marks)
        if typed.kind != "number":
            raise Question(typed.findings[-1])
        frame = frame.with_columns(typed.values.alias(name))
        notes += [finding.text for finding in typed.findings]
    if not columns.response(found):
        name = str(_response_column(table, found))
        frame = frame.rename({name: "response"})
        notes.append(f"{name} is the only column of numbers in {table.name}, and is read as the response.")
    if "ln_ic50" in found:
        frame = _on_log_scale(frame, found, notes)
    for named, keyed in (("line", "line_id"), ("drug", "drug_id")):
        frame = _identified(frame, found[named], found[keyed])
    unplaced = frame[found["line_id"]].is_null() | frame[found["drug_id"]].is_null()
    if unplaced.all():
        raise InputError(f"No row of {table.name} names both a line and a drug.")
    if unplaced.any():
        notes.append(f"Rows of {table.name} that name no line or no drug were left out: {unplaced.sum():,}.")
    return replace(table, frame=_averaged(frame.filter(~unplaced), table, notes), notes=tuple(notes))


def _on_log_scale(frame: pl.DataFrame, found: Columns, notes: list[str]) -> pl.DataFrame:
    """The GDSC site's export calls its logarithms IC50. Elsewhere that name means a concentration."""
    name = found["ln_ic50"]
    if names.words(name).startswith("ln"):
        return frame.rename({name: "LN_IC50"})
    if names.find(frame.columns, "Dataset Version") or (frame[name] < 0).any():
        notes.append(f"{name} holds logarithms, as in the GDSC site's export, and is read as LN_IC50.")
        return frame.rename({name: "LN_IC50"})
    zeros = f" Zeros have none and are missing: {(frame[name] == 0).sum():,}." * (frame[name] == 0).any()
    notes.append(
        f"{name} has no negative value, so it is read as a concentration. LN_IC50 is its logarithm.{zeros}"
    )
    return frame.with_columns(pl.when(pl.col(name) > 0).then(pl.col(name).log())).rename({name: "LN_IC50"})


def _identified(frame: pl.DataFrame, named: str, keyed: str) -> pl.DataFrame:
    """Fill a missing ID from the name and a missing name from the ID. Names that differ in case are one."""
    if named == keyed:
        return frame.with_columns(cells.category(frame[named]).values.cast(pl.String))
    if not frame[keyed].has_nulls() and not frame[named].has_nulls():
        return frame
    frame = frame.with_columns(
        pl.coalesce(keyed, pl.when(pl.col(named).is_not_null()).then(pl.col(keyed).min().over(named)), named)
    )
    return frame.with_columns(pl.coalesce(named, pl.col(named).min().over(keyed), keyed))


def _averaged(frame: pl.DataFrame, table: Table, notes: list[str]) -> pl.DataFrame:
    keys = key(columns.find(frame.columns))
    repeated = frame.select(keys).is_duplicated()
    if not repeated.any():
        return frame
    if dose := names.find(frame.columns, "dose", "conc", "concentration", "dose um"):
        raise InputError(
            f"{table.name} has a row for each {dose}. "
            "Give one fitted response, such as IC50 or AUC, for each pair."
        )
    marks = decimal_marks(table)
    numbers = [
        _numbers(frame[name], marks)
        for name in frame.columns
        if name not in keys and "id" not in names.words(name).split()
    ]
    frame = frame.with_columns(column for column in numbers if column is not None)
    means = [column.name for column in numbers if column is not None]
    pairs = frame.filter(repeated).select(keys).n_unique()
    notes.append(f"Pairs that {table.name} holds more than once were averaged: {pairs:,}.")
    grouped = frame.group_by(keys, maintain_order=True)
    return grouped.agg(pl.col(means).mean(), pl.exclude(means).first()).select(frame.columns)


def _named_like(table: Table, model: Table) -> Table:
    ours, theirs = columns.find(table.frame.columns), columns.find(model.frame.columns)
    if columns.response(ours) != columns.response(theirs):
        raise InputError(
            f"{model.name} measures {columns.response(theirs)} and {table.name} measures "
            f"{columns.response(ours)}. Open them one at a time."
        )
    if any(
        (ours[role] == ours[f"{role}_id"]) != (theirs[role] == theirs[f"{role}_id"])
        for role in ("line", "drug")
    ):
        raise InputError(
            f"Only one of {model.name} and {table.name} has both names and IDs. Open them one at a time."
        )
    renamed = {name: names.find(model.frame.columns, name) or name for name in table.frame.columns}
    renamed |= {ours[role]: theirs[role] for role in ours if role in theirs}
    kept = {new: old for old, new in renamed.items() if old in ours.values() or new not in theirs.values()}
    return replace(table, frame=table.frame.select(pl.col(old).alias(new) for new, old in kept.items()))


def _merged(first: Table, second: Table) -> Table:
    found = columns.find(first.frame.columns)
    pair, response = [found["drug_id"], found["line_id"]], str(columns.response(found))
    shared = first.frame.select(*pair, response).join(second.frame.select(*pair, other=response), on=pair)
    notes = (*first.notes, *second.notes)
    if shared.height and ((shared[response] - shared["other"]).abs() < 1e-4).mean() == 1:
        further = [name for name in second.frame.columns if name not in first.frame.columns]
        joined = first.frame.join(
            second.frame.select(*pair, *further), on=pair, how="left", maintain_order="left"
        )
        frame = pl.concat(
            [joined, second.frame.join(first.frame, on=pair, how="anti")], how="diagonal_relaxed"
        )
        note = f"{first.name} and {second.name} hold the same results, so each pair counts once."
        return replace(first, frame=frame, notes=(*notes, note))
    release = found.get("release") or columns.find(second.frame.columns).get("release", "release")
    frames = [table.frame for table in (first, second)]
    if shared.height:
        frames = [
            f if release in f.columns else f.with_columns(pl.lit(t.name).alias(release))
            for f, t in zip(frames, (first, second), strict=True)
        ]
        if frames[1][release].is_in(frames[0][release].implode()).any():
            frames[1] = frames[1].with_columns(pl.lit(second.name).alias(release))
        notes += (
            f"{first.name} and {second.name} differ on the same pairs, so each is a release of its own.",
        )
    stacked = pl.concat(frames, how="diagonal_relaxed")
    if release in stacked.columns and not shared.height and stacked[release].drop_nulls().n_unique() == 1:
        stacked = stacked.with_columns(pl.col(release).fill_null(pl.col(release).min()))
    return replace(first, frame=stacked, notes=notes)
