"""Tables as CSV and Excel, at full precision. No text from the data is ever taken for a formula."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from cohortlens.analytics.core import tables
from cohortlens.data.errors import InputError

_MAX_ROWS, _MAX_COLUMNS = 1_048_575, 16_384
_MAX_CHARACTERS = 32_767
_CUT = "… [too long for Excel: export as CSV for the whole text]"
_FORMULA = r"^\s*[=+\-@]"
# A number, or a lone sign as in "ER +", computes nothing.
_HARMLESS = r"^([+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?%?)$"


def as_csv(table: pl.DataFrame) -> bytes:
    """With the byte-order mark by which Excel knows UTF-8, where the text needs one."""
    table = _flat(table)
    texts = [_as_text(column) for column in table if column.dtype == pl.String]
    table = table.with_columns(texts)
    table.columns = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    text = table.write_csv()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def as_workbook(sheets: Mapping[str, pl.DataFrame], about: Iterable[tuple[str, str]]) -> bytes:
    import xlsxwriter

    plain = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True, **plain}) as workbook:
        bold = workbook.add_format({"bold": True, "valign": "top"})
        wrapped = workbook.add_format({"text_wrap": True})
        for name, table in zip(_sheet_names(sheets), sheets.values(), strict=True):
            _fill(_sheet(workbook, name), _flat(table), bold)
        sheet = _sheet(workbook, "About")
        sheet.set_column(0, 0, 12, bold)
        sheet.set_column(1, 1, 110, wrapped)
        for index, row in enumerate(about):
            sheet.write_row(index, 0, row)
    return file.getvalue()


def _sheet(workbook: Any, name: str) -> Any:
    sheet = workbook.add_worksheet(name)
    # Otherwise text such as "{=1+1}" would be written as an array formula.
    sheet.add_write_handler(str, _write_text)
    return sheet


def _write_text(sheet: Any, row: int, column: int, words: str, *style: Any) -> Any:
    """XlsxWriter gives up on a row or column at a cell that is too long. Excel counts UTF-16 units."""
    if len(words) > _MAX_CHARACTERS // 2 and len(units := words.encode("utf-16-le")) > 2 * _MAX_CHARACTERS:
        words = units[: 2 * (_MAX_CHARACTERS - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    return sheet.write_string(row, column, words, *style)


def _fill(sheet: Any, table: pl.DataFrame, bold: Any) -> None:
    if table.height > _MAX_ROWS or table.width > _MAX_COLUMNS:
        raise InputError("That table is larger than an Excel sheet. Export it as CSV.")
    sheet.write_row(0, 0, table.columns, bold)
    sheet.freeze_panes(1, 0)
    for index, column in enumerate(table):
        values = column.to_list()
        if column.dtype.is_float() and column.is_infinite().any():
            values = [str(value) if value and abs(value) == float("inf") else value for value in values]
        sheet.write_column(1, index, values)
        longest = max(len(str(value)) for value in (column.name, *values[:200]))
        sheet.set_column(
            index, index, min(longest, max(12, len(column.name)) if column.dtype.is_float() else 60) + 2
        )


def _sheet_names(keys: Iterable[str]) -> list[str]:
    names: list[str] = []
    for key in keys:
        name = re.sub(r"[\[\]:*?/\\']", " ", tables.heading(key))[:27].strip()
        taken = name.casefold() in {"", "about", "history", *(other.casefold() for other in names)}
        names.append(f"{name} {len(names) + 1}" if taken else name)
    return names


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    def flat(column: pl.Series) -> pl.Series:
        if column.dtype == pl.List:
            return column.cast(pl.List(pl.String)).list.join("; ")
        if column.dtype.is_float():
            return column.fill_nan(None)
        return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column

    return pl.DataFrame([flat(column) for column in table])


def _as_text(column: pl.Series) -> pl.Series:
    """An apostrophe goes before what a spreadsheet would run."""
    risky = column.str.contains(_FORMULA) & ~column.str.contains(_HARMLESS)
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
