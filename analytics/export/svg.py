"""A page as one SVG with live text. PDF, PNG and TIFF are made from this, and the screen shows it."""

import base64
from collections.abc import Iterator, Sequence
from itertools import accumulate

from lxml import etree

from cohortlens.analytics.export import svg_allow_list, table_layout, typeface
from cohortlens.analytics.export.page import (
    BULLET_INDENT,
    CELL_PADDING,
    Box,
    Grid,
    Picture,
    PrintedPage,
    Words,
)
from cohortlens.analytics.export.svg_allow_list import Element
from cohortlens.analytics.figures import theme
from cohortlens.data.errors import InputError

# From the top of a line to its baseline, as a share of the type size.
_BASELINE = 0.95
_XLINK = "http://www.w3.org/1999/xlink"


def figures(pages: Sequence[PrintedPage], svgs: Sequence[str]) -> Iterator[Element]:
    """What the browser drew, checked, in the order of the pages' drawings."""
    drawings = [drawing for page in pages for drawing in page.drawings]
    if len(drawings) != len(svgs):
        raise InputError(svg_allow_list.REFUSAL)
    for index, (drawing, drawn) in enumerate(zip(drawings, svgs, strict=True)):
        yield svg_allow_list.cleaned(drawn, drawing, f"figure{index}")


def size_of(figure: Element) -> tuple[float, float]:
    return float(figure.get("width")), float(figure.get("height"))


def of_page(page: PrintedPage, drawn: Iterator[Element] | None = None, unit: str = "pt") -> str:
    """Without `drawn`, the figures' places are left empty."""
    root = blank(Box(0, 0, page.width, page.height), unit)
    _add(root, "rect", width=page.width, height=page.height, fill="white")
    for item in page.items:
        if isinstance(item, Words):
            _words(root, item)
        elif isinstance(item, Grid):
            _grid(root, item)
        elif isinstance(item, Picture):
            image = _add(root, "image", **vars(item.box))
            image.set(f"{{{_XLINK}}}href", f"data:image/png;base64,{base64.b64encode(item.png).decode()}")
        elif drawn is not None:
            figure = next(drawn)
            width, height = size_of(figure)
            box = item.box.holding(width, height)
            place = f"translate({box.x:.2f},{box.y:.2f}) scale({box.width / width:.5f})"
            _add(root, "g", transform=place).extend(figure)
    return etree.tostring(root, encoding="unicode")


def blank(box: Box, unit: str = "") -> Element:
    attributes = {
        "xmlns": "http://www.w3.org/2000/svg",
        "width": f"{box.width:.2f}{unit}",
        "height": f"{box.height:.2f}{unit}",
        "viewBox": f"{box.x:.2f} {box.y:.2f} {box.width:.2f} {box.height:.2f}",
        "font-family": theme.FONT,
        "{http://www.w3.org/XML/1998/namespace}space": "preserve",
    }
    return etree.Element("svg", attributes, nsmap={"xlink": _XLINK})


def _add(parent: Element, tag: str, **attributes: float | str) -> Element:
    written = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.2f}"
        for name, value in attributes.items()
    }
    return etree.SubElement(parent, tag, written)


def _lines(parent: Element, lines: Sequence[str], x: float, top: float, size: float, **style: str) -> None:
    for index, line in enumerate(lines):
        y = top + size * (_BASELINE + index * typeface.LINE_SPACING)
        _add(parent, "text", x=x, y=y, font_size=size, **style).text = typeface.printable(line)


def _words(root: Element, words: Words) -> None:
    group = _add(root, "g", fill=words.colour, font_weight="bold" if words.bold else "normal")
    top = words.box.y
    for bullet, paragraph in words.paragraphs():
        lines = words.lines(bullet, paragraph)
        _lines(group, ["•"] * bullet, words.box.x, top, words.size)
        _lines(group, lines, words.box.x + bullet * BULLET_INDENT * words.size, top, words.size)
        top += len(lines) * words.size * typeface.LINE_SPACING


def _grid(root: Element, grid: Grid) -> None:
    group = _add(root, "g", fill=theme.INK)
    lefts = list(accumulate(grid.widths, initial=grid.box.x))
    tops = list(accumulate(grid.heights, initial=grid.box.y))
    across, down = (share * grid.size for share in CELL_PADDING)
    for index, (row, top) in enumerate(zip(grid.rows, tops, strict=False)):
        for cell, left, width, right in zip(row, lefts, grid.widths, grid.right_aligned, strict=False):
            lines = table_layout.cell_lines(cell, width, grid.size, bold=not index)
            style = {"text_anchor": "end" if right else "start", "font_weight": "normal" if index else "bold"}
            _lines(
                group,
                lines,
                left + width - across if right else left + across,
                top + down,
                grid.size,
                **style,
            )
    for index, y in enumerate(tops):
        rule = f"M{lefts[0]:.2f},{y:.2f}H{lefts[-1]:.2f}"
        _add(group, "path", d=rule, stroke=grid.rule(index), stroke_width=0.75)
