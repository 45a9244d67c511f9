"""A saved dataset with newer files in place of its tables, and every choice that was made about it kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cohortlens.data import loading
from cohortlens.data.cohort import Cohort, assembly, changes, filters
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Question
from cohortlens.data.loading import Reading, Source
from cohortlens.data.meaning import names
from cohortlens.data.phrases import listing
from cohortlens.data.readers import grid
from cohortlens.data.recipe import Merge, Recipe, RecipeLike, as_recipe, overlay
from cohortlens.data.store import datasets, subgroups
from cohortlens.data.store.workspace import Item
from cohortlens.data.table import Table
from cohortlens.data.values import cells, levels

# Of the narrower table's columns, a newer table has at least this share.
_SAME_COLUMNS = 0.6
_MOST_LINES = 30


@dataclass(frozen=True, repr=False)
class Update:
    """What `update` did, or would do."""

    cohort: Cohort
    changes: list[str]
    item: Item
    reading: Reading
    recipe: Recipe

    def save(self) -> Cohort:
        tables = self.reading.tables
        return datasets.revise(
            self.item.id, self.item.revision, self.cohort, self.item.name, tables, self.recipe
        )

    def __repr__(self) -> str:
        return "\n".join(self.changes)


def update(dataset: str, *sources: Source, recipe: RecipeLike = None) -> Update:
    """Read newer files into a saved dataset. Look at `changes`, then call `save()`."""
    item = datasets.named(dataset)
    before, reading = datasets.open_dataset(item.id), read(item.id, *sources)
    chosen = overlay(reading.recipe, as_recipe(recipe))
    after = assembly.build(reading.tables, chosen, item.name, reading.simulated)[0]
    earlier = {question.text for question in before.questions}
    if question := next((q for q in after.questions if q.text not in earlier), None):
        raise Question(question)
    return Update(after, what_changes(before, after, reading), item, reading, chosen)


def undo_update(dataset: str) -> Cohort:
    """Go back to the dataset as it was before its last update or review. Doing so twice changes nothing."""
    return datasets.undo(datasets.named(dataset).id)


def read(dataset: str, *sources: Source) -> Reading:
    """Each newer table takes the place and the name of the one it resembles. The others stay."""
    item, saved = datasets.named(dataset), loading.read(dataset)
    recipe = _pinned(saved.recipe, datasets.open_dataset(item.id))
    if not sources:
        return replace(saved, recipe=recipe)
    newer = loading.read(*sources).tables
    successors = _successors(saved.tables, newer)
    if not successors:
        raise InputError(
            f"No table of these files has the columns of one in {item.name} "
            f"({listing(t.name for t in saved.tables)}). "
            "To add other kinds of data, use Add files in its review."
        )
    tables = [
        _in_place_of(old, successors[old.name]) if old.name in successors else old for old in saved.tables
    ]
    chosen_sheets = {sheet.casefold() for sheet in item.body.get("sheets", ())}
    further = [
        t for t in newer if t not in successors.values() and (not chosen_sheets or "sheet" not in t.hints)
    ]
    free = grid.column_names([table.name for table in (*tables, *further)])[len(tables) :]
    tables += [replace(table, name=name) for table, name in zip(further, free, strict=True)]
    replaced = [name for name in successors if name not in recipe.skip_tables]
    notes = [f"Replaced: {listing(replaced) or 'only tables that are left out'}."]
    notes += [f"New tables: {listing(free)}."] * bool(free)
    if stale := [t.name for t in saved.tables if t.name not in (*successors, *recipe.skip_tables)]:
        notes.append(f"Kept as saved: {listing(stale)}.")
    return replace(saved, tables=tables, recipe=recipe, notes=tuple(notes))


def what_changes(before: Cohort, after: Cohort, reading: Reading) -> list[str]:
    lines = [change.text for change in changes.between(before, after)]
    if len(lines) > _MOST_LINES + 1:
        lines[_MOST_LINES:] = [f"There are {len(lines) - _MOST_LINES:,} more changes to variables."]
    for subgroup in subgroups.saved(before):
        was, now = (_size(cohort, subgroup.body["filters"]) for cohort in (before, after))
        is_stored = (
            any(v.block == "score" for v in filters.variables_in(before, subgroup.body["filters"]))
            if was.isdigit()
            else False
        )
        lines += [f"Subgroup {subgroup.name}: {now} (was {was})."] * (was != now and not is_stored)
    if scores := [v.name for v in before.variables.values() if v.block == "score" and v.kind == "number"]:
        lines += [f"New patients get no stored score ({listing(scores)})."] * (len(after) > len(before))
    return [*reading.notes, *(lines or ["No patient, value or endpoint changes."])]


def _size(cohort: Cohort, where: Sequence[str]) -> str:
    try:
        return str(len(filters.apply(cohort, where)))
    except InputError:
        return "its filter no longer fits"


def _successors(saved: list[Table], newer: list[Table]) -> dict[str, Table]:
    """The best pairs first: by name, then by how many columns and patients they share."""
    scored = [
        (likeness, old.name, place)
        for old in saved
        for place, new in enumerate(newer)
        if (likeness := _likeness(old, new))
    ]
    found: dict[str, Table] = {}
    for _, name, place in sorted(scored, reverse=True):
        if name not in found and newer[place] not in found.values():
            found[name] = newer[place]
    return found


def _likeness(old: Table, new: Table) -> tuple[bool, float] | None:
    ours, theirs = ({name.casefold() for name in table.frame.columns} for table in (old, new))
    columns = len(ours & theirs) / max(min(len(ours), len(theirs)), 1)
    sheets = [table.hints.get("sheet", table.name).casefold() for table in (old, new)]
    is_namesake = old.name.casefold() == new.name.casefold() or sheets[0] == sheets[1]
    if not (is_namesake and ours & theirs) and (columns < _SAME_COLUMNS or len(ours & theirs) < 2):
        return None
    first = [set(cells.text(table.frame[:, 0]).head(5000)) for table in (old, new)]
    shared = len(first[0] & first[1]) / max(len(first[0] | first[1]), 1)
    return is_namesake and columns >= _SAME_COLUMNS, len(ours & theirs) / len(ours | theirs) + shared


def _in_place_of(old: Table, new: Table) -> Table:
    """Recipes, filters and slides know tables and columns by their first spelling."""
    spelling = {
        names.words(name): name
        for name in names.at_the_ends(old.frame.columns)
        if name not in new.frame.schema
    }
    renames = {
        name: spelling.pop(names.words(name))
        for name in names.at_the_ends(new.frame.columns)
        if name not in old.frame.schema and names.words(name) in spelling
    }
    study = {"study": old.hints["study"]} if "study" in old.hints else {}
    return replace(new.renamed(renames), name=old.name, hints={**new.hints, **study})


def _pinned(recipe: Recipe, cohort: Cohort) -> Recipe:
    """The same choices with today's values written out, so that a value that is new becomes a question."""
    pins: dict[str, Any] = {"endpoints": {}, "columns": {}, "derived": []}
    for name, choice in recipe.endpoints.items():
        if (
            choice.event_values
            and choice.censored_values is None
            and (endpoint := cohort.endpoints.get(name))
        ):
            others = {*cells.text(cohort.column(endpoint.event)).drop_nulls().unique()} - {
                *endpoint.event_values
            }
            pins["endpoints"][name] = {"censored_values": sorted(others)}
    for name, fix in recipe.columns.items():
        if fix.responders and fix.non_responders is None and (variable := cohort.variables.get(name)):
            chosen = {levels.find(level, variable.levels) for level in fix.responders}
            pins["columns"][name] = {
                "non_responders": [level for level in variable.levels if level not in chosen]
            }
    for step in recipe.derived:
        if isinstance(step, Merge) and step.apart is None:
            present = cohort.variable(step.of).levels
            merged = {levels.find(level, present) for members in step.groups.values() for level in members}
            pins["derived"].append(step.model_dump() | {"apart": [x for x in present if x not in merged]})
    return overlay(recipe, pins)
