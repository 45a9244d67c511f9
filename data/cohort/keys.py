"""Which column tells the patients apart: by its header, or else by how rows repeat under it."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.findings import Choice, Finding
from cohortlens.data.meaning import identifiers, names
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.recipe import NONE, Correction, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.units import unit_in_name
from cohortlens.data.variables import ROW_NUMBERS, Variable

_CODED = r"^[A-Za-z]*[-_ /]?\d\d[\w/-]*$"
_NAME = r"^\p{Lu}[\p{L}'.-]*,?( [\p{L}'.-]+)* \p{Lu}[\p{L}'.-]+( \p{Lu}\.?)?$"
_LEADING = 6
_COMPARED = 40
# Rows under one ID agree at least this much more than chance would have them, on a scale from 0 to 1.
_AGREEMENT, _CLOSE_AGREEMENT = 0.5, 0.8


def with_keys(tables: list[Table], recipe: Recipe) -> list[Table]:
    """Tables that have no ID, or only a running number, go by another ID that all of them share."""
    keyed = [with_key(table, recipe) for table in tables]
    if (
        len(keyed) < 2
        or recipe.patient_id
        or not all(_counts_rows(t.frame[t.hints["patient"] or t.hints["sample"]]) for t in keyed)
    ):
        return keyed
    for name in sorted(set.intersection(*({*table.frame.columns[:_COMPARED]} for table in tables))):
        first, *others = (cells.text(table.frame[name]) for table in tables)
        are_ids = all(
            c.is_unique().all() and _looks_like_ids(c) and not _counts_rows(c) for c in (first, *others)
        )
        if are_ids and all(first.is_in(other.implode()).any() for other in others):
            return [with_key(replace(t, hints={**t.hints, "patient": name}), recipe) for t in tables]
    return keyed


def with_key(table: Table, recipe: Recipe) -> Table:
    """Note which columns name the patient and the sample. A table with neither gets row numbers."""
    frame = table.frame
    patient = names.find(frame.columns, recipe.patient_id) if recipe.patient_id else None
    patient = patient or table.hints.get("patient") or names.patient_column(frame.columns)
    sample = names.sample_column(frame.columns)
    if frame.width > 1 and patient != frame.columns[0] and _is_row_index(frame[:, 0], patient or sample):
        frame = frame.drop(frame.columns[0])
    if not patient and not sample:
        patient = _unnamed_key(frame)
    if not (recipe.patient_id or {"patient", "study"} & table.hints.keys() or (patient and sample)):
        patient, sample = _past_a_row_key(frame, patient, sample)
    if recipe.patient_id == NONE:
        patient = sample = None
    hints = {**table.hints, "patient": patient or "", "sample": sample or ""}
    if not patient and not sample:
        row = next(name for name in ROW_NUMBERS if name not in frame.columns)
        frame = frame.with_row_index(row, offset=1).cast({row: pl.String})
        hints |= {"patient": row, "numbered": "yes"}
    return replace(table, frame=frame, hints=hints)


def hide_if_identifying(draft: Draft, recipe: Recipe) -> None:
    """A record number or a name may join the tables, but patients go by their row numbers."""
    key = draft.ids
    is_admitted = recipe.patient_id and names.find([key.name], recipe.patient_id)
    if is_admitted or not (names.role(key.name, key.name) == "identifier" or _are_names(key)):
        return
    # In a trial's files these hold the study's own numbers.
    if (names.patient_column([key.name]) or names.sample_column([key.name])) and not _are_names(key):
        return
    row = next(name for name in ROW_NUMBERS if name not in draft.variables)
    draft.ids = pl.int_range(1, len(key) + 1, eager=True).cast(pl.String).alias(row)
    draft.add(Variable(key.name, key.name, "text", role="identifier"), key)
    renumbered = pl.col("patient").cast(pl.String).replace(key, draft.ids)
    draft.records = {kind: rows.with_columns(renumbered) for kind, rows in draft.records.items()}
    draft.findings = [
        replace(f, patients=tuple(pl.Series(f.patients).replace(key, draft.ids))) if f.patients else f
        for f in draft.findings
    ]
    text = (
        f"{key.name} is unique to each patient and could identify them, so patients are shown by row number."
    )
    admit = Choice(f"Show {key.name} as the patient ID", {"patient_id": key.name})
    draft.findings.append(Finding("identifier", text, (key.name,), choices=(admit,)))


def _are_names(ids: pl.Series) -> bool:
    return ids.head(200).str.contains(_NAME).sum() > min(len(ids), 200) / 2


def _is_row_index(column: pl.Series, id_column: str | None) -> bool:
    """R and pandas save their row numbers as a first column. Those with gaps may be IDs, if none other is."""
    if column.name not in ("column 1", "Unnamed: 0", "index"):
        return False
    numbers = column.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return False
    is_count = numbers.first() in (0, 1) and (numbers.diff() == 1).all()
    return bool(is_count or (id_column and column.name != "index"))


def _counts_rows(column: pl.Series) -> bool:
    numbers = column.cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and (numbers.min(), numbers.max()) == (1, len(numbers))


def _past_a_row_key(
    frame: pl.DataFrame, patient: str | None, sample: str | None
) -> tuple[str | None, str | None]:
    """An ID that is new in every row names the row, if patients repeat under another."""
    if not (key := patient or sample) or frame.width < 4:
        return patient, sample
    agreement, other = _likeliest_key(frame.drop(key))
    return (
        (other, key) if agreement >= _CLOSE_AGREEMENT and frame[key].is_unique().all() else (patient, sample)
    )


def _likeliest_key(frame: pl.DataFrame) -> tuple[float, str]:
    candidates = frame.columns if frame.width <= _COMPARED else frame.columns[:_LEADING]
    return max((_agreement_under(frame, name), name) for name in candidates)


def _unnamed_key(frame: pl.DataFrame) -> str | None:
    first, columns = frame[:, 0], names.at_the_ends(frame.columns)
    if _holds_ids(first) and not says("record_number", first.name):
        return first.name
    if numbered := sorted(c for c in columns if says("record_number", c) and _is_varied(frame[c])):
        return min(numbered, key=lambda name: frame[name].null_count())
    agreement, name = _likeliest_key(frame)
    return name if agreement >= _AGREEMENT else None


def _holds_ids(column: pl.Series) -> bool:
    if column.dtype != pl.String or column.is_duplicated().sum() > 0.2 * len(column):
        return False
    is_named = re.search(r"\bid(entifier)?$", names.words(column.name))
    is_coded = column.str.contains(r"^[A-Za-z]+[-_ ]?\d\d[\w-]*$").all() and not column.has_nulls()
    return bool(is_named or column.name == "column 1" or is_coded)


def _is_varied(column: pl.Series) -> bool:
    return column.count() >= 0.8 * len(column) and column.head(5000).n_unique() >= 0.2 * min(
        len(column), 5000
    )


def _agreement_under(frame: pl.DataFrame, name: str) -> float:
    """How alike the rows are that share a value of this column, if it looks like an ID."""
    column = frame[name]
    if not _is_varied(column) or not _looks_like_ids(column) or not 10 <= column.n_unique() < len(column):
        return 0
    others = [other for other in frame.columns[:_COMPARED] if other != name]
    rows = frame.select(name, *others).drop_nulls(name).sort(name)
    is_repeat = rows[name] == rows[name].shift()
    scores = []
    for values in rows.select(others):
        chance = float(((values.unique_counts() / len(values)) ** 2).sum())
        same = values.eq_missing(values.shift()).filter(is_repeat)
        scores += (
            [(int(same.sum()) / len(same) - chance) / (1 - chance)] if chance < 0.9 and len(same) else []
        )
    return sum(scores) / len(scores) if len(scores) >= 3 else 0


def _looks_like_ids(column: pl.Series) -> bool:
    first = column.head(50).drop_nulls().cast(pl.String).to_list()
    if any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in first):
        return False
    distinct = column.drop_nulls().unique()
    typed = cells.read_column(distinct.head(200), Correction())
    if "date" in (typed.kind, typed.awaits) or unit_in_name(column.name) or says("age", column.name):
        return False
    numbers = distinct.cast(pl.Float64, strict=False)
    if numbers.count() == len(distinct):
        span = (numbers.quantile(1) or 0) - (numbers.quantile(0) or 0)
        is_counter = (numbers % 1 == 0).all() and span < 1.25 * len(numbers)
        return is_counter or identifiers.are_record_numbers(numbers)
    return distinct.dtype == pl.String and (distinct.str.contains(_CODED).all() or _are_names(distinct))
