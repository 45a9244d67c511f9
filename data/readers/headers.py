"""Finds a table's header: below any title, and over several rows where cells are merged or stacked."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from cohortlens.data.meaning import names
from cohortlens.data.readers import legends
from cohortlens.data.readers.likeness import Column, Row, tidy
from cohortlens.data.values.missing import NEVER_A_NUMBER

ROWS_SEARCHED = 40
_MOST_ROWS_BELOW = 3
_MOST_COLUMNS = 2000
# Names that say nothing without the heading above them.
_BARE = re.compile(
    r"(?i)(time|status|event|date|start|end|stop|cens\w*|cnsr|duration|value|result|score|type|n|%|"
    r"yes|no|y/n|(day|week|month|year|mo|yr)s?)\.?( ?[(\[].*)?"
)
_VISIT = re.compile(r"(?i)\b(day|week|month|year|cycle|visit)s? ?\d|\d ?(day|week|month|year)")


@dataclass
class Header:
    """What the rows of a header say of each column, by its position."""

    cells: list[str]
    # How many of the rows under the main one belong to it.
    rows_below: int = 0
    labels: dict[int, str] = field(default_factory=dict)
    legends: dict[int, str] = field(default_factory=dict)
    after_baseline: set[int] = field(default_factory=set)
    # Titles and comments above it, which may hold a legend.
    remarks: list[list[str]] = field(default_factory=list)


def main_row(rows: Sequence[Row]) -> int:
    """The first row that is about as full as the fullest. Titles and comments above it are sparser."""
    hashed = _hashed_column(rows)
    places = [
        set() if _is_comment(row, hashed) else {at for at, cell in enumerate(row) if cell and cell.strip()}
        for row in rows
    ]
    most = max(map(len, places), default=0)
    if not most:
        return 0
    top = next(index for index, filled in enumerate(places) if len(filled) >= max(min(2, most), 0.6 * most))
    # Cells merged downward leave both rows of a header half empty.
    if top > 1 and not _is_worded(rows[top]) and len(places[top - 2] | places[top - 1]) >= most:
        return top - 2
    # A row of group headings leaves gaps, which the real header below it fills with words.
    below = rows[top + 1] if top + 1 < len(rows) else ()
    return top + 1 if below and _is_worded(below) and len(places[top + 1]) > len(places[top]) + 1 else top


def read(above: Sequence[Row], main: Row, below: Sequence[Row]) -> Header:
    """`below` are the first rows under the main one."""
    header = Header([cell or "" for cell in main], labels=_commented_labels(above, len(main)))
    # TCGA's Biotab has three rows of its own, and a reader for them.
    if len(main) > _MOST_COLUMNS or any(tidy(row[0]).startswith("CDE_ID:") for row in below[:2] if row):
        return header
    header.cells = _padded(main, len(main))
    written = ([cell.strip("# ") for cell in row if cell] for row in above)
    header.remarks = [[", ".join(row)] for row in written if 0 < len(row) <= max(1, len(main) // 2)]
    groups = _groups_above(above, len(main))
    for count in range(1, min(_MOST_ROWS_BELOW + 1, len(below))):
        row = _padded(below[count - 1], len(main))
        if not _continues(header.cells, row, below[count:]):
            break
        header.rows_below = count
        groups.insert(0, _take_row(header, row))
    for headings in groups:
        _qualify(header, headings)
    return header


def _is_worded(row: Row) -> bool:
    return all(re.search(r"[^\W\d]", cell) for cell in row if cell)


def _padded(row: Row, width: int) -> list[str]:
    """pandas calls the empty cells of a stacked header "Unnamed: 1_level_0"."""
    written = [" ".join((cell or "").split()) for cell in row[:width]] + [""] * (width - len(row))
    return [re.sub(r"^Unnamed: \d+_level_\d$", "", cell) for cell in written]


def _groups_above(above: Sequence[Row], width: int) -> list[list[str]]:
    """Rows of headings, the nearest first. A title fills the first cell alone, or labels a value."""
    groups = []
    for written in reversed(above):
        row = _padded(written, width)
        if not any(row[1:]) or any(cell.startswith("#") or cell.endswith(":") for cell in row):
            break
        groups.append(row)
    return groups


def _continues(header: list[str], row: list[str], body: Sequence[Row]) -> bool:
    """Whether a row holds headings, units or legends, and nothing that a patient could have."""
    said = {at: cell for at, cell in enumerate(row) if tidy(cell.strip("-–"))}
    if not said:
        return False
    if all(names.is_unit(cell.strip("()[]")) for cell in said.values()):
        return True
    columns = {}
    for at, cell in said.items():
        columns[at] = Column(other[at] for other in body if at < len(other) and other[at] != header[at])
        is_value = columns[at].holds(cell) or not re.search(r"[^\W\d]|[=%#]", cell)
        if is_value and not legends.split(cell)[1]:
            return False
    over_numbers = sum(
        column.has_digits and said[at].casefold() not in NEVER_A_NUMBER and not _is_quantity(said[at])
        for at, column in columns.items()
        if at
    )
    has_gaps = not all(header[1:]) or len(set(header)) < len(header)
    has_legend = any(legends.split(cell)[1] for cell in said.values())
    is_keyless = 0 not in said or row[0] == header[0]
    return over_numbers + has_gaps + has_legend + is_keyless >= 2 and (over_numbers > 0 or has_legend)


def _is_quantity(cell: str) -> bool:
    return bool(re.fullmatch(r"[<>≤≥= ]*[\d.,]+ ?\w*", cell))


def _take_row(header: Header, row: list[str]) -> list[str]:
    """Take a lower row into the header. The row above it is given back, as its headings."""
    upper, width = list(header.cells), len(row)
    words = [legends.split(cell)[0] if tidy(cell.strip("-–")) else "" for cell in row]
    header.legends |= {at: legend for at, cell in enumerate(row) if (legend := legends.split(cell)[1])}
    repeated = Counter(upper)
    is_shared = [
        not upper[at] or repeated[upper[at]] > 1 or (at + 1 < width and not upper[at + 1] and words[at + 1])
        for at in range(width)
    ]
    is_whole = all(words)
    for at, text in enumerate(words):
        if text and (is_shared[at] or (is_whole and any(is_shared[1:]))):
            header.cells[at] = text
        elif names.is_unit(text.strip("()[]")):
            header.labels.setdefault(at, f"{upper[at]} ({text.strip('()[]')})")
        elif is_whole:
            header.labels.setdefault(at, text)
        elif 0 < len(text) <= 30 and text != upper[at]:
            header.labels.setdefault(at, f"{upper[at]} ({text.strip('()[]')})")
    return upper


def _qualify(header: Header, headings: list[str]) -> None:
    """Put its heading before each name that needs it. A heading spans the empty cells to its right."""
    starts = [at for at, cell in enumerate(headings) if cell and (not at or cell != headings[at - 1])]
    repeated = Counter(map(str.casefold, header.cells))
    for start, end in zip(starts, [*starts[1:], len(headings)], strict=False):
        heading, span = headings[start], range(start, end)
        if not header.cells[start]:
            header.cells[start] = heading
        if header.cells[start] == heading:
            continue
        needs = {
            at
            for at in span
            if repeated[header.cells[at].casefold()] > 1
            or (at < start + 4 and _BARE.fullmatch(header.cells[at]))
        }
        if (needs and len(span) == 2) or _VISIT.search(heading):
            needs = set(span)
        for at in needs:
            if header.cells[at] and header.cells[at] != heading:
                if at in header.labels:
                    header.labels[at] = f"{heading} {header.labels[at]}"
                header.cells[at] = f"{heading} {header.cells[at]}"
        # Where the last heading ends is not written down.
        if end < len(headings) and start and names.role(heading, heading) == "after_baseline":
            header.after_baseline.update(span)


def _commented_labels(rows: Sequence[Row], width: int) -> dict[int, str]:
    """cBioPortal writes each column's label in a comment row above the header."""
    if not rows or not _is_comment(rows[0], _hashed_column(rows)) or len(rows[0]) != width:
        return {}
    return {at: (label or "").lstrip("#").strip() for at, label in enumerate(rows[0])}


def _hashed_column(rows: Sequence[Row]) -> int:
    """Where # marks comments: the first column, unless a spreadsheet moved it under cBioPortal's four."""
    places = (place for place, cell in enumerate(rows[0] if len(rows) > 3 else ()) if cell and cell[0] == "#")
    return next((place for place in places if all(_is_comment(row, place) for row in rows[:4])), 0)


def _is_comment(row: Row, place: int) -> bool:
    cell = (row[place] or "") if place < len(row) else ""
    return cell.startswith("#") and cell.strip() not in ("#", "#N/A")
