"""In review: each variable's type, role, label and order of levels."""

from typing import Any, get_args

from dash import html

from cohortlens.data.cohort import Cohort, profile
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.variables import CLINICAL_BLOCKS, Kind, Variable
from cohortlens.layouts.data_page.controls import button, field, select, sets, shows, text_box
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import go_button

_MOST_ROWS, _MOST_LEVELS = 80, 30
_HEADINGS = ("Variable", "Type", "Role", "Values", "Missing")
_ROLES = {role: words for role, words in profile.ROLES.items() if role != "endpoint"}
_AFTER_BASELINE = (
    "Mark what was measured after baseline, such as best response: grouping, filtering or adjusting by it "
    "then needs a landmark."
)


def layout(cohort: Cohort, recipe: Recipe, options: Values) -> list[Any]:
    wanted = str(options.get("find") or "").strip()
    if wanted:
        found = [
            v for v in cohort.variables.values() if wanted.casefold() in f"{v.name} {v.label}".casefold()
        ]
    else:
        found = [v for v in cohort.variables.values() if v.block in CLINICAL_BLOCKS]
    rows = []
    for variable in found[:_MOST_ROWS]:
        is_open = variable.name == options.get("edit")
        rows.append(_row(cohort, variable, recipe, is_open))
        if is_open:
            rows.append(_editor(variable, recipe.columns.get(variable.name, Correction())))
    unlisted = len(cohort.variables) - len(found[:_MOST_ROWS])
    search = field("Find a variable", text_box(wanted, placeholder="name, then Enter"), shows("find"))
    return [
        html.Div([html.Span(_AFTER_BASELINE, className="muted"), search], className="line"),
        html.Table(
            [html.Thead(html.Tr([html.Th(h) for h in _HEADINGS])), html.Tbody(rows)], className="variables"
        ),
        html.P(f"{unlisted:,} more can be found by name.", className="muted") if unlisted else None,
    ]


def _row(cohort: Cohort, variable: Variable, recipe: Recipe, is_open: bool) -> html.Tr:
    name = variable.name
    is_fixed = variable.block not in (*CLINICAL_BLOCKS, "expression", "feature") or any(
        step.name == name for step in recipe.derived
    )
    kind: Any = variable.kind
    role: Any = variable.role
    if not is_fixed:
        kind = select(
            get_args(Kind), kind, **sets("columns", name, "kind"), **{"aria-label": f"Type of {name}"}
        )
    if role != "endpoint":
        role = select(_ROLES, role, **sets("columns", name, "role"), **{"aria-label": f"Role of {name}"})
    expanded: dict[str, Any] = {"aria-expanded": str(is_open).lower()}
    opens = go_button(
        name,
        {"options": {"edit": None if is_open else name}},
        "link",
        title="Edit its label, unit and levels",
        **expanded,
    )
    label = html.Small(variable.axis_title) if variable.axis_title.casefold() != name.casefold() else None
    rules = [variable.note, *(f.text for f in cohort.findings if f.columns[:1] == (name,) and not f.is_open)]
    values: list[Any] = [profile.values(cohort, variable), *(html.Small(rule) for rule in rules if rule)]
    missing = cohort.column(name).null_count()
    return html.Tr(
        [html.Td(cell) for cell in ([opens, label], kind, role, values, f"{missing:,}" if missing else "")]
    )


def _editor(variable: Variable, fix: Correction) -> html.Tr:
    path = ("columns", variable.name)
    fields: list[Any] = [field("Label of the variable", text_box(variable.label), sets(*path, "label"))]
    if variable.kind == "number" and variable.role != "endpoint":
        fields.append(field("Unit of the variable", text_box(variable.unit), sets(*path, "unit")))
    missing = text_box(", ".join(fix.missing), placeholder="999, refused")
    fields.append(field("Values that mean missing", missing, sets(*path, "missing")))
    if levels := variable.levels[:_MOST_LEVELS]:
        chips: list[Any] = [html.Span(levels[0], className="level")]
        for index, level in enumerate(levels[1:], 1):
            swapped = [*levels[: index - 1], level, levels[index - 1], *levels[index + 1 :]]
            chips.append(
                button(f"← {level}", sets(*path, "levels", value=swapped), name=f"Move {level} earlier")
            )
        order = [
            html.Span("Order of levels; the first is the reference"),
            html.Div(chips, className="toggles"),
        ]
        fields.append(html.Div(order, className="entry wide"))
    return html.Tr(
        html.Td(html.Div(fields, className="entries"), colSpan=len(_HEADINGS)), className="editing"
    )
