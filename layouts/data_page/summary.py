"""In review: a line for each thing to confirm, and the rest folded away."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dash import html

from cohortlens.analytics import wording
from cohortlens.data.cohort import Cohort
from cohortlens.data.recipe import Recipe
from cohortlens.data.review.reviews import Outcome
from cohortlens.data.variables import CLINICAL_BLOCKS, ROW_NUMBERS
from cohortlens.layouts.data_page import concepts, derived, endpoints, tables, variables
from cohortlens.layouts.data_page.controls import answers, fold, section
from cohortlens.layouts.page import Values

_MOST_NAMED = 6


def cards(
    made: Outcome, recipe: Recipe, options: Values, about_recipe: Callable[[], list[Any]]
) -> list[html.Section]:
    cohort = made.cohort
    if cohort is None:
        choices = [*tables.patients(made, recipe), *tables.sources(made, recipe), *tables.pairs(made, recipe)]
        return [section("Patients and tables", *choices), section("Recipe", *about_recipe())]
    if cohort.row_noun == "patient" and not cohort.endpoints:
        options = {"part": endpoints.ADDING} | options

    def line(key: str, title: str, words: Any, parts: Callable[[], list[Any]]) -> html.Div:
        return fold(key, title, words, options, parts)

    confirm = [
        line("tables", "Sheets and tables", _tables(made, recipe), partial(tables.sources, made, recipe))
    ]
    more = [
        line(
            "variables",
            "Variables",
            "Types, roles, labels, units and the order of levels.",
            partial(variables.layout, cohort, recipe, options),
        ),
        line(
            "derived",
            "Derived variables",
            _named([step.name for step in recipe.derived]) or "Cut a number, merge levels, or combine genes.",
            partial(derived.layout, cohort, recipe, options),
        ),
    ]
    if cohort.row_noun == "patient":
        assert made.draft
        confirm = [
            line("patients", "Patients", _patients(cohort), partial(tables.patients, made, recipe)),
            *confirm[: len(made.reading.tables) > 1],
            *endpoints.lines(cohort, made.draft, recipe, options),
            line("arm", "Treatment arm", _arm(cohort), partial(tables.arm, cohort)),
            line("concepts", "Clinical factors", concepts.in_words(cohort), partial(concepts.layout, cohort)),
            line("kept-out", "Kept out of models", _kept_out(cohort), partial(_reasons, cohort)),
        ]
    if pairs := tables.pairs(made, recipe):
        alike = made.draft.suggested_pairs if made.draft else {}
        words = (
            f"These may each be one variable: {'; '.join(f'{a} and {b}' for a, b in alike.items())}."
            if alike
            else "Read two cohorts' columns as one variable."
        )
        (confirm if alike else more).append(line("pairs", "Columns that differ", words, lambda: pairs))
    if notes := [*cohort.notes, *(f.text for f in cohort.findings if not f.is_open and f.kind != "pairs")]:
        more.append(
            line(
                "notes",
                "How it was read",
                wording.count(len(notes), "note").capitalize() + ".",
                lambda: [html.Ul([*map(html.Li, notes)])],
            )
        )
    more.append(line("recipe", "Recipe", "Download your choices, or undo them all.", about_recipe))
    return [section("Check these", *confirm), section("More", *more)]


def _named(names: list[str]) -> str:
    return wording.listing(names, _MOST_NAMED) + "." if names else ""


def _patients(cohort: Cohort) -> list[Any]:
    key = "one in each row" if cohort.id_column in ROW_NUMBERS else f"identified by {cohort.id_column}"
    rules = [f for f in cohort.findings if f.kind in ("rows", "overlap") and not f.is_open]
    return [
        f"{len(cohort):,}, {key}.",
        *(html.Small([f.text, answers(f) if f.choices else None]) for f in rules[:3]),
    ]


def _tables(made: Outcome, recipe: Recipe) -> str:
    used, skipped = (
        [t.name for t in made.reading.tables if (t.name in recipe.skip_tables) is side]
        for side in (False, True)
    )
    return f"Used: {_named(used)}" + f" Left out: {_named(skipped)}" * bool(skipped)


def _arm(cohort: Cohort) -> str:
    if not (arm := cohort.treatment):
        return "None."
    control, *others = (
        f"{level} ({n:,})"
        for level, n in cohort.column(arm.name).drop_nulls().rename("arm").value_counts().sort("arm").rows()
    )
    return f"{arm.name}: {wording.listing(others)} vs {control}."


def _kept_out(cohort: Cohort) -> list[Any]:
    clinical = [v for v in cohort.variables.values() if v.block in CLINICAL_BLOCKS]
    titles = {"after_baseline": "Measured after baseline", "identifier": "Could identify a patient"}
    kinds = {title: _named([v.name for v in clinical if v.role == role]) for role, title in titles.items()}
    return [html.Div(f"{title}: {named}") for title, named in kinds.items() if named] or [
        "Only the endpoints."
    ]


def _reasons(cohort: Cohort) -> list[Any]:
    found = [f for f in cohort.findings if f.kind in ("timing", "identifier")]
    advice = (
        "Any variable's role can be changed under Variables. Identifiers also stay off slides and exports."
    )
    return [
        *(html.Div([html.Span(f.text), answers(f)], className="line") for f in found),
        html.P(advice, className="muted"),
    ]
