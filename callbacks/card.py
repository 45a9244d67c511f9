"""Runs the card's request as a job, and shows its progress, its result or why there is none."""

from concurrent.futures import wait
from dataclasses import dataclass, field, replace
from typing import Any

import dash
import flask
import orjson
from dash import Input, Output, State, html, no_update
from plotly.io.json import to_json_plotly

from cohortlens.analytics.core import analysis, jobs, reading_notes, reproduce, tables
from cohortlens.analytics.core.options import OptionField
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.export.exhibit import spec_as_json
from cohortlens.analytics.export.html_report import PLOTLY_SCRIPT
from cohortlens.analytics.figures.figure import Figure
from cohortlens.callbacks.failures import explain
from cohortlens.callbacks.results import cohort_for, result_for
from cohortlens.callbacks.routes import add_route, add_script, as_json
from cohortlens.callbacks.view import View
from cohortlens.data import findings
from cohortlens.data.store import workspace
from cohortlens.layouts import card
from cohortlens.layouts.data_page.controls import button, does
from cohortlens.layouts.page import Card, Page, find_tab
from cohortlens.layouts.widgets import go_button, message, without_flags

# Most results arrive within the first wait, and never show a progress bar.
WAIT_SECONDS = 0.7
MOST_GRID_ROWS = 500
Parts = dict[str, dict[str, Any]]
# The stores come first, since a grid asks for its rows as soon as it is drawn.
_BLANK: Parts = {
    "request": {"data": None},
    "shown": {"data": None},
    "result": {"className": "card empty"},
    **{name: {"children": None} for name in ("status", "headline", "views", "result-body", "result-notes")},
}


class CardQuery(View):
    cancel: bool = False


@dataclass(frozen=True)
class Answer:
    """Properties by component, the figure or the tiles on show, and whether to ask again."""

    parts: Parts
    figure: Figure | None = None
    tiles: dict[str, Figure] = field(default_factory=dict)
    more: bool = False


def register(app: dash.Dash) -> None:
    # A route rather than a callback, so that the browser can paint the figure before Dash redraws the rest.
    add_route(app, "result", send_answer)
    add_script(app, "plotly.js", PLOTLY_SCRIPT)
    app.callback(
        Output("code", "children"),
        Input("show-code", "n_clicks"),
        State("request", "data"),
        prevent_initial_call=True,
    )(show_code)
    app.callback(
        Output("result-grid", "getRowsResponse"),
        Input("result-grid", "getRowsRequest"),
        State("request", "data"),
        State("shown", "data"),
    )(grid_rows)


def send_answer() -> flask.Response:
    found = answer(CardQuery.model_validate(flask.request.json))
    fields = {
        "figure": found.figure and orjson.Fragment(spec_as_json(found.figure)),
        "tiles": [
            {
                "key": key,
                "title": figure.title,
                "caption": figure.caption,
                "width": figure.least_width,
                "figure": orjson.Fragment(spec_as_json(figure)),
            }
            for key, figure in found.tiles.items()
        ],
        "parts": orjson.Fragment(to_json_plotly(_BLANK | found.parts)),
        "more": found.more,
    }
    return as_json(fields)


def answer(question: CardQuery) -> Answer:
    page, tab = find_tab(question.tab)
    if not isinstance(tab, Card):
        return Answer({})
    watcher = (workspace.current_user.get(), question.window, question.tab)
    try:
        if question.cancel:
            jobs.release(watcher)
            raise jobs.Cancelled
        cohort = cohort_for(question.dataset)
        if page.lacks(cohort):
            return Answer({})
        request = question.request(tab, cohort)
        job = jobs.watch(watcher, cohort, request, flask.current_app.config["CLUSTER"])
        if not wait([job.future], WAIT_SECONDS).done:
            so_far = _drawn(job.so_far, question, tab, "card partial") if job.so_far else Answer({})
            progress = {"status": {"children": card.progress(job.fraction, job.message)}}
            return replace(so_far, parts=so_far.parts | progress, more=True)
        jobs.release(watcher, job)
        result = job.future.result()
        drawn = _drawn(result, question, tab, "card")
        if any(finding.kind == "doubt" for finding in reading_notes.findings(cohort, result.uses)):
            doubt: list[Any] = [
                "This version of CohortLens may read this dataset differently than when it was saved; the "
                "notes below say why. ",
                _to_review(question, "link"),
            ]
            drawn.parts["status"] = {"children": html.P(doubt, className="question")}
    except findings.Question as asked:
        return _no_result(
            "A question about the data comes first", asked.finding.text, _to_review(question, "primary")
        )
    except jobs.Cancelled:
        return _no_result("Cancelled", go_button("Run again", {"refresh": True}, "primary"))
    except Exception as error:
        return _no_result(
            f"{tab.title}: no result", explain(error, _fields(tab).values()), _reset(question, page, tab)
        )
    return replace(drawn, parts=drawn.parts | {"request": {"data": request.model_dump(mode="json")}})


