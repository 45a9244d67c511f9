"""What the Slides page and Add to slides ask of the server. Each answer is the deck as it now stands."""

import hashlib
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any, Literal

import dash
import flask
from dash import ClientsideFunction, Input, Output
from pydantic import BaseModel, NonNegativeInt

from cohortlens.analytics import wording
from cohortlens.analytics.core import analysis, engine, tables
from cohortlens.analytics.export import saved_template, slide_layout
from cohortlens.analytics.export.decks import capture, edits, pictures, recipe, standard, store
from cohortlens.analytics.export.decks.deck import Deck, Slide
from cohortlens.callbacks.export import Export, Order, for_screen
from cohortlens.callbacks.results import cohort_for, deck_for
from cohortlens.callbacks.routes import add_route, as_download, as_json, posted
from cohortlens.data.errors import InputError
from cohortlens.data.store import audit, workspace
from cohortlens.data.store.workspace import Item


class Asked(BaseModel):
    deck: str = ""
    slide: str = ""
    # The slide to follow, or to join.
    other: str | None = None
    field: edits.TextField = "title"
    value: str = ""
    before: str = ""
    on: bool = True


class Making(BaseModel):
    """One step of a standard deck. The page asks for each in turn, so that it can show progress."""

    kind: Literal["summary", "board"]
    dataset: str
    filters: tuple[str, ...] = ()
    endpoint: str | None = None
    patients: list[str] = []
    # None only checks the request, and counts its steps.
    step: NonNegativeInt | None = None
    deck: str | None = None


def _edit(edit: Callable[[Deck, Asked], object]) -> Callable[[Asked], object]:
    return lambda asked: store.change(asked.deck, lambda deck: edit(deck, asked))


def _copy(asked: Asked) -> Item:
    """A copy outlasts the sharing, as an export does."""
    audit.record("copy", workspace.get(store.KIND, asked.deck).id)
    return store.copy(asked.deck)


# An action that makes a deck or a slide returns it, and the page then opens that.
_ACTIONS: dict[str, Callable[[Asked], object]] = {
    "open": lambda _: None,
    "create": lambda _: store.create(f"Slides of {date.today():%d %B %Y}"),
    "copy": _copy,
    "rename": lambda asked: store.rename(asked.deck, asked.value),
    "share": lambda asked: store.share(asked.deck, asked.on),
    "trash": lambda asked: workspace.trash(store.KIND, asked.deck, asked.on),
    "destroy": lambda asked: workspace.delete(store.KIND, asked.deck),
    "purge": lambda asked: store.purge(asked.deck),
    "plain": lambda _: saved_template.remove(),
    "text": lambda asked: store.add_slide(store.current(asked.deck).id, [], asked.slide, title="Title"),
    "identifiers": _edit(lambda deck, asked: setattr(deck, "identifiers", asked.on)),
    "write": _edit(lambda deck, a: edits.write(deck, a.slide, a.field, a.value, a.before)),
    "move": _edit(lambda deck, asked: edits.move(deck, asked.slide, asked.other)),
    "delete": _edit(lambda deck, asked: edits.delete(deck, asked.slide, asked.on)),
    "join": _edit(lambda deck, asked: edits.join(deck, asked.slide, asked.other or "")),
    "split": _edit(lambda deck, asked: edits.split(deck, asked.slide)),
}


def register(app: dash.Dash) -> None:
    for name, action in _ACTIONS.items():
        add_route(app, f"decks/{name}", partial(act, action))
    for view in (add, pages, picture, template, make, download_recipe):
        add_route(app, f"decks/{view.__name__}", view)
    # Without an output, Dash would not call this when the page appears.
    app.clientside_callback(
        ClientsideFunction("slides", "opened"), Output("slides", "title"), Input("slides-opened", "data")
    )


def act(action: Callable[[Asked], object]) -> flask.Response:
    asked = posted(Asked)
    made = action(asked)
    return _state(
        made.id if isinstance(made, Item) else asked.deck, made.id if isinstance(made, Slide) else None
    )


def add() -> flask.Response:
    """Several figures go two to a slide."""
    order = posted(Order)
    export = Export(order.model_copy(update={"deck": None}))
    result = export.result
    shown = capture.of_result(cohort_for((order.request or {}).get("dataset")), result, export.settings)
    item = store.current(order.deck)
    pairs = [shown[start : start + 2] for start in range(0, len(shown), 2)]
    store.check_can_add(item, shown)
    for pair in pairs:
        store.add_slide(item.id, pair, title=export.settings.title)
    total = wording.count(len(store.read(item).shown) + len(pairs), "slide")
    readers = " Everyone on this server can read it." * item.shared
    return as_json({"deck": item.id, "say": f"Added to “{item.name}”, which now has {total}.{readers}"})


