"""From what the browser holds to a Cohort or a Result. Access is checked on every call."""

from dataclasses import replace
from typing import Any

from cohortlens.analytics import engine
from cohortlens.analytics.result import Request, Result
from cohortlens.data import datasets, examples, workspace
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.layouts.widgets import is_shared_server

_ONE_VISIT_SECONDS = 900


def cohort_for(dataset: str | None) -> Cohort:
    """A saved dataset by its id, or an example by its name. Never a path."""
    if dataset in examples.names():
        return replace(examples.load(dataset), dataset_id=dataset)
    cohort = datasets.open_dataset(str(dataset))
    if is_shared_server():
        workspace.audit("open", str(dataset), quiet_seconds=_ONE_VISIT_SECONDS)
    return cohort


def result_for(request: dict[str, Any] | None) -> Result:
    """The result of the store `request`, which is empty until the card shows a finished result."""
    if not request:
        raise InputError("There is no finished result on this card yet.")
    return engine.run(cohort_for(request.get("dataset")), Request(**request))
