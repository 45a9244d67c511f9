"""Totals, statistics, legends and remarks under a table. A row goes only on evidence."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import legends
from cohortlens.data.readers.likeness import Column, number, tidy
from cohortlens.data.table import Table

_MOST_ROWS, _ROWS_COMPARED, _COLUMNS_COMPARED, _GLANCE = 60, 100, 40, 15
_TOTAL = (
    r"(grand |sub-?|sous-)?tota(l|le|ls|les|ux|al)|(zwischen)?summe|gesamt\w*|sum|suma|итого|всего|合计|合計"
)
# In other languages, the numbers themselves tell.
_SUMMARY = re.compile(
    rf"(?i)({_TOTAL}|mean|median[aoe]?|médiane?|average|avg|mittelwert|durchschnitt|moyenne|m[eé]dia|"
    r"promedio|gemiddelde|平均|std|stdev|standard (deviation|error)|count|range|variance|minimum|maximum)\b"
)
# These are also initials, names and genes.
_SHORT = re.compile(r"(?i)(n|s\.?d|sem?|min|max|iqr|q[13]|all|overall|missing|\d\d ?%)\.?( ?[:=(±].*)?")
_REMARK = re.compile(r"^[#*†‡§¹²(]|[:=©]|\S+ \S+ \S+|^\W+$|(?i:^(notes?|legend|key|source)$)")
_CODE = re.compile(r"\S*\d\S*")
_NAMED_LEGEND = re.compile(r"(?:^|[;,.|] ?)([^;,.|=:]*[^\W\d][^;,.|=:]*):\s*(?=[^;,:=]+=)")
_OF_STATUS = re.compile(r"(?i)status|event|dead|death|died|alive|vital|cens")


def without_footer(table: Table) -> Table:
    """The table without the rows that are no patients. A legend among them labels its column's codes."""
    if not (found := rows(table.frame)):
        return table
    remarks = [[tidy(cell) for cell in table.frame.row(index)] for index in found]
    counted = "1 row" if len(found) == 1 else f"{len(found):,} rows"
    text = f"Left out of {table.name}: {counted} of totals, statistics or remarks under the patients."
    kept = table.frame.filter(~pl.int_range(pl.len()).is_in(found))
    return with_remarks(
        replace(table, frame=kept, findings=(*table.findings, Finding("rows", text))), remarks
    )


