"""A deck as a small TOML file, which says how each slide is made."""

import io
import tomllib
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cohortlens.analytics.export.decks.deck import MAX_SLIDES, Deck, Exhibits, SlidePanel, Step
from cohortlens.analytics.export.exhibit import Numbers
from cohortlens.data.errors import InputError
from cohortlens.data.store import datasets

_HEADER = "Replay this deck with: cohortlens deck THIS_FILE [SOURCE...] --out deck.pptx"


class RecipeSide(Step):
    """An analysis, or the path of a picture from the recipe's folder."""

    picture: str = ""
    numbers: Numbers = Field(default_factory=dict)


class SlideRecipe(RecipeSide):
    title: str | None = None
    text: str = ""
    notes: str = ""
    beside: RecipeSide | None = None

    @property
    def sides(self) -> list[RecipeSide]:
        first = RecipeSide(**self.model_dump(include=set(RecipeSide.model_fields)))
        return [side for side in (first, self.beside) if side and side != RecipeSide()]


class DeckRecipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sources: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    identifiers: bool = False
    # The choices made in the dataset's review, which apply to new files too.
    review: dict[str, Any] = {}
    slide: list[SlideRecipe] = Field(min_length=1, max_length=MAX_SLIDES)

    def use(self, sources: tuple[str, ...], sheets: tuple[str, ...]) -> None:
        """Turn to other data. A sheet that is asked for anew is read, though the review left it out."""
        if sheets != self.sheets and "skip_tables" in self.review:
            asked = set(map(str.casefold, sheets))
            skipped = [name for name in self.review["skip_tables"] if str(name).casefold() not in asked]
            self.review = self.review | {"skip_tables": skipped}
        self.sources, self.sheets = sources, sheets

    def adopt_review(self) -> None:
        """Take the choices of the saved dataset that is the source, so that they apply to new files."""
        if saved := next((one for one in datasets.saved() if (one.id,) == self.sources), None):
            self.review, self.sheets = saved.body["recipe"], tuple(saved.body.get("sheets", ()))

    def as_text(self) -> str:
        written = self.model_dump(mode="json", exclude_defaults=True)
        return f"# {_HEADER}\n{tomlkit.dumps(_without_none(written))}"


def read(path: Path) -> DeckRecipe:
    try:
        return DeckRecipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"The deck recipe {path} could not be opened: {error.strerror}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in problem["loc"])
        raise InputError(f"The deck recipe {path.name} is wrong at {place}: {problem['msg']}.") from None
    except ValueError as error:
        raise InputError(f"The deck recipe {path.name} is not TOML text: {error}.") from None


def of_deck(deck: Deck, exhibits: Exhibits) -> tuple[DeckRecipe, dict[str, bytes]]:
    """The recipe, whose sources are those of most slides, and the pictures that it names."""
    if not deck.shown:
        raise InputError("This deck has no slides yet.")
    steps = [panel.step for slide in deck.shown for panel in slide.panels if panel.step]
    data = Counter((step.sources, step.sheets) for step in steps).most_common(1)
    sources, sheets = data[0][0] if data else ((), ())
    pictures: dict[str, bytes] = {}

    def side(panel: SlidePanel) -> dict[str, Any]:
        if panel.step is None:
            if not (png := exhibits(panel.exhibit).png):
                raise InputError(
                    "Slides copied from someone else's deck have no recipe. Ask its owner for it."
                )
            pictures[name := f"picture-{len(pictures) + 1}.png"] = png
            return {"picture": name}
        is_usual = (panel.step.sources, panel.step.sheets) == (sources, sheets)
        written = panel.step.model_dump(exclude={"sources", "sheets"} if is_usual else None)
        written["numbers"] = exhibits(panel.exhibit).numbers
        return written | {"case": panel.cases.get(panel.step.options.get("patient", ""))}

    slides = []
    for slide in deck.shown:
        first, *second = [*map(side, slide.panels)] or [{}]
        words = slide.model_dump(include={"title", "text", "notes"})
        slides.append(SlideRecipe(**words, **first, beside=RecipeSide(**second[0]) if second else None))
    return DeckRecipe(sources=sources, sheets=sheets, identifiers=deck.identifiers, slide=slides), pictures


def bundled(recipe: DeckRecipe, pictures: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {"deck.toml": recipe.as_text().encode(), **pictures}.items():
            archive.writestr(name, content)
    return file.getvalue()


def _without_none(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list) else value
