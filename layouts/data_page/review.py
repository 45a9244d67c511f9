"""The review step: what was understood of the sources, with a control to correct each part."""

import json
from typing import Any
from urllib.parse import quote

from dash import html

from cohortlens.analytics import wording
from cohortlens.analytics.features.data.analyses.describe import contents
from cohortlens.data.cohort import Cohort
from cohortlens.data.review import reviews, updating
from cohortlens.data.review.reviews import Outcome, Review
from cohortlens.data.store import datasets
from cohortlens.layouts.data_page import opening, summary
from cohortlens.layouts.data_page.controls import (
    answers,
    button,
    does,
    field,
    section,
    select,
    text_box,
)
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button


def layout(review: Review, options: Values) -> html.Div:
    made = reviews.outcome(review)
    marks: dict[str, Any] = {"data-review": review.id}
    if review.is_update and len(review.sources) == 1:
        kept = (
            "Its corrections, left-out sheets, derived variables and subgroups stay. "
            "You will see what changes before it is saved."
        )
        ways = [html.P(kept), *opening.ways_in("the newer files"), button("Cancel", does("discard"))]
        return html.Div(section(f"Update {review.name}", *ways), className="data-page", **marks)
    adding = html.Div(opening.ways_in(), className="card") if options.get("adding") else opening.activity()
    cards = [
        _questions(made),
        _changes(review, made),
        *summary.cards(made, review.recipe, options, lambda: _recipe(review)),
    ]
    heading = _heading(review, made.cohort, bool(options.get("adding")))
    return html.Div(
        [heading, adding, html.Div(cards, className="review-cards")], className="data-page review", **marks
    )


def _heading(review: Review, cohort: Cohort | None, adding: bool) -> html.Div:
    unready = cohort is None
    buttons = [
        go_button("Add no files" if adding else "Add files", {"options": {"adding": not adding}}),
        button("Cancel", does("discard")),
        button("Save as a copy", does("save", as_copy=True), disabled=unready) if review.replaces else None,
        button("Save and open", does("save"), "primary", disabled=unready),
    ]
    counted = contents(cohort) if cohort is not None else "Resolve the problem below to continue."
    return html.Div(
        [
            field("Dataset name", text_box(review.name), does("name")),
            html.P(counted, id="review-summary", role="status"),
            *buttons,
        ],
        className="card review-heading",
    )


def _questions(made: Outcome) -> html.Section | None:
    if made.cohort is None and not made.question:
        return section("These files cannot be read as a cohort yet", html.P(made.problem, role="alert"))
    questions = made.cohort.questions if made.cohort else [*filter(None, [made.question])]
    # An endpoint made from others repeats their question, and several endpoints can share one start.
    distinct = {repr([choice.recipe for choice in q.choices]): q for q in reversed(questions)}
    asked = [
        html.Div([html.P(q.text), answers(q)], className="question") for q in reversed(distinct.values())
    ]
    advice = "You can save without answering. Only the analyses that need an answer will wait for it."
    title = wording.count(len(asked), "question").capitalize()
    return (
        section(title, *asked, html.P(advice, className="muted") if made.cohort else None) if asked else None
    )


def _changes(review: Review, made: Outcome) -> html.Section | None:
    if not (review.replaces and made.cohort):
        return None
    before = datasets.open_dataset(review.replaces)
    if before.fingerprint == made.cohort.fingerprint and not review.is_update:
        return None
    lines = updating.what_changes(before, made.cohort, made.reading)
    return section("What saving changes", html.Ul([html.Li(line) for line in lines], id="changes"))


def _recipe(review: Review) -> list[Any]:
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
    return [
        html.P(
            "Your choices are saved with the dataset. For a later export of the same patients, use "
            "Update on the Data page.",
            className="muted",
        ),
        field("Copy the choices of", select({"": "a saved dataset…"} | others), does("replay"))
        if others
        else None,
        html.Div(
            [download, button("Undo all choices", does("reset"), disabled=written == "{}")], className="row"
        ),
    ]
