"""SAS, SPSS and Stata files, with their variable and value labels."""

import mmap
from dataclasses import replace
from pathlib import Path

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.readers import grid, legends
from cohortlens.data.table import Table

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
_XPORT_RECORD = 80
CATALOG = ".sas7bcat"


def read(path: Path) -> Table:
    import pyreadstat

    suffix = path.suffix.lower()
    try:
        frame, details = getattr(pyreadstat, READERS[suffix])(str(path), output_format="polars")
        value_labels = dict(details.variable_value_labels)
        # SAS keeps value labels in a catalog beside its tables.
        for catalog in sorted(path.parent.glob(f"*{CATALOG}")) if suffix == ".sas7bdat" else ():
            formats = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
            value_labels |= {
                c: formats[name] for c, name in details.variable_to_label.items() if name in formats
            }
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} holds text that is not UTF-8. Export it again in UTF-8.") from error
    except Exception as error:
        raise InputError(f"{path.name} could not be read. It may be cut short or of another kind.") from error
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
    labels = {name: label for name, label in details.column_names_to_labels.items() if label}
    return legends.with_value_labels(replace(grid.from_frame(frame, path.stem), labels=labels), value_labels)


def _ends_inside_a_row(path: Path, row_bytes: int) -> bool:
    """A SAS transport file states no count of rows, so a reader would take a part of it for the whole."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.rfind(b"HEADER RECORD*******OBS") + _XPORT_RECORD
        left_over = (len(content) - start) % max(row_bytes, 1)
        return bool(len(content) % _XPORT_RECORD or content[len(content) - left_over :].strip(b" \0"))
