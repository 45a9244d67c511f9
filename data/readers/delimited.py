"""CSV, TSV and their relatives."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cohortlens.data import limits
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.readers import footers, grid, headers, maf
from cohortlens.data.table import WIDE, Table

_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 500_000
_MISSING_NUMBERS = {"NA", "NaN", "nan", "N/A", "#N/A", ".", "null"}
_NUMBER = re.compile(r"-?(\d|[1-9]\d+)?(\.\d*)?([eE][-+]?\d+)?|NA|NaN|nan|#?N/A|null")
_Schema = dict[str, type[pl.DataType]]


@dataclass(frozen=True)
class _Layout:
    separator: str
    quoted: bool
    columns: list[str]
    # How many lines come before the first patient, the header included.
    lines_above: int
    header: headers.Header
    first_rows: list[list[str]]


def read(content: bytes, file_name: str, name: str) -> Table:
    content = maf.with_whole_header(utf8(content, file_name))
    try:
        layout = _layout(content, file_name)
        frame = _read_regular(content, layout)
        frame, notes = (frame, []) if frame is not None else _read_by_line(content, layout, file_name)
    except csv.Error as error:
        raise InputError(
            f"{file_name} is not a table: {error}. Look for a quote that is never closed."
        ) from error
    table = grid.table(name, frame, layout.header, {"separator": layout.separator})
    return replace(table, notes=(*notes, *table.notes))


def utf8(content: bytes, file_name: str) -> bytes:
    """Text in UTF-8, with one kind of line ending."""
    import charset_normalizer

    # With next to nothing to weigh, the first encoding that fits wins. Weighing takes “−” for Windows-1252.
    text = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=float("inf"), cp_isolation=_ENCODINGS
    ).best()
    if text is None or b"\0" in (content := text.output()):
        raise InputError(f"{file_name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _layout(content: bytes, file_name: str) -> _Layout:
    stream, lines = io.BytesIO(content), list[str]()
    while len(lines) < headers.ROWS_SEARCHED and (stream.tell() < _SAMPLE_BYTES or len(lines) < 8):
        if not (line := stream.readline()):
            break
        limits.check_count(file_name, max(map(line.count, _SEPARATORS.encode())), limits.COLUMNS, "columns")
        lines.append(line.decode())
    if not any(line.strip() for line in lines):
        raise InputError(f"{file_name} is empty.")
    if (
        lines[0]
        .lstrip()
        .startswith(
            ("<!", "<html", "<?xml", "{", "[{", "%PDF", "version https://git-lfs", "##fileformat=VCF")
        )
    ):
        raise InputError(
            f"{file_name}, line 1: “{lines[0].strip()[:30]}” does not begin a table of patients or a MAF."
        )
    separator = max(_SEPARATORS, key=lambda mark: _regularity(lines, mark))
    if not _regularity(lines, separator)[0] and _regularity(lines, " ")[0] == len(lines) > 2:
        separator = " "
    # Tab-separated files often hold quotes as plain characters.
    quoted = separator != "\t" or (b'"' in content and bool(re.search(rb'(?m)(^|\t)"[^\t]*"(\t|$)', content)))
    rows = list(_rows(iter(lines), separator, quoted))
    top = headers.main_row([row for _, row in rows])
    main, below = rows[top][1], [(line, row) for line, row in rows[top + 1 :] if any(row)]
    body = [row for _, row in below]
    # R leaves the row names' column out of the header.
    if body and all(len(row) == len(main) + 1 and row[-1] for row in body):
        main = ["", *main]
    header = headers.read([row for _, row in rows[:top]], main, body)
    lines_above = below[header.rows_below - 1][0] if header.rows_below else rows[top][0]
    columns = grid.column_names(header.cells)
    return _Layout(separator, quoted, columns, lines_above, header, body[header.rows_below :])


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines this separator cuts into the same number of cells, and that number."""
    widths = Counter(re.sub(r'"[^"]*"', "", line).count(separator) for line in lines)
    return max(((count, width) for width, count in widths.items() if width), default=(0, 0))


