"""The review step: what was understood of the sources, with a control to correct each part."""

import json
from typing import Any
from urllib.parse import quote

from dash import html

from cohortlens.analytics import wording
from cohortlens.analytics.analyses.describe import contents
from cohortlens.data.cohort import Cohort
from cohortlens.data.review import reviews
from cohortlens.data.review.reviews import Review
from cohortlens.data.store import datasets
from cohortlens.layouts.data_page import derived, endpoints, opening, tables, variables
from cohortlens.layouts.data_page.controls import button, does, field, section, select, sets, text_box
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button


def layout(review: Review, options: Values) -> html.Div:
    made = reviews.outcome(review)
    cohort, recipe = made.cohort, review.recipe
    about_sources = [tables.patients(made, recipe), tables.sources(made, recipe), tables.pairs(made, recipe)]
    about_columns: list[Any]
    if cohort is None:
        about_columns = [section("These sources make no cohort yet", html.P(made.problem, role="alert"))]
    else:
        about_sources.append(_notes(cohort))
        about_columns = [
            *_questions(cohort),
            endpoints.layout(cohort) if cohort.row_noun == "patient" else None,
            derived.layout(cohort, recipe, options),
            variables.layout(cohort, recipe, options),
        ]
    adding = html.Div(opening.ways_in(), className="card") if options.get("adding") else opening.activity()
    marks: dict[str, Any] = {"data-review": review.id}
    return html.Div(
        [
            _heading(review, cohort, bool(options.get("adding"))),
            adding,
            html.Div(
                [html.Div([*about_sources, _recipe(review)]), html.Div(about_columns)], className="halves"
            ),
        ],
        className="data-page review",
        **marks,
    )


def _heading(review: Review, cohort: Cohort | None, adding: bool) -> html.Div:
    unready = cohort is None
    buttons = [
        go_button("Add no files" if adding else "Add files", {"options": {"adding": not adding}}),
        button("Cancel", does("discard")),
        button("Save as a copy", does("save", as_copy=True), disabled=unready) if review.replaces else None,
        button("Save and open", does("save"), "primary", disabled=unready),
    ]
    summary = contents(cohort) if cohort is not None else "Settle what is described below to go on."
    return html.Div(
        [
            field("Dataset name", text_box(review.name), does("name")),
            html.P(summary, id="review-summary", role="status"),
            *buttons,
        ],
        className="card review-heading",
    )


def _questions(cohort: Cohort) -> list[html.Div]:
    """Whatever is ambiguous in the files, with its possible answers."""
    asked = [
        endpoints.question(cohort, endpoint)
        for endpoint in cohort.endpoints.values()
        if not endpoint.event_values
    ]
    unread = [v for v in cohort.variables.values() if v.kind == "text" and v.role != "endpoint"]
    if dated := next((v for v in unread if "`day_first`" in v.note), None):
        answers = [
            button(k, sets("day_first", value=v)) for k, v in (("Day first", True), ("Month first", False))
        ]
        asked.append([dated.note.partition(" Choose in")[0], *answers])
    for variable in (v for v in cohort.variables.values() if "`decimal`" in v.note):
        marks = dict(
            zip(("Decimals", "Thousands"), ",." if "the comma in" in variable.note else ".,", strict=True)
        )
        answers = [button(k, sets("columns", variable.name, "decimal", value=v)) for k, v in marks.items()]
        asked.append([variable.note.partition(" Choose in")[0], *answers])
    return [html.Div([html.Span(words), *answers], className="question row") for words, *answers in asked]


def _notes(cohort: Cohort) -> html.Section | None:
    identifiers = [v.name for v in cohort.variables.values() if v.role == "identifier"]
    notes = [note for note in cohort.notes if not note.startswith("These may each be one variable")]
    if identifiers:
        notes.append(f"Kept out of models and exports as identifiers: {wording.listing(identifiers, 12)}.")
    return section("How it was read", html.Ul([html.Li(note) for note in notes])) if notes else None


def _recipe(review: Review) -> html.Section:
    others = {
        item.id: item.name for item in datasets.saved() if item.body["recipe"] and item.id != review.replaces
    }
    written = json.dumps(review.recipe.as_dict(), indent=2, ensure_ascii=False)
    download = html.A(
        "Download recipe",
        href=f"data:application/json,{quote(written)}",
        download="recipe.json",
        className="button",
    )
    return section(
        "Recipe",
        html.P(
            "Your choices are saved with the dataset, and can be replayed on a later export.",
            className="muted",
        ),
        field("Replay the choices of", select({"": "a saved dataset…"} | others), does("replay"))
        if others
        else None,
        html.Div(
            [download, button("Undo all choices", does("reset"), disabled=written == "{}")], className="row"
        ),
    )
