"""Gives each column of a patient table its type, label and role."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Finding
from cohortlens.data.meaning import names
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells, dates, levels, numbers
from cohortlens.data.values.typed import Typed
from cohortlens.data.variables import Role, Variable

_INFERRED = Correction()


def add_columns(draft: Draft, table: Table, recipe: Recipe) -> None:
    """Add every column of a table whose rows are already in the draft's order."""
    day_first = cache(lambda: _day_comes_first(table.frame) if recipe.day_first is None else recipe.day_first)
    stated: dict[str, Role] = dict.fromkeys(
        table.hints.get("after_baseline", "").split("\n"), "after_baseline"
    )
    stated |= dict.fromkeys(table.hints.get("identifiers", "").split("\n"), "identifier")
    marks = numbers.decimal_marks(table)

    def read(column: pl.Series) -> Typed:
        fix, label = recipe.columns.get(column.name, _INFERRED), table.labels.get(column.name) or column.name
        if column.name in table.levels and not fix.kind:
            fix = fix.model_copy(update={"kind": "category"})
        typed = cells.read_column(column, fix, marks, label)
        if typed.awaits == "date" and fix.day_first is None and day_first() is not None:
            return cells.read_column(column, fix.model_copy(update={"day_first": day_first()}), marks, label)
        return typed

    with ThreadPoolExecutor(2) as pool:
        columns = list(pool.map(read, table.frame))
    for name, typed in zip(table.frame.columns, columns, strict=True):
        label, unit = names.label_and_unit(table.labels.get(name) or name)
        role = names.role(name, label)
        # The date of the last phone contact is no phone number.
        if (
            role == "identifier"
            and "date" in (typed.kind, typed.awaits)
            and not says("birth_date", name, label)
        ):
            role = "after_baseline" if says("last_seen_date", name) else "baseline"
        role = recipe.columns.get(name, _INFERRED).role or (
            role if role == "identifier" else stated.get(name, role)
        )
        variable = Variable(
            name,
            label,
            typed.kind,
            role="baseline" if role == "treatment" else role,
            block=names.block(name),
            levels=tuple(typed.values.dtype.categories) if isinstance(typed.values.dtype, pl.Enum) else (),
            ordered=typed.ordered,
            unit=typed.unit or unit,
        )
        _add(draft, variable, typed)
        if typed.kind == "category" and name in table.levels:
            _put_first(draft, name, table.levels[name])
    _ask_once_about_days(draft)
    labels = Counter(variable.label for variable in draft.variables.values())
    for variable in [v for v in draft.variables.values() if labels[v.label] > 1 and v.label != v.name]:
        draft.amend(variable.name, label=f"{variable.label} ({variable.name})")
    if empty := [typed.values.name for typed in columns if not typed.values.count()]:
        draft.notes.append(f"These columns are empty: {listing(empty)}.")


def correct(draft: Draft, corrections: Mapping[str, Correction]) -> None:
    """Apply what the user said of the labels, roles, units and levels of the columns that exist by now."""
    for name, fix in corrections.items():
        if name not in draft.variables:
            continue
        if fix.role == "treatment" and draft.variables[name].role != "treatment":
            if draft.variables[name].kind != "category":
                raise InputError(f"The treatment arm must be a category. Change the type of {name} first.")
            for other in [v for v in draft.variables.values() if v.role == "treatment"]:
                draft.amend(other.name, role="baseline", concept="")
            draft.amend(name, levels=levels.control_first(draft.variables[name].levels), concept="arm")
        draft.amend(name, **fix.model_dump(include={"label", "role", "unit"}, exclude_none=True))
        if fix.responders:
            found = (levels.find(level, draft.variables[name].levels) for level in fix.responders)
            draft.amend(name, responders=tuple(filter(None, found)))
        if fix.levels and draft.variables[name].kind == "category":
            _put_first(draft, name, fix.levels)


def note_unused(draft: Draft, corrections: Mapping[str, Correction]) -> None:
    if absent := [name for name in corrections if name not in draft.variables and name != draft.ids.name]:
        draft.notes.append(f"The recipe corrects columns that these sources lack: {listing(absent)}.")
    for name, fix in corrections.items():
        present = draft.variables[name].levels if name in draft.variables else ()
        if present and (absent := [level for level in fix.levels if not levels.find(level, present)]):
            draft.notes.append(f"The recipe orders levels that {name} does not have: {listing(absent)}.")


def _add(draft: Draft, variable: Variable, typed: Typed) -> None:
    draft.add(variable, typed.values)
    # Findings go onto slides, and some quote a column's values.
    draft.findings += [f for f in typed.findings if f.is_open or variable.role != "identifier"]
    if typed.awaits:
        draft.awaits[variable.name] = typed.awaits
    for marks, cells_marked in ((draft.unknown, typed.unknown), (draft.partial, typed.partial)):
        marks |= {} if cells_marked is None else {variable.name: cells_marked}


def _put_first(draft: Draft, name: str, first: tuple[str, ...]) -> None:
    present = draft.variables[name].levels
    found = filter(None, (levels.find(level, present) for level in first))
    draft.amend(name, levels=tuple(dict.fromkeys([*found, *present])))


def _day_comes_first(frame: pl.DataFrame) -> bool | None:
    """One file writes all its dates one way, so any column may settle day against month for the others."""
    written = [column.drop_nulls() for column in frame if column.dtype == pl.String]
    dated = [c.unique() for c in written if c.head(20).str.contains(r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d").any()]
    return dates.day_comes_first(pl.concat([column.alias("") for column in dated])) if dated else None


def _ask_once_about_days(draft: Draft) -> None:
    def is_about_days(finding: Finding) -> bool:
        return finding.is_open and "day_first" in finding.choices[0].recipe["columns"][finding.columns[0]]

    asked = [finding for finding in draft.findings if finding.kind == "dates" and is_about_days(finding)]
    if len(asked) > 1:
        columns = tuple(finding.columns[0] for finding in asked)
        choices = tuple(replace(c, recipe=c.recipe["columns"][columns[0]]) for c in asked[0].choices)
        once = replace(
            asked[0],
            text=dates.DAY_QUESTION.format(listing(columns, 4)),
            columns=columns,
            choices=choices,
        )
        draft.findings = [*(finding for finding in draft.findings if finding not in asked), once]
