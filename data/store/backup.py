"""The whole workspace as one zip file, and back."""

import os
import shutil
import sqlite3
import tempfile
import time
import warnings
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace
from cohortlens.data.store.workspace import DATABASE_NAME, WorkspaceError


def back_up(path: Path) -> int:
    """Write every user's items and the audit log, while the server runs if need be. Returns the items."""
    if path.exists():
        raise InputError(f"{path} exists. Choose another name, so that no backup is overwritten.")
    try:
        workspace.remove_leftovers()
        with tempfile.TemporaryDirectory(dir=workspace.private_folder("unfinished")) as scratch:
            count = _snapshot(Path(scratch))
            _zip(Path(scratch), path)
    except OSError as error:
        raise WorkspaceError(f"The backup could not be written ({error.strerror}).") from error
    return count


def restore(path: Path) -> tuple[int, Path | None]:
    """Make a backup the workspace. Returns its items, and where the workspace before it was moved."""
    with tempfile.TemporaryDirectory(dir=workspace.private_folder("unfinished")) as scratch:
        restored = Path(scratch) / "saved"
        restored.mkdir(mode=0o700)
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(DATABASE_NAME)
                if sum(entry.file_size for entry in archive.infolist()) > shutil.disk_usage(scratch).free:
                    raise WorkspaceError(f"The disk has too little room to restore {path}.")
                archive.extractall(restored)
            count = _checked(restored)
        except zipfile.BadZipFile, zlib.error, KeyError, sqlite3.DatabaseError:
            raise InputError(f"{path} is not a whole CohortLens backup. Nothing was changed.") from None
        except OSError as error:
            raise WorkspaceError(f"{path} could not be restored ({error.strerror}).") from error
        saved, earlier = workspace.private_folder("saved"), None
        if any(saved.iterdir()):
            aside = tempfile.mkdtemp(prefix=time.strftime("before-restore-%Y%m%d-"), dir=workspace.home())
            earlier = saved.rename(Path(aside) / "saved")
        else:
            saved.rmdir()
        restored.rename(saved)
    return count, earlier


def _snapshot(target: Path) -> int:
    # Saved files never change, so links to them hold the moment and the lock is brief.
    with workspace.transaction() as database:
        rows = database.execute("SELECT kind, name, owner, files FROM items").fetchall()
        (target / DATABASE_NAME).write_bytes(database.serialize())
        for kind, name, owner, files in (row for row in rows if row["files"]):
            if (folder := workspace.private_folder("saved") / files).is_dir():
                shutil.copytree(folder, target / files, copy_function=os.link)
                continue
            # The item stays listed, so that a restore keeps what was saved under it.
            (target / files).mkdir()
            warnings.warn(
                f"The files of the {kind} “{name}” (owner: {owner}) are missing from {folder}, so the "
                "backup lacks them. Everything else is in it.",
                stacklevel=3,
            )
    return len(rows)


def _zip(folder: Path, path: Path) -> None:
    # A temporary file is private, and an interrupted backup never has a finished one's name.
    handle, unfinished = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".unfinished")
    try:
        with os.fdopen(handle, "wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for entry in sorted(folder.rglob("*")):
                    archive.write(entry, entry.relative_to(folder))
            file.flush()
            os.fsync(handle)
        Path(unfinished).replace(path)
    finally:
        Path(unfinished).unlink(missing_ok=True)


def _checked(folder: Path) -> int:
    with closing(sqlite3.connect(folder / DATABASE_NAME)) as database:
        if database.execute("PRAGMA user_version").fetchone()[0] > workspace.FORMAT_VERSION:
            raise InputError("A newer CohortLens wrote this backup. Upgrade to restore it.")
        folders = [name for (name,) in database.execute("SELECT files FROM items")]
        intact = database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    # A row that names a folder elsewhere would let a later deletion reach outside the workspace.
    if not intact or not set(filter(None, folders)) <= {entry.name for entry in folder.iterdir()}:
        raise zipfile.BadZipFile
    return len(folders)
