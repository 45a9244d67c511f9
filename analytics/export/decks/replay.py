"""Builds a deck from its recipe, and says what differs from the last time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache as memoised
from functools import partial
from pathlib import Path

from cohortlens.analytics import wording
from cohortlens.analytics.core import engine
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import documents, files
from cohortlens.analytics.export.decks import capture, numbers, pictures, standard
from cohortlens.analytics.export.decks import recipe as recipes
from cohortlens.analytics.export.decks.capture import Captured
from cohortlens.analytics.export.decks.deck import Deck, Slide, Step
from cohortlens.analytics.export.decks.recipe import DeckRecipe, RecipeSide, SlideRecipe
from cohortlens.analytics.export.exhibit import Exhibit, Numbers
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import CohortLensError, InputError
from cohortlens.data.loading import load
from cohortlens.data.readers.excel import SUFFIXES as WORKBOOK_SUFFIXES
from cohortlens.data.recipe import RecipeLike

FORMATS = ("pptx", "pdf", "toml")
STANDARD = ("summary", "board")


@dataclass(repr=False)
class Replay:
    """A built deck. `changes` and `failures` are by slide number, and `recipe` holds the new findings."""

    recipe: DeckRecipe
    folder: Path
    deck: Deck = field(default_factory=Deck)
    exhibits: dict[str, Exhibit] = field(default_factory=dict)
    changes: dict[int, list[str]] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    @property
    def titles(self) -> list[str]:
        return [self.deck.content(slide, self.exhibits.__getitem__).title for slide in self.deck.slides]

    def save(self, path: files.FileName, template: files.FileName | None = None) -> None:
        """Write PowerPoint, PDF, or the recipe with its new findings. The extension picks the format."""
        kind = files.check(path, FORMATS, [template])
        if kind == "toml":
            files.replace_file(Path(path), self._recipe_for(Path(path).absolute().parent).as_text().encode())
            return
        slides = [self.deck.content(slide, self.exhibits.__getitem__) for slide in self.deck.slides]
        files.write(documents.of_slides(slides, kind, files.template_at(template)), path)

    def _recipe_for(self, folder: Path) -> DeckRecipe:
        """Paths in a recipe start from its own folder."""

        def moved(name: str) -> str:
            source = _from(self.folder, name)
            return os.path.relpath(source, folder) if name and isinstance(source, Path) else name

        recipe = self.recipe.model_copy(deep=True)
        recipe.sources = tuple(map(moved, recipe.sources))
        for side in (side for slide in recipe.slide for side in (slide, slide.beside) if side):
            side.picture, side.sources = moved(side.picture), tuple(map(moved, side.sources))
        return recipe

    def __repr__(self) -> str:
        count = wording.count(len(self.deck.slides), "slide")
        return f"<Deck of {count}: {len(self.changes)} changed, {len(self.failures)} not rebuilt>"


def deck(
    recipe: files.FileName,
    cohort: Cohort | None = None,
    *,
    patients: Sequence[str] = (),
    where: str | Sequence[str] = (),
    endpoint: str | None = None,
    identifiers: bool | None = None,
    cache: bool = True,
) -> Replay:
    """Build the deck of a recipe file, or the "summary" or "board" deck, on `cohort` or the recipe's data.

    `where` narrows every slide that is made from those data.
    """
    where = (where,) if isinstance(where, str) else tuple(where)
    patients = (patients,) if isinstance(patients, str) else patients
    if (patients or endpoint) and recipe != "board":
        raise InputError("Patients and an endpoint are for the board deck. A recipe names its own.")
    results: dict[tuple[int, str], Result] = {}

    def run(data: Cohort, step: Step) -> Result:
        request = capture.request_of(step)
        if (key := (id(data), request.model_dump_json())) not in results:
            results[key] = engine.run(data, request, cache=cache)
        return results[key]

    if recipe in STANDARD:
        if cohort is None:
            raise InputError(f"The {recipe} deck needs data. Give a SOURCE.")
        is_board = recipe == "board"
        steps = (
            standard.board(cohort, patients, where, endpoint) if is_board else standard.summary(cohort, where)
        )
        written, folder = _standard_recipe(steps, partial(run, cohort)), Path.cwd()
    else:
        written, folder = recipes.read(Path(recipe)), Path(recipe).absolute().parent
    if identifiers is not None:
        written.identifiers = identifiers
    if cohort is not None:
        written.use(tuple(str(_from(Path.cwd(), name)) for name in cohort.sources), cohort.sheets)
        written.adopt_review()

    @memoised
    def opened(sources: tuple[str, ...], sheets: tuple[str, ...], is_usual: bool) -> Cohort:
        return _load(folder, sources, sheets, written.review if is_usual else None)

    if cohort is None and any(side.analysis and not side.sources for s in written.slide for side in s.sides):
        cohort = opened(written.sources, written.sheets, True)

    def make(side: RecipeSide) -> Captured:
        if side.picture:
            return Captured(_picture(folder / side.picture))
        data = opened(side.sources, side.sheets, False) if side.sources or cohort is None else cohort
        if data is cohort:
            side.where = tuple(dict.fromkeys([*side.where, *where]))
        capture.follow_patient(data, side)
        made = capture.of_step(data, side, run(data, side))
        if side.options.get("picked") and made.step and side.checksum not in ("", made.step.checksum):
            # The search is not run again, and its q belongs to the numbers that it saw.
            side.options = {**side.options, "picked": "a search of earlier data"}
            return capture.of_step(data, side, run(data, side))
        return made

    return _built(Replay(written, folder, Deck(identifiers=written.identifiers)), make)


def new_data(recipe: Path, sources: Sequence[str], sheets: Sequence[str], review: RecipeLike) -> Cohort:
    """What is given wins, and the recipe supplies the rest. A saved dataset keeps its own review."""
    written = recipes.read(recipe)
    folder, sources = (Path.cwd(), sources) if sources else (recipe.absolute().parent, written.sources)
    if not _are_files(folder, sources):
        if sheets:
            raise InputError(
                "A saved dataset or an example has its own sheets. Give --sheet with a workbook."
            )
        return load(*sources, recipe=review)
    has_workbook = any(Path(source).suffix.lower() in WORKBOOK_SUFFIXES for source in sources)
    written.use(tuple(sources), tuple(sheets) or written.sheets * has_workbook)
    return _load(folder, written.sources, written.sheets, review or written.review)


def _load(folder: Path, sources: Sequence[str], sheets: Sequence[str], review: RecipeLike) -> Cohort:
    # A saved dataset or an example has been read and reviewed already.
    if not _are_files(folder, sources):
        return load(*sources)
    return load(*(_from(folder, name) for name in sources), sheets=sheets, recipe=review)


def _are_files(folder: Path, sources: Sequence[str]) -> bool:
    return any(isinstance(_from(folder, name), Path) for name in sources)


def _standard_recipe(steps: list[Step], run: Callable[[Step], Result]) -> DeckRecipe:
    slides = []
    for step in steps:
        try:
            slides += standard.slides(step, run(step))
        except CohortLensError:
            # It fails again when the deck is built, and is listed then.
            slides.append(SlideRecipe(**step.model_dump()))
    return DeckRecipe(slide=slides)


def _built(replay: Replay, make: Callable[[RecipeSide], Captured]) -> Replay:
    for number, written in enumerate(replay.recipe.slide, start=1):
        try:
            _add(replay, number, written, [make(side) for side in _checked_sides(written)])
        except CohortLensError as error:
            replay.failures[number] = str(error)
            # The old title and notes speak of the old data, and the reason may quote an identifier.
            missing = "This slide could not be rebuilt on these data."
            replay.deck.add(Slide(title=f"Slide {number} is missing", text=missing))
    if replay.failures and not replay.exhibits:
        raise InputError(f"No slide could be built. {next(iter(replay.failures.values()))}")
    return replay


def _checked_sides(written: SlideRecipe) -> list[RecipeSide]:
    if any(bool(side.analysis) == bool(side.picture) for side in written.sides):
        raise InputError("Each side of a slide needs either an analysis or a picture.")
    if len(written.sides) > 1 and written.text:
        raise InputError("Two figures leave no room for text.")
    return written.sides


def _add(replay: Replay, number: int, written: SlideRecipe, made: list[Captured]) -> None:
    slide = Slide(title=written.title, text=written.text, notes=written.notes)
    changes = []
    holders = [written, written.beside] if written.analysis or written.picture else [written.beside]
    for index, (side, one) in enumerate(zip(filter(None, holders), made, strict=False)):
        replay.exhibits[key := f"{number}-{index}"] = one.exhibit
        slide.panels.append(one.panel(key))
        if one.step:
            changes += _changes(side, one.step, one.exhibit.numbers)
            side.numbers = one.exhibit.numbers
            if side.names_a_row:
                side.options = {**side.options, "patient": one.step.options["patient"]}
            for name in ("where", "patient_key", "finding", "n", "checksum"):
                setattr(side, name, getattr(one.step, name))
    if changes and (written.title or written.text or written.notes):
        changes.append("Its title, text or notes were typed for the earlier data. Check them.")
    if changes:
        replay.changes[number] = list(dict.fromkeys(changes))
    replay.deck.add(slide)


def _changes(before: RecipeSide, now: Step, printed: Numbers) -> list[str]:
    changes = []
    if before.n not in (None, now.n):
        changes.append(f"n was {before.n:,} and is {now.n:,}.")
    if before.finding not in ("", now.finding):
        changes += [f"Was: {before.finding}", f"Now: {now.finding}"]
    listed = numbers.changes(before.numbers, printed, changes) if before.numbers else []
    if not listed and before.checksum not in ("", now.checksum):
        listed = ["Numbers in the figure or table differ, but the recipe does not hold the earlier ones."]
    return changes + listed


def _from(folder: Path, name: str) -> Path | str:
    """A file in a folder, or else the name of an example or a saved dataset."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111
    return path if os.path.exists(path) else name  # noqa: PTH110


def _picture(path: Path) -> Exhibit:
    try:
        with path.open("rb") as file:
            return pictures.exhibit(file.read(pictures.MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"The picture {path.name} could not be opened: {error.strerror}.") from None
