"""What the Data page asks for. Uploads must stream and edits must arrive in order, so these are plain routes.

Each action answers with a change of the view, as `go` in assets/view.js takes it.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import dash
import flask

from cohortlens.analytics.core import cache
from cohortlens.callbacks.failures import explain
from cohortlens.callbacks.results import cohort_for
from cohortlens.data import examples, fetching
from cohortlens.data.errors import InputError
from cohortlens.data.recipe import Recipe, overlay
from cohortlens.data.review import editing, reviews, updating, uploads
from cohortlens.data.review.reviews import Review
from cohortlens.data.store import audit, datasets, workspace
from cohortlens.layouts.data_page.tables import LEFT_OUT
from cohortlens.layouts.shell import OPENING_VIEW
from cohortlens.layouts.widgets import is_shared_server

Asked = dict[str, Any]
Change = dict[str, Any]
_REDRAW: Change = {"refresh": True}
# Bytes so far and in all, for each review that is downloading a study.
_downloads: dict[str, tuple[int, int | None]] = {}


def register(app: dash.Dash) -> None:
    reviews.remove_stale()

    @app.server.post(f"{app.config.routes_pathname_prefix}data")
    def data_action() -> Change:
        asked = flask.request.get_json()
        return _answer(lambda: _act(asked))

    @app.server.put(f"{app.config.routes_pathname_prefix}data/<review_id>/<int:index>")
    def data_upload(review_id: str, index: int) -> Change:
        return _answer(lambda: uploads.receive(reviews.get(review_id), index, flask.request.stream))


def _answer(work: Callable[[], Change | None]) -> Change:
    try:
        return work() or {}
    except Exception as error:
        return {"say": explain(error), "failed": True}


def _act(asked: Asked) -> Change:
    match asked["action"]:
        case "start":
            return {"review": reviews.start().id}
        case "review_again":
            return _show(_review_again(_dataset(asked)))
        case "update":
            return _show(reviews.start_from(_dataset(asked), is_update=True))
        case "undo":
            restored = datasets.undo(_dataset(asked))
            return _REDRAW | {"say": f"{restored.name} is as it was before. Press again to go forward."}
        case "rename":
            datasets.rename(asked["dataset"], asked["name"])
            return _REDRAW | {"replace": {}}
        case "share":
            workspace.share(datasets.KIND, asked["dataset"], bool(asked["shared"]))
            return _REDRAW
        case "delete":
            return _delete(asked["dataset"], asked.get("open"))
    return _act_in_review(reviews.get(asked.get("review")), asked)


def _act_in_review(review: Review, asked: Asked) -> Change:
    match asked["action"]:
        case "announce":
            uploads.announce(review, [(str(name), int(size)) for name, size in asked["files"]])
            return {}
        case "uploaded":
            return _show(uploads.finish(review))
        case "open_path":
            return _show(_open_path(review, asked["path"]))
        case "fetch":
            return _show(_fetch(review, asked["study"].strip()))
        case "progress":
            return {"bytes": _downloads.get(review.id)}
        case "name":
            reviews.store(replace(review, name=asked["value"].strip() or review.name))
            return {}
        case "discard":
            reviews.discard(review)
            return _REDRAW | {"replace": {}}
        case "save":
            saved = reviews.save(review, as_copy=bool(asked.get("as_copy")))
            tab = "overview" if saved.row_noun == "patient" else "drug-screen"
            undo = " Undo is on the Data page." * (saved.dataset_id == review.replaces)
            return _REDRAW | {"dataset": saved.dataset_id, "tab": tab, "say": f"Saved {saved.name}.{undo}"}
    recipe = _edited(review, asked)
    about_columns = {"columns", "endpoints", "derived"}
    same_tables = recipe.model_dump(exclude=about_columns) == review.recipe.model_dump(exclude=about_columns)
    reviews.choose(review, recipe, must_work=same_tables and asked["action"] != "reset")
    return _REDRAW | ({"options": {"make": None}} if asked["action"] == "derive" else {})


def _edited(review: Review, asked: Asked) -> Recipe:
    recipe, value = review.recipe, asked.get("value")
    match asked["action"]:
        case "set":
            return editing.with_value(recipe, asked["path"], value)
        case "answer":
            return overlay(recipe, asked["recipe"])
        case "concept":
            return editing.with_concept(recipe, asked["concept"], asked["columns"], value)
        case "event_date":
            return editing.with_value(
                recipe,
                ["endpoints", asked["endpoint"], "event_dates"],
                [*asked["before"], *filter(None, [value]), *asked["after"]],
            )
        case "table":
            skipped = {*recipe.skip_tables} - {asked["table"]}
            if value == LEFT_OUT:
                return editing.with_value(recipe, ["skip_tables"], sorted({*skipped, asked["table"]}))
            recipe = editing.with_value(recipe, ["skip_tables"], sorted(skipped))
            return editing.with_value(recipe, ["matrices", asked["table"]], value)
        case "pair":
            return editing.with_value(recipe, ["pairs", asked["other"]], asked["kept"])
        case "arm":
            cohort = reviews.outcome(review).cohort
            if cohort is not None and cohort.treatment:
                recipe = editing.with_value(recipe, ["columns", cohort.treatment.name, "role"], "baseline")
            return editing.with_value(recipe, ["columns", value, "role"], "treatment") if value else recipe
        case "reference":
            return editing.with_value(recipe, ["columns", asked["column"], "levels"], [value])
        case "status":
            for values in ("event_values", "censored_values"):
                recipe = editing.with_value(recipe, ["endpoints", asked["endpoint"], values], None)
            return editing.with_value(recipe, ["endpoints", asked["endpoint"], "event"], value)
        case "add_endpoint":
            cohort = reviews.outcome(review).cohort
            return editing.with_endpoint(recipe, asked, cohort.endpoints if cohort else ())
        case "derive":
            return editing.with_step(
                recipe, {k: v for k, v in asked.items() if k not in ("action", "review", "open")}
            )
        case "underive":
            return editing.without_step(recipe, asked["name"])
        case "replay":
            return updating.read(_dataset({"dataset": value})).recipe
        case "reset":
            return Recipe()
    raise InputError("The Data page has no such action.")


def _show(review: Review) -> Change:
    return _REDRAW | {"tab": "data", "replace": {"review": review.id}}


def _dataset(asked: Asked) -> str:
    """An example's name or the ID of a dataset that this user may open. Never a path."""
    return str(cohort_for(asked["dataset"]).dataset_id)


