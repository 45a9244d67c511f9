"""In review: variables computed from others, and the form that adds one."""

from typing import Any

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.recipe import Recipe
from cohortlens.data.review.editing import LEVEL_FIELD
from cohortlens.data.values.units import DAYS_IN
from cohortlens.layouts.data_page.controls import (
    button,
    column_box,
    does,
    field,
    form,
    select,
    shows,
    text_box,
)
from cohortlens.layouts.page import Values
from cohortlens.layouts.widgets import tab_button

_TITLES = {
    "bins": "Bins",
    "merge": "Merged levels",
    "log": "Logarithm",
    "time_between": "Time between dates",
    "first_event": "First event",
    "mutation_count": "Mutation count",
    "gene_set": "Gene set",
    "change": "Specific change",
}
_MOST_LEVELS = 60


def layout(cohort: Cohort, recipe: Recipe, options: Values) -> list[Any]:
    chosen = options.get("make")
    possible = [make for make in _TITLES if _fields(make, cohort, options) is not None]
    kinds = [
        tab_button(_TITLES[m], {"options": {"make": None if m == chosen else m}}, m == chosen)
        for m in possible
    ]
    adding = None
    if chosen in possible:
        name = field("New name", text_box(name="name", required=True))
        adding = form(
            does("derive", make=chosen), *_fields(chosen, cohort, options) or (), name, submit="Add variable"
        )
    rows = [
        html.Div(
            [
                html.Span(_rule(cohort, step.name)),
                button("Remove", does("underive", name=step.name), "link", f"Remove {step.name}"),
            ],
            className="line",
        )
        for step in recipe.derived
    ]
    return [*rows, html.Div(kinds, className="toggles"), adding]


def _rule(cohort: Cohort, name: str) -> str:
    variable = cohort.variables.get(cohort.endpoints[name].time if name in cohort.endpoints else name)
    return variable.note if variable else name


def _fields(make: str, cohort: Cohort, options: Values) -> list[Any] | None:
    """What this kind of variable is made from. None where the cohort has nothing to make it from."""

    def named(attribute: str, value: str) -> list[str]:
        return [v.name for v in cohort.variables.values() if getattr(v, attribute) == value]

    match make:
        case "bins" if numbers := named("kind", "number"):
            cuts = text_box(name="cuts", placeholder="50, 65", required=True)
            return [field("Of", column_box(numbers, "of")), field("Cut at", cuts)]
        case "log" if numbers := named("kind", "number"):
            base, offset = select(("2", "10", "e"), name="base"), text_box(name="offset", placeholder="0")
            return [field("Of", column_box(numbers, "of")), field("Base", base), field("Add first", offset)]
        case "merge" if mergeable := [
            v.name for v in cohort.variables.values() if 2 < len(v.levels) <= _MOST_LEVELS
        ]:
            of = options["of"] if options.get("of") in mergeable else mergeable[0]
            boxes = [
                field(f"{level} becomes", text_box(name=LEVEL_FIELD + level, placeholder=level))
                for level in cohort.variables[of].levels
            ]
            return [
                field("Of", column_box(mergeable, "of", of), shows("of")),
                html.Div(boxes, className="entries", key=of),
            ]
        case "time_between" if len(dates := named("kind", "date")) > 1:
            return [
                field("From", column_box(dates, "start")),
                field("To", column_box(dates, "end", dates[1])),
                field("In", select(list(DAYS_IN), "months", name="unit")),
            ]
        case "first_event" if len(endpoints := list(cohort.endpoints)) > 1:
            return [
                field("Of", select(endpoints, name="first")),
                field("And", select(endpoints, endpoints[1], name="second")),
            ]
        case "mutation_count" if named("block", "mutation") and "alterations" in cohort.records:
            return []
        case "gene_set" if genes := named("block", "mutation"):
            return [field("Any of", text_box(name="genes", placeholder=", ".join(genes[:2]), required=True))]
        case "change" if (genes := named("block", "mutation")) and "alterations" in cohort.records:
            changes = text_box(name="changes", placeholder="G12C, G13", required=True)
            return [field("Gene", column_box(genes, "gene")), field("Protein changes", changes)]
    return None
