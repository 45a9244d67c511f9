"""The workspace: datasets, subgroups, models and decks that users made, with who may see them."""

import json
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from polars.exceptions import ComputeError

from cohortlens.data.errors import CohortLensError, InputError

FORMAT_VERSION = 2
DATABASE_NAME = "workspace.sqlite"
LOCAL_USER = "local"
_ABANDONED_SECONDS = 3600
current_user: ContextVar[str] = ContextVar("current_user", default=LOCAL_USER)

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS items (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, owner TEXT NOT NULL,
    shared INTEGER NOT NULL DEFAULT 0, parent TEXT, body TEXT NOT NULL, files TEXT,
    revision INTEGER NOT NULL DEFAULT 1, changed REAL NOT NULL, trashed INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS audit (
    at REAL NOT NULL, user TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS audit_by_time ON audit (at);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
Body = dict[str, Any]
WriteFiles = Callable[[Path], None]


class WorkspaceError(CohortLensError):
    """The workspace could not be read or written. What it held before is unchanged."""


@dataclass(frozen=True)
class Item:
    """One saved thing: a JSON body and, where it has files, a folder that never changes once written."""

    id: str
    kind: str
    name: str
    owner: str
    shared: bool
    parent: str | None
    body: Body
    folder: Path | None
    revision: int
    changed: float


def home() -> Path:
    return Path(os.environ.get("COHORTLENS_HOME") or platformdirs.user_data_path("cohortlens")).absolute()


def private_folder(name: str) -> Path:
    """A folder of the workspace that only this account can enter."""
    home().mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = home() / name
    folder.mkdir(exist_ok=True, mode=0o700)
    return folder


def create(
    kind: str, name: str, body: Body, *, parent: str | None = None, files: WriteFiles | None = None
) -> Item:
    """Save a new item for the current user, all or nothing. `files` fills the item's folder."""
    item_id = secrets.token_hex(6)
    with _saving(files) as (database, folder):
        database.execute(
            "INSERT INTO items (id, kind, name, owner, parent, body, files, changed)"
            " VALUES (?,?,?,?,?,?,?,?)",
            (item_id, kind, name, current_user.get(), parent, json.dumps(body), folder, time.time()),
        )
    return get(kind, item_id)


def get(kind: str, item_id: str) -> Item:
    with _connection() as database:
        return _visible(database, kind, item_id)


def items(kind: str, *, parent: str | None = None, trashed: bool = False) -> list[Item]:
    """What the current user owns or was given, latest change first."""
    with _connection() as database:
        rows = database.execute(
            "SELECT * FROM items WHERE kind = ?1 AND (owner = ?2 OR shared) AND trashed = ?3"
            " AND (?4 IS NULL OR parent = ?4) ORDER BY changed DESC",
            (kind, current_user.get(), trashed, parent),
        )
        return [_item(row) for row in rows]


def update(
    kind: str,
    item_id: str,
    change: Callable[[Body], Body],
    *,
    name: str | None = None,
    files: WriteFiles | None = None,
) -> Item:
    """Apply `change` to the latest body under a lock, so that two tabs never overwrite each other."""
    with _saving(files) as (database, folder):
        before = _owned(database, kind, item_id)
        database.execute(
            "UPDATE items SET body = ?, name = ?, files = coalesce(?, files), revision = revision + 1,"
            " changed = ? WHERE id = ?",
            (json.dumps(change(before.body)), name or before.name, folder, time.time(), item_id),
        )
    return get(kind, item_id)


def share(kind: str, item_id: str, shared: bool = True) -> None:
    """Let everyone on the server read an item, or take that back."""
    with transaction() as database:
        _owned(database, kind, item_id)
        database.execute("UPDATE items SET shared = ? WHERE id = ?", (shared, item_id))


def trash(kind: str, item_id: str, trashed: bool = True) -> None:
    """Hide an item in a way that can be undone, or bring it back."""
    with transaction() as database:
        _owned(database, kind, item_id, trashed_too=True)
        database.execute("UPDATE items SET trashed = ? WHERE id = ?", (trashed, item_id))


def delete(kind: str, item_id: str) -> None:
    """Remove an item for good, with the items whose parent it is and all their files."""
    with transaction() as database:
        _owned(database, kind, item_id, trashed_too=True)
        database.execute("DELETE FROM items WHERE id = ?1 OR parent = ?1", (item_id,))
    remove_leftovers()


def remove_leftovers() -> None:
    """Remove the folders that no item names: those replaced or deleted, and those of a killed process."""
    # A folder enters `saved` only under this lock, along with its row.
    with transaction() as database:
        named = {row["files"] for row in database.execute("SELECT files FROM items")}
        leftovers = [folder for folder in _saved_folders() if folder.name not in named]
    for folder in private_folder("unfinished").iterdir():
        with suppress(FileNotFoundError):
            leftovers += [folder] * (time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS)
    for folder in leftovers:
        shutil.rmtree(folder, ignore_errors=True)


def audit(action: str, subject: str, quiet_seconds: float = 0) -> None:
    """Record that the current user opened or exported something. `subject` must hold no patient data.

    The same record is not made again within `quiet_seconds`.
    """
    now, record = time.time(), (current_user.get(), action, subject)
    with _connection() as database:
        repeat = "SELECT 1 FROM audit WHERE at > ? AND user = ? AND action = ? AND subject = ?"
        if not (quiet_seconds and database.execute(repeat, (now - quiet_seconds, *record)).fetchone()):
            database.execute("INSERT INTO audit VALUES (?,?,?,?)", (now, *record))


def audit_log() -> list[tuple[float, str, str, str, str | None]]:
    """Everyone's records, oldest first: time, user, action, subject, and its name if it is an item."""
    with _connection() as database:
        named = "SELECT audit.*, name FROM audit LEFT JOIN items ON id = subject ORDER BY at"
        return [tuple(row) for row in database.execute(named)]


def database_path() -> Path:
    return private_folder("saved") / DATABASE_NAME


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with _connection() as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


@contextmanager
def _connection() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(database_path(), timeout=30, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA secure_delete = ON")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise WorkspaceError(
                    f"A newer CohortLens wrote the workspace in {home()}. Upgrade to open it."
                )
            if version == 0:
                _start(database)
            elif version < FORMAT_VERSION:
                # The tables are the same. This keeps an older release from items that it cannot read.
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database
    except (sqlite3.DatabaseError, OSError) as error:
        raise WorkspaceError(
            f"The workspace could not be used ({error}). What was saved before is unchanged."
        ) from error


def _start(database: sqlite3.Connection) -> None:
    """A new database beside saved files would make leftovers of them all."""
    if _saved_folders() and not database.execute("PRAGMA user_version").fetchone()[0]:
        raise WorkspaceError(
            f"The workspace's index, {database_path()}, is missing or empty. Restore a backup, or move that "
            "folder elsewhere to start over."
        )
    database.executescript(_SCHEMA)


def _saved_folders() -> list[Path]:
    return [path for path in private_folder("saved").glob("[0-9a-f]" * 16) if path.is_dir()]


@contextmanager
def _saving(files: WriteFiles | None) -> Iterator[tuple[sqlite3.Connection, str | None]]:
    """A transaction, and the name of a fresh folder of files, which counts once a committed row has it."""
    if files is None:
        with transaction() as database:
            yield database, None
        return
    folder = home() / "unfinished" / secrets.token_hex(8)
    try:
        _write(files, folder)
        with transaction() as database:
            folder.rename(private_folder("saved") / folder.name)
            yield database, folder.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(WorkspaceError, OSError):
            remove_leftovers()


def _write(files: WriteFiles, folder: Path) -> None:
    try:
        private_folder("unfinished")
        folder.mkdir()
        files(folder)
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("r+b") as written:
                os.fsync(written.fileno())
    # polars reports a full disk as an error of its own.
    except (OSError, ComputeError) as error:
        raise WorkspaceError(f"Saving failed ({error}). What was saved before is unchanged.") from error


def _visible(database: sqlite3.Connection, kind: str, item_id: str, trashed_too: bool = False) -> Item:
    row = database.execute(
        "SELECT * FROM items WHERE id = ? AND kind = ? AND (owner = ? OR shared) AND (? OR NOT trashed)",
        (item_id, kind, current_user.get(), trashed_too),
    ).fetchone()
    if row is None:
        raise InputError(f"That {kind} was deleted, or its owner has not shared it with you.")
    return _item(row)


def _owned(database: sqlite3.Connection, kind: str, item_id: str, trashed_too: bool = False) -> Item:
    item = _visible(database, kind, item_id, trashed_too)
    if item.owner != current_user.get():
        raise InputError(f"Only its owner, {item.owner}, can change this {kind}.")
    return item


def _item(row: sqlite3.Row) -> Item:
    return Item(
        **{key: row[key] for key in ("id", "kind", "name", "owner", "parent", "revision", "changed")},
        shared=bool(row["shared"]),
        body=json.loads(row["body"]),
        folder=home() / "saved" / row["files"] if row["files"] else None,
    )
