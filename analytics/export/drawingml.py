"""PowerPoint's own shapes, text boxes and tables, as XML."""

import cmath
import math
from collections.abc import Sequence
from xml.sax.saxutils import escape, quoteattr

from cohortlens.analytics.export import outlines, typeface
from cohortlens.analytics.export.outlines import Outline
from cohortlens.analytics.export.page import BULLET_INDENT, CELL_PADDING, Box, Grid, Words
from cohortlens.analytics.export.scene import Colour, Hatching, Label, Paint, Run
from cohortlens.analytics.figures import theme

EMU_PER_POINT = 12700
_FONT = '<a:latin typeface="Arial"/><a:cs typeface="Arial"/>'
_NO_INSETS = 'lIns="0" tIns="0" rIns="0" bIns="0"'
_RECTANGLE = '<a:prstGeom prst="rect"><a:avLst/></a:prstGeom>'
_PLOTLY_LINE_SPACING = 1.3
# From the middle of a line of Arial down to its baseline, as a share of the type size.
_BASELINE_DROP = 0.37


def emu(points: float) -> int:
    return round(points * EMU_PER_POINT)


def freeform(parts: Sequence[Sequence[Outline]], paint: Paint, name: str) -> str:
    """One shape from the outlines of several marks, so that one click recolours them all."""
    box = outlines.bounds([point for part in parts for outline in part for point in outline.points])
    opening = f'<a:path w="{max(1, emu(box.width))}" h="{max(1, emu(box.height))}">'
    corner = complex(box.x, box.y)
    paths = "".join(
        f"{opening}{''.join(_outline(o, corner, paint) for o in part)}</a:path>" for part in parts
    )
    geometry = f"<a:custGeom><a:avLst/><a:gdLst/><a:pathLst>{paths}</a:pathLst></a:custGeom>"
    return (
        f"<p:sp><p:nvSpPr>{_named(name)}<p:cNvSpPr/><p:nvPr/></p:nvSpPr>"
        f"<p:spPr><a:xfrm>{_extent(box)}</a:xfrm>{geometry}{_fill(paint.fill)}{_line(paint)}</p:spPr></p:sp>"
    )


def label(text: Label) -> str:
    widths = (
        sum(typeface.width(r.text, r.size * (0.7 if r.raised else 1), r.bold) for r in line)
        for line in text.lines
    )
    width = max(widths)
    further_lines = (len(text.lines) - 1) * _PLOTLY_LINE_SPACING * text.size
    height = further_lines + typeface.LINE_SPACING * text.size
    align, shift = {"middle": ("ctr", 0), "end": ("r", -width / 2)}.get(text.anchor, ("l", width / 2))
    to_centre = complex(shift, further_lines / 2 - _BASELINE_DROP * text.size)
    centre = text.at + to_centre * cmath.rect(1, math.radians(text.degrees))
    box = Box(centre.real - width / 2, centre.imag - height / 2, width, height)
    spacing = f'<a:lnSpc><a:spcPct val="{108_000 if further_lines else 100_000}"/></a:lnSpc>'
    paragraphs = "".join(
        f'<a:p><a:pPr algn="{align}">{spacing}</a:pPr>{"".join(map(_run, line))}'
        f"{_paragraph_end(text.size)}</a:p>"
        for line in text.lines
    )
    name = " ".join("".join(run.text for run in line) for line in text.lines)
    return _text_box(name[:60], box, text.degrees, 'wrap="none" anchor="ctr"', paragraphs)


def words(text: Words) -> str:
    indent = emu(BULLET_INDENT * text.size)
    bullet = (
        f'<a:pPr marL="{indent}" indent="-{indent}"><a:buFont typeface="Arial"/><a:buChar char="•"/></a:pPr>'
    )
    paragraphs = "".join(
        _paragraph(bullet * has_bullet, Run(paragraph, text.size, _solid(text.colour), text.bold, False))
        for has_bullet, paragraph in text.paragraphs()
    )
    return _text_box(text.role, text.box, 0, 'wrap="square" anchor="t"', paragraphs)


def table(grid: Grid) -> str:
    columns = "".join(f'<a:gridCol w="{emu(width)}"/>' for width in grid.widths)
    rows = "".join(
        f'<a:tr h="{emu(height)}">'
        f"{''.join(_cell(grid, row, column) for column in range(len(grid.widths)))}</a:tr>"
        for row, height in enumerate(grid.heights)
    )
    return (
        f"<p:graphicFrame><p:nvGraphicFramePr>{_named(grid.name)}<p:cNvGraphicFramePr/><p:nvPr/>"
        f"</p:nvGraphicFramePr><p:xfrm>{_extent(grid.box)}</p:xfrm><a:graphic>"
        '<a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/table">'
        f'<a:tbl><a:tblPr firstRow="1"/><a:tblGrid>{columns}</a:tblGrid>{rows}</a:tbl>'
        "</a:graphicData></a:graphic></p:graphicFrame>"
    )


def picture(relation: str, box: Box, name: str) -> str:
    return (
        f"<p:pic><p:nvPicPr>{_named(name)}<p:cNvPicPr/><p:nvPr/></p:nvPicPr>"
        f'<p:blipFill><a:blip r:embed="{relation}"/><a:stretch><a:fillRect/></a:stretch></p:blipFill>'
        f"<p:spPr><a:xfrm>{_extent(box)}</a:xfrm>{_RECTANGLE}</p:spPr></p:pic>"
    )