def show_code(_: int, request: dict[str, Any] | None) -> list[Any]:
    provenance = result_for(request).provenance
    assert provenance
    return card.code_view(reproduce.python(provenance), reproduce.command(provenance))


def grid_rows(asked: dict[str, Any] | None, request: dict[str, Any] | None, shown: str | None) -> Any:
    if not (asked and request and shown and shown.startswith(card.TABLE_PREFIX)):
        return no_update
    table = result_for(request).tables[shown.removeprefix(card.TABLE_PREFIX)]
    if order := asked.get("sortModel"):
        columns = [table.columns[int(key["colId"])] for key in order]
        descending = [key["sort"] == "desc" for key in order]
        table = table.fill_nan(None).sort(
            columns, descending=descending, nulls_last=True, maintain_order=True
        )
    part = table.slice(asked["startRow"], min(asked["endRow"] - asked["startRow"], MOST_GRID_ROWS))
    rows = tables.readable(part, tables.proportions(table))[1]
    return {
        "rowData": [{str(index): cell for index, cell in enumerate(row)} for row in rows],
        "rowCount": table.height,
    }


def _fields(tab: Card) -> dict[str, OptionField]:
    return analysis.find(tab.analysis).options.fields()


def _reset(view: View, page: Page, tab: Card) -> html.Button | None:
    """Of a card that builds on an earlier one, it leaves the set-up that they share."""
    sharing = (other for other in page.tabs if isinstance(other, Card) and other.shares == tab.shares)
    first = next(sharing) if tab.shares else tab
    kept = {
        name: value for name, value in view.options.items() if first is not tab and name in _fields(first)
    }
    return go_button("Reset the options", {"replace": kept}, "link") if kept != view.options else None


def _to_review(view: View, kind: str) -> html.Button:
    return button("Open the review", does("review_again", dataset=view.dataset), kind)


def _no_result(title: str, *lines: Any) -> Answer:
    return Answer({"status": {"children": message(title, *lines)}})


def _drawn(result: Result, view: View, tab: Card, state: str) -> Answer:
    together = {
        key: replace(tile, caption=without_flags(tile.caption, _fields(tab).values()))
        for key, tile in tab.together(result).items()
    }
    keys = card.view_keys(result, together)
    shown = view.show if view.show in (*keys, *result.figures) else next(iter(keys), None)
    figure = result.figures.get(shown or "")
    body = None
    if shown and shown.startswith(card.TABLE_PREFIX):
        # A new key makes a new grid, which would otherwise keep the rows of the view before.
        table = card.table_view(result.tables[shown.removeprefix(card.TABLE_PREFIX)])
        body = html.Div(table, key=view.model_dump_json())
    parts: Parts = {
        "shown": {"data": shown},
        "result": {"className": state},
        "headline": {"children": result.headline},
        "hint": {"children": tab.hint},
        "views": {"children": card.view_tabs(result, keys, shown) if shown else None},
        "result-body": {"children": body},
        "result-notes": {
            "children": card.notes(result, figure.caption if figure else "", _fields(tab).values())
        },
    }
    return Answer(parts, figure, together if shown == card.ALL_FIGURES and not figure else {})
