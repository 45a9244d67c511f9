"""Chooses the reader for a file, a folder or an archive."""

import gzip
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cohortlens.data import limits
from cohortlens.data.errors import InputError
from cohortlens.data.exports import cbioportal
from cohortlens.data.readers import archives, delimited, excel, grid, statistical
from cohortlens.data.store import workspace
from cohortlens.data.table import Table

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".maf", ".gct")
_PARQUET = (".parquet", ".pq")
_PANDAS_INDEX = "__index_level_0__"
SUFFIXES = (*_TEXT, ".gz", *_PARQUET, *excel.SUFFIXES, *statistical.READERS)


def read(path: Path, sheets: Sequence[str] = ()) -> list[Table]:
    try:
        if path.is_dir():
            return _read_folder(path, sheets)
        if not path.is_file():
            raise InputError(f"{path} is not a file or a folder.")
        if path.name.lower().endswith(archives.SUFFIXES):
            with tempfile.TemporaryDirectory(dir=workspace.private_folder("scratch")) as scratch:
                folder = Path(scratch, stem(path))
                folder.mkdir()
                archives.unpack(path, folder)
                return _read_folder(folder, sheets)
        if path.suffix.lower() in excel.SUFFIXES:
            return excel.read(path, sheets)
        return [_read_table(path)]
    except OSError as error:
        raise InputError(f"{path.name} could not be opened: {error.strerror or error}.") from error


def stem(path: Path) -> str:
    """The name without its extensions: "study" for study.tar.gz."""
    name = path.absolute().name
    for suffix in (".gz", *archives.SUFFIXES, *SUFFIXES):
        name = name[: -len(suffix)] if name.lower().endswith(suffix) else name
    return name.strip(".") or "data"


def _read_folder(folder: Path, sheets: Sequence[str]) -> list[Table]:
    if cbioportal.is_study(folder):
        return cbioportal.read(folder, _read_table)
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$", "__MACOSX"))]
    files = [path for path in entries if path.is_file() and path.name.lower().endswith(SUFFIXES)]
    files = [path for path in files if not path.name.lower().startswith(("readme", "license", "manifest"))]
    inner = [path for path in entries if path.is_dir() and not path.is_symlink()]
    if not files and len(inner) == 1:
        return _read_folder(inner[0], sheets)
    if not files:
        raise InputError(
            f"{folder.name} holds no table and no cBioPortal study. Choose the folder that has the files."
        )
    return [
        table
        for path in files
        if not path.name.lower().endswith(archives.SUFFIXES)
        for table in read(path, sheets)
    ]


def _read_table(path: Path) -> Table:
    limits.check_size(path.name, path.stat().st_size, limits.FILE_BYTES)
    if path.suffix.lower() in statistical.READERS:
        return statistical.read(path)
    if path.suffix.lower() in _PARQUET:
        return _read_parquet(path)
    return delimited.read(
        _unzipped(path) if path.suffix.lower() == ".gz" else path.read_bytes(), path.name, stem(path)
    )


def _unzipped(path: Path) -> bytes:
    chunks, size = [], 0
    try:
        with gzip.open(path) as stream:
            while chunk := stream.read(2**24):
                size += len(chunk)
                limits.check_size(f"{path.name}, unpacked,", size, limits.FILE_BYTES)
                chunks.append(chunk)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path.name} could not be unpacked ({error}). It may be cut short.") from error
    return b"".join(chunks)


def _read_parquet(path: Path) -> Table:
    try:
        scan = pl.scan_parquet(path, glob=False)
        width = len(scan.collect_schema())
        limits.check_count(path.name, width, limits.COLUMNS, "columns")
        limits.check_count(
            path.name, width * scan.select(pl.len()).collect().item(), limits.MATRIX_CELLS, "cells"
        )
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{path.name} could not be read as Parquet ({error}). It may be cut short."
        ) from error
    if _PANDAS_INDEX in frame.columns:
        # As pandas would write it to a CSV file: first, and without a name.
        frame = frame.select(pl.col(_PANDAS_INDEX).cast(pl.String).alias(""), pl.exclude(_PANDAS_INDEX))
    return grid.from_frame(frame, stem(path))
