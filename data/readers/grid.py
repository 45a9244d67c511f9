"""From a grid of cells to a Table: named columns, and no rows but patients."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.readers import footers, legends
from cohortlens.data.readers.headers import Header
from cohortlens.data.readers.likeness import Row
from cohortlens.data.table import WIDE, Table


def table(name: str, frame: pl.DataFrame, header: Header, hints: dict[str, str]) -> Table:
    """`frame` holds the rows under the header, in columns named after it."""
    _check_header(frame, name)
    frame, findings = _without_blanks(frame), []
    if frame.width > 1 and frame.dtypes[:2] == [pl.String] * 2:
        first, second = frame[:, :2]
        if (repeats := first.eq_missing(first.name) & second.eq_missing(second.name)).any():
            frame = frame.filter(~repeats)
            text = f"{name} repeats its header further down. Those rows were left out."
            findings += [Finding("rows", text)] * repeats[1:].any()
    if header.rows_below:
        findings.append(
            Finding("rows", f"The header of {name} runs over several rows, which are not patients.")
        )
    described = header.labels.keys() | header.legends.keys() | header.after_baseline
    columns, kept = column_names(header.cells) if described else [], set(frame.columns)
    named = {at: columns[at] for at in sorted(described) if columns[at] in kept}
    if later := [named[at] for at in named if at in header.after_baseline]:
        hints = {**hints, "after_baseline": "\n".join(later)}
    labels = {named[at]: header.labels[at] for at in named if at in header.labels}
    read = footers.without_footer(Table(name, frame, labels=labels, hints=hints))
    # A row of dashes goes last, since it also shows where a footer begins.
    read = replace(read, frame=_without_blanks(read.frame, "-–—=_"), findings=(*findings, *read.findings))
    texts = {named[at]: header.legends[at] for at in named if at in header.legends}
    read = footers.with_remarks(read, header.remarks) if header.remarks else read
    return legends.with_text(read, texts) if texts else read


def from_frame(frame: pl.DataFrame, name: str) -> Table:
    """A Table from typed columns. Durations become days; lists and other nested values are left out."""
    kept, notes, levels = [], [], {}
    for column, tidy in zip(frame, column_names(frame.columns), strict=True):
        dtype = column.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            notes.append(f"{tidy} holds nested values and was left out.")
            continue
        if isinstance(dtype, pl.Enum):
            levels[tidy] = tuple(dtype.categories)
        if dtype == pl.Duration:
            column = column.dt.total_seconds() / 86_400
        elif not (dtype.is_numeric() or dtype.is_temporal()):
            column = column.cast(pl.String)
        kept.append(column.alias(tidy))
    return Table(name, _without_blanks(pl.DataFrame(kept)), levels=levels, notes=tuple(notes))


def column_names(header: Row) -> list[str]:
    """Trimmed and unique: a blank becomes "column 3", and a second "age" becomes "age (2)"."""
    if _are_tidy(header):
        return list(map(str, header))
    seen: Counter[str] = Counter()
    unique = []
    for position, cell in enumerate(header, 1):
        name = stem = " ".join((cell or "").split()).strip("\ufeff") or f"column {position}"
        # polars would take a name between ^ and $ for a pattern, and * for every column.
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            name = stem = f"“{name}”"
        while seen[name]:
            seen[stem] += 1
            name = f"{stem} ({seen[stem]})"
        seen[name] += 1
        unique.append(name)
    return unique


def _are_tidy(header: Row) -> bool:
    cells = pl.Series(header, dtype=pl.String)
    return not cells.has_nulls() and cells.str.contains(r"^[\w.-]+$").all() and cells.is_unique().all()


def _check_header(frame: pl.DataFrame, name: str) -> None:
    """Without a header, the first patient would be lost as one: it has numbers, and words that recur."""
    if frame.width >= WIDE:
        return
    numerals = [column for column in frame.columns if re.fullmatch(r"-?[\d.,]+( \(\d+\))?", column)]
    words = [column for column in frame if column.name not in numerals and column.dtype == pl.String]
    if numerals and (not words or any((column == column.name).any() for column in words[1:])):
        raise InputError(f"{name}, line 1 holds values, not column names. Add a header row.")


def _without_blanks(frame: pl.DataFrame, marks: str = "") -> pl.DataFrame:
    """Drop rows with nothing in them but `marks`, and columns with neither a name nor a value."""
    unnamed = [name for name in frame.columns if name.startswith("column ") and not frame[name].count()]
    frame = frame.drop(unnamed) if unnamed else frame
    blank = pl.repeat(True, frame.height, eager=True)
    for column in map(frame.to_series, range(frame.width)):
        blank &= (
            column.str.contains(rf"^[{marks}\s]*$").fill_null(True)
            if column.dtype == pl.String
            else column.is_null()
        )
        if not blank.any():
            return frame
    return frame.filter(~blank)
