"""Several patient tables as one: cohorts stack, and sources about the same patients join."""

import difflib
from collections import Counter
from dataclasses import replace
from itertools import combinations

import polars as pl

from cohortlens.data.cohort import same_people
from cohortlens.data.cohort.patients import KEY, OUTCOME, Ledger, settle
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Choice, Finding, Question
from cohortlens.data.meaning import names
from cohortlens.data.meaning.endpoints import stem_of
from cohortlens.data.meaning.vocabulary import says
from cohortlens.data.phrases import listing
from cohortlens.data.recipe import Recipe
from cohortlens.data.table import Table
from cohortlens.data.values import cells
from cohortlens.data.values.units import unit_in_name

_ALIKE = 0.75
_FEW_VALUES = 6


def combine(tables: list[Table], recipe: Recipe, ledger: Ledger) -> Table:
    """Tables of one study join. Cohorts with much the same columns stack, and what remains joins."""
    by_study: dict[object, list[Table]] = {}
    for position, table in enumerate(tables):
        by_study.setdefault(table.hints.get("study", position), []).append(_renamed(table, recipe.pairs))
    stacks: list[list[Table]] = []
    for parts in by_study.values():
        table = replace(_join(parts, ledger), name=parts[0].hints.get("study", parts[0].name))
        if stack := next((stack for stack in stacks if _stacks_on(stack[0], table, recipe)), None):
            stack.append(table)
        else:
            stacks.append([table])
    return _join([_stack(stack, recipe, ledger) if len(stack) > 1 else stack[0] for stack in stacks], ledger)


def partial_columns(table: Table) -> list[pl.Series]:
    """The columns that only some of the stacked cohorts have, each with which those are."""
    if not (study := table.hints.get("stacked")):
        return []
    present = table.frame.drop(KEY).group_by(study).agg(pl.all().is_not_null().any()).drop(study)
    return [column for column in present if column.any() and not column.all()]


def suggest_pairs(table: Table, partial: list[pl.Series]) -> dict[str, str]:
    """Columns that no stacked cohort has both of, and that look alike: {other name: name to keep}."""
    apart = [(a.name, b.name) for a, b in combinations(partial[:100], 2) if not (a & b).any()]
    scored = sorted(((_likeness(table.frame[a], table.frame[b]), a, b) for a, b in apart), reverse=True)
    pairs: dict[str, str] = {}
    for likeness, kept, other in scored:
        if likeness >= _ALIKE and not {other, kept} & {*pairs, *pairs.values()}:
            pairs[other] = kept
    return pairs


def _likeness(first: pl.Series, second: pl.Series) -> float:
    """Of their names; or enough, where they share a word and their few levels."""
    if any(OUTCOME.search(names.words(column.name)) for column in (first, second)):
        # PFS_MONTHS and RFS_MONTHS look alike and are not.
        kinds = {
            (stem_of(c.name) or "OS", unit_in_name(c.name), c.n_unique() > _FEW_VALUES)
            for c in (first, second)
        }
        return _ALIKE * (len(kinds) == 1)
    likeness = difflib.SequenceMatcher(None, first.name.casefold(), second.name.casefold()).ratio()
    if likeness < _ALIKE and set(names.words(first.name).split()) & set(names.words(second.name).split()):
        ours, theirs = (set(cells.text(c).str.to_lowercase().drop_nulls().unique()) for c in (first, second))
        if len(ours | theirs) <= 10 and (ours <= theirs or theirs <= ours):
            return _ALIKE
    return likeness


def _renamed(table: Table, renames: dict[str, str]) -> Table:
    renames = {
        old: new
        for old, new in renames.items()
        if old in table.frame.columns and new not in table.frame.columns
    }
    if len(set(renames.values())) < len(renames):
        raise InputError(f"Two columns of {table.name} are paired with the same name: {listing(renames)}.")
    return table.renamed(renames)


def _stacks_on(first: Table, second: Table, recipe: Recipe) -> bool:
    if recipe.combine != "auto":
        return recipe.combine == "stack"
    if "study" in first.hints and "study" in second.hints:
        return True
    if "supplement" in first.hints or "supplement" in second.hints:
        return False
    ours, theirs = ({name.casefold() for name in table.frame.columns} - {KEY} for table in (first, second))
    shared = len(ours & theirs)
    are_strangers = "numbered" in first.hints or not first.frame[KEY].is_in(second.frame[KEY].implode()).any()
    if shared >= 0.6 * max(len(ours), len(theirs), 1) or (are_strangers and shared >= 2):
        return True
    return "numbered" not in {*first.hints, *second.hints} and not same_people.are_the_same(first, second)


