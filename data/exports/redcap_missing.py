"""What is missing in a REDCap export: its missing-data codes, and the boxes of forms never filled in."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.table import Table
from cohortlens.data.values import cells

_CODES = ("NI", "UNK", "NASK", "ASKU", "NAV", "NAVU")
# These are missing only among numbers or choices: MSK is also a hospital, and INV an invasive tumor.
_AMBIGUOUS = ("INV", "MSK", "NP", "QS", "QI", "TRC", "UNC", "DER", "PINF", "NINF", "OTH")
_BOX = re.compile(r"(.+?)___(.+)|(.+) \(choice=(.*)\)")
_STATUS = re.compile(r"(?i)(.+)_complete|complete\?( \(\d+\))?")
_UNCHECKED = ["0", "No", "Unchecked"]
_MOST_COLUMNS = 5000
Field = dict[str, str]


def blanked(table: Table, fields: list[Field]) -> Table:
    if table.frame.width > _MOST_COLUMNS:
        return table
    columns, findings = table.frame.to_dict(), list(table.findings)
    boxes = {name: match for name in columns if (match := _BOX.fullmatch(name))}
    unfilled = []
    for status, form in _forms(table, fields):
        ticks = [name for name in form if name in boxes]
        # Without its status, a form of boxes alone cannot show whether it was opened.
        if not ticks or not (status or len(form) > len(ticks)):
            continue
        signs = [_is_unchecked(columns[c]) if c in boxes else cells.text(columns[c]).is_null() for c in form]
        signs += [cells.codes(columns[status]).is_in(["0", "Incomplete"]).fill_null(True)] if status else []
        if (is_blank := pl.select(pl.all_horizontal(signs)).to_series()).any():
            unfilled += [name for name in ticks if columns[name].filter(is_blank).count()]
            columns |= {name: columns[name].set(is_blank, None) for name in ticks}
    if unfilled:
        findings.append(
            Finding("missing", "The boxes of a form that was never filled in are missing.", tuple(unfilled))
        )
    coded = _without_codes(columns, boxes, table)
    if coded:
        text = f"REDCap's missing-data codes, such as UNK and NASK, count as missing in {listing(coded)}."
        findings.append(Finding("missing", text, tuple(coded)))
    return replace(table, frame=pl.DataFrame(columns), findings=tuple(findings))


def _is_unchecked(box: pl.Series) -> pl.Series:
    return cells.codes(box).is_in(_UNCHECKED).fill_null(True)


def _forms(table: Table, fields: list[Field]) -> Iterator[tuple[str | None, list[str]]]:
    """Each form's status and the columns that people fill in. An export puts the status after them."""
    known = {field["name"].casefold(): field for field in fields if field["form"]}
    forms: dict[str, list[str]] = {}
    statuses, loose = {}, list[str]()
    for name in table.frame.columns[1:]:
        field = known.get(name.casefold().partition("___")[0])
        if field:
            forms.setdefault(field["form"], []).extend([name] * (field["type"] != "calc"))
        elif status := _STATUS.fullmatch(name):
            form = (status[1] or name).casefold()
            statuses[form] = name
            forms.setdefault(form, loose)
            loose = []
        elif not re.match(r"redcap |(event name|repeat inst\w+|data access group)$", names.words(name)):
            loose.append(name)
    return ((statuses.get(form), columns) for form, columns in forms.items())


def _without_codes(columns: dict[str, pl.Series], boxes: dict[str, re.Match[str]], table: Table) -> list[str]:
    """Blank the codes in place, and name the columns that had any."""
    every, coded = (*_CODES, *_AMBIGUOUS), []
    for name, column in list(columns.items())[1:]:
        if name in boxes:
            # A checkbox field gets one more box for each code. The dictionary labels only its real choices.
            field, choice = boxes[name][1] or boxes[name][3], boxes[name][2] or boxes[name][4]
            codes = every if any(other in table.labels for other in boxes) else _CODES
            if choice.upper() in codes and name not in table.labels:
                is_coded = ~_is_unchecked(columns.pop(name))
                own = [c for c, box in boxes.items() if field in (box[1], box[3]) and c in columns]
                columns |= {c: columns[c].set(is_coded, None) for c in own}
                coded += own * is_coded.any()
        elif column.dtype == pl.String:
            written = column.drop_nulls().unique()
            code = written.str.extract(r"(?:^|\()([A-Z]{2,4})\)?$")
            rest = written.filter(~code.is_in(every).fill_null(False))
            is_strict = name in table.levels or (len(rest) > 0 and rest.str.contains(r"^[-\d]").all())
            found = written.filter(
                code.is_in(every if is_strict else _CODES) & ~written.is_in(table.levels.get(name, ()))
            )
            if len(found):
                columns[name] = column.replace(found, [None])
                coded.append(name)
    return [name for name in dict.fromkeys(coded) if name in columns]
