"""Sheets that explain a workbook, such as a legend or a list of its columns, and hold no patients."""

import re
from dataclasses import replace

import polars as pl

from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import legends
from cohortlens.data.readers.likeness import Column, tidy
from cohortlens.data.table import Table

_TITLE = re.compile(
    r"(?i)legend|explanation|code ?book|dictionary|read ?me|abbreviation|glossary|instruction"
)
_MOST_ROWS = 500


def without_remarks(sheets: list[Table]) -> list[Table]:
    """The other sheets, with the codes that a legend gives them."""
    remarks = [sheet for sheet in sheets if _explains(sheet, [s for s in sheets if s is not sheet])]
    kept = [sheet for sheet in sheets if sheet not in remarks]
    if not (remarks and kept):
        return sheets
    rows = [
        [tidy(cell) for cell in row]
        for sheet in remarks
        for row in (sheet.frame.columns, *sheet.frame.rows())
    ]
    kept = [_decoded(sheet, rows) for sheet in kept]
    text = f"These sheets explain the others and hold no patients: {listing(s.name for s in remarks)}."
    return [replace(kept[0], findings=(*kept[0].findings, Finding("rows", text))), *kept[1:]]


def _explains(sheet: Table, others: list[Table]) -> bool:
    frame = sheet.frame
    # REDCap's dictionary has a reader of its own.
    if not others or frame.height > _MOST_ROWS or names.find(frame.columns, "Field Type"):
        return False
    key = names.patient_column(frame.columns) or names.sample_column(frame.columns)
    if key and Column(frame[key]).has_digits:
        return False
    if _TITLE.search(sheet.name):
        return True
    columns = [Column(column) for column in frame[:, :200]]
    has_prose = any(text.count(" ") >= 5 for column in columns for text in column.values)
    if not has_prose or any(column.numbers for column in columns):
        return False
    keys = {text for other in others for column in other.frame[:1000, :2] for text in Column(column).values}
    return not any(keys & column.distinct for column in columns[:2])


def _decoded(sheet: Table, rows: list[list[str]]) -> Table:
    """A row may give a column's name and then its legend, or an abbreviation and then "not collected"."""
    texts, absent = dict[str, str](), dict[str, str]()
    name = None
    for row in rows:
        written = [text for cell in row if (text := legends.split(cell)[1])]
        # Codes may follow their variable, one to a row, each with its meaning in the next cell.
        is_further = not row[0] or (bool(written) and not legends.split(row[0])[0])
        name = next((cell for cell in row[:2] if cell in sheet.frame.columns), name if is_further else None)
        if not written and len(last := [*filter(None, row)][-2:]) == 2 and re.fullmatch(r"-?\d+", last[0]):
            written = ["=".join(last)]
        if name and len(written) == 1 and name not in sheet.levels:
            texts[name] = f"{texts[name]}, {written[0]}" if name in texts else written[0]
        if len(row) > 1 and re.fullmatch("[A-Z]{2,4}", row[0]) and legends.means_no_answer(row[1]):
            absent[row[0]] = row[1]
    texts = {name: text for name, text in texts.items() if legends.fitting(sheet.frame[name], text)}
    coded = [c.name for c in sheet.frame if absent and c.dtype == pl.String and c.is_in(list(absent)).any()]
    return legends.with_text(legends.with_legends(sheet, dict.fromkeys(coded, absent)), texts)
