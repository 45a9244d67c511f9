"""SAS, SPSS and Stata files, with their variable and value labels."""

import mmap
import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.readers import grid
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.levels import UNKNOWN

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
_XPORT_RECORD = 80
_NO_ANSWER = re.compile(r"\b(unknown|missing|refused|declined|no answer|n/a|(don.?t|do not) know)\b")


def read(path: Path) -> Table:
    import pyreadstat

    suffix = path.suffix.lower()
    try:
        frame, details = getattr(pyreadstat, READERS[suffix])(str(path), output_format="polars")
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} holds text that is not UTF-8. Export it again in UTF-8.") from error
    except Exception as error:
        raise InputError(
            f"{path.name} could not be read ({error}). It may be cut short or of another kind."
        ) from error
    if suffix == ".xpt" and _ends_inside_a_row(path, sum(details.variable_storage_width.values())):
        raise InputError(f"{path.name} is cut short after {frame.height:,} rows. Copy or export it again.")
    # Stata's usual type for numbers, which the reader widens.
    frame = frame.cast(
        {
            c: pl.Float32
            for c, kind in details.readstat_variable_types.items()
            if kind == "float" and frame[c].dtype.is_float()
        }
    )
    levels, notes = {}, []
    for name, meanings in details.variable_value_labels.items():
        coded = {
            str(code).removesuffix(".0"): " ".join(meaning.split()) for code, meaning in meanings.items()
        }
        codes = cells.text(frame[name])
        unknown = [code for code, meaning in coded.items() if _means_unknown(meaning.casefold())]
        unlabelled = codes.filter(~codes.is_in(list(coded))).n_unique()
        if frame[name].dtype == pl.String or unlabelled <= len(coded) - len(unknown):
            frame = frame.with_columns(codes.replace(coded))
            levels[name] = tuple(coded.values())
        elif (is_unknown := codes.is_in(unknown).fill_null(False)).any():
            frame = frame.with_columns(frame[name].set(is_unknown, None))
            labelled = names.listed(f"{code} ({coded[code]})" for code in unknown)
            notes.append(f"In {name}, these codes count as missing: {labelled}.")
    table = grid.from_frame(frame, path.stem)
    labels = {name: label for name, label in details.column_names_to_labels.items() if label}
    return replace(table, labels=labels, levels=levels, notes=tuple(notes))


def _means_unknown(label: str) -> bool:
    return label in UNKNOWN or bool(_NO_ANSWER.search(label))


def _ends_inside_a_row(path: Path, row_bytes: int) -> bool:
    """A SAS transport file states no count of rows, so a reader would take a part of it for the whole."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.rfind(b"HEADER RECORD*******OBS") + _XPORT_RECORD
        left_over = (len(content) - start) % max(row_bytes, 1)
        return bool(len(content) % _XPORT_RECORD or content[len(content) - left_over :].strip(b" \0"))
