"""In review: who the patients are, which tables count, and how they fit together."""

from typing import Any

from dash import html

from cohortlens.data.cohort import Cohort
from cohortlens.data.cohort.genomics import variants
from cohortlens.data.recipe import NONE, Recipe
from cohortlens.data.review.reviews import Outcome
from cohortlens.data.table import Table
from cohortlens.layouts.controls import LISTED_CHOICES
from cohortlens.layouts.data_page.controls import button, does, field, form, select, sets

LEFT_OUT = "left out"
_MEASURES = {
    "mutation": "mutations (0/1)",
    "copy_number": "copy number",
    "expression": "expression",
    "feature": "features",
}
_SHAPES = {"coverage": "who was profiled", "panel": "gene lists"}
_SAMPLES = {"any": "any sample", "primary": "primary tumors only", "metastasis": "metastases only"}
_CONFLICTS = {
    "refuse": "stop and list them",
    "blank": "count the value as missing",
    "first": "keep the first row's",
    "last": "keep the last row's",
}
_COMBINE = {
    "auto": "decide automatically",
    "join": "the same patients: join",
    "stack": "other patients: stack",
}
_MOST_ARMS = 12


def patients(made: Outcome, recipe: Recipe) -> list[Any]:
    cohort = made.cohort
    read_as = made.draft.tables if made.draft else {}
    used = [t for t in made.reading.tables if t.name not in recipe.skip_tables]
    listing = [
        table
        for table in used
        if read_as.get(table.name) == "patients"
        or (
            read_as.get(table.name) in (None, *_MEASURES)
            and table.shape in ("auto", "patients")
            and not variants.gene_column(table.frame.columns)
        )
    ]
    columns = {name: name for table in listing for name in table.frame.columns[:LISTED_CHOICES]}
    found = f"automatic: {cohort.id_column}" if cohort is not None and not recipe.patient_id else "automatic"
    ids = {"": found, NONE: "none: each row is a patient"} | columns
    fields = [field("Patient ID", select(ids, recipe.patient_id), sets("patient_id"))]
    if recipe.samples != "any" or (cohort is not None and any(f.kind == "samples" for f in cohort.findings)):
        fields.append(field("Samples that count", select(_SAMPLES, recipe.samples), sets("samples")))
    if recipe.conflicts != "refuse":
        fields.append(
            field("Where a patient's rows disagree", select(_CONFLICTS, recipe.conflicts), sets("conflicts"))
        )
    if recipe.combine != "auto" or len({t.hints.get("study", t.name) for t in listing}) > 1:
        fields.append(field("Patient tables hold", select(_COMBINE, recipe.combine), sets("combine")))
    if "variants" in read_as.values():
        silent = select({"": "are left out", "true": "count as mutations"}, "true" * recipe.silent_variants)
        fields.append(field("Silent and non-coding calls", silent, sets("silent_variants")))
        if "coverage" not in read_as.values():
            absent = select(
                {"false": "were not profiled", "true": "have no variant"},
                "true" if recipe.all_profiled else "false",
            )
            fields.append(field("Patients without any call", absent, sets("all_profiled")))
    return [html.Div(fields, className="settings")]


def arm(cohort: Cohort) -> list[Any]:
    now = cohort.treatment
    arms = {
        v.name: v.name
        for v in cohort.variables.values()
        if v is now or (v.block == "clinical" and v.role != "endpoint" and 2 <= len(v.levels) <= _MOST_ARMS)
    }
    fields = [field("Treatment arm", select({"": "none"} | arms, now and now.name), does("arm"))]
    if now:
        fields.append(
            field("Control arm", select(now.levels, now.levels[0]), does("reference", column=now.name))
        )
    return [html.Div(fields, className="settings")]


def sources(made: Outcome, recipe: Recipe) -> list[Any]:
    read_as = made.draft.tables if made.draft else {}
    rows = [_source(table, read_as.get(table.name, ""), recipe) for table in made.reading.tables]
    return [html.Div(rows, className="settings sources")]


def _source(table: Table, read_as: str, recipe: Recipe) -> html.Label:
    if read_as in _MEASURES:
        choices, value = dict(_MEASURES), read_as
    else:
        choices, value = {"": _SHAPES.get(read_as, read_as) or "used"}, ""
    chosen = select(choices | {LEFT_OUT: LEFT_OUT}, LEFT_OUT if table.name in recipe.skip_tables else value)
    size = html.Small(f"{table.frame.height:,} rows, {table.frame.width:,} columns")
    return html.Label(
        [html.Span([table.name, size]), chosen], className="entry", **does("table", table=table.name)
    )


def pairs(made: Outcome, recipe: Recipe) -> list[Any]:
    suggested, partial = (made.draft.suggested_pairs, made.draft.partial_columns) if made.draft else ({}, [])
    rows: list[Any] = [
        _pair(
            f"{kept} and {other} may be one variable.",
            button("Pair", sets("pairs", other, value=kept), name=f"Pair {kept} and {other}"),
        )
        for other, kept in suggested.items()
    ]
    rows += [
        _pair(
            f"{other} is read as {kept}.",
            button("Unpair", sets("pairs", other, value=None), name=f"Unpair {kept} and {other}"),
        )
        for other, kept in recipe.pairs.items()
    ]
    if len(partial) > 1:
        other, kept = select(partial, partial[1], name="other"), select(partial, name="kept")
        by_hand = form(does("pair"), field("Read", other), field("as", kept), submit="Pair these")
        rows.append(html.Details([html.Summary("Pair other columns"), by_hand]))
    return rows


def _pair(words: str, action: html.Button) -> html.Div:
    return html.Div([html.Span(words), action], className="line")
