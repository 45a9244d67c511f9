"""The left rail: dataset, endpoint, filters and saved subgroups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from dash import dcc, html

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import CohortLensError
from cohortlens.data.store import subgroups, workspace
from cohortlens.layouts.controls import picker
from cohortlens.layouts.widgets import go_button, labelled

# Stands for a missing value in the list of levels, none of which is empty.
MISSING_CHOICE = ""
MOST_LEVELS = 200


def layout() -> html.Aside:
    typed = dcc.Input(id="filter-text", placeholder="age >= 65 AND sex = F", autoComplete="off")
    name = dcc.Input(id="subgroup-name", placeholder="Name these patients", autoComplete="off")
    return html.Aside(
        [
            labelled("Dataset", dcc.Dropdown(id="dataset", clearable=False, maxHeight=400)),
            html.Div(
                [
                    go_button("Open your data", {"tab": "data", "replace": {}}, "link"),
                    html.Span(id="dataset-remark"),
                ],
                className="row under-dataset",
            ),
            labelled(
                "Endpoint", dcc.Dropdown(id="endpoint", clearable=False, placeholder="none in these data")
            ),
            html.Div(id="chips"),
            html.Div(id="filter-picker"),
            html.Div(id="filter-editor"),
            html.Details([html.Summary("Type a filter"), labelled("Filter, then Enter", typed)]),
            html.Details(
                [
                    html.Summary("Saved subgroups"),
                    html.Div(id="saved-subgroups"),
                    labelled("New subgroup", name),
                    html.Button("Save subgroup", id="save-subgroup"),
                ],
                id="subgroups",
            ),
        ],
        className="rail",
    )


def filter_picker(cohort: Cohort) -> html.Div:
    key = {"group": "filter", "name": "variable", "place": "rail"}
    return labelled(
        "Add a filter", picker(key, filterable(cohort, {}), None, placeholder="Choose a variable")
    )


filterable = choices.variables("number", "category")


def chips(cohort: Cohort, where: Sequence[str]) -> list[Any]:
    """The live count, and a chip for each filter."""
    kept = np.ones(len(cohort), bool)
    rows, is_broken = [], False
    for index, text in enumerate(where):
        try:
            kept &= filters.mask(cohort, text)
            rows.append(_chip(filters.describe(cohort, text), where, index))
        except CohortLensError:
            kept[:], is_broken = False, True
            rows.append(_chip(text, where, index, "chip broken"))
    counted: list[Any] = [
        html.Strong(f"{kept.sum():,}"),
        f" of {wording.count(len(cohort), cohort.row_noun)}",
    ]
    count = html.P(
        "The filter in red cannot be applied." if is_broken else counted, id="count", role="status"
    )
    bar = html.Div(html.Div(style={"width": f"{100 * kept.mean():.1f}%"}), className="share")
    actions = [
        go_button("Undo", {"undo": True}, "link undo"),
        where and go_button("Clear", {"filters": []}, "link"),
    ]
    if 0 < kept.sum() < len(kept):
        name = ", ".join(filters.describe(cohort, text) for text in where).replace(":", "")
        rule = filters.all_of(where)
        compared = _comparing([f"All others: NOT ({rule})", f"{name}: {rule}"])
        actions.append(go_button("Compare with the rest", compared, "link"))
    return [count, bar, *rows, html.Div([action for action in actions if action], className="row")]


def _comparing(definitions: list[str]) -> dict[str, Any]:
    return {"tab": "compare", "filters": [], "replace": {"subgroups": definitions, "by": []}}


def _chip(words: str, where: Sequence[str], index: int, kind: str = "chip") -> html.Div:
    before, text, after = list(where[:index]), where[index], list(where[index + 1 :])
    buttons = [
        go_button("Invert", {"filters": [*before, filters.negated(text), *after]}, name=f"Invert {words}")
    ]
    if before:
        joined = [*before[:-1], f"{before[-1]} OR {text}", *after]
        buttons.append(go_button("OR", {"filters": joined}, name="Join to the filter above with OR"))
    buttons.append(go_button("×", {"filters": before + after}, name=f"Remove {words}"))
    return html.Div([html.Span(words), *buttons], className=kind)


def filter_editor(cohort: Cohort, name: str) -> html.Div:
    variable, column = cohort.variable(name), cohort.column(name)
    options: list[Any] = []
    bounds = []
    if variable.kind == "category":
        counts = np.bincount(cohort.codes(name) + 1, minlength=len(variable.levels) + 1)[1:]
        shown = list(zip(variable.levels, counts, strict=True))[:MOST_LEVELS]
        options = [{"value": level, "label": f"{level} ({n:,})"} for level, n in shown]
    elif column.count():
        values = cohort.numbers(name)
        for label, end in (("From", np.nanmin(values)), ("To", np.nanmax(values))):
            box = dcc.Input(id={"filter-bound": label}, inputMode="numeric", placeholder=f"{end:.4g}")
            bounds.append(labelled(label, box))
    if column.has_nulls():
        options.append(
            {"value": MISSING_CHOICE, "label": f"{variable.missing_label} ({column.null_count():,})"}
        )
    return html.Div(
        [
            html.Div(bounds, className="row"),
            dcc.Checklist(options, [], id="filter-levels"),
            html.Button("Apply filter", id="apply-filter", className="primary"),
        ],
        className="editor",
    )


def saved_subgroups(cohort: Cohort, can_share: bool) -> list[Any]:
    rows: list[Any] = []
    usable = []
    for item in subgroups.saved(cohort):
        buttons: list[Any] = [html.Button("×", id={"delete-subgroup": item.id}, title=f"Delete {item.name}")]
        if can_share:
            buttons.insert(
                0, html.Button("Unshare" if item.shared else "Share", id={"share-subgroup": item.id})
            )
        if item.owner != workspace.current_user.get():
            buttons = [html.Span(f"from {item.owner}", className="muted")]
        opener = go_button(item.name, {"filters": item.body["filters"]}, "link")
        try:
            filters.variables_in(cohort, item.body["filters"])
            rows.append(html.Div([opener, *buttons], className="chip"))
            usable.append(item)
        except CohortLensError:
            opener.children = f"{item.name} (no longer fits these data)"
            rows.append(html.Div([opener, *buttons], className="chip broken"))
    if usable:
        compared = _comparing([subgroups.definition(item) for item in usable])
        rows.append(go_button("Compare saved subgroups", compared, "link"))
    return rows + [
        html.Div(html.Button(f"Restore {item.name}", id={"restore-subgroup": item.id}, className="link"))
        for item in subgroups.deleted(cohort)
    ]
