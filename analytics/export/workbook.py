"""Tables as an Excel file. Polars writes the XML, since libraries that go cell by cell are far slower."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_uppercase
from xml.sax.saxutils import quoteattr

import polars as pl

from cohortlens.analytics import tables
from cohortlens.analytics.export.spreadsheets import flat
from cohortlens.data.errors import InputError

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_CELLS_AT_ONCE = 500_000
_EXCEL_DAY_OF_1970 = 25_569
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
# Places in the `cellXfs` below.
_PLAIN, _BOLD, _WRAPPED, _DATE = range(4)
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="4"><xf numFmtId="0" fontId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" xfId="0" applyFont="1" applyAlignment="1"><alignment vertical="top"/></xf>
<xf numFmtId="0" fontId="0" xfId="0" applyAlignment="1"><alignment wrapText="1"/></xf>
<xf numFmtId="164" fontId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""
_FROZEN_HEADING = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)
# Excel writes what XML forbids as _xHHHH_.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}


def write(chosen: Mapping[str, pl.DataFrame], about: Iterable[tuple[str, str]]) -> bytes:
    """A sheet for each table, and one about them. Text is only ever text, so no cell is a formula."""
    if any(table.height > _MAX_ROWS or table.width > _MAX_COLUMNS for table in chosen.values()):
        raise InputError("That table is larger than an Excel sheet. Export it as CSV.")
    notes = _rows(pl.DataFrame(list(about), orient="row"), 1, (_BOLD, _WRAPPED))
    sheets = [*(_table(flat(table)) for table in chosen.values()), _sheet("", (12, 110), notes)]
    # A sheet of over 2 GB must be announced before it is written.
    is_huge = any(table.height * table.width > 10**7 for table in chosen.values())
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in _index([*_sheet_names(chosen), "About"]).items():
            archive.writestr(name, content)
        for number, sheet in enumerate(sheets, start=1):
            with archive.open(f"xl/worksheets/sheet{number}.xml", "w", force_zip64=is_huge) as part:
                part.writelines(piece.encode() for piece in sheet)
    return file.getvalue()


def _index(names: list[str]) -> dict[str, str]:
    """The parts of the file that say where its sheets are."""
    numbered = list(enumerate(names, start=1))
    parts = {f"worksheets/sheet{number}.xml": "worksheet" for number, _ in numbered} | {
        "styles.xml": "styles"
    }
    types = "".join(
        f'<Override PartName="/xl/{part}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
        for part, kind in {"workbook.xml": "sheet.main", **parts}.items()
    )
    sheets = "".join(f'<sheet name={quoteattr(name)} sheetId="{n}" r:id="rId{n}"/>' for n, name in numbered)
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f"{types}</Types>",
        "_rels/.rels": _relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _relationships(parts),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIPS}"><bookViews><workbookView/>'
        f"</bookViews><sheets>{sheets}</sheets></workbook>",
        "xl/styles.xml": _STYLES,
    }


def _relationships(kinds: Mapping[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIPS}/{kind}" Target="{part}"/>'
        for number, (part, kind) in enumerate(kinds.items(), start=1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def _sheet_names(keys: Iterable[str]) -> list[str]:
    names: list[str] = []
    for key in keys:
        name = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", tables.heading(key))[:27].strip()
        taken = name.casefold() in {"", "about", "history", *(other.casefold() for other in names)}
        names.append(f"{name} {len(names) + 1}" if taken else name)
    return names


def _table(table: pl.DataFrame) -> Iterator[str]:
    if not table.width:
        return _sheet("", ())
    heading = _rows(pl.DataFrame([table.columns], orient="row"), 1, [_BOLD] * table.width)
    body = _rows(table, 2, [_PLAIN] * table.width)
    return _sheet(_FROZEN_HEADING, map(_width, table), heading, body)


def _width(column: pl.Series) -> int:
    longest = max(len(str(value)) for value in (column.name, *column.head(200)))
    return min(longest, max(12, len(column.name)) if column.dtype.is_float() else 60) + 2


def _sheet(views: str, widths: Iterable[int], *blocks: Iterator[str]) -> Iterator[str]:
    columns = "".join(
        f'<col min="{n}" max="{n}" width="{width}" customWidth="1"/>'
        for n, width in enumerate(widths, start=1)
    )
    yield f"<worksheet {_MAIN}>{views}{columns and f'<cols>{columns}</cols>'}<sheetData>"
    for block in blocks:
        yield from block
    yield "</sheetData></worksheet>"


def _rows(table: pl.DataFrame, first: int, styles: Iterable[int]) -> Iterator[str]:
    row = pl.col("row")
    cells = [
        pl.concat_str(
            pl.lit(f'<c r="{_letters(index)}'), row, pl.lit('" '), _cell(pl.nth(index), dtype, style)
        )
        for index, (dtype, style) in enumerate(zip(table.dtypes, styles, strict=True))
    ]
    whole = pl.concat_str(pl.format('<row r="{}">', row), *cells, pl.lit("</row>"), ignore_nulls=True)
    numbered = table.select(pl.nth(index).alias(str(index)) for index in range(table.width))
    numbered = numbered.with_columns(row=pl.int_range(first, first + table.height).cast(pl.String))
    for piece in numbered.iter_slices(_CELLS_AT_ONCE // numbered.width):
        yield piece.select(whole.str.join()).item()


def _cell(values: pl.Expr, dtype: pl.DataType, style: int) -> pl.Expr:
    """The rest of a cell's element, after its place. Null for an empty cell."""
    if dtype in (pl.Date, pl.Datetime):
        days = values.dt.epoch("ms") / 86_400_000 + _EXCEL_DAY_OF_1970
        return pl.format(f's="{_DATE}"><v>{{}}</v></c>', days)
    if dtype == pl.Boolean:
        return pl.format('t="b"><v>{}</v></c>', values.cast(pl.UInt8))
    if dtype.is_numeric():
        number = pl.format("><v>{}</v></c>", values)
        # Excel has no infinity.
        return pl.when(values.cast(pl.Float64).is_infinite()).then(_text(values, style)).otherwise(number)
    return _text(values, style)


def _text(values: pl.Expr, style: int) -> pl.Expr:
    words = values.cast(pl.String).str.head(_MAX_CHARACTERS).str.replace_all("_x[[:xdigit:]]{4}_", "_x005F$0")
    opening = f's="{style}" t="inlineStr"><is><t xml:space="preserve">'
    return pl.format(opening + "{}</t></is></c>", words.str.replace_many(_ESCAPES))


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index > 25 else "") + ascii_uppercase[index % 26]
