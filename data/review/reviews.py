"""Sources on their way to being a dataset: the uploaded files, and the choices made about them so far.

Each review has a folder of its owner's, apart from what is saved, so a bad file changes nothing there.
"""

import hashlib
import json
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from cohortlens.data import examples, loading
from cohortlens.data.cohort import Cohort, assembly
from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding, Question
from cohortlens.data.loading import Reading
from cohortlens.data.recipe import Recipe, as_recipe, overlay
from cohortlens.data.review import updating
from cohortlens.data.store import datasets, workspace
from cohortlens.data.table import Table

STALE_SECONDS = 24 * 3600
_HELD_AT_ONCE = 4
# Names that a spreadsheet gives, which say nothing of a sheet's content.
_DEFAULT_SHEETS = {"Sheet1", "Tabelle1", "Feuil1", "Hoja1", "Foglio1"}


@dataclass(frozen=True)
class Review:
    id: str
    name: str = ""
    # Paths, examples and saved datasets, as `loading.read` takes them.
    sources: tuple[str, ...] = ()
    recipe: Recipe = field(default_factory=Recipe)
    # The saved dataset that saving would replace, and its revision when the review began.
    replaces: str | None = None
    revision: int = 0
    # Whether the sources after the first are newer files of that dataset.
    is_update: bool = False

    @property
    def folder(self) -> Path:
        return _own_folder() / self.id


@dataclass(frozen=True)
class Outcome:
    """What a recipe makes of the sources: a cohort and its draft, or the reason why it makes none."""

    reading: Reading
    cohort: Cohort | None = None
    draft: Draft | None = None
    problem: str = ""
    question: Finding | None = None


_held: dict[Path, tuple[Review, Outcome]] = {}
_lock = threading.Lock()


def start() -> Review:
    remove_stale()
    review = Review(secrets.token_hex(8))
    review.folder.mkdir()
    return store(review)


def start_from(dataset: str, *, is_update: bool = False) -> Review:
    """Review an example or a saved dataset again. Only its owner replaces it; others save a copy."""
    item = datasets.find(dataset)
    begun = (
        r
        for r in unfinished()
        if item and (r.replaces, r.revision, r.is_update) == (item.id, item.revision, is_update)
    )
    if review := next(begun, None):
        return review
    review = add_sources(replace(start(), is_update=is_update), [dataset])
    if item and item.id == dataset and item.owner == workspace.current_user.get():
        return store(replace(review, replaces=item.id, revision=item.revision))
    return store(replace(review, name=f"{review.name} (copy)"))


def find(review_id: object) -> Review | None:
    """The current user's review with this ID."""
    if not re.fullmatch(r"[0-9a-f]{16}", str(review_id)):
        return None
    try:
        state = json.loads((_own_folder() / str(review_id) / "review.json").read_bytes())
    except FileNotFoundError:
        return None
    return Review(**state | {"sources": tuple(state["sources"]), "recipe": as_recipe(state["recipe"])})


def get(review_id: object) -> Review:
    if review := find(review_id):
        return review
    raise InputError("This review was saved, canceled or left for over a day. Open the files again.")


def unfinished() -> list[Review]:
    remove_stale()
    return [r for folder in sorted(_own_folder().iterdir()) if (r := find(folder.name)) and r.sources]


def store(review: Review) -> Review:
    if not review.folder.is_dir():
        raise InputError("This review was canceled.")
    written = review.folder / f"{secrets.token_hex(4)}.json"
    written.write_text(json.dumps(asdict(review) | {"recipe": review.recipe.as_dict()}))
    written.replace(review.folder / "review.json")
    return review


def add_sources(review: Review, sources: Sequence[str], recipe: Recipe | None = None) -> Review:
    """Read further sources. If they cannot be read, the review stays as it was."""
    together = (*review.sources, *sources)
    with closed_if_empty(review):
        reading = _read(replace(review, sources=together))
    chosen = reading.recipe
    if review.sources:
        chosen = _for_these_tables(review.recipe, outcome(review).reading.tables, reading.tables)
    chosen = overlay(chosen, recipe) if recipe and review.is_update else recipe or chosen
    review = replace(review, name=review.name or reading.name, sources=together, recipe=chosen)
    made = _built(reading, chosen)
    _hold(store(review), made)
    return review


