"""Unpacks zip and tar archives into a folder, within limits and never outside it."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from cohortlens.data import limits
from cohortlens.data.errors import InputError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    UnicodeError,
)


def unpack(archive: Path, folder: Path) -> None:
    """Links and devices are skipped: only plain files are written."""
    total = 0
    try:
        for count, (name, size, content) in enumerate(_members(archive), 1):
            total += size
            limits.check_size(f"{archive.name}, unpacked,", total, limits.ARCHIVE_BYTES)
            limits.check_count(archive.name, count, limits.ARCHIVE_MEMBERS, "or more files")
            target = folder.joinpath(*parts_inside(name, archive.name))
            if content:
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as written:
                    shutil.copyfileobj(content, written)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{archive.name} could not be unpacked ({cause}). It may be cut short.") from error


def parts_inside(name: str, source: str) -> tuple[str, ...]:
    """The folders and file name of a path that someone else wrote, if it stays inside its folder."""
    # Windows' rules are the stricter: they know both slashes, and drives.
    member = PureWindowsPath(name)
    if member.anchor or ".." in member.parts or "\0" in name:
        raise InputError(f"{source} has a file that points outside its folder: {name}.")
    return tuple(part.replace(":", "_") for part in member.parts)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            total = sum(entry.file_size for entry in zipped.infolist())
            limits.check_size(f"{archive.name}, unpacked,", total, limits.ARCHIVE_BYTES)
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, None if entry.is_dir() else zipped.open(entry)
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            yield member.name, member.size, tarred.extractfile(member) if member.isfile() else None
        # Reading to the end makes gzip check that nothing is missing.
        if tarred.fileobj:
            tarred.fileobj.read(2**20)
