"""Runs the card's request as a job, and shows its progress, its result or why there is none."""

from concurrent.futures import wait
from typing import Any

import dash
import flask
from dash import ClientsideFunction, Input, Output, State, ctx, no_update

from cohortlens.analytics import code, jobs, tables
from cohortlens.analytics.result import Result
from cohortlens.callbacks.failures import explain
from cohortlens.callbacks.results import cohort_for, result_for
from cohortlens.callbacks.view import View
from cohortlens.data import workspace
from cohortlens.layouts import card
from cohortlens.layouts.page import Card, find_tab
from cohortlens.layouts.widgets import go_button, message

# Most results arrive within the first wait, and never show a progress bar.
WAIT_SECONDS = 0.7
MOST_GRID_ROWS = 500
_OUTPUTS = {
    "state": Output("result", "className"),
    "status": Output("status", "children"),
    "headline": Output("headline", "children"),
    "views": Output("views", "children"),
    "figure": Output("figure", "figure"),
    "figure_style": Output("figure", "style"),
    "no_figure": Output("figure-box", "hidden"),
    "body": Output("result-body", "children"),
    "notes": Output("result-notes", "children"),
    "request": Output("request", "data"),
    "shown": Output("shown", "data"),
    "running": Output("running", "data"),
}


def register(app: dash.Dash) -> None:
    app.callback(
        output=_OUTPUTS,
        inputs=[Input("wanted", "data"), Input("poll", "data")],
        prevent_initial_call=True,
    )(draw_result)
    app.clientside_callback(
        ClientsideFunction("view", "answered"), Input("running", "data"), prevent_initial_call=True
    )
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


def draw_result(wanted: dict[str, Any], poll: dict[str, Any] | None) -> dict[str, Any]:
    view = View(**wanted)
    page, tab = find_tab(view.tab)
    # Echoed back, so that the browser knows which of its questions was answered.
    running = {"asked": wanted["asked"], "poll": poll, "more": False}
    blank = dict.fromkeys(_OUTPUTS) | {"state": "card empty", "no_figure": True, "running": running}
    blank |= {"figure": no_update, "figure_style": no_update}
    watcher = (workspace.current_user.get(), view.window, view.tab)
    if ctx.triggered_id == "poll" and poll and poll.get("cancel"):
        jobs.release(watcher)
        return blank | {"status": message("Cancelled", go_button("Run again", {"refresh": True}, "primary"))}
    try:
        cohort = cohort_for(view.dataset)
        if not isinstance(tab, Card) or page.lacks(cohort):
            return blank
        request = view.request(tab, cohort)
        job = jobs.watch(watcher, cohort, request, flask.current_app.config["CLUSTER"])
        if not wait([job.future], WAIT_SECONDS).done:
            waiting = {
                "status": card.progress(job.fraction, job.message),
                "running": running | {"more": True},
            }
            partial = _result_parts(job.so_far, view, tab) | {"state": "card partial"} if job.so_far else {}
            return blank | partial | waiting
        jobs.release(watcher, job)
        parts = _result_parts(job.future.result(), view, tab)
    except jobs.Cancelled:
        return dict.fromkeys(_OUTPUTS, no_update)
    except Exception as error:
        reset = go_button("Reset the options", {"replace": {}}, "link") if view.options else None
        return blank | {"status": message(f"{tab.title}: no result", explain(error), reset)}
    return blank | parts | {"request": request.model_dump(mode="json")}


def show_code(_: int, request: dict[str, Any] | None) -> list[Any]:
    provenance = result_for(request).provenance
    assert provenance
    return card.code_view(code.python(provenance), code.command(provenance))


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
    rows = tables.readable(
        table.slice(asked["startRow"], min(asked["endRow"] - asked["startRow"], MOST_GRID_ROWS))
    )[1]
    return {
        "rowData": [{str(index): cell for index, cell in enumerate(row)} for row in rows],
        "rowCount": table.height,
    }


def _result_parts(result: Result, view: View, tab: Card) -> dict[str, Any]:
    keys = card.view_keys(result, tab.grid)
    shown = view.show if view.show in (*keys, *result.figures) else next(iter(keys), None)
    figure = result.figures.get(shown or "")
    parts = {
        "state": "card",
        "headline": result.headline,
        "views": card.view_tabs(result, keys, shown) if shown else None,
        "notes": card.notes(result, figure.caption if figure else ""),
        "shown": shown,
    }
    if figure:
        return parts | {
            "figure": figure.spec(),
            "figure_style": {"height": figure.height},
            "no_figure": False,
        }
    if shown and shown.startswith(card.TABLE_PREFIX):
        return parts | {"body": card.table_view(result.tables[shown.removeprefix(card.TABLE_PREFIX)])}
    return parts | {"body": card.figure_grid(result.figures)}
