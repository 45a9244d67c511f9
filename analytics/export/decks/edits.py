"""Changes to a deck. Each names slides by id, so it still makes sense after another tab's changes."""

from typing import Literal

from cohortlens.analytics.export.decks.deck import Deck, Slide
from cohortlens.data.errors import InputError

TextField = Literal["title", "text", "notes"]
MAX_CHARACTERS = {"title": 600, "text": 4000, "notes": 20_000}


def write(deck: Deck, slide_id: str, field: TextField, value: str, before: str) -> None:
    """`before` is what the writer saw. Whatever another tab has done since, both texts are kept."""
    if len(value) > MAX_CHARACTERS[field]:
        raise InputError(f"A slide's {field} can have {MAX_CHARACTERS[field]:,} characters at most.")
    if slide_id not in (slide.id for slide in deck.slides):
        deck.add(Slide(id=slide_id))
    slide = deck.slide(slide_id)
    if field == "text" and len(slide.panels) > 1:
        field, before = "notes", ""
    current = slide.shown_title if field == "title" else getattr(slide, field)
    if current != before and current not in value:
        value = f"{current}\n{value}".strip()
    setattr(slide, field, None if field == "title" and value in ("", slide.finding) else value)


def move(deck: Deck, slide_id: str, after: str | None) -> None:
    """To just after another slide, or to the front."""
    slide, leader = deck.slide(slide_id), deck.slide(after) if after else None
    if slide is not leader:
        deck.slides.remove(slide)
        deck.slides.insert(deck.slides.index(leader) + 1 if leader else 0, slide)


def delete(deck: Deck, slide_id: str, deleted: bool = True) -> None:
    """A deleted slide keeps its place, so that it can come back."""
    deck.slide(slide_id).deleted = deleted


def join(deck: Deck, slide_id: str, other_id: str) -> None:
    """Put another slide's figure or text beside this one's."""
    slide, other = deck.slide(slide_id), deck.slide(other_id)
    if slide is other or not can_join(slide, other):
        raise InputError("A slide holds two things at most: figures, tables, pictures or text.")
    slide.panels += other.panels
    slide.text = "\n".join(filter(None, [slide.text, other.text]))
    if slide.title is None:
        slide.title, other.title = other.title, None
    slide.notes = "\n\n".join(filter(None, [slide.notes, other.title, other.notes]))
    deck.slides.remove(other)


def can_join(slide: Slide, other: Slide) -> bool:
    return len(slide.panels) + len(other.panels) + bool(slide.text or other.text) <= 2


def split(deck: Deck, slide_id: str) -> None:
    slide = deck.slide(slide_id)
    if len(slide.panels) < 2:
        raise InputError("This slide has only one figure.")
    deck.add(Slide(panels=[slide.panels.pop()]), after=slide.id)
