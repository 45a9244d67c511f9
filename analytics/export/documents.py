"""From a Result, or from slides, to the Document of each format."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from cohortlens.analytics.core import tables
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export import (
    exhibit,
    figure_layout,
    html_report,
    images,
    methods_paragraph,
    restyle,
    slide_layout,
    spreadsheets,
)
from cohortlens.analytics.export.exhibit import Exhibit, checked, lists_patients
from cohortlens.analytics.export.page import Document, PrintedPage
from cohortlens.analytics.export.settings import ExportSettings
from cohortlens.analytics.export.slide_layout import WIDESCREEN, Content
from cohortlens.data.errors import InputError

if TYPE_CHECKING:
    from cohortlens.analytics.export.template import Template

IMAGE_FORMATS = ("pdf", "svg", "png", "tiff")
FORMATS = ("pptx", *IMAGE_FORMATS, "csv", "xlsx", "docx", "html", "txt", "json")
ALL_FIGURES = "all"


def of_result(
    result: Result, kind: str, settings: ExportSettings, template: Template | None = None
) -> Document:
    if kind == "pptx":
        shown = restyle.applied(exhibits(result, settings, all_by_default=True), settings)
        return of_slides([Content(_title(one.slide_title, settings), [one]) for one in shown], kind, template)
    if kind in IMAGE_FORMATS:
        return of_exhibits(exhibits(result, settings), kind, settings)
    return Document(lambda *_: _undrawn(result.for_export(), kind, settings))


def of_exhibits(shown: Sequence[Exhibit], kind: str, settings: ExportSettings) -> Document:
    """One figure, of lettered panels if there are several."""
    shown = restyle.applied(shown, settings)
    if settings.figure_size != "slide":
        return Document(
            _image(kind, settings), lambda widened: [figure_layout.page(shown, settings, widened)]
        )
    if len(shown) > 2:
        raise InputError("A slide holds two figures at most. Choose another size.")
    pages = slide_layout.pages(Content(_title(shown[0].slide_title, settings), shown), WIDESCREEN)
    if len(pages) > 1 and kind != "pdf":
        raise InputError(
            "The table runs over several slides. Export it as PowerPoint or PDF, or at another size."
        )
    return Document(_image(kind, settings), lambda _: pages)


def of_slides(slides: Sequence[Content], kind: str, template: Template | None = None) -> Document:
    """A PowerPoint file, or a PDF with a page for each slide."""
    frame = template.frame if template and kind == "pptx" else WIDESCREEN
    pages = [page for content in slides for page in slide_layout.pages(content, frame)]

    def write(pages: Sequence[PrintedPage], svgs: Sequence[str]) -> bytes:
        from cohortlens.analytics.export import powerpoint

        return powerpoint.write(pages, svgs, template)

    return Document(write if kind == "pptx" else images.as_pdf, lambda _: pages)


def exhibits(result: Result, settings: ExportSettings, all_by_default: bool = False) -> list[Exhibit]:
    """What the settings ask for; by default the first figure, or the first table if there is no figure."""
    keys = _figure_keys(result, settings)
    if not keys and not settings.table:
        keys = list(result.figures)[: None if all_by_default else 1]
    shown = [exhibit.of_figure(result, key) for key in keys]
    if settings.table or not shown:
        table = exhibit.of_table(result, settings.table or _first_table(result))
        cases = {patient: number for number, patient in enumerate(table.patients, start=1)}
        shown.append(table if settings.patient_rows else table.with_case_labels(cases))
    return shown


def _image(kind: str, settings: ExportSettings) -> Callable[[Sequence[PrintedPage], Sequence[str]], bytes]:
    bitmap = partial(images.as_bitmap, kind=kind.upper(), dpi=settings.dpi, greyscale=settings.greyscale)
    return images.as_pdf if kind == "pdf" else images.as_svg if kind == "svg" else bitmap


def _undrawn(result: Result, kind: str, settings: ExportSettings) -> bytes:
    """The formats that need no browser."""
    if kind == "txt":
        return f"{methods_paragraph.paragraph(result)}\n".encode()
    if kind == "json":
        return json.dumps(result.to_dict(), allow_nan=False).encode()
    if kind == "csv":
        return spreadsheets.as_csv(result.tables[_single_table(result, settings)])
    chosen, notes = _tables_and_notes(result, settings)
    title = _title(result.headline, settings)
    if kind == "xlsx":
        about = [("Finding", title), ("Data", result.footer), *(("Note", note) for note in notes)]
        return spreadsheets.as_workbook(chosen, [*about, ("Methods", methods_paragraph.paragraph(result))])
    if kind == "docx":
        from cohortlens.analytics.export import word

        return word.write(result, title, chosen, notes)
    keys = _figure_keys(result, settings) or result.figures
    figures = restyle.applied([exhibit.of_figure(result, key) for key in keys], settings)
    # Links always go, since they spell out the filters.
    is_private = (lambda _: False) if settings.patient_rows else None
    figures = [
        one.model_copy(update={"spec": restyle.without_hover(one.spec, is_private)}) for one in figures
    ]
    return html_report.write(result, title, figures, chosen, notes)


def _title(finding: str, settings: ExportSettings) -> str:
    return finding if settings.title is None else settings.title


def _figure_keys(result: Result, settings: ExportSettings) -> list[str]:
    if settings.figure == (ALL_FIGURES,) and ALL_FIGURES not in result.figures:
        return list(result.figures)
    return [checked("figure", key, result.figures) for key in settings.figure]


def _single_table(result: Result, settings: ExportSettings) -> str:
    """The one named, or else the one behind the figure, or else the first."""
    if settings.table:
        return checked("table", settings.table, result.tables)
    if not result.tables:
        raise InputError("This result has no table.")
    behind = [result.figures[key].table for key in _figure_keys(result, settings)]
    return next(key for key in (*behind, *result.tables) if key in result.tables and key)


def _first_table(result: Result) -> str:
    """One that lists patients comes last."""
    if not result.tables:
        raise InputError("This result has no table.")
    return min(result.tables, key=lambda key: (not result.tables[key].width, lists_patients(result, key)))


def _tables_and_notes(result: Result, settings: ExportSettings) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Patient rows go in only if their table is named or they are asked for."""
    if settings.table:
        return {settings.table: result.tables[checked("table", settings.table, result.tables)]}, [
            *result.notes
        ]
    held_back = [key for key in result.tables if lists_patients(result, key) and not settings.patient_rows]
    chosen = {key: table for key, table in result.tables.items() if key not in held_back and table.width}
    notes = [
        f"The table “{tables.heading(key)}” lists patients, so it is left out. Export it on its own "
        "(or give --patient-rows)."
        for key in held_back
    ]
    return chosen, [*result.notes, *notes]