def _rows(lines: Iterator[str], separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line that it ends on."""
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=separator != "\t")  # type: ignore[arg-type]
    return ((reader.line_num, row) for row in reader)


def _read_regular(content: bytes, layout: _Layout) -> pl.DataFrame | None:
    """The fast way, for files with one complete row on each line. None for any other."""
    rows = _count(content, "\n") + (not content.endswith(b"\n")) - layout.lines_above
    if not layout.first_rows or any(len(row) != len(layout.columns) for row in layout.first_rows):
        return None
    if layout.quoted and b'"' in content and f'{layout.separator} "'.encode() in content:
        return None
    kept = maf.columns_worth_reading(layout.columns)
    for schema, missing in _typings(layout):
        try:
            frame = pl.read_csv(
                content,
                has_header=False,
                skip_lines=layout.lines_above,
                separator=layout.separator,
                quote_char='"' if layout.quoted else None,
                schema=schema,
                columns=[layout.columns.index(name) for name in kept] if kept else None,
                null_values=sorted(missing) or None,
            )
        except pl.exceptions.PolarsError:
            continue
        if kept or frame.to_series(-1).has_nulls():
            separators = _count(content, layout.separator, _start(content, layout))
            if separators != rows * (len(schema) - 1):
                return None
        return frame if frame.height == rows else None
    return None


def _count(content: bytes, mark: str, start: int = 0) -> int:
    """Four times as fast as bytes.count."""
    codes, step = np.frombuffer(content, np.uint8), 2**18
    return sum(
        int(np.count_nonzero(codes[at : at + step] == ord(mark))) for at in range(start, len(codes), step)
    )


def _start(content: bytes, layout: _Layout) -> int:
    return sum(map(len, itertools.islice(io.BytesIO(content), layout.lines_above)))


def _typings(layout: _Layout) -> Iterator[tuple[_Schema, set[str]]]:
    """Types and missing marks to try: text, which keeps 001, except for the numbers of a wide table."""
    as_text: _Schema = dict.fromkeys(layout.columns, pl.String)
    if len(as_text) >= WIDE and not maf.columns_worth_reading(layout.columns):
        keys = (layout.columns[0], names.patient_column(layout.columns), names.sample_column(layout.columns))
        numbers: _Schema = {
            name: pl.Float64
            for name, *cells in zip(layout.columns, *layout.first_rows, strict=True)
            if name not in keys and all(map(_NUMBER.fullmatch, cells))
        }
        # Every cell is compared with every mark, so those that the first rows show are tried alone first.
        yield as_text | numbers, _MISSING_NUMBERS.intersection(itertools.chain(*layout.first_rows))
        yield as_text | numbers, _MISSING_NUMBERS
    yield as_text, set()


def _read_by_line(content: bytes, layout: _Layout, file_name: str) -> tuple[pl.DataFrame, list[str]]:
    """Reads what is irregular but plain, and names the line of whatever is not."""
    rows: list[list[str | None]] = []
    width, short, long, last = len(layout.columns), [], [], 0
    body = content[_start(content, layout) :].decode()
    kept = maf.columns_worth_reading(layout.columns) or layout.columns
    positions = [
        position for position, name in enumerate(layout.columns) if len(kept) == width or name in kept
    ]
    # The extra line stays a row of its own unless a quote was left open.
    for line, row in _rows(itertools.chain(io.StringIO(body), ["\0"]), layout.separator, layout.quoted):
        place, last = f"{file_name}, line {last + layout.lines_above + 1}", line
        if row and row[-1].endswith("\0"):
            if row != ["\0"]:
                raise InputError(f"{place}: a quote opens here and never closes.")
            break
        if any(cell.strip() for cell in row[width:]):
            long.append((f"{place}: {len(row)} cells under a header of {width}", len(rows)))
            row[width - 1] = layout.separator.join(row[width - 1 :])
        if len(row) < width and sum(map(bool, row)) > 1:
            short.append((f"{place}: {len(row)} cells under a header of {width}", len(rows)))
        if any(row):
            row += [""] * (width - len(row))
            rows.append([row[position] or None for position in positions])
    frame = pl.DataFrame(
        rows, schema={layout.columns[position]: pl.String for position in positions}, orient="row"
    )
    # A remark under the table has as many cells as it likes.
    footer = set(footers.rows(frame)) if short or long else set()
    short, long = ([(place, row) for place, row in odd if row not in footer] for odd in (short, long))
    if long:
        raise InputError(f"{long[0][0]}. Put quotes around values that hold {layout.separator!r}.")
    if not short:
        return frame, []
    if len(short) == 1 and short[0][1] == len(rows) - 1:
        raise InputError(f"{short[0][0]}. The file seems to be cut short; copy or export it again.")
    if layout.separator != "\t" and (len(short) < 3 or f"{layout.separator}\n" in body):
        raise InputError(f"{short[0][0]}, so the values cannot be matched to columns. Add the missing cells.")
    return frame, [f"{short[0][0]}. {len(short):,} rows end early, and their last cells count as missing."]
