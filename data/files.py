"""Chooses the reader for a file, a folder or an archive."""

import bz2
import gzip
import lzma
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from cohortlens.data import limits
from cohortlens.data.errors import InputError
from cohortlens.data.exports import cbioportal, ctrp, gdc_cart
from cohortlens.data.phrases import listing
from cohortlens.data.readers import (
    archives,
    delimited,
    excel,
    geo,
    grid,
    maf,
    r_objects,
    seer_stat,
    statistical,
)
from cohortlens.data.store import workspace
from cohortlens.data.table import Table

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".maf", ".gct")
_PARQUET = (".parquet", ".pq")
_PANDAS_INDEX = "__index_level_0__"
SUFFIXES = (*_TEXT, ".gz", *_PARQUET, *excel.SUFFIXES, *statistical.READERS, *r_objects.SUFFIXES)
_COMPRESSIONS: dict[bytes | tuple[bytes, ...], Callable[[Path], IO[bytes] | gzip.GzipFile]] = {
    b"\x1f\x8b": gzip.open,
    tuple(b"BZh%d1AY" % size for size in range(1, 10)): bz2.open,
    b"\xfd7zXZ": lzma.open,
}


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
        return [gdc_cart.of_one_sample(table) for table in _read_file(path, sheets)]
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
        return cbioportal.read(folder, lambda path: _read_file(path)[0])
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$", "__MACOSX"))]
    files = ctrp.files_in(folder) or [*entries, *gdc_cart.files_in(folder)]
    files = [path for path in files if path.is_file() and _is_readable(path)]
    files = [path for path in files if not path.name.lower().startswith(("readme", "license", "manifest"))]
    inner = [path for path in entries if path.is_dir() and not path.is_symlink()]
    if not files and len(inner) == 1:
        return _read_folder(inner[0], sheets)
    if not files:
        raise InputError(
            f"{folder.name} holds no table and no cBioPortal study. Choose the folder that has the files."
        )
    packed = [path for path in files if path.name.lower().endswith(archives.SUFFIXES)]
    tables = gdc_cart.gathered(
        [table for path in files if path not in packed for table in read(path, sheets)]
    )
    if not packed:
        return tables
    note = f"These archives in {folder.name} were not opened: {listing(path.name for path in packed)}. "
    note += "Add one as a further source to use it."
    if not tables:
        raise InputError(note)
    return [replace(tables[0], notes=(*tables[0].notes, note)), *tables[1:]]


def _is_readable(path: Path) -> bool:
    """Xena's tables have no extension."""
    if path.suffix:
        return path.name.lower().endswith(SUFFIXES)
    with path.open("rb") as file:
        return file.read(9).startswith((b"sample\t", b"sampleID\t"))


def _read_file(path: Path, sheets: Sequence[str] = ()) -> list[Table]:
    limits.check_size(path.name, path.stat().st_size, limits.FILE_BYTES)
    suffix = path.suffix.lower()
    if suffix in statistical.READERS:
        return [statistical.read(path)]
    # These are read with the table beside them.
    if suffix in (statistical.CATALOG, seer_stat.DICTIONARY):
        return []
    if suffix in _PARQUET:
        return [_read_parquet(path)]
    content = _content(path)
    if suffix in r_objects.SUFFIXES:
        return r_objects.read(content, path.name, stem(path), sheets)
    if geo.is_series_matrix(content):
        return geo.read(content, path.name, stem(path))
    if (dictionary := path.with_name(stem(path) + seer_stat.DICTIONARY)).is_file():
        return [seer_stat.read(content, dictionary, path.name)]
    table = delimited.read(content, path.name, stem(path))
    listed = maf.sequenced_samples(content)
    return [replace(table, hints={**table.hints, "sequenced": listed}) if listed else table]


def _content(path: Path) -> bytes:
    """The file's bytes, decompressed if they are compressed, as R's always are."""
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((opener for mark, opener in _COMPRESSIONS.items() if start.startswith(mark)), None)
    if not opener:
        return path.read_bytes()
    chunks, size = [], 0
    try:
        with opener(path) as stream:
            while chunk := stream.read(2**24):
                size += len(chunk)
                limits.check_size(f"{path.name}, unpacked,", size, limits.FILE_BYTES)
                chunks.append(chunk)
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise InputError(f"{path.name} could not be unpacked. It may be cut short.") from error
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
        raise InputError(f"{path.name} could not be read as Parquet. It may be cut short.") from error
    if _PANDAS_INDEX in frame.columns:
        # As pandas would write it to a CSV file: first, and without a name.
        frame = frame.select(pl.col(_PANDAS_INDEX).cast(pl.String).alias(""), pl.exclude(_PANDAS_INDEX))
    return grid.from_frame(frame, stem(path))
