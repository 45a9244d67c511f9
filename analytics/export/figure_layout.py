"""Lays out a figure for a journal or a document: one exhibit, or several as lettered panels."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from string import ascii_uppercase

from cohortlens.analytics.export import reflow, table_layout, typeface
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.page import (
    POINTS_PER_MM,
    SLACK,
    Box,
    Drawing,
    Item,
    Picture,
    PrintedPage,
    Words,
    shrinking,
)
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.figures import figure, theme
from cohortlens.data.errors import InputError

POINTS_PER_PIXEL = 0.75
_JOURNAL_WIDTHS_MM = {"single-column": 89, "double-column": 183}
_JOURNAL_TYPE_SIZE = 7


def page(exhibits: Sequence[Exhibit], settings: ExportSettings, widened: Collection[int] = ()) -> PrintedPage:
    """A journal's figure goes without title and footer, as the manuscript's legend holds those.

    `widened` counts among the figures. Each of those takes a whole row, of a double column in a journal.
    """
    if len(exhibits) > len(ascii_uppercase):
        raise InputError(f"A figure can have {len(ascii_uppercase)} panels at most.")
    size = settings.font_size or (
        _JOURNAL_TYPE_SIZE if _for_journal(settings) else theme.FONT_SIZE * POINTS_PER_PIXEL
    )
    margin = 0 if _for_journal(settings) else size
    width_mm = settings.width_mm or _JOURNAL_WIDTHS_MM.get(settings.figure_size)
    asked = width_mm * POINTS_PER_MM - 2 * margin if width_mm else figure.WIDTH * POINTS_PER_PIXEL
    widest = max(_JOURNAL_WIDTHS_MM.values()) * POINTS_PER_MM if _for_journal(settings) else asked
    column = Box(margin, margin, widest if widened else asked, math.inf)
    title = Words(column, _title(exhibits, settings), size * 1.15, "Title", bold=True)
    footer = Words(column, _footer(exhibits, settings), size * 0.85, "Footer", colour=theme.MUTED)
    room = column.without(top=title.height + (size / 2 if title.text else 0))
    below = footer.height + size / 3 + margin
    if settings.height_mm:
        room = replace(room, height=settings.height_mm * POINTS_PER_MM - room.y - below)
    panels, bottom = _flowed(
        _panels(exhibits, settings, (asked, widest), room.height, size, widened), room, size
    )
    footer = replace(footer, box=replace(column, y=bottom + size / 3))
    words = [
        replace(item, box=replace(item.box, height=item.height)) for item in (title, footer) if item.text
    ]
    return PrintedPage(column.width + 2 * margin, bottom + below, [*panels, *words])


def _for_journal(settings: ExportSettings) -> bool:
    return settings.figure_size in _JOURNAL_WIDTHS_MM


def _title(exhibits: Sequence[Exhibit], settings: ExportSettings) -> str:
    if settings.title is not None:
        return settings.title
    findings = {exhibit.headline for exhibit in exhibits}
    return findings.pop() if len(findings) == 1 and not _for_journal(settings) else ""


def _footer(exhibits: Sequence[Exhibit], settings: ExportSettings) -> str:
    if _for_journal(settings):
        return "Simulated data" if any(exhibit.simulated for exhibit in exhibits) else ""
    letters = [f"{letter}: " for letter in ascii_uppercase] if len(exhibits) > 1 else [""]
    lettered = list(zip(letters, exhibits, strict=False))
    lines = [letter + exhibit.caption for letter, exhibit in lettered if exhibit.caption]
    if len({exhibit.footer for exhibit in exhibits}) == 1:
        return "\n".join([*lines, exhibits[0].footer])
    return "\n".join(lines + [letter + exhibit.footer for letter, exhibit in lettered if exhibit.footer])


def _panels(
    exhibits: Sequence[Exhibit],
    settings: ExportSettings,
    widths: tuple[float, float],
    height: float,
    size: float,
    widened: Collection[int],
) -> Iterator[tuple[str, Item, Box]]:
    """Each panel's heading, the panel and its cell, measured from the heading's corner."""
    asked, widest = widths
    across = settings.panels_per_row or (
        1 if settings.figure_size == "single-column" else 2 + (len(exhibits) > 6)
    )
    rows = [min(across, len(exhibits) - start) for start in range(0, len(exhibits), across)]
    headings = _headings(exhibits, settings)
    strip = Box(0, 0, asked, height / len(rows)).without(top=1.6 * size * any(headings))
    if strip.height < 8 * size:
        raise InputError("That height leaves no room for the figure. Make it taller, or the font smaller.")
    cells = (replace(cell, x=0) for panels in rows for cell in strip.columns(panels, size))
    is_fixed = settings.width_mm or settings.height_mm or settings.panels_per_row
    places = count()
    for heading, exhibit, cell in zip(headings, exhibits, cells, strict=True):
        if exhibit.kind != "figure":
            yield heading, _table_or_picture(exhibit, cell, size), cell
            continue
        drawing, whole_row = _drawing(exhibit, cell, size), replace(cell, width=widest)
        if not is_fixed and cell.width < 0.75 * widest:
            drawing = replace(drawing, sizes=drawing.sizes[:1], wider=_drawing(exhibit, whole_row, size))
        if next(places) in widened and drawing.wider:
            drawing, cell = drawing.wider, whole_row
        yield heading, drawing, cell


def _flowed(panels: Iterable[tuple[str, Item, Box]], room: Box, size: float) -> tuple[list[Item], float]:
    """Headings and their panels, in rows from the left as their cells fit, and where they end."""
    items: list[Item] = []
    left, top, bottom = room.x, room.y, room.y
    for heading, panel, cell in panels:
        if left + cell.width > room.right + 0.01:
            left, top = room.x, bottom
        if heading:
            words = typeface.shortened(heading, cell.width * SLACK, size * 1.15, 1, True)
            items.append(Words(Box(left, top, cell.width, cell.y), words, size * 1.15, "Letter", True))
        items.append(replace(panel, box=replace(panel.box, x=left + panel.box.x, y=top + panel.box.y)))
        left += cell.width + size
        bottom = max(bottom, top + (cell if math.isfinite(cell.height) else panel.box).bottom)
    return items, bottom


def _headings(exhibits: Sequence[Exhibit], settings: ExportSettings) -> list[str]:
    """Each panel's letter, and its name where nothing else says what it shows."""
    under_finding = bool(_title(exhibits, settings)) and settings.title is None
    names = [e.name if not e.says_what_it_shows or (e.secondary and under_finding) else "" for e in exhibits]
    if len(exhibits) == 1:
        return names
    return [f"{letter}  {name}".strip() for letter, name in zip(ascii_uppercase, names, strict=False)]


def _table_or_picture(exhibit: Exhibit, box: Box, size: float) -> Item:
    if exhibit.kind == "picture":
        return Picture.within(box, exhibit.png)
    grid, *overflow = table_layout.fit(exhibit, box, size, size)
    if overflow:
        raise InputError("The table is longer than that height. Leave the height blank.")
    return grid


def _drawing(exhibit: Exhibit, box: Box, size: float) -> Drawing:
    scale = size / theme.FONT_SIZE
    spec = reflow.for_width(exhibit.spec, box.width / scale)
    if not math.isfinite(box.height):
        box = replace(box, height=spec["layout"]["height"] * scale)
    scales = shrinking(scale, box.width / figure.WIDTH)
    sizes = tuple((round(box.width / step), round(box.height / step)) for step in scales)
    return Drawing(box, exhibit.name, spec, sizes, exhibit.headline, size)
