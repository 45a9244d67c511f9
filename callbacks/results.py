"""From what the browser holds to a Cohort, a Result or a Deck. Access is checked on every call."""

from dataclasses import replace
from typing import Any

from cohortlens.analytics.core import engine
from cohortlens.analytics.core.result import Request, Result
from cohortlens.analytics.export.decks import store
from cohortlens.analytics.export.decks.deck import Deck
from cohortlens.data import examples
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError
from cohortlens.data.store import audit, datasets, workspace


def cohort_for(dataset: str | None) -> Cohort:
    """A saved dataset by its id, or an example by its name. Never a path."""
    if dataset in examples.names():
        return replace(examples.load(dataset), dataset_id=dataset)
    cohort = datasets.open_dataset(str(dataset))
    audit.record_opening(str(dataset))
    return cohort


def result_for(request: dict[str, Any] | None) -> Result:
    """The result of the store `request`, which is empty until the card shows a finished result."""
    if not request:
        raise InputError("There is no finished result on this card yet.")
    return engine.run(cohort_for(request.get("dataset")), Request(**request))


def deck_for(deck_id: str) -> Deck:
    item = workspace.get(store.KIND, deck_id)
    audit.record_opening(item.id)
    return store.read(item)
