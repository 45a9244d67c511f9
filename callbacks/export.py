"""Exports from the dashboard: the server lays out pages, and the browser draws their figures."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dash
import flask
import orjson
from dash import ClientsideFunction, Input
from pydantic import BaseModel

from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.export import documents, restyle, saved_template, svg
from cohortlens.analytics.export.decks import store
from cohortlens.analytics.export.exhibit import Exhibit
from cohortlens.analytics.export.page import DRAW_SCRIPT, Document, PrintedPage
from cohortlens.analytics.export.settings import SIZES, ExportSettings
from cohortlens.analytics.export.svg_allow_list import Element
from cohortlens.analytics.figures import theme
from cohortlens.callbacks.results import deck_for, result_for
from cohortlens.callbacks.routes import add_route, add_script, as_download, as_json, posted
from cohortlens.data.errors import InputError
from cohortlens.data.store import audit, workspace
from cohortlens.layouts.card import ALL_FIGURES, TABLE_PREFIX
from cohortlens.layouts.page import Card, find_tab

_MOST_LABELS, _MOST_COLOURS = 40, 12


class Order(BaseModel):
    """A card's `request` and what it shows, or a deck, or some of its slides as one figure."""

    format: str = "svg"
    settings: dict[str, Any] = {}
    request: dict[str, Any] | None = None
    shown: str | None = None
    deck: str | None = None
    slides: list[str] = []
    # From the second step on.
    digest: str = ""
    svgs: list[str] = []


@dataclass
class Export:
    order: Order

    @cached_property
    def result(self) -> Result:
        return result_for(self.order.request)

    @cached_property
    def settings(self) -> ExportSettings:
        """A template is the user's saved one, never a path from the browser."""
        given = {name: value for name, value in self.order.settings.items() if name != "template"}
        shown = self.order.shown or ""
        if self.order.deck or "figure" in given or "table" in given:
            return ExportSettings.parse(given)
        if shown.startswith(TABLE_PREFIX):
            key = shown.removeprefix(TABLE_PREFIX)
            # A workbook holds every table but those of patients, which must be on show to be exported.
            is_listed = self.order.format == "xlsx" and PATIENT not in self.result.tables.get(key, ())
            given |= {} if is_listed or self.order.format == "html" else {"table": key}
        elif shown and self.order.format != "html":
            _, tab = find_tab((self.order.request or {}).get("analysis", ""))
            tiles = tab.together(self.result) if shown == ALL_FIGURES and isinstance(tab, Card) else {}
            given["figure"] = list(tiles) or [shown]
        return ExportSettings.parse(given)

    def exhibits(self) -> list[Exhibit]:
        if not self.order.deck:
            return documents.exhibits(self.result, self.settings)
        deck = deck_for(self.order.deck)
        panels = [panel for slide_id in self.order.slides for panel in deck.slide(slide_id).panels]
        if not panels:
            raise InputError("Choose at least one slide that has a figure.")
        return [deck.exhibit(panel, store.exhibit) for panel in panels]

    @cached_property
    def document(self) -> Document:
        kind = self.order.format
        allowed = documents.IMAGE_FORMATS if self.order.slides else ("pptx", "pdf")
        if kind not in (allowed if self.order.deck else documents.FORMATS):
            raise InputError("This cannot be exported in that format.")
        template = saved_template.load() if kind == "pptx" else None
        if not self.order.deck:
            return documents.of_result(self.result, kind, self.settings, template)
        if self.order.slides:
            return documents.of_exhibits(self.exhibits(), kind, self.settings)
        deck = deck_for(self.order.deck)
        if not deck.shown:
            raise InputError("This deck has no slides yet.")
        return documents.of_slides(
            [deck.content(slide, store.exhibit) for slide in deck.shown], kind, template
        )

    @property
    def digest(self) -> str:
        """Tells whether what the browser drew still belongs on these pages."""
        return hashlib.sha256(orjson.dumps([one.order() for one in self.document.drawings])).hexdigest()

    @property
    def drawn(self) -> list[str]:
        if self.document.drawings and self.order.digest != self.digest:
            raise InputError("The figures changed while they were being drawn. Export again.")
        return self.order.svgs


def register(app: dash.Dash) -> None:
    add_script(app, "export/draw.js", DRAW_SCRIPT)
    app.config.external_scripts.append(f"{app.config.routes_pathname_prefix}export/draw.js")
    for name, view in {"figures": figures, "preview": preview, "proof": proof, "file": file}.items():
        add_route(app, f"export/{name}", view)
    app.clientside_callback(
        ClientsideFunction("exporting", "cardChanged"), Input("request", "data"), Input("shown", "data")
    )


def figures() -> flask.Response:
    export = Export(posted(Order))
    return as_json({"orders": [one.order() for one in export.document.drawings], "digest": export.digest})


def preview() -> flask.Response:
    """What the preview offers to change, and which of the changes asked for still apply."""
    export = Export(posted(Order))
    shown = export.exhibits()
    labels = dict.fromkeys(label for one in shown for label in restyle.labels_in(one.spec))
    offered = {} if export.order.deck else {key: one.title for key, one in export.result.figures.items()}
    settings = restyle.applicable(shown, export.settings)
    colours = {code: name for one in shown for code, name in restyle.named_colours(one.spec).items()}
    # The many shades of a scale have no name, and are not worth changing one by one.
    colours = {code: name for code, name in colours.items() if name != code or code in theme.PALETTE}
    return as_json(
        {
            "settings": settings.changed(),
            "finding": shown[0].headline,
            "figures": offered,
            "sizes": SIZES,
            "labels": list(labels)[:_MOST_LABELS],
            "colours": list(colours.items())[:_MOST_COLOURS],
        }
    )


def proof() -> flask.Response:
    """The first page as the file will have it."""
    export = Export(posted(Order))
    svgs = export.drawn
    if not (pages := export.document.pages(svgs)):
        raise InputError("This format has no page to show.")
    return as_json(
        for_screen(pages[0], svg.figures(pages, svgs)) | {"cautions": export.document.cautions(svgs)}
    )


def for_screen(page: PrintedPage, drawn: Iterator[Element] | None = None) -> dict[str, Any]:
    """A page as SVG, and any figures that the browser has yet to draw over it."""
    figures = [] if drawn else [{"box": vars(one.box), "order": one.order()} for one in page.drawings]
    return {
        "width": page.width,
        "height": page.height,
        "svg": svg.of_page(page, drawn, ""),
        "figures": figures,
    }


def file() -> flask.Response:
    order = posted(Order)
    export = Export(order)
    content = export.document.write(export.drawn)
    if order.deck:
        name = workspace.get(store.KIND, order.deck).name + " figure" * bool(order.slides)
        audit.record(f"export {order.format}", order.deck)
    else:
        source = export.result.provenance
        assert source
        name = f"{source.dataset_name} {source.request.analysis}"
        audit.record(f"export {order.format} of {source.request.analysis}", str(source.request.dataset))
    response = as_download(content, name, order.format)
    response.headers["X-Cautions"] = json.dumps(export.document.cautions(order.svgs)[:3])
    return response