def group(shapes: Sequence[str], box: Box, name: str, description: str) -> str:
    inner = _extent(box).replace("a:off", "a:chOff").replace("a:ext", "a:chExt")
    return (
        f"<p:grpSp><p:nvGrpSpPr>{_named(name, description)}<p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr>"
        f"<p:grpSpPr><a:xfrm>{_extent(box)}{inner}</a:xfrm></p:grpSpPr>{''.join(shapes)}</p:grpSp>"
    )


def _named(name: str, description: str = "") -> str:
    name, description = (quoteattr(typeface.printable(text)) for text in (name, description))
    return f'<p:cNvPr id="0" name={name} descr={description}/>'


def _extent(box: Box) -> str:
    size = f'cx="{max(1, emu(box.width))}" cy="{max(1, emu(box.height))}"'
    return f'<a:off x="{emu(box.x)}" y="{emu(box.y)}"/><a:ext {size}/>'


def _outline(outline: Outline, corner: complex, paint: Paint) -> str:
    offsets = ((point - corner) * EMU_PER_POINT for point in outline.points)
    first, *rest = (f'<a:pt x="{offset.real:.0f}" y="{offset.imag:.0f}"/>' for offset in offsets)
    # An open outline is filled in SVG, but not by every program that opens slides.
    closed = outline.closed or (paint.fill and not paint.stroke)
    return (
        f"<a:moveTo>{first}</a:moveTo><a:lnTo>{'</a:lnTo><a:lnTo>'.join(rest)}</a:lnTo>"
        + "<a:close/>" * bool(closed)
    )


def _solid(code: str) -> Colour:
    return Colour(code.removeprefix("#").upper(), 1)


def _colour(colour: Colour) -> str:
    alpha = f'<a:alpha val="{round(colour.alpha * 100_000)}"/>' if colour.alpha < 1 else ""
    return f'<a:srgbClr val="{colour.hex}">{alpha}</a:srgbClr>'


def _fill(fill: Colour | Hatching | None) -> str:
    if isinstance(fill, Hatching):
        colours = f"<a:fgClr>{_colour(fill.front)}</a:fgClr><a:bgClr>{_colour(fill.back)}</a:bgClr>"
        return f'<a:pattFill prst="ltUpDiag">{colours}</a:pattFill>'
    return f"<a:solidFill>{_colour(fill)}</a:solidFill>" if fill else "<a:noFill/>"


def _line(paint: Paint) -> str:
    if not paint.stroke:
        return "<a:ln><a:noFill/></a:ln>"
    shares = [round(100_000 * dash / paint.width) for dash in paint.dashes]
    steps = "".join(
        f'<a:ds d="{on}" sp="{off}"/>' for on, off in zip(shares[::2], shares[1::2], strict=False)
    )
    dashes = f"<a:custDash>{steps}</a:custDash>" if steps else ""
    return (
        f'<a:ln w="{emu(paint.width)}" cap="flat">{_fill(paint.stroke)}{dashes}<a:miter lim="200000"/></a:ln>'
    )


def _angle(degrees: float) -> int:
    return round(degrees * 60_000) % (360 * 60_000)


def _type_size(points: float) -> int:
    return max(100, round(points * 10) * 10)


def _run(run: Run) -> str:
    style = (
        f'sz="{_type_size(run.size)}" b="{run.bold:d}" i="{run.italic:d}" baseline="{30_000 * run.raised}"'
    )
    text = escape(typeface.printable(run.text))
    return f"<a:r><a:rPr {style}>{_fill(run.colour)}{_FONT}</a:rPr><a:t>{text}</a:t></a:r>"


def _paragraph_end(size: float) -> str:
    return f'<a:endParaRPr sz="{_type_size(size)}"/>'


def _paragraph(properties: str, run: Run) -> str:
    return f"<a:p>{properties}{_run(run) if run.text else ''}{_paragraph_end(run.size)}</a:p>"


def _text_box(name: str, box: Box, degrees: float, flow: str, paragraphs: str) -> str:
    return (
        f'<p:sp><p:nvSpPr>{_named(name)}<p:cNvSpPr txBox="1"/><p:nvPr/></p:nvSpPr>'
        f'<p:spPr><a:xfrm rot="{_angle(degrees)}">{_extent(box)}</a:xfrm>{_RECTANGLE}<a:noFill/></p:spPr>'
        f"<p:txBody><a:bodyPr {flow} {_NO_INSETS}><a:noAutofit/></a:bodyPr>{paragraphs}</p:txBody></p:sp>"
    )


def _cell(grid: Grid, row: int, column: int) -> str:
    text = Run(grid.rows[row][column], grid.size, _solid(theme.INK), not row, False)
    paragraph = _paragraph(f'<a:pPr algn="{"r" if grid.right_aligned[column] else "l"}"/>', text)
    across, down = (emu(share * grid.size) for share in CELL_PADDING)
    top, bottom = (_fill(_solid(grid.rule(index))) for index in (row, row + 1))
    return (
        f"<a:tc><a:txBody><a:bodyPr/>{paragraph}</a:txBody>"
        f'<a:tcPr marL="{across}" marR="{across}" marT="{down}" marB="{down}">'
        '<a:lnL w="0"><a:noFill/></a:lnL><a:lnR w="0"><a:noFill/></a:lnR>'
        f'<a:lnT w="9525">{top}</a:lnT><a:lnB w="9525">{bottom}</a:lnB><a:noFill/></a:tcPr></a:tc>'
    )
