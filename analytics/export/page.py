"""A page or slide as things at positions, in points. The screen, PDF and PowerPoint all draw from this."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cohortlens.analytics.export import typeface
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Spec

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

    def without(self, top: float = 0, bottom: float = 0) -> "Box":
        return Box(self.x, self.y + top, self.width, self.height - top - bottom)

    def columns(self, count: int, gap: float) -> list["Box"]:
        width = (self.width - gap * (count - 1)) / count
        return [Box(self.x + i * (width + gap), self.y, width, self.height) for i in range(count)]

    def holding(self, width: float, height: float) -> "Box":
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

    def order(self) -> Spec:
        return {**self.spec, "sizes": self.sizes}


@dataclass(frozen=True)
class Picture:
    box: Box
    png: bytes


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
class Page:
    width: float
    height: float
    items: Sequence[Item]
    notes: str = ""


@dataclass(frozen=True)
class Document:
    """A file that can be written once a browser has drawn its figures, as one SVG for each."""

    write: Callable[[Sequence[str]], bytes]
    pages: Sequence[Page] = ()

    @property
    def drawings(self) -> list[Drawing]:
        return [item for page in self.pages for item in page.items if isinstance(item, Drawing)]

    def cautions(self, svgs: Sequence[str]) -> list[str]:
        """Says which figures have smaller type than was asked for."""
        widths = (float(match[1]) if (match := re.search(r' width="([\d.]+)"', svg)) else 0 for svg in svgs)
        return [
            f"The labels of “{drawing.name}” collide at {drawing.type_size:g} pt, so its type is "
            f"{drawing.type_size * drawing.sizes[0][0] / width:.1f} pt. Give it more width to keep the size."
            for drawing, width in zip(self.drawings, widths, strict=True)
            if drawing.type_size and width > drawing.sizes[0][0]
        ]


def shrinking(largest: float, smallest: float) -> list[float]:
    """Scales to try in turn, in at most four steps of about an eighth."""
    if largest <= smallest * 1.02:
        return [largest]
    steps = min(4, max(1, round((largest / smallest - 1) * 7)))
    return [largest * (smallest / largest) ** (step / steps) for step in range(steps + 1)]
