"""SAS, SPSS and Stata files, with their variable and value labels."""

import mmap
from pathlib import Path

import polars as pl

from cohortlens.data import cells
from cohortlens.data.errors import InputError
from cohortlens.data.readers import grid
from cohortlens.data.table import Table

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
_XPORT_RECORD = 80


def read(path: Path) -> Table:
    import pyreadstat

    suffix = path.suffix.lower()
    try:
        frame, details = getattr(pyreadstat, READERS[suffix])(str(path), output_format="polars")
    except Exception as error:
        raise InputError(
            f"{path.name} could not be read ({error}). It may be cut short or of another kind."
        ) from error
    if suffix == ".xpt" and _ends_inside_a_row(path, sum(details.variable_storage_width.values())):
        raise InputError(f"{path.name} is cut short after {frame.height:,} rows. Copy or export it again.")
    levels = {}
    for name, meanings in details.variable_value_labels.items():
        coded = {
            str(code).removesuffix(".0"): " ".join(meaning.split()) for code, meaning in meanings.items()
        }
        codes = cells.text(frame[name])
        unlabelled = codes.filter(~codes.is_in(list(coded))).n_unique()
        if frame[name].dtype == pl.String or unlabelled <= len(coded):
            frame = frame.with_columns(codes.replace(coded))
            levels[name] = tuple(coded.values())
    labels = {name: label for name, label in details.column_names_to_labels.items() if label}
    frame.columns = grid.column_names(frame.columns)
    return Table(path.stem, frame, labels=labels, levels=levels)


def _ends_inside_a_row(path: Path, row_bytes: int) -> bool:
    """A SAS transport file states no count of rows, so a reader would take a part of it for the whole."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.rfind(b"HEADER RECORD*******OBS") + _XPORT_RECORD
        left_over = (len(content) - start) % max(row_bytes, 1)
        return bool(len(content) % _XPORT_RECORD or content[len(content) - left_over :].strip(b" \0"))
