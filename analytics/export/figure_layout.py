"""Lays out a figure for a journal or a document: one exhibit, or several as lettered panels."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from PIL import Image

from cohortlens.analytics.export import grids, reflow, typeface
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.page import SLACK, Box, Drawing, Item, Page, Picture, Words, shrinking
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.figures import figure, theme
from cohortlens.data.errors import InputError

POINTS_PER_MM = 72 / 25.4
POINTS_PER_PIXEL = 0.75
_JOURNAL_WIDTHS_MM = {"single-column": 89, "double-column": 183}
_JOURNAL_TYPE_SIZE = 7


def type_size(settings: ExportSettings) -> float:
    return settings.font_size or (
        _JOURNAL_TYPE_SIZE if for_journal(settings) else theme.FONT_SIZE * POINTS_PER_PIXEL
    )


def for_journal(settings: ExportSettings) -> bool:
    return settings.figure_size in _JOURNAL_WIDTHS_MM


def page(exhibits: Sequence[Exhibit], settings: ExportSettings) -> Page:
    """A journal's figure goes without title and footer, as the manuscript's legend holds those."""
    if len(exhibits) > len(ascii_uppercase):
        raise InputError(f"A figure can have {len(ascii_uppercase)} panels at most.")
    size = type_size(settings)
    margin = 0 if for_journal(settings) else size
    width_mm = settings.width_mm or _JOURNAL_WIDTHS_MM.get(settings.figure_size)
    width = width_mm * POINTS_PER_MM if width_mm else figure.WIDTH * POINTS_PER_PIXEL + 2 * margin
    column = Box(margin, margin, width - 2 * margin, math.inf)
    title = Words(column, _title(exhibits, settings), size * 1.15, "Title", bold=True)
    footer = Words(column, _footer(exhibits, settings), size * 0.85, "Footer", colour=theme.MUTED)
    room = column.without(top=title.height + (size / 2 if title.text else 0))
    below = footer.height + size / 3 + margin
    if settings.height_mm:
        room = replace(room, height=settings.height_mm * POINTS_PER_MM - room.y - below)
    panels, bottom = _panels(exhibits, room, size, settings)
    footer = replace(footer, box=replace(column, y=bottom + size / 3))
    words = [
        replace(item, box=replace(item.box, height=item.height)) for item in (title, footer) if item.text
    ]
    return Page(width, bottom + below, [*panels, *words])


def _title(exhibits: Sequence[Exhibit], settings: ExportSettings) -> str:
    if settings.title is not None:
        return settings.title
    findings = {exhibit.headline for exhibit in exhibits}
    return findings.pop() if len(findings) == 1 and not for_journal(settings) else ""


def _footer(exhibits: Sequence[Exhibit], settings: ExportSettings) -> str:
    if for_journal(settings):
        return "Simulated data" if any(exhibit.simulated for exhibit in exhibits) else ""
    letters = [f"{letter}: " for letter in ascii_uppercase] if len(exhibits) > 1 else [""]
    lettered = list(zip(letters, exhibits, strict=False))
    lines = [letter + exhibit.caption for letter, exhibit in lettered if exhibit.caption]
    if len({exhibit.footer for exhibit in exhibits}) == 1:
        return "\n".join([*lines, exhibits[0].footer])
    return "\n".join(lines + [letter + exhibit.footer for letter, exhibit in lettered if exhibit.footer])


def _panels(
    exhibits: Sequence[Exhibit], room: Box, size: float, settings: ExportSettings
) -> tuple[list[Item], float]:
    """The panels with their letters, and where they end."""
    across = settings.panels_per_row or (
        1 if settings.figure_size == "single-column" else 2 + (len(exhibits) > 6)
    )
    rows = [exhibits[start : start + across] for start in range(0, len(exhibits), across)]
    headings = _headings(exhibits, settings)
    letter_room = 1.6 * size if any(headings) else 0
    if room.height / len(rows) < letter_room + 8 * size:
        raise InputError("That height leaves no room for the figure. Make it taller, or the type smaller.")
    letters = iter(headings)
    items: list[Item] = []
    top = room.y
    for row in rows:
        strip = replace(room, y=top, height=room.height / len(rows))
        cells = list(zip(row, strip.columns(len(row), size), strict=True))
        placed = [_panel(exhibit, box.without(top=letter_room), size) for exhibit, box in cells]
        if letter_room:
            items += [
                _heading(next(letters), replace(box, height=letter_room), size * 1.15) for _, box in cells
            ]
        items += placed
        top = strip.bottom if math.isfinite(strip.height) else max(item.box.bottom for item in placed)
    return items, top


def _headings(exhibits: Sequence[Exhibit], settings: ExportSettings) -> list[str]:
    """Each panel's letter, and its name where nothing else says what it shows."""
    under_finding = bool(_title(exhibits, settings)) and settings.title is None
    names = [e.name if not e.says_what_it_shows or (e.secondary and under_finding) else "" for e in exhibits]
    if len(exhibits) == 1:
        return names
    return [f"{letter}  {name}".strip() for letter, name in zip(ascii_uppercase, names, strict=False)]


def _heading(text: str, box: Box, size: float) -> Words:
    return Words(box, typeface.shortened(text, box.width * SLACK, size, 1, True), size, "Letter", True)


def _panel(exhibit: Exhibit, box: Box, size: float) -> Item:
    if exhibit.kind == "picture":
        return Picture(box.holding(*Image.open(io.BytesIO(exhibit.png)).size), exhibit.png)
    if exhibit.kind == "table":
        grid, *overflow = grids.fit(exhibit, box, size, size)
        if overflow:
            raise InputError("The table is longer than that height. Leave the height open.")
        return grid
    scale = size / theme.FONT_SIZE
    spec = reflow.for_width(exhibit.spec, box.width / scale)
    if not math.isfinite(box.height):
        box = replace(box, height=spec["layout"]["height"] * scale)
    scales = shrinking(scale, box.width / figure.WIDTH)
    sizes = tuple((round(box.width / step), round(box.height / step)) for step in scales)
    return Drawing(box, exhibit.name, spec, sizes, exhibit.headline, size)
