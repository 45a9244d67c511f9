"""Compiling kernels with numba, and spreading them over the machine's cores."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = TypeVar("Value")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
KERNEL_FOLDER = platformdirs.user_cache_path("cohortlens") / "kernels"


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL. Import other files' kernels by name.

    numba does not notice when a callee in another file changes, so the folder of the compiled code is
    named after the source of every file involved.
    """
    return _compile(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that its loops vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})


def in_threads(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Map over all cores, in order. After an error, such as a cancelled job, no further item starts."""
    pool = ThreadPoolExecutor(CORES)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    usual_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(KERNEL_FOLDER / _source_digest(function.__module__))
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = usual_folder


@cache
def _source_digest(module_name: str) -> str:
    module = sys.modules[module_name]
    callees = {value.py_func.__module__ for value in vars(module).values() if isinstance(value, Dispatcher)}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for callee in sorted(callees - {module_name}):
        digest.update(_source_digest(callee).encode())
    return digest.hexdigest()[:16]
