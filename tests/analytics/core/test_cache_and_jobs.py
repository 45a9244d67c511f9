import shutil
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import cohortlens
from cohortlens.analytics.core import analysis, cache, engine, jobs
from cohortlens.analytics.core.result import Request, Result
from cohortlens.analytics.features.cohort.analyses import flow


@pytest.fixture
def cohort(empty_home):
    return replace(cohortlens.load("lung"), dataset_id="lung")


@pytest.fixture
def stand_in(monkeypatch):
    """Puts an analysis that counts its runs, and waits to be let go, in place of `flow`."""

    class StandIn:
        runs, started, go = 0, threading.Event(), threading.Event()

    def compute(context, _):
        StandIn.runs += 1
        while not StandIn.go.wait(0.005):
            context.progress(0.5, "Half way")
            StandIn.started.set()
        return Result(headline="Done.", n=len(context.cohort), methods="")

    monkeypatch.setattr(flow, "ANALYSIS", replace(analysis.find("flow"), compute=compute, slow=True))
    yield StandIn
    StandIn.go.set()


FLOW = Request(analysis="flow")


def test_a_result_is_reused_only_for_the_same_data_filters_and_seed(cohort, stand_in):
    stand_in.go.set()
    assert [engine.run(cohort, FLOW).n for _ in range(2)] == [228, 228]
    assert stand_in.runs == 1
    assert engine.is_cached(cohort, FLOW)
    assert cohortlens.run("flow", cohort, where="age > 80").n == 2
    cohortlens.run("flow", cohort, seed=1)
    cohortlens.run("flow", cohort, cache=False)
    engine.run(replace(cohort, fingerprint="other"), FLOW)
    assert engine.run(cohort.subset([0, 1, 2]), FLOW).n == 3
    assert stand_in.runs == 6


def test_a_deleted_dataset_keeps_no_result_even_from_a_job_that_ends_later(cohort):
    cohort = replace(cohort, dataset_id="to be deleted")
    engine.run(cohort, FLOW)
    assert engine.is_cached(cohort, FLOW)
    cache.forget(cohort.dataset_id)
    assert not engine.is_cached(cohort, FLOW)
    engine.run(cohort, FLOW)
    assert not engine.is_cached(cohort, FLOW)


@pytest.mark.parametrize("damage", ["deleted", "overwritten"])
def test_a_damaged_cache_costs_only_time(cohort, empty_home, damage):
    engine.run(cohort, FLOW)
    if damage == "deleted":
        shutil.rmtree(empty_home / "cache")
    else:
        (empty_home / "cache" / "cache.db").write_bytes(b"not a database" * 1000)
    assert engine.run(cohort, FLOW).n == 228
    assert engine.is_cached(cohort, FLOW)


def test_twins_run_once_and_outlive_one_watchers_cancel(cohort, stand_in):
    job = jobs.watch("ana", cohort, FLOW)
    assert jobs.watch("ben", cohort, FLOW) is job
    stand_in.started.wait()
    assert (job.fraction, job.message) == (0.5, "Half way")
    jobs.release("ana")
    stand_in.go.set()
    assert (job.future.result().n, stand_in.runs) == (228, 1)
    jobs.release("ben")


def test_a_new_request_cancels_the_one_that_it_replaces(cohort, stand_in):
    first = jobs.watch("ana", cohort, FLOW)
    second = jobs.watch("ana", cohort, Request(analysis="flow", filters=("age > 80",)))
    assert isinstance(first.future.exception(), jobs.Cancelled)
    stand_in.go.set()
    assert second.future.result().n == 2
    jobs.release("ana")


@pytest.mark.parametrize("edited", ["kaplan_meier.py", "cells.py", "vocabulary.toml"])
def test_an_edit_to_any_analysis_or_step_of_reading_changes_the_cache_key(edited, monkeypatch):
    before, read = cache.code_version.__wrapped__(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"\n" * (path.name == edited))
    assert cache.code_version.__wrapped__() != before
