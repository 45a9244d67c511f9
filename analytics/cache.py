"""The disposable cache of results and fitted models, shared by threads, workers and commands."""

import hashlib
import json
import logging
import shutil
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import diskcache

from cohortlens.data import workspace
from cohortlens.data.cohort import Cohort

SIZE_LIMIT = 2 * 2**30
_LIBRARIES = ("numpy", "polars", "scipy", "scikit-learn", "lifelines")
Value = TypeVar("Value")

_log = logging.getLogger(__name__)
_opening = threading.Lock()
_open_caches: dict[Path, diskcache.Cache] = {}


def remember(cohort: Cohort, key: object, compute: Callable[[], Value]) -> Value:
    """The value stored for this cohort and key, or a new one. A broken cache costs time and nothing else."""
    digest = digest_of(cohort, key)
    try:
        if stored := _store().get(digest):
            return stored[0]
    except Exception:  # Unpickling a damaged entry can raise anything.
        _log.warning("The cache was damaged, and starts again empty.")
        _discard()
    value = compute()
    with suppress(OSError, sqlite3.Error, diskcache.Timeout):
        _store().set(digest, (value,), tag=cohort.dataset_id)
    return value


def holds(cohort: Cohort, key: object) -> bool:
    with suppress(OSError, sqlite3.Error, diskcache.Timeout):
        return digest_of(cohort, key) in _store()
    return False


def digest_of(cohort: Cohort, key: object) -> str:
    parts = [_code_version(), cohort.fingerprint, cohort.dataset_id, key]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def forget(dataset_id: str) -> None:
    """Remove all that was computed from a dataset."""
    try:
        _store().evict(dataset_id)
    except (OSError, sqlite3.Error):
        _discard()


def _store() -> diskcache.Cache:
    # Entries are unpickled, so the folder is private and no upload or archive is ever written near it.
    folder = workspace.private_folder("cache")
    with _opening:
        if folder not in _open_caches or not (folder / "cache.db").exists():
            _open_caches[folder] = diskcache.Cache(
                folder,
                timeout=2,
                size_limit=SIZE_LIMIT,
                sqlite_secure_delete=1,
                sqlite_journal_mode="truncate",
            )
        return _open_caches[folder]


def _discard() -> None:
    shutil.rmtree(workspace.home() / "cache", ignore_errors=True)


@cache
def _code_version() -> str:
    digest = hashlib.sha256(" ".join(map(metadata.version, _LIBRARIES)).encode())
    for folder in (Path(__file__).parent, Path(workspace.__file__).parent):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