def rows(frame: pl.DataFrame) -> list[int]:
    """The positions of the rows that are no patients."""
    if frame.height < 2 or frame.width < 2:
        return []
    frame = frame[:, :_COLUMNS_COMPARED]
    found = _subtotals(frame.to_series())
    # The rows to compare with lie above any footer.
    upper = frame.head(min(_ROWS_COMPARED, max(frame.height - _MOST_ROWS, (frame.height + 1) // 2)))
    # Most tables end in a patient, which a corner of them shows.
    corner = [Column(column) for column in upper[:_GLANCE, :_GLANCE]]
    last = _row(frame[:, :_GLANCE], frame.height - 1)
    if 0 in last and not corner[0].numbers and _is_plain(last, corner):
        return found
    columns = [Column(column) for column in upper]
    start = frame.height
    while start > max(1, frame.height - _MOST_ROWS) and not _is_plain(_row(frame, start - 1), columns):
        start -= 1
    is_under_footer, compared = False, 0
    for index in range(start, frame.height):
        body = frame.head(index).filter(~pl.int_range(pl.len()).is_in(found)) if found else frame.head(index)
        # A few more rows hardly change what the columns hold.
        if body.height > 1.25 * compared:
            columns = [Column(column) for column in body.gather_every(body.height // _ROWS_COMPARED or 1)]
            compared = body.height
        row = _row(frame, index)
        is_known = index in found or _is_of_a_group(row, frame, columns[0])
        if not is_known and _is_footer(row, body, columns, is_under_footer):
            found.append(index)
        is_under_footer = index in found
    return sorted(found)


def _row(frame: pl.DataFrame, index: int) -> dict[int, str]:
    return {at: text for at, cell in enumerate(frame.row(index)) if (text := tidy(cell))}


def _subtotals(first: pl.Series) -> list[int]:
    """Rows anywhere that are called a total, in a column of IDs."""
    if first.dtype != pl.String:
        return []
    found = first.str.contains(rf"(?i)^\s*({_TOTAL})\b").arg_true()
    if not 0 < len(found) < len(first) / 3:
        return []
    others = Column(first.set(first.is_in(first.gather(found).implode()).fill_null(True), None).head(1000))
    return found.to_list() if others.has_digits and others.is_unique else []


def _is_plain(row: dict[int, str], columns: Sequence[Column]) -> bool:
    """Whether a row is a patient's at first sight, which ends the search."""
    if not row or _SUMMARY.match(label := next(iter(row.values()))) or _SHORT.fullmatch(label):
        return False
    held = [at for at, text in row.items() if columns[at].holds(text)]
    if 2 * len(held) <= len(row):
        return False
    is_whole = len(row) == len(columns) == len({0, *held}) and (0 in held or _CODE.fullmatch(label))
    return any(not columns[at].numbers for at in held) or bool(
        is_whole and not any(_is_foreign(row[at], columns[at]) for at in held)
    )


def _is_of_a_group(row: dict[int, str], frame: pl.DataFrame, first: Column) -> bool:
    """In a table sorted by its first column, the last group's name is new too, but it recurs."""
    if len(row) < frame.width or first.is_unique or _SUMMARY.match(row[0]):
        return False
    return (frame.to_series().cast(pl.String) == row[0]).sum() > 1


def _is_foreign(text: str, column: Column) -> bool:
    """Whether a number is far above its column's, or a fraction among whole numbers."""
    value, known = number(text), column.numbers
    if value is None or len(known) < 5:
        return False
    return value > 2 * max(map(abs, known)) or (value % 1 != 0 and not any(other % 1 for other in known))


def _is_outside(text: str, column: Column) -> bool:
    return _is_foreign(text, column) or not min(column.numbers) <= (number(text) or 0) <= max(column.numbers)


def _is_footer(
    row: dict[int, str], body: pl.DataFrame, columns: Sequence[Column], is_under_footer: bool
) -> bool:
    if not row or body.is_empty():
        return False
    place, label = next(iter(row.items()))
    numbers = {at: text for at, text in row.items() if columns[at].numbers and number(text) is not None}
    held = [at for at, text in row.items() if at not in numbers and columns[at].holds(text)]
    is_name = place == 0 and columns[0].could_name(label)
    is_new = label.casefold() not in columns[place].distinct
    is_bare = not set(held) - {place}
    if is_new and _SUMMARY.match(label):
        # "Total mastectomy" only begins like one.
        is_word = _SUMMARY.fullmatch(label.rstrip(":")) or (is_under_footer and not is_name)
        if columns[place].has_digits or (is_bare and is_word):
            return True
    if is_new and is_bare and _SHORT.fullmatch(label):
        are_ids = columns[place].has_digits and all(re.search(r"\d", text) for text in columns[place].values)
        if is_under_footer or (are_ids and place not in held):
            return True
    if held:
        return is_under_footer and len(held) + len(numbers) < len(row) / 2 + 0.5 and 0 not in held
    if not numbers:
        is_worded = columns[0].has_digits and place == 0 and not _CODE.fullmatch(label)
        is_remark = any(_REMARK.search(text) for at, text in row.items() if at or not is_name)
        # A patient with an odd ID has values beside it.
        return (
            is_under_footer
            or (is_worded and len(row) == 1)
            or (is_remark and (is_worded or place > 0 or not is_name))
        )
    # Nothing of a patient's is left but numbers, perhaps with a label.
    has_id = 0 in numbers or is_name or (place == 0 and bool(_CODE.fullmatch(label)))
    if _is_statistic(numbers, body, columns, has_id):
        return True
    if has_id:
        return is_under_footer and len(numbers) == 1 < len(row)
    foreign = sum(_is_foreign(text, columns[at]) for at, text in numbers.items())
    lacks_words = any(c.is_full and not c.numbers and at not in row for at, c in enumerate(columns) if at)
    is_remark = place == 0 and bool(_REMARK.search(label)) and lacks_words
    return is_under_footer or is_remark or (foreign > 0 and lacks_words) or foreign == len(numbers) > 1


def _is_statistic(
    numbers: dict[int, str], body: pl.DataFrame, columns: Sequence[Column], has_id: bool
) -> bool:
    """Whether one statistic of the rows above gives all of these numbers, to the digits shown."""
    # A row that bears an ID needs two numbers that no patient could have.
    if has_id and sum(_is_outside(text, columns[at]) for at, text in numbers.items()) < 2:
        return False
    matches, telling = np.ones(8, dtype=bool), 0
    for at, text in numbers.items():
        written = body.to_series(at).cast(pl.String).str.strip_chars().str.replace(",", ".")
        known, value = written.cast(pl.Float64, strict=False).drop_nulls().to_numpy(), number(text) or 0.0
        if len(known) < (5 if has_id else 2):
            return False
        spread = known.std(ddof=1), known.std()
        statistics = np.array(
            [known.sum(), known.mean(), np.median(known), *spread, len(known), known.min(), known.max()]
        )
        shown = re.search(r"[.,](\d+)$", text)
        matches &= abs(statistics - value) <= 0.51 * 10.0 ** -min(len(shown[1]) if shown else 0, 6)
        if not matches.any():
            return False
        telling += _is_foreign(text, columns[at]) or (
            value not in known and not known.min() < value < known.max()
        )
    is_labelled = 0 not in numbers and not has_id and body.to_series().count() == body.height
    return telling >= (2 if has_id else 1) or (is_labelled and len(numbers) > 1)


def with_remarks(table: Table, remarks: list[list[str]]) -> Table:
    """Apply the legends among the rows above or below a table."""
    texts: dict[str, str] = {}
    findings = list(table.findings)
    for title, place, text in _legends_in(remarks):
        columns = _explained(table, title, place, text)
        if len(columns) == 1:
            texts[columns[0]] = f"{texts[columns[0]]}, {text}" if columns[0] in texts else text
        elif columns:
            doubt = f"The legend “{text}” beside {table.name} fits {listing(columns)}, so it was not applied."
            findings.append(Finding("doubt", doubt, tuple(columns)))
    return legends.with_text(replace(table, findings=tuple(findings)), texts)


def _legends_in(remarks: list[list[str]]) -> list[tuple[str, int, str]]:
    """Each legend, after the words that introduce it and the position of its cell."""
    found: list[tuple[str, int, str]] = []
    for row in remarks:
        title = ""
        for place, cell in enumerate(row):
            parts = [title, *_NAMED_LEGEND.split(cell)]
            for name, part in zip(parts[::2], parts[1::2], strict=True):
                words, text = legends.split(part)
                title = words or name
                if not text:
                    continue
                # A legend may run on with one code to a cell or a row.
                if found and text.count("=") == 1 and not title and _runs_on(found[-1][2], text):
                    found[-1] = (*found[-1][:2], f"{found[-1][2]}, {text}")
                else:
                    found.append((title, place, text))
                title = ""
    return found


def _runs_on(legend: str, text: str) -> bool:
    return any(len(both) == legend.count("=") + 1 for both in legends.readings(f"{legend}, {text}"))


def _explained(table: Table, title: str, place: int, text: str) -> list[str]:
    """The columns that a legend may be about: the one it names, the one it stands under, or any it fits."""
    frame = table.frame[:, :200]
    if title and (named := names.find(frame.columns, title)):
        return [named]
    fits = [
        column.name
        for column in frame
        if (legend := legends.fitting(column, text)) and len(legend) > 1 and legends.explains(column, legend)
    ]
    said = set(names.words(title).split())
    if named_in_part := [name for name in fits if said & set(names.words(name).split())]:
        return named_in_part
    if _OF_STATUS.search(f"{title} {text}"):
        return [name for name in fits if _OF_STATUS.search(name) or re.fullmatch(r"(?i)[a-z]{1,3}s", name)]
    # The second cell is where a legend goes beside the word "Legend".
    if place > 1 and table.frame.columns[place] in fits:
        return [table.frame.columns[place]]
    return [] if said - {"legend", "key", "note", "notes", "codes"} else fits