def _review_again(dataset: str) -> Review:
    review = reviews.start_from(dataset)
    if not review.replaces and dataset not in examples.names():
        audit.record("copy", dataset)
    return review


def _open_path(review: Review, typed: str) -> Review:
    with reviews.closed_if_empty(review):
        if is_shared_server():
            raise InputError("A shared server opens no file by its path. Upload it instead.")
        # Windows' "Copy as path" adds the quotes.
        path = Path(typed.strip().strip('"')).expanduser().absolute()
    return reviews.add_sources(review, [str(path)])


def _fetch(review: Review, study: str) -> Review:
    def note(done: int, total: int | None) -> None:
        if not review.folder.exists():
            raise InputError("The download was canceled.")
        _downloads[review.id] = done, total

    try:
        with reviews.closed_if_empty(review):
            archive = fetching.fetch(study, review.folder, note)
        return reviews.add_sources(review, [str(archive)])
    finally:
        _downloads.pop(review.id, None)


def _delete(dataset_id: str, open_dataset: str | None) -> Change:
    name = workspace.get(datasets.KIND, dataset_id).name
    datasets.delete(dataset_id)
    reviews.discard_those_of(dataset_id)
    cache.forget(dataset_id)
    elsewhere = {"dataset": OPENING_VIEW["dataset"]} if open_dataset == dataset_id else {}
    return _REDRAW | elsewhere | {"say": f"Deleted {name}."}