@contextmanager
def closed_if_empty(review: Review) -> Iterator[None]:
    """A review whose first sources fail leaves nothing behind."""
    try:
        yield
    except BaseException:
        if not review.sources:
            discard(review)
        raise


def outcome(review: Review) -> Outcome:
    # A dataset that is no longer shared must not be read from memory either.
    for source in review.sources:
        if not Path(source).is_absolute() and source not in examples.names():
            workspace.get(datasets.KIND, source)
    earlier, held = _held.get(review.folder, (None, None))
    if not (earlier and held and earlier.sources == review.sources):
        return _hold(review, _built(_read(review), review.recipe))
    return held if earlier.recipe == review.recipe else _hold(review, _built(held.reading, review.recipe))


def choose(review: Review, recipe: Recipe, *, must_work: bool) -> Review:
    """Take a new recipe. Choices about tables may pass through states that make no cohort yet."""
    review = replace(review, recipe=recipe)
    made = outcome(review)
    if (problem := made.problem) and must_work and not made.question:
        raise InputError(problem)
    return store(review)


def save(review: Review, *, as_copy: bool = False) -> Cohort:
    made = outcome(review)
    if made.cohort is None:
        raise InputError(made.question.text if made.question else made.problem)
    if review.replaces and not as_copy:
        saved = datasets.revise(
            review.replaces, review.revision, made.cohort, review.name, made.reading.tables, review.recipe
        )
    else:
        name = datasets.free_name(review.name)
        saved = datasets.save(made.cohort, name, tables=made.reading.tables, recipe=review.recipe)
    discard(review)
    return saved


def discard(review: Review) -> None:
    _remove(review.folder)


def discard_those_of(dataset_id: str) -> None:
    """When a dataset is deleted, anyone's review of it goes too, with its copy in memory."""
    for state in workspace.private_folder("uploads").glob("*/*/review.json"):
        with suppress(FileNotFoundError):
            if dataset_id in json.loads(state.read_bytes())["sources"]:
                _remove(state.parent)


def remove_stale() -> None:
    """Uploads and unpacked archives that a closed tab or a stopped server left behind."""
    uploads, scratch = workspace.private_folder("uploads"), workspace.private_folder("scratch")
    for folder in (*uploads.glob("*/*"), *scratch.iterdir()):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > STALE_SECONDS:
                _remove(folder)


def _read(review: Review) -> Reading:
    return updating.read(*review.sources) if review.is_update else loading.read(*review.sources)


def _for_these_tables(recipe: Recipe, earlier: list[Table], tables: list[Table]) -> Recipe:
    """Added files can rename the tables before them. A sheet that was left out stays out of them too."""
    renamed = {old.name: new.name for old, new in zip(earlier, tables, strict=False)}
    sheets = {t.hints["sheet"] for t in earlier if t.name in recipe.skip_tables and "sheet" in t.hints}
    skipped = [renamed.get(name, name) for name in recipe.skip_tables]
    skipped += [t.name for t in tables[len(earlier) :] if t.hints.get("sheet") in sheets - _DEFAULT_SHEETS]
    matrices = {renamed.get(name, name): measure for name, measure in recipe.matrices.items()}
    return recipe.model_copy(update={"skip_tables": tuple(skipped), "matrices": matrices})


def _built(reading: Reading, recipe: Recipe) -> Outcome:
    try:
        return Outcome(reading, *assembly.build(reading.tables, recipe, reading.name, reading.simulated))
    except InputError as error:
        return Outcome(
            reading, problem=str(error), question=error.finding if isinstance(error, Question) else None
        )


def _hold(review: Review, made: Outcome) -> Outcome:
    with _lock:
        _held.pop(review.folder, None)
        _held[review.folder] = review, made
        for folder in list(_held)[:-_HELD_AT_ONCE]:
            del _held[folder]
    return made


def _remove(folder: Path) -> None:
    with _lock:
        _held.pop(folder, None)
    shutil.rmtree(folder, ignore_errors=True)


def _own_folder() -> Path:
    owner = hashlib.sha256(workspace.current_user.get().encode()).hexdigest()[:32]
    folder = workspace.private_folder("uploads") / owner
    folder.mkdir(exist_ok=True)
    return folder
