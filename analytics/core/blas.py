"""Holds BLAS to one thread while fits spread themselves over the cores, where its own would fight theirs."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of overlapping jobs lifts it."""
    global _holders
    # scipy brings a BLAS of its own, which must be loaded to be limited.
    importlib.import_module("scipy.linalg")
    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
