"""The Slides page. This is its frame; assets/slides.js fills it from the open deck."""

import time
from typing import Any

from dash import dcc, html

from cohortlens.analytics.export.decks.edits import MAX_CHARACTERS
from cohortlens.data.cohort import Cohort
from cohortlens.layouts.export_menu import action, choices_menu
from cohortlens.layouts.page import Page, Panel, Values
from cohortlens.layouts.widgets import is_shared_server, labelled

_ABOUT_CASES = (
    "Each is compared with the patients in the current subgroup, who are listed under Cohort ▸ Patients. "
    "The slides call them Case 1, Case 2 and so on."
)


def build(cohort: Cohort | None, _options: Values) -> html.Div:
    marks: dict[str, Any] = {"aria-label": "Slides"}
    waiting: dict[str, Any] = {"data-busy": "deck"}
    empty = [
        html.H2("No slides yet"),
        html.P("Press Add to slides on any result, or start from a ready-made deck."),
        html.Div(
            [
                action("Make a cohort summary", "summary", kind="primary"),
                action("Make a board deck…", "askCases"),
            ],
            className="row",
        ),
    ]
    return html.Div(
        [
            _deck_bar(),
            html.Div(id="deck-progress", role="status"),
            html.Div(empty, id="no-slides", className="message"),
            html.Div([html.Ol(id="thumbnails", **marks), _editor()], id="deck-editor"),
            _board_dialog(cohort),
            dcc.Store(id="slides-opened", data=time.time()),
        ],
        id="slides",
        **waiting,
    )


def _deck_bar() -> html.Div:
    marks: dict[str, Any] = {"aria-label": "Deck"}
    new = choices_menu(
        "New",
        action("Text slide", "text", kind="owner"),
        action("Picture slide…", "picture", kind="owner"),
        action("Empty deck", "create"),
        action("Cohort summary deck", "summary"),
        action("Board deck from a list of patients…", "askCases"),
    )
    settings = choices_menu(
        "Deck",
        labelled("Name", html.Textarea(id="deck-name", rows=1), kind="owner needs-deck"),
        action("", "identifiers", kind="owner needs-deck", id="deck-identifiers"),
        action("", "share", kind="owner needs-deck", id="deck-share", hidden=not is_shared_server()),
        action("Make a copy", "copy", kind="needs-deck"),
        action("Delete this deck", "trash", kind="owner needs-deck"),
        html.Div(id="deck-bin"),
    )
    download = choices_menu(
        "Download",
        action("PowerPoint", "downloadDeck", "pptx"),
        action("PDF", "downloadDeck", "pdf"),
        action("Journal figure from these slides…", "panels"),
        action("Recipe, to replay on new data", "recipe", kind="owner"),
        html.H3(id="template-name"),
        action("Use a template of your own…", "template"),
        action("Use plain 16:9", "plain", id="plain-template"),
        id="deck-download",
    )
    present = action("Present", "present", kind="primary", id="deck-present")
    return html.Div(
        [
            html.Select(id="deck-choice", **marks),
            new,
            settings,
            html.Span(id="deck-saved", className="muted", role="status"),
            action("Undo deletion", "undo", kind="link", id="deck-undo"),
            download,
            present,
        ],
        className="toolbar deck-bar",
    )


def _editor() -> html.Div:
    def box(name: str, label: str, hint: str) -> html.Div:
        control = html.Textarea(id=f"slide-{name}", rows=3, maxLength=MAX_CHARACTERS[name], placeholder=hint)
        return labelled(label, control)

    tools = [
        action("Move up", "moveBy", "-1", id="slide-up"),
        action("Move down", "moveBy", "1", id="slide-down"),
        action(
            "Join with next", "join", id="slide-join", title="Put the next slide's figure beside this one"
        ),
        action("Split", "split", id="slide-split", title="Give each figure a slide of its own"),
        action("Delete slide", "delete"),
        action("Next page of this table", "turnPage", kind="link", id="slide-page"),
        html.Span(id="case-key", className="muted"),
    ]
    boxes = [
        box("title", "Title", "Leave this empty for the finding"),
        box("text", "Text on the slide", "Start a line with “- ” for a bullet"),
        box("notes", "Speaker notes", "The methods and cautions are added for you"),
    ]
    return html.Div(
        [html.Div(tools, className="toolbar owner"), html.Div(id="stage"), html.Div(boxes, id="slide-words")],
        id="slide-editor",
    )


def _board_dialog(cohort: Cohort | None) -> html.Dialog:
    marks: dict[str, Any] = {"aria-label": "Board deck"}
    examples = "\n".join(cohort.ids.head(2)) if cohort is not None else ""
    return html.Dialog(
        [
            html.H2("Board deck"),
            labelled(
                "Patient identifiers, one to a line", html.Textarea(id="cases", rows=7, placeholder=examples)
            ),
            html.P(_ABOUT_CASES, className="caption"),
            html.P(id="cases-problem", className="problem", role="alert"),
            html.Div(
                [action("Make the deck", "board", kind="primary"), action("Cancel", "close")], className="row"
            ),
        ],
        id="board-dialog",
        **marks,
    )


PAGE = Page("Slides", order=80, tabs=(Panel("slides", "Slides", build),))