def pages() -> flask.Response:
    asked = posted(Asked)
    deck = deck_for(asked.deck)
    content = deck.content(deck.slide(asked.slide), store.exhibit)
    return as_json([for_screen(page) for page in slide_layout.pages(content, slide_layout.WIDESCREEN)])


def picture() -> flask.Response:
    shown = capture.Captured(pictures.exhibit(_uploaded(pictures.MAX_BYTES)))
    deck_id = store.current(flask.request.args.get("deck")).id
    return _state(deck_id, store.add_slide(deck_id, [shown], flask.request.args.get("slide")).id)


def template() -> flask.Response:
    saved_template.save(flask.request.args.get("name", "template")[:120], _uploaded(saved_template.MAX_BYTES))
    return _state(flask.request.args.get("deck", ""))


def make() -> flask.Response:
    asked = posted(Making)
    cohort = cohort_for(asked.dataset)
    if asked.kind == "summary":
        name, steps = f"Summary of {cohort.name[:100]}", standard.summary(cohort, asked.filters)
    else:
        name = f"Tumor board of {date.today():%d %B %Y}"
        steps = standard.board(cohort, asked.patients, asked.filters, asked.endpoint)
    if asked.step is None or asked.step >= len(steps):
        return as_json(
            [f"Case {step.case}" if step.case else analysis.find(step.analysis).title for step in steps]
        )
    step = steps[asked.step]
    result = engine.run(cohort, capture.request_of(step))
    slides = [
        [capture.of_step(cohort, side, result) for side in s.sides] for s in standard.slides(step, result)
    ]
    deck_id = asked.deck or store.create(name).id
    for shown in slides:
        store.add_slide(deck_id, shown)
    return _state(deck_id)


def download_recipe() -> flask.Response:
    item = workspace.get(store.KIND, posted(Asked).deck)
    if not store.is_own(item):
        raise InputError("A recipe names patients and datasets, so only the deck's owner can download it.")
    written, pictures_named = recipe.of_deck(store.read(item), store.exhibit)
    written.adopt_review()
    audit.record("export recipe", item.id)
    if pictures_named:
        return as_download(recipe.bundled(written, pictures_named), item.name, "zip")
    return as_download(written.as_text().encode(), item.name, "toml")


def _uploaded(most_bytes: int) -> bytes:
    if (flask.request.content_length or 0) > most_bytes:
        raise InputError(f"That file is over {most_bytes // 2**20} MB.")
    flask.request.max_content_length = most_bytes
    return flask.request.get_data()


def _state(deck_id: str, new_slide: str | None = None) -> flask.Response:
    """The wanted deck, or else the user's latest."""
    listed = sorted(workspace.items(store.KIND), key=lambda item: not store.is_own(item))
    item = next((item for item in listed if item.id == deck_id), next(iter(listed), None))
    trashed = filter(store.is_own, workspace.items(store.KIND, trashed=True))
    return as_json(
        {
            "decks": [
                {"id": one.id, "name": one.name + ("" if store.is_own(one) else f" (from {one.owner})")}
                for one in listed
            ],
            "trashed": [{"id": one.id, "name": one.name} for one in trashed],
            "template": saved_template.name(),
            "deck": item and _deck_state(item),
            "newSlide": new_slide,
        }
    )


def _deck_state(item: Item) -> dict[str, Any]:
    """Only the owner gets the key to the case labels, and the deleted slides."""
    deck, is_own = store.read(item), store.is_own(item)
    audit.record_opening(item.id)
    following = dict(zip((slide.id for slide in deck.shown), deck.shown[1:], strict=False))
    slides = [
        {
            **slide.model_dump(include={"id", "text", "notes", "deleted"}),
            "title": slide.shown_title,
            "panels": len(slide.panels),
            "showsPatients": any(panel.shows_patients for panel in slide.panels),
            "shows": " and ".join(
                tables.heading(p.step.figure or p.step.table) if p.step else "Picture" for p in slide.panels
            ),
            "canJoin": slide.id in following and edits.can_join(slide, following[slide.id]),
            "cases": {
                f"Case {n}": patient
                for panel in slide.panels
                for patient, n in panel.cases.items()
                if is_own and panel.step
            },
            "look": _look(deck, slide),
        }
        for slide in deck.slides
    ]
    about = {"id": item.id, "name": item.name, "own": is_own, "shared": item.shared}
    return about | {"identifiers": deck.identifiers, "slides": slides}


def _look(deck: Deck, slide: Slide) -> str:
    """Changes when the slide must be drawn again."""
    parts = [slide.id, slide.title, slide.text, deck.identifiers, [panel.exhibit for panel in slide.panels]]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
