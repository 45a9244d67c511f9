"""In review: which column is the age, the stage and so on, and which values are responses."""

from typing import Any

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.meaning import responses
from cohortlens.data.meaning.vocabulary import CONCEPTS
from cohortlens.data.variables import CLINICAL_BLOCKS, Variable
from cohortlens.layouts.controls import LISTED_CHOICES
from cohortlens.layouts.data_page.controls import button, does, field, select

_OFFERED = {key: term.label for key, term in CONCEPTS.items() if key != "arm"}


def in_words(cohort: Cohort) -> str:
    found = [(label, v) for key, label in _OFFERED.items() if (v := cohort.concept(key))]
    named = [
        label if label.casefold() == (column := ", ".join(_columns(v))).casefold() else f"{label} ({column})"
        for label, v in found
    ]
    return (
        ", ".join(named) + "."
        if named
        else "None was recognized. Analyses use these by default, so choose any that you have."
    )


def layout(cohort: Cohort) -> list[Any]:
    suitable = [
        v.name
        for v in cohort.variables.values()
        if v.block in CLINICAL_BLOCKS
        and v.kind in ("number", "category")
        and not (v.sources or v.concept)
        and v.role in ("baseline", "after_baseline")
    ]
    fields = []
    for key, label in _OFFERED.items():
        columns = _columns(variable) if (variable := cohort.concept(key)) else ()
        now = ", ".join(columns)
        choices = {"": "none"} | {name: name for name in (*filter(None, [now]), *suitable[:LISTED_CHOICES])}
        fields.append(field(label, select(choices, now), does("concept", concept=key, columns=columns)))
    response = cohort.concept("response")
    return [
        html.Div(fields, className="settings"),
        _responders(response) if response and response.levels else None,
    ]


def _columns(variable: Variable) -> tuple[str, ...]:
    return variable.sources or (variable.name,)


def _responders(response: Variable) -> html.Div:
    buttons = []
    for level in response.levels:
        counted = [x for x in response.levels if (x in response.responders) != (x == level)]
        marks = does("answer", recipe=responses.choosing(response, counted))
        pressed = {"aria-pressed": str(level in response.responders).lower()}
        buttons.append(button(level, marks | pressed, disabled=not counted))
    return html.Div(
        [html.Span("A response is"), html.Div(buttons, className="toggles")], className="entry wide"
    )
