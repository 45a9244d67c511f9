"""Writes results to files, from scripts and the command line."""

import os
import secrets
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import documents, exhibit
from cohortlens.analytics.export.page import Document
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.data.errors import InputError
from cohortlens.data.files import SUFFIXES as TABLE_SUFFIXES

if TYPE_CHECKING:
    from cohortlens.analytics.export.template import Template

FileName = str | os.PathLike[str]
_OTHER_SPELLINGS = {"tif": "tiff", "htm": "html"}


def save(result: Result, path: FileName, **settings: Any) -> None:
    chosen = ExportSettings.parse(settings)
    kind = check(path, inputs=[*(result.provenance.sources if result.provenance else ()), chosen.template])
    write(documents.of_result(result, kind, chosen, template_at(chosen.template)), path)


def save_panels(panels: Sequence[Result | tuple[Result, str]], path: FileName, **settings: Any) -> None:
    """Write one figure of lettered panels. Each is a Result's first figure, or `(result, figure_name)`."""
    kind = check(path, documents.IMAGE_FORMATS)
    if not panels:
        raise InputError("Give at least one result to draw.")
    shown = [
        documents.exhibits(panel, ExportSettings())[0]
        if isinstance(panel, Result)
        else exhibit.of_figure(*panel)
        for panel in panels
    ]
    write(documents.of_exhibits(shown, kind, ExportSettings.parse(settings)), path)


def check(
    path: FileName, formats: Sequence[str] = documents.FORMATS, inputs: Iterable[FileName | None] = ()
) -> str:
    """The format of a file that is about to be made from `inputs`. It can be asked before any work."""
    path = Path(path)
    kind = _OTHER_SPELLINGS.get(path.suffix[1:].lower(), path.suffix[1:].lower())
    if kind not in formats:
        raise InputError(f"The name {path.name} must end in one of .{', .'.join(formats)}.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    if any(_is_read_from(path, source) for source in inputs if source):
        raise InputError(f"{path} is one of the inputs, and would be overwritten. Choose another name.")
    return kind


def _is_read_from(path: Path, source: FileName) -> bool:
    """Whether it is that file under any name, or a table in that folder."""
    folders = path.resolve().parents if path.suffix.lower() in TABLE_SUFFIXES and path.exists() else ()
    for place in (path, *folders):
        # A source may also be the name of an example or a saved dataset.
        with suppress(OSError, ValueError, RuntimeError):
            if place.samefile(Path(source).expanduser()):
                return True
    return False


def template_at(path: FileName | None) -> Template | None:
    if not path:
        return None
    from cohortlens.analytics.export.template import Template

    try:
        return Template(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"The template {path} cannot be read: {error.strerror}.") from None


def write(document: Document, path: FileName) -> None:
    svgs: list[str] = []
    if document.drawings:
        from cohortlens.analytics.export import chrome

        svgs = chrome.draw(document.drawings)
    replace_file(Path(path), document.write(svgs))
    for caution in document.cautions(svgs):
        warnings.warn(caution, stacklevel=4)


def replace_file(path: Path, content: bytes) -> None:
    """A failure leaves any earlier file of that name as it was."""
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        draft.touch(path.stat().st_mode if path.exists() else 0o666)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
