"""Decks in the workspace. Each exhibit is an item of its own, so that typing rewrites little."""

from collections.abc import Callable, Sequence
from functools import partial

from cohortlens.analytics.export.decks.capture import Captured
from cohortlens.analytics.export.decks.deck import Deck, Slide
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace
from cohortlens.data.store.workspace import Item

KIND = "deck"
EXHIBIT = "exhibit"
FIRST_NAME = "My slides"
MAX_NAME_LENGTH = 120


def create(name: str) -> Item:
    return workspace.create(KIND, _checked(name), Deck().model_dump(mode="json"))


def is_own(item: Item) -> bool:
    return item.owner == workspace.current_user.get()


def current(preferred: str | None = None) -> Item:
    """The deck that takes new slides: the user's own that they prefer, or their latest, or a new one."""
    own = list(filter(is_own, workspace.items(KIND)))
    return next((item for item in own if item.id == preferred), None) or (own or [create(FIRST_NAME)])[0]


def read(item: Item) -> Deck:
    """Anyone but its owner gets no deleted slides, and case labels whatever the owner has on show."""
    deck = Deck.model_validate(item.body)
    return deck if is_own(item) else Deck(slides=deck.shown)


def change(deck_id: str, edit: Callable[[Deck], object], name: str | None = None) -> Item:
    """Apply an edit to the deck as it is now, all or nothing."""

    def changed(body: workspace.Body) -> workspace.Body:
        edit(deck := Deck.model_validate(body))
        return deck.model_dump(mode="json")

    return workspace.update(KIND, deck_id, changed, name=name)


def rename(deck_id: str, name: str) -> None:
    change(deck_id, lambda _: None, _checked(name))


def check_can_add(item: Item, shown: Sequence[Captured]) -> None:
    """Add to slides does not show which deck it adds to, so one click must not publish a patient."""
    if not is_own(item):
        raise InputError(f"Only its owner, {item.owner}, can change this deck. Make a copy of it.")
    if item.shared and any(one.panel("").shows_patients for one in shown):
        raise InputError(
            f"This shows individual patients, and everyone on this server can read “{item.name}”. "
            "On the Slides page, open another deck or stop sharing this one, then add it again."
        )


def add_slide(
    deck_id: str, shown: Sequence[Captured], after: str | None = None, **words: str | None
) -> Slide:
    """The exhibits are saved first, so a deck never names one that is missing."""
    item = workspace.get(KIND, deck_id)
    check_can_add(item, shown)
    slide = Slide.model_validate(words)
    slide.panels = [one.panel(_save(one.exhibit, item)) for one in shown]
    change(deck_id, partial(Deck.add, slide=slide, after=after))
    return slide


def copy(deck_id: str) -> Item:
    """A deck of the current user's own. From someone else's deck it takes no identifiers."""
    item = workspace.get(KIND, deck_id)
    source, new = read(item), create(f"{item.name[: MAX_NAME_LENGTH - 7]} (copy)")
    slides = source.shown
    for slide in slides:
        if not is_own(item):
            slide.title = source.content(slide, exhibit).title
        for panel in slide.panels:
            shown = exhibit(panel.exhibit) if is_own(item) else source.exhibit(panel, exhibit)
            panel.exhibit = _save(shown, new)
            if not is_own(item):
                panel.step, panel.cases = None, {f"Case {n}": n for n in panel.cases.values()}
    return change(new.id, lambda deck: deck.slides.extend(slides))


def share(deck_id: str, shared: bool) -> None:
    workspace.share(KIND, deck_id, False)
    for panel in read(workspace.get(KIND, deck_id)).panels():
        workspace.share(EXHIBIT, panel.exhibit, shared)
    workspace.share(KIND, deck_id, shared)


def purge(deck_id: str) -> None:
    """Remove the deleted slides for good."""
    gone: list[Slide] = []

    def remove(deck: Deck) -> None:
        gone.extend(slide for slide in deck.slides if slide.deleted)
        deck.slides = deck.shown

    change(deck_id, remove)
    for panel in Deck(slides=gone).panels():
        workspace.delete(EXHIBIT, panel.exhibit)


def _save(shown: Exhibit, deck: Item) -> str:
    body = shown.model_dump(mode="json", exclude_defaults=True)
    saved = workspace.create(EXHIBIT, shown.kind, body, parent=deck.id)
    if deck.shared:
        workspace.share(EXHIBIT, saved.id)
    return saved.id


def exhibit(exhibit_id: str) -> Exhibit:
    return Exhibit.model_validate(workspace.get(EXHIBIT, exhibit_id).body)


def _checked(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
        raise InputError(f"A deck needs a name, of {MAX_NAME_LENGTH} characters at most.")
    return " ".join(name.split())
