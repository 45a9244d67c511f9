"""Compiling kernels with numba, and spreading them over the machine's cores."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, cast

import platformdirs

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
KERNEL_FOLDER = platformdirs.user_cache_path("cohortlens") / "kernels"


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial function that releases the GIL. Import other files' kernels by name.

    numba does not notice when a callee in another file changes, so the folder of the compiled code is
    named after the source of every file involved.
    """
    return cast(Function, _Kernel(function, fastmath=False))


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered, so that its loops vectorise. NaN keeps its meaning."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract"}))


def in_threads[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Map over all cores, in order. After an error, such as a cancelled job, no further item starts."""
    pool = ThreadPoolExecutor(CORES)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


class _Kernel:
    """Imports numba at its first use, so that starting, and answering from the cache, do without it."""

    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self._function, self._fastmath = function, fastmath
        # Now, as the files may be edited or upgraded while the program runs.
        self._folder = KERNEL_FOLDER / _source_digest(function.__module__)
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return (self._dispatcher or self._prepared())(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """How numba knows this when another kernel calls it."""
        return self._prepared()._numba_type_

    def _prepared(self) -> Any:
        import numba

        with numba.core.compiler_lock.global_compiler_lock:
            if self._dispatcher is None:
                usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)
                try:
                    compiler = numba.njit(nogil=True, error_model="numpy", fastmath=self._fastmath)
                    dispatcher = compiler(self._function)
                    dispatcher._cache = _mending_cache()(self._function)
                    self._dispatcher = dispatcher
                finally:
                    numba.config.CACHE_DIR = usual_folder
        return self._dispatcher


@cache
def _mending_cache() -> type:
    """numba's own cache raises on a damaged file or a full disk, where compiling again would do."""
    from numba.core.caching import FunctionCache

    class MendingCache(FunctionCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                return super().load_overload(signature, context)
            # Unpickling a damaged file can raise anything.
            except Exception:
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(Exception):
                super().save_overload(signature, compiled)

    return MendingCache


@cache
def _source_digest(module_name: str) -> str:
    module = sys.modules[module_name]
    callees = {value.__module__ for value in vars(module).values() if isinstance(value, _Kernel)}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for callee in sorted(callees - {module_name}):
        digest.update(_source_digest(callee).encode())
    return digest.hexdigest()[:16]
