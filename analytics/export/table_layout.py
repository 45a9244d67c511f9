"""Sets a table in the room that a page has for it."""

import math
import re
from collections.abc import Sequence

from cohortlens.analytics.export import typeface
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.page import CELL_PADDING, SLACK, Box, Grid

Rows = Sequence[Sequence[str]]
_NUMERIC = re.compile(r"[<>−-]?[\d.,]+(e[−+]?\d+)?%?|–|")
_MOST_CELL_LINES = 4


def fit(table: Exhibit, box: Box, largest: float, smallest: float) -> list[Grid]:
    """As few grids as the smallest type allows, each with the heading, in the largest type that fits."""
    fewest = _set(table, box, smallest)
    # Row heights follow the type size, so a larger size than this cannot fit.
    used = sum(grid.box.height for grid in fewest)
    size = math.floor(min(largest, smallest * len(fewest) * box.height / used))
    while size > smallest:
        if len(grids := _set(table, box, size)) <= len(fewest):
            return grids
        size -= 1
    return fewest


def _set(table: Exhibit, box: Box, size: float) -> list[Grid]:
    rows = [table.headings, *table.rows]
    size, widths = columns(rows, box.width, size)
    cut = [
        [_cut(cell, width, size, not i) for cell, width in zip(row, widths, strict=True)]
        for i, row in enumerate(rows)
    ]
    heights = [_height(row, widths, size, bold=not index) for index, row in enumerate(cut)]
    right = right_aligned(table.rows, len(table.headings))
    grids = []
    for indexes in _split(heights, [row[0][:1].isspace() for row in rows], box.height):
        kept = [heights[index] for index in indexes]
        place = Box(box.x, box.y, sum(widths), sum(kept))
        grids.append(Grid(place, table.name, [cut[index] for index in indexes], widths, kept, right, size))
    return grids


def columns(rows: Rows, room: float, size: float) -> tuple[float, list[float]]:
    """The type size, which is lowered if that many columns could not stand side by side, and their widths."""
    wanted, needed = _column_widths(rows)
    size = min(size, room / sum(needed))
    return size, _shared_out([width * size for width in wanted], [width * size for width in needed], room)


def right_aligned(rows: Rows, columns: int) -> list[bool]:
    """Which columns hold only numbers. The first names the rows, whatever it holds."""
    return [i > 0 and all(_NUMERIC.fullmatch(row[i]) for row in rows) for i in range(columns)]


def cell_lines(text: str, width: float, size: float, bold: bool) -> list[str]:
    return typeface.wrap(text, _room(width, size), size, bold)


def _room(width: float, size: float) -> float:
    return (width - 2 * CELL_PADDING[0] * size) * SLACK + 0.01


def _cut(text: str, width: float, size: float, bold: bool) -> str:
    return typeface.shortened(typeface.printable(text), _room(width, size), size, _MOST_CELL_LINES, bold)


def _column_widths(rows: Rows) -> tuple[list[float], list[float]]:
    """In type of one point: what each column takes unbroken, and the least that it can do with."""
    wanted, needed = [], []
    for heading, *cells in zip(*rows, strict=True):
        body = max((typeface.width(cell, 1) for cell in cells), default=0)
        longest_word = max((typeface.width(word, 1, True) for word in heading.split()), default=0)
        whole = typeface.width(heading, 1, True)
        wanted.append(max(body, whole) / SLACK + 2 * CELL_PADDING[0])
        needed.append(
            max(min(body, 10), min(longest_word, 10), min(whole, 30) / 3) / SLACK + 2 * CELL_PADDING[0]
        )
    return wanted, needed


def _shared_out(wanted: list[float], needed: list[float], room: float) -> list[float]:
    if sum(wanted) <= room:
        return [width * min(room / sum(wanted), 1.6) for width in wanted]
    share = (room - sum(needed)) / max(sum(wanted) - sum(needed), 1e-9)
    return [least + share * (most - least) for most, least in zip(wanted, needed, strict=True)]


def _height(row: Sequence[str], widths: list[float], size: float, bold: bool) -> float:
    lines = max(len(cell_lines(cell, width, size, bold)) for cell, width in zip(row, widths, strict=True))
    return size * (lines * typeface.LINE_SPACING + 2 * CELL_PADDING[1])


def _split(heights: list[float], indented: list[bool], room: float) -> list[list[int]]:
    """The rows of each page, after the heading. Indented rows stay with the row that they stand under."""
    pages = [[0]]
    for index in range(1, len(heights)):
        page = pages[-1]
        if len(page) > 1 and sum(heights[row] for row in page) + heights[index] > room:
            leader = next(row for row in (index, *page[::-1]) if not indented[row] or not row)
            cut = page.index(leader) if leader in page[len(page) // 2 + 1 :] else len(page)
            pages[-1:] = [page[:cut], [0, *page[cut:]]]
        pages[-1].append(index)
    return pages
