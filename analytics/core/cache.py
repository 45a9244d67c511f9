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
from typing import Any

import diskcache

from cohortlens import analytics, data
from cohortlens.data.cohort import Cohort
from cohortlens.data.store import workspace

SIZE_LIMIT = 2 * 2**30
_LIBRARIES = ("numba", "numpy", "polars", "scipy", "scikit-learn", "lifelines", "shap")
_LEARNER_LIBRARIES = ("xgboost", "xgboost-cpu", "lightgbm", "catboost", "torch")
_DISK_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)

_log = logging.getLogger(__name__)
_opening = threading.Lock()
_deleted: set[str] = set()
_open_caches: dict[Path, diskcache.Cache] = {}


class Store:
    """Values by digest, on this machine's disk. A broken cache costs time and nothing else."""

    def get(self, digest: str) -> tuple[Any] | None:
        """The value in a tuple, since None is a value too."""
        try:
            return _disk().get(digest)
        except Exception:  # Unpickling a damaged entry can raise anything.
            _log.warning("The cache was damaged, and starts again empty.")
            clear()
            return None

    def holds(self, digest: str) -> bool:
        with suppress(*_DISK_ERRORS):
            return digest in _disk()
        return False

    def put(self, digest: str, value: Any, dataset_id: str | None) -> None:
        with suppress(*_DISK_ERRORS):
            _disk().set(digest, (value,), tag=dataset_id)
            # A job can outlive its dataset, and must leave nothing of it behind.
            if dataset_id in _deleted:
                _disk().delete(digest)


ON_DISK = Store()


def remember[Value](
    cohort: Cohort, key: object, compute: Callable[[], Value], store: Store = ON_DISK
) -> Value:
    """The value stored for this cohort and key, or a new one."""
    digest = digest_of(cohort, key)
    if stored := store.get(digest):
        return stored[0]
    value = compute()
    store.put(digest, value, cohort.dataset_id)
    return value


def digest_of(cohort: Cohort, key: object) -> str:
    parts = [code_version(), cohort.fingerprint, cohort.dataset_id, key]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def forget(dataset_id: str) -> None:
    """Remove all that was computed from a deleted dataset, and store nothing more of it."""
    _deleted.add(dataset_id)
    try:
        _disk().evict(dataset_id)
    except _DISK_ERRORS:
        clear()


def _disk() -> diskcache.Cache:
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


def clear() -> None:
    shutil.rmtree(workspace.home() / "cache", ignore_errors=True)


@cache
def code_version() -> str:
    digest = hashlib.sha256(" ".join(map(metadata.version, _LIBRARIES)).encode())
    for library in _LEARNER_LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            digest.update(metadata.version(library).encode())
    for folder in (Path(analytics.__file__).parent, Path(data.__file__).parent):
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()
