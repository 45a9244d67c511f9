"""Finds the table in a grid of cells: below any title, and without empty rows and columns."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

Row = Sequence[str | None]
ROWS_SEARCHED = 40


def header_row(rows: Sequence[Row]) -> int:
    """The first row that is about as full as the fullest. Titles and comments above it are sparser."""
    filled = [0 if _is_comment(row) else sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    most = max(filled, default=0)
    return next((index for index, count in enumerate(filled) if count >= max(min(2, most), 0.6 * most)), 0)


def column_names(header: Row) -> list[str]:
    """Trimmed and unique: a blank becomes "column 3", and a second "age" becomes "age (2)"."""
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


def without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop rows with nothing in them, and columns with neither a name nor a value."""
    unnamed = [c.name for c in frame if c.name.startswith("column ") and not c.count()]
    frame = frame.drop(unnamed) if unnamed else frame
    blank = pl.repeat(True, frame.height, eager=True)
    for column in frame:
        blank &= (
            column.str.strip_chars().fill_null("") == "" if column.dtype == pl.String else column.is_null()
        )
        if not blank.any():
            return frame
    return frame.filter(~blank)


def _is_comment(row: Row) -> bool:
    first = (row[0] or "") if row else ""
    return first.startswith("#") and first.strip() != "#"
