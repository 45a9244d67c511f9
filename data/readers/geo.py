"""A GEO series matrix: each sample's characteristics, and then a table of values."""

import csv
import re
from dataclasses import replace

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.readers import delimited, grid
from cohortlens.data.table import Table

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
_DESCRIBING = ("title", "source_name_ch1", "platform_id")


def is_series_matrix(content: bytes) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*"?!(Series|Sample)_', content))


def read(content: bytes, file_name: str, name: str) -> list[Table]:
    about, _, rest = delimited.utf8(content, file_name).partition(_BEGIN)
    values, end, _ = rest.partition(_END)
    lines = (line for line in about.decode().split("\n") if line.lstrip('"').startswith("!Sample_"))
    rows = [(row[0].removeprefix("!Sample_"), row[1:]) for row in csv.reader(lines, delimiter="\t")]
    accessions = dict(rows).get("geo_accession")
    if not (end and accessions):
        raise InputError(f"{file_name} is not a whole series matrix. Download it again.")
    samples = Table(name, _samples(accessions, rows), "patients", hints={"series": "GEO"})
    values = values.partition(b"\n")[2].rstrip(b'"\n')
    # A sequencing series keeps its values in supplementary files.
    if b"\n" not in values:
        return [samples]
    matrix = delimited.read(values + b'"' * (values.count(b'"') % 2), file_name, f"{name} values")
    return [samples, replace(matrix, shape="matrix", hints={**matrix.hints, "block": "expression"})]


def _samples(accessions: list[str], rows: list[tuple[str, list[str]]]) -> pl.DataFrame:
    """A characteristic goes by the tag in its own cell: a sample that lacks one has the rest a row higher."""
    columns: dict[str, list[str | None]] = {}
    spellings: dict[str, str] = {}
    for field, row in rows:
        if field in _DESCRIBING and len(set(row)) > 1 and len(row) == len(accessions):
            columns[field.removesuffix("_ch1")] = [cell or None for cell in row]
        for at, cell in enumerate(row[: len(accessions)] if field.startswith("characteristics") else ()):
            for tag, value in _tagged(cell):
                tag += "" if field.endswith("ch1") else f" ({field[-3:]})"
                column = columns.setdefault(
                    spellings.setdefault(tag.casefold(), tag), [None] * len(accessions)
                )
                column[at] = value if column[at] in (None, value) else f"{column[at]}; {value}"
    titles = grid.column_names(["sample_id", *columns])
    return pl.DataFrame([accessions, *columns.values()], dict.fromkeys(titles, pl.String), orient="col")


def _tagged(cell: str) -> list[tuple[str, str]]:
    """Older series put several tags in one cell. A tag may hold a legend, as in "event (1: dead): 0"."""
    parts = re.split(r"[;,] ?(?=[^\W\d][^:;,()]*: )(?![^(]*\))", cell)
    found = (re.fullmatch(r"((?:\([^()]*\)|[^:(])+):(.*)|([^=]+)=(.*)", part) for part in parts)
    return [
        ((match[1] or match[3]).strip(), (match[2] or match[4] or "").strip())
        if match
        else ("characteristics", part)
        for part, match in zip(parts, found, strict=True)
        if part.strip()
    ]
