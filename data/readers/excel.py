"""Excel and OpenDocument workbooks: a Table for each sheet."""

from collections.abc import Sequence
from pathlib import Path

import fastexcel

from cohortlens.data.readers import grid
from cohortlens.data.table import Table

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read(path: Path, sheets: Sequence[str]) -> list[Table]:
    workbook = fastexcel.read_excel(path)
    wanted = {sheet.casefold() for sheet in sheets}
    tables = []
    for name in workbook.sheet_names:
        if wanted and name.casefold() not in wanted:
            continue
        cells = workbook.load_sheet(name, header_row=None, dtypes="string").to_polars()
        if cells.height > 1:
            top = grid.header_row(cells.head(grid.ROWS_SEARCHED).rows())
            frame = cells.slice(top + 1)
            frame.columns = grid.column_names(cells.row(top))
            tables.append(Table(name, grid.without_blanks(frame)))
    return tables
