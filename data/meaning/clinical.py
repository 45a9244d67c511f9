"""Gives each column of a patient table its type, label and role."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from cohortlens.data.draft import Draft
from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.recipe import Correction, Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells, dates, levels
from cohortlens.data.variables import Role, Variable

_INFERRED = Correction()
_MOST_ARMS = 8


def add_columns(draft: Draft, table: Table, recipe: Recipe) -> None:
    """Add every column of a table whose rows are already in the draft's order."""
    day_first = recipe.day_first if recipe.day_first is not None else _day_comes_first(table.frame)
    stated: dict[str, Role] = dict.fromkeys(
        table.hints.get("after_baseline", "").split("\n"), "after_baseline"
    )
    stated |= dict.fromkeys(table.hints.get("identifiers", "").split("\n"), "identifier")
    marks = cells.decimal_marks(table)

    def read(column: pl.Series) -> cells.Typed:
        fix = recipe.columns.get(column.name, _INFERRED)
        if column.name in table.levels and not fix.kind:
            fix = fix.model_copy(update={"kind": "category"})
        typed = cells.read_column(column, fix, marks)
        if "day_first" in typed.note and day_first is not None:
            return cells.read_column(column, fix.model_copy(update={"day_first": day_first}))
        return typed

    with ThreadPoolExecutor(2) as pool:
        columns = list(pool.map(read, table.frame))
    for column, typed in zip(table.frame, columns, strict=True):
        fix = recipe.columns.get(column.name, _INFERRED)
        label, unit = names.label_and_unit(table.labels.get(column.name) or column.name)
        role = names.role(column.name, label)
        role = fix.role or (role if role == "identifier" else stated.get(column.name, role))
        variable = Variable(
            column.name,
            label,
            typed.kind,
            role="baseline" if role == "treatment" else role,
            block=names.block(column.name),
            levels=tuple(typed.values.dtype.categories) if isinstance(typed.values.dtype, pl.Enum) else (),
            ordered=typed.ordered,
            unit=unit or typed.unit,
            # Notes travel into exports, so an identifier's quote none of its values.
            note=re.sub("“.*”", "a value", typed.note) if role == "identifier" else typed.note,
        )
        draft.add(variable, typed.values)
        if typed.kind == "category" and column.name in table.levels:
            _put_first(draft, column.name, table.levels[column.name])
    labels = Counter(variable.label for variable in draft.variables.values())
    for variable in [v for v in draft.variables.values() if labels[v.label] > 1 and v.label != v.name]:
        draft.amend(variable.name, label=f"{variable.label} ({variable.name})")
    if empty := [typed.values.name for typed in columns if not typed.values.count()]:
        draft.notes.append(f"These columns are empty: {names.listed(empty)}.")


def find_arm(draft: Draft) -> None:
    """The randomised arm is the first column so named that has a few levels. Its control goes first."""
    arms = [
        v for v in draft.variables.values() if 2 <= len(v.levels) <= _MOST_ARMS and names.names_an_arm(v.name)
    ]
    if arms:
        arm = min(arms, key=lambda variable: variable.name.upper() != "TRT01P")
        draft.amend(arm.name, role="treatment", levels=levels.control_first(arm.levels))


def correct(draft: Draft, corrections: dict[str, Correction]) -> None:
    """Apply what the user said of labels, roles, units and the order of levels."""
    if absent := [name for name in corrections if name not in draft.variables and name != draft.ids.name]:
        draft.notes.append(f"The recipe corrects columns that these sources lack: {names.listed(absent)}.")
    for name, fix in corrections.items():
        if name not in draft.variables:
            continue
        if fix.role == "treatment":
            if draft.variables[name].kind != "category":
                raise InputError(f"The treatment arm must be a category. Change the type of {name} first.")
            for other in [v for v in draft.variables.values() if v.role == "treatment" and v.name != name]:
                draft.variables[other.name] = replace(other, role="baseline")
            draft.amend(name, levels=levels.control_first(draft.variables[name].levels))
        draft.amend(name, **fix.model_dump(include={"label", "role", "unit"}, exclude_none=True))
        if fix.levels and draft.variables[name].kind == "category":
            if absent := [level for level in fix.levels if level not in draft.variables[name].levels]:
                draft.notes.append(
                    f"The recipe orders levels that {name} does not have: {names.listed(absent)}."
                )
            _put_first(draft, name, fix.levels)


def _put_first(draft: Draft, name: str, first: tuple[str, ...]) -> None:
    present = draft.variables[name].levels
    draft.amend(
        name, levels=tuple(dict.fromkeys([*(level for level in first if level in present), *present]))
    )


def _day_comes_first(frame: pl.DataFrame) -> bool | None:
    """One file writes all its dates one way, so any column may settle day against month for the others."""
    written = [column.drop_nulls() for column in frame if column.dtype == pl.String]
    dated = [
        column for column in written if column.head(20).str.contains(r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d").any()
    ]
    return dates.day_comes_first(pl.concat([column.alias("") for column in dated])) if dated else None
