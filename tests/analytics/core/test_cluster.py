"""A real Dask scheduler with two workers."""

import sys
from contextlib import ExitStack
from dataclasses import replace

import distributed
import pytest

import cohortlens
from cohortlens.analytics.core import analysis, cluster, engine, jobs
from cohortlens.analytics.core.result import Request
from tests.dashboard.processes import free_port, kill, running, wait_until

DASK = (sys.executable, "-P", "-m", "dask")
PREDICT = analysis.find("predict")
REQUEST = Request(analysis="predict", options=PREDICT.example_options)


@pytest.fixture(scope="module")
def workers_home(tmp_path_factory):
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def dask(workers_home):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(running(*DASK, "scheduler", *local, "--port", port, port=port))
        worker = (*DASK, "worker", address, *local, "--no-nanny", "--nthreads", 1, "--name")
        env = {"COHORTLENS_HOME": str(workers_home)}
        workers = {name: stack.enter_context(running(*worker, name, env=env)) for name in ("a", "b")}
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2)
        yield address, client, workers


@pytest.fixture
def cohort(empty_home):
    return replace(cohortlens.load(PREDICT.example), dataset_id="example")


def test_a_job_outlives_its_worker_and_gives_the_same_numbers(dask, cohort, workers_home):
    address, client, workers = dask

    def kill_the_busy_worker_once(fraction, message, so_far):
        if len(workers) == 2 and "cluster" not in message:
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            kill(workers.pop(client.scheduler_info()["workers"][busy]["name"]))

    remote = cluster.run(address, cohort, REQUEST, progress=kill_the_busy_worker_once)
    assert len(workers) == 1
    assert remote.to_dict() == engine.run(cohort, REQUEST, cache=False).to_dict()
    assert engine.is_cached(cohort, REQUEST)
    assert list(workers_home.iterdir()) == []


def test_a_remote_job_gives_its_reason_and_can_be_cancelled(dask, cohort):
    address, client, _ = dask
    impossible = Request(analysis="predict", options={"features": ["absent"]})
    error = jobs.watch("ana", cohort, impossible, address).future.exception()
    assert isinstance(error, cohortlens.InputError)
    assert "absent" in str(error)

    job = jobs.watch("ana", cohort, REQUEST, address)
    wait_until(lambda: "cluster" in job.message or job.fraction)
    jobs.release("ana")
    assert isinstance(job.future.exception(), jobs.Cancelled)
    wait_until(lambda: not any(client.processing().values()))
    assert not engine.is_cached(cohort, REQUEST)