def _stack(tables: list[Table], recipe: Recipe, ledger: Ledger) -> Table:
    if recipe.combine == "auto":
        _ask_about_excluded(tables, recipe)
    spelling = {name.casefold(): name for table in reversed(tables) for name in table.frame.columns}
    tables = [_renamed(t, {name: spelling[name.casefold()] for name in t.frame.columns}) for t in tables]
    types = {(column.name, column.dtype) for table in tables for column in table.frame}
    mixed = {name for name, count in Counter(name for name, _ in types).items() if count > 1}
    frames = [t.frame.with_columns(cells.text(c) for c in t.frame if c.name in mixed) for t in tables]
    stacked, studies = pl.concat(frames, how="diagonal"), [table.name for table in tables]
    studies = studies if "study" in tables[0].hints else names.without_shared_ending(studies)
    column = "study" if "study" not in spelling else "source table"
    origin = pl.concat(
        pl.repeat(study, frame.height, eager=True) for study, frame in zip(studies, frames, strict=True)
    )
    hints = {**tables[0].hints, "stacked": column}
    sizes = ", ".join(f"{study} ({frame.height:,})" for study, frame in zip(studies, frames, strict=True))
    stacking = f"Stacked {sizes}. The column “{column}” says where each patient came from."
    ledger.findings.append(Finding("rows", stacking))
    if repeated := stacked.height - stacked[KEY].n_unique():
        are_studies = "study" in hints and recipe.combine == "auto"
        if not are_studies and (
            "numbered" in hints or recipe.combine == "stack" or _are_different_people(tables)
        ):
            ledger.notes.append(
                f"{repeated:,} IDs recur for different patients, so each ID now starts with its study."
            )
            stacked = stacked.with_columns((origin + ":" + stacked[KEY]).alias(KEY))
            hints["prefixed"] = "yes"
        else:
            text = f"{repeated:,} patients are in two cohorts. Each counts once, under the first."
            ledger.findings.append(Finding("overlap", text, (column,)))
            # Two studies start a patient's clock on different days, so their rows are not merged.
            if not are_studies:
                settled = settle(stacked, " and ".join(studies), recipe, ledger)
                stacked = stacked.select(KEY).join(settled, on=KEY, maintain_order="left")
    stacked = stacked.insert_column(0, origin.alias(column)).unique(KEY, keep="first", maintain_order=True)
    return _merged(tables, stacked, hints)


def _ask_about_excluded(tables: list[Table], recipe: Recipe) -> None:
    excluded = [table for table in tables if says("excluded", table.name)]
    if 0 < len(excluded) < len(tables):
        titles, count = [table.name for table in excluded], sum(table.frame.height for table in excluded)
        choices = (
            Choice("No: leave them out", {"skip_tables": [*recipe.skip_tables, *titles]}),
            Choice("Yes: stack them with the others", {"combine": "stack"}),
        )
        text = f"Do the {count:,} patients in {listing(titles)} belong to the cohort?"
        raise Question(Finding("patients", text, choices=choices, is_open=True))


def _are_different_people(tables: list[Table]) -> bool:
    return not all(same_people.are_the_same(*pair) for pair in combinations(tables, 2))


def _join(tables: list[Table], ledger: Ledger) -> Table:
    first, frame = tables[0], tables[0].frame
    if len(tables) > 1 and (nameless := next((t.name for t in tables if "numbered" in t.hints), None)):
        raise InputError(
            f"{nameless} has no patient ID to join it by. Name that column patient_id, "
            "or leave the table out."
        )
    for table in tables[1:]:
        matched = table.frame[KEY].is_in(frame[KEY].implode()).sum()
        if not matched:
            raise InputError(
                f"No patient of {table.name} ({listing(table.frame[KEY].head(2))}) is in {first.name} "
                f"({listing(frame[KEY].head(2))}). Check the patient ID, "
                "or stack them as separate cohorts."
            )
        ledger.notes.append(
            f"{table.name} matched {matched:,} of the {frame.height:,} patients in {first.name}"
            + (f", and added {table.frame.height - matched:,}." if table.frame.height > matched else ".")
        )
        suffix = f" ({table.name})"
        shared = [name for name in table.frame.columns if name in frame.columns and name != KEY]
        frame = frame.join(
            table.frame, on=KEY, how="full", coalesce=True, suffix=suffix, maintain_order="left_right"
        )
        for name in shared:
            ours, theirs = cells.text(frame[name]), cells.text(frame[name + suffix])
            if differing := (
                cells.codes(ours).str.to_lowercase() != cells.codes(theirs).str.to_lowercase()
            ).sum():
                ledger.notes.append(
                    f"{name} differs in {table.name} for {differing:,} patients, so both are kept."
                )
            else:
                frame = frame.with_columns(ours.fill_null(theirs)).drop(name + suffix)
    return _merged(tables, frame, dict(first.hints))


def _merged(tables: list[Table], frame: pl.DataFrame, hints: dict[str, str]) -> Table:
    labels = {name: label for table in reversed(tables) for name, label in table.labels.items()}
    levels = {name: order for table in reversed(tables) for name, order in table.levels.items()}
    for hint in ("identifiers", "after_baseline", "endpoint"):
        hints[hint] = "\n".join(filter(None, (table.hints.get(hint) for table in tables)))
    for table in tables:
        hints |= {key: table.hints[key] for key in ("stacked", "prefixed") if key in table.hints}
    return Table(tables[0].name, frame, "patients", labels, levels, hints=hints)
