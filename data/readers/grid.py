"""Finds the table in a grid of cells: below any title, and without empty rows and columns."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.table import WIDE, Table

Row = Sequence[str | None]
ROWS_SEARCHED = 40
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum:?|mean:?|median:?|average:?")
_REMARK = re.compile(r"^[#*†(]|\S[:=] |\S+ \S+ \S+|^\W+$")


def table(name: str, frame: pl.DataFrame, labels: dict[str, str]) -> Table:
    """The rows under a header, without those that are no patients."""
    _check_header(frame, name)
    frame, notes = _without_footer(_without_blanks(frame), name)
    if frame.width > 1 and frame.dtypes[:2] == [pl.String] * 2:
        first, second = frame[:, :2]
        if (repeats := first.eq_missing(first.name) & second.eq_missing(second.name)).any():
            frame = frame.filter(~repeats)
            notes.append(f"{name} repeats its header further down. Those rows were left out.")
    if (units := _units(frame)) is not None:
        frame = frame.slice(1)
        labels = {column: f"{column} ({unit})" for column, unit in units.items()} | labels
        notes.append(f"The row under the header of {name} holds units, and was not read as a patient.")
    return Table(name, frame, labels=labels, notes=tuple(notes))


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


def _check_header(frame: pl.DataFrame, name: str) -> None:
    """Without a header, the first patient would be lost as one: it has numbers, and words that recur."""
    if frame.width >= WIDE:
        return
    numerals = [column for column in frame.columns if re.fullmatch(r"-?[\d.,]+( \(\d+\))?", column)]
    words = [column for column in frame if column.name not in numerals and column.dtype == pl.String]
    if numerals and (not words or any((column == column.name).any() for column in words[1:])):
        raise InputError(f"{name}, line 1 holds values, not column names. Add a header row.")


def _units(frame: pl.DataFrame) -> dict[str, str] | None:
    """Each column's unit, where the first row holds nothing but units and dashes."""
    if frame.height < 2:
        return None
    units = {}
    for column in map(frame.to_series, range(frame.width)):
        cell = str(column[0] if column[0] is not None else "").strip(" ()[]-–")
        if cell and not names.is_unit(cell):
            return None
        units[column.name] = cell
    return {column: unit for column, unit in units.items() if unit}


def header_row(rows: Sequence[Row]) -> int:
    """The first row that is about as full as the fullest. Titles and comments above it are sparser."""
    hashed = _hashed_column(rows)
    filled = [0 if _is_comment(row, hashed) else sum(bool(c and c.strip()) for c in row) for row in rows]
    most = max(filled, default=0)
    if not most:
        return 0
    top = next(index for index, count in enumerate(filled) if count >= max(min(2, most), 0.6 * most))
    # A row of group headings leaves gaps, which the real header below it fills with words.
    below = rows[top + 1] if top + 1 < len(rows) else ()
    is_worded = all(re.search(r"[^\W\d]", cell) for cell in below if cell)
    return top + 1 if below and is_worded and filled[top + 1] > filled[top] + 1 else top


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


def _without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop rows with nothing in them, and columns with neither a name nor a value."""
    unnamed = [name for name in frame.columns if name.startswith("column ") and not frame[name].count()]
    frame = frame.drop(unnamed) if unnamed else frame
    blank = pl.repeat(True, frame.height, eager=True)
    for column in map(frame.to_series, range(frame.width)):
        blank &= (
            column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
        )
        if not blank.any():
            return frame
    return frame.filter(~blank)


def _without_footer(frame: pl.DataFrame, source: str) -> tuple[pl.DataFrame, list[str]]:
    """Drop totals and remarks below the last patient, and say so."""
    dropped = []
    while frame.height > 1 and frame.width > 1:
        filled = [str(cell).strip() for cell in frame.row(-1) if cell is not None and str(cell).strip()]
        is_remark = len(filled) == 1 and _REMARK.search(filled[0])
        if not is_remark and not _TOTAL.fullmatch(filled[0]):
            break
        dropped.append(
            f"The row “{filled[0][:40]}” at the foot of {source} is not a patient, and was left out."
        )
        frame = frame.head(-1)
    return frame, dropped


def labels_above(rows: Sequence[Row], columns: Sequence[str]) -> dict[str, str]:
    """cBioPortal writes each column's label in a comment row above the header."""
    if not rows or not _is_comment(rows[0], _hashed_column(rows)) or len(rows[0]) != len(columns):
        return {}
    return {name: (label or "").lstrip("#").strip() for name, label in zip(columns, rows[0], strict=True)}


def _hashed_column(rows: Sequence[Row]) -> int:
    """Where # marks comments: the first column, unless a spreadsheet moved it under cBioPortal's four."""
    places = (place for place, cell in enumerate(rows[0] if len(rows) > 3 else ()) if cell and cell[0] == "#")
    return next((place for place in places if all(_is_comment(row, place) for row in rows[:4])), 0)


def _is_comment(row: Row, place: int) -> bool:
    cell = (row[place] or "") if place < len(row) else ""
    return cell.startswith("#") and cell.strip() not in ("#", "#N/A")
