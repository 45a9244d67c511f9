"""Tables as a Word document, ruled as journals rule them."""

import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from xml.sax.saxutils import escape

import docx
import polars as pl
from docx.enum.section import WD_ORIENT
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import methods_paragraph, table_layout, typeface
from cohortlens.analytics.export.page import CELL_PADDING

MAX_ROWS, MAX_COLUMNS = 2000, 63
_TWIPS_PER_POINT = 20
_TYPE_SIZE = 9.0
_RULE = 'w:val="single" w:sz="6" w:color="000000"'


def write(result: Result, title: str, chosen: Mapping[str, pl.DataFrame], notes: Sequence[str]) -> bytes:
    document = _blank(landscape=any(table.width > 7 for table in chosen.values()))
    _paragraph(document, title, bold=True)
    _paragraph(document, result.footer)
    page = document.sections[0]
    room = (page.page_width - page.left_margin - page.right_margin) / Pt(1)
    for key, table in chosen.items():
        _paragraph(document, tables.heading(key), bold=True).paragraph_format.keep_with_next = True
        shown = table[:MAX_ROWS, :MAX_COLUMNS]
        document.element.body.sectPr.addprevious(parse_xml(_table(*tables.readable(shown), room)))
        cut = f"{shown.height:,} of {table.height:,} rows and {shown.width} of {table.width} columns."
        _paragraph(document, f"{cut} The Excel export has all." if shown.shape != table.shape else "")
    for note in notes:
        _paragraph(document, note)
    _paragraph(document, "Methods", bold=True)
    _paragraph(document, methods_paragraph.paragraph(result))
    document.save(file := io.BytesIO())
    return file.getvalue()


def _blank(landscape: bool) -> Any:
    document = docx.Document()
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Arial", Pt(10)
    page = document.sections[0]
    page.page_width, page.page_height = (Mm(297), Mm(210)) if landscape else (Mm(210), Mm(297))
    page.orientation = WD_ORIENT.LANDSCAPE if landscape else WD_ORIENT.PORTRAIT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    properties = document.core_properties
    properties.author, properties.comments = "CohortLens", ""
    properties.created = properties.modified = datetime.now(UTC)
    return document


def _paragraph(document: Any, text: str, bold: bool = False) -> Any:
    paragraph = document.add_paragraph()
    paragraph.add_run(typeface.printable(text)).bold = bold
    return paragraph


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], room: float) -> str:
    """As XML, since python-docx takes seconds to fill a few thousand cells."""
    size, points = table_layout.columns([headings, *rows], room, _TYPE_SIZE)
    widths = [round(width * _TWIPS_PER_POINT) for width in points]
    sides = ["right" if right else "left" for right in table_layout.right_aligned(rows, len(headings))]

    def row(cells: Sequence[str], is_heading: bool = False) -> str:
        rule = f"<w:tcBorders><w:bottom {_RULE}/></w:tcBorders>" * is_heading
        written = "".join(
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{rule}</w:tcPr><w:p><w:pPr>'
            f'<w:spacing w:before="30" w:after="30" w:line="240" w:lineRule="auto"/>'
            f'<w:jc w:val="{side}"/></w:pPr>'
            f'<w:r><w:rPr>{"<w:b/>" * is_heading}<w:sz w:val="{max(2, int(2 * size))}"/></w:rPr>'
            f'<w:t xml:space="preserve">{escape(typeface.printable(cell))}</w:t></w:r></w:p></w:tc>'
            for cell, width, side in zip(cells, widths, sides, strict=True)
        )
        return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * is_heading}</w:trPr>{written}</w:tr>"

    margin = f'w:w="{round(CELL_PADDING[0] * size * _TWIPS_PER_POINT)}" w:type="dxa"'
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f"<w:tbl {nsdecls('w')}><w:tblPr><w:tblBorders><w:top {_RULE}/><w:bottom {_RULE}/></w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/>'
        f"<w:tblCellMar><w:left {margin}/><w:right {margin}/></w:tblCellMar></w:tblPr>"
        f"<w:tblGrid>{grid}</w:tblGrid>{row(headings, True)}{''.join(map(row, rows))}</w:tbl>"
    )
