"""A page or slide as things at positions, in points. The screen, PDF and PowerPoint all draw from this."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image

from cohortlens.analytics import wording
from cohortlens.analytics.export import typeface
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Spec

POINTS_PER_MM = 72 / 25.4
DRAW_SCRIPT = Path(__file__).with_name("draw.js")
# The margin inside a table's cell, and the indent of a bullet, as shares of the type size.
CELL_PADDING = (0.5, 0.22)
BULLET_INDENT = 1.1
# Programs differ a little in how they set type, so lines are broken short of the edge.
SLACK = 0.98


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    def without(self, top: float = 0, bottom: float = 0) -> Box:
        return Box(self.x, self.y + top, self.width, self.height - top - bottom)

    def columns(self, count: int, gap: float) -> list[Box]:
        width = (self.width - gap * (count - 1)) / count
        return [Box(self.x + i * (width + gap), self.y, width, self.height) for i in range(count)]

    def holding(self, width: float, height: float) -> Box:
        """The largest box of these proportions that fits, centred at the top."""
        scale = min(self.width / width, self.height / height)
        return Box(self.x + (self.width - width * scale) / 2, self.y, width * scale, height * scale)


@dataclass(frozen=True)
class Words:
    """Paragraphs from the top left of a box. In a slide's text, a line that starts with "- " is a bullet."""

    box: Box
    text: str
    size: float
    role: str = "Text"
    bold: bool = False
    colour: str = theme.INK

    def paragraphs(self) -> list[tuple[bool, str]]:
        """Each paragraph, after whether it has a bullet."""
        marked = ((self.role == "Text" and line.startswith("- "), line) for line in self.text.split("\n"))
        return [(bullet, line[2:] if bullet else line) for bullet, line in marked]

    def lines(self, bullet: bool, paragraph: str) -> list[str]:
        room = self.box.width * SLACK - bullet * BULLET_INDENT * self.size
        return typeface.wrap(paragraph, room, self.size, self.bold)

    @property
    def height(self) -> float:
        count = sum(len(self.lines(*paragraph)) for paragraph in self.paragraphs()) if self.text else 0
        return count * self.size * typeface.LINE_SPACING


@dataclass(frozen=True)
class Drawing:
    """A figure for a browser to draw, at the first of `sizes` (in pixels) at which no labels collide."""

    box: Box
    name: str
    spec: Spec
    sizes: tuple[tuple[int, int], ...]
    description: str = ""
    # Where a type size was asked for, only the first of the sizes gives it.
    type_size: float | None = None
    # What is drawn in its place if that has fewer collisions. The page is then laid out again.
    wider: Drawing | None = None

    def order(self) -> Spec:
        return {**self.spec, "sizes": self.sizes, "wider": self.wider and self.wider.order()}


@dataclass(frozen=True)
class Picture:
    box: Box
    png: bytes

    @classmethod
    def within(cls, room: Box, png: bytes) -> Picture:
        return cls(room.holding(*Image.open(io.BytesIO(png)).size), png)


@dataclass(frozen=True)
class Grid:
    """A table whose first row is its heading."""

    box: Box
    name: str
    rows: Sequence[Sequence[str]]
    widths: Sequence[float]
    heights: Sequence[float]
    right_aligned: Sequence[bool]
    size: float

    def rule(self, above_row: int) -> str:
        """The colour of a rule: dark around the heading and at the foot, as journals have it."""
        return theme.INK if above_row in (0, 1, len(self.rows)) else theme.GRID


Item = Words | Drawing | Picture | Grid


@dataclass(frozen=True)
class PrintedPage:
    width: float
    height: float
    items: Sequence[Item]
    notes: str = ""

    @property
    def drawings(self) -> list[Drawing]:
        return [item for item in self.items if isinstance(item, Drawing)]


@dataclass(frozen=True)
class Document:
    """A file that can be written once a browser has drawn its figures, as one SVG for each."""

    render: Callable[[Sequence[PrintedPage], Sequence[str]], bytes]
    # The pages, given the places among the drawings of those that were drawn wider.
    lay_out: Callable[[Collection[int]], Sequence[PrintedPage]] = lambda _: ()

    @cached_property
    def _as_planned(self) -> Sequence[PrintedPage]:
        return self.lay_out(())

    @property
    def drawings(self) -> list[Drawing]:
        return [drawing for page in self._as_planned for drawing in page.drawings]

    def pages(self, svgs: Sequence[str]) -> Sequence[PrintedPage]:
        widened = {
            index
            for index, (drawing, svg) in enumerate(zip(self.drawings, svgs, strict=False))
            if drawing.wider and _width(svg) >= drawing.wider.sizes[0][0]
        }
        return self.lay_out(widened) if widened else self._as_planned

    def write(self, svgs: Sequence[str]) -> bytes:
        return self.render(self.pages(svgs), svgs)

    def cautions(self, svgs: Sequence[str]) -> list[str]:
        """Says which figures are wider, or have smaller type, than was asked for."""
        drawn = [drawing for page in self.pages(svgs) for drawing in page.drawings]
        trios = list(zip(self.drawings, drawn, map(_width, svgs), strict=True))
        found = [
            f"The labels of “{made.name}” overlap at {made.type_size:g} pt, so its font size is "
            f"{made.type_size * made.sizes[0][0] / width:.1f} pt."
            for _, made, width in trios
            if made.type_size and width > made.sizes[0][0]
        ]
        if widened := [(asked, made) for asked, made, _ in trios if made.box.width > asked.box.width]:
            names = wording.listing([f"“{made.name}”" for _, made in widened])
            narrow, wide = (f"{one.box.width / POINTS_PER_MM:.0f}" for one in widened[0])
            each = "each" if len(widened) > 1 else "it"
            reason = f"The labels of {names} overlap at {narrow} mm"
            found.insert(0, f"{reason}, so {each} is {wide} mm wide. Set a width to overrule this.")
        return found


def _width(svg: str) -> float:
    return float(match[1]) if (match := re.search(r' width="(\d+)', svg)) else 0


def shrinking(largest: float, smallest: float) -> list[float]:
    """Scales to try in turn, in at most four steps of about an eighth."""
    if largest <= smallest * 1.02:
        return [largest]
    steps = min(4, max(1, round((largest / smallest - 1) * 7)))
    return [largest * (smallest / largest) ** (step / steps) for step in range(steps + 1)]
