"""Requests that run in the background, once however many pages ask for them."""

import contextvars
import ctypes
import platform
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from cohortlens.analytics.core import analysis, cache, engine
from cohortlens.analytics.core.result import Request, Result
from cohortlens.data.cohort import Cohort

SLOW_JOBS_AT_ONCE = 2
QUICK_JOBS_AT_ONCE = 4
CLUSTER_JOBS_AT_ONCE = 32
_KEEP_UNCOLLECTED_SECONDS = 600
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


class Cancelled(BaseException):
    """Stops a job. It is no Exception, so code that survives one model's failure lets it pass."""


@dataclass(eq=False)
class Job:
    key: str
    future: Future[Result] = field(init=False)
    fraction: float = 0.0
    message: str = "Waiting for other work to finish"
    so_far: Result | None = None
    cancelled: bool = False
    last_asked: float = 0.0

    def report(self, fraction: float, message: str, so_far: Result | None = None) -> None:
        if self.cancelled:
            raise Cancelled
        self.fraction, self.message, self.so_far = fraction, message, so_far or self.so_far


_slow = ThreadPoolExecutor(SLOW_JOBS_AT_ONCE, "slow-job")
_remote = ThreadPoolExecutor(CLUSTER_JOBS_AT_ONCE, "cluster-job")
_quick = ThreadPoolExecutor(QUICK_JOBS_AT_ONCE, "quick-job")
_lock = threading.RLock()
_watched: dict[Hashable, Job] = {}


def watch(watcher: Hashable, cohort: Cohort, request: Request, scheduler: str = "") -> Job:
    """The job for this request, started if need be. A watcher has one job, so its earlier one is released.

    Slow jobs go to the Dask cluster whose `scheduler` is given.
    """
    chosen = analysis.find(request.analysis)
    # Two users' private subgroups can have one name, and must not share a job.
    request = engine.spelled_out(cohort, request)
    # What rests on more than the request may be private to its user, and is not shared.
    key = cache.digest_of(cohort, [request.model_dump(mode="json"), chosen.cacheable or repr(watcher)])
    run: Callable[..., Result] = engine.run
    pool = _slow if chosen.slow and not engine.is_cached(cohort, request) else _quick
    # What is not cacheable rests on the workspace, which is on this machine alone.
    if scheduler and pool is _slow and chosen.cacheable:
        from cohortlens.analytics.core import cluster

        pool, run = _remote, partial(cluster.run, scheduler)
    with _lock:
        _forget_uncollected()
        job = next((job for job in _watched.values() if job.key == key), None)
        if job is None:
            job = Job(key)
            job.future = pool.submit(contextvars.copy_context().run, _run, job, run, cohort, request)
            if pool is _slow and _HAS_GLIBC:
                job.future.add_done_callback(_give_back_memory)
        if _watched.get(watcher) is not job:
            release(watcher)
        _watched[watcher], job.last_asked = job, time.monotonic()
        return job


def release(watcher: Hashable, only: Job | None = None) -> None:
    """Stop watching. A job that nobody watches is cancelled."""
    with _lock:
        job = _watched.get(watcher)
        if job is None or only not in (None, job):
            return
        del _watched[watcher]
        job.cancelled = job not in _watched.values()


def cancel_all() -> None:
    """Lets the process end without waiting for its jobs."""
    with _lock:
        for watcher in list(_watched):
            release(watcher)


def _run(job: Job, run: Callable[..., Result], cohort: Cohort, request: Request) -> Result:
    job.report(0, "Starting")
    return run(cohort, request, progress=job.report)


def _give_back_memory(_: Future[Result]) -> None:
    """glibc keeps what each thread has freed, so a server's memory would creep up with every fit."""
    ctypes.CDLL(None).malloc_trim(0)


def _forget_uncollected() -> None:
    for watcher, job in list(_watched.items()):
        if job.future.done() and time.monotonic() - job.last_asked > _KEEP_UNCOLLECTED_SECONDS:
            del _watched[watcher]
