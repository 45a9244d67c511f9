"""Runs a request on a Dask cluster.

The worker keeps nothing: it sends its progress and its cache calls to the server, which waits for the
result. So a fit is cached where it can be deleted, and a second worker resumes a dead one's work.
"""

import pickle
import secrets
import threading
import time
from contextlib import suppress
from functools import cache as once
from typing import Any

import distributed

from cohortlens.analytics.core import cache, engine
from cohortlens.analytics.core.analysis import Progress
from cohortlens.analytics.core.result import Request, Result
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError

_CONNECT_SECONDS = 10
_REPORT_SECONDS = 0.25
# A worker whose server has said nothing for this long gives up its job.
_SILENCE_SECONDS = 60
_connecting = threading.Lock()


class _Stopped(BaseException):
    """Ends a worker's job once the server no longer wants it."""


def run(scheduler: str, cohort: Cohort, request: Request, *, progress: Progress) -> Result:
    try:
        return _run(_connected(scheduler), cohort, request, progress)
    except distributed.KilledWorker:
        raise CohortLensError(
            "Several cluster workers crashed on this job, perhaps for lack of memory."
        ) from None
    except (OSError, distributed.client.FutureCancelledError) as error:
        _client.cache_clear()
        raise CohortLensError(f"The cluster at {scheduler} is not answering. Try again later.") from error


def _run(client: Any, cohort: Cohort, request: Request, progress: Progress) -> Result:
    name = f"cohortlens-{secrets.token_hex(8)}"
    calls = distributed.Queue(name, client)
    progress(0, "Waiting for a worker of the cluster", None)
    # The cohort travels inside the task, so the scheduler can give it to another worker if one dies.
    task = client.submit(_work, name, pickle.dumps((cohort, request)), cache.code_version(), key=name)
    last_report: tuple[Any, ...] = (0, "Waiting for a worker of the cluster", None)
    try:
        while not task.done():
            try:
                reply_to, method, arguments = pickle.loads(calls.get(timeout=_REPORT_SECONDS))
            except TimeoutError:
                progress(*last_report)
                continue
            answer = None
            if method == "progress":
                progress(*(last_report := arguments))
            else:
                answer = getattr(cache.ON_DISK, method)(*arguments)
            distributed.Queue(reply_to, client).put(pickle.dumps(answer))
        return task.result()
    finally:
        with suppress(OSError):
            task.cancel()
            distributed.Event(name, client).set()
            calls.close()


def _connected(scheduler: str) -> Any:
    with _connecting:
        if _client(scheduler).status != "running":
            _client.cache_clear()
        return _client(scheduler)


@once
def _client(scheduler: str) -> Any:
    return distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)


def _work(name: str, payload: bytes, code_version: str) -> Result | None:
    if code_version != cache.code_version():
        raise CohortLensError(
            "A worker of the cluster runs other package versions than the server. Install the same versions "
            "on both."
        )
    server = _Server(name)
    try:
        return engine.run(*pickle.loads(payload), progress=server.report, store=server)
    except _Stopped:
        return None
    finally:
        server.replies.close()


class _Server(cache.Store):
    """The server's cache and progress bar, as a worker reaches them."""

    def __init__(self, name: str) -> None:
        client = distributed.get_client()
        self.calls, self.ended = distributed.Queue(name, client), distributed.Event(name, client)
        self.replies = distributed.Queue(client=client)
        self._one_call = threading.Lock()
        self._reported = 0.0

    def get(self, digest: str) -> tuple[Any] | None:
        return self._call("get", digest)

    def holds(self, digest: str) -> bool:
        return self._call("holds", digest)

    def put(self, digest: str, value: Any, dataset_id: str | None) -> None:
        self._call("put", digest, value, dataset_id)

    def report(self, fraction: float, message: str, so_far: Result | None) -> None:
        if so_far or time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            self._call("progress", fraction, message, so_far)

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._one_call:
            self.calls.put(pickle.dumps((self.replies.name, method, arguments)))
            deadline = time.monotonic() + _SILENCE_SECONDS
            while not self.ended.is_set() and time.monotonic() < deadline:
                with suppress(TimeoutError):
                    return pickle.loads(self.replies.get(timeout=_REPORT_SECONDS))
        raise _Stopped
