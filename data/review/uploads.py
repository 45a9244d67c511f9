"""Files that a browser sends for a review: announced together, streamed to disk one by one, then read."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from cohortlens.data import limits
from cohortlens.data.errors import InputError
from cohortlens.data.exports import cbioportal
from cohortlens.data.readers import archives
from cohortlens.data.recipe import as_recipe
from cohortlens.data.review import reviews
from cohortlens.data.review.reviews import Review

_RECIPES = (".json", ".toml")


def announce(review: Review, files: Sequence[tuple[str, int]]) -> None:
    """Take each file's name and size, and refuse before a byte is sent what is past a limit."""
    with reviews.closed_if_empty(review):
        if not files:
            raise InputError("That folder is empty.")
        limits.check_count("The upload", len(files), limits.ARCHIVE_MEMBERS, "files")
        total = sum(size for _, size in files)
        limits.check_size("The upload", total, limits.ARCHIVE_BYTES)
        for name, size in files:
            archives.parts_inside(name, "The upload")
            if not name.lower().endswith(archives.SUFFIXES):
                limits.check_size(name, size, limits.FILE_BYTES)
        if len({name for name, _ in files}) < len(files):
            raise InputError("Two of these files have one name. Rename one, or add it afterwards.")
        if total > shutil.disk_usage(review.folder).free:
            raise InputError("The disk that holds the workspace has no room for these files.")
    shutil.rmtree(_batch(review), ignore_errors=True)
    (review.folder / "announced.json").write_text(json.dumps(files))


def receive(review: Review, index: int, stream: IO[bytes]) -> None:
    files = _announced(review)
    if index >= len(files):
        raise InputError("This file was not announced. Start the upload again.")
    path, size = files[index]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as written:
            while written.tell() <= size and (chunk := stream.read(2**20)):
                written.write(chunk)
    except OSError as error:
        raise InputError(f"{path.name} could not be stored: {error.strerror}.") from error
    _check_whole(path, size)


def finish(review: Review) -> Review:
    """Add what arrived to the review. A JSON or TOML file among the files is their recipe."""
    batch = _batch(review)
    with reviews.closed_if_empty(review):
        for path, size in _announced(review):
            _check_whole(path, size)
        entries = sorted(batch.iterdir())
        recipes = [path for path in entries if path.suffix.lower() in _RECIPES]
        sources = [batch] if cbioportal.is_study(batch) else [e for e in entries if e not in recipes]
        if not sources and not review.sources:
            raise InputError(f"{recipes[0].name} holds no table. If it is a recipe, add it with its data.")
        recipe = as_recipe(recipes[0]) if recipes else None
        return reviews.add_sources(review, [str(path) for path in sources], recipe)


def _check_whole(path: Path, size: int) -> None:
    if not path.is_file() or path.stat().st_size != size:
        path.unlink(missing_ok=True)
        raise InputError(f"{path.name} did not arrive whole. Upload it again.")


def _announced(review: Review) -> list[tuple[Path, int]]:
    listing, batch = review.folder / "announced.json", _batch(review)
    files = json.loads(listing.read_bytes()) if listing.exists() else []
    return [(batch.joinpath(*archives.parts_inside(name, "The upload")), size) for name, size in files]


def _batch(review: Review) -> Path:
    """A study's loose files are read as one folder, whose name this gives."""
    return review.folder / str(len(review.sources)) / "study"
