"""Excel and OpenDocument workbooks: a Table for each sheet."""

import re
import zipfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import fastexcel

from cohortlens.data import limits
from cohortlens.data.errors import InputError
from cohortlens.data.readers import footers, grid, headers, remarks
from cohortlens.data.table import Table

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_COMMENTS = 200


def read(path: Path, sheets: Sequence[str]) -> list[Table]:
    """The named sheets, or else all that are visible."""
    try:
        _check_expansion(path)
        workbook = fastexcel.read_excel(path)
        wanted = {sheet.casefold() for sheet in sheets}
        chosen = [name for name in workbook.sheet_names if not wanted or name.casefold() in wanted]
        loaded = (workbook.load_sheet(name, header_row=None, dtypes="string") for name in chosen)
        tables = [
            _table(sheet) for sheet in loaded if sheet.height > 1 and (wanted or sheet.visible == "visible")
        ]
        if comments := _comments(path):
            tables = [footers.with_remarks(table, comments) for table in tables]
        return tables if wanted else remarks.without_remarks(tables)
    except InputError:
        raise
    # Damage surfaces as errors of zip, zlib, XML and the reader itself.
    except Exception as error:
        raise InputError(
            f"{path.name} could not be opened as a workbook. It may be cut short, or protected by a password."
        ) from error


def sheet_names(path: Path) -> list[str]:
    return fastexcel.read_excel(path).sheet_names


def _table(sheet: fastexcel.ExcelSheet) -> Table:
    cells = sheet.to_polars()
    rows = cells.head(headers.ROWS_SEARCHED).rows()
    top = headers.main_row(rows)
    header = headers.read(rows[:top], rows[top], rows[top + 1 :])
    frame = cells.slice(top + 1 + header.rows_below)
    frame.columns = grid.column_names(header.cells)
    return grid.table(sheet.name, frame, header, {"sheet": sheet.name})


def _comments(path: Path) -> list[list[str]]:
    """A header's comment often holds its column's legend."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as package:
        parts = [
            package.read(name) for name in package.namelist() if re.fullmatch(r"xl/comments.*\.xml", name)
        ]
    found = (comment for part in parts for comment in ElementTree.fromstring(part).iterfind(".//{*}comment"))
    return [[" ".join("".join(comment.itertext()).split())] for comment in islice(found, _MOST_COMMENTS)]


def _check_expansion(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as package:
        limits.check_size(path.name, sum(part.file_size for part in package.infolist()), limits.FILE_BYTES)
        for part in package.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                with package.open(part) as sheet:
                    corner = re.search(
                        r'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096).decode("latin-1")
                    )
                if corner:
                    width = sum(
                        26**place * (ord(letter) - 64) for place, letter in enumerate(corner[1][::-1])
                    )
                    limits.check_count(
                        f"A sheet of {path.name}", width * int(corner[2]), limits.SHEET_CELLS, "cells"
                    )
